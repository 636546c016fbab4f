// Properties of the current device, and of the code that runs on it.
#ifndef CASES_KERNELS_COMMON_DEVICE_CUH
#define CASES_KERNELS_COMMON_DEVICE_CUH

#include "cases/kernels/common/context.h"

static inline int ws_get_device_attribute(cudaDeviceAttr attribute) {
    int device = 0, value = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&value, attribute, device);
    return value;
}

// Returns __CUDA_ARCH__ / 10 of the build of `kernel` that runs on the current device. It can be
// lower than the device's compute capability.
template <typename Kernel>
static inline int ws_get_ptx_version(Kernel *kernel) {
    cudaFuncAttributes attributes = {};
    cudaFuncGetAttributes(&attributes, kernel);
    return attributes.ptxVersion;
}

// Returns the most dynamic shared memory that a block of `kernel` can have. A build with
// -DWS_MAX_SHARED_KIB=N tests the limit of another GPU: 163 on sm_80, and 99 on sm_86 or sm_120.
template <typename Kernel>
static inline size_t ws_get_max_dynamic_shared_bytes(Kernel *kernel) {
    cudaFuncAttributes attributes = {};
    cudaFuncGetAttributes(&attributes, kernel);
    int block_bytes = ws_get_device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
#ifdef WS_MAX_SHARED_KIB
    block_bytes = min(block_bytes, WS_MAX_SHARED_KIB << 10);
#endif
    return block_bytes - attributes.sharedSizeBytes;
}

#endif
