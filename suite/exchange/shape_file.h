// Reads the table of --shapes, from a CSV file or from a named list in cases/shapes/.
#ifndef WS_EXCHANGE_SHAPE_FILE_H
#define WS_EXCHANGE_SHAPE_FILE_H

#include "plan/shapes.h"

#define WS_SHAPE_LIST_NAMES "vgg-a, googlenet, resnet-50, mobilenet-v2, llama-3-8b"

typedef struct {
    const char *name, *case_name, *text;
} ws_named_shapes;

// Returns the list `name`, or nullptr.
const ws_named_shapes *ws_find_shape_list(const char *name);

// `source` is a list's name, or else a path. Returns nullptr after an error.
ws_shape_table *ws_read_shape_table(const char *source, ws_error *error);
void ws_free_shape_table(ws_shape_table *table);

#endif
