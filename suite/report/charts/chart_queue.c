#include "report/charts/chart_queue.h"

#include "base/alloc.h"
#include "base/files.h"
#include "plots/gnuplot.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

static constexpr int MAX_JOBS = 64;

typedef struct {
    ws_chart chart;
    ws_gnuplot_job job;
} queue_entry;

struct ws_chart_queue {
    const char *directory;
    ws_chart_list *rendered;
    queue_entry entries[MAX_JOBS]; // a ring buffer
    size_t max_running_count, started_count, finished_count;
    bool has_failed;
    bool is_stopped; // by an error that every later chart would have too
    ws_error error;
};

static void record_error(ws_chart_queue *queue, const ws_error *error) {
    if (!queue->has_failed)
        queue->error = *error;
    queue->has_failed = true;
}

static void free_chart(ws_chart chart) {
    free(chart.stem);
    free(chart.caption);
}

ws_chart_queue *ws_open_chart_queue(const char *directory, ws_chart_list *rendered) {
    cpu_set_t affinity;
    int core_count =
        sched_getaffinity(0, sizeof affinity, &affinity) == 0 ? CPU_COUNT(&affinity) : 1;
    ws_chart_queue *queue = ws_allocate_array(1, sizeof *queue);
    queue->directory = directory;
    queue->rendered = rendered;
    queue->max_running_count = core_count < MAX_JOBS ? core_count : MAX_JOBS;
    return queue;
}

static void wait_for_oldest_job(ws_chart_queue *queue) {
    const queue_entry *oldest = &queue->entries[queue->finished_count++ % MAX_JOBS];
    char buffer[400];
    const char *cause = ws_wait_for_gnuplot(&oldest->job, buffer, sizeof buffer);
    if (cause) {
        ws_error error;
        ws_set_error(&error, "gnuplot could not draw %s/%s.gp: %s", queue->directory,
                     oldest->chart.stem, cause);
        record_error(queue, &error);
        free_chart(oldest->chart);
    } else {
        ws_chart_list *rendered = queue->rendered;
        rendered->items = ws_grow_array(rendered->items, rendered->count, sizeof *rendered->items);
        rendered->items[rendered->count++] = oldest->chart;
    }
}

static bool write_input_file(const ws_gnuplot_job *job, const char *extension, const char *text,
                             ws_error *error) {
    char *name = ws_format_string("%s.%s", job->stem, extension);
    bool ok = ws_write_file(job->directory, name, ws_write_text, text, error);
    free(name);
    return ok;
}

static bool start_job(const ws_chart_queue *queue, ws_gnuplot_job *job, ws_error *error) {
    int error_number = ws_start_gnuplot(job);
    if (!error_number)
        return true;
    queue->rendered->is_gnuplot_missing = error_number == ENOENT && queue->started_count == 0;
    return ws_set_error(error,
                        "cannot start gnuplot, which draws the charts: %s. Install it with `make "
                        "deps` or `apt-get install gnuplot-nox`, or pass --no-plots",
                        strerror(error_number));
}

void ws_enqueue_chart(ws_chart_queue *queue, ws_chart chart, const char *format, const char *script,
                      const char *data) {
    if (queue->is_stopped) {
        free_chart(chart);
        return;
    }
    if (queue->started_count - queue->finished_count == queue->max_running_count)
        wait_for_oldest_job(queue);
    ws_gnuplot_job job = {.directory = queue->directory, .stem = chart.stem, .format = format};
    ws_remove_images(&job); // stale images must not be mistaken for this job's output
    ws_error error;
    if (write_input_file(&job, "dat", data, &error) &&
        write_input_file(&job, "gp", script, &error) && start_job(queue, &job, &error)) {
        queue->entries[queue->started_count++ % MAX_JOBS] = (queue_entry){chart, job};
    } else {
        queue->is_stopped = true;
        record_error(queue, &error);
        free_chart(chart);
    }
}

bool ws_close_chart_queue(ws_chart_queue *queue, ws_error *error) {
    while (queue->finished_count < queue->started_count)
        wait_for_oldest_job(queue);
    bool ok = !queue->has_failed;
    if (!ok)
        *error = queue->error;
    free(queue);
    return ok;
}

void ws_free_chart_list(ws_chart_list *charts) {
    for (size_t i = 0; i < charts->count; i++)
        free_chart(charts->items[i]);
    free(charts->items);
    *charts = (ws_chart_list){};
}
