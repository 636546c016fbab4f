#include "report/charts/figure.h"

#include "base/alloc.h"
#include "base/strings.h"
#include "report/charts/styles.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

// Lengths, in characters, that fit the narrowest chart.
static constexpr int MAX_TITLE_LENGTH = 84;
static constexpr int MAX_NOTE_LENGTH = 116;
static constexpr int MAX_KEY_LENGTH = 32;

bool ws_open_plotter(ws_plotter *plotter, const char *path, const ws_run_data *run_data,
                     ws_row_list rows, ws_chart_list *charts, ws_error *error) {
    *charts = (ws_chart_list){};
    char *directory = ws_format_string("%s/plots", path);
    if (mkdir(directory, 0777) != 0 && errno != EEXIST) {
        ws_set_system_error(error, "cannot create %s", directory);
        free(directory);
        return false;
    }
    *plotter = (ws_plotter){.run_data = run_data,
                            .directory = directory,
                            .queue = ws_open_chart_queue(directory, charts),
                            .styles = ws_assign_styles(rows),
                            .used_stems = json_object()};
    return true;
}

bool ws_close_plotter(ws_plotter *plotter, ws_error *error) {
    bool ok = ws_close_chart_queue(plotter->queue, error);
    json_decref(plotter->styles);
    json_decref(plotter->used_stems);
    free(plotter->directory);
    return ok;
}

size_t ws_fit_text_length(const ws_plotter *plotter, size_t max_length) {
    constexpr double margins = 24;
    constexpr double character_width = 6.9; // in pixels, at the size of the notes
    size_t page_length = plotter->page_width
                             ? (size_t)((plotter->page_width - margins) / character_width)
                             : max_length;
    return page_length < max_length ? page_length : max_length;
}

ws_figure *ws_begin_figure(ws_plotter *plotter, ws_figure_spec spec) {
    ws_figure *figure = ws_allocate_array(1, sizeof *figure);
    figure->plotter = plotter;
    figure->spec = spec;
    figure->legend_rows = json_object();
    // These variables are set last. Creating them now puts them at the top of the script.
    figure->plot.variables =
        json_pack("{sn sn s[] s[] ss}", "stem", "heading", "note", "key", "unit", "");
    if (plotter->format)
        ws_set_plot_variable(&figure->plot, "format", json_string(plotter->format));
    ws_open_string_stream(&figure->data);
    figure->plot.data = figure->data.file;
    fprintf(figure->plot.data, "# %s\n", spec.data_header);
    return figure;
}

void ws_set_figure_metric(ws_figure *figure, const ws_metric *metric) {
    ws_set_plot_variable(&figure->plot, "quantity", json_string(metric->label));
    ws_set_plot_variable(&figure->plot, "unit", json_string(metric->unit));
    ws_set_plot_variable(&figure->plot, "formatter", json_string(metric->formatter));
}

int ws_register_figure_row(ws_figure *figure, const ws_summary_row *row) {
    figure->scopes |= row->measurement->scope;
    figure->has_any_interval |= row->mean_ns.has_interval;
    ws_extend_range(&figure->round_counts, (double)row->round_count);
    const char *name = ws_get_series_name(row);
    if (!json_object_get(figure->legend_rows, name)) {
        bool on_host = row->measurement->scope == WS_HOST;
        json_t *label = WS_FORMAT_LABEL(MAX_KEY_LENGTH, "%s", name);
        int key =
            ws_add_plot_row(&figure->plot, "key",
                            json_pack("{so sO sb sb}", "name", label, "style",
                                      json_object_get(figure->plotter->styles, name), "reference",
                                      row->measurement->is_reference, "cpu", on_host));
        json_object_set_new(figure->legend_rows, name, json_integer(key));
    }
    return (int)json_integer_value(json_object_get(figure->legend_rows, name));
}

// Takes ownership of `note`, and breaks it at spaces into lines that fit the page.
static void add_note(ws_figure *figure, json_t *note, bool is_warning) {
    size_t max_length = ws_fit_text_length(figure->plotter, figure->spec.max_note_length
                                                                ? figure->spec.max_note_length
                                                                : MAX_NOTE_LENGTH);
    for (const char *line = json_string_value(note); *line;) {
        const char *end = line, *last_space = nullptr;
        for (size_t length = 0; *end && length < max_length; length++) {
            end += ws_get_utf8_length(end);
            last_space = *end == ' ' ? end : last_space;
        }
        end = *end && last_space ? last_space : end;
        ws_add_plot_row(&figure->plot, "note",
                        json_pack("{so sb}", "text",
                                  json_stringn_nocheck(line, (size_t)(end - line)), "is_warning",
                                  is_warning));
        line = end + (*end == ' ');
    }
    json_decref(note);
}

// "NVIDIA H100 · 20 rounds, 95% intervals", with the CPU too if the chart shows it, and the
// value of --inputs.
static json_t *format_provenance(const ws_figure *figure) {
    const char *gpu = "", *cpu = "";
    json_t *manifest = figure->plotter->run_data->manifest;
    if (figure->scopes & ~(unsigned)WS_HOST)
        json_unpack(manifest, "{s{ss}}", "gpu", "name", &gpu);
    if (figure->scopes & WS_HOST)
        json_unpack(manifest, "{s{ss}}", "cpu", "model", &cpu);
    if (figure->spec.shows_one_call)
        return WS_FORMAT_LABEL(MAX_NOTE_LENGTH, "%s", gpu);
    char min_rounds_text[32] = "";
    if (figure->round_counts.low < figure->round_counts.high)
        snprintf(min_rounds_text, sizeof min_rounds_text, "%.0f to ", figure->round_counts.low);
    const char *inputs = ws_get_custom_inputs(figure->plotter->run_data);
    return WS_FORMAT_LABEL(MAX_NOTE_LENGTH, "%s%s%s%s%s%s%s%.0f round%s, %s", gpu,
                           *gpu ? " · " : "", cpu, *cpu ? " · " : "", inputs ? inputs : "",
                           inputs ? " inputs · " : "", min_rounds_text, figure->round_counts.high,
                           figure->round_counts.high > 1 ? "s" : "",
                           figure->has_any_interval ? "95% intervals" : "no intervals");
}

static json_t *format_warning(const ws_figure *figure) {
    size_t counts[WS_STATUS_SKIPPED + 1] = {};
    for (size_t i = 0; i < figure->spec.rows.count; i++)
        if (!figure->spec.scopes ||
            figure->spec.rows.items[i]->measurement->scope & figure->spec.scopes)
            counts[figure->spec.rows.items[i]->status]++;
    char *untimed_counts = nullptr;
    for (ws_status status = WS_STATUS_WRONG; status <= WS_STATUS_SKIPPED; status++)
        if (counts[status] > 0)
            ws_append_string(&untimed_counts, ", ", "%zu %s", counts[status],
                             ws_get_status_name(status));
    bool is_quick = figure->plotter->run_data->is_quick;
    char *text = ws_format_string("%s", is_quick ? "Quick run: rough, not for citing." : "");
    if (untimed_counts)
        ws_append_string(&text, " ", "Measurements not shown: %s.", untimed_counts);
    free(untimed_counts);
    return ws_truncate_label(MAX_NOTE_LENGTH, text);
}

// Appends a number if the stem is in use: the second page of a long list is STEM-2.
static char *reserve_unique_stem(json_t *stems, const ws_figure_spec *spec) {
    char *stem = ws_create_file_stem(spec->case_name, spec->kind, spec->detail);
    json_int_t suffix = json_integer_value(json_object_get(stems, stem));
    char *unique_stem = ws_format_string("%s", stem);
    while (json_object_get(stems, unique_stem)) {
        free(unique_stem);
        unique_stem = ws_format_string("%s-%d", stem, (int)++suffix);
    }
    json_object_set_new(stems, stem, json_integer(suffix));
    json_object_set_new(stems, unique_stem, json_integer(1));
    free(stem);
    return unique_stem;
}

static void enqueue_figure(ws_figure *figure, const char *data) {
    const ws_figure_spec *spec = &figure->spec;
    const char *case_name = spec->case_name ? spec->case_name : "";
    ws_chart chart = {reserve_unique_stem(figure->plotter->used_stems, spec),
                      ws_format_string("%s", spec->caption), spec->case_name, spec->params};
    ws_set_plot_variable(&figure->plot, "stem", json_string(chart.stem));
    ws_set_plot_variable(&figure->plot, "heading",
                         WS_FORMAT_LABEL(ws_fit_text_length(figure->plotter, MAX_NOTE_LENGTH) *
                                             MAX_TITLE_LENGTH / MAX_NOTE_LENGTH,
                                         "%s%s%s", case_name, *case_name ? ": " : "", spec->title));
    ws_set_plot_variable(&figure->plot, "page_width", json_integer(figure->plotter->page_width));
    ws_set_plot_variable(&figure->plot, "drawn_kinds", json_integer(figure->drawn_kinds));
    if (spec->subtitle && *spec->subtitle)
        add_note(figure, WS_FORMAT_LABEL(MAX_NOTE_LENGTH, "%s", spec->subtitle), false);
    if (spec->footnote)
        add_note(figure, WS_FORMAT_LABEL(MAX_NOTE_LENGTH, "%s", spec->footnote), false);
    if (spec->has_separate_scales)
        add_note(figure, json_string("Each panel has its own scales."), false);
    add_note(figure,
             spec->provenance ? WS_FORMAT_LABEL(MAX_NOTE_LENGTH, "%s", spec->provenance)
                              : format_provenance(figure),
             false);
    add_note(figure, format_warning(figure), true);
    ws_string_stream stream;
    ws_open_string_stream(&stream);
    ws_write_gnuplot_script(stream.file, figure->plot.variables,
                            spec->layout_script ? spec->layout_script : "", spec->script);
    char *script = ws_close_string_stream(&stream);
    ws_enqueue_chart(figure->plotter->queue, chart, figure->plotter->format, script, data);
    free(script);
}

void ws_finish_figure(ws_figure *figure) {
    char *data = ws_close_string_stream(&figure->data);
    if (figure->round_counts.has_values || figure->spec.provenance)
        enqueue_figure(figure, data);
    free(data);
    json_decref(figure->plot.variables);
    json_decref(figure->legend_rows);
    free(figure);
}
