// The kernel configurations that can run one problem.
#ifndef CASES_KERNELS_TUNING_CANDIDATES_H
#define CASES_KERNELS_TUNING_CANDIDATES_H

#include "cases/kernels/tuning/estimate.h"

enum { WS_MAX_CANDIDATE_NAME_BYTES = 64, WS_MAX_CANDIDATE_PARAMETERS = 12 };

// The tuner does not interpret `kernel` or `parameters`.
typedef struct {
    const void *kernel; // such as a table of functions
    int parameters[WS_MAX_CANDIDATE_PARAMETERS];
    double estimate_ns;
    // Unique in its list, and the same in every process: FAMILY or FAMILY:CONFIGURATION, without
    // white space, such as "simt:128x64-k4". The families take turns in the short list, so
    // estimates matter most within a family.
    char name[WS_MAX_CANDIDATE_NAME_BYTES];
} ws_candidate;

typedef struct {
    ws_device_model device;
    ws_tuning_goal goal;
    ws_candidate *items; // from malloc, in ascending order of estimate_ns
    int count;
    bool is_out_of_memory;
} ws_candidate_list;

// Adds `candidate` with the formatted name, unless the list has that name already or the
// estimate is not finite.
WS_EXTERN_C __attribute__((format(printf, 3, 4))) void
ws_offer_candidate(ws_candidate_list *list, ws_candidate candidate, const char *name_format, ...);

// Returns the index of the candidate whose name is the `length` bytes at `name`, or -1.
WS_EXTERN_C int ws_find_candidate(const ws_candidate_list *list, const char *name, size_t length);

// Keeps only the candidates whose names match `glob`, unless none does.
WS_EXTERN_C void ws_filter_candidates(ws_candidate_list *list, const char *glob);

static inline double ws_estimate_ns(const ws_candidate_list *list, ws_kernel_work work) {
    return ws_estimate_kernel_ns(&list->device, list->goal, work);
}

#ifdef __cplusplus
// Reads the candidate's parameters as a struct of ints.
template <typename Parameters>
static inline Parameters ws_get_parameters(const ws_candidate *candidate) {
    static_assert(sizeof(Parameters) <= sizeof candidate->parameters);
    Parameters parameters;
    __builtin_memcpy(&parameters, candidate->parameters, sizeof parameters);
    return parameters;
}
#endif

#endif
