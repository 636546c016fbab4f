#include "report/charts/metrics.h"

#include "base/alloc.h"
#include "base/strings.h"
#include "report/charts/labels.h"
#include "report/titles.h"

#include <math.h>
#include <string.h>

const char *ws_get_series_name(const ws_summary_row *row) {
    const ws_measurement *measurement = row->measurement;
    return *measurement->implementation ? measurement->implementation : measurement->name;
}

char *ws_format_scope_heading(const ws_summary_row *row) {
    char *text = ws_format_problem(row);
    ws_append_string(&text, " · ", "%s", ws_get_scope_name(row->measurement->scope));
    return text;
}

const char *ws_merge_baseline_name(const char *merged_name, const ws_summary_row *row) {
    const char *name = ws_get_series_name(row->speedup.reference);
    return !merged_name || strcmp(merged_name, name) == 0 ? name : "the best reference";
}

void ws_add_group_index(json_t *groups, const char *name, size_t index) {
    if (!json_object_get(groups, name))
        json_object_set_new(groups, name, json_array());
    json_array_append_new(json_object_get(groups, name), json_integer((json_int_t)index));
}

size_t ws_get_group_index(const json_t *group, size_t position) {
    return (size_t)json_integer_value(json_array_get(group, position));
}

static const char *get_item_name(const ws_run_data *run_data, const char *case_name) {
    const char *item = "";
    json_unpack(run_data->manifest, "{s{s{ss}}}", "cases", case_name, "item", &item);
    return item;
}

ws_quantity ws_choose_throughput_quantity(const ws_run_data *run_data,
                                          const ws_measurement *measurement) {
    if (measurement->items > 0 && *get_item_name(run_data, measurement->case_name))
        return WS_QUANTITY_ITEM_RATE;
    return measurement->flops > 0 ? WS_QUANTITY_FLOP_RATE : WS_QUANTITY_BYTE_RATE;
}

ws_metric ws_create_metric(ws_quantity quantity, const ws_run_data *run_data,
                           const char *case_name) {
    if (quantity == WS_QUANTITY_TIME)
        return (ws_metric){quantity,
                           "time",
                           "time",
                           "Time per call",
                           "format_time",
                           WS_AXIS_LOG | WS_AXIS_FROM_ZERO,
                           ""};
    if (quantity == WS_QUANTITY_SPEEDUP)
        return (ws_metric){quantity,       "speedup",   "speed-up", "Speed-up",
                           "format_ratio", WS_AXIS_LOG, ""};
    if (quantity == WS_QUANTITY_ENERGY)
        return (ws_metric){quantity,
                           "energy",
                           "energy",
                           "Energy per call",
                           "format_energy",
                           WS_AXIS_LOG | WS_AXIS_FROM_ZERO,
                           ""};
    // The axis is linear, so that a rate can be read as a fraction of its ceiling.
    ws_metric metric = {quantity,      "throughput",      "throughput", "Throughput",
                        "format_rate", WS_AXIS_FROM_ZERO, "B/s"};
    if (quantity == WS_QUANTITY_BYTE_RATE) {
        metric.title_name = "bandwidth";
        metric.label = "Bandwidth";
        return metric;
    }
    json_t *unit = WS_FORMAT_LABEL(
        14, "%s", quantity == WS_QUANTITY_ITEM_RATE ? get_item_name(run_data, case_name) : "FLOP");
    snprintf(metric.unit, sizeof metric.unit, "%s/s", json_string_value(unit));
    json_decref(unit);
    return metric;
}

static double compute_rate(const ws_measurement *measurement, ws_quantity quantity,
                           double time_ns) {
    double work = quantity == WS_QUANTITY_ITEM_RATE ? measurement->items
                  : quantity == WS_QUANTITY_FLOP_RATE
                      ? measurement->flops
                      : measurement->read_bytes + measurement->written_bytes;
    return 1e9 * work / time_ns;
}

bool ws_is_plottable(double value) {
    return value > 1e-30 && value < 1e30;
}

bool ws_get_row_value(const ws_summary_row *row, ws_quantity quantity, ws_estimate *value) {
    if (row->status != WS_STATUS_OK)
        return false;
    ws_estimate time = row->mean_ns;
    if (quantity == WS_QUANTITY_TIME) {
        *value = time;
        return time.value == 0 || ws_is_plottable(fabs(time.value));
    }
    if (quantity == WS_QUANTITY_SPEEDUP) {
        *value = row->speedup.ratio;
        return row->speedup.reference && ws_is_plottable(value->value);
    }
    if (quantity == WS_QUANTITY_ENERGY) {
        *value = row->energy.call_j;
        return ws_is_plottable(value->value);
    }
    // If the time's interval reaches zero, the rate has no upper bound, so it is capped at 1,000
    // times its value.
    *value =
        (ws_estimate){compute_rate(row->measurement, quantity, time.value),
                      compute_rate(row->measurement, quantity, time.high),
                      compute_rate(row->measurement, quantity, fmax(time.low, time.value / 1000)),
                      time.has_interval};
    return ws_is_plottable(value->value);
}

bool ws_has_row_value(const ws_summary_row *row, const void *quantity) {
    return ws_get_row_value(row, *(const ws_quantity *)quantity, &(ws_estimate){});
}

// A row that beats its ceiling within the ceiling's measurement error has shown the limit to be
// its own time.
bool ws_get_row_ceiling(const ws_summary_row *row, ws_quantity quantity, double *value) {
    if (row->status != WS_STATUS_OK || !row->ceiling_name || quantity == WS_QUANTITY_SPEEDUP ||
        quantity == WS_QUANTITY_ENERGY)
        return false;
    double ceiling_ns = fmin(row->ceiling_ns, row->mean_ns.value);
    *value = quantity == WS_QUANTITY_TIME ? ceiling_ns
                                          : compute_rate(row->measurement, quantity, ceiling_ns);
    return ws_is_plottable(*value);
}

void ws_extend_range_to_estimate(ws_axis_range *range, ws_estimate estimate) {
    ws_extend_range(range, estimate.value);
    ws_extend_range(range, fmax(estimate.low, estimate.value / 2));
    ws_extend_range(range, fmin(estimate.high, estimate.value * 2));
}

void ws_extend_range_to_parity(ws_axis_range *range) {
    ws_extend_range(range, 1 - WS_DEFAULT_THRESHOLD);
    ws_extend_range(range, 1 + WS_DEFAULT_THRESHOLD);
}
