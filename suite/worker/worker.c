#include "worker/worker.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"
#include "plan/plan.h"
#include "plan/registry.h"
#include "worker/check.h"
#include "worker/instance.h"
#include "worker/repetition.h"
#include "worker/trace.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

typedef struct ws_worker {
    double max_repeat_budget_ns;
    ws_memory_pool pool;
    ws_expected_cache expected_cache;
    void *spacer;         // see randomize_placement
    ws_fixture *instance; // the latest problem of a dynamic case, or nullptr
    // The previous request, whose data may still be in `pool` and `expected_cache`.
    const ws_case *definition;
    int64_t params[WS_MAX_PARAMS];
    int form;
    unsigned repetition_scope; // its scope if it was a successful repetition; otherwise 0
    uint64_t host_inputs_digest;
} worker;

static void free_cached_memory(worker *self) {
    ws_clear_expected_cache(&self->expected_cache, self->pool.backend);
    ws_free_idle_slabs(&self->pool);
}

// Frees what `fixture` cannot reuse from the previous request. Repetitions (`shares_slabs`) keep
// the slabs between problems, and draw new offsets within them.
static void switch_to_fixture(worker *self, ws_fixture *fixture, bool shares_slabs) {
    bool is_same_problem = self->definition == fixture->definition &&
                           memcmp(self->params, fixture->problem.params, sizeof self->params) == 0;
    if (shares_slabs != self->pool.shares_slabs || (!shares_slabs && !is_same_problem))
        free_cached_memory(self);
    if (!is_same_problem) {
        ws_clear_expected_cache(&self->expected_cache, self->pool.backend);
        self->pool.seed = ws_random(self->pool.seed, 0);
    }
    fixture->has_loaded_patterns = is_same_problem && shares_slabs && self->pool.shares_slabs &&
                                   self->form == fixture->problem.form &&
                                   self->repetition_scope == fixture->scope;
    fixture->host_inputs_digest = fixture->has_loaded_patterns ? self->host_inputs_digest : 0;
    self->pool.shares_slabs = shares_slabs;
    self->pool.is_exhausted = false;
    self->definition = fixture->definition;
    self->form = fixture->problem.form;
    memcpy(self->params, fixture->problem.params, sizeof self->params);
}

// The driver gives every new process the same pages. A first allocation of random size shifts all
// later ones.
static void randomize_placement(worker *self, uint64_t placement) {
    if (self->spacer)
        return;
    self->pool.seed = placement;
    size_t bytes = (1 + placement % 32) << 21;
    self->spacer = self->pool.backend->allocate_memory(WS_DEVICE_MEMORY, bytes);
}

// Consecutive requests on one problem share its instance, and so its reference's results.
static const ws_fixture *ensure_instance(worker *self, const ws_case *definition,
                                         const ws_sweep_point *point, bool shares_slabs) {
    const ws_fixture *instance = self->instance;
    if (instance && instance->definition == definition && instance->status == WS_STATUS_OK &&
        memcmp(instance->problem.params, point->params, sizeof point->params) == 0)
        return instance;
    ws_free_instance(self->instance);
    self->definition = nullptr; // scratch memory overwrites the previous request's data
    if (!shares_slabs || !self->pool.shares_slabs)
        free_cached_memory(self);
    self->pool.shares_slabs = shares_slabs;
    return self->instance = ws_create_instance(definition, point, &self->pool);
}

static bool report_unknown_measurement(ws_fixture *fixture) {
    return ws_stop_fixture(fixture, WS_STATUS_FAILED, "this program has no measurement '%s'",
                           fixture->name);
}

// Sets fixture->definition, `point` and, in a dynamic case, fixture->problem; or stops the fixture.
static bool resolve_problem(worker *self, const json_t *entry, bool shares_slabs,
                            ws_fixture *fixture, ws_sweep_point *point) {
    fixture->definition = ws_find_case(ws_get_json_string(entry, "case"));
    if (!fixture->definition)
        return report_unknown_measurement(fixture);
    ws_error error;
    if (!ws_parse_sweep_point(fixture->definition, ws_get_json_string(entry, "params"), point,
                              &error))
        return ws_stop_fixture(fixture, WS_STATUS_FAILED, "%s", error.text);
    if (!fixture->definition->instantiate)
        return true;
    const ws_fixture *instance = ensure_instance(self, fixture->definition, point, shares_slabs);
    fixture->problem = instance->problem;
    return instance->status == WS_STATUS_OK ||
           ws_stop_fixture(fixture, instance->status, "%s", ws_get_reason(instance));
}

// Also sets the fixture's implementation and scope. The caller frees `variants` after the fixture.
static bool resolve_measurement(worker *self, const json_t *entry, bool shares_slabs,
                                ws_fixture *fixture, ws_variant_list *variants) {
    ws_sweep_point point;
    if (!resolve_problem(self, entry, shares_slabs, fixture, &point))
        return false;
    const ws_problem *instance = fixture->definition->instantiate ? &fixture->problem : nullptr;
    ws_error error;
    if (!ws_list_variants(fixture->definition, instance, variants, &error))
        return ws_stop_fixture(fixture, WS_STATUS_FAILED, "%s", error.text);
    fixture->variants = variants;
    fixture->variant = ws_find_variant(variants, ws_get_json_string(entry, "implementation"));
    if (!fixture->variant || !ws_parse_scope(ws_get_json_string(entry, "scope"), &fixture->scope) ||
        fixture->variant->implementation->on_host != (fixture->scope == WS_HOST))
        return report_unknown_measurement(fixture);
    fixture->implementation = fixture->variant->implementation;
    if (fixture->scope != WS_HOST && fixture->pool->backend == &ws_host_backend)
        return ws_stop_fixture(fixture, WS_STATUS_FAILED, "scope %s needs a GPU",
                               ws_get_scope_name(fixture->scope));
    return ((instance || ws_describe_problem(fixture->definition, fixture->implementation, &point,
                                             &fixture->problem, &error)) &&
            ws_validate_reference_oracle(&fixture->problem, variants, &error)) ||
           ws_stop_fixture(fixture, WS_STATUS_FAILED, "%s", error.text);
}

static bool open_fixture_with_retry(worker *self, ws_fixture *fixture, const char *kernel_variant,
                                    bool shares_slabs) {
    ws_fixture *initial_fixture = ws_allocate_array(1, sizeof *initial_fixture);
    *initial_fixture = *fixture;
    switch_to_fixture(self, fixture, shares_slabs);
    bool is_open = ws_open_fixture(fixture, kernel_variant);
    // Cached slabs and expected values may have exhausted the memory, so free them and retry.
    if (!is_open && self->pool.is_exhausted) {
        ws_close_fixture(fixture);
        free_cached_memory(self);
        *fixture = *initial_fixture;
        switch_to_fixture(self, fixture, false);
        is_open = ws_open_fixture(fixture, kernel_variant);
    }
    free(initial_fixture);
    return is_open;
}

// The checks of a run repeat calls for at most 15 s in total, and half of that per measurement. A
// run with over 32 measurements already calls each implementation many times, and gets a smaller
// total.
static double get_repeat_budget_ns(const worker *self, const json_t *request) {
    double measurement_count = fmax(2, ws_get_json_number(request, "measurement_count"));
    return fmin(self->max_repeat_budget_ns,
                15e9 / measurement_count * fmin(1, 32 / measurement_count));
}

// A check reports the host memory that it used, and each repetition receives the run's maximum.
static const char *const host_memory_keys[] = {[WS_PINNED_MEMORY] = "pinned_bytes",
                                               [WS_HOST_MEMORY] = "pageable_bytes"};

static void run_fixture(worker *self, ws_fixture *fixture, const json_t *request, bool is_check,
                        json_t *results) {
    snprintf(fixture->choices, sizeof fixture->choices, "%s",
             ws_get_json_string(request, "choices"));
    for (ws_memory_kind kind = WS_PINNED_MEMORY; kind <= WS_HOST_MEMORY; kind++)
        self->pool.peak_bytes[kind] =
            (size_t)fmin(ws_get_json_number(request, host_memory_keys[kind]), 0x1p60);
    if (open_fixture_with_retry(self, fixture, ws_get_json_string(request, "path"), !is_check)) {
        if (is_check)
            ws_run_check(fixture, &self->expected_cache, get_repeat_budget_ns(self, request),
                         results);
        else if (json_object_get(request, "pass"))
            ws_run_trace(fixture, request, results);
        else
            ws_run_repetition(fixture, &self->expected_cache, request, results);
        json_object_set_new(results, "verify_ns", json_integer(llround(fixture->verify_ns)));
    }
    for (ws_memory_kind kind = WS_PINNED_MEMORY; is_check && kind <= WS_HOST_MEMORY; kind++) {
        json_int_t bytes = (json_int_t)ws_sum_used_bytes(&self->pool, kind);
        if (bytes > 0 && fixture->status == WS_STATUS_OK)
            json_object_set_new(results, host_memory_keys[kind], json_integer(bytes));
    }
    ws_close_fixture(fixture);
    self->host_inputs_digest = fixture->host_inputs_digest;
    self->repetition_scope =
        !is_check && fixture->status == WS_STATUS_OK ? (unsigned)fixture->scope : 0;
}

// A check may reuse the instance and the reference's results of an earlier request. Any repetition
// may have to compute them, and its timeout follows from "check_ns".
static double get_shared_work_ns(const worker *self, const ws_fixture *fixture) {
    bool has_instance = self->instance && self->instance->definition == fixture->definition;
    return self->expected_cache.reference_ns + (has_instance ? self->instance->set_up_ns : 0);
}

static json_t *run_measurement(worker *self, const json_t *request, bool is_check) {
    double start_ns = ws_get_time_ns();
    const json_t *entry = json_object_get(request, "measurement");
    ws_fixture *fixture = ws_allocate_array(1, sizeof *fixture);
    fixture->name = ws_get_json_string(entry, "name");
    fixture->pool = &self->pool;
    fixture->seed = (uint64_t)ws_get_json_number(request, "seed");
    fixture->input_distributions = ws_get_json_string(request, "inputs");
    json_t *results = json_object();
    randomize_placement(self, (uint64_t)ws_get_json_number(request, "placement"));
    ws_variant_list variants = {};
    if (resolve_measurement(self, entry, !is_check, fixture, &variants))
        run_fixture(self, fixture, request, is_check, results);
    ws_free_variants(&variants);

    json_t *line =
        json_pack("{ss sO*}", "name", fixture->name, "round", json_object_get(request, "round"));
    // A measurement that passed its check but cannot be set up in a round has failed, for any
    // cause.
    if (!is_check && fixture->status == WS_STATUS_SKIPPED)
        fixture->status = WS_STATUS_FAILED;
    if (is_check || fixture->status != WS_STATUS_OK)
        json_object_set_new(line, "status", json_string(ws_get_status_name(fixture->status)));
    if (fixture->status != WS_STATUS_OK)
        json_object_set_new(line, "reason", ws_create_json_string(ws_get_reason(fixture)));
    if (is_check || fixture->status == WS_STATUS_OK)
        json_object_update(line, results);
    double duration_ns = ws_get_time_ns() - start_ns;
    if (is_check)
        duration_ns = fmax(duration_ns, get_shared_work_ns(self, fixture));
    json_object_set_new(line, is_check ? "check_ns" : "visit_ns",
                        json_integer(llround(duration_ns)));
    json_decref(results);
    free(fixture);
    return line;
}

static json_t *plan_problem(worker *self, const json_t *request) {
    const json_t *entry = json_object_get(request, "measurement");
    ws_fixture *fixture = ws_allocate_array(1, sizeof *fixture);
    fixture->name = ws_get_json_string(entry, "name");
    ws_sweep_point point = {};
    json_t *entries = nullptr;
    if (resolve_problem(self, entry, false, fixture, &point))
        entries =
            ws_plan_instance(fixture->definition, &fixture->problem, point,
                             (unsigned)ws_get_json_number(request, "scopes"), &fixture->reason);
    free_cached_memory(self); // the next request may measure the ceilings, outside the pool
    ws_status status = fixture->status == WS_STATUS_OK ? WS_STATUS_FAILED : fixture->status;
    json_t *reply = entries ? json_pack("{so}", "measurements", entries)
                            : json_pack("{ss so}", "status", ws_get_status_name(status), "reason",
                                        ws_create_json_string(ws_get_reason(fixture)));
    free(fixture);
    return reply;
}

static json_t *query_device(const ws_backend *backend) {
    ws_error error = {"there is no GPU"};
    json_t *ceilings = backend->measure_ceilings ? backend->measure_ceilings(&error) : nullptr;
    if (!ceilings)
        return json_pack("{so}", "reason", ws_create_json_string(error.text));
    return json_pack("{so so}", "gpu", backend->query_device(), "ceilings", ceilings);
}

// Creates no context, so a GPU that is faulty or in exclusive use does not hide the others.
static json_t *list_devices() {
    json_t *devices = json_array();
    const ws_backend *backend = nullptr;
    ws_error error;
    ws_gpu_status status;
    for (int device = 0; (status = ws_find_gpu(device, &backend, &error)) == WS_GPU_READY; device++)
        json_array_append_new(devices, backend->identify_device(device));
    return json_pack("{so so*}", "devices", devices, "reason",
                     status == WS_GPU_FAULT ? ws_create_json_string(error.text) : nullptr);
}

static json_t *trace_measurement(worker *self, const json_t *request) {
    json_t *reply = ws_start_tracing(request);
    if (reply || !json_object_get(request, "measurement"))
        return reply ? reply : json_object();
    return run_measurement(self, request, false);
}

json_t *ws_handle_request(worker *self, const json_t *request) {
    const ws_backend *backend = self->pool.backend;
    const char *action = ws_get_json_string(request, "do");
    if (strcmp(action, "list_devices") == 0)
        return list_devices();
    if (strcmp(action, "survey") == 0)
        return query_device(backend);
    if (strcmp(action, "trace") == 0)
        return trace_measurement(self, request);
    if (json_object_get(request, "measurement"))
        ws_note_untraced_call();
    if (strcmp(action, "plan") == 0)
        return plan_problem(self, request);
    if (strcmp(action, "visit") == 0)
        ws_forbid_tracing();
    if (strcmp(action, "start") != 0)
        return run_measurement(self, request, strcmp(action, "check") == 0);
    ws_error error;
    bool has_context = !backend->create_context || backend->create_context(&error);
    return has_context ? json_object()
                       : json_pack("{so}", "reason", ws_create_json_string(error.text));
}

worker *ws_create_worker(int device, double max_repeat_budget_ns, json_t **handshake) {
    worker *self = ws_allocate_array(1, sizeof *self);
    *self = (worker){max_repeat_budget_ns, .pool.backend = &ws_host_backend};
    ws_error gpu_error = {""};
    ws_gpu_status gpu_status = device == WS_NO_DEVICE
                                   ? WS_GPU_ABSENT
                                   : ws_find_gpu(device, &self->pool.backend, &gpu_error);
    *handshake = json_pack("{si si so}", "protocol", WS_PROTOCOL_VERSION, "gpu", gpu_status,
                           "reason", ws_create_json_string(gpu_error.text));
    return self;
}

void ws_free_worker(worker *self) {
    ws_free_instance(self->instance);
    free_cached_memory(self);
    if (self->spacer)
        self->pool.backend->free_memory(WS_DEVICE_MEMORY, self->spacer);
    free(self);
}

static bool send_reply(int socket, json_t *reply) {
    // Flushes a case's output; the parent may kill this process after the reply.
    (void)fflush(stdout);
    bool is_sent = ws_write_json_line(socket, reply);
    json_decref(reply);
    return is_sent;
}

bool ws_serve_requests(int device, int socket, ws_error *error) {
    prctl(PR_SET_PDEATHSIG, SIGKILL); // a hung kernel must not outlive a killed parent
    static FILE *requests;
    if (fcntl(socket, F_SETFD, FD_CLOEXEC) == 0)
        requests = fdopen(socket, "r");
    if (!requests)
        return ws_set_error(error, "`worker` is an internal command; use `run` or `check`");
    json_t *handshake;
    const char *repeat_ms = getenv("WARPSTAT_REPEAT_MS");
    double max_repeat_ms = INFINITY;
    if (repeat_ms) {
        char *end;
        max_repeat_ms = strtod(repeat_ms, &end);
        if (end == repeat_ms || *end || !(max_repeat_ms >= 0))
            return ws_set_error(error, "WARPSTAT_REPEAT_MS must be a number from 0 up, not '%s'",
                                repeat_ms);
    }
    worker *self = ws_create_worker(device, max_repeat_ms * 1e6, &handshake);
    bool is_connected = send_reply(socket, handshake);
    for (json_t *request;
         is_connected && (request = json_loadf(requests, JSON_DISABLE_EOF_CHECK, nullptr));) {
        is_connected = send_reply(socket, ws_handle_request(self, request));
        json_decref(request);
    }
    ws_free_worker(self);
    return true; // the socket stays open: its EOF signals this process's exit to the parent
}
