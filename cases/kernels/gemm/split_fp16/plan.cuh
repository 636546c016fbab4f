// The plan and the packed operand layout of the split-FP16 GEMM, shared by its planner and kernels.
//
// Both operands are packed K-major, so a row of an operand means a row of A or a column of B. A
// k-tile is 64 k elements. A split-K slice is a range of k-tiles; most plans have one slice. A
// segment is one slice of one batch entry. Within a segment, each row is scaled by a power of two
// so that its largest magnitude lies in [2^14, 2^15), and each element is split into two FP16
// halves, high + low.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_PLAN_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_PLAN_CUH

#include "cases/kernels/common/ptx_sm90.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/split_fp16/accessors.cuh"
#include "cases/kernels/gemm/split_fp16/split_fp16.h"

constexpr int WS_TILE_K = 64;
constexpr int WS_K_STEPS = WS_TILE_K / 16, WS_K_STEP_BYTES = 32; // a k-step is one MMA's k
// The elements that a lane splits in each of its two rows, per k-tile, in an unpacked operand.
constexpr int WS_THREAD_K = WS_TILE_K / 4;
// The k elements per tensor-core sum where summing a whole k-tile would lose too much accuracy.
constexpr int WS_MMA_K = 16;
constexpr int WS_STRIP_SIZE = 16; // a strip is the rows that a warp packs together
// A warp holds one k-tile of a strip, with 8 lanes along k. A lane has 8 elements of each of 4
// rows.
constexpr int WS_PACK_LANES_K = 8;
constexpr int WS_MAX_PACK_WARPS = 16, WS_MAX_PACK_CLUSTER_SIZE = 8;

// A group is one k-tile of 8 rows, in the layout that wgmma reads: 8 x 128 bytes of high halves,
// then the low halves, both swizzled. Groups are ordered by batch entry, k-tile and row, so a
// tile's k-tile is one contiguous copy.
constexpr int WS_PACKED_ROW_BYTES = 4 * WS_TILE_K, WS_PACKED_GROUP_BYTES = 8 * WS_PACKED_ROW_BYTES;
constexpr int WS_LOW_HALF_OFFSET = WS_PACKED_GROUP_BYTES / 2;

constexpr int WS_TILE_M = 128, WS_MAX_TILE_N = 256;
constexpr int WS_RASTER_GROUP_SIZE = 16; // tile rows; see get_tile_coord in packed.cu
constexpr int WS_WARPGROUP_SIZE = 128, WS_CONSUMER_WARPS = 8,
              WS_SPLIT_FP16_THREADS = 3 * WS_WARPGROUP_SIZE;
constexpr int WS_CONSUMER_THREADS = 2 * WS_WARPGROUP_SIZE;
// A warp's 16 rows of a tile are guarded in subtiles.
constexpr int WS_SUBTILE_M = 16, WS_SUBTILE_N = 32;
constexpr int WS_PIPELINE_STAGES = 7, WS_STAGE_BYTES = WS_TILE_M * WS_PACKED_ROW_BYTES;
constexpr int WS_SWIZZLE_BYTES = 1024;

constexpr float WS_MAX_SCALED_MAGNITUDE = 0x1p15F;

// The optional factor of the low halves, which are at most 2^-11 of the high ones. With
// WS_LOW_SAMPLED, the pack kernel decides; see low_scale.cuh.
constexpr float WS_LOW_SCALE = 0x1p11F;
enum ws_low_scale_mode { WS_LOW_UNSCALED, WS_LOW_SCALED, WS_LOW_SAMPLED };
constexpr int WS_SCALED_LOWS_FLAG = 1 << 30; // above any peak score
constexpr float WS_MAGNITUDE_SUM_UNIT = 4 * WS_TILE_K;

// Integer atomics add to the mantissa of this float, so subtracting it yields the count as a float.
constexpr float WS_UNDERFLOW_COUNT_BIAS = 0x1p23F;

struct alignas(16) ws_scale_info {
    // The product of these two factors is the inverse of the scale. With two factors, the product
    // of a row's and a column's leaves FP32's range only if the result does.
    float inverse_scale[2];
    float half_max_abs; // half the largest scaled magnitude
    // WS_UNDERFLOW_COUNT_BIAS plus the number of elements that are too small to keep 22 bits.
    float biased_underflow_count;
};

struct ws_packed_operand {
    char *data;
    ws_scale_info *scales; // indexed by [segment][row]
    int padded_rows;       // 0 for an unpacked operand
    // Optional, and indexed like `scales`. With unscaled low halves it is the peak score, which is
    // positive for a high peak-to-mean ratio. With scaled ones it is WS_SCALED_LOWS_FLAG plus the
    // sum of the row's scaled magnitudes, in WS_MAGNITUDE_SUM_UNIT and rounded up.
    int *row_statistics;
    unsigned *supports; // present with row_statistics; see support.cuh
    int deferred_rows;  // the last rows, which deferred_pack.cuh packs
};

// Which operand is not packed. For B, the plan computes C^T = B^T A^T, so m and n are swapped.
enum ws_unpacked_operand { WS_UNPACKED_NONE, WS_UNPACKED_A, WS_UNPACKED_B };

struct ws_split_fp16_plan {
    int m, n, k;
    int k_tiles, split_k_slices, slice_k_tiles;
    ws_packed_operand a, b;
    float *partials; // the slices' partial results, if split_k_slices > 1

    int pack_cluster_size, pack_warp_count; // blocks per strip, and warps per block

    int tile_n;
    int tiles_m, tiles_n; // C, in tiles
    unsigned tile_count;  // over all segments
    int block_count;
    ws_unpacked_operand unpacked;
    ws_low_scale_mode low_scale_mode;
    // The outputs to recompute: a bit per subtile, indexed by [tile][warp], and for those subtiles
    // a bit per output, indexed by [tile][subtile column][row].
    uint8_t *subtile_flags;
    uint32_t *subtile_masks;
    unsigned early_tile_count; // the first tiles, which need no deferred rows
    ws_gemm_problem problem;   // as the caller stated it, also with WS_UNPACKED_B
};

// The most real columns of a tile that this GPU's code holds in registers. Wider tiles spill
// without setmaxnreg.
static inline int ws_get_max_tile_n() {
    return ws_has_sm90a_code() ? WS_MAX_TILE_N : WS_MAX_TILE_N / 2;
}

// Sets pack_cluster_size and pack_warp_count from slice_k_tiles.
void ws_split_fp16_configure_pack(ws_split_fp16_plan *plan);

// The parameters that the planner selects.
struct ws_split_fp16_tiling {
    int tile_n;         // 32, 64, 96, 128, 192 or 256; with an unpacked operand, 32, 64 or 128
    int split_k_slices; // an upper bound; the plan may use fewer
    ws_unpacked_operand unpacked;
    ws_low_scale_mode low_scale_mode = WS_LOW_SAMPLED;
};

// Fills in every field of a plan except the workspace pointers.
ws_split_fp16_plan ws_split_fp16_make_plan(const ws_gemm_problem *problem,
                                           ws_split_fp16_tiling tiling, int sm_count);

size_t ws_split_fp16_get_workspace_bytes(const ws_split_fp16_plan *plan);

// ws_split_fp16_create_plan with a given tiling.
ws_split_fp16_plan *ws_split_fp16_create_plan_with_tiling(ws_kernel_context context,
                                                          const ws_gemm_problem *problem,
                                                          ws_split_fp16_tiling tiling);

// Returns a copy of `plan` whose arrays point into `workspace`. The functions below take that copy.
ws_split_fp16_plan ws_split_fp16_bind_workspace(const ws_split_fp16_plan *plan, void *workspace);

ws_output_writer ws_split_fp16_get_writer(const ws_split_fp16_plan *plan, float *c);

// Enqueues a GEMM kernel, which follows the pack kernel.
typedef void ws_split_fp16_launcher(const ws_split_fp16_plan &plan,
                                    const ws_split_fp16_matrices &matrices, cudaStream_t stream);
ws_split_fp16_launcher ws_split_fp16_enqueue_packed, ws_split_fp16_enqueue_unpacked_dense;

// Sums the slices' partial results into C. Does nothing if split_k_slices is 1.
void ws_split_fp16_enqueue_reduction(const ws_split_fp16_plan *plan, float *c, cudaStream_t stream);

// The segment, and the row and column in C, of an output or of a tile's first output.
struct ws_tile_coord {
    int segment, row, column;
};

struct ws_k_range {
    int first, end;
};

WS_DEVICE ws_k_range ws_get_k_tile_range(const ws_split_fp16_plan &plan, int slice) {
    return {slice * plan.slice_k_tiles, min((slice + 1) * plan.slice_k_tiles, plan.k_tiles)};
}

WS_DEVICE ws_k_range ws_get_segment_k_tiles(const ws_split_fp16_plan &plan, unsigned segment) {
    return ws_get_k_tile_range(plan, int(segment % (unsigned)plan.split_k_slices));
}

// Returns the k-tiles of the batch entries before the segment's, which ws_get_packed_row counts.
WS_DEVICE int ws_count_earlier_k_tiles(const ws_split_fp16_plan &plan, unsigned segment) {
    return int(segment / (unsigned)plan.split_k_slices) * plan.k_tiles;
}

WS_DEVICE char *ws_get_packed_row(const ws_packed_operand &packed, int k_tile, int row) {
    return packed.data + (int64_t{k_tile} * packed.padded_rows + row) * WS_PACKED_ROW_BYTES;
}

// Returns the byte offset of 16-byte chunk number `chunk` of the high halves of `row`.
WS_DEVICE unsigned ws_get_swizzled_offset(unsigned row, unsigned chunk) {
    return row / 8 * WS_PACKED_GROUP_BYTES + row % 8 * 128 + (chunk ^ row % 8) * 16;
}

WS_DEVICE ws_scale_info *ws_get_scale_info(const ws_packed_operand &packed, int segment, int row) {
    return packed.scales + int64_t{segment} * packed.padded_rows + row;
}

WS_DEVICE int *ws_get_row_statistic(const ws_packed_operand &packed, int segment, int row) {
    return packed.row_statistics + int64_t{segment} * packed.padded_rows + row;
}

WS_DEVICE uint8_t *ws_get_subtile_flags(const ws_split_fp16_plan &plan, unsigned tile_index,
                                        unsigned tile_row) {
    return plan.subtile_flags + uint64_t{tile_index} * WS_CONSUMER_WARPS + tile_row / WS_SUBTILE_M;
}

WS_DEVICE uint32_t *ws_get_subtile_masks(const ws_split_fp16_plan &plan, unsigned tile_index,
                                         unsigned subtile) {
    return plan.subtile_masks +
           (uint64_t{tile_index} * (plan.tile_n / WS_SUBTILE_N) + subtile) * WS_TILE_M;
}

WS_DEVICE float *ws_get_output_address(const ws_split_fp16_plan &plan,
                                       const ws_output_writer &writer, ws_tile_coord output) {
    unsigned segment = output.segment, entry = segment / (unsigned)plan.split_k_slices;
    return writer.values + entry * writer.batch_stride +
           (segment - entry * plan.split_k_slices) * writer.slice_stride +
           output.row * writer.row_stride + output.column * writer.column_stride;
}

#if WS_ARCH_SM80

// The shuffle tells the compiler that the value is warp-uniform.
WS_DEVICE int ws_get_warp_index() {
    return __shfl_sync(WS_FULL_MASK, threadIdx.x / WS_WARP_SIZE, 0);
}

// Named barriers. 1 and 2 are the consumers' turns, and each has a WS_WARPGROUP_BARRIER.
constexpr int WS_CONSUMER_BARRIER = 4, WS_WARPGROUP_BARRIER = 5;

WS_DEVICE void ws_sync_consumers() {
    ws_bar_sync(WS_CONSUMER_BARRIER, WS_CONSUMER_THREADS);
}

WS_DEVICE bool ws_is_true_in_any_consumer(bool predicate) {
    return ws_bar_red_or(WS_CONSUMER_BARRIER, WS_CONSUMER_THREADS, predicate);
}

#endif
#endif
