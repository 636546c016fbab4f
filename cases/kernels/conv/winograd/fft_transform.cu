// The FFT tile transforms, for any filter that fits in a tile. A tile of FFT_SIZE x FFT_SIZE reals
// has FFT_SIZE / 2 x FFT_SIZE complex points. A block transforms one tile in a group of planes. In
// the pass that accesses the tensor, a thread transforms a column, with lanes along x. In the pass
// that accesses the GEMM matrices, it transforms a row, with lanes along k.
#include "cases/kernels/conv/winograd/patch.cuh"
#include "cases/kernels/conv/winograd/register_fft.cuh"

// A block's tiles between the column pass and the row pass.
template <int FFT_SIZE>
struct shared_storage {
    static constexpr int ROWS = FFT_SIZE / 2, PLANES = FFT_SIZE > 16 ? 16 : 32;
    static constexpr int WARPS = (ROWS * PLANES + WS_WARP_SIZE - 1) / WS_WARP_SIZE,
                         THREADS = WARPS * WS_WARP_SIZE;
    static constexpr int BLOCKS_PER_SM = PLANES / 8;
    float2 values[PLANES][ROWS * FFT_SIZE | 1]; // padded against bank conflicts
};

#if WS_ARCH_SM80

template <int FFT_SIZE>
WS_DEVICE shared_storage<FFT_SIZE> &get_shared_storage() {
    extern __shared__ float2 shared_memory[];
    return *(shared_storage<FFT_SIZE> *)shared_memory;
}

// One bit per element of the tile along an axis, set if the element is inside the plane.
WS_DEVICE unsigned get_valid_mask(ws_patch_range range) {
    return range.count ? ~0U >> (32 - range.count) << range.leading_padding : 0;
}

// A thread transforms up to two columns, and issues the loads of both before it waits for the
// scales.
template <int FFT_SIZE>
WS_DEVICE void transform_columns(const ws_winograd_params &params, int operand,
                                 const ws_tensor_patch &patch, int shift,
                                 ws_point_tracker &tracker) {
    using storage = shared_storage<FFT_SIZE>;
    const ws_tiled_tensor &tensor = params.tensors[operand];
    int first_k = patch.k_group * storage::PLANES;
    int64_t row_stride = tensor.is_flipped ? -tensor.x.size : tensor.x.size;
    ws_divmod_result coords[2] = {{storage::PLANES}, {storage::PLANES}};
    float columns[2][FFT_SIZE];
#pragma unroll
    for (int i = 0; i < 2; i++) {
        int column_index = threadIdx.x + i * storage::THREADS;
        if (column_index >= storage::PLANES * patch.x.count)
            break;
        auto [plane, x] = coords[i] = ws_divmod_small(column_index, patch.x.count);
        unsigned row_mask = first_k + plane < tensor.k_count ? get_valid_mask(patch.y) : 0;
        const float *source =
            ws_get_element_address(tensor, patch.first_outer, first_k + plane,
                                   patch.y.first - patch.y.leading_padding, patch.x.first + x);
#pragma unroll
        for (int y = 0; y < FFT_SIZE; y++, source += row_stride) {
            asm("" : "+l"(source)); // avoids recomputing each address in six instructions
            columns[i][y] = row_mask >> y & 1 ? __ldg(source) : 0;
        }
    }
    ws_griddepcontrol_wait();
    ws_operand_balance balance = ws_compute_balance(params);
#pragma unroll
    for (int i = 0; i < 2; i++) {
        auto [plane, x] = coords[i];
        if (plane == storage::PLANES)
            break;
        ws_power_of_two_scale scale =
            ws_get_operand_scale(params, operand, balance, first_k + plane, shift);
#pragma unroll
        for (float &value : columns[i])
            value = scale(tracker.add_input(value));
        float2 points[storage::ROWS];
        ws_compute_real_fft(columns[i], points);
#pragma unroll
        for (int y = 0; y < storage::ROWS; y++)
            get_shared_storage<FFT_SIZE>()
                .values[plane][y * FFT_SIZE + patch.x.leading_padding + x] = points[y];
    }
}

template <int FFT_SIZE>
WS_DEVICE void transform_row(const ws_winograd_params &params, int operand,
                             const ws_tensor_patch &patch, ws_point_tracker &tracker) {
    constexpr int PLANES = shared_storage<FFT_SIZE>::PLANES;
    int plane = threadIdx.x % PLANES, y = threadIdx.x / PLANES;
    if (y >= FFT_SIZE / 2)
        return;
    float2 row[FFT_SIZE], points[FFT_SIZE];
#pragma unroll
    for (int x = 0; x < FFT_SIZE; x++)
        row[x] = get_valid_mask(patch.x) >> x & 1
                     ? get_shared_storage<FFT_SIZE>().values[plane][y * FFT_SIZE + x]
                     : float2{};
    ws_compute_fft<FFT_SIZE>(row, points);
    ws_packed_pair_writer writer = ws_make_pair_writer(
        params, operand, y * FFT_SIZE, patch.first_outer,
        ws_get_tile_index(params.tensors[operand], patch), patch.k_group * PLANES + plane);
#pragma unroll
    for (float2 point : points)
        writer.store_pair(tracker.add_points(point));
}

// Returns the sum of the points' squared magnitudes.
template <int FFT_SIZE>
WS_DEVICE float inverse_transform_row(const ws_winograd_params &params, int y, int row, int column,
                                      float2 *tile) {
    float2 points[FFT_SIZE], intermediate[FFT_SIZE];
    ws_load_gemm_outputs(params, y * FFT_SIZE, row, column, points);
    float sum_of_squares = 0;
#pragma unroll
    for (float2 point : points)
        sum_of_squares += point.x * point.x + point.y * point.y;
    ws_compute_fft<FFT_SIZE>(points, intermediate);
#pragma unroll
    for (int x = 0; x < FFT_SIZE; x++)
        tile[y * FFT_SIZE + x] = intermediate[(FFT_SIZE - x) % FFT_SIZE];
    return sum_of_squares;
}

// What the column pass needs to know about the block's planes.
template <int FFT_SIZE>
struct plane_table {
    static constexpr int PLANES = shared_storage<FFT_SIZE>::PLANES;
    ws_result_scale scales[PLANES];
    float row_squares[FFT_SIZE / 2][PLANES]; // of the points, with the allowance for underflow

    // By Parseval's theorem, 2 / FFT_SIZE^4 converts the sum of squares to the tile's mean square.
    // The errors are spread evenly over the tile. The factor 64 allows for more roundings than in
    // Winograd's transform, and for a maximum over more outputs.
    __device__ __forceinline__ float get_error_score(int plane) const {
        float sum = 0;
#pragma unroll
        for (const auto &squares : row_squares)
            sum += squares[plane];
        return 64 * 2.0F / (FFT_SIZE * FFT_SIZE * FFT_SIZE * FFT_SIZE) * sum;
    }
};

template <int FFT_SIZE>
WS_DEVICE ws_error_estimate inverse_transform_columns(const ws_winograd_params &params,
                                                      const ws_tensor_patch &patch,
                                                      const plane_table<FFT_SIZE> &planes) {
    constexpr int ROWS = FFT_SIZE / 2, PLANES = shared_storage<FFT_SIZE>::PLANES;
    constexpr float NORMALIZATION = 1.0F / (ROWS * FFT_SIZE);
    const ws_tiled_tensor &tensor = params.tensors[CONV_RESULT];
    int first_k = patch.k_group * PLANES, plane_count = min(PLANES, tensor.k_count - first_k);
    ws_error_estimate estimate = {};
#pragma unroll 1
    for (int column_index = threadIdx.x; column_index < plane_count * patch.x.count;
         column_index += shared_storage<FFT_SIZE>::THREADS) {
        auto [plane, x] = ws_divmod_small(column_index, patch.x.count);
        float bias = ws_load_bias(params, first_k + plane), sum_of_squares = 0;
        float2 points[ROWS];
#pragma unroll
        for (int y = 0; y < ROWS; y++)
            points[y] = get_shared_storage<FFT_SIZE>().values[plane][y * FFT_SIZE + x];
        float column[FFT_SIZE];
        ws_compute_inverse_real_fft(points, column);
        float *destination = ws_get_element_address(tensor, patch.first_outer, first_k + plane,
                                                    patch.y.first, patch.x.first + x);
        ws_power_of_two_scale scale = ws_make_scale(planes.scales[plane].exponent);
        auto is_valid = [&](int y) { return y < patch.y.count; };
        ws_store_outputs<FFT_SIZE>(params, destination, tensor.x.size, is_valid, [&](int y) {
            float value = column[y] * NORMALIZATION;
            sum_of_squares += value * value;
            return scale(value) + bias;
        });
        estimate.add_outputs(planes.scales[plane], sum_of_squares, planes.get_error_score(plane));
    }
    return estimate;
}

#endif

template <int FFT_SIZE, bool IS_RESCALING>
static __global__ void __launch_bounds__(shared_storage<FFT_SIZE>::THREADS,
                                         shared_storage<FFT_SIZE>::BLOCKS_PER_SM)
    fft_operand_transform_kernel(const __grid_constant__ ws_winograd_params params) {
#if WS_ARCH_SM80
    ws_transform_patches<IS_RESCALING>(params, [&](ws_operand_patch operand_patch) {
        int operand = operand_patch.operand;
        const ws_tiled_tensor &tensor = params.tensors[operand];
        ws_tensor_patch patch = ws_get_patch(tensor, operand_patch.index);
        int shift = IS_RESCALING ? ws_get_outer_scale(tensor, patch.first_outer).shift : 0;
        ws_point_tracker tracker = {};
        transform_columns<FFT_SIZE>(params, operand, patch, shift, tracker);
        __syncthreads();
        transform_row<FFT_SIZE>(params, operand, patch, tracker);
        if (!IS_RESCALING)
            tracker.record(tensor, patch.first_outer, 2 * FFT_SIZE);
    });
#endif
}

template <int FFT_SIZE>
static __global__ void __launch_bounds__(shared_storage<FFT_SIZE>::THREADS,
                                         shared_storage<FFT_SIZE>::BLOCKS_PER_SM)
    fft_output_transform_kernel(const __grid_constant__ ws_winograd_params params) {
#if WS_ARCH_SM80
    constexpr int ROWS = FFT_SIZE / 2, PLANES = shared_storage<FFT_SIZE>::PLANES;
    __shared__ plane_table<FFT_SIZE> planes;
    ws_griddepcontrol_launch_dependents();
    const ws_tiled_tensor &tensor = params.tensors[CONV_RESULT];
    ws_tensor_patch patch = ws_get_patch(tensor, blockIdx.x);
    int plane = threadIdx.x % PLANES, y = threadIdx.x / PLANES;
    int row = ws_get_gemm_row(tensor, patch.first_outer, ws_get_tile_index(tensor, patch));
    int column = patch.k_group * PLANES + plane;
    ws_griddepcontrol_wait();
    ws_result_scale scale = ws_get_result_scale(params, patch.first_outer, column);
    if (y < ROWS)
        planes.row_squares[y][plane] =
            inverse_transform_row<FFT_SIZE>(params, y, row, column,
                                            get_shared_storage<FFT_SIZE>().values[plane]) +
            FFT_SIZE * scale.underflow_point * scale.underflow_point;
    if (y == 0)
        planes.scales[plane] = scale;
    __syncthreads();

    ws_error_estimate estimate = inverse_transform_columns<FFT_SIZE>(params, patch, planes);
    if (y == 0 && column < tensor.k_count)
        estimate.store_score(params, row, column, planes.scales[plane],
                             planes.get_error_score(plane));
    estimate.store_block_total(params);
#endif
}

template <int FFT_SIZE>
static void enqueue_operands(const ws_winograd_params &params, cudaStream_t stream) {
    ws_winograd_launch_operand_kernels(
        fft_operand_transform_kernel<FFT_SIZE, false>, fft_operand_transform_kernel<FFT_SIZE, true>,
        shared_storage<FFT_SIZE>::BLOCKS_PER_SM, shared_storage<FFT_SIZE>::THREADS,
        sizeof(shared_storage<FFT_SIZE>), params, stream);
}

template <int FFT_SIZE>
static void enqueue_result(const ws_winograd_params &params, cudaStream_t stream) {
    ws_winograd_launch_kernel(
        fft_output_transform_kernel<FFT_SIZE>, params.tensors[CONV_RESULT].block_count,
        shared_storage<FFT_SIZE>::THREADS, sizeof(shared_storage<FFT_SIZE>), params, stream);
}

template <int FFT_SIZE>
static constexpr ws_tile_transform make_transform() {
    constexpr int PLANES = shared_storage<FFT_SIZE>::PLANES;
    return {"FFT",
            "fft",
            FFT_SIZE,
            true,
            PLANES,
            PLANES,
            1,
            enqueue_operands<FFT_SIZE>,
            enqueue_result<FFT_SIZE>};
}

// Sizes 14, 28 and 30 hold the common planes of 13, 28, and 27 or 28 pixels in one tile, with their
// padding.
const ws_tile_transform ws_fft_transforms[] = {make_transform<14>(), make_transform<16>(),
                                               make_transform<28>(), make_transform<30>()};
