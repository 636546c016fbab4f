// The document model: blocks of plain text, which render as Markdown, HTML, LaTeX or terminal
// output.
#ifndef WS_REPORT_DOCUMENT_H
#define WS_REPORT_DOCUMENT_H

#include "warpstat.h"

#include <stdio.h>

typedef enum {
    WS_STYLE_PLAIN,
    WS_STYLE_SUCCESS,
    WS_STYLE_ERROR,
    WS_STYLE_WARNING,
    WS_STYLE_MUTED
} ws_text_style;

// The document owns the strings. `link` and `anchor` are not escaped, so they must never contain
// user-supplied text.
typedef struct {
    char *text; // has no control characters
    char *link, *anchor;
    ws_text_style style;
    bool is_repeated; // of a cell that has the text of the one above, and is therefore not shown
} ws_text_span;

typedef enum { WS_COLUMN_TEXT, WS_COLUMN_NUMERIC, WS_COLUMN_WRAPPED } ws_column_kind;

typedef struct {
    const char *title;
    ws_column_kind kind;
    bool is_used; // some cell has text; an unused column is not rendered
} ws_column_header;

static constexpr int WS_MAX_COLUMNS = 12;

typedef struct {
    ws_text_span group; // if it has text, a heading for this row and the following ones
    ws_text_span cells[WS_MAX_COLUMNS];
} ws_table_row;

typedef struct {
    ws_column_header columns[WS_MAX_COLUMNS];
    ws_table_row *rows;
    size_t column_count, row_count;
} ws_document_table;

typedef enum {
    WS_BLOCK_TITLE,
    WS_BLOCK_SUBTITLE,
    WS_BLOCK_CONTENTS_ENTRY,
    WS_BLOCK_SECTION,
    WS_BLOCK_SUBSECTION,
    WS_BLOCK_PARAGRAPH,
    WS_BLOCK_NOTICE,   // a highlighted warning
    WS_BLOCK_FOOTNOTE, // explains the table above it
    WS_BLOCK_QUOTE,
    WS_BLOCK_TABLE,
    WS_BLOCK_CHART,  // `text` is the caption; `link` is the path without extension
    WS_BLOCK_COLUMN, // starts a column, which a wide page puts beside the previous one
    WS_BLOCK_COLUMNS_END,
    WS_BLOCK_DETAILS, // starts a collapsible section, up to WS_BLOCK_DETAILS_END
    WS_BLOCK_DETAILS_END,
} ws_block_kind;

typedef struct {
    ws_block_kind kind;
    ws_text_span span;
    ws_document_table *table;
} ws_document_block;

typedef struct {
    ws_document_block *blocks;
    size_t block_count;
} ws_document;

// Each takes ownership of `text`, and returns a span that is valid until the next block or row is
// added. The table functions modify the table's last row.
ws_text_span *ws_add_block(ws_document *document, ws_block_kind kind, char *text);
ws_text_span *ws_set_table_cell(ws_document_table *table, size_t column, char *text);
ws_text_span *ws_set_table_group(ws_document_table *table, char *text);

#define WS_ADD_TEXT(document, kind, ...) ws_add_block(document, kind, ws_format_string(__VA_ARGS__))

// Copies `columns`, which ends with an entry whose title is nullptr. A table without rows is not
// rendered.
ws_document_table *ws_add_table(ws_document *document, const ws_column_header *columns);
void ws_add_table_row(ws_document_table *table);

// Adds a row, and takes ownership of the strings in `cells`.
void ws_add_table_cells(ws_document_table *table, char *const *cells, size_t cell_count);

// Returns "" for a cell that was never set, or that is repeated.
const char *ws_get_cell_text(const ws_table_row *row, size_t column);

// Removes each link to an anchor that the document lacks.
void ws_remove_dangling_links(ws_document *document);

void ws_free_document(ws_document *document);

// Callbacks for ws_write_file. `document` points to a ws_document.
void ws_render_markdown(FILE *file, const void *document);
void ws_render_html(FILE *file, const void *document);
void ws_render_terminal(FILE *file, const void *document);
void ws_render_latex(FILE *file, const void *document); // only the tables

// Escapes `text` for LaTeX and BibTeX.
void ws_write_tex_text(FILE *file, const char *text);

#endif
