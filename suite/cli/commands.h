// The commands. To add one, define its handler in a file named after it, and add an entry to
// `commands` in cli.c.
#ifndef WS_CLI_COMMANDS_H
#define WS_CLI_COMMANDS_H

#include "runner/options.h"

// Returns the exit status, and sets `error` to the message that main prints, if any. The operands
// are in `options->selection.filters`.
typedef int ws_command_handler(const ws_options *options, ws_error *error);

ws_command_handler ws_execute_list;
ws_command_handler ws_execute_check;
ws_command_handler ws_execute_run;
ws_command_handler ws_execute_report;
ws_command_handler ws_execute_calibrate;
ws_command_handler ws_execute_compare;
ws_command_handler ws_execute_ab;
ws_command_handler ws_execute_import;
ws_command_handler ws_execute_external;
ws_command_handler ws_execute_export;
ws_command_handler ws_execute_plot;
ws_command_handler ws_execute_table;
ws_command_handler ws_execute_fleet;
ws_command_handler ws_execute_trend;

#endif
