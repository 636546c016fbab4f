// Runs gnuplot on a script, and verifies the images that it writes.
#ifndef WS_PLOTS_GNUPLOT_H
#define WS_PLOTS_GNUPLOT_H

#include <sys/types.h>

// A process that renders DIRECTORY/STEM.gp to images named STEM. The caller sets the strings.
typedef struct {
    const char *directory, *stem;
    const char *format; // the one that the script writes; null for png and svg
    pid_t process;
    int output; // the descriptor of its standard output and error
} ws_gnuplot_job;

void ws_remove_images(const ws_gnuplot_job *job);

// Returns 0, or the error number if the process did not start.
[[nodiscard]] int ws_start_gnuplot(ws_gnuplot_job *job);

// Waits for the process. Returns null if every image is complete. Otherwise it removes the images
// and returns the cause, which may be stored in `buffer`.
[[nodiscard]] const char *ws_wait_for_gnuplot(const ws_gnuplot_job *job, char *buffer,
                                              size_t buffer_size);

#endif
