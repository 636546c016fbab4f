// Renders the tables of a document as LaTeX floats with booktabs.
#include "base/alloc.h"
#include "base/strings.h"
#include "plots/script.h"
#include "report/document.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

// A float cannot break across pages, so a longer table continues in another. LaTeX also limits the
// number of floats that wait for a page.
static constexpr size_t MAX_LINES_PER_FLOAT = 38;
static constexpr size_t MAX_PENDING_FLOATS = 10;

// BibTeX counts braces even after a backslash. LaTeX's default font lacks <, > and |, and a bracket
// or an asterisk that starts a row would be an argument of \\.
static const char *const escapes[][2] = {
    {"\\", "\\textbackslash{}"},
    {"{", "\\textbraceleft{}"},
    {"}", "\\textbraceright{}"},
    {"^", "\\textasciicircum{}"},
    {"~", "\\textasciitilde{}"},
    {"`", "\\textasciigrave{}"},
    {"<", "\\textless{}"},
    {">", "\\textgreater{}"},
    {"|", "\\textbar{}"},
    {"\"", "{\\ttfamily\\char34}"},
    {"@", "{@}"},
    {"[", "{[}"},
    {"*", "{*}"},
    {"#", "\\#"},
    {"$", "\\$"},
    {"%", "\\%"},
    {"&", "\\&"},
    {"_", "\\_"},
    {"µ", "$\\mu$"},
    {"×", "$\\times$"},
    {"±", "$\\pm$"},
    {"²", "$^2$"},
    {"³", "$^3$"},
    {"–", "--"},
};

// pdfLaTeX stops at a character that its fonts lack, so there one beyond the common accented
// letters is shown as its code point. Only the Unicode engines define \Umathchar.
static void write_character(FILE *file, const char *character) {
    int length = (int)ws_get_utf8_length(character);
    unsigned code_point = ws_decode_code_point(character);
    for (size_t i = 0; i < WS_ARRAY_LENGTH(escapes); i++)
        if (strncmp(character, escapes[i][0], strlen(escapes[i][0])) == 0) {
            fputs(escapes[i][1], file);
            return;
        }
    bool is_eth_or_thorn = (code_point | 0x20) == 0xf0 || (code_point | 0x20) == 0xfe;
    if (code_point < 0x80 || (code_point >= 0xc0 && code_point <= 0xff && !is_eth_or_thorn))
        fprintf(file, "%.*s%s", length, character, strncmp(character, "--", 2) == 0 ? "{}" : "");
    else
        fprintf(file, "{\\ifdefined\\Umathchar %.*s\\else U+%04X\\fi}", length, character,
                code_point);
}

void ws_write_tex_text(FILE *file, const char *text) {
    char *printable = ws_escape_control_characters(text);
    for (const char *cursor = printable; *cursor; cursor += ws_get_utf8_length(cursor))
        write_character(file, cursor);
    free(printable);
}

// Writes `row`, or the column titles if it is nullptr.
static void write_row(FILE *file, const ws_document_table *table, const ws_table_row *row) {
    const char *separator = "  ";
    for (size_t c = 0; c < table->column_count; c++)
        if (table->columns[c].is_used) {
            fputs(separator, file);
            ws_write_tex_text(file, row ? ws_get_cell_text(row, c) : table->columns[c].title);
            separator = " & ";
        }
    fputs(" \\\\\n", file);
}

// A table that is wider than one column of a two-column page spans both.
static const char *choose_environment(const ws_document_table *table) {
    constexpr double column_width_pt = 240;
    constexpr double character_width_pt = 3.95; // the mean in \footnotesize
    constexpr double gap_pt = 8;
    double width_pt = -gap_pt;
    size_t heading_length = 0;
    for (size_t c = 0; c < table->column_count; c++) {
        size_t length = ws_count_code_points(table->columns[c].title);
        for (const ws_table_row *row = table->rows; row < table->rows + table->row_count; row++) {
            length = MAX(length, ws_count_code_points(ws_get_cell_text(row, c)));
            heading_length =
                MAX(heading_length, row->group.text ? ws_count_code_points(row->group.text) : 0);
        }
        width_pt += table->columns[c].is_used ? gap_pt + character_width_pt * (double)length : 0;
    }
    return MAX(width_pt, character_width_pt * (double)heading_length) > column_width_pt ? "table*"
                                                                                        : "table";
}

// The box centres a table that is wider than the text. Returns the number of columns.
static int begin_float(FILE *file, const ws_document_table *table, const char *environment,
                       const char *caption) {
    fprintf(file, "\\begin{%s}\n\\centering\\footnotesize\n\\caption{", environment);
    ws_write_tex_text(file, caption);
    fputs("}\n\\smallskip\n\\setlength{\\tabcolsep}{4pt}\n"
          "\\makebox[\\linewidth]{\\begin{tabular}{@{}",
          file);
    int column_count = 0;
    for (size_t c = 0; c < table->column_count; c++)
        if (table->columns[c].is_used) {
            fputc(table->columns[c].kind == WS_COLUMN_NUMERIC ? 'r' : 'l', file);
            column_count++;
        }
    fputs("@{}}\n  \\toprule\n", file);
    write_row(file, table, nullptr);
    return column_count;
}

// Writes the rows from `row` on that fit one float, and returns the next. A group that continues
// from the previous float repeats its heading, *group.
static const ws_table_row *write_rows(FILE *file, const ws_document_table *table,
                                      const ws_table_row *row, int column_count,
                                      const char **group) {
    const ws_table_row *end = table->rows + table->row_count;
    for (size_t line_count = 0; row < end && line_count < MAX_LINES_PER_FLOAT; row++) {
        bool begins_group = row->group.text || line_count == 0;
        *group = row->group.text ? row->group.text : *group;
        if (begins_group)
            fputs("  \\midrule\n", file);
        if (begins_group && *group) {
            fprintf(file, "  \\multicolumn{%d}{@{}l}{\\itshape ", column_count);
            ws_write_tex_text(file, *group);
            fputs("} \\\\\n", file);
        }
        write_row(file, table, row);
        line_count += begins_group ? 3 : 1; // with the rule's space
    }
    fputs("  \\bottomrule\n\\end{tabular}}\n", file);
    return row;
}

// The paragraph before `block` is the caption, and the footnotes after it go under the last float.
static void write_table(FILE *file, const ws_document *document, const ws_document_block *block) {
    const ws_document_table *table = block->table;
    const ws_table_row *row = table->rows, *end = table->rows + table->row_count;
    const char *caption = block > document->blocks ? block[-1].span.text : "", *group = nullptr;
    const char *environment = choose_environment(table);
    for (size_t float_count = 1; row < end; float_count++) {
        int column_count =
            begin_float(file, table, environment, float_count == 1 ? caption : "Continued.");
        row = write_rows(file, table, row, column_count, &group);
        for (const ws_document_block *note = block + 1;
             row == end && note < document->blocks + document->block_count &&
             note->kind == WS_BLOCK_FOOTNOTE;
             note++) {
            fputs("\\par\\smallskip\\raggedright ", file);
            ws_write_tex_text(file, note->span.text);
            fputc('\n', file);
        }
        fprintf(file, "\\end{%s}\n%s", environment,
                float_count % MAX_PENDING_FLOATS ? "" : "\\clearpage\n");
    }
}

void ws_render_latex(FILE *file, const void *document) {
    const ws_document *self = document;
    fputs("% Needs \\usepackage{booktabs}.\n", file);
    for (size_t i = 0; i < self->block_count; i++)
        if (self->blocks[i].kind == WS_BLOCK_TABLE)
            write_table(file, self, &self->blocks[i]);
}
