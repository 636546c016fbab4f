// Initializes the GPU for tests that call kernels directly. A test is skipped only if the hardware
// is absent; any other error fails it.
#ifndef TESTS_SUPPORT_GPU_CUH
#define TESTS_SUPPORT_GPU_CUH

#include <cuda_runtime.h>
#include <jansson.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

// It includes C++ headers of CUDA, so it must precede the block with C linkage.
#include "warpstat_elements.h"

extern "C" {
#include "worker/memory_pool.h"

#include <cmocka.h>
}

// The pool of all fixtures in the program. require_gpu sets its backend.
static ws_memory_pool memory;

static inline void require_gpu() {
    if (memory.backend)
        return;
    ws_error error;
    const ws_backend *backend = nullptr;
    ws_gpu_status status = ws_find_gpu(0, &backend, &error);
    if (status == WS_GPU_ABSENT)
        skip();
    else if (status != WS_GPU_READY || !backend->create_context(&error))
        fail_msg("%s", error.text);
    memory.backend = backend;
}

static inline void require_ampere_or_later() {
    require_gpu();
    int major = 0;
    assert_int_equal(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0), 0);
    if (major < 8)
        skip();
}

#endif
