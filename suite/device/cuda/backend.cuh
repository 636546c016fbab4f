// Internal functions of the CUDA backend. They leave errors in the CUDA runtime, and
// ws_cuda_synchronize_stream reports them.
#ifndef WS_DEVICE_CUDA_BACKEND_CUH
#define WS_DEVICE_CUDA_BACKEND_CUH

#include "device/backend.h"
#include "device/cuda/nvml.h"

#include <cuda_runtime.h>

// backend.cu
int ws_cuda_get_attribute(cudaDeviceAttr attribute);
void *ws_cuda_allocate_memory(ws_memory_kind kind, size_t bytes);
cudaStream_t ws_cuda_get_stream(int index);
void ws_cuda_enqueue_copy(void *destination, const void *source, size_t bytes);
[[nodiscard]] bool ws_cuda_synchronize_stream(ws_error *error);
bool ws_cuda_has_persisting_l2();

// host_memory.cu
cudaError_t ws_cuda_allocate_pinned_memory(void **memory, size_t bytes);
void ws_cuda_free_pinned_memory(void *memory);
void ws_cuda_copy_memory(void *destination, const void *source, size_t bytes);

// elements.cu
void ws_cuda_fill_buffer(const ws_fill_request *request);
ws_error_stats ws_cuda_compare_elements(const ws_element_comparison *comparison);
void ws_cuda_convert_elements(ws_type type, const void *values, int64_t element_count,
                              ws_truth *expected);
int64_t ws_cuda_find_nan(ws_type type, const void *values, int64_t element_count);
ws_sketch ws_cuda_compute_sketch(ws_type type, const void *values, int64_t element_count);
void ws_cuda_invert_bits(void *data, size_t bytes);

// digest.cu
void ws_cuda_init_digests();
void ws_cuda_enqueue_digests(const ws_memory_region_list *regions, int first_slot);
void ws_cuda_read_digests(uint64_t *digests, int slot_count);

// timer.cu
void ws_cuda_init_timer();
ws_timing_result ws_cuda_measure_time(const ws_timing_request *request);
void ws_cuda_launch_spin(long long cycles);

// monitor.cu
void ws_cuda_init_monitor();
void ws_cuda_record_state(ws_scope scope, json_t *line);
ws_power_state ws_cuda_read_power_state(bool includes_clock);

// bandwidth_probe.cu: each accesses every 16-byte word once, at peak bandwidth.
void ws_cuda_launch_read_probe(const void *source, size_t bytes);
void ws_cuda_launch_write_probe(void *destination, size_t bytes);

// arithmetic_probe.cu: each launches a compute-bound kernel, and returns its flop count.
double ws_cuda_launch_fp32_probe();
double ws_cuda_launch_tensor_probe(ws_type operand_type); // F16, BF16, F8_E4M3 or I8
bool ws_cuda_has_tensor_probe(ws_type operand_type);      // the loaded code has a native MMA for it

// ceilings.cu
[[nodiscard]] json_t *ws_cuda_measure_ceilings(ws_error *error);
json_t *ws_cuda_probe_pcie(); // returns samples.jsonl's "pcie"; nullptr if out of memory

// properties.cu
json_t *ws_cuda_query_device();
json_t *ws_cuda_identify_device(int device);
const ws_nvml *ws_cuda_get_nvml(); // the first call opens NVML

// Returns nullptr if the driver is too old.
template <typename Function>
static Function *ws_cuda_find_driver_function(const char *name) {
    constexpr unsigned API_VERSION = 12050; // the first with cuCtxRecordEvent
    void *function = nullptr;
    cudaDriverEntryPointQueryResult result;
    int driver_version = 0;
    cudaDriverGetVersion(&driver_version);
    if (driver_version >= (int)API_VERSION)
        cudaGetDriverEntryPointByVersion(name, &function, API_VERSION, cudaEnableDefault, &result);
    return (Function *)function;
}

// Reduces `value` across the warp, and atomically adds the sum to `*total`.
template <typename Number>
static __device__ void ws_add_warp_sum(Number *total, Number value) {
    for (int lane_offset = 16; lane_offset > 0; lane_offset /= 2)
        value += __shfl_down_sync(~0U, value, lane_offset);
    if (threadIdx.x % 32 == 0 && value != 0)
        atomicAdd(total, value);
}

static __device__ inline unsigned long long ws_read_global_timer_ns() {
    unsigned long long now_ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns));
    return now_ns;
}

// Spins until %globaltimer is at least `time_ns`, and returns its value.
static __device__ inline unsigned long long ws_wait_for_timer_tick(unsigned long long time_ns) {
    unsigned long long now_ns = ws_read_global_timer_ns();
    while (now_ns < time_ns)
        now_ns = ws_read_global_timer_ns();
    return now_ns;
}

#endif
