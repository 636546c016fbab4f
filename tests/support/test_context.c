#include "tests/support/test_context.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

int ws_create_test_context(void **state) {
    ws_test_context *context = *state = ws_allocate_array(1, sizeof *context);
    context->directory = ws_format_string("/tmp/warpstat report-XXXXXX");
    return mkdtemp(context->directory) ? 0 : -1;
}

static int remove_path(const char *path, [[maybe_unused]] const struct stat *status,
                       [[maybe_unused]] int type, [[maybe_unused]] struct FTW *walk) {
    return remove(path);
}

int ws_destroy_test_context(void **state) {
    ws_test_context *context = *state;
    ws_free_chart_list(&context->charts);
    ws_free_summary(&context->summary);
    ws_free_run_data(&context->run_data);
    for (size_t i = 0; i < context->owned_string_count; i++)
        free(context->owned_strings[i]);
    free(context->owned_strings);
    int remove_status = nftw(context->directory, remove_path, 8, FTW_DEPTH | FTW_PHYS);
    free(context->directory);
    free(context);
    return remove_status;
}

ws_test_context *ws_write_test_run(void **state, ws_synthetic_options options) {
    ws_test_context *context = *state;
    assert_true(ws_write_synthetic_run(context->directory, options));
    return context;
}

bool ws_read_test_run(ws_test_context *context) {
    ws_free_summary(&context->summary);
    ws_free_run_data(&context->run_data);
    return ws_read_run_data(context->directory, &context->run_data, &context->error);
}

bool ws_summarize_test_run(ws_test_context *context, const ws_summary_options *options) {
    if (!ws_read_test_run(context))
        fail_msg("%s", context->error.text);
    return ws_build_summary(&context->run_data, options, &context->summary, &context->error);
}

const ws_summary_row *ws_get_test_row(const ws_test_context *context, const char *name) {
    for (size_t i = context->summary.measurement_count; i < context->summary.ordered_rows.count;
         i++)
        if (strcmp(context->summary.rows[i].measurement->name, name) == 0) // an aggregate
            return &context->summary.rows[i];
    const json_t *index = json_object_get(context->run_data.index_by_name, name);
    if (!index)
        fail_msg("the run has no %s", name);
    return &context->summary.rows[json_integer_value(index)];
}

int ws_generate_test_report(ws_test_context *context, ws_report_options options) {
    fflush(stdout);
    int saved_stdout_fd = dup(STDOUT_FILENO);
    int file =
        open(ws_get_test_path(context, "stdout"), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (saved_stdout_fd < 0 || file < 0)
        abort();
    dup2(file, STDOUT_FILENO);
    int status = ws_generate_report(context->directory, &options, &context->error);
    dup2(saved_stdout_fd, STDOUT_FILENO);
    close(saved_stdout_fd);
    close(file);
    return status;
}

static char *own_string(ws_test_context *context, char *text) {
    context->owned_strings = ws_grow_array(context->owned_strings, context->owned_string_count,
                                           sizeof *context->owned_strings);
    return context->owned_strings[context->owned_string_count++] = text;
}

char *ws_get_test_path(ws_test_context *context, const char *name) {
    return own_string(context, ws_format_string("%s/%s", context->directory, name));
}

char *ws_read_test_file(ws_test_context *context, const char *name) {
    struct stat status = {};
    int file = open(ws_get_test_path(context, name), O_RDONLY | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) != 0)
        fail_msg("there is no %s", name);
    char *text = own_string(context, ws_allocate_array((size_t)status.st_size + 1, 1));
    assert_int_equal(read(file, text, (size_t)status.st_size), status.st_size);
    close(file);
    return text;
}

void ws_write_test_file(ws_test_context *context, const char *name, const char *text,
                        size_t length) {
    int file = creat(ws_get_test_path(context, name), 0700);
    assert_int_equal(write(file, text, length), length);
    close(file);
}

void ws_replace_in_test_file(ws_test_context *context, const char *name, const char *old,
                             const char *text) {
    const char *original = ws_read_test_file(context, name), *match = strstr(original, old);
    assert_contains(original, old);
    char *edited = own_string(context, ws_format_string("%.*s%s%s", (int)(match - original),
                                                        original, text, match + strlen(old)));
    ws_write_test_file(context, name, edited, strlen(edited));
}

bool ws_matches_line_name(const json_t *line, const char *glob) {
    return fnmatch(glob, ws_get_json_string(line, "name"), 0) == 0;
}

void ws_scale_times(json_t *line, double factor) {
    json_t *times = json_object_get(line, "times_ns");
    for (size_t i = 0; i < json_array_size(times); i++)
        json_array_set_new(times, i,
                           json_real(factor * json_number_value(json_array_get(times, i))));
}

size_t ws_count_occurrences(const char *text, const char *substring) {
    size_t count = 0;
    for (const char *match = strstr(text, substring); match; match = strstr(match + 1, substring))
        count++;
    return count;
}

void ws_check_substring(const char *text, const char *substring, bool is_expected, const char *file,
                        int line) {
    const char *match = strstr(text, substring);
    if ((match != nullptr) == is_expected)
        return;
    print_error("%s \"%s\" in: %.600s\n", is_expected ? "no" : "unexpected", substring,
                match ? match : text);
    _fail(file, line);
}
