// The producer warpgroups of the wgmma kernel: the loaders and the splitters. They are separate
// because a proxy fence would wait for the copies that its thread has in flight.
#ifndef CASES_KERNELS_GEMM_SPLIT_TF32_WGMMA_PRODUCERS_CUH
#define CASES_KERNELS_GEMM_SPLIT_TF32_WGMMA_PRODUCERS_CUH

#include "cases/kernels/common/vector.cuh"
#include "cases/kernels/gemm/split_tf32/splitter.cuh"
#include "cases/kernels/gemm/split_tf32/wgmma_pipeline.cuh"

#if WS_ARCH_SM90A

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

// Copies the k-tiles of an operand as aligned float4 chunks. An unaligned line has an extra chunk.
template <ws_tf32_tile TILE, int EXTENT>
struct ws_tf32_loader {
    struct chunk {
        const float *source;
        int offset;         // in the stage
        int line, position; // in the k-tile; a line's first chunk may start before position 0
    };

    const ws_strided_operand &operand;
    int remaining_extent, line_step;
    chunk first, extra;

    __device__ ws_tf32_loader(const ws_strided_operand &source, const ws_tf32_work &work,
                              int first_outer)
        : operand(source), remaining_extent(operand.extent - first_outer) {
        bool is_k_major = operand.is_k_major;
        auto make_chunk = [&](int line, int index) -> chunk {
            int position = 4 * index - ws_get_line_shift(operand, work.entry, line);
            int64_t global_line = int64_t{is_k_major ? first_outer : work.first_k} + line;
            return {operand.elements + work.entry * operand.batch_stride +
                        global_line * operand.pitch + (is_k_major ? work.first_k : first_outer) +
                        position,
                    get_line_offset(line) + 4 * index, line, position};
        };
        int thread = int(threadIdx.x % WS_TF32_PRODUCER_THREADS),
            line_chunks = (is_k_major ? TILE.k : EXTENT) / 4,
            line = is_k_major ? thread / (TILE.k / 4) : thread / (EXTENT / 4);
        line_step = 4 * WS_TF32_PRODUCER_THREADS / (is_k_major ? TILE.k : EXTENT);
        first = make_chunk(line, thread - line * line_chunks);
        extra = make_chunk(thread, line_chunks);
    }

    __device__ int get_line_offset(int line) const {
        constexpr ws_tf32_tile tile = TILE;
        return tile.get_line_offset(EXTENT, operand.is_k_major, line);
    }

    // Copies `start` and the chunks below it, COUNT in all. Other memory reads as zero.
    template <int COUNT>
    __device__ void copy_chunks(float *stage, chunk &start, int remaining_k) const {
        int line_count = (operand.is_k_major ? remaining_extent : remaining_k) - start.line,
            float_count = (operand.is_k_major ? remaining_k : remaining_extent) - start.position,
            stage_step = get_line_offset(line_step);
        uint64_t source_step = uint64_t{operand.pitch} * (unsigned)line_step;
        const float *source = start.source;
        start.source += operand.is_k_major ? TILE.k : uint64_t{operand.pitch} * TILE.k;
        stage += start.offset;
        // A chunk may run into the operand's next lines, since those outputs are not stored.
        bool may_overrun =
            !operand.is_k_major && operand.pitch == operand.extent && remaining_k >= TILE.k + 3;
        if (float_count >= 4 || float_count <= 0 || may_overrun) {
            line_count = float_count > 0 ? line_count : 0;
#pragma unroll
            for (int i = 0; i < COUNT; i++, stage += stage_step, source += source_step)
                ws_cp_async_zfill<16, false>(stage, source, i * line_step < line_count ? 16 : 0);
            return;
        }
#pragma unroll 1
        for (int i = 0; i < COUNT; i++, stage += stage_step, source += source_step)
            for (int j = 0; j < 4; j++)
                ws_cp_async_zfill<4, false>(stage + j, source + j,
                                            i * line_step < line_count && j < float_count ? 4 : 0);
    }

    __device__ void copy_k_tile(float *stage, int remaining_k) {
        copy_chunks<EXTENT * TILE.k / 4 / WS_TF32_PRODUCER_THREADS>(stage, first, remaining_k);
        if (!operand.is_aligned && extra.line < (operand.is_k_major ? EXTENT : TILE.k))
            copy_chunks<1>(stage, extra, remaining_k);
    }
};

template <ws_tf32_tile TILE>
WS_DEVICE void ws_run_tf32_loader(const ws_tf32_params &params, ws_tf32_pipeline<TILE> pipeline) {
    for (unsigned index = blockIdx.x; index < params.work_count; index += gridDim.x) {
        ws_tf32_work work = params.get_work<TILE>(index);
        ws_tf32_loader<TILE, TILE.m> a_loader(params.a, work, work.first_row);
        ws_tf32_loader<TILE, TILE.n> b_loader(params.b, work, work.first_column);
#pragma unroll 1
        for (int k_offset = 0; k_offset < work.k_count; k_offset += TILE.k, pipeline.advance()) {
            int remaining_k = params.k - work.first_k - k_offset;
            ws_mbarrier_wait_parity(ws_cvta_to_shared(&pipeline.get_state().empty),
                                    pipeline.phase ^ 1);
            b_loader.copy_k_tile(pipeline.get_b(), remaining_k);
            a_loader.copy_k_tile(pipeline.get_a(), remaining_k);
            ws_cp_async_mbarrier_arrive(ws_cvta_to_shared(&pipeline.get_state().loaded));
        }
    }
    ws_cp_async_wait_all();
}

// Splits the B of each stage in place. A thread has 4 consecutive k elements of every 16th column.
template <ws_tf32_tile TILE>
WS_DEVICE void ws_run_tf32_splitter(const ws_tf32_params &params, ws_tf32_pipeline<TILE> pipeline) {
    constexpr int COLUMN_STEP = 16, COLUMNS = TILE.n / COLUMN_STEP;
    auto column = int(threadIdx.x % 8 + threadIdx.x / 32 % 2 * 8),
         first_k = int(threadIdx.x / 8 % 4 * 4 + threadIdx.x / 64 % 2 * 16);
    for (unsigned index = blockIdx.x; index < params.work_count; index += gridDim.x) {
        ws_tf32_work work = params.get_work<TILE>(index);
        int offsets[4];
        for (int i = 0; i < 4; i++)
            offsets[i] =
                ws_get_shifted_offset<TILE, TILE.n>(params.b, work.entry, column, first_k + i);
#pragma unroll 1
        for (int k_offset = 0; k_offset < work.k_count; k_offset += TILE.k, pipeline.advance()) {
            float *b = pipeline.get_b();
            ws_float_vector<4> values[COLUMNS];
            ws_mbarrier_wait_parity(ws_cvta_to_shared(&pipeline.get_state().loaded),
                                    pipeline.phase);
            ws_dispatch_layout(params.b, [&](auto layout) {
                constexpr bool IS_K_MAJOR = decltype(layout)::value;
                constexpr auto get_offset = ws_get_stage_offset<TILE, TILE.n, IS_K_MAJOR>;
                if (IS_K_MAJOR && params.b.is_aligned)
                    for (int j = 0; j < COLUMNS; j++)
                        values[j] = *(ws_float_vector<4> *)(b + offsets[0] +
                                                            get_offset(j * COLUMN_STEP, 0));
                else
                    for (int i = 0; i < 4 * COLUMNS; i++)
                        values[i / 4].data[i % 4] = ws_load_from_stage(
                            b + offsets[i % 4], get_offset(i / 4 * COLUMN_STEP, 0));
            });
            ws_tf32_splitter splitter;
            uint32_t high[COLUMNS][4], low[COLUMNS][4];
            for (int i = 0; i < 4 * COLUMNS; i++)
                splitter.split(values[i / 4].data[i % 4], high[i / 4][i % 4], low[i / 4][i % 4]);
            bool is_in_range = !ws_bar_red_or(WS_TF32_SPLITTER_BARRIER, WS_TF32_PRODUCER_THREADS,
                                              !splitter.is_in_range());
            b += ws_get_part_offset(column, first_k);
            auto store_parts = [&](int j, uint4 high_part, uint4 low_part) {
                float *destination = b + j * COLUMN_STEP * TILE.k;
                *(uint4 *)destination = high_part;
                *(uint4 *)(destination + pipeline.PART_FLOATS) = low_part;
            };
            if (is_in_range)
                for (int j = 0; j < COLUMNS; j++)
                    store_parts(j, {high[j][0], high[j][1], high[j][2], high[j][3]},
                                {low[j][0], low[j][1], low[j][2], low[j][3]});
            else
                for (int j = 0; j < COLUMNS; j++)
                    store_parts(j, __builtin_bit_cast(uint4, values[j]), {});
            if (threadIdx.x % WS_TF32_PRODUCER_THREADS == 0)
                pipeline.get_state().is_b_in_range = is_in_range;
            ws_fence_proxy_async();
            ws_mbarrier_arrive_warp(ws_cvta_to_shared(&pipeline.get_state().split));
        }
    }
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
#endif
