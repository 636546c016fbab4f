// `ab`: measures two programs in the same rounds, and compares them in pairs.
#include "base/alloc.h"
#include "base/files.h"
#include "base/json.h"
#include "cli/commands.h"
#include "cli/compare.h"
#include "cli/csv_path.h"
#include "cli/external.h"
#include "exchange/shape_file.h"
#include "exchange/text_file.h"
#include "runner/interrupt.h"
#include "runner/provenance.h"
#include "runner/runner_setup.h"
#include "runner/subprocess.h"
#include "runner/trial_run.h"
#include "worker/worker.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const ws_options *options;
    char *programs[WS_SIDE_COUNT], *run_directories[WS_SIDE_COUNT];
    char *digests; // the SHA-256 of both programs, as in run.json's "ab"
    char *output_directory;
    ws_runner runners[WS_SIDE_COUNT];
} ab_run;

static bool find_program(const char *path, char **program, ws_error *error) {
    struct stat status;
    *program = realpath(path, nullptr);
    if (!*program || stat(*program, &status) != 0)
        return ws_set_system_error(error, "ab needs the path of a program, and cannot use %s",
                                   path);
    if (S_ISDIR(status.st_mode))
        return ws_set_error(
            error, "%s is a directory; ab takes two programs; use `compare` to compare two runs",
            path);
    ws_supervisor supervisor = {.program = *program, .device = WS_NO_DEVICE};
    bool ok = ws_ensure_worker(&supervisor, error) ||
              ws_set_error(error, "%s is not a compatible warpstat program: %s", path, error->text);
    ws_close_channel(&supervisor.channel);
    return ok;
}

static char *compute_program_digests(const ab_run *self, ws_error *error) {
    char old[WS_SHA256_TEXT_SIZE], new[WS_SHA256_TEXT_SIZE];
    bool ok = ws_compute_file_sha256(self->programs[WS_SIDE_OLD], old, error) &&
              ws_compute_file_sha256(self->programs[WS_SIDE_NEW], new, error);
    return ok ? ws_format_string("%s %s", old, new) : nullptr;
}

static void set_directories(ab_run *self, const char *output_directory) {
    self->output_directory = ws_format_string("%s", output_directory);
    for (int side = 0; side < WS_SIDE_COUNT; side++)
        self->run_directories[side] =
            ws_format_string("%s/%s", output_directory, ws_get_side_name(side));
}

// Copies the file of --shapes, so that both programs read the same rows even from a pipe, and
// forwards the copy's path. The caller removes *directory.
static bool snapshot_shape_file(const ws_options *options, char **directory, ws_error *error) {
    const char *source = options->selection.shape_source;
    if (!source || ws_find_shape_list(source))
        return true;
    size_t size;
    char *text = ws_load_file(source, source, &size, error);
    const char *start = text;
    bool ok = text &&
              (ws_find_text_start(&start, size, error) || ws_locate_file_error(source, 0, error)) &&
              (*directory = ws_create_scratch_directory(error)) &&
              ws_write_file(*directory, basename(source), ws_write_text, text, error);
    free(text);
    for (size_t i = 0; ok && i < options->forwarded_option_count; i++) {
        char **option = &options->forwarded_options[i];
        if (strstr(*option, "--shapes=") == *option) {
            free(*option);
            *option = ws_format_string("--shapes=%s/%s", *directory, basename(source));
        }
    }
    return ok;
}

// Creates nothing until both programs have completed a trial run of the selection.
static int start_ab(ab_run *self, ws_error *error) {
    const ws_options *options = self->options;
    if (options->output_directory && !ws_check_directory_unused(options->output_directory, error))
        return WS_EXIT_BAD_USAGE;
    ws_options trial_options = *options;
    trial_options.selection.filters += WS_SIDE_COUNT;
    trial_options.selection.filter_count -= WS_SIDE_COUNT;
    ws_trial_run trials[WS_SIDE_COUNT] = {};
    char *snapshot_directory = nullptr;
    bool can_run = snapshot_shape_file(options, &snapshot_directory, error);
    for (int side = 0; can_run && side < WS_SIDE_COUNT; side++) {
        fprintf(stderr, "Running the %s program's checks and one trial round:\n",
                ws_get_side_name(side));
        can_run =
            ws_execute_trial_run(self->programs[side], &trial_options, &trials[side], error) ||
            ws_set_error(error, "the %s program cannot run this selection: %s",
                         ws_get_side_name(side), error->text);
    }
    if (snapshot_directory)
        ws_remove_scratch_directory(snapshot_directory);
    bool is_bad_usage =
        !can_run && !trials[WS_SIDE_OLD].failed_to_start && !trials[WS_SIDE_NEW].failed_to_start;
    ws_run_writer parent_writer = {};
    bool ok = can_run && ws_create_run_directory(&parent_writer, options->output_directory, error);
    if (ok)
        set_directories(self, parent_writer.directory);
    json_t *shared_fields = json_pack("{so so sI ss}", "date", ws_create_timestamp(), "command",
                                      ws_create_json_string(options->command_line), "rounds",
                                      (json_int_t)options->round_count, "ab", self->digests);
    for (int side = 0; side < WS_SIDE_COUNT; side++) {
        if (ok) {
            json_object_update(trials[side].manifest, shared_fields);
            ws_record_launcher(trials[side].manifest);
            self->runners[side].supervisor =
                ws_create_supervisor(trials[side].manifest, self->programs[side]);
            ok = ws_adopt_trial_run(&trials[side], self->run_directories[side],
                                    &self->runners[side], error);
        }
        ws_free_trial_run(&trials[side]);
    }
    json_decref(shared_fields);
    ws_close_run_writer(&parent_writer);
    return ok ? WS_EXIT_SUCCESS : is_bad_usage ? WS_EXIT_BAD_USAGE : WS_EXIT_FAILURE;
}

static bool reopen_side(ab_run *self, int side, ws_error *error) {
    ws_runner *runner = &self->runners[side];
    if (!ws_reopen_run(&runner->writer, self->run_directories[side], &runner->run_data, error))
        return false;
    const json_t *manifest = runner->run_data.manifest;
    if (strcmp(ws_get_json_string(manifest, "ab"), self->digests) != 0)
        return ws_set_error(error, "it was started with other builds of the programs");
    if (strcmp(ws_get_json_string(manifest, "command"), self->options->command_line) != 0)
        return ws_set_error(error, "it was started by `%s`; pass the same options",
                            ws_get_json_string(manifest, "command"));
    return ws_check_same_machine(runner, self->programs[side], error);
}

static int resume_ab(ab_run *self, ws_error *error) {
    set_directories(self, self->options->output_directory ? self->options->output_directory
                                                          : WS_LATEST_RUN_PATH);
    if (!reopen_side(self, WS_SIDE_OLD, error) || !reopen_side(self, WS_SIDE_NEW, error)) {
        ws_set_error(error, "cannot resume %s: %s", self->output_directory, error->text);
        return ws_has_gpu_fault(&self->runners[WS_SIDE_OLD].supervisor) ||
                       ws_has_gpu_fault(&self->runners[WS_SIDE_NEW].supervisor)
                   ? WS_EXIT_FAILURE
                   : WS_EXIT_BAD_USAGE;
    }
    bool ok = ws_resume_run(&self->runners[WS_SIDE_OLD], error) &&
              ws_resume_run(&self->runners[WS_SIDE_NEW], error);
    return ok ? WS_EXIT_SUCCESS : WS_EXIT_FAILURE;
}

static bool check_programs_unchanged(const ab_run *self, ws_error *error) {
    char *digests = compute_program_digests(self, error);
    bool is_unchanged = digests && strcmp(digests, self->digests) == 0;
    free(digests);
    return is_unchanged || ws_set_error(error,
                                        "a program was rebuilt or removed during the rounds, so %s "
                                        "may mix two builds; run ab again",
                                        self->output_directory);
}

static bool measure_programs(ab_run *self, ws_error *error) {
    ws_runner *old = &self->runners[WS_SIDE_OLD], *new = &self->runners[WS_SIDE_NEW];
    bool ok = ws_run_checks(old, error) && ws_run_checks(new, error);
    old->supervisor.peer = &new->supervisor;
    new->supervisor.peer = &old->supervisor;
    if (ok && ws_run_rounds(self->runners, WS_SIDE_COUNT, error))
        return check_programs_unchanged(self, error);
    fprintf(stderr,
            "%s. The samples are saved: `warpstat compare DIR/old DIR/new` shows them, and\n"
            "the same command with `--resume --out DIR` completes the run, where DIR is %s\n",
            ws_is_interrupted() ? "Interrupted" : "Stopped early", self->output_directory);
    return false;
}

int ws_execute_ab(const ws_options *options, ws_error *error) {
    if (options->is_external)
        return ws_execute_external_ab(options, error);
    ab_run self = {.options = options};
    const char *const *operands = options->selection.filters;
    ws_install_signal_handlers();
    int status = WS_EXIT_BAD_USAGE;
    if (find_program(operands[WS_SIDE_OLD], &self.programs[WS_SIDE_OLD], error) &&
        find_program(operands[WS_SIDE_NEW], &self.programs[WS_SIDE_NEW], error))
        self.digests = compute_program_digests(&self, error);
    if (self.digests)
        status = options->resume ? resume_ab(&self, error) : start_ab(&self, error);
    if (status == WS_EXIT_SUCCESS &&
        !ws_validate_csv_path(options->csv_path, (const char *const *)self.run_directories,
                              WS_SIDE_COUNT, error))
        status = WS_EXIT_BAD_USAGE;
    if (status == WS_EXIT_SUCCESS && !measure_programs(&self, error))
        status = WS_EXIT_FAILURE;
    for (int side = 0; side < WS_SIDE_COUNT; side++)
        ws_close_runner(&self.runners[side]);
    ws_restore_signal_handlers();
    if (status == WS_EXIT_SUCCESS)
        status = ws_compare_runs((const char *const *)self.run_directories,
                                 (const char *[]){nullptr}, self.output_directory, options, error);
    for (int side = 0; side < WS_SIDE_COUNT; side++) {
        free(self.programs[side]);
        free(self.run_directories[side]);
    }
    free(self.digests);
    free(self.output_directory);
    return status;
}
