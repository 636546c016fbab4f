// The CUDA backend: device lookup, context creation, memory, streams and the function table.
#include "device/cuda/backend.cuh"

#include <link.h>
#include <nvtx3/nvToolsExt.h>
#include <string.h>

static int device_index;
static cudaStream_t streams[WS_STREAM_COUNT];

// The context's L2 settings, as they were before any implementation ran.
static struct {
    cudaLimit limit;
    size_t value;
} l2_limits[] = {{cudaLimitPersistingL2CacheSize}, {cudaLimitMaxL2FetchGranularity}};

int ws_cuda_get_attribute(cudaDeviceAttr attribute) {
    int value = 0;
    cudaDeviceGetAttribute(&value, attribute, device_index);
    return value;
}

void *ws_cuda_allocate_memory(ws_memory_kind kind, size_t bytes) {
    if (kind == WS_HOST_MEMORY)
        return ws_host_backend.allocate_memory(kind, bytes);
    void *memory = nullptr;
    cudaError_t status = kind == WS_DEVICE_MEMORY ? cudaMalloc(&memory, bytes)
                                                  : ws_cuda_allocate_pinned_memory(&memory, bytes);
    if (status == cudaErrorMemoryAllocation)
        cudaGetLastError(); // clears the error; the caller handles the nullptr
    return status == cudaSuccess ? memory : nullptr;
}

static void free_memory(ws_memory_kind kind, void *memory) {
    if (kind == WS_DEVICE_MEMORY)
        cudaFree(memory);
    else if (kind == WS_PINNED_MEMORY)
        ws_cuda_free_pinned_memory(memory);
    else
        ws_host_backend.free_memory(kind, memory);
}

// These are blocking streams, so that work launched on the default stream is also timed.
cudaStream_t ws_cuda_get_stream(int index) {
    if (!streams[index])
        cudaStreamCreate(&streams[index]);
    return streams[index];
}

void ws_cuda_enqueue_copy(void *destination, const void *source, size_t bytes) {
    cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, ws_cuda_get_stream(0));
}

static void set_memory(void *data, int byte, size_t bytes) {
    cudaMemsetAsync(data, byte, bytes, ws_cuda_get_stream(0));
}

static bool check_status(cudaError_t status, ws_error *error) {
    return status == cudaSuccess ||
           ws_set_error(error, "%s (%s)", cudaGetErrorString(status), cudaGetErrorName(status));
}

bool ws_cuda_synchronize_stream(ws_error *error) {
    cudaStreamSynchronize(ws_cuda_get_stream(0));
    return check_status(cudaGetLastError(), error);
}

static bool run_oracle(const ws_oracle *oracle, ws_query query) {
    query.stream = ws_cuda_get_stream(0);
    if (oracle->on_device)
        oracle->on_device(&query);
    return oracle->on_device != nullptr;
}

static void set_profiler_range(const char *name) {
    if (name)
        nvtxRangePushA(name);
    else
        nvtxRangePop();
}

static void synchronize_device() {
    cudaDeviceSynchronize();
}

static size_t get_l2_bytes() {
    static size_t bytes = ws_cuda_get_attribute(cudaDevAttrL2CacheSize);
    return bytes;
}

bool ws_cuda_has_persisting_l2() {
    static bool is_supported = ws_cuda_get_attribute(cudaDevAttrMaxPersistingL2CacheSize) > 0;
    return is_supported;
}

static void restore_cache_policy() {
    if (!ws_cuda_has_persisting_l2())
        return;
    cudaStreamAttrValue no_window = {};
    for (cudaStream_t stream : streams)
        if (stream)
            cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &no_window);
    cudaCtxResetPersistingL2Cache();
    for (auto [limit, initial_value] : l2_limits)
        if (size_t value;
            cudaDeviceGetLimit(&value, limit) == cudaSuccess && value != initial_value)
            cudaDeviceSetLimit(limit, initial_value);
}

// compute-sanitizer injects this library into each process that it checks.
static bool has_memory_checker() {
    static bool is_loaded = dl_iterate_phdr(
        [](dl_phdr_info *library, size_t, void *) -> int {
            return strstr(library->dlpi_name, "libsanitizer-collection") != nullptr;
        },
        nullptr);
    return is_loaded;
}

// An in-process worker calls this again, possibly from another thread.
static bool create_context(ws_error *error) {
    static int initialized_device = -1;
    if (initialized_device >= 0 && initialized_device != device_index)
        return ws_set_error(error,
                            "this process has measured on device %d, and cannot use device %d",
                            initialized_device, device_index);
    if (!check_status(cudaSetDevice(device_index), error))
        return false;
    if (initialized_device >= 0)
        return true;
    ws_cuda_init_timer();
    ws_cuda_init_monitor();
    ws_cuda_init_digests();
    for (auto &[limit, value] : l2_limits)
        if (ws_cuda_has_persisting_l2())
            cudaDeviceGetLimit(&value, limit);
    bool ok = ws_cuda_synchronize_stream(error);
    initialized_device = ok ? device_index : -1;
    return ok;
}

static void attach_thread() {
    cudaSetDevice(device_index);
}

static const ws_backend cuda_backend = {
    .allocate_memory = ws_cuda_allocate_memory,
    .free_memory = free_memory,
    .copy_memory = ws_cuda_copy_memory,
    .enqueue_copy = ws_cuda_enqueue_copy,
    .set_memory = set_memory,
    .synchronize_stream = ws_cuda_synchronize_stream,
    .synchronize_device = synchronize_device,
    .fill_buffer = ws_cuda_fill_buffer,
    .compare_elements = ws_cuda_compare_elements,
    .convert_elements = ws_cuda_convert_elements,
    .find_nan = ws_cuda_find_nan,
    .enqueue_digests = ws_cuda_enqueue_digests,
    .read_digests = ws_cuda_read_digests,
    .compute_sketch = ws_cuda_compute_sketch,
    .run_oracle = run_oracle,
    .create_context = create_context,
    .attach_thread = attach_thread,
    .get_stream = ws_cuda_get_stream,
    .invert_bits = ws_cuda_invert_bits,
    .get_l2_bytes = get_l2_bytes,
    .has_memory_checker = has_memory_checker,
    .restore_cache_policy = restore_cache_policy,
    .measure_time = ws_cuda_measure_time,
    .set_profiler_range = set_profiler_range,
    .record_state = ws_cuda_record_state,
    .read_power_state = ws_cuda_read_power_state,
    .query_device = ws_cuda_query_device,
    .measure_ceilings = ws_cuda_measure_ceilings,
    .identify_device = ws_cuda_identify_device,
};

// Classifies a failed cudaGetDeviceCount. Without a driver, the runtime returns
// cudaErrorInsufficientDriver, and the driver version is 0. Every error other than a missing driver
// or device is WS_GPU_FAULT.
static ws_gpu_status classify_driver_status(cudaError_t status, ws_error *error) {
    int driver_version = 0;
    cudaDriverGetVersion(&driver_version);
    if (status == cudaErrorStubLibrary ||
        (status == cudaErrorInsufficientDriver && driver_version == 0)) {
        ws_set_error(error, "no NVIDIA driver is installed");
        return WS_GPU_ABSENT;
    }
    if (status == cudaSuccess || status == cudaErrorNoDevice) {
        check_status(cudaErrorNoDevice, error);
        return WS_GPU_ABSENT;
    }
    if (status == cudaErrorInsufficientDriver)
        ws_set_error(
            error, "the driver supports CUDA %d.%d, but this build needs %d, so update the driver",
            driver_version / 1000, driver_version % 1000 / 10, CUDART_VERSION / 1000);
    else
        ws_set_error(error, "the NVIDIA driver reports error %d: %s (%s)", (int)status,
                     cudaGetErrorString(status), cudaGetErrorName(status));
    ws_set_error(error, "%s; --scope host measures only the CPU", error->text);
    return WS_GPU_FAULT;
}

ws_gpu_status ws_find_gpu(int device, const ws_backend **backend, ws_error *error) {
    int device_count = 0;
    cudaError_t status = cudaGetDeviceCount(&device_count);
    if (status != cudaSuccess || device_count == 0)
        return classify_driver_status(status, error);
    if (device >= device_count) {
        ws_set_error(error, "there is no device %d; --device must be from 0 to %d", device,
                     device_count - 1);
        return WS_GPU_INVALID_INDEX;
    }
    device_index = device;
    *backend = &cuda_backend;
    return WS_GPU_READY;
}
