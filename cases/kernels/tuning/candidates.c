#include "cases/kernels/tuning/candidates.h"

#include <fnmatch.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int ws_find_candidate(const ws_candidate_list *list, const char *name, size_t length) {
    for (int i = 0; i < list->count; i++)
        if (strlen(list->items[i].name) == length && memcmp(list->items[i].name, name, length) == 0)
            return i;
    return -1;
}

// Inserts `candidate` after every item whose estimate is not higher.
static void insert_candidate(ws_candidate_list *list, const ws_candidate *candidate) {
    if ((list->count & (list->count - 1)) == 0) { // the capacity is a power of 2
        ws_candidate *items =
            realloc(list->items, (list->count ? 2 * (size_t)list->count : 1) * sizeof *items);
        list->is_out_of_memory |= !items;
        if (!items)
            return;
        list->items = items;
    }
    unsigned index = (unsigned)list->count++;
    for (; index > 0 && list->items[index - 1].estimate_ns > candidate->estimate_ns; index--)
        list->items[index] = list->items[index - 1];
    list->items[index] = *candidate;
}

void ws_offer_candidate(ws_candidate_list *list, ws_candidate candidate, const char *name_format,
                        ...) {
    va_list arguments;
    va_start(arguments, name_format);
    vsnprintf(candidate.name, sizeof candidate.name, name_format, arguments);
    va_end(arguments);
    if (isfinite(candidate.estimate_ns) &&
        ws_find_candidate(list, candidate.name, strlen(candidate.name)) < 0)
        insert_candidate(list, &candidate);
}

void ws_filter_candidates(ws_candidate_list *list, const char *glob) {
    int match_count = 0;
    for (int i = 0; i < list->count; i++)
        if (fnmatch(glob, list->items[i].name, FNM_EXTMATCH) == 0)
            list->items[match_count++] = list->items[i];
    if (match_count)
        list->count = match_count;
}
