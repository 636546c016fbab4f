// The candidates and the launch of the SIMT GEMM for dense FP32 matrices.
#include "cases/kernels/gemm/simt/launch.cuh"
#include "cases/kernels/gemm/simt/plan.cuh"

// A tile without blocked summation stays under an error of 3e-7 up to this k.
constexpr int64_t MAX_UNBLOCKED_K = 160;

template <bool LIMITS_ERROR>
static void offer_tiles(const ws_gemm_problem *problem, ws_candidate_list *list) {
    auto [m, n, k] = problem->shape;
    for (int index = 0; index < int{sizeof WS_SIMT_TILES / sizeof *WS_SIMT_TILES}; index++) {
        ws_simt_tile tile = WS_SIMT_TILES[index];
        int64_t k_tiles = ws_ceil_div(k, tile.k);
        if (!LIMITS_ERROR || tile.flush_interval || k <= MAX_UNBLOCKED_K)
            ws_simt_offer_tile(list, "simt", WS_SIMT_TILES, index,
                               {ws_ceil_div(m, tile.m) * ws_ceil_div(n, tile.n), (double)k_tiles,
                                k_tiles, ws_simt_is_unaligned(problem->shape),
                                ws_gemm_count_bytes(problem->shape, sizeof(float))});
    }
}

static bool create_plan(ws_kernel_context context, const ws_gemm_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *plan) {
    plan->state = ws_allocate_host(context, sizeof(ws_simt_plan));
    return plan->state && ws_simt_create_plan(context, problem->shape, WS_SIMT_TILES, candidate,
                                              (ws_simt_plan *)plan->state);
}

template <int WIDTH>
static void launch_gemm(const ws_simt_plan *plan, const void *a, const void *b, float *c,
                        cudaStream_t stream) {
    ws_simt_launch_dense(plan, ws_simt_float_operand<WIDTH>{(const float *)a},
                         ws_simt_float_operand<WIDTH>{(const float *)b}, c, stream);
}

static void enqueue_gemm(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c, void *,
                         cudaStream_t stream) {
    const auto *plan = (const ws_simt_plan *)state;
    (ws_simt_is_unaligned(plan->shape) ? launch_gemm<1> : launch_gemm<4>)(plan, a.elements,
                                                                          b.elements, c, stream);
}

const ws_gemm_kernel ws_simt_kernel = {0, offer_tiles<true>, create_plan, enqueue_gemm};
const ws_gemm_kernel ws_any_summation_simt_kernel = {0, offer_tiles<false>, create_plan,
                                                     enqueue_gemm};
