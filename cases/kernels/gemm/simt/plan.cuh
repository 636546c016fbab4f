// The candidates and plans of the SIMT GEMM, for any table of tile shapes.
#ifndef CASES_KERNELS_GEMM_SIMT_PLAN_CUH
#define CASES_KERNELS_GEMM_SIMT_PLAN_CUH

#include "cases/kernels/gemm/simt/simt.h"
#include "cases/kernels/gemm/simt/tile.cuh"

// The work of a GEMM for one tile shape.
struct ws_simt_workload {
    int64_t tile_count;
    double mean_k_tiles;
    int64_t max_k_tiles; // of any one tile
    bool is_unaligned;   // the loads are scalar, not float4
    double bytes;        // of A, B and C
};

// Offers table[tile_index] with several split-K factors, as candidates in `family`.
void ws_simt_offer_tile(ws_candidate_list *list, const char *family, const ws_simt_tile *table,
                        int tile_index, ws_simt_workload workload);

enum { WS_SIMT_TILE_INDEX, WS_SIMT_TILE_COUNT, WS_SIMT_UNSPLIT_TILES, WS_SIMT_SLICE_COUNT };

// Fills `plan`, allocates its partial results and writes context.variant. Returns false after
// reporting a failure.
bool ws_simt_create_plan(ws_kernel_context context, ws_gemm_shape shape, const ws_simt_tile *table,
                         const ws_candidate *candidate, ws_simt_plan *plan);

#endif
