#include "analysis/run_set.h"

#include "analysis/summary.h"
#include "base/alloc.h"
#include "base/c_locale.h"
#include "base/json.h"
#include "base/parallel.h"
#include "base/strings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Runs are read in parallel, and merged in order, this many at a time.
static constexpr size_t BATCH_SIZE = 64;

// A row of one run. Its point's baseline_index is a row of the same run.
typedef struct {
    ws_run_series series; // without points
    char *work;
    ws_run_point point;
} reduced_row;

typedef struct {
    reduced_row *rows;
    size_t row_count;
    bool ok;
    ws_error error;
} loaded_run;

typedef struct {
    ws_run_set *set;
    size_t first_index;
    loaded_run runs[BATCH_SIZE];
} run_batch;

static char *format_hardware(const ws_run_data *run_data, bool on_host) {
    const json_t *gpu = json_object_get(run_data->manifest, "gpu");
    double sm_count = on_host ? 0 : ws_get_json_number(gpu, "multiprocessors");
    double core_count = ws_get_json_number(json_object_get(run_data->manifest, "cpu"), "cores");
    const char *inputs = ws_get_custom_inputs(run_data);
    char *text = ws_format_string("%s", ws_get_hardware_name(run_data, on_host));
    if (sm_count > 0)
        ws_append_string(&text, " ", "(%.0f SMs)", sm_count);
    else if (core_count > 0 && (on_host || !json_is_object(gpu)))
        ws_append_string(&text, " ", "(%.0f cores)", core_count);
    if (inputs)
        ws_append_string(&text, " ", "with %s inputs", inputs);
    return text;
}

static bool is_selected(const ws_run_operands *operands, const ws_measurement *measurement) {
    bool matches = operands->filter_count == 0;
    for (size_t i = 0; !matches && i < operands->filter_count; i++)
        matches =
            ws_matches_filter(operands->filters[i], measurement->case_name, measurement->name);
    return matches;
}

static reduced_row reduce_row(const ws_summary *summary, const ws_summary_row *row,
                              const ws_run_operands *operands) {
    const ws_measurement *measurement = row->measurement;
    reduced_row reduced = {
        .series = {.name = ws_format_string("%s", measurement->name),
                   .case_name = ws_format_string("%s", measurement->case_name),
                   .implementation = ws_format_string("%s", measurement->implementation),
                   .hardware = format_hardware(summary->run_data, measurement->scope == WS_HOST),
                   .scope = measurement->scope,
                   .is_selected = is_selected(operands, measurement),
                   .is_headline = row->is_headline,
                   .is_reference = measurement->is_reference,
                   .is_aggregate = row->terms.count > 0},
        .work =
            ws_format_string("%.9g %.9g %.9g %.9g %" PRIx64, measurement->flops, measurement->items,
                             measurement->read_bytes, measurement->written_bytes, row->terms_hash),
        .point = {.status = row->status, .mean_ns = row->mean_ns.value, .baseline_index = -1},
    };
    ws_run_point *point = &reduced.point;
    point->is_interrupted = !reduced.series.is_aggregate && row->status == WS_STATUS_SKIPPED &&
                            measurement->status == WS_STATUS_OK;
    if (row->status != WS_STATUS_OK)
        return reduced;
    point->time = ws_reduce_series(&row->series);
    if (!point->time.round_count) {
        point->status = WS_STATUS_SKIPPED;
    } else if (row->speedup.reference) {
        point->baseline_index = row->speedup.reference - summary->rows;
        point->speedup_round_variance =
            ws_reduce_paired_ratio(&row->speedup.reference->series, &row->series).round_variance;
    }
    return reduced;
}

static void average_gpu_state(const ws_run_data *run_data, ws_reduced_run *run) {
    double repetition_count = 0, clock_count = 0;
    for (size_t i = 0; i < run_data->measurement_count; i++) {
        const ws_measurement *measurement = &run_data->measurements[i];
        for (size_t r = 0; measurement->scope != WS_HOST && r < measurement->repetition_count;
             r++) {
            const ws_repetition *repetition = &measurement->repetitions[r];
            repetition_count++;
            if (repetition->sm_clock_mhz > 0)
                run->sm_clock_mhz += (repetition->sm_clock_mhz - run->sm_clock_mhz) / ++clock_count;
            run->busy_fraction += (repetition->is_gpu_busy - run->busy_fraction) / repetition_count;
            for (int reason = 0; reason < WS_THROTTLE_REASON_COUNT; reason++) {
                double *fraction = &run->throttled_fractions[reason];
                *fraction +=
                    ((repetition->throttle_reasons >> reason & 1) - *fraction) / repetition_count;
            }
        }
    }
}

static void reduce_run(const ws_summary *summary, const ws_run_operands *operands,
                       ws_reduced_run *run, loaded_run *loaded) {
    const ws_run_data *run_data = summary->run_data;
    loaded->row_count = summary->measurement_count + summary->aggregate_count;
    loaded->rows = ws_allocate_array(loaded->row_count, sizeof *loaded->rows);
    for (size_t i = 0; i < loaded->row_count; i++) {
        const ws_summary_row *row = &summary->rows[i];
        loaded->rows[i] = reduce_row(summary, row, operands);
        if (!run->failure && loaded->rows[i].series.is_selected && i < summary->measurement_count &&
            (row->status == WS_STATUS_WRONG || row->status == WS_STATUS_FAILED))
            run->failure = ws_format_string("%s (%s%s%s)", row->measurement->name,
                                            ws_get_status_name(row->status),
                                            *row->reason ? ": " : "", row->reason);
    }
    run->manifest = json_copy(run_data->manifest);
    json_object_del(run->manifest, "measurements");
    json_object_del(run->manifest, "omitted_measurements");
    json_object_del(run->manifest, "cases");
    run->gpu_model = format_hardware(run_data, false);
    run->is_interrupted = summary->is_interrupted;
    run->ceilings = run_data->ceilings;
    average_gpu_state(run_data, run);
}

static void load_run(size_t index, void *context) {
    run_batch *batch = context;
    loaded_run *loaded = &batch->runs[index];
    const ws_run_operands *operands = batch->set->operands;
    const char *path = operands->paths[batch->first_index + index];
    locale_t previous_locale = ws_enter_c_locale();
    ws_run_data run_data;
    ws_summary summary = {};
    *loaded = (loaded_run){};
    loaded->ok = ws_read_run_data(path, &run_data, &loaded->error) &&
                 (ws_build_summary(&run_data, &(ws_summary_options){.skips_intervals = true},
                                   &summary, &loaded->error) ||
                  ws_set_error(&loaded->error, "%s: %s", path, loaded->error.text));
    if (loaded->ok)
        reduce_run(&summary, operands, &batch->set->runs[batch->first_index + index], loaded);
    ws_free_summary(&summary);
    ws_free_run_data(&run_data);
    ws_restore_locale(previous_locale);
}

static void free_series(ws_run_series *series) {
    free(series->name);
    free(series->case_name);
    free(series->implementation);
    free(series->hardware);
    free(series->points);
}

// Returns the index of the row's series, and takes ownership of the row's strings. `index` maps a
// name and hardware to an object, which maps the work to a series.
static size_t intern_series(ws_run_set *set, json_t *index, reduced_row *row) {
    char *key = ws_format_string("%d %d %zu %s%s", row->series.is_aggregate, row->series.scope,
                                 strlen(row->series.name), row->series.name, row->series.hardware);
    if (!json_object_get(index, key))
        json_object_set_new_nocheck(index, key, json_object());
    json_t *index_by_work = json_object_get(index, key);
    if (json_object_get(index_by_work, row->work)) {
        free_series(&row->series);
    } else {
        row->series.has_other_work = json_object_size(index_by_work) > 0;
        json_object_set_new(index_by_work, row->work, json_integer((json_int_t)set->series_count));
        set->series = ws_grow_array(set->series, set->series_count, sizeof *set->series);
        set->series[set->series_count++] = row->series;
    }
    size_t series_index = (size_t)json_integer_value(json_object_get(index_by_work, row->work));
    free(key);
    free(row->work);
    return series_index;
}

static void merge_run(ws_run_set *set, json_t *index, size_t run_index, loaded_run *loaded) {
    size_t *series_indices = ws_allocate_array(loaded->row_count, sizeof *series_indices);
    for (size_t i = 0; i < loaded->row_count; i++)
        series_indices[i] = intern_series(set, index, &loaded->rows[i]);
    for (size_t i = 0; i < loaded->row_count; i++) {
        ws_run_series *series = &set->series[series_indices[i]];
        ws_run_point point = loaded->rows[i].point;
        point.run_index = run_index;
        if (point.baseline_index >= 0)
            point.baseline_index = (ptrdiff_t)series_indices[point.baseline_index];
        series->points = ws_grow_array(series->points, series->point_count, sizeof point);
        series->points[series->point_count++] = point;
    }
    set->quick_count += ws_get_json_bool(set->runs[run_index].manifest, "quick");
    set->imported_count += ws_get_json_bool(set->runs[run_index].manifest, "imported");
    free(series_indices);
    free(loaded->rows);
}

static bool validate_filters(const ws_run_set *set, ws_error *error) {
    for (size_t f = 0; f < set->operands->filter_count; f++) {
        const char *filter = set->operands->filters[f];
        bool matches = false;
        for (size_t i = 0; !matches && i < set->series_count; i++)
            matches = ws_matches_filter(filter, set->series[i].case_name, set->series[i].name);
        if (!matches)
            return ws_set_error(error,
                                "'%s' is neither a directory with runs nor a filter that matches a "
                                "measurement",
                                filter);
    }
    return true;
}

bool ws_load_run_set(const ws_run_operands *operands, ws_run_set *set, ws_error *error) {
    size_t run_count = operands->path_count;
    *set = (ws_run_set){operands, ws_allocate_array(run_count, sizeof *set->runs), run_count,
                        .series = nullptr};
    char **names = ws_name_runs((const char *const *)operands->paths, run_count);
    for (size_t i = 0; i < run_count; i++) {
        set->runs[i].name = names[i];
        set->runs[i].host_name = ws_get_host_name(operands->paths[i]);
    }
    free(names);
    run_batch *batch = ws_allocate_array(1, sizeof *batch);
    json_t *index = json_object();
    bool ok = true;
    for (batch->set = set; ok && batch->first_index < run_count; batch->first_index += BATCH_SIZE) {
        size_t count = run_count - batch->first_index;
        count = count < BATCH_SIZE ? count : BATCH_SIZE;
        ws_run_parallel_jobs(count, load_run, batch);
        for (size_t i = 0; i < count; i++) {
            if (ok && !batch->runs[i].ok)
                ok = ws_set_error(error, "%s", batch->runs[i].error.text);
            merge_run(set, index, batch->first_index + i, &batch->runs[i]);
        }
    }
    json_decref(index);
    free(batch);
    return ok && validate_filters(set, error);
}

void ws_free_run_set(ws_run_set *set) {
    for (ws_reduced_run *run = set->runs; set->runs && run < set->runs + set->run_count; run++) {
        free(run->name);
        free(run->host_name);
        free(run->gpu_model);
        free(run->failure);
        json_decref(run->manifest);
    }
    for (size_t i = 0; i < set->series_count; i++)
        free_series(&set->series[i]);
    free(set->runs);
    free(set->series);
    *set = (ws_run_set){};
}

int ws_compare_reduced_runs(const ws_reduced_run *run, const ws_reduced_run *other) {
    return ws_compare_run_dates(run->manifest, run->name, other->manifest, other->name);
}
