// Runs the host code of GPU implementations on any machine. The harness's services, parts of the
// CUDA runtime and NVIDIA's libraries are replaced through the linker's --wrap, in mk/test.mk. The
// driver is never loaded, so kernel launches do nothing.
#ifndef TESTS_DOUBLES_MOCK_GPU_CUH
#define TESTS_DOUBLES_MOCK_GPU_CUH

#include "cases/kernels/gemm/split_fp16/plan.cuh"
#include "warpstat.h"

#include <map>
#include <setjmp.h>
#include <stdarg.h>
#include <string>
#include <vector>

extern "C" {
#include "base/names.h"
#include "plan/registry.h"

#include <cmocka.h>
}

// An H100 unless a test changes it. reset_mock restores it.
static struct mock_state {
    int major_version = 9, minor_version = 0; // compute capability
    float call_ms;                            // the elapsed time of every event pair
    std::string missing_library;

    // What the implementation reported.
    std::string outcome; // "", or "skipped: REASON" or "failed: REASON"
    ws_arithmetic_unit unit = WS_UNIT_UNKNOWN;
    double executed_flops = -1;

    std::vector<void *> allocations;
} mock;

// The mocks of NVIDIA's libraries, by name. Any other function does nothing and succeeds.
static std::map<std::string, void *> mock_functions;

static int return_success() {
    return 0;
}

static void record_outcome(const char *status, const char *format, va_list arguments) {
    char reason[1024];
    vsnprintf(reason, sizeof reason, format, arguments);
    if (mock.outcome.empty())
        mock.outcome = std::string(status) + ": " + reason;
}

static void *allocate_zeroed(size_t bytes) {
    return mock.allocations.emplace_back(calloc(bytes + 1, 1));
}

// NOLINTBEGIN(bugprone-reserved-identifier,misc-definitions-in-headers): the linker's names
extern "C" {

void __wrap_ws_skip(ws_call *, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record_outcome("skipped", format, arguments);
    va_end(arguments);
}

void __wrap_ws_fail(ws_call *, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record_outcome("failed", format, arguments);
    va_end(arguments);
}

void __wrap_ws_set_arithmetic(ws_call *, ws_arithmetic_unit unit, double executed_flops) {
    mock.unit = unit;
    mock.executed_flops = executed_flops;
}

void *__wrap_ws_host_memory(ws_call *, size_t bytes) {
    return allocate_zeroed(bytes);
}

void *__wrap_ws_device_memory(ws_call *, size_t bytes) {
    return allocate_zeroed(bytes);
}

cudaError_t __wrap_cudaMalloc(void **memory, size_t bytes) {
    *memory = allocate_zeroed(bytes);
    return cudaSuccess;
}

cudaError_t __wrap_cudaMemcpyAsync(void *destination, const void *source, size_t bytes,
                                   cudaMemcpyKind, cudaStream_t) {
    memcpy(destination, source, bytes);
    return cudaSuccess;
}

cudaError_t __wrap_cudaPeekAtLastError() {
    return cudaSuccess;
}

cudaError_t __wrap_cudaEventSynchronize(cudaEvent_t) {
    return cudaSuccess;
}

cudaError_t __wrap_cudaEventElapsedTime(float *elapsed_ms, cudaEvent_t, cudaEvent_t) {
    *elapsed_ms = mock.call_ms;
    return cudaSuccess;
}

cudaError_t __wrap_cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int) {
    *value =
        std::map<cudaDeviceAttr, int>{
            {cudaDevAttrComputeCapabilityMajor, mock.major_version},
            {cudaDevAttrComputeCapabilityMinor, mock.minor_version},
            {cudaDevAttrMultiProcessorCount, 132},
            {cudaDevAttrClockRate, 1980000},
            {cudaDevAttrMemoryClockRate, 2619000},
            {cudaDevAttrGlobalMemoryBusWidth, 5120},
            {cudaDevAttrL2CacheSize, 50 << 20},
            {cudaDevAttrMaxSharedMemoryPerBlockOptin, 227 << 10},
            {cudaDevAttrMaxSharedMemoryPerMultiprocessor, 228 << 10},
        }
            .at(attribute);
    return cudaSuccess;
}

// ws_has_sm90a_code recognises sm_90a code by its launch bounds.
cudaError_t __wrap_cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *) {
    attributes->ptxVersion = 10 * mock.major_version + mock.minor_version;
    attributes->maxThreadsPerBlock = mock.major_version == 9 ? WS_SPLIT_FP16_THREADS : 1024;
    return cudaSuccess;
}

void *__real_dlopen(const char *file, int flags);

// The failures come from the real dlopen, so that dlerror describes them.
void *__wrap_dlopen(const char *file, int flags) {
    if (file == mock.missing_library || strstr(file, "libcuda"))
        return __real_dlopen((std::string("/nonexistent/") + file).c_str(), flags);
    return &mock_functions;
}

void *__wrap_dlsym(void *, const char *name) {
    return mock_functions.contains(name) ? mock_functions[name] : (void *)return_success;
}
}
// NOLINTEND(bugprone-reserved-identifier,misc-definitions-in-headers)

static int reset_mock(void ** = nullptr) {
    for (void *memory : mock.allocations)
        free(memory);
    mock = {};
    return 0;
}

// Sets up an implementation in scope WS_KERNEL, and skips the test if this build lacks it. The next
// use overwrites the returned call.
static inline ws_call *set_up_implementation(const char *case_name, const char *name,
                                             const std::vector<int64_t> &params,
                                             const char *variant = "") {
    static ws_problem problem;
    static ws_call call;
    const ws_implementation *implementation = ws_find_implementation(case_name, name);
    if (!implementation) {
        skip();
        abort(); // cmocka does not declare that skip never returns
    }
    const ws_case *definition = ws_find_case(case_name);
    problem = {};
    problem.form =
        implementation->form ? ws_find_name_index(definition->forms, implementation->form) : 0;
    std::copy(params.begin(), params.end(), problem.params);
    assert_null(definition->describe(&problem));
    call = {.params = problem.params, .scope = WS_KERNEL};
    snprintf(call.path, sizeof call.path, "%s", variant);
    for (int index = 0; problem.buffers[index].name; index++) {
        const ws_buffer &buffer = problem.buffers[index];
        if (buffer.role != WS_PATTERN)
            continue;
        call.host[index] = allocate_zeroed(buffer.count * sizeof(int32_t));
        buffer.fill(problem.params, call.host[index], 1);
    }
    mock.outcome.clear();
    mock.executed_flops = -1;
    implementation->set_up(&call);
    return &call;
}

#endif
