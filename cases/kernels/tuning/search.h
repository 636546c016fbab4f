// Finds the fastest candidate within a time budget, by successive halving of a short list.
#ifndef CASES_KERNELS_TUNING_SEARCH_H
#define CASES_KERNELS_TUNING_SEARCH_H

#include "cases/kernels/tuning/candidates.h"

enum { WS_MAX_TRIAL_SAMPLES = 15 };

// What the search knows of one candidate.
typedef struct ws_trial {
    int sample_count;                        // 0 if it was not on the short list
    double samples_ns[WS_MAX_TRIAL_SAMPLES]; // ascending
    double time_ns;                          // their median; INFINITY if it failed
    bool is_active;                          // timed, and not yet eliminated
    int leader_index; // of the first candidate of its family, which holds the next two fields
    int family_timed_count;
    double family_best_ns;
} ws_trial;

// Each callback receives `user_data`. An index refers to the candidate list.
typedef struct {
    // Returns one sample of the time per call, or INFINITY if the candidate cannot run.
    double (*measure_ns)(void *user_data, int index);
    void (*release)(void *user_data, int index); // once for each candidate that was measured
    double (*get_elapsed_ns)(void *user_data);   // wall-clock time since the search began
    void *user_data;
} ws_trial_runner;

// Returns the index of the winner, or -1 if no candidate can run. `trials` has a zeroed element for
// each candidate. If `is_exhaustive`, every candidate is timed, without a budget.
WS_EXTERN_C int ws_search_candidates(const ws_candidate_list *list, ws_trial_runner runner,
                                     bool is_exhaustive, ws_trial *trials);

#endif
