// Stores the tuner's choices: in the caller's context, in this process and on disk.
//
// All three hold lines of the form "DIGEST NAME", where DIGEST identifies the GPU, the build, the
// goal and the problem. The first line whose candidate is on offer counts. So the first writer wins
// without a lock, and a damaged line is skipped.
#ifndef CASES_KERNELS_TUNING_CHOICES_H
#define CASES_KERNELS_TUNING_CHOICES_H

#include "cases/kernels/tuning/candidates.h"

typedef struct {
    uint64_t file_digest; // of the GPU and the build
    uint64_t digest;      // of those, the goal and the problem
} ws_choice_key;

// `restriction` is anything else that influences the choice.
WS_EXTERN_C ws_choice_key ws_make_choice_key(const ws_candidate_list *list, const char *problem_key,
                                             const char *restriction);

// Returns the index in `list` of the choice that the string `choices` holds for `key`, or -1.
WS_EXTERN_C int ws_find_choice(const char *choices, ws_choice_key key,
                               const ws_candidate_list *list);

// Appends a choice to the string `choices`. Returns false if it would exceed `capacity` bytes.
WS_EXTERN_C bool ws_append_choice(char *choices, size_t capacity, ws_choice_key key,
                                  const ws_candidate *candidate);

// Returns the index in `list` of the choice of this process or, if `uses_disk`, of the one in
// $XDG_CACHE_HOME/warpstat/tuning. Returns -1 if there is none.
WS_EXTERN_C int ws_load_choice(ws_choice_key key, const ws_candidate_list *list, bool uses_disk);

// Caches list->items[index]. Returns the index to use: that of an earlier writer, if there is one.
WS_EXTERN_C int ws_store_choice(ws_choice_key key, const ws_candidate_list *list, int index,
                                bool uses_disk);

#endif
