#include "plots/script.h"

#include <string.h>

WS_EMBED_SCRIPT(start);
WS_EMBED_SCRIPT(finish);

size_t ws_get_utf8_length(const char *text) {
    size_t byte_count = 1;
    while ((text[byte_count] & 0xc0) == 0x80)
        byte_count++;
    return byte_count;
}

unsigned ws_decode_code_point(const char *character) {
    size_t byte_count = ws_get_utf8_length(character);
    unsigned code = (unsigned char)*character & (byte_count > 1 ? 0x7fU >> byte_count : 0x7fU);
    for (size_t i = 1; i < byte_count; i++)
        code = code << 6 | (character[i] & 0x3fU);
    return code;
}

// Whether the character is other than the Latin letters and the ellipsis, which every font has.
static bool may_lack_glyph(const char *character) {
    return ws_decode_code_point(character) >= 0x180 && ws_decode_code_point(character) != 0x2026;
}

// Writes every byte as an octal escape, which gnuplot never interprets. It would execute backquotes
// inside double quotes, and the text after a newline inside single quotes.
static void write_escaped_string(FILE *script, const char *text, bool keeps_all_characters) {
    fputc('"', script);
    for (const char *cursor = text; *cursor; cursor += ws_get_utf8_length(cursor)) {
        const char *character = keeps_all_characters || !may_lack_glyph(cursor) ? cursor : "?";
        for (size_t i = 0; i < ws_get_utf8_length(character); i++)
            fprintf(script, "\\%03o", (unsigned char)character[i]);
    }
    fputc('"', script);
}

// For a missing glyph, Cairo draws a box that covers the whole chart, so the script queries
// fontconfig and substitutes '?'. The trailing comment repeats the text in inert characters.
static void write_string(FILE *script, const char *text) {
    bool needs_font_query = false;
    for (const char *cursor = text; *cursor; cursor += ws_get_utf8_length(cursor))
        if (may_lack_glyph(cursor)) {
            fputs(needs_font_query ? " " : "format ne \"svg\" && system(\"fc-list ':charset=",
                  script);
            fprintf(script, "%x", ws_decode_code_point(cursor));
            needs_font_query = true;
        }
    if (needs_font_query) {
        fputs("'\") eq \"\" ? ", script);
        write_escaped_string(script, text, false);
        fputs(" : ", script);
    }
    write_escaped_string(script, text, true);
    fputs(*text ? " # " : "", script);
    for (const char *cursor = text; *cursor; cursor += ws_get_utf8_length(cursor))
        fputc(strchr(WS_ALPHANUMERIC " .,:=-+_/%()", *cursor) ? *cursor : '?', script);
}

// Always writes a decimal point: gnuplot truncates integer division, and version 5.4 rejects
// real("1e+12").
static void write_real(FILE *script, double value) {
    char text[32];
    snprintf(text, sizeof text, "%.10g", value);
    int mantissa_length = (int)strcspn(text, "e");
    fprintf(script, "%.*s%s%s", mantissa_length, text, strchr(text, '.') ? "" : ".0",
            text + mantissa_length);
}

static void write_value(FILE *script, const json_t *value) {
    if (json_is_string(value)) {
        write_string(script, json_string_value(value));
    } else if (json_is_array(value)) {
        fputc('"', script);
        for (size_t i = 0; i < json_array_size(value); i++) {
            fputs(i ? " " : "", script);
            write_real(script, json_number_value(json_array_get(value, i)));
        }
        fputc('"', script);
    } else if (json_is_real(value)) {
        write_real(script, json_real_value(value));
    } else {
        fprintf(script, "%d", (int)json_integer_value(value) + json_is_true(value));
    }
    fputc('\n', script);
}

static void write_table(FILE *script, const char *name, const json_t *table) {
    size_t row_count = json_array_size(table);
    fprintf(script, "\n%s_count = %zu\n", name, row_count);
    const char *key;
    json_t *first_cell;
    json_object_foreach(json_array_get(table, 0), key, first_cell) {
        fprintf(script, "array %s_%s[%zu]\n", name, key, row_count);
        for (size_t i = 0; i < row_count; i++) {
            fprintf(script, "%s_%s[%zu] = ", name, key, i + 1);
            write_value(script, json_object_get(json_array_get(table, i), key));
        }
    }
}

void ws_write_gnuplot_script(FILE *file, json_t *variables, const char *layout, const char *body) {
    fputs("# A warpstat chart. To redraw it, run gnuplot on this file from its directory.\n"
          "# Strings are octal-escaped so that no name can run as a command; plain text works "
          "too.\n\n"
          "# The script runs once for each format: its last line loads it again.\n"
          "if (!exists(\"format\")) { format = \"png\" }\n\n",
          file);
    const char *name;
    json_t *value;
    json_object_foreach(variables, name, value) {
        if (json_is_array(value)) {
            write_table(file, name, value);
        } else {
            fprintf(file, "%s = ", name);
            write_value(file, value);
        }
    }
    fprintf(file, "\n%s\n%s%s%s\n%s", ws_start_script, layout, *layout ? "\n" : "", body,
            ws_finish_script);
}
