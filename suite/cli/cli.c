// Dispatches to a command, and prints help and errors.
#include "base/alloc.h"
#include "base/c_locale.h"
#include "base/files.h"
#include "base/names.h"
#include "base/strings.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/source_file.h"
#include "device/calibration_cases.h"
#include "exchange/shape_file.h"
#include "results/run_writer.h"
#include "runner/watchdog.h"
#include "worker/worker.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name, *operands, *help;
    ws_command_handler *execute;
    unsigned options;
    size_t min_operand_count;
    const char *required_operands; // describes the required operands, for the error message
    size_t path_operand_count;     // as in ws_command_syntax
    const char *details;           // additional text for the command's help; optional
    bool accepts_source_file;
} command_entry;

static constexpr unsigned SELECTION_OPTIONS =
    WS_OPTION_SET | WS_OPTION_SHAPES | WS_OPTION_SCOPE | WS_OPTION_QUICK;
static constexpr unsigned CHECK_OPTIONS =
    SELECTION_OPTIONS | WS_OPTION_DEVICE | WS_OPTION_SEED | WS_OPTION_INPUTS | WS_OPTION_TIMEOUT;
static constexpr unsigned REPORT_OPTIONS = WS_OPTION_BASELINE | WS_OPTION_NO_PLOTS;
static constexpr unsigned RUN_OPTIONS =
    CHECK_OPTIONS | REPORT_OPTIONS | WS_OPTION_ROUNDS | WS_OPTION_OUT | WS_OPTION_RESUME;
static constexpr unsigned COMPARISON_OPTIONS =
    WS_OPTION_THRESHOLD | WS_OPTION_CSV | WS_OPTION_STRICT;
static constexpr unsigned IMPORT_OPTIONS = WS_OPTION_SCOPE | WS_OPTION_OUT | REPORT_OPTIONS;

#define RUN_SET_SYNTAX                                                                             \
    .options = WS_OPTION_THRESHOLD | WS_OPTION_CSV | WS_OPTION_OUT | WS_OPTION_NO_PLOTS,           \
    .min_operand_count = 1,                                                                        \
    .required_operands = "run directories, or a directory that contains them"

#define RUN_SET_HELP(command)                                                                      \
    "A DIR is a run, or contains runs. The report goes to --out, or to results/" command ".\n\n"

#define NAME_FORMAT_HELP                                                                           \
    "A name of the form case/params/implementation/scope is split into those fields. For other\n"  \
    "names, --scope specifies what was timed."

#define GATE_STATUS_HELP                                                                           \
    "The exit status is 1 if a measurement is slower, wrong, failed or missing. It is 3 if no\n"   \
    "measurement has a verdict, if one without a verdict is over 25% slower or slower in every "   \
    "round,\n"                                                                                     \
    "or if a selected one did not run for lack of a GPU or because a run was interrupted.\n\n"

#define SOURCE_FILE_OPERANDS "[FILE.cu|FILE.c] [FILTER...] [-- COMPILER_FLAG...]"

// A command accepts more than `min_operand_count` operands only if its `operands` has brackets or
// an ellipsis.
static const command_entry commands[] = {
    {"list", SOURCE_FILE_OPERANDS, "print the names of the measurements", ws_execute_list,
     .options = SELECTION_OPTIONS, .accepts_source_file = true},
    {"check", SOURCE_FILE_OPERANDS, "compare each implementation with its oracle", ws_execute_check,
     .options = CHECK_OPTIONS | WS_OPTION_NO_TRACE, .accepts_source_file = true},
    {"run", SOURCE_FILE_OPERANDS, "check, measure, and write the reports and plots", ws_execute_run,
     .options = RUN_OPTIONS | WS_OPTION_PRECISION | WS_OPTION_MAX_TIME | WS_OPTION_FLEET |
                WS_OPTION_COUNTERS | WS_OPTION_NO_TRACE,
     .accepts_source_file = true},
    {"report", "DIR [FILTER...]", "regenerate a run directory's reports and plots",
     ws_execute_report, .options = REPORT_OPTIONS, .min_operand_count = 1,
     .required_operands = "a run directory, such as " WS_LATEST_RUN_PATH},
    {"compare", "OLD_DIR NEW_DIR [FILTER...]",
     "compare two runs, with a verdict for each measurement", ws_execute_compare,
     .options = COMPARISON_OPTIONS | WS_OPTION_OUT | WS_OPTION_NO_PLOTS, .min_operand_count = 2,
     .required_operands = "two run directories, the old one first",
     .details = GATE_STATUS_HELP "The report and chart go into NEW_DIR, or --out."},
    {"ab", "OLD_PROGRAM NEW_PROGRAM [FILTER...]",
     "measure two builds in interleaved rounds, and compare them in pairs", ws_execute_ab,
     .options = RUN_OPTIONS | COMPARISON_OPTIONS | WS_OPTION_EXTERNAL, .min_operand_count = 2,
     .required_operands = "two programs, the old one first", .path_operand_count = 2,
     .details = GATE_STATUS_HELP
     "Drift cancels, so ab finds smaller changes than compare. The two runs are kept in the\n"
     "subdirectories old and new of --out."},
    {"import", "FILE...",
     "create a run directory, with statistics, reports and plots, from CSV or JSON files",
     ws_execute_import, .options = IMPORT_OPTIONS, .min_operand_count = 1,
     .required_operands = "one or more CSV or JSON files", .path_operand_count = SIZE_MAX,
     .details =
         "A JSON file of Google Benchmark, nvbench, hyperfine or pytest-benchmark is one round.\n"
         "The CSV columns are name, round, and one of time_ns, time_us, time_ms and time_s. A "
         "round is\n"
         "one process.\n" NAME_FORMAT_HELP},
    {"external", "-- COMMAND [ARG...]", "run another program once per round, and import its times",
     ws_execute_external,
     .options = IMPORT_OPTIONS | WS_OPTION_ROUNDS | WS_OPTION_DEVICE | WS_OPTION_TIMEOUT,
     .min_operand_count = 1, .required_operands = "a command, after --",
     .path_operand_count = SIZE_MAX,
     .details =
         "The command writes its times to the file that the variable WARPSTAT_SAMPLES names: CSV "
         "with\n"
         "the columns name and one of time_ns, time_us, time_ms and time_s, or a tool's JSON:\n"
         "  Google Benchmark  -- sh -c './bench --benchmark_out=\"$WARPSTAT_SAMPLES\"'\n"
         "  nvbench           -- sh -c './bench --json \"$WARPSTAT_SAMPLES\"'\n"
         "  hyperfine         -- sh -c 'hyperfine --export-json \"$WARPSTAT_SAMPLES\" COMMAND'\n"
         "  pytest-benchmark  -- sh -c 'pytest --benchmark-json "
         "\"$WARPSTAT_SAMPLES\"'\n" NAME_FORMAT_HELP},
    {"table", "DIR...", "rank several runs in one Markdown leaderboard, with a chart",
     ws_execute_table, .options = WS_OPTION_SCOPE | WS_OPTION_OUT | WS_OPTION_NO_PLOTS,
     .min_operand_count = 1, .required_operands = "one or more run directories",
     .path_operand_count = SIZE_MAX,
     .details = "The table is printed, and written with its chart to --out, or to results/table."},
    {"fleet", "DIR... [FILTER...]", "estimate each time over many cards, and name the slow cards",
     ws_execute_fleet, RUN_SET_SYNTAX,
     .details =
         RUN_SET_HELP("fleet") "The exit status is 1 if a card is slow, wrong or failed. A verdict "
                               "needs three cards of one\n"
                               "model. The default threshold is 2% for a card's mean over a scope "
                               "or case (sustained, 5%;\n"
                               "host times, 25%), and four times that for one measurement alone."},
    {"trend", "DIR... [FILTER...]", "order runs by date, and report each step in a time",
     ws_execute_trend, RUN_SET_SYNTAX,
     .details = RUN_SET_HELP("trend") "The exit status is 1 if the latest level is a regression, "
                                      "or the latest result is wrong or\n"
                                      "failed. A verdict needs five runs. The default threshold is "
                                      "2% (sustained, 5%; host times, 10%)."},
    {"plot", "DIR [FILTER...] --out FILE", "draw one chart for a paper, as .png, .svg or .pdf",
     ws_execute_plot,
     .options = WS_OPTION_SCOPE | WS_OPTION_Y | WS_OPTION_WIDTH | WS_OPTION_LIST |
                WS_OPTION_BASELINE | WS_OPTION_OUT,
     .min_operand_count = 1, .required_operands = "a run directory, such as " WS_LATEST_RUN_PATH},
    {"export", "DIR [FILTER...]",
     "print a run as Google Benchmark's JSON, or as a LaTeX or Markdown table", ws_execute_export,
     .options = WS_OPTION_SCOPE | WS_OPTION_FORMAT | WS_OPTION_BASELINE, .min_operand_count = 1,
     .required_operands = "a run directory, such as " WS_LATEST_RUN_PATH},
    {"calibrate", "[DIR]",
     "measure the coverage of the intervals on this machine, within 3 minutes",
     ws_execute_calibrate, .options = WS_OPTION_DEVICE | WS_OPTION_SEED | WS_OPTION_OUT,
     .details =
         "The samples go to --out, or to results/calibration-DATE-TIME. With such a DIR, the\n"
         "command analyzes its samples again."},
};

// Prints the help of `command`, or of all commands if it is nullptr.
static void print_help(const command_entry *command, FILE *stream) {
    fputs("Usage:\n", stream);
    for (const command_entry *entry = commands; entry < commands + WS_ARRAY_LENGTH(commands);
         entry++)
        if (!command || entry == command)
            fprintf(stream, "  warpstat %s %s\n      %s\n", entry->name, entry->operands,
                    entry->help);
    if (command && command->details)
        fprintf(stream, "\n%s\n", command->details);
    if (!command || strstr(command->operands, "FILTER"))
        fputs("\nA FILTER is a case name, or a glob over case/params/implementation/scope.\n",
              stream);
    if (!command || command->accepts_source_file)
        fputs(
            "A FILE is compiled for the GPUs present and cached. By default only its cases run.\n",
            stream);
    if (!command || command->options)
        fputs(command ? "\nOptions:\n"
                      : "\nOptions (`warpstat COMMAND --help` lists those of one command):\n",
              stream);
    ws_print_option_help(command ? command->options : ~0U, stream);
    fputs(
        "\nExit status: 0 success; 1 a wrong result, a failure or a regression; 2 bad usage or "
        "input;\n3 undecided: nothing was checked or timed, `check` found an unchecked row, no row "
        "has a\nverdict, or a row without one is over 25% slower.\n",
        stream);
}

static bool check_operand_count(const command_entry *entry, const ws_selection *operands,
                                ws_error *error) {
    if (operands->filter_count < entry->min_operand_count)
        return ws_set_error(error, "%s needs %s; see `warpstat %s --help`", entry->name,
                            entry->required_operands, entry->name);
    size_t max_operand_count = entry->min_operand_count + (*entry->operands == '[');
    return operands->filter_count <= max_operand_count || strstr(entry->operands, "...") ||
           ws_set_error(error, "unexpected operand '%s'; see `warpstat %s --help`",
                        operands->filters[max_operand_count], entry->name);
}

static bool is_help_option(const char *argument) {
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

// A resumed run has its plan already, so its file may be gone. The programs of `ab` read the file
// themselves, since only they know their cases.
static bool read_shapes(const command_entry *entry, ws_options *options, ws_error *error) {
    ws_selection *selection = &options->selection;
    if (!selection->shape_source || entry->execute == ws_execute_ab)
        return true;
    selection->shapes =
        ws_read_shape_table(selection->shape_source, options->resume ? &(ws_error){""} : error);
    return selection->shapes || options->resume;
}

static int run_command(const command_entry *entry, int argc, char **argv, ws_error *error) {
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (is_help_option(argv[i])) {
            print_help(entry, stdout);
            return WS_EXIT_SUCCESS;
        }
    ws_command_syntax syntax = {entry->options, entry->path_operand_count};
    int source_index = entry->accepts_source_file ? ws_find_source_operand(syntax, argc, argv) : 0;
    if (source_index)
        return ws_execute_source_file(syntax, argc, argv, source_index, error);
    if (!ws_start_watchdog(error))
        return WS_EXIT_FAILURE;
    ws_options options;
    int status = ws_parse_arguments(syntax, argc, argv, &options, error) &&
                         check_operand_count(entry, &options.selection, error) &&
                         read_shapes(entry, &options, error)
                     ? entry->execute(&options, error)
                     : WS_EXIT_BAD_USAGE;
    ws_free_options(&options);
    ws_stop_watchdog();
    return status;
}

static int dispatch_command(int argc, char **argv, ws_error *error) {
    if (argc < 2) {
        print_help(nullptr, stderr);
        return WS_EXIT_BAD_USAGE;
    }
    for (size_t i = 0; i < WS_ARRAY_LENGTH(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return run_command(&commands[i], argc - 1, argv + 1, error);
    if (strcmp(argv[1], "worker") == 0 && argc == 3) {
        ws_register_calibration_cases();
        return ws_serve_requests((int)strtol(argv[2], nullptr, 10), WS_WORKER_DESCRIPTOR, error)
                   ? WS_EXIT_SUCCESS
                   : WS_EXIT_BAD_USAGE;
    }
    if (is_help_option(argv[1]) || strcmp(argv[1], "help") == 0)
        print_help(nullptr, stdout);
    else if (strcmp(argv[1], "--version") == 0)
        puts("warpstat " WS_VERSION);
    else
        ws_set_error(error, "unknown command '%s'; see `warpstat --help`", argv[1]);
    return *error->text ? WS_EXIT_BAD_USAGE : WS_EXIT_SUCCESS;
}

int ws_main(int argc, char **argv) {
    locale_t caller_locale = ws_enter_c_locale();
    ws_error error = {""};
    int status = ws_reserve_standard_descriptors(&error) ? dispatch_command(argc, argv, &error)
                                                         : WS_EXIT_FAILURE;
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == WS_EXIT_SUCCESS) {
        ws_set_system_error(&error, "cannot write to standard output");
        status = WS_EXIT_FAILURE;
    }
    // The message may quote a name from a run directory.
    char *message = ws_escape_control_characters(error.text);
    if (*message)
        fprintf(stderr, "warpstat: %s\n", message);
    free(message);
    ws_restore_locale(caller_locale);
    return status;
}
