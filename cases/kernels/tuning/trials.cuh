// Plans and times a problem's candidates on scratch data.
#ifndef CASES_KERNELS_TUNING_TRIALS_CUH
#define CASES_KERNELS_TUNING_TRIALS_CUH

#include "cases/kernels/tuning/tuner.h"

enum class ws_tuning_mode { SILENT, PRINT, ALL }; // see WARPSTAT_TUNING in tuner.h

struct ws_trials_result {
    int index; // of the winner; -1 if no candidate can run
    // False if the winner may differ from that on an idle GPU: memory was short, or a profiler or
    // compute-sanitizer distorted the times.
    bool is_measured;
};

// If the scratch buffers do not fit, the first candidate that can be planned wins.
ws_trials_result ws_run_trials(const ws_tuning_problem &problem, const ws_candidate_list &list,
                               ws_tuning_mode mode);

#endif
