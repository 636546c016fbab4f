// The pack kernel, which scales and splits both operands in one launch. A cluster keeps a strip of
// 16 rows in registers while it finds their maximum magnitudes, so a split-K slice of up to 8,192 k
// elements is read only once.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_PACK_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_PACK_CUH

#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/gemm/split_fp16/low_scale.cuh"
#include "cases/kernels/gemm/split_fp16/pack_fragment.cuh"
#include "cases/kernels/gemm/split_fp16/peaks.cuh"
#include "cases/kernels/gemm/split_fp16/split.cuh"
#include "cases/kernels/gemm/split_fp16/support.cuh"

#if WS_ARCH_SM80

WS_DEVICE void ws_warp_reduce_max_abs(float (&max_abs)[4]) {
#pragma unroll
    for (float &value : max_abs)
        for (int distance = WS_PACK_LANES_K / 2; distance; distance /= 2)
            value = ws_max_nan(value, __shfl_xor_sync(WS_FULL_MASK, value, distance));
}

// Only sm_90a code uses clusters. Elsewhere, plan.pack_cluster_size is 1.
#if WS_ARCH_SM90A
WS_DEVICE uint2 ws_get_cluster_index_and_rank() {
    return {__clusterIdx().x, __clusterRelativeBlockRank()};
}
#else
WS_DEVICE uint2 ws_get_cluster_index_and_rank() {
    return {blockIdx.x, 0};
}
#endif

// Replaces each lane's `max_abs` with the maxima of its four whole rows. Every warp writes its
// maxima to the shared memory of every block in the cluster.
template <bool IS_A, typename Reader>
WS_DEVICE void ws_cluster_reduce_max_abs(const ws_split_fp16_plan &plan, float (&max_abs)[4]) {
    __shared__ float4 warp_maxima[WS_STRIP_SIZE / 4][WS_MAX_PACK_CLUSTER_SIZE * WS_MAX_PACK_WARPS];
    int warp = threadIdx.x / WS_WARP_SIZE, lane_k = threadIdx.x % WS_PACK_LANES_K;
    float4 *row_maxima = warp_maxima[threadIdx.x % WS_WARP_SIZE / WS_PACK_LANES_K];
    float4 *warp_maximum =
        row_maxima + warp * plan.pack_cluster_size + ws_get_cluster_index_and_rank().y;
    for (float &value : max_abs)
        value = ws_receive_from_loading_lane<IS_A, Reader>(value);
    ws_warp_reduce_max_abs(max_abs);
    if (plan.pack_cluster_size == 1) {
        *warp_maximum = {max_abs[0], max_abs[1], max_abs[2], max_abs[3]};
        __syncthreads();
    } else {
#if WS_ARCH_SM90A
        __cluster_barrier_wait(); // every block has started
        if (lane_k < plan.pack_cluster_size)
            *(float4 *)__cluster_map_shared_rank(warp_maximum, lane_k) = {max_abs[0], max_abs[1],
                                                                          max_abs[2], max_abs[3]};
        ws_barrier_cluster_sync();
#endif
    }
#pragma unroll 2
    for (int i = lane_k; i < plan.pack_warp_count * plan.pack_cluster_size; i += WS_PACK_LANES_K) {
        float4 other = row_maxima[i];
        max_abs[0] = ws_max_nan(max_abs[0], other.x), max_abs[1] = ws_max_nan(max_abs[1], other.y);
        max_abs[2] = ws_max_nan(max_abs[2], other.z), max_abs[3] = ws_max_nan(max_abs[3], other.w);
    }
    ws_warp_reduce_max_abs(max_abs);
}

// A negative scale marks a row that is too small for one scale factor. This applies the second.
WS_DEVICE void ws_prescale_tiny_rows(const float (&scales)[4], ws_pack_fragment &fragment) {
    if (fminf(fminf(scales[0], scales[1]), fminf(scales[2], scales[3])) < 0)
#pragma unroll
        for (int i = 0; i < 32; i++)
            fragment[i / 8][i % 8] *= scales[i / 8] < 0 ? WS_TINY_ROW_PRESCALE : 1;
}

// blockIdx.y is the split-K slice, and blockIdx.z the batch entry.
WS_DEVICE int ws_get_pack_segment() {
    return int(blockIdx.z * gridDim.y + blockIdx.y);
}

// Adds a k-tile to its strip's support, unless it is zero.
WS_DEVICE void ws_record_support(unsigned *support, int k_tile, const half2 (&max_and_mean)[4],
                                 bool has_underflow) {
    float sum = 0;
    for (half2 statistics : max_and_mean)
        sum += __half2float(statistics.x + statistics.y);
    if (__any_sync(WS_FULL_MASK, sum != 0 || has_underflow))
        ws_extend_support(support, k_tile,
                          __all_sync(WS_FULL_MASK, isfinite(sum)) ? k_tile + 1 : WS_NOT_FINITE_END);
}

template <bool IS_A, typename Reader>
WS_DEVICE void ws_store_pack_fragment(const ws_split_fp16_plan &plan, const Reader &reader,
                                      int first_row, int k_tile, const float (&scales)[4],
                                      bool has_scaled_lows, ws_pack_fragment &fragment) {
    const ws_packed_operand &packed = IS_A ? plan.a : plan.b;
    unsigned lane_k = threadIdx.x % WS_PACK_LANES_K,
             lane_m = threadIdx.x % WS_WARP_SIZE / WS_PACK_LANES_K;
    // Prevents hoisting the addresses out of the loop, which would spill them.
    asm volatile("" : "+r"(lane_m), "+r"(first_row), "+r"(lane_k));
    int row = first_row + 4 * lane_m;
    char *packed_strip = ws_get_packed_row(packed, blockIdx.z * plan.k_tiles + k_tile, first_row);
    half2 max_and_mean[4];
    unsigned underflow_counts = 0; // a byte per row
#pragma unroll
    for (int i = 0; i < 32; i++)
        fragment[i / 8][i % 8] = ws_receive_from_loading_lane<IS_A, Reader>(fragment[i / 8][i % 8]);
    ws_prescale_tiny_rows(scales, fragment);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        // B's rows are permuted so that a thread's accumulators are four adjacent columns of C.
        char *destination =
            packed_strip +
            ws_get_swizzled_offset(IS_A ? 4 * lane_m + i : i / 2 * 8 + 2 * lane_m + i % 2, lane_k);
        alignas(16) uint32_t high[4], low[4];
        int underflow_count =
            ws_split_values(fragment[i], fabsf(scales[i]), has_scaled_lows, high, low);
        *(uint4 *)destination = *(uint4 *)high;
        *(uint4 *)(destination + WS_LOW_HALF_OFFSET) = *(uint4 *)low;
        max_and_mean[i] = ws_compute_max_and_mean(high);
        underflow_counts += underflow_count << 8 * i;
        asm volatile("" : "+r"(underflow_counts)); // or the four counts would spill
    }
    bool has_underflow = __any_sync(WS_FULL_MASK, underflow_counts);
    if (has_underflow) {
        for (int distance = WS_PACK_LANES_K / 2; distance; distance /= 2)
            underflow_counts += __shfl_xor_sync(WS_FULL_MASK, underflow_counts, distance);
        if (int count = int(uint64_t{underflow_counts} >> 8 * lane_k & 255))
            atomicAdd((int *)&ws_get_scale_info(packed, ws_get_pack_segment(), row + lane_k)
                          ->biased_underflow_count,
                      count);
    }
    if (!packed.row_statistics)
        return;
    ws_update_row_statistics(
        max_and_mean, ws_estimate_k_tile_density<IS_A>(plan, reader, row, k_tile), has_scaled_lows,
        ws_get_row_statistic(packed, ws_get_pack_segment(), row));
    if (has_scaled_lows)
        ws_record_support(ws_get_support(packed, ws_get_pack_segment(), first_row), k_tile,
                          max_and_mean, has_underflow);
}

WS_DEVICE int ws_get_cluster_warp(const ws_split_fp16_plan &plan) {
    return ws_get_cluster_index_and_rank().y * plan.pack_warp_count + ws_get_warp_index();
}

WS_DEVICE bool ws_is_first_cluster_warp() {
    return ws_get_cluster_index_and_rank().y == 0 && threadIdx.x < WS_WARP_SIZE;
}

// Returns the row of the strip whose scale and statistics this thread initializes, or -1.
WS_DEVICE int ws_get_initialized_row() {
    unsigned lane_k = threadIdx.x % WS_PACK_LANES_K;
    return ws_is_first_cluster_warp() && lane_k < 4
               ? int(threadIdx.x / WS_PACK_LANES_K * 4 + lane_k)
               : -1;
}

// Clears what the strip's warps update with atomics after ws_compute_strip_scales.
WS_DEVICE void ws_clear_strip_counters(const ws_packed_operand &packed, int first_row) {
    int row = ws_get_initialized_row(), segment = ws_get_pack_segment();
    if (row >= 0)
        ws_get_scale_info(packed, segment, first_row + row)->biased_underflow_count =
            WS_UNDERFLOW_COUNT_BIAS;
    if (row >= 0 && packed.row_statistics) {
        *ws_get_row_statistic(packed, segment, first_row + row) = 0;
        ws_get_support(packed, segment, first_row)[row % 2] = 0;
    }
}

WS_DEVICE void ws_update_max_abs(float (&max_abs)[4], const ws_pack_fragment &fragment) {
#pragma unroll
    for (int i = 0; i < 32; i++)
        max_abs[i / 8] = ws_max_nan(max_abs[i / 8], fabsf(fragment[i / 8][i % 8]));
}

// Computes the `scales` of a lane's rows from their maxima, and records them for the GEMM kernel.
WS_DEVICE void ws_compute_strip_scales(const ws_split_fp16_plan &plan,
                                       const ws_packed_operand &packed, int first_row,
                                       const float (&max_abs)[4], bool has_scaled_lows,
                                       float (&scales)[4]) {
    int row = ws_get_initialized_row(), segment = ws_get_pack_segment();
    ws_k_range k_tiles = ws_get_k_tile_range(plan, blockIdx.y);
    if (row >= 0 && packed.row_statistics && has_scaled_lows)
        atomicAdd(ws_get_row_statistic(packed, segment, first_row + row), WS_SCALED_LOWS_FLAG);
    if (ws_is_first_cluster_warp() && packed.row_statistics && !has_scaled_lows)
        ws_extend_support(ws_get_support(packed, segment, first_row), k_tiles.first, k_tiles.end);
    if (row >= 0) {
        float row_max_abs = row % 4 == 0   ? max_abs[0]
                            : row % 4 == 1 ? max_abs[1]
                            : row % 4 == 2 ? max_abs[2]
                                           : max_abs[3];
        ws_scale_info scale_info =
            ws_make_scale_info(row_max_abs, ws_get_scale_exponent(row_max_abs), 0);
        ws_scale_info *destination = ws_get_scale_info(packed, segment, first_row + row);
        *(float2 *)destination->inverse_scale = {scale_info.inverse_scale[0],
                                                 scale_info.inverse_scale[1]};
        destination->half_max_abs = scale_info.half_max_abs;
    }
    for (int i = 0; i < 4; i++)
        scales[i] = max_abs[i] < WS_MIN_SCALABLE_MAGNITUDE
                        ? -ws_get_scale_factor(max_abs[i] * WS_TINY_ROW_PRESCALE)
                        : ws_get_scale_factor(max_abs[i]);
}

template <bool IS_A, typename Reader>
WS_DEVICE void ws_pack_strip(const ws_split_fp16_plan &plan, const Reader &reader, int first_row,
                             ws_low_scale_selector &selector) {
    const ws_packed_operand &packed = IS_A ? plan.a : plan.b;
    int stride = plan.pack_cluster_size * plan.pack_warp_count;
    ws_k_range k_tiles = ws_get_k_tile_range(plan, blockIdx.y);
    ws_clear_strip_counters(packed, first_row);
    ws_pack_fragment fragment;
    float max_abs[4] = {}, scales[4];
    int k_tile = k_tiles.first + ws_get_cluster_warp(plan);
    auto load_fragment = [&] {
        ws_load_pack_fragment<IS_A>(reader, IS_A ? plan.m : plan.n, plan.k, first_row, k_tile,
                                    fragment);
    };
#pragma unroll 1
    for (; k_tile < k_tiles.end; k_tile += stride) {
        load_fragment();
        ws_update_max_abs(max_abs, fragment);
    }
    selector.finish_sample(plan);
    ws_cluster_reduce_max_abs<IS_A, Reader>(plan, max_abs);
    bool has_scaled_lows = selector.has_scaled_lows(plan);
    ws_compute_strip_scales(plan, packed, first_row, max_abs, has_scaled_lows, scales);
    // The second pass runs backwards: the last k-tile is still in registers, and those before it
    // may be in L2.
#pragma unroll 1
    for (k_tile -= stride; k_tile >= k_tiles.first;) {
        ws_store_pack_fragment<IS_A>(plan, reader, first_row, k_tile, scales, has_scaled_lows,
                                     fragment);
        if ((k_tile -= stride) < k_tiles.first)
            break;
        load_fragment();
    }
}

#endif

// Each cluster packs one strip; those of B come first.
template <typename A, typename B>
static __global__ void __launch_bounds__(WS_MAX_PACK_WARPS *WS_WARP_SIZE, 2)
    ws_split_fp16_pack_kernel(const __grid_constant__ ws_split_fp16_plan plan,
                              const __grid_constant__ A a, const __grid_constant__ B b) {
#if WS_ARCH_SM80
    ws_griddepcontrol_launch_dependents();
#if WS_ARCH_SM90A
    if (plan.pack_cluster_size > 1)
        __cluster_barrier_arrive_relaxed();
#endif
    int first_row = ws_get_cluster_index_and_rank().x * WS_STRIP_SIZE;
    __shared__ ws_low_scale_selector selector;
    selector.start_sample(plan, a, b);
    if (int b_rows = plan.b.padded_rows - plan.b.deferred_rows; first_row < b_rows)
        ws_pack_strip<false>(plan, b, first_row, selector);
    else
        ws_pack_strip<true>(plan, a, first_row - b_rows, selector);
#endif
}

template <typename A, typename B>
static void ws_split_fp16_enqueue_pack(const ws_split_fp16_plan *plan, A a, B b,
                                       cudaStream_t stream) {
    int strip_count = (plan->a.padded_rows + plan->b.padded_rows - plan->a.deferred_rows -
                       plan->b.deferred_rows) /
                      WS_STRIP_SIZE;
    cudaLaunchAttribute cluster = {
        .id = cudaLaunchAttributeClusterDimension,
        .val = {.clusterDim = {(unsigned)plan->pack_cluster_size, 1, 1}}};
    cudaLaunchConfig_t config = {dim3(strip_count * plan->pack_cluster_size, plan->split_k_slices,
                                      max((int)plan->problem.batch_count, 1)),
                                 dim3(plan->pack_warp_count * WS_WARP_SIZE),
                                 0,
                                 stream,
                                 &cluster,
                                 plan->pack_cluster_size > 1};
    cudaLaunchKernelEx(&config, ws_split_fp16_pack_kernel<A, B>, *plan, a, b);
}

#endif
