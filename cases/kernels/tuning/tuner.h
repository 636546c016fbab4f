// Selects the fastest candidate for a problem by timing a short list, and caches the choice.
//
// The environment variable WARPSTAT_TUNING makes it ignore cached choices and print each candidate
// to stderr. With "print" it searches as usual. With "all" it times every candidate, and prints the
// relative L2 difference of its output from the first one's. WARPSTAT_CANDIDATE is a glob that
// restricts the candidates of each problem in which it matches a name. Neither writes the cache.
#ifndef CASES_KERNELS_TUNING_TUNER_H
#define CASES_KERNELS_TUNING_TUNER_H

#include "cases/kernels/tuning/candidates.h"

enum { WS_MAX_TUNING_BUFFERS = 8, WS_MAX_TUNING_KEY_BYTES = 256 };

typedef enum {
    WS_SCRATCH_FLOATS, // an input, uniform in [-1, 1)
    WS_SCRATCH_BYTES,  // an input of uniform random bytes
    WS_SCRATCH_OUTPUT, // floats; each concurrent stream has its own copy
} ws_scratch_kind;

// A device buffer that the tuner allocates for the timing, aligned to 256 bytes.
typedef struct {
    ws_scratch_kind kind;
    size_t bytes; // 0 gives nullptr
} ws_scratch_buffer;

// Each callback receives `arguments`.
typedef struct {
    // Names the operation and everything that its candidates depend on, such as "gemm 64x64x8 nt".
    // The tuner adds the GPU, the build and the goal.
    char key[WS_MAX_TUNING_KEY_BYTES];
    const void *arguments;
    ws_scratch_buffer buffers[WS_MAX_TUNING_BUFFERS];
    // Calls ws_offer_candidate for each configuration that can run the problem on this device.
    void (*offer_candidates)(const void *arguments, ws_candidate_list *list);
    // Returns a plan, or nullptr after reporting an error. It is called for each timed candidate
    // and stream with a context of the tuner's, whose memory is freed after the search, and last
    // with the caller's context. It may call ws_create_tuned_plan. `candidate` is valid only during
    // the call. `*workspace_bytes` is 0 on entry; plans share an uninitialized workspace.
    void *(*create_plan)(ws_kernel_context context, const void *arguments,
                         const ws_candidate *candidate, size_t *workspace_bytes);
    // Enqueues one call on context.stream, with the scratch `buffers`. It must not synchronize.
    void (*enqueue)(ws_kernel_context context, const void *arguments, const void *plan,
                    void *const *buffers, void *workspace);
} ws_tuning_problem;

// Returns the plan that problem->create_plan makes with `context` for the selected candidate, or
// nullptr after reporting an error. Without candidates, the error is WS_KERNEL_UNSUPPORTED. A
// search takes about 50 ms or 30 calls, whichever is longer, on streams of its own.
WS_EXTERN_C void *ws_create_tuned_plan(ws_kernel_context context, const ws_tuning_problem *problem);

// Returns the index in `list` of the candidate to use, or -1 for the usual selection.
typedef int ws_candidate_selector(void *user_data, const char *key, const ws_candidate_list *list);

// Lets a test force candidates: until it is reset with nullptr, `selector` is called for each
// problem that this thread plans, nested ones too. Its choices are not cached.
WS_EXTERN_C void ws_set_candidate_selector(ws_candidate_selector *selector, void *user_data);

#endif
