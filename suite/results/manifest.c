// Parses run.json, the manifest: the plan, the ceilings and the run settings.
#include "base/alloc.h"
#include "base/json.h"
#include "results/fields.h"
#include "results/run_data.h"

#include <stdlib.h>
#include <string.h>

static bool read_format(const json_t *manifest, ws_error *error) {
    json_int_t format = json_integer_value(json_object_get(manifest, "format"));
    if (format > WS_FORMAT_VERSION)
        return ws_set_error(error,
                            "format version %lld is newer than this program's, %d; use the "
                            "warpstat that wrote it, or a later one",
                            (long long)format, WS_FORMAT_VERSION);
    return format == WS_FORMAT_VERSION ||
           ws_set_error(error, "\"format\" is not a version of warpstat's run directory format");
}

static bool read_ceilings(const json_t *object, ws_ceilings *ceilings, ws_error *error) {
    const ws_field fields[] = {
        {"read_gb_s", &ceilings->read_gb_s, WS_FIELD_QUANTITY, false},
        {"write_gb_s", &ceilings->write_gb_s, WS_FIELD_QUANTITY, false},
        {"copy_gb_s", &ceilings->copy_gb_s, WS_FIELD_QUANTITY, false},
        {"l2_bytes", &ceilings->l2_bytes, WS_FIELD_QUANTITY, false},
        {"upload_gb_s", &ceilings->upload_gb_s, WS_FIELD_QUANTITY, false},
        {"download_gb_s", &ceilings->download_gb_s, WS_FIELD_QUANTITY, false},
        {"duplex_gb_s", &ceilings->duplex_gb_s, WS_FIELD_QUANTITY, false},
        {"fp32_tflop_s", &ceilings->fp32_tflop_s, WS_FIELD_QUANTITY, false},
        {"fp16_tensor_tflop_s", &ceilings->fp16_tensor_tflop_s, WS_FIELD_QUANTITY, false},
        {"bf16_tensor_tflop_s", &ceilings->bf16_tensor_tflop_s, WS_FIELD_QUANTITY, false},
        {"fp8_tensor_tflop_s", &ceilings->fp8_tensor_tflop_s, WS_FIELD_QUANTITY, false},
        {"int8_tensor_top_s", &ceilings->int8_tensor_top_s, WS_FIELD_QUANTITY, false},
        {"empty_kernel_ns", &ceilings->empty_kernel_ns, WS_FIELD_QUANTITY, false},
        {"event_resolution_ns", &ceilings->event_resolution_ns, WS_FIELD_QUANTITY, false},
        {},
    };
    return !object || json_is_null(object) || ws_read_fields(object, fields, error) ||
           ws_set_error(error, "in \"ceilings\": %s", error->text);
}

static bool read_precision(const json_t *object, ws_precision_plan *precision, ws_error *error) {
    const ws_field fields[] = {
        {"margin", &precision->margin, WS_FIELD_QUANTITY, true},
        {"min_rounds", &precision->min_round_count, WS_FIELD_ROUND, true},
        {"max_time_s", &precision->max_time_s, WS_FIELD_QUANTITY, true},
        {"elapsed_s", &precision->elapsed_s, WS_FIELD_QUANTITY, false},
        {"finished", &precision->is_finished, WS_FIELD_BOOL, false},
        {},
    };
    return !object || json_is_null(object) || ws_read_fields(object, fields, error) ||
           ws_set_error(error, "in \"precision\": %s", error->text);
}

// Only the machine properties that the statistics use are validated. The others are only displayed.
static bool read_machine_quantity(const json_t *manifest, const char *section, const char *key,
                                  double *quantity, ws_error *error) {
    const json_t *object = json_object_get(manifest, section);
    const ws_field fields[] = {{key, quantity, WS_FIELD_QUANTITY, false}, {}};
    return !object || json_is_null(object) || ws_read_fields(object, fields, error) ||
           ws_set_error(error, "in \"%s\": %s", section, error->text);
}

static bool read_extras(const json_t *extras, ws_measurement *measurement, ws_error *error) {
    if (extras && (!json_is_array(extras) || json_array_size(extras) > WS_MAX_EXTRAS))
        return ws_set_error(error, "\"extras\" must be a list of at most %d", WS_MAX_EXTRAS);
    for (size_t i = 0; i < json_array_size(extras); i++) {
        ws_extra *extra = &measurement->extras[measurement->extra_count++];
        const ws_field fields[] = {
            {"name", &extra->name, WS_FIELD_STRING, true},
            {"value", &extra->value, WS_FIELD_QUANTITY, true},
            {"per_second", &extra->per_second, WS_FIELD_BOOL, false},
            {},
        };
        if (!ws_read_fields(json_array_get(extras, i), fields, error))
            return ws_set_error(error, "in \"extras\": %s", error->text);
    }
    return true;
}

static bool read_measurement(const json_t *object, ws_measurement *measurement, ws_error *error) {
    const char *scope = nullptr, *accuracy = nullptr, *unit_name = nullptr;
    const ws_field fields[] = {
        {"name", &measurement->name, WS_FIELD_STRING, true},
        {"case", &measurement->case_name, WS_FIELD_STRING, true},
        {"params", &measurement->params, WS_FIELD_STRING, true},
        {"implementation", &measurement->implementation, WS_FIELD_STRING, true},
        {"scope", &scope, WS_FIELD_STRING, true},
        {"accuracy", &accuracy, WS_FIELD_STRING, false},
        {"accuracy_stated", &measurement->has_stated_accuracy, WS_FIELD_BOOL, false},
        {"variant_of", &measurement->variant_of, WS_FIELD_STRING, false},
        {"form", &measurement->layout, WS_FIELD_STRING, false},
        {"note", &measurement->note, WS_FIELD_STRING, false},
        {"reference", &measurement->is_reference, WS_FIELD_BOOL, false},
        {"reference_oracle", &measurement->reference_oracle, WS_FIELD_STRING, false},
        {"headline", &measurement->is_headline, WS_FIELD_BOOL, false},
        {"tensor_cores", &measurement->uses_tensor_cores, WS_FIELD_BOOL, false},
        {"arithmetic_unit", &unit_name, WS_FIELD_STRING, false},
        {"flops", &measurement->flops, WS_FIELD_QUANTITY, false},
        {"items", &measurement->items, WS_FIELD_QUANTITY, false},
        {"read_bytes", &measurement->read_bytes, WS_FIELD_QUANTITY, false},
        {"written_bytes", &measurement->written_bytes, WS_FIELD_QUANTITY, false},
        {"upload_bytes", &measurement->upload_bytes, WS_FIELD_QUANTITY, false},
        {"download_bytes", &measurement->download_bytes, WS_FIELD_QUANTITY, false},
        {"rounds", &measurement->planned_round_count, WS_FIELD_ROUND, false},
        {},
    };
    measurement->reason = ws_format_string("%s", "");
    measurement->kernel_variant = ws_format_string("%s", "");
    measurement->relative_error = -1;
    if (!ws_read_fields(object, fields, error) ||
        !read_extras(json_object_get(object, "extras"), measurement, error))
        return false;
    measurement->arithmetic_unit = measurement->uses_tensor_cores ? WS_UNIT_TENSOR : WS_UNIT_FP32;
    if (*unit_name && !ws_parse_unit(unit_name, &measurement->arithmetic_unit))
        return ws_set_error(error, "unknown arithmetic unit \"%s\"", unit_name);
    measurement->executed_flops = measurement->flops;
    if (!ws_parse_scope(scope, &measurement->scope))
        return ws_set_error(error, "unknown scope \"%s\"", scope);
    return !*accuracy || ws_parse_accuracy(accuracy, &measurement->accuracy) ||
           ws_set_error(error, "unknown accuracy class \"%s\"", accuracy);
}

// Reports and plots require the measurements of a case, and of a problem, to be contiguous.
static bool check_grouping(const ws_run_data *run_data, ws_error *error) {
    json_t *cases = json_object(), *problems = nullptr;
    bool ok = true;
    for (size_t i = 0; ok && i < run_data->measurement_count; i++) {
        const ws_measurement *measurement = &run_data->measurements[i];
        bool is_new_case = i == 0 || strcmp(measurement->case_name, measurement[-1].case_name) != 0;
        if (!is_new_case && strcmp(measurement->params, measurement[-1].params) == 0)
            continue;
        if (json_object_get(is_new_case ? cases : problems,
                            is_new_case ? measurement->case_name : measurement->params))
            ok = ws_set_error(error, "%s is not adjacent to the other measurements of its %s",
                              measurement->name, is_new_case ? "case" : "problem");
        if (is_new_case) {
            problems = json_object();
            json_object_set_new(cases, measurement->case_name, problems);
        }
        json_object_set_new(problems, measurement->params, json_null());
    }
    json_decref(cases);
    return ok;
}

static bool read_plan(const json_t *plan, ws_run_data *run_data, ws_error *error) {
    size_t measurement_count = json_array_size(plan);
    if (!json_is_array(plan) || measurement_count > WS_MAX_MEASUREMENTS)
        return ws_set_error(error, "\"measurements\" must be a list of at most %d",
                            WS_MAX_MEASUREMENTS);
    run_data->measurements = ws_allocate_array(measurement_count, sizeof *run_data->measurements);
    for (size_t i = 0; i < measurement_count; i++) {
        ws_measurement *measurement = &run_data->measurements[run_data->measurement_count++];
        if (!read_measurement(json_array_get(plan, i), measurement, error))
            return ws_set_error(error, "in measurement %zu: %s", i + 1, error->text);
        if (measurement->planned_round_count > run_data->planned_round_count)
            return ws_set_error(error, "%s has more \"rounds\" than the run", measurement->name);
        if (json_object_get(run_data->index_by_name, measurement->name))
            return ws_set_error(error, "%s is in the plan twice", measurement->name);
        json_object_set_new(run_data->index_by_name, measurement->name,
                            json_integer((json_int_t)i));
    }
    return check_grouping(run_data, error);
}

bool ws_init_run_data(json_t *manifest, ws_run_data *run_data, ws_error *error) {
    *run_data = (ws_run_data){.manifest = json_incref(manifest), .index_by_name = json_object()};
    const ws_field fields[] = {
        {"rounds", &run_data->planned_round_count, WS_FIELD_ROUND, true},
        {"quick", &run_data->is_quick, WS_FIELD_BOOL, false},
        {"imported", &run_data->is_imported, WS_FIELD_BOOL, false},
        {"baseline", &run_data->baseline, WS_FIELD_STRING, false},
        {},
    };
    if (!read_format(manifest, error) || !ws_read_fields(manifest, fields, error))
        return false;
    run_data->worker_count = json_object_get(manifest, "ab") ? 2 : 1;
    const json_t *resumed = json_object_get(manifest, "resumed");
    if (resumed && !json_is_array(resumed))
        return ws_set_error(error, "\"resumed\" must be a list of dates");
    run_data->resume_count = json_array_size(resumed);
    const json_t *seed = json_object_get(manifest, "seed");
    if (!json_is_integer(seed))
        return ws_set_error(error, "\"seed\" must be a whole number");
    run_data->seed = (uint64_t)json_integer_value(seed);
    return read_ceilings(json_object_get(manifest, "ceilings"), &run_data->ceilings, error) &&
           read_precision(json_object_get(manifest, "precision"), &run_data->precision, error) &&
           read_machine_quantity(manifest, "gpu", "sm_clock_mhz", &run_data->sm_clock_mhz, error) &&
           read_machine_quantity(manifest, "cpu", "clock_resolution_ns",
                                 &run_data->clock_resolution_ns, error) &&
           read_plan(json_object_get(manifest, "measurements"), run_data, error);
}

int ws_get_planned_round_count(const ws_run_data *run_data, const ws_measurement *measurement) {
    constexpr int min_sustained_round_count = 4;
    constexpr int rounds_per_sustained_round = 5;
    if (measurement->planned_round_count)
        return measurement->planned_round_count;
    int round_count = run_data->planned_round_count;
    if (measurement->scope != WS_SUSTAINED || round_count < min_sustained_round_count)
        return round_count;
    round_count /= rounds_per_sustained_round;
    return round_count > min_sustained_round_count ? round_count : min_sustained_round_count;
}

const char *ws_get_hardware_name(const ws_run_data *run_data, bool on_host) {
    const char *gpu = ws_get_json_string(json_object_get(run_data->manifest, "gpu"), "name");
    const char *cpu = ws_get_json_string(json_object_get(run_data->manifest, "cpu"), "model");
    return *gpu && !on_host ? gpu : *cpu ? cpu : "an unnamed machine";
}

bool ws_has_machine_info(const ws_run_data *run_data) {
    return json_is_object(json_object_get(run_data->manifest, "gpu")) ||
           json_is_object(json_object_get(run_data->manifest, "cpu"));
}

const char *ws_get_custom_inputs(const ws_run_data *run_data) {
    const char *inputs = ws_get_json_string(run_data->manifest, "inputs");
    return *inputs && strcmp(inputs, "uniform") != 0 ? inputs : nullptr;
}

void ws_free_run_data(ws_run_data *run_data) {
    for (size_t i = 0; i < run_data->measurement_count; i++) {
        ws_measurement *measurement = &run_data->measurements[i];
        for (size_t j = 0; j < measurement->repetition_count; j++) {
            free(measurement->repetitions[j].times_ns);
            free(measurement->repetitions[j].call_counts);
        }
        free(measurement->repetitions);
        free(measurement->reason);
        free(measurement->kernel_variant);
        json_decref(measurement->verified_outputs);
        json_decref(measurement->choices);
        for (int pass = 0; pass < WS_PASS_COUNT; pass++)
            ws_free_trace(&measurement->traces[pass]);
    }
    free(run_data->measurements);
    for (int pass = 0; pass < WS_PASS_COUNT; pass++)
        free(run_data->trace_failures[pass]);
    json_decref(run_data->metric_names);
    json_decref(run_data->index_by_name);
    json_decref(run_data->manifest);
    *run_data = (ws_run_data){};
}
