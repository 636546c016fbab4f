#include "report/document.h"

#include "base/alloc.h"
#include "base/strings.h"

#include <jansson.h>
#include <stdlib.h>

static ws_text_span *set_text(ws_text_span *span, char *text) {
    span->text = ws_escape_control_characters(text ? text : "");
    free(text);
    return span;
}

ws_text_span *ws_add_block(ws_document *document, ws_block_kind kind, char *text) {
    document->blocks =
        ws_grow_array(document->blocks, document->block_count, sizeof *document->blocks);
    ws_document_block *block = &document->blocks[document->block_count++];
    *block = (ws_document_block){.kind = kind};
    return set_text(&block->span, text);
}

ws_document_table *ws_add_table(ws_document *document, const ws_column_header *columns) {
    ws_document_table *table = ws_allocate_array(1, sizeof *table);
    for (; table->column_count < WS_MAX_COLUMNS && columns->title; columns++)
        table->columns[table->column_count++] =
            (ws_column_header){ws_escape_control_characters(columns->title), columns->kind, false};
    ws_add_block(document, WS_BLOCK_TABLE, nullptr);
    document->blocks[document->block_count - 1].table = table;
    return table;
}

void ws_add_table_row(ws_document_table *table) {
    table->rows = ws_grow_array(table->rows, table->row_count, sizeof *table->rows);
    table->rows[table->row_count++] = (ws_table_row){};
}

ws_text_span *ws_set_table_cell(ws_document_table *table, size_t column, char *text) {
    table->columns[column].is_used |= text && *text;
    return set_text(&table->rows[table->row_count - 1].cells[column], text);
}

void ws_add_table_cells(ws_document_table *table, char *const *cells, size_t cell_count) {
    ws_add_table_row(table);
    for (size_t c = 0; c < cell_count; c++)
        ws_set_table_cell(table, c, cells[c]);
}

ws_text_span *ws_set_table_group(ws_document_table *table, char *text) {
    return set_text(&table->rows[table->row_count - 1].group, text);
}

const char *ws_get_cell_text(const ws_table_row *row, size_t column) {
    const ws_text_span *cell = &row->cells[column];
    return cell->text && !cell->is_repeated ? cell->text : "";
}

static void visit_spans(ws_document *document, void (*visit)(ws_text_span *, json_t *),
                        json_t *anchors) {
    for (size_t i = 0; i < document->block_count; i++) {
        visit(&document->blocks[i].span, anchors);
        ws_document_table *table = document->blocks[i].table;
        for (size_t r = 0; table && r < table->row_count; r++) {
            visit(&table->rows[r].group, anchors);
            for (size_t c = 0; c < table->column_count; c++)
                visit(&table->rows[r].cells[c], anchors);
        }
    }
}

static void collect_anchor(ws_text_span *span, json_t *anchors) {
    if (span->anchor)
        json_object_set_new(anchors, span->anchor, json_null());
}

static void remove_dangling_link(ws_text_span *span, json_t *anchors) {
    if (span->link && *span->link == '#' && !json_object_get(anchors, span->link + 1)) {
        free(span->link);
        span->link = nullptr;
    }
}

void ws_remove_dangling_links(ws_document *document) {
    json_t *anchors = json_object();
    visit_spans(document, collect_anchor, anchors);
    visit_spans(document, remove_dangling_link, anchors);
    json_decref(anchors);
}

static void free_span(ws_text_span *span, [[maybe_unused]] json_t *unused) {
    free(span->text);
    free(span->link);
    free(span->anchor);
}

void ws_free_document(ws_document *document) {
    visit_spans(document, free_span, nullptr);
    for (size_t i = 0; i < document->block_count; i++) {
        ws_document_table *table = document->blocks[i].table;
        if (!table)
            continue;
        for (size_t c = 0; c < table->column_count; c++)
            free((char *)table->columns[c].title);
        free(table->rows);
        free(table);
    }
    free(document->blocks);
    *document = (ws_document){};
}
