#include "cases/kernels/gemm/split_k.cuh"

#include <algorithm>

struct packed_epilogue {
    float *c;
    int64_t output_count;

    __device__ void operator()(int64_t index, float4 sums) const {
        ws_store_float4_clipped(c, index, output_count, {sums.x, sums.y, sums.z, sums.w});
    }
};

struct strided_epilogue {
    float *c;
    ws_matrix_view view;
    float alpha, beta;
    unsigned output_count;

    __device__ void operator()(int64_t first_index, float4 sums) const {
        auto m = (unsigned)view.row_count, n = (unsigned)view.column_count;
        const float values[] = {sums.x, sums.y, sums.z, sums.w};
#pragma unroll
        for (unsigned i = 0; i < 4; i++)
            if (unsigned index = (unsigned)first_index + i; index < output_count)
                ws_store_scaled(
                    c + ws_get_view_offset(&view, index / n / m, index / n % m, index % n),
                    values[i], alpha, beta);
    }
};

bool ws_split_k_create_plan(ws_kernel_context context, int slice_count, int64_t output_count,
                            ws_split_k_plan *plan) {
    *plan = {slice_count, output_count, ws_round_up(output_count, 4), nullptr};
    if (slice_count > 1)
        plan->partials =
            (float *)ws_allocate_device(context, slice_count * plan->slice_stride * sizeof(float));
    return slice_count == 1 || plan->partials;
}

void ws_split_k_enqueue_reduction(const ws_split_k_plan *plan, float *c, cudaStream_t stream) {
    if (plan->slice_count > 1)
        ws_split_k_enqueue_with_epilogue(*plan, packed_epilogue{c, plan->output_count}, stream);
}

void ws_split_k_enqueue_strided_reduction(const ws_split_k_plan *plan, float *c,
                                          ws_matrix_view view, float alpha, float beta,
                                          cudaStream_t stream) {
    if (plan->slice_count > 1)
        ws_split_k_enqueue_with_epilogue(
            *plan, strided_epilogue{c, view, alpha, beta, (unsigned)plan->output_count}, stream);
}

double ws_split_k_estimate_ns(const ws_candidate_list *list, int slice_count,
                              int64_t output_count) {
    double bytes = sizeof(float) * slice_count * (double)output_count;
    // Partial results stay in L2 if they fit, and a store costs about two loads.
    return slice_count == 1
               ? 0
               : ws_estimate_ns(list,
                                {.memory_bytes = 2 * bytes > list->device.l2_bytes ? bytes : 0,
                                 .load_bytes = 3 * bytes});
}

ws_slice_counts ws_list_slice_counts(const ws_candidate_list *list, ws_split_k_options options) {
    auto [m, n, k] = options.shape;
    int64_t k_tiles = options.k_tiles;
    double spare_floats = (double)(m + n) * (double)k + (8 << 20);
    auto max_slices = (int64_t)std::min<double>(
        {1 + spare_floats / ((double)m * (double)n + 3), (double)k_tiles, WS_MAX_SPLIT_K_SLICES});
    int64_t min_slices =
        options.max_slice_k_tiles ? ws_ceil_div(k_tiles, options.max_slice_k_tiles) : 1;
    // The blocks per SM to aim for. Concurrent calls are efficient with few blocks each.
    double full_wave = options.blocks_per_sm;
    const double latency_targets[] = {0, 0.5, 1, 2, 3, full_wave, 2 * full_wave},
                 throughput_targets[] = {0, 0.0625, 0.125, 0.25, 0.5, 1, full_wave};
    ws_slice_counts counts = {};
    for (double blocks_per_sm :
         list->goal == WS_GOAL_THROUGHPUT ? throughput_targets : latency_targets) {
        auto target = int64_t(std::min(blocks_per_sm, 2 * full_wave) * list->device.sm_count) /
                      options.block_count;
        target = std::max(std::min(target, max_slices), min_slices);
        int64_t slice_count = ws_ceil_div(k_tiles, ws_ceil_div(k_tiles, target));
        if (slice_count <= max_slices &&
            (!counts.count || slice_count > counts.items[counts.count - 1]))
            counts.items[counts.count++] = (int)slice_count;
    }
    return counts;
}
