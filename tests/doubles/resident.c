// A case with a resident buffer of each role: y = w x, gradient = x + w and total += w.
#include "tests/doubles/doubles.h"

enum { X, W, Y, GRADIENT, TOTAL };

static const char *describe_problem(ws_problem *problem) {
    int64_t n = problem->params[0];
    problem->buffers[X] = (ws_buffer){"x", WS_INPUT, WS_F32, .count = n};
    problem->buffers[W] = (ws_buffer){"w", WS_INPUT, WS_F32, n, .is_resident = true};
    problem->buffers[Y] = (ws_buffer){"y", WS_OUTPUT, WS_F32, .count = n};
    problem->buffers[GRADIENT] = (ws_buffer){"gradient", WS_OUTPUT, WS_F32, n, .is_resident = true};
    problem->buffers[TOTAL] = (ws_buffer){"total", WS_INOUT, WS_F32, n, .is_resident = true};
    return nullptr;
}

static ws_truth compute_expected(const ws_inputs *inputs, ws_element element) {
    double w = ((const float *)inputs->buffers[W])[element.index];
    double other =
        ((const float *)inputs->buffers[element.output == TOTAL ? TOTAL : X])[element.index];
    return (ws_truth){element.output == Y ? w * other : w + other, 2};
}
WS_ORACLE(resident_oracle, compute_expected);

static const ws_case resident = {
    .name = "resident",
    .params = {{.name = "n"}},
    .sweeps = {{.points = "n=100"}},
    .describe = describe_problem,
    .oracle = &resident_oracle,
};
WS_CASE(resident)

static void compute_results(const ws_call *call, const float *x, float *y) {
    const float *w = call->buffers[W];
    for (int64_t i = 0; i < call->params[0]; i++) {
        y[i] = w[i] * x[i];
        ((float *)call->buffers[GRADIENT])[i] = x[i] + w[i];
        ((float *)call->buffers[TOTAL])[i] += w[i];
    }
}

static void run_on_host(ws_call *call) {
    compute_results(call, call->buffers[X], call->buffers[Y]);
}
REGISTER_DOUBLE("resident", "right-host", run_on_host, .on_host = true)

static void run_on_device(ws_call *call) {
    run_on_host(call);
}
REGISTER_DOUBLE("resident", "right-device", run_on_device)

static void run_zero_copy(ws_call *call) {
    if (call->host[W] || call->host[GRADIENT] || call->host[TOTAL])
        ws_fail(call, "a resident buffer has an entry in call->host");
    compute_results(call, call->host[X], call->host[Y]);
}

static void run_without_transfers(ws_call *call) {
    run_on_host(call);
}
REGISTER_DOUBLE("resident", "right-zero-copy", run_without_transfers,
                .to_host_scopes = WS_ROUNDTRIP | WS_PAGEABLE, .run_to_host = run_zero_copy)

// The transferred result stays correct, so only the resident one's digest reveals the fault.
static void corrupt_third_gradient(ws_call *call) {
    static int call_count;
    run_on_host(call);
    if (++call_count % 3 == 0)
        *(float *)call->buffers[GRADIENT] += 1;
}
REGISTER_DOUBLE("resident", "wrong-gradient", corrupt_third_gradient)

static void overwrite_weight(ws_call *call) {
    run_on_host(call);
    *(float *)call->buffers[W] = 3;
}
REGISTER_DOUBLE("resident", "wrong-weight", overwrite_weight)
