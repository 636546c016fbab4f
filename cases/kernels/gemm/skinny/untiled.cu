// The untiled GEMM: 2^log_lanes threads compute each output directly from global memory. Its code
// is small, which decides the time of a tiny problem with a cold L2, and unaligned rows cost
// nothing extra.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/call_overlap.h"
#include "cases/kernels/gemm/kernel.h"
#include "cases/kernels/gemm/split_k.h"

#include <math.h>
#include <stdio.h>

constexpr int THREADS = 256, LOADS = 8;

typedef struct {
    unsigned output_count, n; // m * n is below 2^31
    int k, slice_k, log_lanes;
    int64_t slice_stride;
} untiled_params;

WS_DEVICE float load_value(const float *source, const float *) {
    return __ldg(source);
}

WS_DEVICE float load_value(const uint8_t *source, const float *codebook) {
    return __ldg(codebook + __ldg(source));
}

// A thread loads LOADS k elements per batch. blockIdx.y is the split-K slice.
template <typename Element>
static __global__ void __launch_bounds__(THREADS)
    untiled_gemm_kernel(untiled_params params, ws_gemm_operand a, ws_gemm_operand b, float *c) {
    __shared__ float warp_sums[THREADS / WS_WARP_SIZE];
    auto [output_count, n, k, slice_k, log_lanes, slice_stride] = params;
    int first_k = (int)blockIdx.y * slice_k;
    ws_griddepcontrol_launch_dependents();
    ws_griddepcontrol_wait();
    int lane_count = 1 << log_lanes, lane = (int)threadIdx.x & (lane_count - 1);
    unsigned output = blockIdx.x * (THREADS >> log_lanes) + (threadIdx.x >> log_lanes);
    const auto *a_address = (const Element *)a.elements + int64_t{output / n} * k + first_k + lane;
    const auto *b_address =
        (const Element *)b.elements + (int64_t{first_k} + lane) * n + output % n;
    double thread_sum = 0; // in FP32, equal terms would all round in the same direction
#pragma unroll 1
    for (int remaining_k = output < output_count ? min(k - first_k, slice_k) - lane : 0;
         remaining_k > 0;) {
        float a_values[LOADS], b_values[LOADS], batch_sum = 0;
        for (int i = 0; i < LOADS; i++, remaining_k -= lane_count, a_address += lane_count,
                 b_address += int64_t{lane_count} * n) {
            a_values[i] = remaining_k > 0 ? load_value(a_address, a.codebook) : 0;
            b_values[i] = remaining_k > 0 ? load_value(b_address, b.codebook) : 0;
        }
        for (int i = 0; i < LOADS; i++)
            batch_sum += a_values[i] * b_values[i];
        thread_sum += batch_sum;
    }
    auto sum = (float)thread_sum;
#pragma unroll 1
    for (int distance = min(lane_count, WS_WARP_SIZE) / 2; distance; distance /= 2)
        sum += __shfl_xor_sync(WS_FULL_MASK, sum, distance);
    if (lane_count > WS_WARP_SIZE) {
        if (lane % WS_WARP_SIZE == 0)
            warp_sums[threadIdx.x / WS_WARP_SIZE] = sum;
        __syncthreads();
#pragma unroll 1
        for (int warp = 1; lane == 0 && warp < lane_count / WS_WARP_SIZE; warp++)
            sum += warp_sums[threadIdx.x / WS_WARP_SIZE + warp];
    }
    if (lane == 0 && output < output_count)
        c[blockIdx.y * slice_stride + output] = sum;
}

struct untiled_plan {
    untiled_params params;
    ws_split_k_plan split_k;
    bool overlaps_calls;
};

// The sectors that a warp's load touches in A and in B.
static double count_sectors(ws_gemm_shape shape, int log_lanes) {
    constexpr double SECTOR_FLOATS = 8;
    double lanes = fmin(1 << log_lanes, WS_WARP_SIZE), outputs = WS_WARP_SIZE / lanes,
           n = (double)shape.n;
    return ceil(outputs / n) * ceil(lanes / SECTOR_FLOATS) +
           fmin(lanes * ceil(fmin(outputs, n) / SECTOR_FLOATS), ceil(lanes * n / SECTOR_FLOATS));
}

// Nothing is reused, so the kernel suits only a single column, a few outputs or a tiny problem.
static void offer_candidates(const ws_gemm_problem *problem, ws_candidate_list *list) {
    ws_gemm_shape shape = problem->shape;
    int64_t output_count = shape.m * shape.n;
    if (shape.n > 1 && output_count > 64 && ws_gemm_flops(shape) > 2e7)
        return;
    for (int log_lanes = 0; 1 << log_lanes <= THREADS && (!log_lanes || 1 << log_lanes <= shape.k);
         log_lanes++) {
        ws_split_k_options options = {shape, ws_ceil_div(output_count, THREADS >> log_lanes),
                                      2048 / THREADS, ws_ceil_div(shape.k, LOADS << log_lanes),
                                      WS_MAX_ACCUMULATED_TERMS};
        for (int slice_count : ws_list_slice_counts(list, options)) {
            auto batch_count = (double)ws_ceil_div(options.k_tiles, slice_count);
            ws_kernel_work work = {.memory_bytes = ws_gemm_count_bytes(shape, sizeof(float)),
                                   .block_count = (double)options.block_count * slice_count,
                                   .blocks_per_sm = options.blocks_per_sm,
                                   .serial_loads = batch_count};
            // Most sectors are in L1, which delivers twice as many bytes as L2.
            work.load_bytes = work.block_count * THREADS / WS_WARP_SIZE * batch_count * LOADS *
                              count_sectors(shape, log_lanes) * 32 / 2;
            ws_add_instructions(&work, THREADS, 60 + 5 * log_lanes + batch_count * LOADS * 8);
            ws_offer_candidate(list,
                               {nullptr,
                                {log_lanes, slice_count},
                                ws_estimate_ns(list, work) +
                                    ws_split_k_estimate_ns(list, slice_count, output_count)},
                               "untiled:%d-k%d", 1 << log_lanes, slice_count);
        }
    }
}

static bool create_plan(ws_kernel_context context, const ws_gemm_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    auto [m, n, k] = problem->shape;
    int log_lanes = candidate->parameters[0], slice_count = candidate->parameters[1];
    int64_t slice_k = min(ws_round_up(ws_ceil_div(k, slice_count), LOADS << log_lanes), k);
    auto *plan = (untiled_plan *)ws_allocate_host(context, sizeof(untiled_plan));
    if (!plan || !ws_split_k_create_plan(context, slice_count, m * n, &plan->split_k))
        return false;
    plan->params = {(unsigned)(m * n), (unsigned)n, (int)k,
                    (int)slice_k,      log_lanes,   plan->split_k.slice_stride};
    plan->overlaps_calls = ws_gemm_overlaps_calls(context);
    kernel_plan->state = plan;
    snprintf(context.variant, WS_MAX_VARIANT_BYTES,
             "untiled FP32 GEMM, %d-thread reduction, split-K %d", 1 << log_lanes, slice_count);
    return true;
}

static void enqueue_gemm(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c, void *,
                         cudaStream_t stream) {
    const auto *plan = (const untiled_plan *)state;
    const ws_split_k_plan *split_k = &plan->split_k;
    dim3 grid((unsigned)ws_ceil_div(split_k->output_count, THREADS >> plan->params.log_lanes),
              split_k->slice_count);
    auto *kernel = a.codebook ? untiled_gemm_kernel<uint8_t> : untiled_gemm_kernel<float>;
    ws_launch_kernel(kernel, {grid, THREADS, 0, stream}, plan->overlaps_calls, plan->params, a, b,
                     split_k->partials ? split_k->partials : c);
    ws_split_k_enqueue_reduction(split_k, c, stream);
}

const ws_gemm_kernel ws_untiled_kernel = {0, offer_candidates, create_plan, enqueue_gemm};
