// The split-FP16 GEMM for a small m. B stays unpacked, so only its codes are read from memory.
#include "cases/kernels/gemm/split_fp16/unpacked_kernel.cuh"

#include "cases/kernels/gemm/split_fp16/launch.cuh"
#include "cases/quantized-gemm/codebook.cuh"
#include "cases/quantized-gemm/lookup_table.cuh"
#include "cases/quantized-gemm/reader.cuh"

// The splitter for B; see unpacked_kernel.cuh. All columns of B use the codebook's scale, so each
// entry is split once, and the mainloop only looks up codes.
struct code_splitter {
    using tile_type = ws_unpacked_tile<uint8_t, false>;
    struct shared_storage {
        ws_codebook_table table; // high | low << 16
        // 1 if the scaled entry underflows, else 0. NaN if it is not finite, which forces a
        // recompute.
        float underflow_flags[QUANTIZED_CODES];
        float max_abs;
        bool has_underflow;
    };
    struct thread_state {
        float underflow_counts[2];
    };
    const ws_matrix_source &matrix;

#if WS_ARCH_SM80
    // Each thread splits one codebook entry.
    __device__ void initialize(shared_storage &storage, bool has_scaled_lows) const {
        static_assert(WS_CONSUMER_THREADS == QUANTIZED_CODES);
        float entry = __ldg(matrix.stored.codebook + threadIdx.x);
        float max_abs = ws_warp_codebook(matrix.stored.codebook).get_max_finite_abs();
        storage.table.store_entry(
            ws_split_entry(entry, max_abs, ws_get_low_scale(has_scaled_lows)));
        bool underflows = entry != 0 && fabsf(ws_scale_entry(entry, max_abs)) <
                                            ws_get_underflow_threshold(has_scaled_lows);
        storage.underflow_flags[threadIdx.x] = isfinite(entry) ? (float)underflows : NAN;
        ws_sync_consumers();
        underflows = false;
        for (int code = threadIdx.x % WS_WARP_SIZE; code < QUANTIZED_CODES; code += WS_WARP_SIZE)
            underflows |= storage.underflow_flags[code] != 0;
        if (underflows = __any_sync(WS_FULL_MASK, underflows); threadIdx.x == 0)
            storage.max_abs = max_abs, storage.has_underflow = underflows;
        ws_sync_consumers();
    }

    // Lane 4 g + t processes columns 2 g and 2 g + 1 of B, which ldmatrix loads as one 16-bit
    // element. Each of `words` holds both columns at two k indices.
    __device__ __forceinline__ void convert_tile(thread_state &state, const shared_storage &storage,
                                                 const tile_type &tile,
                                                 const ws_split_fp16_plan &plan, int, bool,
                                                 ws_a_fragments &fragments,
                                                 float (&factors)[2]) const {
        unsigned lane = threadIdx.x % WS_WARP_SIZE, words[2][4] = {};
        auto get_code = [&](int half, int i) {
            return tile.get_element(matrix, lane / 4 * 2, half, i);
        };
        if (plan.m % tile_type::CHUNK_BYTES == 0)
            for (int i = 0; i < 2; i++)
                ws_ldmatrix_x4_trans(
                    words[i],
                    ws_cvta_to_shared(tile.bytes) + threadIdx.x / WS_WARP_SIZE * 16 +
                        tile_type::get_row_offset(lane / 8 * 4 + lane % 4 + lane / 4 % 2 * 32) +
                        16 * i * tile_type::PITCH);
        else
#pragma unroll
            for (int i = 0; i < 2 * WS_THREAD_K; i++)
                words[i / 16][i / 4 % 4] += get_code(i % 2, i / 2) << i % 4 * 8;
        bool has_underflow = storage.has_underflow;
#pragma unroll
        for (int i = 0; i < WS_THREAD_K; i++) {
            unsigned entry0 = storage.table.look_up_entry(words[i / 8][i / 2 % 4], i % 2);
            unsigned entry1 = storage.table.look_up_entry(words[i / 8][i / 2 % 4], i % 2 + 2);
            fragments.high[i / 4][i % 4] = ws_pack_high_halves(entry0, entry1);
            fragments.low[i / 4][i % 4] = ws_pack_low_halves(entry0, entry1);
        }
        factors[0] = factors[1] = 1;
        if (has_underflow)
#pragma unroll 1
            for (int i = 0; i < WS_THREAD_K; i++) {
                state.underflow_counts[0] += storage.underflow_flags[get_code(0, i)];
                state.underflow_counts[1] += storage.underflow_flags[get_code(1, i)];
            }
    }

    // Shuffles the results from columns 2 g and 2 g + 1 to the epilogue's layout, g and g + 8.
    template <int PANELS, int COUNT>
    __device__ __forceinline__ void
    finalize(const thread_state &state, const shared_storage &storage,
             float (&accumulators)[PANELS][COUNT], ws_scale_info (&scales)[2],
             float (&magnitude_sums)[2]) const {
        auto reorder = [](float &first, float &second) {
            unsigned group = threadIdx.x % WS_WARP_SIZE / 4,
                     source_lane = group / 2 * 4 + threadIdx.x % 4;
            float values[2][2];
            for (int i = 0; i < 4; i++)
                values[i / 2][i % 2] =
                    __shfl_sync(WS_FULL_MASK, i % 2 ? second : first, source_lane + i / 2 * 16);
            first = group % 2 ? values[0][1] : values[0][0];
            second = group % 2 ? values[1][1] : values[1][0];
        };
#pragma unroll
        for (auto &panel : accumulators)
#pragma unroll
            for (int i = 0; i < COUNT / 2; i++)
                reorder(panel[i / 2 * 4 + i % 2], panel[i / 2 * 4 + i % 2 + 2]);
        float counts[] = {ws_quad_reduce_sum(state.underflow_counts[0]),
                          ws_quad_reduce_sum(state.underflow_counts[1])};
        reorder(counts[0], counts[1]);
        magnitude_sums[0] = magnitude_sums[1] = INFINITY;
        for (int half = 0; half < 2; half++)
            scales[half] = ws_make_scale_info(storage.max_abs,
                                              ws_get_scale_exponent(storage.max_abs), counts[half]);
    }
#endif
};

void ws_quantized_split_fp16_enqueue_unpacked(const ws_split_fp16_plan *plan,
                                              ws_gemm_operand a_operand, ws_gemm_operand b_operand,
                                              float *c, void *workspace, cudaStream_t stream) {
    ws_transposed_reader<ws_quantized_reader> a = {{a_operand, plan->k}},
                                              b = {{b_operand, plan->m}};
    ws_split_fp16_enqueue(plan, b, a, c, workspace, stream,
                          ws_split_fp16_enqueue_unpacked<code_splitter>);
}
