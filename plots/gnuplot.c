#include "plots/gnuplot.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// gnuplot exits with 0 after a failed write, so an image is complete only if it has its trailer.
static const struct {
    const char *extension, *trailer;
    bool is_default;
} image_formats[] = {
    {"png", "IEND\xae\x42\x60\x82", true}, {"svg", "</svg>", true}, {"pdf", "%%EOF", false}};

static constexpr size_t FORMAT_COUNT = sizeof image_formats / sizeof *image_formats;

// Returns false if the path is longer than the system accepts.
static bool format_image_path(const ws_gnuplot_job *job, size_t format_index, char path[PATH_MAX]) {
    return snprintf(path, PATH_MAX, "%s/%s.%s", job->directory, job->stem,
                    image_formats[format_index].extension) < PATH_MAX;
}

static bool writes_format(const ws_gnuplot_job *job, size_t format_index) {
    return job->format ? strcmp(job->format, image_formats[format_index].extension) == 0
                       : image_formats[format_index].is_default;
}

static bool has_complete_images(const ws_gnuplot_job *job) {
    bool is_complete = true;
    for (size_t i = 0; is_complete && i < FORMAT_COUNT; i++) {
        if (!writes_format(job, i))
            continue;
        char path[PATH_MAX], tail[16];
        const char *trailer = image_formats[i].trailer;
        int file = format_image_path(job, i, path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        is_complete = file >= 0 && lseek(file, -(off_t)sizeof tail, SEEK_END) >= 0 &&
                      read(file, tail, sizeof tail) == sizeof tail &&
                      memmem(tail, sizeof tail, trailer, strlen(trailer));
        if (file >= 0)
            close(file);
    }
    return is_complete;
}

void ws_remove_images(const ws_gnuplot_job *job) {
    char path[PATH_MAX];
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (writes_format(job, i) && format_image_path(job, i, path))
            unlink(path);
}

// Returns `environ` with LC_ALL=C, which fixes the decimal separator and the choice of fonts, or
// null if there is no memory. Free only the array.
static char **create_environment() {
    size_t count = 0, kept_count = 0;
    while (environ && environ[count])
        count++;
    char **environment = calloc(count + 2, sizeof *environment);
    if (!environment)
        return nullptr;
    environment[kept_count++] = "LC_ALL=C";
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], "LC_ALL=", strlen("LC_ALL=")) != 0)
            environment[kept_count++] = environ[i];
    return environment;
}

// There is no shell and no pipe: gnuplot starts in the directory, and -d skips ~/.gnuplot.
int ws_start_gnuplot(ws_gnuplot_job *job) {
    job->output = memfd_create("gnuplot", MFD_CLOEXEC);
    if (job->output < 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, job->directory);
    posix_spawn_file_actions_adddup2(&actions, job->output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, job->output, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    char script_name[NAME_MAX + 1];
    snprintf(script_name, sizeof script_name, "%s.gp", job->stem);
    char *arguments[] = {"gnuplot", "-d", script_name, nullptr},
         **environment = create_environment();
    int error_number = environment ? posix_spawnp(&job->process, "gnuplot", &actions, nullptr,
                                                  arguments, environment)
                                   : ENOMEM;
    free(environment);
    posix_spawn_file_actions_destroy(&actions);
    if (error_number)
        close(job->output);
    return error_number;
}

// The last line that gnuplot printed has the script's line number and the error.
static const char *read_last_line(int output, char *buffer, size_t buffer_size) {
    off_t offset = lseek(output, 0, SEEK_END) - (off_t)buffer_size + 1;
    ssize_t length = pread(output, buffer, buffer_size - 1, offset > 0 ? offset : 0);
    while (length > 0 && buffer[length - 1] == '\n')
        length--;
    if (length <= 0)
        return "an image is incomplete; is the disk full?";
    buffer[length] = '\0';
    const char *newline = strrchr(buffer, '\n');
    return newline ? newline + 1 : buffer;
}

const char *ws_wait_for_gnuplot(const ws_gnuplot_job *job, char *buffer, size_t buffer_size) {
    int status = 0; // stays 0 if SIGCHLD is ignored; only the images are then checked
    while (waitpid(job->process, &status, 0) < 0 && errno == EINTR) {
    }
    const char *cause = nullptr;
    if (status != 0 || !has_complete_images(job)) {
        cause = WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                    : read_last_line(job->output, buffer, buffer_size);
        ws_remove_images(job);
    }
    close(job->output);
    return cause;
}
