// Parses the command line. One table of options drives both the parser and the help.
#ifndef WS_CLI_ARGUMENTS_H
#define WS_CLI_ARGUMENTS_H

#include "runner/options.h"

#include <stdio.h>

// Options are bit flags, so that a command declares its options as a mask.
typedef enum : unsigned {
    WS_OPTION_SET = 1 << 0,
    WS_OPTION_SCOPE = 1 << 1,
    WS_OPTION_QUICK = 1 << 2,
    WS_OPTION_ROUNDS = 1 << 3,
    WS_OPTION_DEVICE = 1 << 4,
    WS_OPTION_SEED = 1 << 5,
    WS_OPTION_INPUTS = 1 << 6,
    WS_OPTION_TIMEOUT = 1 << 7,
    WS_OPTION_BASELINE = 1 << 8,
    WS_OPTION_OUT = 1 << 9,
    WS_OPTION_RESUME = 1 << 10,
    WS_OPTION_NO_PLOTS = 1 << 11,
    WS_OPTION_THRESHOLD = 1 << 12,
    WS_OPTION_CSV = 1 << 13,
    WS_OPTION_STRICT = 1 << 14,
    WS_OPTION_FORMAT = 1 << 15,
    WS_OPTION_SHAPES = 1 << 16,
    WS_OPTION_Y = 1 << 17,
    WS_OPTION_WIDTH = 1 << 18,
    WS_OPTION_LIST = 1 << 19,
    WS_OPTION_EXTERNAL = 1 << 24,
    WS_OPTION_COUNTERS = 1 << 25,
    WS_OPTION_NO_TRACE = 1 << 26,
    WS_OPTION_FLEET = 1 << 27,
    WS_OPTION_PRECISION = 1 << 28,
    WS_OPTION_MAX_TIME = 1 << 29,
} ws_option;

typedef struct {
    unsigned options;
    size_t path_operand_count; // the number of leading operands that may be paths
} ws_command_syntax;

// argv[0] is the command's name. The operands become the selection's filters, and end in nullptr.
// Free the options even after a failure.
[[nodiscard]] bool ws_parse_arguments(ws_command_syntax syntax, int argc, char **argv,
                                      ws_options *options, ws_error *error);
void ws_free_options(ws_options *options);

void ws_print_option_help(unsigned accepted_options, FILE *stream);

#endif
