#include "cli/arguments.h"

#include "base/alloc.h"
#include "base/names.h"
#include "exchange/shape_file.h"
#include "plan/distributions.h"
#include "plan/source_record.h"
#include "results/run_data.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static constexpr int DEFAULT_ROUND_COUNT = 20;
static constexpr int QUICK_ROUND_COUNT = 10;

#define SCOPE_NAMES "kernel, batch, streams, sustained, download, roundtrip, pageable, host"

typedef struct {
    ws_option option;
    const char *name, *value_name, *help;
} option_entry;

static const option_entry option_table[] = {
    {WS_OPTION_SET, "set", "NAME=V1,V2",
     "replace a parameter's values, or select a tuning axis's; m,n=... sets both together"},
    {WS_OPTION_SHAPES, "shapes", "FILE|NAME",
     "a CSV file's problems, and their total; or " WS_SHAPE_LIST_NAMES},
    {WS_OPTION_SCOPE, "scope", "S1,S2", SCOPE_NAMES},
    {WS_OPTION_QUICK, "quick", nullptr,
     "a reduced sweep and 10 rounds: approximate, not for citing"},
    {WS_OPTION_ROUNDS, "rounds", "N", "the number of rounds, each in a new process (default 20)"},
    {WS_OPTION_PRECISION, "precision", "PERCENT",
     "add rounds until each interval is within this much of its estimate"},
    {WS_OPTION_MAX_TIME, "max-time", "SECONDS",
     "the time limit for the rounds that --precision adds (default 600)"},
    {WS_OPTION_DEVICE, "device", "N", "the CUDA device index (default 0)"},
    {WS_OPTION_FLEET, "fleet", nullptr, "measure every visible GPU at once, into --out/NODE-gpuN"},
    {WS_OPTION_SEED, "seed", "N", "seeds the inputs, the order and the bootstrap (default 1)"},
    {WS_OPTION_INPUTS, "inputs", "KIND,...",
     "uniform (default), normal, relu, softmax, [signed-]log-normal, gaussian-kernel"},
    {WS_OPTION_TIMEOUT, "timeout", "SECONDS",
     "the time limit for one check, repetition or external round"},
    {WS_OPTION_COUNTERS, "counters", "[M1,M2]",
     "also read hardware counters: DRAM, L2, occupancy, tensor use, or these"},
    {WS_OPTION_NO_TRACE, "no-trace", nullptr, "do not trace the calls' kernels with CUPTI"},
    {WS_OPTION_BASELINE, "baseline", "NAME",
     "compare with this implementation, not the fastest reference"},
    {WS_OPTION_OUT, "out", "DIR",
     "the output directory (default for a run: results/DATE-TIME), or plot's file"},
    {WS_OPTION_RESUME, "resume", nullptr, "complete the run in --out, or in results/latest"},
    {WS_OPTION_NO_PLOTS, "no-plots", nullptr, "write the reports without charts"},
    {WS_OPTION_THRESHOLD, "threshold", "PERCENT",
     "the minimum change for a verdict (default 2; two GPUs, 8; unpaired host times, 10)"},
    {WS_OPTION_CSV, "csv", "FILE", "also write the verdicts as CSV"},
    {WS_OPTION_STRICT, "strict", nullptr,
     "also exit with 1 if a row is inconclusive, undecided or less accurate"},
    {WS_OPTION_EXTERNAL, "external", nullptr,
     "the two operands are shell commands that write times, as for `external`"},
    {WS_OPTION_FORMAT, "format", "NAME", "google-benchmark (default), latex or markdown"},
    {WS_OPTION_Y, "y", "QUANTITY", "time (default), throughput, speedup or energy"},
    {WS_OPTION_WIDTH, "width", "INCHES",
     "the chart's width (default 3.3); the text stays at 7 to 9 points"},
    {WS_OPTION_LIST, "list", nullptr, "draw a line for each problem, not curves against size"},
};

// Omitted from the provenance: they do not affect the measurements, and a path may contain the
// user's name.
static constexpr unsigned UNRECORDED_OPTIONS =
    WS_OPTION_OUT | WS_OPTION_RESUME | WS_OPTION_NO_PLOTS | WS_OPTION_THRESHOLD | WS_OPTION_CSV |
    WS_OPTION_STRICT | WS_OPTION_NO_TRACE;

void ws_print_option_help(unsigned accepted_options, FILE *stream) {
    for (const option_entry *entry = option_table;
         entry < option_table + WS_ARRAY_LENGTH(option_table); entry++)
        if (entry->option & accepted_options)
            fprintf(stream, "  --%s %-*s%s\n", entry->name, 18 - (int)strlen(entry->name),
                    entry->value_name ? entry->value_name : "", entry->help);
}

static bool parse_integer(const char *text, int64_t min_value, int64_t max_value, int64_t *value,
                          ws_error *error) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return (end != text && !*end && !errno && *value >= min_value && *value <= max_value) ||
           ws_set_error(error, "expected an integer from %" PRId64 " to %" PRId64, min_value,
                        max_value);
}

static bool parse_seconds(const char *text, double *seconds, ws_error *error) {
    char *end;
    *seconds = strtod(text, &end);
    return (!*end && *seconds > 0 && *seconds <= 1e6) ||
           ws_set_error(error, "expected a positive number of seconds, up to 1000000");
}

static bool parse_percent(const char *text, double *fraction, ws_error *error) {
    char *end;
    *fraction = strtod(text, &end) / 100;
    return (!end[*end == '%'] && *fraction > 0 && *fraction <= 10) ||
           ws_set_error(error, "expected a percentage above 0 and up to 1000, such as 0.5");
}

static bool parse_width(const char *text, double *inches, ws_error *error) {
    char *end;
    *inches = strtod(text, &end);
    return (!*end && *inches >= 2.5 && *inches <= 20) ||
           ws_set_error(error, "expected a number of inches from 2.5 to 20");
}

static bool parse_scopes(const char *text, unsigned *scopes, ws_error *error) {
    char *names = ws_format_string("%s", text);
    bool ok = true;
    for (char *remaining = names; ok && remaining;) {
        ws_scope scope = WS_KERNEL;
        ok = (ws_parse_scope(strsep(&remaining, ","), &scope) && scope != WS_UNSTATED) ||
             ws_set_error(error, "the scopes are " SCOPE_NAMES);
        *scopes |= scope;
    }
    free(names);
    return ok;
}

// Every metric's name has two underscores after its unit. That tells the optional value of
// --counters from a filter.
static bool is_metric_list(const char *argument) {
    return argument && strstr(argument, "__") && !strpbrk(argument, "/*=") && *argument != '-';
}

static bool parse_metrics(const char *text, json_t **metrics, ws_error *error) {
    if (!*metrics)
        *metrics = json_array();
    char *names = text ? ws_format_string("%s", text) : nullptr;
    bool ok = true;
    for (char *remaining = names; ok && remaining;) {
        const char *name = strsep(&remaining, ",");
        ok = (is_metric_list(name) && json_array_append_new(*metrics, json_string(name)) == 0) ||
             ws_set_error(error, "expected metric names such as dram__bytes_read.sum");
    }
    free(names);
    return ok;
}

static bool apply_option(ws_option option, const char *value, ws_options *options,
                         ws_error *error) {
    ws_selection *selection = &options->selection;
    switch (option) {
    case WS_OPTION_SET:
        selection->settings[selection->setting_count++] = value;
        return true;
    case WS_OPTION_SHAPES:
        if (selection->shape_source)
            return ws_set_error(error, "a run takes one list of shapes");
        selection->shape_source = value;
        return true;
    case WS_OPTION_SCOPE:
        return parse_scopes(value, &selection->scopes, error);
    case WS_OPTION_QUICK:
        return selection->is_quick = true;
    case WS_OPTION_ROUNDS:
        return parse_integer(value, 1, WS_MAX_ROUNDS, &options->round_count, error);
    case WS_OPTION_PRECISION:
        return (parse_percent(value, &options->precision, error) && options->precision >= 1e-5 &&
                options->precision <= 1) ||
               ws_set_error(error, "expected a percentage from 0.001 to 100, such as 0.5");
    case WS_OPTION_MAX_TIME:
        return parse_seconds(value, &options->max_time_s, error);
    case WS_OPTION_FLEET:
        return options->fleet = true;
    case WS_OPTION_DEVICE:
        return parse_integer(value, 0, INT16_MAX, &options->device, error);
    case WS_OPTION_SEED: // JSON readers that use doubles keep only 53 bits
        return parse_integer(value, 0, INT64_C(1) << 53, &options->seed, error);
    case WS_OPTION_INPUTS:
        options->input_distribution = value;
        return ws_parse_distributions(value, &(ws_distribution_list){}, error);
    case WS_OPTION_TIMEOUT:
        return parse_seconds(value, &options->timeout_s, error);
    case WS_OPTION_COUNTERS:
        return parse_metrics(value, &options->metrics, error);
    case WS_OPTION_NO_TRACE:
        return options->no_trace = true;
    case WS_OPTION_BASELINE:
        options->baseline = value;
        return true;
    case WS_OPTION_OUT:
        options->output_directory = value;
        return *value || ws_set_error(error, "cannot use '' as a directory");
    case WS_OPTION_RESUME:
        return options->resume = true;
    case WS_OPTION_NO_PLOTS:
        return options->no_plots = true;
    case WS_OPTION_THRESHOLD:
        return parse_percent(value, &options->threshold, error);
    case WS_OPTION_CSV:
        options->csv_path = value;
        return true;
    case WS_OPTION_STRICT:
        return options->strict = true;
    case WS_OPTION_EXTERNAL:
        return options->is_external = true;
    case WS_OPTION_Y:
        options->quantity = value;
        return ws_find_name_index(
                   (const char *[]){"time", "throughput", "speedup", "energy", nullptr}, value) >=
                   0 ||
               ws_set_error(error, "expected time, throughput, speedup or energy");
    case WS_OPTION_WIDTH:
        return parse_width(value, &options->width_inches, error);
    case WS_OPTION_LIST:
        return options->lists_problems = true;
    case WS_OPTION_FORMAT:
        break;
    }
    options->format = value;
    return ws_find_name_index((const char *[]){"google-benchmark", "latex", "markdown", nullptr},
                              value) >= 0 ||
           ws_set_error(error, "expected google-benchmark, latex or markdown");
}

// Appends `argument` to the recorded command line, with shell quoting where needed.
static void record_argument(FILE *command_line, const char *argument) {
    bool is_plain = *argument && !strpbrk(argument, " \t\n!\"#$&'()*;<>?[\\]^`{|}~");
    fputs(is_plain ? " " : " '", command_line);
    for (; *argument; argument++)
        if (*argument == '\'')
            fputs("'\\''", command_line);
        else
            fputc(*argument, command_line);
    fputs(is_plain ? "" : "'", command_line);
}

// Only the base name of a path is recorded, since its directory may contain the user's name.
static void add_operand(const char *argument, size_t path_operand_count, ws_selection *selection,
                        FILE *command_line) {
    record_argument(command_line,
                    selection->filter_count < path_operand_count ? basename(argument) : argument);
    selection->filters[selection->filter_count++] = argument;
}

static bool parse_argv(ws_command_syntax syntax, int argc, char **argv, ws_options *options,
                       FILE *command_line, ws_error *error) {
    constexpr int FIRST_OPTION_CODE = 256; // above every character
    constexpr int OPERAND_CODE = 1;        // getopt_long's code for an operand
    constexpr int OPTION_COUNT = WS_ARRAY_LENGTH(option_table);
    struct option long_options[OPTION_COUNT + 1] = {};
    for (int i = 0; i < OPTION_COUNT; i++)
        long_options[i] = (struct option){option_table[i].name,
                                          option_table[i].option == WS_OPTION_COUNTERS
                                              ? optional_argument
                                              : option_table[i].value_name != nullptr,
                                          nullptr, FIRST_OPTION_CODE + i};
    ws_selection *selection = &options->selection;
    optind = opterr = 0;
    // `argument_index` is the argument being parsed. optind does not advance in the middle of an
    // argument such as -r5, so optind - 1 would be wrong there.
    for (int code, argument_index = 1;
         (code = getopt_long(argc, argv, "-:", long_options, nullptr)) != -1;
         argument_index = optind) {
        int option = code - FIRST_OPTION_CODE;
        if (code == OPERAND_CODE) {
            add_operand(optarg, syntax.path_operand_count, selection, command_line);
            continue;
        }
        if (code == ':')
            return ws_set_error(error, "%s needs a value", argv[argument_index]);
        if (option < 0 || !(option_table[option].option & syntax.options))
            return ws_set_error(error, "%s has no option %s%s; see `warpstat %s --help`", argv[0],
                                option < 0 ? "" : "--",
                                option < 0 ? argv[argument_index] : option_table[option].name,
                                argv[0]);
        if (option_table[option].option == WS_OPTION_COUNTERS && !optarg && optind < argc &&
            is_metric_list(argv[optind]))
            optarg = argv[optind++];
        if (!apply_option(option_table[option].option, optarg, options, error))
            return ws_set_error(error, "--%s %s: %s", option_table[option].name, optarg,
                                error->text);
        if (option_table[option].option & UNRECORDED_OPTIONS)
            continue;
        options->forwarded_options[options->forwarded_option_count++] = ws_format_string(
            "--%s%s%s", option_table[option].name, optarg ? "=" : "", optarg ? optarg : "");
        fprintf(command_line, " --%s", option_table[option].name);
        if (optarg)
            record_argument(command_line,
                            optarg == selection->shape_source ? basename(optarg) : optarg);
    }
    fputs(optind < argc ? " --" : "", command_line);
    while (optind < argc)
        add_operand(argv[optind++], syntax.path_operand_count, selection, command_line);
    return true;
}

bool ws_parse_arguments(ws_command_syntax syntax, int argc, char **argv, ws_options *options,
                        ws_error *error) {
    *options = (ws_options){.seed = 1, .input_distribution = "uniform"};
    options->selection.filters = ws_allocate_array((size_t)argc, sizeof(char *));
    options->selection.settings = ws_allocate_array((size_t)argc, sizeof(char *));
    options->forwarded_options = ws_allocate_array((size_t)argc, sizeof(char *));
    size_t size;
    FILE *command_line = open_memstream(&options->command_line, &size);
    fprintf(command_line, "warpstat %s", argv[0]);
    if (ws_get_source_record())
        record_argument(command_line, ws_get_source_record()->name);
    bool ok = parse_argv(syntax, argc, argv, options, command_line, error);
    fclose(command_line);
    if (options->round_count == 0)
        options->round_count =
            options->selection.is_quick ? QUICK_ROUND_COUNT : DEFAULT_ROUND_COUNT;
    return ok;
}

void ws_free_options(ws_options *options) {
    free(options->selection.filters);
    free(options->selection.settings);
    ws_free_shape_table(options->selection.shapes);
    for (size_t i = 0; i < options->forwarded_option_count; i++)
        free(options->forwarded_options[i]);
    free(options->forwarded_options);
    json_decref(options->metrics);
    free(options->command_line);
}
