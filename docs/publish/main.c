// publish DIR... PAGE.md...: writes the first run's abridged report, and regenerates the figures in
// each page from all the runs. `make publish` runs it; see CONTRIBUTING.md.
#include "base/alloc.h"
#include "base/files.h"
#include "base/strings.h"
#include "docs/publish/figures.h"
#include "report/report.h"

#include <fnmatch.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#define BEGIN_MARKER "<!-- published "
#define END_MARKER "<!-- end -->\n"

static const struct {
    const char *name;
    ws_figure_generator *add_figure;
} figures[] = {{"headline", ws_add_headline_figure}, {"limits", ws_add_limits_figure},
               {"sizes", ws_add_sizes_figure},       {"run", ws_add_run_figure},
               {"machines", ws_add_machines_figure}, {"lists", ws_add_lists_figure}};

static bool write_figure(FILE *output, ws_published_runs runs, const char *marker) {
    const char *start = marker + strlen(BEGIN_MARKER);
    char *name = ws_format_string("%.*s", (int)strcspn(start, " \n"), start);
    ws_document document = {};
    bool is_known = false;
    for (size_t i = 0; i < WS_ARRAY_LENGTH(figures); i++)
        if (strcmp(figures[i].name, name) == 0) {
            figures[i].add_figure(&document, runs);
            is_known = true;
        }
    fputc('\n', output);
    ws_render_markdown(output, &document);
    ws_free_document(&document);
    free(name);
    return is_known;
}

// Copies `page` to `output`, and regenerates the text between each pair of markers.
static bool replace_figures(FILE *page, FILE *output, ws_published_runs runs, ws_error *error) {
    char *line = nullptr;
    size_t capacity = 0, line_number = 0, begin_line_number = 0;
    bool ok = true;
    while (ok && getline(&line, &capacity, page) > 0) {
        line_number++;
        bool is_begin_marker = strncmp(line, BEGIN_MARKER, strlen(BEGIN_MARKER)) == 0;
        if (is_begin_marker && begin_line_number)
            break;
        begin_line_number = strcmp(line, END_MARKER) == 0 ? 0 : begin_line_number;
        if (!begin_line_number)
            fputs(line, output);
        if (is_begin_marker) {
            begin_line_number = line_number;
            ok = write_figure(output, runs, line) ||
                 ws_set_error(error, "line %zu names an unknown figure", line_number);
        }
    }
    free(line);
    if (ferror(page))
        return ws_set_system_error(error, "cannot read the page");
    return ok &&
           (!begin_line_number ||
            ws_set_error(error, "the figure at line %zu has no end marker", begin_line_number));
}

static bool update_page(const char *path, ws_published_runs runs, ws_error *error) {
    FILE *page = fopen(path, "re");
    if (!page)
        return ws_set_system_error(error, "cannot read %s", path);
    ws_string_stream updated;
    ws_open_string_stream(&updated);
    bool ok = replace_figures(page, updated.file, runs, error) ||
              ws_set_error(error, "%s: %s", path, error->text);
    fclose(page);
    char *text = ws_close_string_stream(&updated), *directory = ws_format_string("%s", path),
         *name = ws_format_string("%s", path);
    ok = ok && ws_write_file(dirname(directory), basename(name), ws_write_text, text, error);
    free(name);
    free(directory);
    free(text);
    return ok;
}

// A run with wrong or failed rows is still published: its figure states their count.
static bool publish_runs(char **paths, size_t run_count, char **pages, ws_error *error) {
    (void)ws_generate_report(paths[0], &(ws_report_options){.main_charts_only = true}, error);
    bool ok = !*error->text;
    ws_published_runs runs = {ws_allocate_array(run_count, sizeof *runs.items), 0};
    while (ok && runs.count < run_count) {
        char *path = paths[runs.count];
        ws_published_run *run = &runs.items[runs.count++];
        ok = ws_read_run_data(path, &run->run_data, error) &&
             ws_build_summary(&run->run_data, nullptr, &run->summary, error);
        run->name = basename(path);
    }
    for (; ok && *pages; pages++)
        ok = update_page(*pages, runs, error);
    for (size_t i = 0; i < runs.count; i++) {
        ws_free_summary(&runs.items[i].summary);
        ws_free_run_data(&runs.items[i].run_data);
    }
    free(runs.items);
    return ok;
}

int main(int argc, char **argv) {
    ws_error error = {"usage: publish DIR... PAGE.md..."};
    int first_page = 1;
    while (first_page < argc && fnmatch("*.md", argv[first_page], 0) != 0)
        first_page++;
    if (first_page > 1 && publish_runs(argv + 1, (size_t)first_page - 1, argv + first_page, &error))
        return WS_EXIT_SUCCESS;
    fprintf(stderr, "publish: %s\n", error.text);
    return WS_EXIT_FAILURE;
}
