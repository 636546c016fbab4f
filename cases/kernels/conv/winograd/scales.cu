// Estimates the operands' magnitudes at each k from a sample, which avoids a full pass over both.
#include "cases/kernels/conv/winograd/scales.cuh"

enum { THREADS = 128, THREAD_SAMPLES = 4 };

#if WS_ARCH_SM80

// The bits of |value|, which order like the magnitudes, or 0 if `value` is not finite.
WS_DEVICE unsigned get_finite_magnitude_bits(float value) {
    return isfinite(value) ? __float_as_uint(fabsf(value)) : 0;
}

// SplitMix64's output number `index`.
WS_DEVICE uint64_t hash_index(uint64_t index) {
    uint64_t hash = (index + 1) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9U;
    hash = (hash ^ hash >> 27) * 0x94d049bb133111ebU;
    return hash ^ hash >> 31;
}

WS_DEVICE unsigned sample_max_bits(const ws_tiled_tensor &tensor, const float *planes) {
    unsigned plane_area = tensor.y.size * tensor.x.size, max_bits = 0;
    // Each thread samples its own range of outer indices. All blocks use the same random numbers,
    // so they access the same memory pages.
    uint64_t random = hash_index(threadIdx.x);
    int64_t outer =
        (int64_t{threadIdx.x} * tensor.outer_count + __umulhi(random >> 32, tensor.outer_count)) /
        THREADS;
    unsigned first_pixel = __umulhi((unsigned)random, plane_area);
#pragma unroll
    for (int i = 0; i < THREAD_SAMPLES; i++)
        max_bits = max(max_bits,
                       get_finite_magnitude_bits(
                           planes[outer * tensor.outer_stride + (first_pixel + i) % plane_area]));
    return max_bits;
}

#endif

// A block samples one k of one operand.
static __global__ void __launch_bounds__(THREADS)
    sample_exponents_kernel(const __grid_constant__ ws_winograd_params params) {
#if WS_ARCH_SM80
    __shared__ int3 warp_stats[THREADS / WS_WARP_SIZE]; // maximum, sum and count of the exponents
    ws_griddepcontrol_launch_dependents();
    const ws_tiled_tensor &tensor = params.tensors[blockIdx.x % 2];
    const float *planes = tensor.values + blockIdx.x / 2 * tensor.k_stride;
    unsigned max_bits = sample_max_bits(tensor, planes);
    ws_clear_counters(params);
    int exponent = max_bits ? ilogbf(__uint_as_float(max_bits)) + 1 : WS_NO_EXPONENT;
    int3 stats = {__reduce_max_sync(WS_FULL_MASK, exponent),
                  __reduce_add_sync(WS_FULL_MASK, max_bits ? exponent : 0),
                  __reduce_add_sync(WS_FULL_MASK, int{max_bits != 0})};
    if (threadIdx.x % WS_WARP_SIZE == 0)
        warp_stats[threadIdx.x / WS_WARP_SIZE] = stats;
    __syncthreads();
    int3 total = {WS_NO_EXPONENT};
    for (int3 other : warp_stats)
        total = {max(total.x, other.x), total.y + other.y, total.z + other.z};
    if (threadIdx.x == 0)
        params.sample_exponents[blockIdx.x] = {(short)total.x,
                                               short(total.z ? total.y / total.z : total.x)};
#endif
}

// This is a normal launch, which starts after all earlier work has completed. The next kernel may
// therefore read the operands before its griddepcontrol.wait.
void ws_winograd_enqueue_sampling(const ws_winograd_params &params, cudaStream_t stream) {
    sample_exponents_kernel<<<2 * params.tensors[CONV_FIRST].k_count, THREADS, 0, stream>>>(params);
}
