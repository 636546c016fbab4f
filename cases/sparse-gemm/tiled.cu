// The kernel library's SIMT GEMM, with a tile scheduler that visits only A's nonzero blocks.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/gemm/simt/kernel.cuh"
#include "cases/kernels/gemm/simt/plan.cuh"
#include "cases/sparse-gemm/panels.cuh"

// A tile can be used if the block size is at least its m and its k.
constexpr ws_simt_tile TILES[] = {
    // m, n, k, thread_m, thread_n, k_slices, flush_interval, blocks_per_sm
    {32, 256, 16, 8, 8, 1, 128, 2}, //
    {32, 32, 32, 4, 4, 2, 128, 4},  //
    {16, 128, 16, 4, 8, 1, 128, 6}, //
    {16, 32, 16, 4, 4, 2, 128, 8},  //
};

struct block_csr_scheduler {
    static constexpr bool READS_MEMORY = true;
    struct work_tile : ws_simt_work_tile {
        ws_row_panel panel;
    };
    ws_panel_table table;
    unsigned tiles_n;

    __device__ work_tile get_work_tile(ws_simt_tile tile, unsigned index) const {
        ws_row_panel panel = table.panels[index / tiles_n];
        return {{panel.first_row, (int)(index % tiles_n) * tile.n,
                 (int)(((unsigned)panel.row_length + tile.k - 1) / tile.k)},
                panel};
    }

    template <ws_simt_tile TILE>
    __device__ ws_simt_k_tile get_k_tile(const work_tile &tile, int k_tile) const {
        unsigned position = (unsigned)k_tile * TILE.k;
        auto [a_offset, k_index] =
            table.locate(tile.panel, position, table.load_block_column(tile.panel, position));
        return {a_offset, k_index};
    }

    __device__ int get_a_pitch() const {
        return 1 << table.log_block_size;
    }
};

struct tiled_plan {
    ws_simt_plan simt;
    block_csr_scheduler scheduler;
};

static void offer_candidates(const ws_sparse_problem *problem, ws_candidate_list *list) {
    ws_sparse_shape shape = problem->shape;
    for (int index = 0; ws_simt_tile tile : TILES) {
        if (max(tile.m, tile.k) <= shape.block)
            ws_simt_offer_tile(list, "simt", TILES, index,
                               {ws_ceil_div(shape.m, tile.m) * ws_ceil_div(shape.n, tile.n),
                                problem->mean_row_length / tile.k,
                                ws_ceil_div(problem->max_row_length, tile.k),
                                shape.n % 4 != 0 || shape.k % 4 != 0, problem->bytes});
        index++;
    }
}

static bool create_plan(ws_kernel_context context, const ws_sparse_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    ws_sparse_shape shape = problem->shape;
    auto *plan = (tiled_plan *)ws_allocate_host(context, sizeof(tiled_plan));
    kernel_plan->state = plan;
    if (!plan ||
        !ws_simt_create_plan(context, {shape.m, shape.n, shape.k}, TILES, candidate, &plan->simt))
        return false;
    ws_simt_tile tile = TILES[plan->simt.tile_index];
    plan->scheduler.tiles_n = (unsigned)ws_ceil_div(shape.n, tile.n);
    return ws_create_panel_table(context, problem, tile.m, &plan->scheduler.table);
}

template <int A_WIDTH, int B_WIDTH>
static void launch_gemm(const tiled_plan *plan, ws_sparse_operands operands, cudaStream_t stream) {
    ws_simt_launch_with_scheduler<TILES>(
        &plan->simt, plan->scheduler, ws_simt_float_operand<A_WIDTH>{operands.a},
        ws_simt_float_operand<B_WIDTH>{operands.b}, operands.c, stream);
}

static void enqueue_gemm(const void *state, ws_sparse_operands operands, cudaStream_t stream) {
    const auto *plan = (const tiled_plan *)state;
    // If 4 does not divide k, a vector load would include elements beyond A's edge, which may be
    // NaN.
    if (plan->simt.shape.k % 4)
        launch_gemm<1, 1>(plan, operands, stream);
    else if (plan->simt.shape.n % 4)
        launch_gemm<4, 1>(plan, operands, stream);
    else
        launch_gemm<4, 4>(plan, operands, stream);
}

const ws_sparse_kernel ws_sparse_simt_kernel = {offer_candidates, create_plan, enqueue_gemm};
