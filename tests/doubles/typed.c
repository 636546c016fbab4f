#include "tests/doubles/typed.h"

#include <stdio.h>

static const char *const type_names[] = {"f32",  "f64",  "i32", "i64", "u8",  "f16",  "bf16",
                                         "e4m3", "e5m2", "i8",  "i16", "u16", nullptr};

static const char *describe_problem(ws_problem *problem) {
    ws_type type = (ws_type)problem->params[TYPED_TYPE];
    int64_t count = problem->params[TYPED_COUNT];
    problem->buffers[TYPED_X] = (ws_buffer){"x", WS_INPUT, type, .count = count};
    problem->buffers[TYPED_Y] = (ws_buffer){"y", WS_OUTPUT, type, .count = count};
    problem->flops = (double)count;
    return nullptr;
}

static ws_truth compute_expected(const ws_inputs *inputs, ws_element element) {
    double value = ws_decode_real(inputs->params[TYPED_FACTOR]) *
                   ws_get_element_value((ws_type)inputs->params[TYPED_TYPE],
                                        inputs->buffers[TYPED_X], element.index);
    bool takes_magnitude = strcmp(ws_decode_text(inputs->params[TYPED_MODE]), "abs") == 0;
    return (ws_truth){.value = takes_magnitude ? fabs(value) : value};
}
WS_ORACLE(typed_oracle, compute_expected);

static const ws_case typed_case = {
    .name = "typed",
    .summary = "Scales a vector.",
    .params = {{.name = "n"},
               {.name = "dtype", .choices = type_names, .default_value = "f32"},
               {.name = "factor", .kind = WS_PARAM_REAL, .default_value = "1"},
               {.name = "mode", .kind = WS_PARAM_TEXT, .default_value = "plain"}},
    .sweeps = {{.points = "n=1001"}},
    .describe = describe_problem,
    .oracle = &typed_oracle,
};
WS_CASE(typed_case)

ws_typed_arguments ws_get_typed_arguments(ws_call *call) {
    return (ws_typed_arguments){.count = call->params[TYPED_COUNT],
                                .type = (ws_type)call->params[TYPED_TYPE],
                                .factor = ws_get_real(call, "factor"),
                                .takes_magnitude = strcmp(ws_get_text(call, "mode"), "abs") == 0,
                                .fault = *(const ws_typed_fault *)call->user_data,
                                .x = call->buffers[TYPED_X],
                                .y = call->buffers[TYPED_Y]};
}

static ws_typed_fault faults[] = {TYPED_CORRECT, TYPED_SKIPS_LAST, TYPED_WRITES_PAST_END,
                                  TYPED_MODIFIES_INPUT};

void ws_register_typed_implementations(const char *prefix, bool on_host,
                                       void (*run)(ws_call *call)) {
    static const char *const suffixes[] = {"correct", "skips-last", "writes-past-end",
                                           "modifies-input"};
    static struct {
        char name[32];
        ws_implementation implementation;
    } entries[2][TYPED_MODIFIES_INPUT + 1];
    for (int fault = 0; fault <= TYPED_MODIFIES_INPUT; fault++) {
        typeof(**entries) *entry = &entries[on_host][fault];
        snprintf(entry->name, sizeof entry->name, "%s-%s", prefix, suffixes[fault]);
        entry->implementation = (ws_implementation){
            .case_name = "typed",
            .name = entry->name,
            .on_host = on_host,
            .run = run,
            .user_data = &faults[fault],
            .supports = "dtype=f16,bf16,e4m3,e5m2,i8,u8,i16,u16 factor mode=abs"};
        ws_register_implementation(&entry->implementation);
    }
}

static void run_on_host(ws_call *call) {
    ws_typed_arguments arguments = ws_get_typed_arguments(call);
    for (int64_t i = 0; i < arguments.count; i++)
        ws_compute_typed_element(&arguments, i);
}

[[gnu::constructor]] static void register_host_implementations() {
    ws_register_typed_implementations("host", true, run_on_host);
}

static const ws_implementation defaults_only = {.case_name = "typed",
                                                .name = "defaults-only",
                                                .on_host = true,
                                                .run = run_on_host,
                                                .user_data = &faults[TYPED_CORRECT]};
WS_IMPLEMENTATION(defaults_only)
