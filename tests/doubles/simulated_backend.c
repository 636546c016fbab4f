// A simulated GPU backend that uses host memory and runs each call synchronously, and
// implementations for it. It tests the logic of every scope on a machine without a GPU.
#include "base/clock.h"
#include "base/names.h"
#include "device/backend.h"
#include "device/calibration_cases.h"
#include "tests/doubles/doubles.h"
#include "tests/doubles/simulated_power.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_stream_blocked, has_timed_out;

// With DOUBLE_NODE, CUDA_VISIBLE_DEVICES lists the GPUs, as in "2,0". A letter is an instance of
// GPU 0. Otherwise there is one GPU.
static const char *get_visible_gpus() {
    const char *gpus = getenv("DOUBLE_NODE") ? getenv("CUDA_VISIBLE_DEVICES") : "0";
    return gpus ? gpus : "";
}

static size_t device_index;

static json_t *identify_device(int device) {
    char gpu = get_visible_gpus()[2 * (size_t)device];
    const char *uuid = getenv("DOUBLE_UUID");
    return json_pack("{so si}", "uuid",
                     getenv("DOUBLE_NODE") ? json_sprintf("GPU-%c", gpu)
                                           : json_string(uuid ? uuid : "GPU-serial"),
                     "node_index", gpu <= '9' ? gpu - '0' : 0);
}

// With DOUBLE_TIMELINE, an activity lasts that many ms, between the lines "+NAME" and "-NAME" of
// the file "timeline". The activity that DOUBLE_HANG names never ends.
static void log_activity(const char *name) {
    const char *duration_ms = getenv("DOUBLE_TIMELINE");
    FILE *timeline = duration_ms ? fopen("timeline", "ae") : nullptr;
    if (!timeline)
        return;
    fprintf(timeline, "+%s\n", name);
    (void)fflush(timeline);
    const char *hanging_activity = getenv("DOUBLE_HANG");
    if (hanging_activity && strcmp(hanging_activity, name) == 0)
        pause();
    usleep((useconds_t)(1000 * strtol(duration_ms, nullptr, 10)));
    fprintf(timeline, "-%s\n", name);
    fclose(timeline);
}

static ws_stream get_stream(int index) {
    static char streams[16];
    return (ws_stream)&streams[index];
}

// If DOUBLE_NS is set, times are synthetic. Each repetition of any program appends a line to the
// file "turns", and each byte in that file adds 0.03% to the time, which simulates drift.
static double get_synthetic_time_ns(const char *base_ns) {
    struct stat log_status = {};
    (void)stat("turns", &log_status);
    return strtod(base_ns, nullptr) * (1 + 3e-4 * (double)log_status.st_size);
}

static void (*pending_function)(ws_call *call);
static ws_call pending_call;

void ws_launch_unjoined(void (*function)(ws_call *), const ws_call *call) {
    pending_function = function;
    pending_call = *call;
}

static void synchronize_device() {
    if (pending_function)
        pending_function(&pending_call);
    pending_function = nullptr;
}

static void invert_bits(void *data, size_t bytes) {
    for (size_t offset = 0; offset < bytes; offset++)
        ((uint8_t *)data)[offset] ^= 0xff;
}

static size_t get_l2_bytes() {
    return 1 << 20;
}

static bool has_memory_checker() {
    return false;
}

static ws_timing_result measure_time(const ws_timing_request *request) {
    is_stream_blocked = request->block_stream;
    has_timed_out = false;
    if (request->enqueue_before)
        request->enqueue_before(request->context);
    double start_ns = ws_get_time_ns();
    if (request->enqueue_timed)
        request->enqueue_timed(request->context);
    double elapsed_ns = ws_get_time_ns() - start_ns, work_ns = ws_finish_simulated_work();
    elapsed_ns = work_ns > 0 ? work_ns : elapsed_ns;
    if (request->enqueue_after)
        request->enqueue_after(request->context);
    const char *base_ns = getenv("DOUBLE_NS");
    return (ws_timing_result){base_ns ? get_synthetic_time_ns(base_ns) : elapsed_ns, has_timed_out,
                              .pending_ns = pending_function ? 1e6 : 0};
}

static void record_state(ws_scope scope, json_t *line) {
    log_activity(ws_get_scope_name(scope));
    const char *base_ns = getenv("DOUBLE_NS");
    FILE *repetition_log = base_ns ? fopen("turns", "ae") : nullptr;
    if (repetition_log) {
        fprintf(repetition_log, "%s\n", base_ns);
        fclose(repetition_log);
    }
    json_object_set_new(line, "sm_clock_mhz", json_integer(1000));
}

static json_t *query_device() {
    json_t *gpu = identify_device((int)device_index);
    json_object_del(gpu, "node_index");
    json_object_update_new(gpu,
                           json_pack("{ss si}", "name", "Simulated GPU", "sm_clock_mhz", 1000));
    return gpu;
}

static json_t *measure_ceilings([[maybe_unused]] ws_error *error) {
    log_activity("ceilings");
    return json_pack("{sf si}", "read_gb_s", 10.5, "event_resolution_ns", 1);
}

bool ws_register_calibration_cases() {
    return false;
}

ws_gpu_status ws_find_gpu(int device, const ws_backend **backend, ws_error *error) {
    device_index = (size_t)device;
    if (device > 0 && 2 * device_index >= strlen(get_visible_gpus())) {
        ws_set_error(error, "there is no device %d", device);
        return WS_GPU_INVALID_INDEX;
    }
    if (getenv("DOUBLE_NO_GPU") || !*get_visible_gpus()) {
        ws_set_error(error, "no NVIDIA driver is installed");
        return WS_GPU_ABSENT;
    }
    if (getenv("DOUBLE_GPU_FAULT")) {
        ws_set_error(error, "system has unsupported display driver");
        return WS_GPU_FAULT;
    }
    static ws_backend simulated;
    simulated = ws_host_backend;
    simulated.get_stream = get_stream;
    simulated.synchronize_device = synchronize_device;
    simulated.invert_bits = invert_bits;
    simulated.get_l2_bytes = get_l2_bytes;
    simulated.has_memory_checker = has_memory_checker;
    simulated.measure_time = measure_time;
    simulated.record_state = record_state;
    ws_init_simulated_power();
    simulated.read_power_state = ws_read_simulated_power;
    simulated.query_device = query_device;
    simulated.measure_ceilings = measure_ceilings;
    simulated.identify_device = identify_device;
    *backend = &simulated;
    return WS_GPU_READY;
}

// ---- Case "twice" on that GPU ----

static void run_on_device(ws_call *call) {
    ws_compute_twice(call->params[0], call->buffers);
}
REGISTER_DOUBLE("twice", "device", run_on_device, .reference = true)

static void run_zero_copy(ws_call *call) {
    void *x = call->scope == WS_DOWNLOAD ? call->buffers[TWICE_X] : call->host[TWICE_X];
    ws_compute_twice(call->params[0], (void *[]){x, call->host[TWICE_Y]});
}

// Reads the device input without uploading it.
static void run_without_upload(ws_call *call) {
    ws_compute_twice(call->params[0], (void *[]){call->buffers[TWICE_X], call->host[TWICE_Y]});
}

#define REGISTER_WITH_TRANSFERS(label, function)                                                   \
    static const ws_implementation function##_transfers = {                                        \
        .case_name = "twice",                                                                      \
        .name = (label),                                                                           \
        .run = run_on_device,                                                                      \
        .to_host_scopes = WS_DOWNLOAD | WS_ROUNDTRIP | WS_PAGEABLE,                                \
        .run_to_host = (function)};                                                                \
    WS_IMPLEMENTATION(function##_transfers)
REGISTER_WITH_TRANSFERS("device-direct", run_zero_copy)
REGISTER_WITH_TRANSFERS("device-no-upload", run_without_upload)
REGISTER_WITH_TRANSFERS("device-no-download", run_on_device)

static void run_with_synchronization(ws_call *call) {
    has_timed_out |= is_stream_blocked;
    run_on_device(call);
}
REGISTER_DOUBLE("twice", "device-synchronises", run_with_synchronization)

static void run_on_first_stream_only(ws_call *call) {
    if (call->stream == get_stream(0))
        run_on_device(call);
}
REGISTER_DOUBLE("twice", "device-one-stream", run_on_first_stream_only)

// Logs call->path to the file "choices", to show that every round gets the check's kernel variant.
// Fails if it runs twice in one process, or if it can access the inputs.
static void choose_kernel_variant(ws_call *call) {
    static bool has_run;
    if (has_run || call->buffers[TWICE_X] || call->host[TWICE_X])
        ws_fail(call, "set_up had access to the inputs, or ran twice in one process");
    has_run = true;
    FILE *variant_log = fopen("choices", "ae");
    if (!variant_log)
        return;
    if (!*call->path) {
        snprintf(call->path, sizeof call->path, "chosen by %d", (int)getpid());
        snprintf(call->choices, WS_MAX_CHOICES, "%s", call->path);
    }
    if (strcmp(call->choices, call->path) != 0)
        ws_fail(call, "call->choices is not that of the check");
    fprintf(variant_log, "%s\n", call->path);
    fclose(variant_log);
    ws_device_memory(call, 4096);
}

static void run_chosen_variant(ws_call *call) {
    run_on_device(call);
}
REGISTER_DOUBLE("twice", "device-chooses", run_chosen_variant, .set_up = choose_kernel_variant)
