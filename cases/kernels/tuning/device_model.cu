// Derives the peak rates of the current device from its attributes.
#include "cases/kernels/common/device.cuh"
#include "cases/kernels/tuning/estimate.h"

#include <string.h>

// Flops per clock of one SM, in the order of ws_math_pipe. They follow from the peak rates in
// NVIDIA's architecture white papers. mma.sync does not reach the rate of wgmma.
struct sm_rates {
    double flops_per_clock[WS_PIPE_COUNT];
};

static sm_rates get_sm_rates(int major, int minor) {
    if (major == 7)
        return {{128, 1024, 1024, 4}};
    if (major == 8 && minor == 0)
        return {{128, 2048, 2048, 128}};
    if (major == 9)
        return {{256, 2560, 4096, 256}};
    if (major == 10)
        return {{256, 4096, 4096, minor == 0 ? 128.0 : 4.0}};
    return {{256, 1024, 1024, 4}};
}

static ws_device_model query_device_model(int device) {
    constexpr double L2_BYTES_PER_SM_CLOCK = 64;
    cudaDeviceProp properties = {};
    cudaGetDeviceProperties(&properties, device);
    double clock_ghz = ws_get_device_attribute(cudaDevAttrClockRate) / 1e6;
    double memory_clock_ghz = ws_get_device_attribute(cudaDevAttrMemoryClockRate) / 1e6;
    ws_device_model model = {
        .sm_count = ws_get_device_attribute(cudaDevAttrMultiProcessorCount),
        .max_shared_bytes = ws_get_device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin),
        .clock_ghz = clock_ghz,
        .sm_load_bytes_per_ns = L2_BYTES_PER_SM_CLOCK * clock_ghz,
        // Two transfers per clock, over a bus whose width is in bits.
        .dram_bytes_per_ns =
            2 * memory_clock_ghz * ws_get_device_attribute(cudaDevAttrGlobalMemoryBusWidth) / 8,
        .l2_bytes = (double)ws_get_device_attribute(cudaDevAttrL2CacheSize)};
#ifdef WS_MAX_SHARED_KIB // see ws_get_max_dynamic_shared_bytes
    model.max_shared_bytes = min(model.max_shared_bytes, WS_MAX_SHARED_KIB << 10);
#endif
    if (model.dram_bytes_per_ns == 0) // an integrated GPU may report no memory clock
        model.dram_bytes_per_ns = model.sm_count * model.sm_load_bytes_per_ns;
    memcpy(model.name, properties.name, sizeof model.name);
    sm_rates rates = get_sm_rates(ws_get_device_attribute(cudaDevAttrComputeCapabilityMajor),
                                  ws_get_device_attribute(cudaDevAttrComputeCapabilityMinor));
    for (int pipe = 0; pipe < WS_PIPE_COUNT; pipe++)
        model.sm_flops_per_ns[pipe] = rates.flops_per_clock[pipe] * clock_ghz;
    return model;
}

// Querying a clock takes about a millisecond, so each thread keeps its last result.
ws_device_model ws_get_device_model() {
    static thread_local int cached_device = -1;
    static thread_local ws_device_model cached_model;
    int device = 0;
    cudaGetDevice(&device);
    if (device != cached_device)
        cached_model = query_device_model(device);
    cached_device = device;
    return cached_model;
}
