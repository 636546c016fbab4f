#include "plan/distributions.h"

#include <string.h>

static const char *const DISTRIBUTION_NAMES[WS_DISTRIBUTION_COUNT] = {
    "uniform", "normal", "relu", "softmax", "log-normal", "signed-log-normal", "gaussian-kernel"};

// Returns WS_DISTRIBUTION_COUNT for an unknown name.
static ws_distribution find_distribution(const char *name, size_t length) {
    int i = 0;
    while (i < WS_DISTRIBUTION_COUNT && (strlen(DISTRIBUTION_NAMES[i]) != length ||
                                         strncmp(DISTRIBUTION_NAMES[i], name, length) != 0))
        i++;
    return (ws_distribution)i;
}

bool ws_parse_distributions(const char *text, ws_distribution_list *list, ws_error *error) {
    ws_distribution distribution = WS_DISTRIBUTION_UNIFORM;
    for (int i = 0; i < WS_MAX_BUFFERS; i++) {
        if (text) {
            size_t length = strcspn(text, ",");
            distribution = find_distribution(text, length);
            if (distribution == WS_DISTRIBUTION_COUNT)
                return ws_set_error(error,
                                    "unknown distribution '%.*s'; expected uniform, normal, relu, "
                                    "softmax, log-normal, signed-log-normal or gaussian-kernel",
                                    (int)length, text);
            text = text[length] ? text + length + 1 : nullptr;
        }
        list->items[i] = distribution;
    }
    return !text || ws_set_error(error, "expected at most %d distributions", WS_MAX_BUFFERS);
}
