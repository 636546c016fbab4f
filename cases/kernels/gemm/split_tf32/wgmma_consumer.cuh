// The consumer warpgroups of the wgmma kernel. Each warp splits its rows of A in registers. With
// sliced-K, the warpgroups take alternate stages.
#ifndef CASES_KERNELS_GEMM_SPLIT_TF32_WGMMA_CONSUMER_CUH
#define CASES_KERNELS_GEMM_SPLIT_TF32_WGMMA_CONSUMER_CUH

#include "cases/kernels/gemm/split_tf32/epilogue.cuh"
#include "cases/kernels/gemm/split_tf32/splitter.cuh"
#include "cases/kernels/gemm/split_tf32/wgmma_pipeline.cuh"

#if WS_ARCH_SM90A

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

// Lane 4 g + t has rows g and g + 8 of its warp's 16, and columns 2 t and 2 t + 1 of every 8.
template <ws_tf32_tile TILE>
struct ws_tf32_consumer {
    static constexpr int STEPS = TILE.k / 8, PART_FLOATS = ws_tf32_pipeline<TILE>::PART_FLOATS,
                         THREADS = TILE.get_consumer_count();
    // After this many k elements, the accumulators are added to the outputs in shared memory.
    static constexpr int FLUSH_K = 512 * TILE.warps_k;

    const ws_tf32_params &params;
    ws_tf32_pipeline<TILE> pipeline;
    float accumulators[TILE.n / 2];

    // With sliced-K, the rows of the second k-slice follow those of the first.
    static __device__ int get_row() {
        return int(threadIdx.x / WS_WARP_SIZE * 16 + threadIdx.x % WS_WARP_SIZE / 4);
    }

    // Loads the registers of each m64k8 fragment of A.
    __device__ void load_a(int a_offset, float (&a)[STEPS][4]) const {
        ws_dispatch_layout(params.a, [&](auto layout) {
            constexpr auto get_offset = ws_get_stage_offset<TILE, TILE.m, decltype(layout)::value>;
#pragma unroll
            for (int i = 0; i < 4 * STEPS; i++)
                a[i / 4][i % 4] = ws_load_from_stage(pipeline.get_a() + a_offset,
                                                     get_offset(i % 2 * 8, i / 2 * 4));
        });
    }

    __device__ void multiply_fp64(int a_offset) {
        float a[STEPS][4],
            b_scale = pipeline.get_state().is_b_in_range ? 1 / WS_TF32_OPERAND_SCALE : 1;
        load_a(a_offset, a);
        auto lane = int(threadIdx.x % WS_WARP_SIZE);
#pragma unroll
        for (int j = 0; j < TILE.n / 8; j++) {
            double sums[4] = {};
#pragma unroll
            for (int k = 0; k < TILE.k; k += 4) {
                const float *b =
                    pipeline.get_b() + 8 * j * TILE.k + ws_get_part_offset(lane / 4, k + lane % 4);
                ws_mma_m16n8k4_f64(sums, a[k / 8][k % 8 / 2], a[k / 8][k % 8 / 2 + 1],
                                   (b[0] + b[PART_FLOATS]) * b_scale);
            }
            for (int i = 0; i < 4; i++)
                accumulators[4 * j + i] += (float)sums[i];
        }
    }

    // A warp whose elements are out of range still issues wgmma, but discards the sums.
    __device__ void multiply_stage(int a_offset, int remaining_k) {
        float values[STEPS][4], sums[TILE.n / 2];
        uint32_t a[2][STEPS][4]; // [is low]
        ws_tf32_splitter splitter;
        auto split_steps = [&](int first_step) {
#pragma unroll
            for (int i = 4 * first_step; i < 4 * first_step + 8; i++) {
                uint32_t &high = a[0][i / 4][i % 4], &low = a[1][i / 4][i % 4];
                splitter.split(values[i / 4][i % 4], high, low);
                asm volatile("" : "+r"(low)); // or the split would move between two wgmma
            }
        };
        uint64_t b = ws_make_wgmma_descriptor(ws_cvta_to_shared(pipeline.get_b()),
                                              8 * sizeof(float) * TILE.k);
        auto issue_steps = [&](int first_step) { // 16 elements of k
            ws_wgmma_fence();
#pragma unroll
            for (int index = 0; index < 6; index++) { // low x high, high x low, high x high
                int step = first_step + index % 2,
                    b_floats = (index / 2 == 1 ? PART_FLOATS : 0) + 8 * step;
                ws_wgmma_mma_async_tf32(sums, a[index < 2][step], b + b_floats / 4, index > 0);
            }
            ws_wgmma_commit_group();
        };
        ws_mbarrier_wait_parity(ws_cvta_to_shared(&pipeline.get_state().split), pipeline.phase);
        load_a(a_offset, values);
        bool is_in_range = pipeline.get_state().is_b_in_range;
        auto add_sums = [&] {
            ws_wgmma_wait_group(sums);
#pragma unroll
            for (int i = 0; i < TILE.n / 2; i++)
                if (is_in_range)
                    accumulators[i] += WS_TF32_SUM_SCALE * sums[i];
        };
        split_steps(0);
        issue_steps(0);
        split_steps(2);
        is_in_range = __all_sync(WS_FULL_MASK, is_in_range && splitter.is_in_range());
        add_sums();
        if (remaining_k > TILE.k / 2) {
            issue_steps(2);
            add_sums();
        }
        if (!is_in_range)
            multiply_fp64(a_offset);
        ws_mbarrier_arrive_warp(ws_cvta_to_shared(&pipeline.get_state().empty));
    }

    __device__ void flush_accumulators(float *outputs, bool is_first) const {
        constexpr ws_tf32_tile tile = TILE;
        outputs += tile.get_row_offset(get_row()) + threadIdx.x % 4 * 2;
        if (is_first) // the previous tile's epilogue has read `outputs`
            ws_bar_sync(WS_TF32_CONSUMER_BARRIER, THREADS);
#pragma unroll
        for (int i = 0; i < TILE.n / 4; i++) {
            auto *pair = (float2 *)(outputs + tile.get_row_offset(i % 2 * 8) + i / 2 * 8);
            float2 sum = is_first ? float2{} : *pair;
            *pair = {sum.x + accumulators[2 * i], sum.y + accumulators[2 * i + 1]};
        }
    }

    __device__ void run() {
        float *outputs = pipeline.shared + TILE.stage_count * pipeline.STAGE_FLOATS;
        int k_slice = __shfl_sync(WS_FULL_MASK, get_row() / TILE.m, 0);
        for (unsigned index = blockIdx.x; index < params.work_count; index += gridDim.x) {
            ws_tf32_work work = params.get_work<TILE>(index);
            int a_offset = ws_get_shifted_offset<TILE, TILE.m>(
                params.a, work.entry, get_row() % TILE.m, int(threadIdx.x % 4));
#pragma unroll 1
            for (int first_k = 0; first_k < work.k_count; first_k += FLUSH_K) {
                for (float &accumulator : accumulators)
                    accumulator = 0;
#pragma unroll 1
                for (int remaining_k = min(work.k_count - first_k, FLUSH_K); remaining_k > 0;
                     remaining_k -= TILE.k, pipeline.advance())
                    if (TILE.warps_k == 1 || pipeline.stage % TILE.warps_k == k_slice)
                        multiply_stage(a_offset, remaining_k);
                flush_accumulators(outputs, first_k == 0);
            }
            ws_bar_sync(WS_TF32_CONSUMER_BARRIER, THREADS);
            ws_store_tf32_tile<TILE>(params, work, outputs);
        }
    }
};

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
#endif
