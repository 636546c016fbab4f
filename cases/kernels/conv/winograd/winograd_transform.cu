// The transforms of Winograd's F(4 x 4, 3 x 3). A patch is staged in shared memory, so that
// accesses coalesce along rows in the tensor and along k in the GEMM matrices. A warp transforms
// one tile, with different planes in each lane.
#include "cases/kernels/conv/winograd/matrices.cuh"
#include "cases/kernels/conv/winograd/patch.cuh"

enum {
    FILTER_SIZE = 3,
    OUTPUT_TILE_SIZE = WS_WINOGRAD_TILE_SIZE + 1 - FILTER_SIZE,
    WARPS = 9,
    THREADS = WARPS * WS_WARP_SIZE
};
enum { OPERAND_GROUP = WS_TILE_K, RESULT_GROUP = WS_WARP_SIZE, OPERAND_BLOCKS_PER_SM = 2 };

#if WS_ARCH_SM80

extern __shared__ float shared_patch[]; // indexed by [k][outer][y][x]

// The pitch is odd, so the same element of 32 planes is in 32 different banks.
WS_DEVICE int get_plane_pitch(const ws_tensor_patch &patch) {
    return patch.outer_count * patch.y.count * patch.x.count | 1;
}

// A thread copies the same element of every WARPS-th plane of the group, starting at its warp
// index. For each of its elements, this calls copy_element(shared address, global address) with the
// addresses in the first such plane.
template <int GROUP, typename Copy>
WS_DEVICE void copy_patch(const ws_tiled_tensor &tensor, const ws_tensor_patch &patch,
                          Copy copy_element) {
    int warp = threadIdx.x / WS_WARP_SIZE;
#pragma unroll 1
    for (int index = threadIdx.x % WS_WARP_SIZE;
         index < patch.outer_count * patch.y.count * patch.x.count; index += WS_WARP_SIZE) {
        auto [patch_row, x] = ws_divmod_small(index, patch.x.count);
        auto [outer, y] = ws_divmod_small(patch_row, patch.y.count);
        copy_element(shared_patch + warp * get_plane_pitch(patch) + index,
                     ws_get_element_address(tensor, patch.first_outer + outer,
                                            patch.k_group * GROUP + warp, patch.y.first + y,
                                            patch.x.first + x));
    }
}

// The position of a warp's tile within the staged patch.
struct staged_tile {
    bool is_valid;
    int outer, index;
    int origin_offset, top, left; // relative to the patch in one plane; each may be negative
    int height, width;            // of the patch

    __device__ bool is_in_bounds(int y, int x) const {
        return (unsigned)(top + y) < (unsigned)height && (unsigned)(left + x) < (unsigned)width;
    }
    __device__ int get_offset(int y, int x) const {
        return origin_offset + y * width + x;
    }
};

WS_DEVICE staged_tile get_warp_tile(const ws_tiled_tensor &tensor, const ws_tensor_patch &patch) {
    auto [patch_tile_row, tile_x] = ws_divmod_small(threadIdx.x / WS_WARP_SIZE, patch.x.tile_count);
    auto [outer, tile_y] = ws_divmod_small(patch_tile_row, patch.y.tile_count);
    int top = tile_y * tensor.y.tile_step - patch.y.leading_padding, height = patch.y.count;
    int left = tile_x * tensor.x.tile_step - patch.x.leading_padding, width = patch.x.count;
    return {outer < patch.outer_count,
            patch.first_outer + outer,
            ws_get_tile_index(tensor, patch, tile_y, tile_x),
            (outer * height + top) * width + left,
            top,
            left,
            height,
            width};
}

// A lane transforms two planes, 32 apart. The order of k within a k-tile is arbitrary, provided
// that both operands use the same one.
template <int TERMS, bool IS_RESCALING>
WS_DEVICE void transform_operand(const ws_winograd_params &params, int operand, unsigned block) {
    const ws_tiled_tensor &tensor = params.tensors[operand];
    ws_tensor_patch patch = ws_get_patch(tensor, block);
    int warp = threadIdx.x / WS_WARP_SIZE, first_k = patch.k_group * OPERAND_GROUP;
    copy_patch<OPERAND_GROUP>(tensor, patch, [&](float *destination, const float *source) {
#pragma unroll
        for (int k = 0; k < OPERAND_GROUP; k += WARPS)
            if (warp + k < OPERAND_GROUP)
                ws_cp_async_zfill<sizeof(float)>(
                    destination + k * get_plane_pitch(patch), source + k * tensor.k_stride,
                    first_k + warp + k < tensor.k_count ? sizeof(float) : 0);
    });
    ws_cp_async_commit_group();
    ws_griddepcontrol_wait();
    ws_operand_balance balance = ws_compute_balance(params);
    int lane = threadIdx.x % WS_WARP_SIZE;
    int k = first_k + lane;
    staged_tile tile = get_warp_tile(tensor, patch);
    int shift = IS_RESCALING ? ws_get_outer_scale(tensor, tile.outer).shift : 0;
    ws_power_of_two_scale scales[] = {
        ws_get_operand_scale(params, operand, balance, k, shift),
        ws_get_operand_scale(params, operand, balance, k + WS_WARP_SIZE, shift)};
    ws_point_tracker tracker = {};
    ws_cp_async_wait_group_and_sync<0>();
    if (!tile.is_valid)
        return;

    float intermediate[2][TERMS][WS_WINOGRAD_TILE_SIZE]; // after the row transform
#pragma unroll
    for (int plane = 0; plane < 2; plane++) {
        const float *source = shared_patch + (lane + plane * WS_WARP_SIZE) * get_plane_pitch(patch);
#pragma unroll
        for (int y = 0; y < TERMS; y++) {
            float row[TERMS];
#pragma unroll
            for (int x = 0; x < TERMS; x++)
                row[x] = scales[plane](
                    tracker.add_input(tile.is_in_bounds(y, x) ? source[tile.get_offset(y, x)] : 0));
            ws_apply_operand_transform(row, intermediate[plane][y]);
        }
    }
    ws_packed_pair_writer writer = ws_make_pair_writer(params, operand, 0, tile.outer, tile.index,
                                                       patch.k_group * WS_WARP_SIZE + lane);
#pragma unroll
    for (int x = 0; x < WS_WINOGRAD_TILE_SIZE; x++) {
        float points[2][WS_WINOGRAD_TILE_SIZE];
#pragma unroll
        for (int plane = 0; plane < 2; plane++) {
            float column[TERMS];
#pragma unroll
            for (int y = 0; y < TERMS; y++)
                column[y] = intermediate[plane][y][x];
            ws_apply_operand_transform(column, points[plane]);
        }
#pragma unroll
        for (int y = 0; y < WS_WINOGRAD_TILE_SIZE; y++)
            writer.store_pair(tracker.add_points({points[0][y], points[1][y]}));
    }
    if (!IS_RESCALING)
        tracker.record(tensor, tile.outer, 2 * WS_WINOGRAD_TILE_SIZE * WS_WINOGRAD_TILE_SIZE);
}

// Transforms one tile of one plane back, and writes its outputs to shared memory.
template <int TERMS>
WS_DEVICE ws_error_estimate inverse_transform_tile(const ws_winograd_params &params,
                                                   const staged_tile &tile, int column, int plane,
                                                   float *destination) {
    constexpr auto WEIGHTS = ws_make_error_weights<TERMS>();
    float points[WS_WINOGRAD_TILE_SIZE * WS_WINOGRAD_TILE_SIZE],
        intermediate[WS_WINOGRAD_TILE_SIZE][TERMS];
    int row = ws_get_gemm_row(params.tensors[CONV_RESULT], tile.outer, tile.index);
    ws_load_gemm_outputs(params, 0, row, column, points);
    ws_result_scale result_scale = ws_get_result_scale(params, tile.outer, plane);
    ws_power_of_two_scale scale = ws_make_scale(result_scale.exponent);
    constexpr float TOTAL_WEIGHT = ws_sum_error_weights<TERMS>() * ws_sum_error_weights<TERMS>();
    float bias = ws_load_bias(params, plane), squares = 0;
    float score = TOTAL_WEIGHT * result_scale.underflow_point * result_scale.underflow_point;
#pragma unroll
    for (int x = 0; x < WS_WINOGRAD_TILE_SIZE; x++) {
        float column_points[WS_WINOGRAD_TILE_SIZE], column_score = 0;
#pragma unroll
        for (int y = 0; y < WS_WINOGRAD_TILE_SIZE; y++) {
            column_points[y] = points[x * WS_WINOGRAD_TILE_SIZE + y];
            column_score += (float)WEIGHTS.values[y][0] * column_points[y] * column_points[y];
        }
        score += (float)WEIGHTS.values[x][0] * column_score;
        ws_apply_output_transform(column_points, intermediate[x]);
    }
#pragma unroll
    for (int y = 0; y < TERMS; y++) {
        float row_points[WS_WINOGRAD_TILE_SIZE], outputs[TERMS];
#pragma unroll
        for (int x = 0; x < WS_WINOGRAD_TILE_SIZE; x++)
            row_points[x] = intermediate[x][y];
        ws_apply_output_transform(row_points, outputs);
#pragma unroll
        for (int x = 0; x < TERMS; x++)
            if (tile.is_in_bounds(y, x)) {
                squares += outputs[x] * outputs[x];
                destination[tile.get_offset(y, x)] = scale(outputs[x]) + bias;
            }
    }
    ws_error_estimate estimate = {};
    estimate.add_outputs(result_scale, squares, score);
    estimate.store_score(params, row, plane, result_scale, score);
    return estimate;
}

#endif

// TERMS is the tile size of the second operand.
template <int TERMS, bool IS_RESCALING>
static __global__ void __launch_bounds__(THREADS, OPERAND_BLOCKS_PER_SM)
    winograd_operand_transform_kernel(const __grid_constant__ ws_winograd_params params) {
#if WS_ARCH_SM80
    ws_transform_patches<IS_RESCALING>(params, [&](ws_operand_patch patch) {
        if (patch.operand == CONV_FIRST)
            transform_operand<WS_WINOGRAD_TILE_SIZE, IS_RESCALING>(params, CONV_FIRST, patch.index);
        else
            transform_operand<TERMS, IS_RESCALING>(params, CONV_SECOND, patch.index);
    });
#endif
}

// TERMS is the tile size of the result.
template <int TERMS>
static __global__ void __launch_bounds__(THREADS, 3)
    winograd_output_transform_kernel(const __grid_constant__ ws_winograd_params params) {
#if WS_ARCH_SM80
    ws_griddepcontrol_launch_dependents();
    const ws_tiled_tensor &tensor = params.tensors[CONV_RESULT];
    ws_tensor_patch patch = ws_get_patch(tensor, blockIdx.x);
    staged_tile tile = get_warp_tile(tensor, patch);
    int lane = threadIdx.x % WS_WARP_SIZE, first_k = patch.k_group * RESULT_GROUP;
    // Undoes the permutation of store_panel, in which a thread stores its four columns of each
    // group of WS_STRIP_SIZE contiguously.
    int plane = lane / WS_STRIP_SIZE * WS_STRIP_SIZE + lane / 2 % 2 * 8 +
                lane % WS_STRIP_SIZE / 4 * 2 + lane % 2;
    ws_error_estimate estimate = {};
    ws_griddepcontrol_wait();
    if (tile.is_valid && first_k + plane < tensor.k_count)
        estimate = inverse_transform_tile<TERMS>(params, tile, first_k + lane, first_k + plane,
                                                 shared_patch + plane * get_plane_pitch(patch));
    estimate.store_block_total(params);
    int remaining_planes =
        min(RESULT_GROUP, tensor.k_count - first_k) - (int)threadIdx.x / WS_WARP_SIZE;
    copy_patch<RESULT_GROUP>(tensor, patch, [&](const float *source, float *destination) {
        ws_store_outputs<(RESULT_GROUP + WARPS - 1) / WARPS>(
            params, destination, WARPS * tensor.k_stride,
            [&](int i) { return i * WARPS < remaining_planes; },
            [&](int i) { return source[i * WARPS * get_plane_pitch(patch)]; });
    });
#endif
}

static size_t get_shared_bytes(const ws_tiled_tensor &tensor, int group_size) {
    auto count_elements = [](const ws_tiled_axis &axis) {
        return min((axis.patch_tiles - 1) * axis.tile_step + axis.tile_size, axis.size);
    };
    return sizeof(float) * group_size *
           (tensor.patch_outer_count * count_elements(tensor.y) * count_elements(tensor.x) | 1);
}

template <int TERMS>
static void launch_operand_kernels(const ws_winograd_params &params, cudaStream_t stream) {
    ws_winograd_launch_operand_kernels(
        winograd_operand_transform_kernel<TERMS, false>,
        winograd_operand_transform_kernel<TERMS, true>, OPERAND_BLOCKS_PER_SM, THREADS,
        max(get_shared_bytes(params.tensors[CONV_FIRST], OPERAND_GROUP),
            get_shared_bytes(params.tensors[CONV_SECOND], OPERAND_GROUP)),
        params, stream);
}

static void enqueue_operands(const ws_winograd_params &params, cudaStream_t stream) {
    if (params.tensors[CONV_SECOND].x.tile_size == FILTER_SIZE)
        launch_operand_kernels<FILTER_SIZE>(params, stream);
    else
        launch_operand_kernels<OUTPUT_TILE_SIZE>(params, stream);
}

static void enqueue_result(const ws_winograd_params &params, cudaStream_t stream) {
    const ws_tiled_tensor &result = params.tensors[CONV_RESULT];
    ws_winograd_launch_kernel(
        result.x.tile_size == FILTER_SIZE ? winograd_output_transform_kernel<FILTER_SIZE>
                                          : winograd_output_transform_kernel<OUTPUT_TILE_SIZE>,
        result.block_count, THREADS, get_shared_bytes(result, RESULT_GROUP), params, stream);
}

const ws_tile_transform ws_winograd_transform = {
    "Winograd",   "winograd", WS_WINOGRAD_TILE_SIZE, false,         OPERAND_GROUP,
    RESULT_GROUP, WARPS,      enqueue_operands,      enqueue_result};
