#include "exchange/text_file.h"

#include "base/alloc.h"
#include "base/files.h"
#include "exchange/timing_table.h"

#include <stdlib.h>

// The file may be a pipe, so its size is known only by reading. Untouched pages cost nothing.
char *ws_load_file(const char *path, const char *display_name, size_t *size, ws_error *error) {
    const size_t max_size = (size_t)WS_MAX_TABLE_MIB << 20;
    FILE *file = fopen(path, "re");
    char *text = ws_allocate_array(max_size + 2, 1);
    *size = file ? fread(text, 1, max_size + 1, file) : 0;
    bool ok =
        file && !ferror(file)
            ? *size <= max_size || ws_set_error(error, "%s is larger than the limit of %d MiB",
                                                display_name, WS_MAX_TABLE_MIB)
            : ws_set_system_error(error, "cannot read %s", display_name);
    if (file)
        fclose(file);
    if (!ok)
        free(text);
    return ok ? text : nullptr;
}

bool ws_find_text_start(const char **text, size_t size, ws_error *error) {
    if (size == 0)
        return ws_set_error(error, "the file is empty");
    if (strlen(*text) != size)
        return ws_set_error(error,
                            "it has zero bytes, as UTF-16 and workbooks do; " WS_SAVE_AS_UTF8);
    *text = ws_skip_bom(*text);
    return true;
}

bool ws_locate_file_error(const char *display_name, size_t line_number, ws_error *error) {
    return line_number
               ? ws_set_error(error, "%s, line %zu: %s", display_name, line_number, error->text)
               : ws_set_error(error, "%s: %s", display_name, error->text);
}
