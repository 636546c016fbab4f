#include "exchange/timing_file.h"

#include "base/files.h"
#include "exchange/csv_table.h"
#include "exchange/json/json_table.h"
#include "exchange/text_file.h"
#include "results/run_data.h"

#include <stdlib.h>

static int compare_samples(const void *left, const void *right) {
    const ws_imported_sample *a = left, *b = right;
    if (a->round != b->round)
        return a->round < b->round ? -1 : 1;
    if (a->series_index != b->series_index)
        return a->series_index - b->series_index;
    return (a->input_index > b->input_index) - (a->input_index < b->input_index);
}

// Sorts the samples from `first_index` on, and renumbers their rounds to follow the earlier ones.
static bool number_rounds(ws_timing_table *table, size_t first_index, ws_error *error) {
    if (table->sample_count > first_index)
        qsort(table->samples + first_index, table->sample_count - first_index,
              sizeof *table->samples, compare_samples);
    int previous_round = 0;
    for (size_t i = first_index; i < table->sample_count; i++) {
        table->round_count += i > first_index && table->samples[i].round != previous_round;
        previous_round = table->samples[i].round;
        table->samples[i].round = table->round_count;
    }
    return ++table->round_count <= WS_MAX_ROUNDS ||
           ws_set_error(error, "the files have more than the limit of %d rounds", WS_MAX_ROUNDS);
}

static bool read_text(const char *text, size_t size, const char *display_name, bool reads_rounds,
                      ws_timing_table *table, size_t *line_number, ws_error *error) {
    if (!ws_find_text_start(&text, size, error))
        return false;
    size_t first_index = table->sample_count;
    bool ok = ws_is_json_text(text)
                  ? ws_read_json_table(text, table, line_number, error)
                  : ws_read_csv_table(text, display_name, reads_rounds, table, line_number, error);
    if (ok)
        *line_number = 0;
    return ok && number_rounds(table, first_index, error);
}

// A copy of a file is not an independent round, and would narrow the intervals.
static bool detect_repeated_file(const char *text, size_t size, ws_timing_table *table,
                                 bool *is_repeated, ws_error *error) {
    char digest[WS_SHA256_TEXT_SIZE];
    if (!ws_compute_sha256(text, size, digest, error))
        return false;
    *is_repeated = json_object_get(table->file_digests, digest) != nullptr;
    table->repeated_file_count += *is_repeated;
    json_object_set_new(table->file_digests, digest, json_null());
    return true;
}

bool ws_read_timing_file(const char *path, const char *display_name, bool reads_rounds,
                         ws_timing_table *table, ws_error *error) {
    size_t size, line_number = 0;
    char *text = ws_load_file(path, display_name, &size, error);
    if (!text)
        return false;
    bool is_repeated = false;
    bool ok = (!reads_rounds || detect_repeated_file(text, size, table, &is_repeated, error)) &&
              (is_repeated ||
               read_text(text, size, display_name, reads_rounds, table, &line_number, error));
    free(text);
    return ok || ws_locate_file_error(display_name, line_number, error);
}
