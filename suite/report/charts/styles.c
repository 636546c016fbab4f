#include "report/charts/styles.h"

#include "base/alloc.h"

#include <stdlib.h>

static constexpr int PRIORITY_COUNT = 3;

static constexpr size_t MARKER_COUNT = 6; // the length of `markers` in start.gp

// The number of implementations with each colour, and with each solid and hollow marker.
typedef struct {
    size_t colors[WS_COLOR_COUNT], markers[2][MARKER_COUNT];
} style_counts;

// Returns the colour that is least used in `cases` and, among those, in the run.
static size_t choose_color(const json_t *cases, const style_counts *case_counts,
                           const style_counts *run_counts) {
    size_t conflict_counts[WS_COLOR_COUNT] = {}, best = 0;
    for (size_t color = 0; color < WS_COLOR_COUNT; color++) {
        for (size_t i = 0; i < json_array_size(cases); i++)
            conflict_counts[color] += case_counts[ws_get_group_index(cases, i)].colors[color];
        if (conflict_counts[color] < conflict_counts[best] ||
            (conflict_counts[color] == conflict_counts[best] &&
             run_counts->colors[color] < run_counts->colors[best]))
            best = color;
    }
    return best;
}

// Returns the shape that is least used in `cases`. A use with the same fill counts most, so that
// similar colours still differ by their markers.
static size_t choose_marker(const json_t *cases, const style_counts *case_counts, bool is_hollow) {
    size_t conflict_counts[MARKER_COUNT] = {}, best = 0;
    for (size_t marker = 0; marker < MARKER_COUNT; marker++) {
        for (size_t i = 0; i < json_array_size(cases); i++) {
            const style_counts *counts = &case_counts[ws_get_group_index(cases, i)];
            conflict_counts[marker] +=
                10 * counts->markers[is_hollow][marker] + counts->markers[!is_hollow][marker];
        }
        best = conflict_counts[marker] < conflict_counts[best] ? marker : best;
    }
    return best;
}

// Returns a new style, from 0.
static size_t allocate_style(const json_t *cases, bool is_hollow, style_counts *case_counts,
                             style_counts *run_counts) {
    size_t color = choose_color(cases, case_counts, run_counts),
           marker = choose_marker(cases, case_counts, is_hollow);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        style_counts *counts = &case_counts[ws_get_group_index(cases, i)];
        counts->colors[color]++;
        counts->markers[is_hollow][marker]++;
    }
    return color + WS_COLOR_COUNT * (marker + MARKER_COUNT * run_counts->colors[color]++);
}

json_t *ws_assign_styles(ws_row_list rows) {
    json_t *cases_by_name = json_object(); // from an implementation to the indices of its cases
    size_t case_count = 0;
    for (ws_row_list group = {}; ws_get_next_group(rows, WS_SAME_CASE, &group); case_count++) {
        for (size_t i = 0; i < group.count; i++) {
            const char *name = ws_get_series_name(group.items[i]);
            const json_t *cases = json_object_get(cases_by_name, name);
            if (!cases || ws_get_group_index(cases, json_array_size(cases) - 1) != case_count)
                ws_add_group_index(cases_by_name, name, case_count);
        }
    }

    // The first colours are the easiest to distinguish, so they go to implementations under test,
    // then to GPU references, then to CPU references. If colours must repeat, implementations that
    // occur in several cases are assigned first, while some colour is still unused in all of their
    // cases.
    bool must_repeat_colors = json_object_size(cases_by_name) > WS_COLOR_COUNT;
    json_t *styles = json_object();
    style_counts *case_counts = ws_allocate_array(case_count, sizeof *case_counts), run_counts = {};
    for (int priority = 0; priority < 2 * PRIORITY_COUNT; priority++) {
        for (size_t i = 0; i < rows.count; i++) {
            const ws_measurement *measurement = rows.items[i]->measurement;
            const char *name = ws_get_series_name(rows.items[i]);
            int row_priority = measurement->is_reference ? 1 + (measurement->scope == WS_HOST) : 0;
            if (!must_repeat_colors || json_array_size(json_object_get(cases_by_name, name)) == 1)
                row_priority += PRIORITY_COUNT;
            if (row_priority != priority || json_object_get(styles, name))
                continue;
            size_t style = allocate_style(json_object_get(cases_by_name, name),
                                          measurement->is_reference, case_counts, &run_counts);
            json_object_set_new(styles, name, json_integer((json_int_t)style + 1));
        }
    }
    free(case_counts);
    json_decref(cases_by_name);
    return styles;
}

json_t *ws_assign_sequential_styles(ws_row_list rows) {
    json_t *styles = json_object();
    for (int is_reference = 0; is_reference <= 1; is_reference++)
        for (size_t i = 0; i < rows.count; i++) {
            const char *name = ws_get_series_name(rows.items[i]);
            size_t color = json_object_size(styles),
                   style = color + WS_COLOR_COUNT * (color % MARKER_COUNT);
            if (rows.items[i]->measurement->is_reference == is_reference &&
                !json_object_get(styles, name))
                json_object_set_new(styles, name, json_integer((json_int_t)style + 1));
        }
    return styles;
}
