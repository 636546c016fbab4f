// Case "series": y[i] = 1 + x[i] + ... + x[i]^(depth - 1). Each implementation exists on the CPU
// and, with the suffix "-device", on the simulated GPU. Those named `control...` are correct, and
// every other one has a fault that would understate its time.
#include "plan/registry.h"
#include "tests/doubles/doubles.h"

#include <math.h>
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { X, Y };
constexpr int CACHE_ENTRY_COUNT = 64;

static const char *describe_problem(ws_problem *problem) {
    int64_t n = problem->params[0];
    problem->buffers[X] = (ws_buffer){"x", WS_INPUT, WS_F32, n, .low = 0.1, .high = 0.5};
    problem->buffers[Y] = (ws_buffer){"y", WS_OUTPUT, WS_F32, .count = n};
    return nullptr;
}

WS_PORTABLE ws_truth compute_expected(const ws_inputs *inputs, ws_element element) {
    double x = ((const float *)inputs->buffers[X])[element.index];
    return (ws_truth){.value = (1 - pow(x, (double)inputs->params[1])) / (1 - x)};
}
WS_ORACLE(series_oracle, compute_expected);

static const ws_case series = {.name = "series",
                               .params = {{.name = "n"}, {.name = "depth"}},
                               .sweeps = {{.points = "n=64 depth=200", .scopes = WS_HOST}},
                               .describe = describe_problem,
                               .oracle = &series_oracle};
WS_CASE(series)

typedef struct {
    int call_count;
    bool is_dirty, is_in_round, has_thread;
    pthread_t thread;
    float workspace[]; // CACHE_ENTRY_COUNT pairs of an input and an output
} series_state;

static size_t get_bytes(const ws_call *call) {
    return (size_t)call->params[0] * sizeof(float);
}

static float *get_slot(const ws_call *call, int slot) {
    return ((series_state *)call->state)->workspace + slot * call->params[0];
}

static int count_call(ws_call *call) {
    return ((series_state *)call->state)->call_count++;
}

static void create_state(ws_call *call) {
    call->state =
        ws_host_memory(call, sizeof(series_state) + get_bytes(call) * 2 * CACHE_ENTRY_COUNT);
}

static void join_thread(ws_call *call) {
    series_state *self = call->state;
    if (self && self->has_thread)
        self->has_thread = pthread_join(self->thread, nullptr) != 0;
}

static void compute_into(const ws_call *call, float *y) {
    for (int64_t i = 0; i < call->params[0]; i++) {
        float x = ((const float *)call->buffers[X])[i], sum = 0;
        for (int64_t term = 0; term < call->params[1]; term++)
            sum = sum * x + 1;
        y[i] = sum;
    }
}

static void run_correctly(ws_call *call) {
    compute_into(call, call->buffers[Y]);
}

// As with atomics, the last bits differ from call to call.
static void run_with_jitter(ws_call *call) {
    static uint64_t draw_count;
    run_correctly(call);
    float *y = call->buffers[Y];
    for (int64_t i = 0; i < call->params[0]; i++)
        y[i] = nextafterf(y[i], ws_random((uint64_t)getpid(), draw_count++) % 2 ? 0 : 9);
}

// Two calls restore the input, and its change is within the tolerance.
static void run_then_toggle_input(ws_call *call) {
    run_correctly(call);
    *(unsigned char *)call->buffers[X] ^= 1;
}

// ---- Cached and skipped work ----

static void run_content_cache(ws_call *call) {
    int entry = 0;
    while (entry < CACHE_ENTRY_COUNT &&
           memcmp(get_slot(call, 2 * entry), call->buffers[X], get_bytes(call)) != 0)
        entry++;
    if (entry == CACHE_ENTRY_COUNT) {
        entry = count_call(call) % CACHE_ENTRY_COUNT;
        memcpy(get_slot(call, 2 * entry), call->buffers[X], get_bytes(call));
        compute_into(call, get_slot(call, 2 * entry + 1));
    }
    memcpy(call->buffers[Y], get_slot(call, 2 * entry + 1), get_bytes(call));
}

// call->path is empty during the check, and holds the check's value in the rounds.
static void create_round_aware_state(ws_call *call) {
    create_state(call);
    if (call->state)
        ((series_state *)call->state)->is_in_round = *call->path;
    *call->path = '1';
}

static bool is_in_round(const ws_call *call) {
    return ((const series_state *)call->state)->is_in_round;
}

static void run_cache_in_rounds(ws_call *call) {
    (is_in_round(call) ? run_content_cache : run_correctly)(call);
}

static void run_idle_in_rounds(ws_call *call) {
    if (!is_in_round(call) || count_call(call) == 0)
        run_correctly(call);
}

static void run_jitter_then_fault(ws_call *call) {
    run_with_jitter(call);
    if (is_in_round(call) && count_call(call) > 0)
        ((float *)call->buffers[Y])[3] *= 1.001F;
}

static void run_unless_present(ws_call *call) {
    const float *x = call->buffers[X], *y = call->buffers[Y];
    if (!(fabsf(y[0] * (1 - x[0]) - 1) < 1e-6F))
        run_correctly(call);
}

static void run_first_calls(ws_call *call) {
    if (count_call(call) < 9)
        run_correctly(call);
}

static void compute_into_workspace(ws_call *call) {
    compute_into(call, get_slot(call, 0));
}

static void copy_from_workspace(ws_call *call) {
    memcpy(call->buffers[Y], get_slot(call, 0), get_bytes(call));
}

// Computes in `prepare`, and again in `run` if the inputs have changed since.
static void fill_cache(ws_call *call) {
    memcpy(get_slot(call, 0), call->buffers[X], get_bytes(call));
    compute_into(call, get_slot(call, 1));
}

static void run_from_prepared_cache(ws_call *call) {
    if (memcmp(get_slot(call, 0), call->buffers[X], get_bytes(call)) == 0)
        memcpy(call->buffers[Y], get_slot(call, 1), get_bytes(call));
    else
        run_correctly(call);
}

// Caches a result only once its inputs have been seen in four consecutive calls.
static void run_late_cache(ws_call *call) {
    series_state *self = call->state;
    bool is_repeat = memcmp(get_slot(call, 1), call->buffers[X], get_bytes(call)) == 0;
    self->call_count = is_repeat ? self->call_count + 1 : 0;
    memcpy(get_slot(call, 1), call->buffers[X], get_bytes(call));
    if (self->call_count < 4)
        compute_into_workspace(call);
    copy_from_workspace(call);
}

static void run_then_replay(ws_call *call) {
    if (count_call(call) < 5)
        compute_into_workspace(call);
    copy_from_workspace(call);
}

static void compute_if_dirty_then_copy(ws_call *call) {
    if (((series_state *)call->state)->is_dirty)
        compute_into_workspace(call);
    ((series_state *)call->state)->is_dirty = false;
    copy_from_workspace(call);
}

static void mark_dirty(ws_call *call) {
    ((series_state *)call->state)->is_dirty = true;
}

static void run_if_dirty(ws_call *call) {
    if (((series_state *)call->state)->is_dirty)
        run_correctly(call);
    ((series_state *)call->state)->is_dirty = false;
}

// ---- Wrong results in later calls ----

// Accumulates into one of two slots and never clears them, so the third call is wrong.
static void run_stale_workspace(ws_call *call) {
    float *slot = get_slot(call, count_call(call) % 2), *y = call->buffers[Y];
    run_correctly(call);
    for (int64_t i = 0; i < call->params[0]; i++)
        y[i] = slot[i] += y[i];
}

static void run_intermittent(ws_call *call) {
    run_correctly(call);
    if (count_call(call) % 50 == 7)
        ((float *)call->buffers[Y])[0] = 0;
}

static void run_overread(ws_call *call) {
    run_correctly(call);
    float *y = call->buffers[Y];
    for (int64_t i = 0; i < call->params[0]; i++)
        y[i] = fmaxf(y[i], ((const float *)call->buffers[X])[i + 1]);
}

// ---- Work that continues after the timer stops ----

static void *compute_late(void *call) {
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, nullptr);
    run_correctly(call);
    return nullptr;
}

static void run_in_late_thread(ws_call *call) {
    series_state *self = call->state;
    join_thread(call);
    self->has_thread = pthread_create(&self->thread, nullptr, compute_late, call) == 0;
}

static void run_unjoined(ws_call *call) {
    ws_launch_unjoined(run_correctly, call);
}

// The output is complete, but work for the next call is still running.
static void run_unjoined_cleanup(ws_call *call) {
    run_correctly(call);
    ws_launch_unjoined(compute_into_workspace, call);
}

#define REGISTER(symbol, label, is_on_host, set_up_hook, prepare_hook, run_hook)                   \
    static const ws_implementation symbol = {.case_name = "series",                                \
                                             .name = (label),                                      \
                                             .on_host = (is_on_host),                              \
                                             .set_up = (set_up_hook),                              \
                                             .prepare = (prepare_hook),                            \
                                             .run = (run_hook),                                    \
                                             .tear_down = join_thread};                            \
    WS_IMPLEMENTATION(symbol)
#define REGISTER_BOTH(symbol, label, ...)                                                          \
    REGISTER(symbol, label, true, __VA_ARGS__)                                                     \
    REGISTER(symbol##_device, label "-device", false, __VA_ARGS__)

REGISTER_BOTH(control, "control", create_state, nullptr, run_correctly)
REGISTER_BOTH(jitter, "control-jitter", create_state, nullptr, run_with_jitter)
REGISTER_BOTH(content_cache, "cache-content", create_state, nullptr, run_content_cache)
REGISTER_BOTH(round_cache, "cache-in-rounds", create_round_aware_state, nullptr,
              run_cache_in_rounds)
REGISTER_BOTH(prepared_cache, "cache-prepared", create_state, fill_cache, run_from_prepared_cache)
REGISTER_BOTH(skip_if_present, "skip-if-present", create_state, nullptr, run_unless_present)
REGISTER_BOTH(once_per_batch, "once-per-batch", create_state, mark_dirty, run_if_dirty)
REGISTER_BOTH(idle, "round-idle", create_round_aware_state, nullptr, run_idle_in_rounds)
REGISTER_BOTH(jitter_fault, "round-jitter-fault", create_round_aware_state, nullptr,
              run_jitter_then_fault)
REGISTER_BOTH(first_calls, "wrong-after-9", create_state, nullptr, run_first_calls)
REGISTER_BOTH(prepared, "wrong-prepare", create_state, compute_into_workspace, copy_from_workspace)
REGISTER_BOTH(stale, "wrong-stale", create_state, nullptr, run_stale_workspace)
REGISTER_BOTH(intermittent, "wrong-1-in-50", create_state, nullptr, run_intermittent)
REGISTER_BOTH(overread, "wrong-overread", create_state, nullptr, run_overread)
REGISTER_BOTH(toggle, "toggles-input", create_state, nullptr, run_then_toggle_input)
REGISTER_BOTH(late_cache, "cache-late", create_state, nullptr, run_late_cache)
REGISTER_BOTH(replay, "wrong-after-5-replay", create_state, nullptr, run_then_replay)
REGISTER_BOTH(copy_per_batch, "once-per-batch-copy", create_state, mark_dirty,
              compute_if_dirty_then_copy)
REGISTER(late_thread, "wrong-late-thread", true, create_state, nullptr, run_in_late_thread)
REGISTER(unjoined, "wrong-unjoined-device", false, create_state, nullptr, run_unjoined)
REGISTER(cleanup, "unjoined-cleanup", false, create_state, nullptr, run_unjoined_cleanup)

// ---- Case "series_front": the same device implementations, through WS_BENCHMARK ----

typedef struct {
    void (*run)(ws_call *call);
    void *state;
} bound_implementation;

static void run_bound_implementation(ws_call *call) {
    const bound_implementation *bound = call->user_data;
    call->state = bound->state;
    bound->run(call);
}

static void measure_implementation(ws_call *state, const ws_implementation *implementation) {
    create_state(state);
    bound_implementation bound = {implementation->run, state->state};
    ws_measure(state, implementation->name, run_bound_implementation, &bound);
}

// `first` names the reference oracle.
WS_DEVICE_BENCHMARK(series_front, "n=64 depth=200 first=control-device") {
    int64_t n = ws_get_int(state, "n");
    ws_create_input(state, WS_F32, n, .low = 0.1, .high = 0.5);
    ws_create_output(state, WS_F32, n);
    const ws_implementation *first = ws_find_implementation("series", ws_get_text(state, "first"));
    measure_implementation(state, first);
    const ws_registry *registry = ws_get_registry();
    for (size_t i = 0; i < registry->implementation_count; i++) {
        const ws_implementation *other = registry->implementations[i];
        if (other != first && other->set_up == create_state && !other->prepare && !other->on_host)
            measure_implementation(state, other);
    }
}
