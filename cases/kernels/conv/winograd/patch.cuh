// The patch of a tensor that a thread block transforms, and the loads, stores and reductions that
// the Winograd and FFT transforms share.
#ifndef CASES_KERNELS_CONV_WINOGRAD_PATCH_CUH
#define CASES_KERNELS_CONV_WINOGRAD_PATCH_CUH

#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/conv/winograd/scales.cuh"

#if WS_ARCH_SM80

// A patch along one axis: its range of tiles, and the range of their elements inside the plane.
struct ws_patch_range {
    int first_tile, tile_count;
    int first, count;
    int leading_padding; // the elements of the first tile before `first`
};

struct ws_tensor_patch {
    int k_group, first_outer, outer_count;
    ws_patch_range y, x;
};

WS_DEVICE ws_patch_range ws_get_patch_range(const ws_tiled_axis &axis, int patch_index,
                                            int max_tiles) {
    int first_tile = patch_index * max_tiles,
        tile_count = min(max_tiles, axis.tile_count - first_tile);
    int start = axis.origin + first_tile * axis.tile_step, first = max(start, 0);
    int end = min(start + (tile_count - 1) * axis.tile_step + axis.tile_size, axis.size);
    return {first_tile, tile_count, first, max(end - first, 0), first - start};
}

// Maps a block index to its patch. Patches that are adjacent in k or in the outer index share
// memory pages of the GEMM matrices, and spatially adjacent patches share sectors of the tensor, so
// the order keeps all three kinds in flight together.
WS_DEVICE ws_tensor_patch ws_get_patch(const ws_tiled_tensor &tensor, unsigned block) {
    auto [patch_index, k_group] = ws_fast_divmod(block, tensor.k_groups);
    auto [raster_index, index_in_group] = ws_fast_divmod(patch_index, tensor.raster_group_size);
    auto [raster_row, patch_x] = ws_fast_divmod(raster_index, tensor.x.patch_count);
    auto [raster_group, patch_y] = ws_fast_divmod(raster_row, tensor.y.patch_count);
    int first_outer = (raster_group * (int)tensor.raster_group_size.value + index_in_group) *
                      tensor.patch_outer_count;
    return {k_group, first_outer, min(tensor.patch_outer_count, tensor.outer_count - first_outer),
            ws_get_patch_range(tensor.y, patch_y, tensor.y.patch_tiles),
            ws_get_patch_range(tensor.x, patch_x, tensor.x.patch_tiles)};
}

// The patches of the first operand are followed by those of the second.
struct ws_operand_patch {
    int operand;
    unsigned index;
};

WS_DEVICE ws_operand_patch ws_get_operand_patch(const ws_winograd_params &params, unsigned index) {
    unsigned first_count = params.tensors[CONV_FIRST].block_count;
    return index < first_count ? ws_operand_patch{CONV_FIRST, index}
                               : ws_operand_patch{CONV_SECOND, index - first_count};
}

// Calls transform(ws_operand_patch) for the block's patch or, in the rescaling launch, for each of
// its patches that has an outer index with a shift. `transform` must call ws_griddepcontrol_wait.
template <bool IS_RESCALING, typename Transform>
WS_DEVICE void ws_transform_patches(const ws_winograd_params &params, Transform transform) {
    ws_griddepcontrol_launch_dependents();
    if constexpr (!IS_RESCALING) {
        transform(ws_get_operand_patch(params, blockIdx.x));
    } else {
        unsigned patch_count =
            params.tensors[CONV_FIRST].block_count + params.tensors[CONV_SECOND].block_count;
        auto has_shift = [&](unsigned patch_index) {
            auto [operand, index] = ws_get_operand_patch(params, patch_index);
            ws_tensor_patch patch = ws_get_patch(params.tensors[operand], index);
            int shifts = 0;
#pragma unroll 3
            for (int i = 0; i < patch.outer_count; i++)
                shifts |= ws_get_outer_scale(params.tensors[operand], patch.first_outer + i).shift;
            return shifts != 0;
        };
        ws_griddepcontrol_wait();
        bool has_work = false;
#pragma unroll 1
        for (unsigned index = blockIdx.x + threadIdx.x * gridDim.x; index < patch_count;
             index += blockDim.x * gridDim.x)
            has_work |= has_shift(index);
        if (!__syncthreads_or(has_work))
            return;
#pragma unroll 1
        for (unsigned index = blockIdx.x; index < patch_count; index += gridDim.x)
            if (has_shift(index)) {
                transform(ws_get_operand_patch(params, index));
                __syncthreads();
            }
    }
}

// Exact while the dividend is below 2^16.
WS_DEVICE ws_divmod_result ws_divmod_small(int dividend, int divisor) {
    int quotient = (int)(((float)dividend + 0.5F) * ws_rcp_approx((float)divisor));
    return {quotient, dividend - quotient * divisor};
}

WS_DEVICE float *ws_get_element_address(const ws_tiled_tensor &tensor, int outer, int k, int y,
                                        int x) {
    int pixel = y * tensor.x.size + x;
    return tensor.values + outer * tensor.outer_stride + k * tensor.k_stride +
           (tensor.is_flipped ? tensor.y.size * tensor.x.size - 1 - pixel : pixel);
}

// The index within its plane of the patch's tile (tile_y, tile_x).
WS_DEVICE int ws_get_tile_index(const ws_tiled_tensor &tensor, const ws_tensor_patch &patch,
                                int tile_y = 0, int tile_x = 0) {
    return (patch.y.first_tile + tile_y) * tensor.x.tile_count + patch.x.first_tile + tile_x;
}

WS_DEVICE int ws_get_gemm_row(const ws_tiled_tensor &tensor, int outer, int tile) {
    return outer * tensor.outer_row_stride + tile * tensor.tile_row_stride;
}

// Splits and stores two adjacent k elements, and then advances to the next point's packed matrix.
struct ws_packed_pair_writer {
    char *address;
    unsigned point_bytes;

    __device__ __forceinline__ void store_pair(float2 pair) {
        ws_split_pair(pair.x, pair.y, (uint32_t *)address,
                      (uint32_t *)(address + WS_LOW_HALF_OFFSET));
        address += point_bytes;
    }
};

// `pair` is the index along k of the pair, relative to the tile's first k element.
WS_DEVICE ws_packed_pair_writer ws_make_pair_writer(const ws_winograd_params &params, int operand,
                                                    int first_point, int outer, int tile,
                                                    unsigned pair) {
    constexpr unsigned K_TILE_PAIRS = WS_TILE_K / 2;
    const ws_tiled_tensor &tensor = params.tensors[operand];
    const ws_packed_operand &packed = params.packed[operand];
    unsigned k_tile =
        first_point * params.k_tiles + tile * tensor.tile_k_tile_stride + pair / K_TILE_PAIRS;
    return {
        ws_get_packed_row(packed, k_tile, 0) +
            ws_get_swizzled_offset(ws_get_gemm_row(tensor, outer, tile), pair % K_TILE_PAIRS / 4) +
            pair % 4 * 4,
        (unsigned)params.k_tiles * packed.padded_rows * WS_PACKED_ROW_BYTES};
}

// Loads COUNT GEMM outputs, `stride` elements apart, and adds their split-K slices in order.
template <typename Element, int COUNT>
WS_DEVICE void ws_sum_slices(const ws_winograd_params &params, unsigned offset, unsigned stride,
                             Element (&points)[COUNT]) {
    const Element *source = (const Element *)params.gemm_outputs;
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        points[i] = __ldcs(source + (offset + i * stride));
#pragma unroll 1
    for (int slice = 1; slice < params.split_k_slices; slice++) {
        offset += params.gemm_count * unsigned(params.m * params.n);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            points[i] = points[i] + __ldcs(source + (offset + i * stride));
    }
}

// Loads COUNT consecutive points of one output of the split-FP16 GEMMs.
template <typename Element, int COUNT>
WS_DEVICE void ws_load_gemm_outputs(const ws_winograd_params &params, int first_point, int row,
                                    int column, Element (&points)[COUNT]) {
    unsigned point_stride = params.m * params.n;
    ws_sum_slices(params, first_point * point_stride + row * params.n + column, point_stride,
                  points);
}

// Without a bias, returns -0, the additive identity.
WS_DEVICE float ws_load_bias(const ws_winograd_params &params, int plane) {
    return params.bias ? __ldg(params.bias + plane) : -0.0F;
}

// Applies the fused ReLU, if any, and stores COUNT outputs `stride` elements apart. is_valid(i)
// tells whether output i exists, and get_value(i) returns it with the bias added.
template <int COUNT, typename Has, typename Value>
WS_DEVICE void ws_store_outputs(const ws_winograd_params &params, float *destination,
                                int64_t stride, Has is_valid, Value get_value) {
    int64_t offset = destination - params.tensors[CONV_RESULT].values;
    float values[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        values[i] = is_valid(i) ? get_value(i) : 0;
    if (params.relu_mask_out) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            if (is_valid(i))
                params.relu_mask_out[offset + i * stride] = values[i] <= 0 ? 0xff : 0;
            values[i] = values[i] <= 0 ? 0 : values[i];
        }
    } else if (params.relu_mask_in) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            values[i] = (is_valid(i) ? __ldg(params.relu_mask_in + offset + i * stride) : 0)
                            ? 0
                            : values[i];
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        if (is_valid(i))
            __stcs(destination + i * stride, values[i]);
}

// Adds the bias of `plane` to one output, and stores it likewise.
WS_DEVICE void ws_store_output(const ws_winograd_params &params, float *destination, int plane,
                               float sum) {
    ws_store_outputs<1>(
        params, destination, 0, [](int) { return true; },
        [&](int) { return sum + ws_load_bias(params, plane); });
}

WS_DEVICE ws_square_bits ws_encode_square(double square) {
    return __double2hiint(square) & INT32_MAX;
}

WS_DEVICE double ws_decode_square(ws_square_bits bits) {
    return __hiloint2double((int)bits, 0);
}

// The statistics of a set of tiles, in the units of a plane without a shift.
struct ws_error_estimate {
    double sum_of_squares;
    ws_square_bits max_error_score;

    // Outputs count only if they are finite and well above their tile's errors, so that the guard
    // never overestimates the RMS.
    __device__ __forceinline__ void add_outputs(ws_result_scale scale, float squares,
                                                float error_score) {
        if (squares > 0x1p-30F * error_score && squares < INFINITY)
            sum_of_squares += scale.unshift_square(squares);
    }

    __device__ __forceinline__ void store_score(const ws_winograd_params &params, int row,
                                                int plane, ws_result_scale scale, float score) {
        max_error_score = params.error_scores[row * params.tensors[CONV_RESULT].k_count + plane] =
            ws_encode_square(scale.unshift_square(score));
    }

    __device__ __forceinline__ ws_error_estimate reduce_warp() const {
        return {ws_warp_reduce_sum(sum_of_squares),
                __reduce_max_sync(WS_FULL_MASK, max_error_score)};
    }

    // Returns the block's total in the first warp, or in every warp. It includes a __syncthreads.
    __device__ __forceinline__ ws_error_estimate reduce_block(bool to_every_warp) const {
        __shared__ ws_error_estimate warp_estimates[WS_WARP_SIZE];
        unsigned lane = threadIdx.x % WS_WARP_SIZE;
        ws_error_estimate total = reduce_warp();
        if (lane == 0)
            warp_estimates[threadIdx.x / WS_WARP_SIZE] = total;
        __syncthreads();
        if (to_every_warp || threadIdx.x < WS_WARP_SIZE)
            total = (lane < blockDim.x / WS_WARP_SIZE ? warp_estimates[lane] : ws_error_estimate{})
                        .reduce_warp();
        return total;
    }

    __device__ __forceinline__ void store_block_total(const ws_winograd_params &params) const {
        ws_error_estimate total = reduce_block(false);
        if (threadIdx.x == 0)
            params.block_estimates[blockIdx.x] = {ws_encode_square(total.sum_of_squares),
                                                  total.max_error_score};
    }
};

#endif
#endif
