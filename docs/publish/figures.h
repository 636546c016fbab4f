// The tables and paragraphs of the README and the manual that are generated from the published
// runs.
#ifndef WS_DOCS_PUBLISH_FIGURES_H
#define WS_DOCS_PUBLISH_FIGURES_H

#include "analysis/summary.h"
#include "report/document.h"

typedef struct {
    const char *name;
    ws_run_data run_data;
    ws_summary summary;
} ws_published_run;

// The first is the main run. Each other is of another machine, or of a named list.
typedef struct {
    ws_published_run *items;
    size_t count;
} ws_published_runs;

typedef void ws_figure_generator(ws_document *document, ws_published_runs runs);

// Of the main run.
ws_figure_generator ws_add_headline_figure, ws_add_limits_figure, ws_add_sizes_figure,
    ws_add_run_figure;

// Each adds nothing without such a run.
ws_figure_generator ws_add_machines_figure, ws_add_lists_figure;

// Adds a paragraph that counts and lists the comparisons with the verdict `slower`.
void ws_add_slowdown_summary(ws_document *document, const ws_summary *summary);

#endif
