// Recomputes the tiles whose errors could exceed the per-element tolerance.
//
// The rounding error of a point propagates to every output of its tile. A tile's error score is the
// sum over its points of (point x its weight in an output)^2, with an allowance for underflow or,
// in the FP32 FFT, for a peak. The largest of millions of errors is about 2e-7 sqrt(score), and
// three times that must be within CONV_RMS_TOLERANCE times the RMS of the whole result. A tile with
// an infinity or a NaN exceeds every limit.
#include "cases/kernels/conv/winograd/patch.cuh"

constexpr int THREADS = WS_FALLBACK_THREADS;

#if WS_ARCH_SM80

constexpr int WARPS = THREADS / WS_WARP_SIZE;
constexpr ws_square_bits NO_LIMIT = ~0U;

// The largest acceptable error score, or NO_LIMIT if no tile exceeds it.
WS_DEVICE ws_square_bits compute_score_limit(const ws_winograd_params &params) {
    constexpr double MAX_RMS_RATIO = CONV_RMS_TOLERANCE / 6e-7;
    const ws_tiled_tensor &result = params.tensors[CONV_RESULT];
    double limit_factor =
        MAX_RMS_RATIO * MAX_RMS_RATIO /
        ((float)result.outer_count * (float)result.k_count * float(result.y.size * result.x.size));
    ws_error_estimate estimate = {};
    ws_griddepcontrol_wait();
#pragma unroll 8
    for (int block = threadIdx.x; block < result.block_count; block += THREADS) {
        ws_block_estimate block_estimate = params.block_estimates[block];
        estimate = {estimate.sum_of_squares + ws_decode_square(block_estimate.sum_of_squares),
                    max(estimate.max_error_score, block_estimate.max_error_score)};
    }
    ws_error_estimate total = estimate.reduce_block(true);
    ws_square_bits limit = ws_encode_square(limit_factor * total.sum_of_squares);
    return total.max_error_score <= limit ? NO_LIMIT : limit;
}

// ---- A few tiles ----

constexpr int STRIP_OUTPUTS = 5; // adjacent outputs that share the second operand's loads

// A worker of `worker_warps` warps, one or all, computes up to STRIP_OUTPUTS outputs from (y, x)
// on. Padding is multiplied too, because 0 times infinity is NaN.
WS_DEVICE void recompute_strip(const ws_winograd_params &params, int worker_warps, int outer,
                               int plane, int y, int x, int output_count) {
    constexpr int BATCH_TERMS = 8;
    const auto &[first, second, result] = params.tensors;
    int worker_threads = worker_warps * WS_WARP_SIZE, rank = (int)threadIdx.x % worker_threads;
    int term_count = second.k_count * second.y.size * second.x.size;
    double sums[STRIP_OUTPUTS] = {};
#pragma unroll 1
    for (int first_term = rank; first_term < term_count;
         first_term += BATCH_TERMS * worker_threads) {
        float a[BATCH_TERMS][STRIP_OUTPUTS], b[BATCH_TERMS];
#pragma unroll
        for (int j = 0; j < BATCH_TERMS; j++) {
            int term = first_term + j * worker_threads;
            auto [filter_row, s] = ws_fast_divmod(term, params.second_width);
            auto [k, r] = ws_fast_divmod(filter_row, params.second_height);
            int input_y = first.y.origin + y + r, input_x = first.x.origin + x + s;
            bool has_row = term < term_count && (unsigned)input_y < (unsigned)first.y.size;
            const float *inputs = first.values + outer * first.outer_stride + k * first.k_stride +
                                  (input_y * first.x.size + input_x);
            b[j] = term < term_count ? __ldg(ws_get_element_address(second, plane, k, r, s)) : 0;
            for (int i = 0; i < STRIP_OUTPUTS; i++)
                a[j][i] =
                    has_row && i < output_count && unsigned(input_x + i) < (unsigned)first.x.size
                        ? __ldg(inputs + i)
                        : 0;
        }
#pragma unroll
        for (int i = 0; i < STRIP_OUTPUTS; i++) {
            float partial_sum = 0;
            for (int j = 0; j < BATCH_TERMS; j++)
                partial_sum += a[j][i] * b[j];
            sums[i] += partial_sum;
        }
    }
    __shared__ double warp_sums[WARPS][STRIP_OUTPUTS];
    auto sync_worker = [&] { worker_warps > 1 ? __syncthreads() : __syncwarp(); };
    auto *worker_sums = warp_sums + threadIdx.x / WS_WARP_SIZE;
    for (int i = 0; i < STRIP_OUTPUTS; i++)
        if (double sum = ws_warp_reduce_sum(sums[i]); rank % WS_WARP_SIZE == 0)
            worker_sums[0][i] = sum;
    sync_worker();
    if (rank < output_count) {
        double sum = 0;
        for (int warp = 0; warp < worker_warps; warp++)
            sum += worker_sums[warp][rank];
        ws_store_output(params, ws_get_element_address(result, outer, plane, y, x + rank), plane,
                        (float)sum);
    }
    sync_worker();
}

WS_DEVICE int count_row_strips(const ws_tiled_tensor &result) {
    return (result.x.tile_size - 1) / STRIP_OUTPUTS + 1;
}

// Recomputes this worker's strips of one tile of one plane.
WS_DEVICE void recompute_tile(const ws_winograd_params &params, int worker_warps, int score_index,
                              int team_rank, int team_size) {
    const ws_tiled_tensor &result = params.tensors[CONV_RESULT];
    int row = score_index / result.k_count, tile = row % result.outer_row_stride,
        row_strips = count_row_strips(result);
    ws_patch_range y = ws_get_patch_range(result.y, tile / result.x.tile_count, 1),
                   x = ws_get_patch_range(result.x, tile % result.x.tile_count, 1);
    for (int strip = team_rank; strip < y.count * row_strips; strip += team_size)
        if (int offset = strip % row_strips * STRIP_OUTPUTS; offset < x.count)
            recompute_strip(params, worker_warps, row / result.outer_row_stride,
                            score_index % result.k_count, y.first + strip / row_strips,
                            x.first + offset, min(x.count - offset, STRIP_OUTPUTS));
}

// A team of workers shares each tile, which shortens the latency if few tiles are recomputed. Every
// warp reads the scores of all its team's tiles, so MAX_SCORES_PER_WARP limits `team_size`. An odd
// `team_count` balances the load whether the outliers are in one filter or in one image.
WS_DEVICE void recompute_tiles(const ws_winograd_params &params, ws_square_bits limit) {
    constexpr int MAX_SCORES_PER_WARP = 64 * WS_WARP_SIZE, MAX_WARP_TERMS = 1 << 14,
                  LANE_SCORES = 16;
    const auto &[first, second, result] = params.tensors;
    int worker_warps = second.k_count * second.y.size * second.x.size > MAX_WARP_TERMS ? WARPS : 1;
    int worker_count = (int)gridDim.x * WARPS / worker_warps,
        worker = int(blockIdx.x * THREADS + threadIdx.x) / (WS_WARP_SIZE * worker_warps);
    int score_count = params.m * result.k_count;
    int team_size = max(1, min(min(result.y.tile_size * count_row_strips(result), worker_count),
                               MAX_SCORES_PER_WARP * worker_count / score_count));
    int team_count = (worker_count / team_size - 1) | 1;
    if (worker >= team_count * team_size)
        return;
    for (int first_score = worker / team_size; first_score < score_count;
         first_score += LANE_SCORES * WS_WARP_SIZE * team_count) {
        auto get_score_index = [&](int lane, int i) {
            return first_score + (i * WS_WARP_SIZE + lane) * team_count;
        };
        unsigned lane_marks = 0;
#pragma unroll
        for (int i = 0; i < LANE_SCORES; i++) {
            int index = get_score_index((int)threadIdx.x % WS_WARP_SIZE, i);
            lane_marks |= unsigned{(index < score_count ? params.error_scores[index] : 0) > limit}
                          << i;
        }
        for (unsigned lanes = __ballot_sync(WS_FULL_MASK, lane_marks); lanes; lanes &= lanes - 1) {
            int lane = __ffs((int)lanes) - 1;
            for (unsigned marks = __shfl_sync(WS_FULL_MASK, lane_marks, lane); marks;
                 marks &= marks - 1)
                recompute_tile(params, worker_warps, get_score_index(lane, __ffs((int)marks) - 1),
                               worker % team_size, team_size);
        }
    }
}

// ---- The whole result ----

// recompute_tiles has about 1/16 of the implicit GEMM's throughput. Every block takes the same
// sample of the scores.
WS_DEVICE bool has_many_inaccurate_tiles(const ws_winograd_params &params, ws_square_bits limit) {
    constexpr unsigned GOLDEN_RATIO = 0x9e3779b9;
    unsigned index =
        __umulhi(threadIdx.x * GOLDEN_RATIO, params.m * params.tensors[CONV_RESULT].k_count);
    return __syncthreads_count(params.error_scores[index] > limit) > THREADS / 16;
}

#endif

static __global__ void __launch_bounds__(THREADS, 1)
    recompute_tiles_kernel(const __grid_constant__ ws_winograd_params params,
                           const __grid_constant__ ws_fp32_fallback fallback) {
#if WS_ARCH_SM80
    ws_square_bits limit = compute_score_limit(params);
    if (limit == NO_LIMIT)
        return;
    if (fallback.tile_count && has_many_inaccurate_tiles(params, limit))
        ws_run_fp32_fallback<WS_WINOGRAD_FALLBACK_TILE_N>(
            fallback, [](int, int) { return true; },
            [&](float *destination, int plane, float sum) {
                ws_store_output(params, destination, plane, sum);
            });
    else
        recompute_tiles(params, limit);
#endif
}

void ws_winograd_enqueue_guard(const ws_winograd_params &params, const ws_fp32_fallback &fallback,
                               cudaStream_t stream) {
    ws_launch_kernel(recompute_tiles_kernel, {dim3(params.sm_count), THREADS, 0, stream}, true,
                     params, fallback);
}
