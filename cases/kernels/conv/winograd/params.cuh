// Convolution in a transform domain, which needs fewer multiplications, for layers of stride 1.
// Tiles are transformed (by Winograd's minimal filtering or an FFT), multiplied by one GEMM per
// transform point, and transformed back. Every pass is one correlation:
//
//   result[a][b][i][j] = sum over k, r, s of first[a][k][y.origin + i + r][x.origin + j + s]
//                                            second[b][k][r][s]
//
// a and b are the operands' outer indices, and k is the reduction index. Planes are partitioned
// into tiles, and the elements of a transformed tile are its points. For each point, the sum over k
// is a GEMM.
#ifndef CASES_KERNELS_CONV_WINOGRAD_PARAMS_CUH
#define CASES_KERNELS_CONV_WINOGRAD_PARAMS_CUH

#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/fast_divisor.cuh"
#include "cases/kernels/conv/implicit_gemm/fp32_fallback.cuh"
#include "cases/kernels/gemm/split_fp16/plan.cuh"

// One axis of a plane. Tile t has the `tile_size` elements from origin + t tile_step on.
struct ws_tiled_axis {
    int size, tile_count, origin, tile_step, tile_size;
    int patch_tiles; // at most
    ws_fast_divisor patch_count;
};

// The exponents of a sample of one operand at one k: of its largest magnitude, and their mean.
struct alignas(4) ws_sample_exponents {
    short max, mean;
};

// The bits of two nonnegative floats that describe the points of one outer index.
struct alignas(8) ws_point_stats {
    unsigned max_bits;         // the largest magnitude
    unsigned mean_square_bits; // the largest mean square of the points that one warp stores
};

// A tensor as `outer_count` x `k_count` planes, indexed by a or b and by k. For the result, the
// outer index is a, and b takes the role of k.
struct ws_tiled_tensor {
    float *values;
    int outer_count, k_count;
    ws_tiled_axis y, x;
    int64_t outer_stride, k_stride;
    bool is_flipped; // planes are read rotated by 180 degrees

    // Tile t of outer index a is row `a outer_row_stride + t tile_row_stride` of each point's
    // matrix, from k-tile `t tile_k_tile_stride` on. Backward-filter reduces over the tiles, so
    // they are laid out along k.
    int outer_row_stride, tile_row_stride, tile_k_tile_stride;

    // A thread block transforms one patch: a range of outer indices and a rectangle of tiles, in
    // one group of consecutive k.
    int patch_outer_count;
    ws_fast_divisor k_groups;
    ws_fast_divisor raster_group_size; // patches along the outer index with adjacent blocks
    int block_count;

    // Of an operand; see scales.cuh.
    int target_exponent; // the largest sampled magnitude is scaled to just under 2^target_exponent
    ws_point_stats *point_stats; // per outer index
};

// The upper half of a nonnegative double. It has the range that the scales need, and it orders like
// its value, with NaN as the largest.
typedef unsigned ws_square_bits;

// The statistics that a block of the output transform stores for the guard.
struct alignas(8) ws_block_estimate {
    ws_square_bits sum_of_squares;  // of the block's outputs
    ws_square_bits max_error_score; // see guard.cu
};

struct ws_winograd_params {
    ws_tiled_tensor tensors[3]; // CONV_FIRST, CONV_SECOND and CONV_RESULT
    ws_fast_divisor second_height, second_width;

    // The fused ReLU of ws_conv_tensors. Each pointer may be nullptr.
    const float *bias;
    uint8_t *relu_mask_out;
    const uint8_t *relu_mask_in;

    // The GEMMs, one per point. A complex number is two adjacent floats, along k or along a row.
    int gemm_count, k_tiles, split_k_slices, slice_k_tiles;
    int term_count; // of a GEMM's sum, without padding
    int m, n;       // `n` is padded, and counts a complex number as one element
    int tile_n, gemm_tile_count;
    ws_fast_divisor tiles_n, tiles_m; // of one GEMM
    ws_fast_divisor gemm_count_divisor;
    int sm_count;
    // In these layouts unless the transform `is_fp32`.
    ws_packed_operand packed[2]; // indexed by [point][k-tile][row]
    float *gemm_outputs;         // indexed by [split-K slice][point][row][column]

    unsigned *counters; // every array that must start as zeros
    int counter_count;
    ws_sample_exponents *sample_exponents; // indexed by [k][operand]
    int *max_term_exponent;                // of the largest product that the samples predict
    float sqrt_term_count;                 // of the real terms in a GEMM's sum, with padding
    ws_square_bits *error_scores;          // indexed by [GEMM row][the result's k]
    ws_block_estimate *block_estimates;
};

struct ws_tile_transform {
    const char *name, *family; // in the kernel variant, and in a candidate's name
    int tile_size;             // of the first operand's tiles
    bool is_complex;
    int operand_group_size, result_group_size; // consecutive k per thread block
    int max_patch_tiles;                       // per thread block and k
    void (*enqueue_operands)(const ws_winograd_params &params, cudaStream_t stream);
    void (*enqueue_result)(const ws_winograd_params &params, cudaStream_t stream);
    // The GEMMs are SIMT FP32 instead of split FP16, so nothing is sampled or packed, and a k-tile
    // is one term. fp32_fft.cu has the layouts.
    bool is_fp32;

    constexpr int get_element_floats() const {
        return is_complex ? 2 : 1;
    }
    constexpr int get_k_tile_terms() const {
        return is_fp32 ? 1 : WS_TILE_K / get_element_floats();
    }
};

extern const ws_tile_transform ws_winograd_transform, ws_fft_transforms[4],
    ws_fp32_fft_transforms[5];

// Sets all parameters except the GEMM tiling and the pointers. Returns false if the transform
// cannot implement the pass.
bool ws_configure_tiled_tensors(ws_winograd_params &params, const ws_tile_transform &transform,
                                ws_layer layer, ws_pass pass);

// This limit also keeps every workspace offset within 32 bits.
constexpr double WS_WINOGRAD_MAX_WORKSPACE_BYTES = INT32_MAX;

struct ws_winograd_gemm_tile {
    int n;
    bool is_complex;
};
constexpr ws_winograd_gemm_tile WS_WINOGRAD_GEMM_TILES[] = {{64},       {128},      {32, true},
                                                            {64, true}, {96, true}, {128, true}};

constexpr int WS_WINOGRAD_FALLBACK_TILE_N = 64;
constexpr int WS_FP32_FFT_GEMM_TILE = 4; // a thread's rows and columns

// The first kernel of a pass calls it.
WS_DEVICE void ws_clear_counters(const ws_winograd_params &params) {
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < (unsigned)params.counter_count;
         i += gridDim.x * blockDim.x)
        params.counters[i] = 0;
}

void ws_winograd_enqueue_sampling(const ws_winograd_params &params, cudaStream_t stream);
void ws_winograd_enqueue_fp32_gemms(const ws_winograd_params &params, cudaStream_t stream);
void ws_winograd_enqueue_gemms(const ws_winograd_params &params, int tile_index,
                               cudaStream_t stream);
void ws_winograd_enqueue_guard(const ws_winograd_params &params, const ws_fp32_fallback &fallback,
                               cudaStream_t stream);

// A programmatic dependent launch, for every kernel of a pass but the first.
static inline void ws_winograd_launch_kernel(void (*kernel)(ws_winograd_params), int block_count,
                                             int thread_count, size_t shared_bytes,
                                             const ws_winograd_params &params,
                                             cudaStream_t stream) {
    ws_launch_kernel(kernel, {dim3(block_count), dim3(thread_count), shared_bytes, stream}, true,
                     params);
}

// The operand transform, and the one wave that repeats it where a shift is needed.
static inline void ws_winograd_launch_operand_kernels(void (*kernel)(ws_winograd_params),
                                                      void (*rescaling_kernel)(ws_winograd_params),
                                                      int blocks_per_sm, int thread_count,
                                                      size_t shared_bytes,
                                                      const ws_winograd_params &params,
                                                      cudaStream_t stream) {
    int patch_count =
        params.tensors[CONV_FIRST].block_count + params.tensors[CONV_SECOND].block_count;
    ws_winograd_launch_kernel(kernel, patch_count, thread_count, shared_bytes, params, stream);
    ws_winograd_launch_kernel(rescaling_kernel, min(patch_count, blocks_per_sm * params.sm_count),
                              thread_count, shared_bytes, params, stream);
}

#endif
