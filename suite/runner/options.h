// The parsed command-line options.
#ifndef WS_RUNNER_OPTIONS_H
#define WS_RUNNER_OPTIONS_H

#include "plan/plan.h"

typedef struct {
    ws_selection selection;
    int64_t round_count, device, seed;
    double timeout_s; // 0 to derive timeouts from the check's duration
    const char *input_distribution, *baseline, *output_directory;
    bool resume, no_plots;
    double threshold; // of a comparison, as a fraction; 0 for the defaults
    const char *csv_path;
    bool strict;
    bool is_external;  // `ab` runs shell commands
    double precision;  // the target for each side of an interval, as a fraction; 0 for none
    double max_time_s; // for the rounds that `precision` adds; 0 for the default
    bool fleet;
    bool no_trace;
    const char *format;   // of `export`, or nullptr
    const char *quantity; // of `plot`, or nullptr
    double width_inches;  // of `plot`; 0 for the default
    bool lists_problems;  // of `plot`
    json_t *metrics;      // of --counters: an array, empty for the defaults; otherwise nullptr
    char *command_line;   // for the provenance: the arguments that affect the measurements

    // The options among those arguments, as --name=value, to pass to another program.
    char **forwarded_options;
    size_t forwarded_option_count;
} ws_options;

#endif
