// Parses the lines of the logs. A rejected line leaves ws_run_data unchanged.
#include "base/alloc.h"
#include "base/json.h"
#include "results/fields.h"
#include "results/run_data.h"
#include "results/throttle_reasons.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The fields that the lines of both logs have.
typedef struct {
    ws_measurement *measurement;
    ws_status status;
    const char *reason;
} common_fields;

static bool read_common_fields(ws_run_data *run_data, const json_t *line, bool needs_status,
                               common_fields *common, ws_error *error) {
    const char *name = "", *status = "";
    *common = (common_fields){.status = WS_STATUS_OK};
    const ws_field fields[] = {
        {"name", &name, WS_FIELD_STRING, true},
        {"status", &status, WS_FIELD_STRING, needs_status},
        {"reason", &common->reason, WS_FIELD_STRING, false},
        {},
    };
    if (!ws_read_fields(line, fields, error))
        return false;
    const json_t *index = json_object_get(run_data->index_by_name, name);
    common->measurement = &run_data->measurements[json_integer_value(index)];
    if (!index)
        return ws_set_error(error, "%s is not in the plan in run.json", name);
    return (!needs_status && !*status) || ws_parse_status(status, &common->status) ||
           ws_set_error(error, "unknown status \"%s\"", status);
}

static void replace_string(char **text, const char *replacement) {
    free(*text);
    *text = ws_format_string("%s", replacement);
}

bool ws_add_check_line(ws_run_data *run_data, const json_t *line, ws_error *error) {
    common_fields common;
    if (!read_common_fields(run_data, line, true, &common, error))
        return false;
    ws_measurement updated = *common.measurement;
    if (updated.is_checked)
        return ws_set_error(error, "%s was checked on an earlier line", updated.name);
    const char *kernel_variant = "", *unit_name = "";
    double pinned_bytes = 0, pageable_bytes = 0;
    const ws_field fields[] = {
        {"path", &kernel_variant, WS_FIELD_STRING, false},
        {"first_call_ns", &updated.first_call_ns, WS_FIELD_QUANTITY, false},
        {"workspace_bytes", &updated.workspace_bytes, WS_FIELD_QUANTITY, false},
        {"pinned_bytes", &pinned_bytes, WS_FIELD_QUANTITY, false},
        {"pageable_bytes", &pageable_bytes, WS_FIELD_QUANTITY, false},
        {"call_ns", &updated.call_ns, WS_FIELD_QUANTITY, false},
        {"check_ns", &updated.check_ns, WS_FIELD_QUANTITY, false},
        {"unheld", &updated.includes_host_delay, WS_FIELD_BOOL, false},
        {"fresh_inputs", &updated.needs_fresh_inputs, WS_FIELD_BOOL, false},
        {"constant_inputs", &updated.has_constant_inputs, WS_FIELD_BOOL, false},
        {"unchecked", &updated.has_no_oracle, WS_FIELD_BOOL, false},
        {"arithmetic_unit", &unit_name, WS_FIELD_STRING, false},
        {"executed_flops", &updated.executed_flops, WS_FIELD_QUANTITY, false},
        {},
    };
    if (!ws_read_fields(line, fields, error))
        return false;
    if (*unit_name && !ws_parse_unit(unit_name, &updated.arithmetic_unit))
        return ws_set_error(error, "unknown arithmetic unit \"%s\"", unit_name);
    // The error of a wrong result is unbounded, so this field has no upper limit.
    const json_t *l2_error = json_object_get(line, "error");
    if (l2_error && !json_is_null(l2_error)) {
        updated.relative_error = json_number_value(l2_error);
        if (!json_is_number(l2_error) || updated.relative_error < 0)
            return ws_set_error(error, "\"error\" must be a number, 0 or more");
    }
    updated.is_checked = true;
    updated.verified_outputs = json_incref(json_object_get(line, "verified_outputs"));
    updated.choices = json_incref(json_object_get(line, "choices"));
    updated.status = common.status;
    replace_string(&updated.reason, common.reason);
    replace_string(&updated.kernel_variant, kernel_variant);
    *common.measurement = updated;
    run_data->max_pinned_bytes = fmax(run_data->max_pinned_bytes, pinned_bytes);
    run_data->max_pageable_bytes = fmax(run_data->max_pageable_bytes, pageable_bytes);
    return true;
}

static void add_metric_names(ws_run_data *run_data, const json_t *counters) {
    if (!json_object_size(counters))
        return;
    if (!run_data->metric_names)
        run_data->metric_names = json_object();
    json_object_update_missing(run_data->metric_names, (json_t *)counters);
}

bool ws_add_trace_line(ws_run_data *run_data, const json_t *line, ws_error *error) {
    ws_trace_pass pass;
    if (!ws_parse_pass(ws_get_json_string(line, "pass"), &pass))
        return ws_set_error(error, "\"pass\" must be concurrent, serial or counters");
    if (*ws_get_json_string(line, "unavailable")) {
        replace_string(&run_data->trace_failures[pass], ws_get_json_string(line, "unavailable"));
        return true;
    }
    common_fields common;
    if (!read_common_fields(run_data, line, false, &common, error))
        return false;
    ws_measurement *measurement = common.measurement;
    if (!measurement->is_checked || measurement->traces[pass].line)
        return ws_set_error(error, "%s was not checked, or was traced on an earlier line",
                            measurement->name);
    if (!ws_parse_trace(line, &measurement->traces[pass], error)) {
        ws_free_trace(&measurement->traces[pass]);
        return false;
    }
    add_metric_names(run_data, measurement->traces[pass].counters);
    // The other passes change how a call runs, so they cannot reject it.
    if (common.status == WS_STATUS_WRONG && pass == WS_PASS_CONCURRENT) {
        measurement->status = WS_STATUS_WRONG;
        replace_string(&measurement->reason, common.reason);
    }
    return true;
}

static bool read_samples(const json_t *line, ws_scope scope, bool is_imported,
                         ws_repetition *repetition, ws_error *error) {
    repetition->sample_count = json_array_size(json_object_get(line, "times_ns"));
    if (!repetition->sample_count)
        return ws_set_error(error, "\"times_ns\" must be a list of at least one number");
    repetition->times_ns =
        ws_allocate_array(repetition->sample_count, sizeof *repetition->times_ns);
    if (!ws_read_quantities(line, "times_ns", repetition->times_ns, repetition->sample_count,
                            error))
        return false;
    if (json_object_get(line, "phases_ns") &&
        !ws_read_quantities(line, "phases_ns", repetition->phases_ns, WS_PHASE_COUNT, error))
        return false;
    if (!(scope & (WS_BATCH | WS_STREAMS)) || is_imported) // any other time is of one call
        return !json_object_get(line, "calls") ||
               ws_set_error(error, "scope %s takes no \"calls\"", ws_get_scope_name(scope));
    repetition->call_counts =
        ws_allocate_array(repetition->sample_count, sizeof *repetition->call_counts);
    if (!ws_read_quantities(line, "calls", repetition->call_counts, repetition->sample_count,
                            error))
        return false;
    for (size_t i = 0; i < repetition->sample_count; i++)
        if (repetition->call_counts[i] < 1 ||
            repetition->call_counts[i] != floor(repetition->call_counts[i]))
            return ws_set_error(error, "entry %zu of \"calls\" must be a whole number from 1",
                                i + 1);
    return true;
}

static bool check_round_order(const ws_run_data *run_data, const ws_measurement *measurement,
                              int round, ws_error *error) {
    if (!measurement->is_checked || measurement->status == WS_STATUS_WRONG ||
        measurement->status == WS_STATUS_SKIPPED)
        return ws_set_error(error, "%s is timed, but checks.jsonl has no passed check of it",
                            measurement->name);
    if (round > run_data->planned_round_count)
        return ws_set_error(error, "round %d exceeds the %d that run.json plans", round,
                            run_data->planned_round_count);
    size_t repetition_count = measurement->repetition_count;
    int previous_round =
        repetition_count ? measurement->repetitions[repetition_count - 1].round : 0;
    return round > previous_round || ws_set_error(error, "round %d of %s follows its round %d",
                                                  round, measurement->name, previous_round);
}

static bool read_gpu_state(const json_t *line, int worker_count, ws_repetition *repetition,
                           ws_error *error) {
    double process_count = 0;
    const ws_field fields[] = {
        {"sm_clock_mhz", &repetition->sm_clock_mhz, WS_FIELD_QUANTITY, false},
        {"busy", &repetition->is_gpu_busy, WS_FIELD_BOOL, false},
        {"power_w", &repetition->power_w, WS_FIELD_QUANTITY, false},
        {"unsettled", &repetition->is_unsettled, WS_FIELD_BOOL, false},
        {"gpu_process_count", &process_count, WS_FIELD_QUANTITY, false},
        {},
    };
    if (!ws_read_fields(line, fields, error))
        return false;
    repetition->is_gpu_busy |= process_count > worker_count;
    const json_t *reasons = json_object_get(line, "throttle_reasons");
    repetition->is_throttled = json_array_size(reasons) > 0;
    repetition->throttle_reasons = ws_parse_throttle_reasons(reasons);
    return !reasons || json_is_null(reasons) || json_is_array(reasons) ||
           ws_set_error(error, "\"throttle_reasons\" must be a list");
}

// Raises the PCIe rates in `ceilings` to those of the line's probe, if it has one.
static bool merge_pcie_rates(const json_t *line, ws_ceilings *ceilings, ws_error *error) {
    const json_t *rates = json_object_get(line, "pcie");
    if (!rates || json_is_null(rates))
        return true;
    ws_ceilings probe = {};
    const ws_field fields[] = {
        {"upload_gb_s", &probe.upload_gb_s, WS_FIELD_QUANTITY, false},
        {"download_gb_s", &probe.download_gb_s, WS_FIELD_QUANTITY, false},
        {"duplex_gb_s", &probe.duplex_gb_s, WS_FIELD_QUANTITY, false},
        {},
    };
    if (!ws_read_fields(rates, fields, error))
        return ws_set_error(error, "in \"pcie\": %s", error->text);
    ceilings->upload_gb_s = fmax(ceilings->upload_gb_s, probe.upload_gb_s);
    ceilings->download_gb_s = fmax(ceilings->download_gb_s, probe.download_gb_s);
    ceilings->duplex_gb_s = fmax(ceilings->duplex_gb_s, probe.duplex_gb_s);
    return true;
}

bool ws_add_repetition_line(ws_run_data *run_data, const json_t *line, ws_error *error) {
    common_fields common;
    ws_repetition repetition = {};
    bool fresh_inputs = false;
    const ws_field fields[] = {
        {"fresh_inputs", &fresh_inputs, WS_FIELD_BOOL, false},
        {"round", &repetition.round, WS_FIELD_ROUND, true},
        {"unheld", &repetition.includes_host_delay, WS_FIELD_BOOL, false},
        {"enqueue_ns", &repetition.enqueue_ns, WS_FIELD_QUANTITY, false},
        {},
    };
    if (!read_common_fields(run_data, line, false, &common, error) ||
        !ws_read_fields(line, fields, error) ||
        !read_gpu_state(line, run_data->worker_count, &repetition, error) ||
        !check_round_order(run_data, common.measurement, repetition.round, error))
        return false;
    ws_measurement *measurement = common.measurement;
    if (common.status != WS_STATUS_OK) {
        if (measurement->status == WS_STATUS_OK)
            replace_string(&measurement->reason, common.reason);
        measurement->status = common.status == WS_STATUS_WRONG ? WS_STATUS_WRONG : WS_STATUS_FAILED;
        return true;
    }
    if (!read_samples(line, measurement->scope, run_data->is_imported, &repetition, error) ||
        !merge_pcie_rates(line, &run_data->ceilings, error)) {
        free(repetition.times_ns);
        free(repetition.call_counts);
        return false;
    }
    measurement->needs_fresh_inputs |= fresh_inputs;
    measurement->repetitions =
        ws_grow_array(measurement->repetitions, measurement->repetition_count, sizeof repetition);
    measurement->repetitions[measurement->repetition_count++] = repetition;
    return true;
}
