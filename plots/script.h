// Generates a gnuplot script from variables and the embedded .gp files.
#ifndef WS_PLOTS_SCRIPT_H
#define WS_PLOTS_SCRIPT_H

#include <jansson.h>
#include <stdio.h>

// Embeds the file at `path`, relative to the repository, as the string `identifier`.
#define WS_EMBED_FILE(identifier, path)                                                            \
    __asm__(".pushsection .rodata\n" #identifier ": .incbin \"" path "\"\n"                        \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char(identifier)[] __attribute__((visibility("hidden")))

// Embeds plots/NAME.gp as the string ws_NAME_script.
#define WS_EMBED_SCRIPT(name) WS_EMBED_FILE(ws_##name##_script, "plots/" #name ".gp")

#define WS_ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// The length in bytes of the UTF-8 character at `text`.
size_t ws_get_utf8_length(const char *text);

unsigned ws_decode_code_point(const char *character);

// Writes the variables, then start.gp, the chart's `layout` and `body`, and finish.gp. A variable
// is a number, a string, or a table: an array of objects with the same keys. The table "line"
// becomes `line_count` and an array `line_KEY` for each key. A table's cell may also be an array of
// numbers, which becomes a space-separated string.
void ws_write_gnuplot_script(FILE *file, json_t *variables, const char *layout, const char *body);

static inline size_t ws_count_code_points(const char *text) {
    size_t count = 0;
    for (; *text; text += ws_get_utf8_length(text))
        count++;
    return count;
}

#endif
