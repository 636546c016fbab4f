// Renders a document as a self-contained HTML page. It needs no network, and its one script only
// adds sorting and filtering.
#include "plots/script.h"
#include "report/document.h"

#include <string.h>

WS_EMBED_FILE(ws_table_controls, "suite/report/table_controls.js");

static const char style_sheet[] =
    ":root{--text:#1c2330;--muted:#5b6575;--border:#dde1e8;--shade:#f4f6f9;--link:#0b5cad}\n"
    "*{box-sizing:border-box}\n"
    "body{max-width:89rem;margin:0 auto;padding:1rem 1.25rem 5rem;color:var(--text);"
    "background:#fff;font:15px/1.5 system-ui,sans-serif;overflow-wrap:break-word}\n"
    "h1{font-size:1.6rem;line-height:1.2;margin:0 0 .2rem}\n"
    "h2{font-size:1.4rem;margin:3rem 0 .75rem;padding-bottom:.3rem;"
    "border-bottom:2px solid var(--text)}\n"
    "h3{font-size:1.08rem;margin:2rem 0 .5rem}\n"
    "p,blockquote{margin:.7rem 0}\n"
    "a{color:var(--link);text-decoration:none}a:hover{text-decoration:underline}\n"
    ".subtitle{color:var(--muted);margin:0}\n"
    "nav{display:flex;flex-wrap:wrap;gap:.3rem 1.3rem;margin:.4rem 0}\n"
    ".notice{padding:.55rem .9rem;background:#fff7e3;border-left:4px solid #e69f00}\n"
    ".footnote,figcaption{font-size:.85rem;color:var(--muted);margin:.3rem 0}\n"
    "blockquote{padding:.75rem 1.1rem;background:var(--shade);border-left:4px solid var(--link);"
    "font-family:Georgia,serif}\n"
    ".table{overflow-x:auto;margin:.9rem 0}\n"
    "table{border-collapse:collapse;width:100%;font-size:.875rem;"
    "font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.28rem .5rem;text-align:left;vertical-align:baseline}\n"
    "td{white-space:nowrap;border-bottom:1px solid var(--border)}td i{white-space:normal}\n"
    "thead th{color:var(--muted);font-weight:600;vertical-align:bottom;"
    "border-bottom:1.5px solid var(--text)}\n"
    "tbody th{background:var(--shade);font-weight:600}\n"
    ".numeric{text-align:right}td.wrapped{white-space:normal;min-width:11rem;overflow-wrap:"
    "anywhere}"
    "\n"
    ".success{color:#00694f;font-weight:600}.error{color:#b3340b;font-weight:600}\n"
    ".warning{color:#8a5a00}.muted{color:var(--muted)}\n"
    "tr:has(:target){background:#fff3c4}td :target{scroll-margin:35vh}\n"
    "figure{margin:2rem 0;text-align:center}img{display:block;margin:auto;max-width:100%}\n"
    ".columns{display:flex;flex-wrap:wrap;gap:0 1.25rem}.columns>div{flex:1 1 36rem;min-width:0}\n"
    ".columns>div:first-child{flex-basis:45rem}.columns td:not(.numeric){white-space:normal}\n"
    ".columns figure,.columns .table{margin:0}.columns table{font-size:.78rem;line-height:1.25}\n"
    ".columns th,.columns td{padding:.15rem .3rem}.columns td.wrapped{min-width:9.5rem}\n"
    "th button{all:unset;cursor:pointer}th button:hover,th "
    "button:focus-visible{text-decoration:underline}\n"
    "[aria-sort=ascending] button:after{content:' ▲'}[aria-sort=descending] button:after{content:' "
    "▼'}\n"
    "input{font:inherit;font-size:.8rem;padding:0 .4rem;border:1px solid var(--border)}\n"
    "table:not(.sorted,.filtered) .repeated{visibility:hidden}\n"
    "table:not(.sorted) .group-name,.sorted .group{display:none}\n"
    "details{border-bottom:1px solid var(--border)}details[open]{padding-bottom:1rem}\n"
    "summary{padding:.45rem 0;cursor:pointer;color:var(--link)}\n"
    "details[open]>summary{font-weight:600}\n"
    "@media(max-width:40rem){body{padding:1.25rem .8rem;font-size:15px}h1{font-size:1.45rem}"
    "table{font-size:.75rem}thead{font-size:.65rem}th,td{padding:.25rem .3rem}}\n"
    "@media print{nav,input,details:not([open]){display:none}table{font-size:.65rem}"
    "figure{break-inside:avoid}}\n";

static void write_character(FILE *file, unsigned char character) {
    static const char *const entities[] = {
        ['"'] = "&quot;", ['&'] = "&amp;", ['\''] = "&#39;", ['<'] = "&lt;", ['>'] = "&gt;"};
    if (character <= '>' && entities[character])
        fputs(entities[character], file);
    else
        fputc(character, file);
}

static void write_text(FILE *file, const char *text) {
    for (; *text; text++)
        write_character(file, *text);
}

// Writes the opening tag that `span` needs, if any, and returns the closing tag.
static const char *open_span(FILE *file, const ws_text_span *span) {
    static const char *const class_names[] = {[WS_STYLE_SUCCESS] = "success",
                                              [WS_STYLE_ERROR] = "error",
                                              [WS_STYLE_WARNING] = "warning",
                                              [WS_STYLE_MUTED] = "muted"};
    if (!span->link && !span->anchor && !span->style)
        return "";
    if (span->link)
        fprintf(file, "<a href=\"%s\"", span->link);
    else
        fputs("<span", file);
    if (span->anchor)
        fprintf(file, " id=\"%s\"", span->anchor);
    if (span->style)
        fprintf(file, " class=\"%s\"", class_names[span->style]);
    fputc('>', file);
    return span->link ? "</a>" : "</span>";
}

static void write_span(FILE *file, const char *prefix, const ws_text_span *span,
                       const char *suffix) {
    fputs(prefix, file);
    const char *closing_tag = open_span(file, span);
    write_text(file, span->text);
    fprintf(file, "%s%s", closing_tag, suffix);
}

// Whether a narrow window may break the cell at `cursor`: before a margin or an interval, or after
// a comma or a percentage, but never between a number and its unit.
static bool is_break_point(const char *start, const char *cursor) {
    return *cursor == ' ' && cursor > start &&
           (cursor[1] == '(' || strncmp(cursor + 1, "±", strlen("±")) == 0 ||
            strchr(",%", cursor[-1]));
}

static void write_cell(FILE *file, ws_column_kind kind, const ws_text_span *cell) {
    static const char *const opening_tags[] = {[WS_COLUMN_TEXT] = "<td>",
                                               [WS_COLUMN_NUMERIC] = "<td class=\"numeric\">",
                                               [WS_COLUMN_WRAPPED] = "<td class=\"wrapped\">"};
    constexpr int MAX_UNWRAPPED_LENGTH = 48;
    if (cell->text && strlen(cell->text) > MAX_UNWRAPPED_LENGTH)
        kind = WS_COLUMN_WRAPPED;
    fputs(opening_tags[kind], file);
    fputs(cell->is_repeated ? "<span class=\"repeated\">" : "", file);
    const char *closing_tag = open_span(file, cell);
    for (const char *cursor = cell->text; cursor && *cursor; cursor++)
        if (kind != WS_COLUMN_WRAPPED && is_break_point(cell->text, cursor))
            fputs("<i> </i>", file);
        else
            write_character(file, *cursor);
    fprintf(file, "%s%s</td>", closing_tag, cell->is_repeated ? "</span>" : "");
}

static void write_table(FILE *file, const ws_document_table *table) {
    if (!table->row_count)
        return;
    int used_column_count = 0;
    fputs("<div class=\"table\"><table>\n<thead><tr>", file);
    for (const ws_column_header *column = table->columns;
         column < table->columns + table->column_count; column++)
        if (column->is_used) {
            fputs(column->kind == WS_COLUMN_NUMERIC ? "<th class=\"numeric\">" : "<th>", file);
            write_text(file, column->title);
            fputs("</th>", file);
            used_column_count++;
        }
    fputs("</tr></thead>\n<tbody>\n", file);
    for (const ws_table_row *row = table->rows; row < table->rows + table->row_count; row++) {
        if (row->group.text) {
            fprintf(file, "<tr class=\"group\"><th colspan=\"%d\">", used_column_count);
            write_span(file, "", &row->group, "</th></tr>\n");
        }
        fputs("<tr>", file);
        for (size_t c = 0; c < table->column_count; c++)
            if (table->columns[c].is_used)
                write_cell(file, table->columns[c].kind, &row->cells[c]);
        fputs("</tr>\n", file);
    }
    fputs("</tbody></table></div>\n", file);
}

static void write_chart(FILE *file, const ws_text_span *chart) {
    fprintf(file, "<figure><a href=\"%s.png\"><img src=\"%s.png\" alt=\"", chart->link,
            chart->link);
    write_text(file, chart->text);
    fputs("\"></a><figcaption>", file);
    write_text(file, chart->text);
    fprintf(file, " <a href=\"%s.svg\">SVG</a></figcaption></figure>\n", chart->link);
}

static void write_block(FILE *file, const ws_document_block *block) {
    static const char *const tags[][2] = {
        [WS_BLOCK_TITLE] = {"<h1>", "</h1>\n"},
        [WS_BLOCK_SUBTITLE] = {"<p class=\"subtitle\">", "</p>\n"},
        [WS_BLOCK_CONTENTS_ENTRY] = {"", "\n"},
        [WS_BLOCK_SECTION] = {"<h2>", "</h2>\n"},
        [WS_BLOCK_SUBSECTION] = {"<h3>", "</h3>\n"},
        [WS_BLOCK_PARAGRAPH] = {"<p>", "</p>\n"},
        [WS_BLOCK_NOTICE] = {"<p class=\"notice\">", "</p>\n"},
        [WS_BLOCK_FOOTNOTE] = {"<p class=\"footnote\">", "</p>\n"},
        [WS_BLOCK_QUOTE] = {"<blockquote>", "</blockquote>\n"},
        [WS_BLOCK_COLUMN] = {"", "<div>\n"},
        [WS_BLOCK_COLUMNS_END] = {"", "</div></div>\n"},
        [WS_BLOCK_DETAILS] = {"<details><summary>", "</summary>\n"},
        [WS_BLOCK_DETAILS_END] = {"", "</details>\n"},
    };
    if (block->kind == WS_BLOCK_TABLE)
        write_table(file, block->table);
    else if (block->kind == WS_BLOCK_CHART)
        write_chart(file, &block->span);
    else
        write_span(file, tags[block->kind][0], &block->span, tags[block->kind][1]);
}

void ws_render_html(FILE *file, const void *document) {
    const ws_document *self = document;
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n<title>",
          file);
    write_text(file, self->block_count ? self->blocks[0].span.text : "");
    fprintf(file, "</title>\n<style>\n%s</style>\n</head>\n<body>\n", style_sheet);
    bool in_contents = false, in_columns = false;
    for (size_t i = 0; i < self->block_count; i++) {
        const ws_document_block *block = &self->blocks[i];
        bool is_contents_entry = block->kind == WS_BLOCK_CONTENTS_ENTRY;
        if (is_contents_entry != in_contents)
            fputs(is_contents_entry ? "<nav>\n" : "</nav>\n", file);
        in_contents = is_contents_entry;
        if (block->kind == WS_BLOCK_COLUMN)
            fputs(in_columns ? "</div>" : "<div class=\"columns\">", file);
        in_columns =
            block->kind == WS_BLOCK_COLUMN || (in_columns && block->kind != WS_BLOCK_COLUMNS_END);
        write_block(file, block);
    }
    fprintf(file, "<script id=\"table-controls\">\n%s</script>\n</body>\n</html>\n",
            ws_table_controls);
}
