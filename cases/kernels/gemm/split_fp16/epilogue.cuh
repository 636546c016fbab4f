// The epilogue of the split-FP16 GEMM: unscales a warp's accumulators, and stores alpha times them
// plus beta times C. Each jump into code that is not in L2 costs a DRAM latency, so the common
// cases are straight code, and the others share one short loop. In each function, `origin` is the
// coordinate of the warp's first output.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_EPILOGUE_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_EPILOGUE_CUH

#include "cases/kernels/gemm/split_fp16/guard.cuh"
#include "cases/kernels/gemm/split_fp16/recompute.cuh"

#if WS_ARCH_SM80

// A tile's last pipeline stage holds its scales, followed by a buffer of 8 x 64 outputs per warp.
constexpr int WS_EPILOGUE_BUFFER_N = 2 * WS_SUBTILE_N;
struct ws_epilogue_storage {
    ws_scale_info row_scales[WS_TILE_M], column_scales[WS_MAX_TILE_N];
    // The padding of 16 floats avoids bank conflicts.
    float warp_buffers[WS_CONSUMER_WARPS][8][WS_EPILOGUE_BUFFER_N + 16];
};
static_assert(sizeof(ws_epilogue_storage) <= WS_STAGE_BYTES);

// Returns alpha times the lane's four outputs in one row of a strip.
template <typename Fragment>
WS_DEVICE float4 ws_unscale_outputs(const Fragment &outputs, int strip, int half,
                                    const ws_scale_info &row_scale, float alpha) {
    auto unscale = [&](int i) {
        float2 factors = *(const float2 *)outputs.get_column_scale(strip, i).inverse_scale;
        return outputs.get_accumulator(strip, half, i) * (row_scale.inverse_scale[0] * factors.x) *
               (row_scale.inverse_scale[1] * factors.y) * alpha;
    };
    return {unscale(0), unscale(1), unscale(2), unscale(3)};
}

// In C++, the compiler would branch around each value's arithmetic, and split some of the stores.
WS_DEVICE void ws_st_global_float4_if(bool condition, float4 *destination, float4 value) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.v4.f32 [%1], {%2, %3, %4, %5};}"
                 :
                 : "r"((unsigned)condition), "l"(destination), "f"(value.x), "f"(value.y),
                   "f"(value.z), "f"(value.w));
}

// Requires writer.is_vectorized. Without READS_C, it tests the outputs while the stores drain, and
// returns whether the guard accepts them all.
template <bool READS_C, typename Fragment>
WS_DEVICE bool ws_store_aligned_rows(const ws_split_fp16_plan &plan, const ws_output_writer &writer,
                                     ws_tile_coord origin, float *first_output,
                                     const Fragment &outputs, bool has_scaled_lows) {
    ws_tile_coord lane_origin = ws_get_lane_origin(origin);
    first_output +=
        (lane_origin.row - origin.row) * writer.row_stride + (lane_origin.column - origin.column);
    ws_scale_info row_scales[] = {outputs.row_scales[0], outputs.row_scales[8]};
    constexpr int GROUP_SIZE = 4; // vectors that are computed before any of them is stored
    float4 old_values[2 * Fragment::STRIPS] = {};
    auto get_output = [&](int i) {
        return (float4 *)(first_output + i % 2 * 8 * writer.row_stride + i / 2 * WS_STRIP_SIZE);
    };
    auto get_bound = [&](const ws_scale_info &scale) {
        return ws_get_simple_bound(plan, ws_get_underflow_count(scale), has_scaled_lows);
    };
    bool is_accepted = true;
    auto is_valid = [&](int i) {
        return i % 2 * 8 < plan.m - lane_origin.row &&
               i / 2 * WS_STRIP_SIZE < plan.n - lane_origin.column;
    };
#pragma unroll
    for (int i = 0; i < 2 * Fragment::STRIPS; i++)
        if (READS_C && writer.beta != 0 && is_valid(i))
            old_values[i] = __ldcg(get_output(i)); // read once, so it bypasses L1
#pragma unroll
    for (int first = 0; first < 2 * Fragment::STRIPS; first += GROUP_SIZE) {
        float4 values[GROUP_SIZE];
#pragma unroll
        for (int i = first; i < first + GROUP_SIZE; i++) {
            float4 &value = values[i - first], old = old_values[i];
            value = ws_unscale_outputs(outputs, i / 2, i % 2, row_scales[i % 2], writer.alpha);
            if (float beta = writer.beta; READS_C)
                value = {fmaf(beta, old.x, value.x), fmaf(beta, old.y, value.y),
                         fmaf(beta, old.z, value.z), fmaf(beta, old.w, value.w)};
            float margin = INFINITY; // of the magnitudes over the columns' bounds
            for (int j = 0; j < 4; j++)
                margin = ws_min_nan(margin, fabsf(outputs.get_accumulator(i / 2, i % 2, j)) -
                                                get_bound(outputs.get_column_scale(i / 2, j)));
            is_accepted &= !is_valid(i) | (margin >= get_bound(row_scales[i % 2]));
        }
#pragma unroll
        for (int i = first; i < first + GROUP_SIZE; i++)
            ws_st_global_float4_if(is_valid(i), get_output(i), values[i - first]);
    }
    return !READS_C && __all_sync(WS_FULL_MASK, is_accepted);
}

// For any strides.
WS_DEVICE void ws_store_strided_rows(const ws_split_fp16_plan &plan, const ws_output_writer &writer,
                                     ws_tile_coord origin, float *first_output,
                                     const ws_subtile_fragment &outputs) {
    constexpr int COUNT = 8 * ws_subtile_fragment::STRIPS;
    ws_tile_coord lane_origin = ws_get_lane_origin(origin);
    first_output += (lane_origin.row - origin.row) * writer.row_stride +
                    (lane_origin.column - origin.column) * writer.column_stride;
    alignas(16) float values[COUNT];
    auto for_each_output = [&](auto access) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            if (int row = i / 4 % 2 * 8, column = i / 8 * WS_STRIP_SIZE + i % 4;
                row < plan.m - lane_origin.row && column < plan.n - lane_origin.column)
                access(first_output[row * writer.row_stride + column * writer.column_stride],
                       values[i]);
    };
#pragma unroll
    for (int i = 0; i < COUNT / 4; i++)
        ((float4 *)values)[i] =
            ws_unscale_outputs(outputs, i / 2, i % 2, outputs.row_scales[i % 2 * 8], writer.alpha);
    if (writer.beta != 0) [[unlikely]]
        for_each_output([&](float old, float &value) { value = fmaf(writer.beta, old, value); });
    for_each_output([](float &output, float value) { output = value; });
}

// For contiguous rows that are not aligned, and beta = 0. Stores to partial sectors are slow, so
// the outputs are staged in shared memory, and each row is shifted so that the warp's stores cover
// whole cache lines.
template <typename Fragment>
WS_DEVICE void ws_store_unaligned_rows(const ws_split_fp16_plan &plan,
                                       const ws_output_writer &writer, ws_tile_coord origin,
                                       const Fragment &outputs, ws_epilogue_storage *storage) {
    constexpr int TILE_N = Fragment::STRIPS * WS_STRIP_SIZE;
    int lane = threadIdx.x % WS_WARP_SIZE;
    auto *buffer = storage->warp_buffers[threadIdx.x / WS_WARP_SIZE];
    float *row_start = ws_get_output_address(plan, writer, origin);
#pragma unroll
    for (int half = 0; half < 2; half++, origin.row += 8) {
        ws_scale_info row_scale = outputs.row_scales[8 * half];
        int first_columns[8]; // the lane's first column in each row
        float *first_outputs[8];
        for (int r = 0; r < 8; r++, row_start += writer.row_stride) {
            first_columns[r] = lane - int((uintptr_t)row_start / sizeof(float) % WS_SUBTILE_N);
            first_outputs[r] = row_start + first_columns[r];
            first_columns[r] += origin.row + r < plan.m ? 0 : 2 * WS_MAX_TILE_N;
        }
        unsigned valid_columns = max(0, min(plan.n - origin.column, TILE_N));
#pragma unroll
        for (int column_offset = 0; column_offset <= TILE_N; column_offset += WS_SUBTILE_N) {
            for (int column = column_offset; column < min(column_offset + WS_SUBTILE_N, TILE_N);
                 column += WS_STRIP_SIZE)
                *(float4 *)&buffer[lane / 4][column % WS_EPILOGUE_BUFFER_N + lane % 4 * 4] =
                    ws_unscale_outputs(outputs, column / WS_STRIP_SIZE, half, row_scale,
                                       writer.alpha);
            __syncwarp();
            float values[8];
            for (int r = 0; r < 8; r++)
                values[r] =
                    buffer[r][(unsigned)(first_columns[r] + column_offset) % WS_EPILOGUE_BUFFER_N];
            __syncwarp();
            for (int r = 0; r < 8; r++)
                if (unsigned(first_columns[r] + column_offset) < valid_columns)
                    first_outputs[r][column_offset] = values[r];
        }
    }
}

// Guards and stores one subtile at a time, and returns the flags of those with marked outputs.
// get_row_sum(half) bounds the sum of the scaled magnitudes in one of the lane's rows.
template <int PANELS, int COUNT, typename RowSum>
WS_DEVICE unsigned ws_store_subtiles(const ws_split_fp16_plan &plan, const ws_output_writer &writer,
                                     unsigned tile_index, ws_tile_coord origin,
                                     const ws_output_fragment<PANELS, COUNT> &outputs,
                                     bool has_scaled_lows, RowSum get_row_sum) {
    constexpr int SUBTILE_COUNT = WS_SUBTILE_N / 2, TOTAL_COUNT = PANELS * COUNT;
    float *first_output = ws_get_output_address(plan, writer, origin);
    unsigned flags = 0;
#pragma unroll 1
    for (int subtile = 0; subtile < TOTAL_COUNT / SUBTILE_COUNT && origin.column < plan.n;
         subtile++) {
        float values[1][SUBTILE_COUNT];
#pragma unroll
        for (int i = 0; i < TOTAL_COUNT; i++)
            if (i < SUBTILE_COUNT || i / SUBTILE_COUNT == subtile)
                values[0][i % SUBTILE_COUNT] = outputs.accumulators[i / COUNT][i % COUNT];
        ws_subtile_fragment fragment = {values, outputs.row_scales,
                                        outputs.column_scales + subtile * WS_SUBTILE_N};
        if (!ws_are_all_outputs_accepted(plan, origin, fragment, has_scaled_lows)) [[unlikely]]
            flags |= unsigned{ws_mark_outputs(
                         plan, origin, fragment, has_scaled_lows, {get_row_sum(0), get_row_sum(1)},
                         ws_get_subtile_masks(plan, tile_index, subtile) + origin.row % WS_TILE_M)}
                     << subtile;
        if (writer.is_vectorized)
            ws_store_aligned_rows<true>(plan, writer, origin, first_output, fragment,
                                        has_scaled_lows);
        else
            ws_store_strided_rows(plan, writer, origin, first_output, fragment);
        origin.column += WS_SUBTILE_N;
        first_output += WS_SUBTILE_N * writer.column_stride;
    }
    return flags;
}

// The consumer of a GEMM kernel, for ws_run_warp_specialized. consume(tile_index, pipeline) returns
// the warp's subtile flags, and get_tile(tile_index) a ws_tile_coord.
template <typename Consume, typename GetTile>
struct ws_guarded_consumer {
    const ws_split_fp16_plan &plan;
    const ws_split_fp16_matrices &matrices;
    Consume consume;
    GetTile get_tile;
    bool has_marks = false;

    template <typename Pipeline>
    __device__ __forceinline__ void operator()(unsigned tile_index, Pipeline &pipeline) {
        unsigned flags = consume(tile_index, pipeline);
        if (threadIdx.x % WS_WARP_SIZE == 0)
            *ws_get_subtile_flags(plan, tile_index, threadIdx.x / WS_WARP_SIZE * WS_SUBTILE_M) =
                flags;
        has_marks |= flags != 0;
    }
    __device__ __forceinline__ void finish() const {
        ws_recompute_marked(plan, matrices, has_marks, get_tile);
    }
};

#endif
#endif
