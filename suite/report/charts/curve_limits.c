// The ceiling of a panel of curves, and the limit without tensor cores.
#include "analysis/ceilings.h"
#include "report/charts/curve_chart.h"

#include <math.h>
#include <stdlib.h>

// The keys of the lines that are not implementations, as in curves.gp.
enum { CEILING_KEY = -1, NON_TENSOR_KEY = -2 };

// The limits at one size, each 0 where its line has a gap.
typedef struct {
    double size, ceiling, non_tensor_limit;
} limit_point;

static double choose_faster(const ws_curve_chart *chart, double a, double b) {
    return a == 0 ? b : chart->metric.quantity == WS_QUANTITY_TIME ? fmin(a, b) : fmax(a, b);
}

// The ceiling is the least restrictive one of the rows [first, end). There is none where a row
// beats it, as the CPU or a row that does less work than was counted can.
static limit_point find_limits(const ws_curve_chart *chart, size_t first, size_t end) {
    limit_point point = {.size = chart->family->sizes[first]};
    double fastest_value = 0, ceiling;
    ws_estimate value;
    for (size_t i = first; i < end; i++) {
        const ws_summary_row *row = chart->family->rows.items[i];
        if (!ws_get_curve_value(chart, i, &value))
            continue;
        fastest_value = choose_faster(chart, fastest_value, value.value);
        if (!ws_get_row_ceiling(row, chart->metric.quantity, &ceiling))
            continue;
        point.ceiling = choose_faster(chart, point.ceiling, ceiling);
        if (!ws_is_tensor_unit(row->measurement->arithmetic_unit))
            point.non_tensor_limit = choose_faster(chart, point.non_tensor_limit, ceiling);
    }
    if (fastest_value == 0)
        return (limit_point){.size = NAN};
    if (choose_faster(chart, point.ceiling, fastest_value) != point.ceiling)
        point.ceiling = point.non_tensor_limit = 0;
    return point;
}

static double get_limit(const limit_point *point, int key) {
    return key == CEILING_KEY ? point->ceiling : point->non_tensor_limit;
}

// The y axis extends at most a factor of 4 beyond `data_range`, so that a distant limit does not
// compress the curves. A line without a segment in that range is omitted, also from the key.
static bool add_limit_line(ws_curve_chart *chart, int key, const limit_point *points,
                           size_t point_count, ws_axis_range data_range) {
    double min = data_range.low / 4, max = data_range.high * 4;
    bool is_visible = false;
    for (size_t i = 0; i < point_count; i++) {
        double limit = get_limit(&points[i], key);
        bool has_neighbour = (i > 0 && get_limit(&points[i - 1], key) > 0) ||
                             (i + 1 < point_count && get_limit(&points[i + 1], key) > 0);
        is_visible |= has_neighbour && limit > 0 && limit >= min && limit <= max &&
                      (key == CEILING_KEY || fabs(log(limit / points[i].ceiling)) > 0.1);
    }
    if (!is_visible)
        return false;
    // A rate's ceiling peaks at the sizes that fit in L2. The axis does not follow that peak.
    double last_limit = get_limit(&points[point_count - 1], key);
    if (chart->metric.quantity != WS_QUANTITY_TIME && last_limit > 0)
        max = fmin(max, 1.25 * fmax(data_range.high, last_limit));
    ws_begin_curve(chart, key);
    bool has_points = false;
    for (size_t i = 0; i < point_count; i++) {
        double limit = get_limit(&points[i], key);
        if (limit == 0)
            continue;
        if (has_points && get_limit(&points[i - 1], key) == 0)
            fputc('\n', chart->figure->plot.data); // one blank line breaks the curve
        has_points = true;
        WS_ADD_PLOT_POINT(&chart->figure->plot, points[i].size, limit, limit, limit);
        ws_extend_range(&chart->y_range, fmin(fmax(limit, min), max));
    }
    return true;
}

bool ws_add_limit_lines(ws_curve_chart *chart, ws_axis_range data_range) {
    const ws_problem_family *family = chart->family;
    limit_point *points = ws_allocate_array(family->rows.count, sizeof *points);
    size_t point_count = 0;
    for (size_t first = 0, end = 0; first < family->rows.count; first = end) {
        while (end < family->rows.count && family->sizes[end] == family->sizes[first])
            end++;
        points[point_count] = find_limits(chart, first, end);
        point_count += !isnan(points[point_count].size);
    }
    add_limit_line(chart, CEILING_KEY, points, point_count, data_range);
    bool has_two_limits = add_limit_line(chart, NON_TENSOR_KEY, points, point_count, data_range);
    free(points);
    return has_two_limits;
}
