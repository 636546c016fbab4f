// Copies elements of the original operands to shared memory, for the recomputation. Every format
// and layout fills the same K-major buffer.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_RECOMPUTE_LOADER_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_RECOMPUTE_LOADER_CUH

#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/split_fp16/plan.cuh"

constexpr int WS_RECOMPUTE_STEP_K = 16;
// One step of a row. The padding avoids bank conflicts.
typedef float ws_step_row[WS_RECOMPUTE_STEP_K + 4];

#if WS_ARCH_SM80

// A thread's elements of an operand, and where they go. Those from `valid_count` on are out of
// bounds, and become zeros.
struct ws_element_sequence {
    int row, k_index, row_step, k_step;
    float *destination;
    int destination_step, valid_count;
};

// Starts copying `count` elements, a multiple of 4, in any format.
WS_DEVICE void ws_start_element_copies(const ws_matrix_source &source, int entry,
                                       ws_element_sequence elements, int count) {
    constexpr int LOADS_IN_FLIGHT = 4;
    const float *codebook = source.stored.codebook,
                *table = codebook ? codebook : (const float *)source.stored.elements;
    int64_t offset = source.get_offset(entry, elements.row, elements.k_index),
            step = source.get_offset(0, elements.row_step, elements.k_step);
#pragma unroll 1
    for (int first = 0; first < count; first += LOADS_IN_FLIGHT) {
        int64_t indices[LOADS_IN_FLIGHT]; // in `table`; negative for a zero
        for (int i = 0; i < LOADS_IN_FLIGHT; i++, offset += step)
            indices[i] = first + i < elements.valid_count ? offset : -1;
        if (codebook)
            for (int64_t &index : indices)
                index = index < 0 ? -1 : __ldg((const uint8_t *)source.stored.elements + index);
        else if (source.pattern.block_indices)
            for (int i = first; i < first + LOADS_IN_FLIGHT; i++)
                if (i < elements.valid_count)
                    indices[i - first] =
                        source.pattern.find_element(elements.row + i * elements.row_step,
                                                    elements.k_index + i * elements.k_step);
        for (int64_t index : indices) {
            ws_cp_async_zfill<sizeof(float), false>(elements.destination, table + index,
                                                    index < 0 ? 0 : sizeof(float));
            elements.destination += elements.destination_step;
        }
    }
}

WS_DEVICE bool ws_is_dense(const ws_matrix_source &source) {
    return !source.stored.codebook && !source.pattern.block_indices;
}

// Returns the thread's part of a step that a warpgroup copies to `rows`, in vectors of WIDTH k
// elements. Adjacent threads read adjacent vectors.
template <int WIDTH>
WS_DEVICE ws_element_sequence ws_get_step_sequence(const ws_matrix_source &source, int first_row,
                                                   int end_row, ws_k_range k_range,
                                                   ws_step_row *rows) {
    constexpr int ROW_THREADS = WS_RECOMPUTE_STEP_K / WIDTH,
                  ROW_STEP = WS_WARPGROUP_SIZE / ROW_THREADS;
    unsigned thread = threadIdx.x % WS_WARPGROUP_SIZE;
    bool is_k_major = WIDTH > 1 || source.column_stride == 1;
    int row = int(is_k_major ? thread / ROW_THREADS : thread % ROW_STEP),
        k_offset = int(is_k_major ? thread % ROW_THREADS : thread / ROW_STEP) * WIDTH,
        row_count = (end_row - first_row - row + ROW_STEP - 1) / ROW_STEP;
    return {first_row + row,
            k_range.first + k_offset,
            ROW_STEP,
            0,
            &rows[row][k_offset],
            ROW_STEP * sizeof *rows / sizeof(float),
            k_range.first + k_offset < k_range.end ? row_count : 0};
}

// Starts copying WIDTH floats if `is_valid`, and otherwise zeros.
template <int WIDTH>
WS_DEVICE void ws_cp_async_if(bool is_valid, float *destination, const float *source) {
    if constexpr (WIDTH > 1)
        ws_cp_async_zfill<4 * WIDTH>(destination, source, is_valid ? 4 * WIDTH : 0);
    else
        asm volatile("{.reg .pred p; setp.eq.u32 p, %2, 0;"
                     "cp.async.ca.shared.global [%0], [%1], 4, p;}"
                     :
                     : "r"(ws_cvta_to_shared(destination)), "l"(source), "r"((unsigned)is_valid));
}

// Starts copying the first step of `k_range` of a dense operand. Called by one warpgroup.
template <int ROW_COUNT>
WS_DEVICE void ws_start_dense_step_copy(const ws_matrix_source &source, int entry, int first_row,
                                        int end_row, ws_k_range k_range,
                                        ws_step_row (&rows)[ROW_COUNT]) {
    auto copy_vectors = [&]<int WIDTH> {
        ws_element_sequence vectors =
            ws_get_step_sequence<WIDTH>(source, first_row, end_row, k_range, rows);
        const float *vector = (const float *)source.stored.elements +
                              source.get_offset(entry, vectors.row, vectors.k_index);
#pragma unroll
        for (int i = 0; i < ROW_COUNT * WS_RECOMPUTE_STEP_K / WIDTH / WS_WARPGROUP_SIZE; i++) {
            ws_cp_async_if<WIDTH>(i < vectors.valid_count,
                                  vectors.destination + i * vectors.destination_step, vector);
            vector += source.get_offset(0, vectors.row_step, 0);
        }
    };
    if (source.column_stride == 1 && source.has_aligned_rows &&
        k_range.end - k_range.first >= WS_RECOMPUTE_STEP_K)
        copy_vectors.template operator()<4>();
    else
        copy_vectors.template operator()<1>();
}

#endif
#endif
