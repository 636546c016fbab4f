// The names and quantities that charts take from a summary's rows.
#ifndef WS_REPORT_CHARTS_METRICS_H
#define WS_REPORT_CHARTS_METRICS_H

#include "analysis/summary.h"
#include "plots/axis.h"

// Returns the implementation's name or, if that is empty, the measurement's.
const char *ws_get_series_name(const ws_summary_row *row);

// "m=n=k=512 · kernel", in a new string.
char *ws_format_scope_heading(const ws_summary_row *row);

// Returns the common baseline name of several rows, or a generic name if they differ. `merged_name`
// is nullptr for the first row, and then the previous result.
const char *ws_merge_baseline_name(const char *merged_name, const ws_summary_row *row);

// `groups` is a JSON object from a name to an array of indices, in order of first use.
void ws_add_group_index(json_t *groups, const char *name, size_t index);
size_t ws_get_group_index(const json_t *group, size_t position);

typedef enum {
    WS_QUANTITY_TIME,
    WS_QUANTITY_ITEM_RATE,
    WS_QUANTITY_FLOP_RATE,
    WS_QUANTITY_BYTE_RATE,
    WS_QUANTITY_SPEEDUP,
    WS_QUANTITY_ENERGY,
} ws_quantity;

// How a chart of one quantity is named and scaled.
typedef struct {
    ws_quantity quantity;
    const char *kind;       // in the file stem
    const char *title_name; // in the title
    const char *label;
    const char *formatter; // the function of start.gp that formats a value
    unsigned axis_options;
    char unit[WS_MAX_TEXT]; // of a rate, without a prefix; the other formatters print their own
} ws_metric;

// Selects items per second if the case names its item, else FLOP/s, else bytes per second.
ws_quantity ws_choose_throughput_quantity(const ws_run_data *run_data,
                                          const ws_measurement *measurement);

// `case_name` matters only to WS_QUANTITY_ITEM_RATE.
ws_metric ws_create_metric(ws_quantity quantity, const ws_run_data *run_data,
                           const char *case_name);

// Whether `value` is positive and within a range that is safe for axis padding and logarithms.
// False for NaN.
bool ws_is_plottable(double value);

// Each returns false if the row has no such value. Times are in ns, and rates are per second.
bool ws_get_row_value(const ws_summary_row *row, ws_quantity quantity, ws_estimate *value);
bool ws_get_row_ceiling(const ws_summary_row *row, ws_quantity quantity, double *value);

// A ws_row_predicate. `quantity` points to a ws_quantity.
bool ws_has_row_value(const ws_summary_row *row, const void *quantity);

// Extends `range` to the value and its interval. The interval is clamped to a factor of two, so
// that a very wide one, as from two rounds, does not compress the other data.
void ws_extend_range_to_estimate(ws_axis_range *range, ws_estimate estimate);

// Extends a range of ratios to 1 ± 2%, so that negligible differences do not fill the axis.
void ws_extend_range_to_parity(ws_axis_range *range);

#endif
