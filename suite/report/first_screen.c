// The top of the report: what its terms mean, and the overview chart with a table.
#include "base/strings.h"
#include "report/sections.h"

#include <string.h>

static constexpr size_t MAX_STACKED_IMPLEMENTATIONS = 8;

// Defines the terms of the first screen, and the scopes among `scopes` that the run timed.
static void add_introduction(ws_document *document, const ws_summary *summary, unsigned scopes) {
    unsigned timed_scopes = 0;
    for (size_t i = 0; i < summary->measurement_count; i++)
        timed_scopes |=
            summary->rows[i].status == WS_STATUS_OK ? summary->rows[i].measurement->scope : 0;
    scopes = timed_scopes & (scopes | -timed_scopes) & ~(unsigned)WS_UNSTATED; // with the first
    char *text = nullptr;
    if (summary->hypothesis_count)
        ws_append_string(
            &text, " ",
            "A speed-up is the baseline's time divided by the tested implementation's, so "
            "above 1× is faster. The baseline is %s.",
            summary->baseline ? summary->baseline
                              : "the fastest reference, such as a vendor's library, that is at "
                                "least as accurate");
    const char *separator = " A scope is what is timed. ";
    for (unsigned scope = 1; scope <= WS_LAST_SCOPE; scope *= 2)
        if (scopes & scope) {
            ws_append_string(&text, "", "%s%s: %s.", text ? separator : separator + 1,
                             ws_get_scope_name(scope), ws_get_scope_description(scope));
            separator = " ";
        }
    if (text)
        ws_add_block(document, WS_BLOCK_PARAGRAPH, text);
}

bool ws_needs_headline_table(const ws_summary *summary) {
    ws_row_groups groups = ws_group_by_implementation(summary->ordered_rows);
    bool has_many_lines = summary->case_count > 1 || groups.count > MAX_STACKED_IMPLEMENTATIONS;
    ws_free_row_groups(&groups);
    return has_many_lines;
}

ws_chart_list ws_add_first_screen(ws_document *document, const ws_report_input *input,
                                  bool has_headline_table) {
    constexpr unsigned headline_scopes = WS_SUSTAINED | WS_ROUNDTRIP | WS_PAGEABLE;
    ws_chart_list overview = input->charts, other_charts = input->charts;
    overview.count = overview.count && strcmp(overview.items[0].stem, "overview") == 0;
    add_introduction(document, input->summary, has_headline_table ? headline_scopes : ~0U);
    if (has_headline_table) {
        ws_add_block(document, WS_BLOCK_COLUMN, nullptr);
        ws_add_headline_table(document, input->summary, nullptr, headline_scopes,
                              WS_HEADLINE_SPEEDUPS);
    }
    if (overview.count) {
        if (has_headline_table)
            ws_add_block(document, WS_BLOCK_COLUMN, nullptr);
        ws_add_charts(document, &overview, nullptr, nullptr);
        other_charts.items++;
        other_charts.count--;
    }
    if (has_headline_table)
        ws_add_block(document, WS_BLOCK_COLUMNS_END, nullptr);
    return other_charts;
}
