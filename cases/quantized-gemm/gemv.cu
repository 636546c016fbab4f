// B is loaded from global memory directly into registers, in chunks of 16 codes. A block covers a
// few chunks of columns, and its remaining parallelism is over slices of k.
#include "cases/quantized-gemm/gemv.h"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/vector.cuh"
#include "cases/kernels/gemm/split_k.h"
#include "cases/quantized-gemm/lookup_table.cuh"

#include <stdio.h>

constexpr int THREADS = 256, BLOCKS_PER_SM = 2;
constexpr int STAGES = 6; // loads in flight per thread
constexpr int CHUNK_SIZE = 16, VECTORS_PER_CHUNK = CHUNK_SIZE / 4;

typedef struct {
    int n, k;
    int log_chunks; // log2 of a block's width in chunks
    int slice_k;    // k elements per split-K slice
    int64_t slice_stride;
} gemv_params;

static __device__ __forceinline__ uint4 load_chunk(const uint8_t *source) {
#if __CUDA_ARCH__ >= 800
    uint4 codes;
    asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(codes.x), "=r"(codes.y), "=r"(codes.z), "=r"(codes.w)
                 : "l"(source));
    return codes;
#else
    return __ldg((const uint4 *)source);
#endif
}

static __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    quantized_gemv_kernel(gemv_params params, ws_gemm_operand a, ws_gemm_operand b, float *c) {
    static_assert(THREADS == QUANTIZED_CODES, "each thread loads one codebook entry");
    __shared__ union {
        ws_codebook_table table;
        float4 partials[THREADS * CHUNK_SIZE / 4];
    } shared;
    __shared__ float a_table[QUANTIZED_CODES];
    int chunk_count = 1 << params.log_chunks, k_slices = THREADS >> params.log_chunks,
        log_k_slices = __ffs(k_slices) - 1;
    int64_t block_column = int64_t{blockIdx.x} * chunk_count * CHUNK_SIZE;
    int64_t column = block_column + int64_t{threadIdx.x & (chunk_count - 1)} * CHUNK_SIZE;
    int64_t k_begin = int64_t{blockIdx.y} * params.slice_k + (threadIdx.x >> params.log_chunks);
    int64_t k_end = min(int64_t{blockIdx.y + 1} * params.slice_k, int64_t{params.k});
    int thread_k = column < params.n ? (int)(k_end - k_begin + k_slices - 1) >> log_k_slices : 0;

    const uint8_t *next_a = (const uint8_t *)a.elements + k_begin;
    const uint8_t *next_b = (const uint8_t *)b.elements + k_begin * params.n + column;
    uint4 b_codes[STAGES] = {};
    unsigned a_codes[STAGES] = {};
    auto load_stage = [&](int stage, int iteration) {
        if (iteration < thread_k) {
            b_codes[stage] = load_chunk(next_b);
            a_codes[stage] = __ldg(next_a);
        }
        next_a += k_slices;
        next_b += int64_t{k_slices} * params.n;
    };
    float a_entry = a.codebook[threadIdx.x], b_entry = b.codebook[threadIdx.x];
#pragma unroll
    for (int stage = 0; stage < STAGES; stage++)
        load_stage(stage, stage);
    ws_griddepcontrol_launch_dependents();
    shared.table.store_entry(__float_as_uint(b_entry));
    a_table[threadIdx.x] = a_entry;
    __syncthreads();

    float accumulators[CHUNK_SIZE] = {};
    for (int iteration = 0; iteration < thread_k;) {
#pragma unroll
        for (int stage = 0; stage < STAGES; stage++, iteration++) {
            if (iteration >= thread_k)
                break;
            float a_value = a_table[a_codes[stage]];
            unsigned codes[] = {b_codes[stage].x, b_codes[stage].y, b_codes[stage].z,
                                b_codes[stage].w};
            for (int i = 0; i < CHUNK_SIZE; i++)
                accumulators[i] +=
                    a_value * __uint_as_float(shared.table.look_up_entry(codes[i / 4], i % 4));
            load_stage(stage, iteration + STAGES);
        }
    }

    // The order of each thread's float4 stores is swizzled, to avoid bank conflicts.
    auto get_swizzle = [&](unsigned thread) {
        return (thread & (chunk_count - 1)) / 2 % VECTORS_PER_CHUNK;
    };
    __syncthreads();
    for (int i = 0; i < CHUNK_SIZE; i += 4)
        shared.partials[threadIdx.x * VECTORS_PER_CHUNK + (i / 4 ^ get_swizzle(threadIdx.x))] = {
            accumulators[i], accumulators[i + 1], accumulators[i + 2], accumulators[i + 3]};
    __syncthreads();
    ws_reduce_slices(shared.partials, chunk_count * CHUNK_SIZE / 4, log_k_slices);
    if (threadIdx.x < chunk_count * CHUNK_SIZE / 4 &&
        block_column + 4 * int64_t{threadIdx.x} < params.n)
        ((float4 *)(c + blockIdx.y * params.slice_stride + block_column))[threadIdx.x] =
            shared.partials[threadIdx.x ^ get_swizzle(threadIdx.x / VECTORS_PER_CHUNK)];
}

struct quantized_gemv_plan {
    gemv_params params;
    unsigned tile_count;
    ws_split_k_plan split_k;
};

// A block covers up to 256 columns.
static void offer_candidates(const ws_gemm_problem *problem, ws_candidate_list *list) {
    ws_gemm_shape shape = problem->shape;
    if (shape.m > 1 || shape.n % CHUNK_SIZE || shape.k < 64 || shape.k > 1 << 30)
        return;
    for (int log_chunks = 0; log_chunks <= 4 && CHUNK_SIZE << log_chunks < 2 * shape.n;
         log_chunks++) {
        ws_split_k_options options = {shape, ws_ceil_div(shape.n, CHUNK_SIZE << log_chunks),
                                      BLOCKS_PER_SM, ws_ceil_div(shape.k, THREADS >> log_chunks),
                                      WS_MAX_ACCUMULATED_TERMS};
        for (int slice_count : ws_list_slice_counts(list, options)) {
            auto thread_k = (double)ws_ceil_div(options.k_tiles, slice_count);
            double bytes = ws_gemm_count_bytes(shape, 1);
            ws_kernel_work work = {.memory_bytes = bytes,
                                   .load_bytes = bytes * (1 + 2.0 / (1 << log_chunks)),
                                   .block_count = (double)options.block_count * slice_count,
                                   .blocks_per_sm = BLOCKS_PER_SM,
                                   .serial_loads = 1 + thread_k / STAGES};
            ws_add_instructions(&work, THREADS, 200 + 4 * CHUNK_SIZE * thread_k);
            ws_offer_candidate(
                list,
                {nullptr,
                 {log_chunks, slice_count},
                 ws_estimate_ns(list, work) + ws_split_k_estimate_ns(list, slice_count, shape.n)},
                "gemv:%d-k%d", CHUNK_SIZE << log_chunks, slice_count);
        }
    }
}

static bool create_plan(ws_kernel_context context, const ws_gemm_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    ws_gemm_shape shape = problem->shape;
    int log_chunks = candidate->parameters[0], slice_count = candidate->parameters[1];
    auto *plan = (quantized_gemv_plan *)ws_allocate_host(context, sizeof(quantized_gemv_plan));
    if (!plan || !ws_split_k_create_plan(context, slice_count, shape.n, &plan->split_k))
        return false;
    int64_t slice_k = ws_round_up(ws_ceil_div(shape.k, slice_count), THREADS >> log_chunks);
    plan->params = {(int)shape.n, (int)shape.k, log_chunks, (int)slice_k,
                    plan->split_k.slice_stride};
    plan->tile_count = (unsigned)ws_ceil_div(shape.n, CHUNK_SIZE << log_chunks);
    kernel_plan->state = plan;
    snprintf(context.variant, WS_MAX_VARIANT_BYTES, "FP32 GEMV, %d columns per block, split-K %d",
             CHUNK_SIZE << log_chunks, slice_count);
    return true;
}

static void enqueue_gemm(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c, void *,
                         cudaStream_t stream) {
    const auto *plan = (const quantized_gemv_plan *)state;
    const ws_split_k_plan *split_k = &plan->split_k;
    quantized_gemv_kernel<<<dim3(plan->tile_count, split_k->slice_count), THREADS, 0, stream>>>(
        plan->params, a, b, split_k->partials ? split_k->partials : c);
    ws_split_k_enqueue_reduction(split_k, c, stream);
}

const ws_gemm_kernel ws_quantized_gemv_kernel = {0, offer_candidates, create_plan, enqueue_gemm};
