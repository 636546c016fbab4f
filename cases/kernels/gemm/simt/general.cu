// The SIMT GEMM for any ws_gemm_problem: layouts, strides and the batch are run-time parameters.
#include "cases/kernels/gemm/simt/launch.cuh"
#include "cases/kernels/gemm/simt/plan.cuh"
#include "cases/kernels/gemm/simt/strided_loader.cuh"

constexpr ws_simt_tile TILES[] = {
    // m, n, k, thread_m, thread_n, k_slices, flush_interval, blocks_per_sm, pads_b
    {64, 64, 16, 8, 4, 1, 128, 4, true},  //
    {64, 32, 32, 4, 4, 1, 128, 6, true},  //
    {32, 32, 32, 4, 4, 2, 128, 6, true},  //
    {16, 32, 16, 4, 4, 1, 128, 16, true}, //
    {16, 32, 128, 4, 4, 8, 128, 2, true}, //
};
constexpr int UNPLANNED_TILE_INDEX = 0;

// The tiles of each batch entry are consecutive, and rasterized as in a single GEMM.
struct batch_scheduler {
    ws_simt_dense_scheduler entry_scheduler;

    __device__ ws_simt_work_tile get_work_tile(ws_simt_tile tile, unsigned index) const {
        unsigned entry_tiles = entry_scheduler.tiles_m * entry_scheduler.tiles_n,
                 entry = index / entry_tiles;
        ws_simt_work_tile work_tile =
            entry_scheduler.get_work_tile(tile, index - entry * entry_tiles);
        work_tile.entry = entry;
        return work_tile;
    }
};

struct general_params {
    batch_scheduler scheduler;
    ws_simt_split_k split_k;
    ws_strided_operand a, b;
    ws_simt_output c;
    bool is_c_aligned; // its rows and n are multiples of a float4
};

template <ws_simt_tile TILE>
WS_DEVICE void ws_simt_accumulate_tile(const general_params &params,
                                       const ws_simt_work_tile &work_tile, int k_tile,
                                       int k_tile_end, float *shared,
                                       ws_simt_accumulators<TILE> &accumulators) {
    int k_begin = k_tile * TILE.k, k_end = (int)min((unsigned)k_tile_end * TILE.k,
                                                    (unsigned)params.scheduler.entry_scheduler.k);
    ws_strided_loader<TILE, true> a_loader(params.a, work_tile.entry, work_tile.first_row, k_begin,
                                           k_end);
    ws_strided_loader<TILE, false> b_loader(params.b, work_tile.entry, work_tile.first_column,
                                            k_begin, k_end);
    // A stage past the end is read by the mainloop's prefetch of fragments, but never multiplied.
    auto start_load = [&](int index, float *stage) {
        if (index < k_tile_end) {
            a_loader.start_load(params.a, stage);
            b_loader.start_load(params.b, stage);
        }
    };
    ws_simt_run_mainloop<4>(
        k_tile, k_tile_end, shared, accumulators, start_load,
        [](float *) { ws_cp_async_wait_all(); }, [] {});
}

// All loads of C precede the stores, which would otherwise serialize them.
template <ws_simt_tile TILE>
WS_DEVICE void scale_accumulators(ws_simt_output_view tile, float alpha, float beta,
                                  ws_simt_accumulators<TILE> &accumulators) {
    ws_simt_output_view view = tile.get_subview(accumulators.row, accumulators.column);
#pragma unroll
    for (int i = 0; i < TILE.thread_m; i++)
#pragma unroll
        for (int j = 0; j < TILE.thread_n; j++) {
            int row = i / 4 * 16 + i % 4, column = j / 4 * 32 + j % 4;
            accumulators.values[i][j] *= alpha;
            if (beta != 0 && row < view.rows && column < view.columns)
                accumulators.values[i][j] += beta * view.origin[int64_t{view.pitch} * row + column];
        }
    __syncwarp(); // a lane may store outputs that another has loaded
}

template <ws_simt_tile TILE>
WS_DEVICE void ws_simt_store_tile(const general_params &params, const ws_simt_work_tile &work_tile,
                                  float4 *buffer, ws_simt_accumulators<TILE> &accumulators) {
    ws_simt_output_view c = params.c.get_tile_view(work_tile);
    if (params.c.alpha != 1 || params.c.beta != 0)
        scale_accumulators(c, params.c.alpha, params.c.beta, accumulators);
    if (params.is_c_aligned)
        ws_simt_store_aligned_rows(c, accumulators);
    else
        ws_simt_store_unaligned_rows(c, buffer, accumulators);
}

struct general_plan {
    ws_gemm_problem problem;
    ws_simt_plan simt;
};

static int64_t count_tiles(const ws_gemm_problem *problem, ws_simt_tile tile) {
    return problem->batch_count * ws_ceil_div(problem->shape.m, tile.m) *
           ws_ceil_div(problem->shape.n, tile.n);
}

static void enqueue_gemm(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c, void *,
                         cudaStream_t stream) {
    const auto &[problem, simt] = *(const general_plan *)state;
    auto [m, n, k] = problem.shape;
    ws_simt_tile tile = TILES[simt.tile_index];
    general_params params = {
        {{(unsigned)ws_ceil_div(m, tile.m), (unsigned)ws_ceil_div(n, tile.n), (int)k}},
        simt.split_k,
        ws_make_strided_operand(&problem, WS_GEMM_MATRIX_A, a.elements),
        ws_make_strided_operand(&problem, WS_GEMM_MATRIX_B, b.elements),
        {{c, (unsigned)problem.ldc, (int)m, (int)n}, problem.stride_c, problem.alpha, problem.beta},
        ws_gemm_has_aligned_vectors(&problem, WS_GEMM_MATRIX_C)};
    ws_simt_launch<TILES>(&simt, params, stream);
}

static void offer_tiles(const ws_gemm_problem *problem, ws_candidate_list *list) {
    double bytes =
        (double)problem->batch_count * ws_gemm_count_bytes(problem->shape, sizeof(float));
    for (int index = 0; index < int{sizeof TILES / sizeof *TILES}; index++) {
        int64_t k_tiles = ws_ceil_div(problem->shape.k, TILES[index].k);
        ws_simt_offer_tile(
            list, "general", TILES, index,
            {count_tiles(problem, TILES[index]), (double)k_tiles, k_tiles, true, bytes});
    }
}

static bool create_plan(ws_kernel_context context, const ws_gemm_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    auto *plan = (general_plan *)ws_allocate_host(context, sizeof(general_plan));
    kernel_plan->state = plan;
    if (!plan)
        return false;
    plan->problem = *problem;
    return ws_simt_create_plan(context, problem->shape, TILES, candidate, &plan->simt);
}

const ws_gemm_kernel ws_general_simt_kernel = {WS_GEMM_ALL_FEATURES, offer_tiles, create_plan,
                                               enqueue_gemm};

void ws_simt_enqueue_unaligned(const ws_gemm_problem *problem, const float *a, const float *b,
                               float *c, cudaStream_t stream) {
    int64_t tile_count = count_tiles(problem, TILES[UNPLANNED_TILE_INDEX]);
    general_plan plan = {*problem,
                         {problem->shape, UNPLANNED_TILE_INDEX, tile_count, {tile_count, {1}}}};
    plan.problem.is_unaligned = true;
    enqueue_gemm(&plan, {a}, {b}, c, nullptr, stream);
}
