// `plot`: draws one chart for a paper.
#include "base/alloc.h"
#include "base/files.h"
#include "cli/commands.h"
#include "cli/selected_rows.h"
#include "exchange/text_file.h"
#include "report/charts/paper_chart.h"
#include "runner/subprocess.h"

#include <stdlib.h>
#include <string.h>

static constexpr double DEFAULT_WIDTH_INCHES = 3.3;

typedef struct {
    char *bytes;
    size_t size;
} image_data;

// Returns the format that the extension of `path` names, or nullptr.
static const char *get_image_format(const char *path) {
    static const char *const formats[] = {"png", "svg", "pdf"};
    const char *extension = path ? strrchr(path, '.') : nullptr;
    for (size_t i = 0; extension && i < WS_ARRAY_LENGTH(formats); i++)
        if (strcasecmp(extension + 1, formats[i]) == 0)
            return formats[i];
    return nullptr;
}

static void write_image(FILE *file, const void *context) {
    const image_data *image = context;
    fwrite(image->bytes, 1, image->size, file);
}

// An existing file is replaced only by a complete image.
static bool copy_image(const char *source, const char *destination, ws_error *error) {
    image_data image;
    image.bytes = ws_load_file(source, "the chart", &image.size, error);
    const char *name = basename(destination);
    char *directory = name > destination
                          ? ws_format_string("%.*s", (int)(name - destination), destination)
                          : ws_format_string(".");
    bool ok = image.bytes && ws_create_directories(directory, error) &&
              ws_write_file(directory, name, write_image, &image, error);
    free(directory);
    free(image.bytes);
    return ok;
}

static int plot_rows(const ws_summary *summary, ws_row_list rows, const ws_options *options,
                     ws_error *error) {
    char *scratch_directory = ws_create_scratch_directory(error), *image_path = nullptr;
    if (!scratch_directory)
        return WS_EXIT_FAILURE;
    ws_paper_chart_options chart_options = {
        .quantity = options->quantity ? options->quantity : "time",
        .lists_problems = options->lists_problems,
        .width_inches = options->width_inches > 0 ? options->width_inches : DEFAULT_WIDTH_INCHES,
        .format = get_image_format(options->output_directory)};
    // Without a filter, a chart of speed-ups omits those of one reference over another.
    ws_row_list tested_rows = {};
    if (options->selection.filter_count == 1 && strcmp(chart_options.quantity, "speedup") == 0)
        tested_rows = ws_filter_rows(rows, ws_is_non_reference_row, nullptr);
    int status =
        ws_draw_paper_chart(scratch_directory, summary, tested_rows.count ? tested_rows : rows,
                            &chart_options, &image_path, error);
    free(tested_rows.items);
    if (status == WS_EXIT_SUCCESS && !copy_image(image_path, options->output_directory, error))
        status = WS_EXIT_FAILURE;
    free(image_path);
    ws_remove_scratch_directory(scratch_directory);
    return status;
}

int ws_execute_plot(const ws_options *options, ws_error *error) {
    if (get_image_format(options->output_directory))
        return ws_handle_selected_rows(options, plot_rows, error);
    ws_set_error(error, "plot needs --out FILE, with the extension .png, .svg or .pdf");
    return WS_EXIT_BAD_USAGE;
}
