// The batched GEMM, one per transform point, on the split-FP16 mainloop.
#include "cases/kernels/conv/winograd/params.cuh"
#include "cases/kernels/gemm/split_fp16/mainloop.cuh"

#include <iterator>

#if WS_ARCH_SM80

struct work_tile {
    int gemm_index, row, column; // gemm_index = slice x gemm_count + point
    int first_k_tile, k_tile_count;
};

WS_DEVICE work_tile get_work_tile(const ws_winograd_params &params, unsigned work_index,
                                  int tile_n) {
    auto [batch_tile_row, tile_column] = ws_fast_divmod(work_index, params.tiles_n);
    auto [gemm_index, tile_row] = ws_fast_divmod(batch_tile_row, params.tiles_m);
    auto [slice, point] = ws_fast_divmod(gemm_index, params.gemm_count_divisor);
    int k_tile = slice * params.slice_k_tiles;
    return {gemm_index, tile_row * WS_TILE_M, tile_column * tile_n, point * params.k_tiles + k_tile,
            min(params.slice_k_tiles, params.k_tiles - k_tile)};
}

// The destination of a lane's accumulators.
struct output_rows {
    char *addresses[2];                   // of its two rows
    int remaining_rows, remaining_floats; // to the end of the matrix, and of a row
};

// The empty asm statements keep 64-bit multiplications out of the address arithmetic, because none
// issues while a wgmma is in flight.
WS_DEVICE output_rows get_output_rows(const ws_winograd_params &params, work_tile tile,
                                      int element_floats) {
    int row = tile.row + threadIdx.x / WS_WARP_SIZE * 16 + threadIdx.x % WS_WARP_SIZE / 4;
    output_rows outputs = {{}, params.m - row, (params.n - tile.column) * element_floats};
#pragma unroll
    for (int half = 0; half < 2; half++) {
        unsigned element_index =
            (tile.gemm_index * params.m + row + 8 * half) * params.n + tile.column;
        unsigned byte_offset =
            (element_index * element_floats + threadIdx.x % 4 * 4) * (unsigned)sizeof(float);
        asm volatile("" : "+r"(byte_offset));
        outputs.addresses[half] = (char *)params.gemm_outputs + byte_offset;
        asm volatile("" : "+l"(outputs.addresses[half]));
    }
    return outputs;
}

// Stores and clears one panel's part of the accumulators. A lane stores four floats at a time: two
// complex numbers, or its four columns of a group of WS_STRIP_SIZE. The latter permutes the
// columns, which the output transform undoes. __stwb keeps the compiler from splitting the vector
// store.
template <bool COMPLEX, int PANELS, int COUNT>
WS_DEVICE void store_panel(const output_rows &outputs, int panel,
                           float (&accumulators)[PANELS][COUNT]) {
#pragma unroll
    for (int panel_group = 0; panel_group < COUNT / 8; panel_group++)
#pragma unroll
        for (int half = 0; half < 2; half++) {
            int column_group = panel * COUNT / 8 + panel_group;
            auto take_accumulator = [&](int i) {
                int index = COMPLEX ? i % 2 * COUNT + column_group * 4 + half * 2 + i / 2
                                    : column_group * 8 + i / 2 * 4 + half * 2 + i % 2;
                float value = accumulators[index / COUNT][index % COUNT];
                accumulators[index / COUNT][index % COUNT] = 0;
                return value;
            };
            float4 vector = {take_accumulator(0), take_accumulator(1), take_accumulator(2),
                             take_accumulator(3)};
            if (8 * half < outputs.remaining_rows &&
                column_group * WS_STRIP_SIZE < outputs.remaining_floats)
                __stwb((float4 *)(outputs.addresses[half] +
                                  column_group * WS_STRIP_SIZE * sizeof(float)),
                       vector);
        }
}

#endif

// The two panels of a complex tile are its real and its imaginary parts.
template <int TILE_N, bool COMPLEX>
static __global__ void __launch_bounds__(WS_SPLIT_FP16_THREADS, 1)
    batched_gemm_kernel(const __grid_constant__ ws_winograd_params params) {
#if WS_ARCH_SM80
    constexpr int PANELS = COMPLEX ? 2 : 1;
    auto run_producer = [&](unsigned work_index, ws_pipeline &pipeline) {
        work_tile tile = get_work_tile(params, work_index, TILE_N);
        ws_griddepcontrol_wait();
#pragma unroll 1
        for (int k_tile = tile.first_k_tile; k_tile < tile.first_k_tile + tile.k_tile_count;
             k_tile++) {
            // An operand that only one tile reads should not displace the outputs from L2.
            pipeline.evicts_first = params.tiles_n.value == 1;
            ws_load_stage(pipeline, ws_get_packed_row(params.packed[CONV_FIRST], k_tile, tile.row),
                          WS_STAGE_BYTES);
            pipeline.evicts_first = params.tiles_m.value == 1;
            ws_load_stage(pipeline,
                          ws_get_packed_row(params.packed[CONV_SECOND], k_tile, tile.column),
                          TILE_N * WS_PACKED_ROW_BYTES);
        }
    };
    // The epilogue of a real tile overlaps with the first k-tile of the next, which keeps the
    // tensor cores busy. Complex GEMMs are memory-bound, so they store immediately.
    float accumulators[PANELS][TILE_N / 2] = {};
    output_rows pending_outputs = {};
    auto run_epilogue = [&](int panel) {
        store_panel<COMPLEX>(pending_outputs, panel, accumulators);
    };
    auto run_consumer = [&](unsigned work_index, ws_pipeline &pipeline) {
        ws_griddepcontrol_wait();
        if constexpr (!COMPLEX)
            ws_mma_k_tile(pipeline, accumulators, run_epilogue);
        work_tile tile = get_work_tile(params, work_index, TILE_N);
#pragma unroll 1
        for (int remaining_k_tiles = tile.k_tile_count - !COMPLEX; remaining_k_tiles;
             remaining_k_tiles--)
            ws_mma_k_tile<WS_TILE_K, COMPLEX>(pipeline, accumulators);
        pending_outputs = get_output_rows(params, tile, COMPLEX ? 2 : 1);
        if (COMPLEX || work_index + gridDim.x >= params.gemm_tile_count)
#pragma unroll
            for (int panel = 0; panel < PANELS; panel++)
                run_epilogue(panel);
    };
    ws_run_warp_specialized(params.gemm_tile_count, run_producer, run_consumer);
#endif
}

template <int INDEX = 0>
static auto *get_kernel(int tile_index) {
    constexpr ws_winograd_gemm_tile TILE = WS_WINOGRAD_GEMM_TILES[INDEX];
    if constexpr (INDEX + 1 < std::size(WS_WINOGRAD_GEMM_TILES))
        if (tile_index != INDEX)
            return get_kernel<INDEX + 1>(tile_index);
    return &batched_gemm_kernel<TILE.n, TILE.is_complex>;
}

void ws_winograd_enqueue_gemms(const ws_winograd_params &params, int tile_index,
                               cudaStream_t stream) {
    dim3 grid(min(params.gemm_tile_count, params.sm_count));
    ws_launch_pipelined_kernel(get_kernel(tile_index), {grid, WS_SPLIT_FP16_THREADS, 0, stream},
                               WS_PIPELINE_STAGES, WS_STAGE_BYTES, params);
}
