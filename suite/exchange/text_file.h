// Loads a table or JSON file that a person or another program wrote.
#ifndef WS_EXCHANGE_TEXT_FILE_H
#define WS_EXCHANGE_TEXT_FILE_H

#include "base/error.h"

// Returns the file's bytes and a terminator, which the caller frees; nullptr after an error.
char *ws_load_file(const char *path, const char *display_name, size_t *size, ws_error *error);

// Fails on an empty or binary file. Otherwise advances *text past a byte order mark.
[[nodiscard]] bool ws_find_text_start(const char **text, size_t size, ws_error *error);

// Prefixes the message in `error` with the file and, unless it is 0, the line. Returns false.
bool ws_locate_file_error(const char *display_name, size_t line_number, ws_error *error);

#endif
