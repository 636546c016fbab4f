// The FFT tile transform in plain FP32, for large kernels on few channels. The split-FP16 GEMM
// would pad such a short k, and tiles that fit in registers have few outputs beside a large kernel.
//
// A block transforms one tile of one plane in shared memory. As in ws_compute_real_fft, its SIZE x
// SIZE reals become SIZE / 2 x SIZE complex points. Along each axis, the FFT is a strided pass and
// a contiguous pass of radix 8, and the points stay in that permuted order. The inverse runs the
// same passes backwards on the conjugates.
//
// The points of a tile are contiguous, and tiles are indexed by [outer index][tile][k].
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/conv/winograd/patch.cuh"
#include "cases/kernels/conv/winograd/register_fft.cuh"

constexpr int RADIX = 8, GEMM_THREADS = 256;

template <int SIZE>
struct shared_tile {
    static constexpr int ROWS = SIZE / 2, POINTS = ROWS * SIZE, THREADS = 4 * SIZE;
    static constexpr int Y_RADIX = ROWS / RADIX, X_RADIX = SIZE / RADIX; // of the strided passes
    float2 values[ROWS][SIZE + 1]; // padded against bank conflicts
    float2 twiddles[2 * SIZE];     // exp(i pi index / SIZE)
};

#if WS_ARCH_SM80

// With this factor on both operands, no rounding error is larger for subnormal numbers. Results
// from about 2^60 up overflow, and the guard recomputes them.
constexpr float OPERAND_SCALE = 0x1p24F;

// Fills in the twiddle factors. It includes a __syncthreads.
template <int SIZE>
WS_DEVICE shared_tile<SIZE> &init_shared_tile() {
    extern __shared__ float2 shared_memory[];
    auto &tile = *(shared_tile<SIZE> *)shared_memory;
    if (unsigned index = threadIdx.x; index < 2 * SIZE)
        sincospif((float)index / SIZE, &tile.twiddles[index].y, &tile.twiddles[index].x);
    __syncthreads();
    return tile;
}

// Calls run_butterfly(outer, inner) for OUTER_COUNT x INNER_COUNT butterflies, with lanes along
// `inner`, and then synchronizes the block.
template <int SIZE, int OUTER_COUNT, int INNER_COUNT, typename Butterfly>
WS_DEVICE void run_pass(Butterfly run_butterfly) {
#pragma unroll
    for (unsigned first = 0; first < OUTER_COUNT * INNER_COUNT; first += shared_tile<SIZE>::THREADS)
        if (unsigned index = first + threadIdx.x; index < OUTER_COUNT * INNER_COUNT)
            run_butterfly(int(index / INNER_COUNT), int(index % INNER_COUNT));
    __syncthreads();
}

// An in-place FFT of the COUNT elements get_element(i). Its outputs, or with IS_INVERSE its inputs,
// are multiplied by twiddles[i twiddle_step], if `twiddles` is given.
template <int COUNT, bool IS_INVERSE = false, typename Element>
WS_DEVICE void transform_elements(Element get_element, const float2 *twiddles = nullptr,
                                  int twiddle_step = 0) {
    auto apply_twiddle = [&](float2 value, int i) {
        return twiddles && i ? ws_multiply_complex(value, twiddles[int64_t{i} * twiddle_step])
                             : value;
    };
    float2 inputs[COUNT], outputs[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        inputs[i] = IS_INVERSE ? apply_twiddle(get_element(i), i) : get_element(i);
    ws_compute_fft<COUNT>(inputs, outputs);
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        get_element(i) = IS_INVERSE ? outputs[i] : apply_twiddle(outputs[i], i);
}

// The contiguous pass along y and the strided pass along x. They commute.
template <int SIZE, bool IS_INVERSE>
WS_DEVICE void run_middle_passes(shared_tile<SIZE> &tile) {
    using shape = shared_tile<SIZE>;
    run_pass<SIZE, shape::Y_RADIX, SIZE>([&](int group, int x) {
        transform_elements<RADIX>(
            [&](int i) -> float2 & { return tile.values[RADIX * group + i][x]; });
    });
    run_pass<SIZE, RADIX, shape::ROWS>([&](int x, int y) {
        transform_elements<shape::X_RADIX, IS_INVERSE>(
            [&](int i) -> float2 & { return tile.values[y][x + RADIX * i]; }, tile.twiddles, 2 * x);
    });
}

WS_DEVICE int get_spectrum_index(const ws_tiled_tensor &tensor, const ws_tensor_patch &patch) {
    return (patch.first_outer * tensor.y.tile_count * tensor.x.tile_count +
            ws_get_tile_index(tensor, patch)) *
               tensor.k_count +
           patch.k_group;
}

WS_DEVICE bool is_inside(ws_patch_range range, int index) {
    return unsigned(index - range.leading_padding) < (unsigned)range.count;
}

#endif

template <int SIZE>
static __global__ void __launch_bounds__(shared_tile<SIZE>::THREADS, 256 / SIZE)
    fp32_operand_transform_kernel(const __grid_constant__ ws_winograd_params params) {
#if WS_ARCH_SM80
    using shape = shared_tile<SIZE>;
    ws_griddepcontrol_launch_dependents();
    ws_clear_counters(params);
    auto [operand, patch_index] = ws_get_operand_patch(params, blockIdx.x);
    const ws_tiled_tensor &tensor = params.tensors[operand];
    ws_tensor_patch patch = ws_get_patch(tensor, patch_index);
    const float *corner = ws_get_element_address(tensor, patch.first_outer, patch.k_group,
                                                 patch.y.first - patch.y.leading_padding,
                                                 patch.x.first - patch.x.leading_padding);
    int direction = tensor.is_flipped ? -1 : 1;
    shape &tile = init_shared_tile<SIZE>();
    run_pass<SIZE, RADIX, SIZE>([&](int y, int x) {
        float samples[2 * shape::Y_RADIX];
#pragma unroll
        for (int i = 0; i < 2 * shape::Y_RADIX; i++) {
            int offset = direction * ((y + RADIX * i) * tensor.x.size + x);
            samples[i] = is_inside(patch.x, x) && is_inside(patch.y, y + RADIX * i)
                             ? OPERAND_SCALE * __ldg(corner + offset)
                             : 0;
        }
        float2 points[shape::Y_RADIX];
        ws_compute_real_fft(samples, points);
#pragma unroll
        for (int i = 0; i < shape::Y_RADIX; i++)
            tile.values[y + RADIX * i][x] =
                ws_multiply_complex(points[i], tile.twiddles[y + 4 * y * i]);
    });
    run_middle_passes<SIZE, false>(tile);
    float2 *spectrum = (float2 *)params.packed[operand].data +
                       int64_t{get_spectrum_index(tensor, patch)} * shape::POINTS;
    run_pass<SIZE, shape::X_RADIX, shape::ROWS>([&](int group, int y) {
        float2 points[RADIX];
        ws_compute_fft<RADIX>(&tile.values[y][int64_t{RADIX} * group], points);
#pragma unroll
        for (int i = 0; i < RADIX; i++)
            spectrum[(RADIX * group + i) * shape::ROWS + y] = points[i];
    });
#endif
}

// A thread computes a tile of conj(first) second^T for one point, and lanes run along the points.
// The outputs are indexed by [split-K slice][row][column][point].
static __global__ void __launch_bounds__(GEMM_THREADS)
    fp32_gemm_kernel(const __grid_constant__ ws_winograd_params params) {
#if WS_ARCH_SM80
    constexpr int TILE = WS_FP32_FFT_GEMM_TILE;
    ws_griddepcontrol_launch_dependents();
    unsigned index = blockIdx.x * GEMM_THREADS + threadIdx.x, point_count = params.gemm_count;
    auto [tile_index, tile_column] = ws_fast_divmod(index / WS_WARP_SIZE, params.tiles_n);
    auto [point_group, tile_row] = ws_fast_divmod(tile_index, params.tiles_m);
    auto [slice, point] = ws_fast_divmod(point_group * WS_WARP_SIZE + index % WS_WARP_SIZE,
                                         params.gemm_count_divisor);
    int row = tile_row * TILE, column = tile_column * TILE;
    unsigned a_offsets[TILE], b_offsets[TILE];
    for (int i = 0; i < TILE; i++) {
        a_offsets[i] = min(row + i, params.m - 1) * params.k_tiles * point_count;
        b_offsets[i] = min(column + i, params.n - 1) * params.k_tiles * point_count;
    }
    ws_griddepcontrol_wait();
    float2 sums[TILE][TILE] = {};
    int first_term = slice * params.slice_k_tiles,
        end_term = min(first_term + params.slice_k_tiles, params.k_tiles);
#pragma unroll 2
    for (int term = first_term; term < end_term; term++) {
        unsigned offset = term * point_count + point;
        float2 a[TILE], b[TILE];
        for (int i = 0; i < TILE; i++) {
            a[i] = ((const float2 *)params.packed[CONV_FIRST].data)[a_offsets[i] + offset];
            b[i] = ((const float2 *)params.packed[CONV_SECOND].data)[b_offsets[i] + offset];
        }
        for (int i = 0; i < TILE; i++)
            for (int j = 0; j < TILE; j++)
                sums[i][j] = {fmaf(a[i].x, b[j].x, fmaf(a[i].y, b[j].y, sums[i][j].x)),
                              fmaf(a[i].x, b[j].y, fmaf(-a[i].y, b[j].x, sums[i][j].y))};
    }
#pragma unroll
    for (int i = 0; i < TILE; i++)
#pragma unroll
        for (int j = 0; j < TILE; j++)
            if (slice < params.split_k_slices && row + i < params.m && column + j < params.n)
                ((float2 *)params.gemm_outputs)
                    [((slice * params.m + row + i) * params.n + column + j) * point_count + point] =
                        sums[i][j];
#endif
}

// A tile's error score covers its whole circular correlation, also the outputs that are not stored.
// Most errors are spread evenly, but a peak gives a few other outputs an error of 1e-7 of its
// value.
template <int SIZE>
static __global__ void __launch_bounds__(shared_tile<SIZE>::THREADS, 256 / SIZE)
    fp32_output_transform_kernel(const __grid_constant__ ws_winograd_params params) {
#if WS_ARCH_SM80
    using shape = shared_tile<SIZE>;
    constexpr float NORMALIZATION = 1 / (OPERAND_SCALE * OPERAND_SCALE * shape::POINTS);
    constexpr double SUM_FACTOR = 128.0 / (SIZE * SIZE), PEAK_FACTOR = 1.0 / 8;
    ws_griddepcontrol_launch_dependents();
    const ws_tiled_tensor &tensor = params.tensors[CONV_RESULT];
    ws_tensor_patch patch = ws_get_patch(tensor, blockIdx.x);
    int spectrum_index = get_spectrum_index(tensor, patch);
    shape &tile = init_shared_tile<SIZE>();
    ws_griddepcontrol_wait();
    run_pass<SIZE, shape::X_RADIX, shape::ROWS>([&](int group, int y) {
        float2 points[RADIX];
        ws_sum_slices(params, spectrum_index * shape::POINTS + RADIX * group * shape::ROWS + y,
                      shape::ROWS, points);
        ws_compute_fft<RADIX>(points, &tile.values[y][int64_t{RADIX} * group]);
    });
    run_middle_passes<SIZE, true>(tile);

    float bias = ws_load_bias(params, patch.k_group);
    ws_error_estimate circular = {}, stored = {};
    run_pass<SIZE, RADIX, SIZE>([&](int y, int x) {
        float2 points[shape::Y_RADIX];
#pragma unroll
        for (int i = 0; i < shape::Y_RADIX; i++) {
            points[i] =
                ws_multiply_complex(tile.values[y + RADIX * i][x], tile.twiddles[y + 4 * y * i]);
            points[i].y = -points[i].y;
        }
        float samples[2 * shape::Y_RADIX];
        ws_compute_inverse_real_fft(points, samples);
        auto is_valid = [&](int i) { return x < patch.x.count && y + RADIX * i < patch.y.count; };
#pragma unroll
        for (int i = 0; i < 2 * shape::Y_RADIX; i++) {
            double square = double{samples[i]} * samples[i];
            circular = {circular.sum_of_squares + square,
                        max(circular.max_error_score, ws_encode_square(square))};
            stored.sum_of_squares += is_valid(i) ? square : 0;
        }
        ws_store_outputs<2 * shape::Y_RADIX>(
            params,
            ws_get_element_address(tensor, patch.first_outer, patch.k_group, patch.y.first + y,
                                   patch.x.first + x),
            int64_t{RADIX} * tensor.x.size, is_valid,
            [&](int i) { return __fmul_rn(samples[i], NORMALIZATION) + bias; });
    });
    auto [sum_of_squares, max_square] = circular.reduce_block(true);
    double score = SUM_FACTOR * sum_of_squares + PEAK_FACTOR * ws_decode_square(max_square);
    __syncthreads();
    if (!(stored.sum_of_squares > 0x1p-30 * score)) // as in add_outputs
        stored = {};
    if (threadIdx.x == 0)
        stored.max_error_score = params.error_scores[spectrum_index] = ws_encode_square(score);
    stored.store_block_total(params);
#endif
}

template <int SIZE>
static void enqueue_operands(const ws_winograd_params &params, cudaStream_t stream) {
    dim3 grid(params.tensors[CONV_FIRST].block_count + params.tensors[CONV_SECOND].block_count);
    ws_launch_kernel(fp32_operand_transform_kernel<SIZE>,
                     {grid, shared_tile<SIZE>::THREADS, sizeof(shared_tile<SIZE>), stream}, false,
                     params);
}

void ws_winograd_enqueue_fp32_gemms(const ws_winograd_params &params, cudaStream_t stream) {
    ws_winograd_launch_kernel(fp32_gemm_kernel,
                              ws_ceil_div_int(params.gemm_tile_count, GEMM_THREADS), GEMM_THREADS,
                              0, params, stream);
}

template <int SIZE>
static void enqueue_result(const ws_winograd_params &params, cudaStream_t stream) {
    ws_winograd_launch_kernel(fp32_output_transform_kernel<SIZE>,
                              params.tensors[CONV_RESULT].block_count, shared_tile<SIZE>::THREADS,
                              sizeof(shared_tile<SIZE>), params, stream);
}

template <int SIZE>
static constexpr ws_tile_transform make_transform() {
    return {"FFT", "fft-fp32", SIZE, true, 1, 1, 1, enqueue_operands<SIZE>, enqueue_result<SIZE>,
            true};
}

const ws_tile_transform ws_fp32_fft_transforms[] = {make_transform<32>(), make_transform<48>(),
                                                    make_transform<64>(), make_transform<96>(),
                                                    make_transform<128>()};
