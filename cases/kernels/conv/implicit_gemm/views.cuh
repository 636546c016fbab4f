// A convolution pass as an implicit GEMM, C = A B, whose three matrices are views of the NCHW
// tensors. No im2col matrix is materialized.
//
// Each view is an im2col matrix. One axis indexes the window positions (image, i, j), and the other
// the taps (channel, r, s) within a window. An element's address is the sum of one offset from each
// axis, and the element lies in the padding if the AND of the two axes' masks is nonzero.
#ifndef CASES_KERNELS_CONV_IMPLICIT_GEMM_VIEWS_CUH
#define CASES_KERNELS_CONV_IMPLICIT_GEMM_VIEWS_CUH

#include "cases/kernels/common/fast_divisor.cuh"
#include "cases/kernels/conv/algorithm.h"
#include "cases/kernels/conv/window_maps.cuh"

// A mask has a bit for each r if the planes are padded vertically, and one for each s if they are
// padded horizontally: at most this many in all. A tap sets the bits of its r and s, and a position
// sets the bits of the taps that fall outside the image. Each axis also has one bit that is always
// set, so that the all-ones mask of an out-of-range index on the other axis always matches.
constexpr int WS_MAX_MASKED_TAPS = 30;
constexpr int WS_TAPS_PER_PIXEL_SHIFT = 27; // the fraction bits of `taps_per_pixel`

struct alignas(8) ws_im2col_coord {
    unsigned offset; // in bytes; an out-of-range index has the offset of the last index
    unsigned mask;
};

// Position p in a plane's rows or columns selects the mask bits of the taps that lie on `length`
// pixels, from pixel first + stride p of the window on. The window ends at pixel `limit`.
struct ws_mask_range {
    int first, stride, length, limit;
};

// An index decomposes into (plane, y, x), with x below `plane_size`, the width of a plane.
struct ws_im2col_axis {
    int count;
    ws_fast_divisor plane_area, plane_size;
    unsigned origin, plane_stride, y_stride, x_stride; // in bytes
    ws_mask_range y_range, x_range;
    unsigned taps_per_pixel; // 1 / dilation, in fixed point
    unsigned y_shift;        // the bits of y_range follow those of x_range
    unsigned xor_mask;       // applied last
};

// The view of the first group.
struct ws_im2col_view {
    ws_im2col_axis rows, columns;
    intptr_t base;       // the address of offset 0; relative to the tensor until ws_bind_gemm_views
    bool is_padded;      // some elements lie outside the tensor
    bool has_coords;     // the masks and each axis's offsets fit in a ws_im2col_coord
    double tensor_bytes; // of all groups
    unsigned group_stride; // in bytes, from one group's `base` to the next one's
};

// `count` indices, `stride` elements apart.
struct ws_index_range {
    int64_t count, stride;
};

// The rows of the view are the positions in `position_planes`, and its columns are the taps in
// `tap_planes`. `y` and `x` have the same dilation. An axis may have up to 2^30 indices.
ws_im2col_view ws_make_window_view(ws_index_range position_planes, ws_index_range tap_planes,
                                   ws_window_map y, ws_window_map x, int64_t group_stride = 0);

struct ws_gemm_views {
    ws_im2col_view a, b, c;
    bool is_transposed;   // C^T = B^T A^T: A is the pass's second operand
    bool needs_zero_fill; // C omits some elements of the result, which must be zero
    int group_count;      // of independent GEMMs
};

constexpr int WS_MAX_FOLD_FACTOR = 6;

// A row of C is a block of the result's pixels. `fold_factor` multiplies the block's minimum
// height and width, which moves pixels from m to n and helps if the result has few channels.
// Backward-filter and dilated layers support only 1. Returns false if the masks or the offsets do
// not fit in 32 bits.
bool ws_make_gemm_views(ws_layer layer, ws_pass pass, int fold_factor, ws_gemm_views *views);

// The overlapping windows of A, as a convolution of stride 1. Its pixels are squares of `stride`
// elements per side, whose elements count as channels. A window covers `tap_count` such pixels.
struct ws_patch_view {
    ws_im2col_view pixels; // a row per pixel of one padded image, and a column per channel
    ws_fast_divisor tap_count, tap_width;
    int stride, window_height, window_width; // in elements
};

// Like ws_make_gemm_views with a fold factor of 1, but each image is a group, and the groups share
// B. Returns false for backward-filter, and for dilated or grouped layers.
bool ws_make_patch_views(ws_layer layer, ws_pass pass, ws_gemm_views *views, ws_patch_view *patch);

ws_im2col_view ws_transpose_view(ws_im2col_view view);
ws_gemm_views ws_transpose_gemm_views(const ws_gemm_views &views);

// The flops of the GEMMs of all groups.
static inline double ws_count_gemm_flops(const ws_gemm_views &views) {
    return 2.0 * views.group_count * views.c.rows.count * views.c.columns.count *
           views.a.columns.count;
}

// Adds the tensors' addresses to the views, and enqueues the zero fill if the result needs one.
ws_gemm_views ws_bind_gemm_views(ws_gemm_views views, ws_conv_tensors tensors, cudaStream_t stream);

// A column-major matrix whose columns are `leading_dimension` elements apart.
ws_im2col_view ws_make_column_major_view(int rows, int columns, int leading_dimension);

// Whether every row consists of aligned groups of four contiguous elements.
bool ws_has_vectorizable_rows(const ws_im2col_view &view);

// An index's offset in bytes, modulo 2^32, and the pixels of the window at which its two ranges
// start.
struct ws_im2col_location {
    unsigned offset;
    int y, x;
};

WS_HOST_DEVICE ws_im2col_location ws_locate_index(const ws_im2col_axis &axis, unsigned index) {
    auto [plane, pixel] = ws_fast_divmod(index, axis.plane_area);
    auto [y, x] = ws_fast_divmod(pixel, axis.plane_size);
    return {axis.origin + plane * axis.plane_stride + y * axis.y_stride + x * axis.x_stride,
            axis.y_range.first + y * axis.y_range.stride,
            axis.x_range.first + x * axis.x_range.stride};
}

// Whether an element of an undilated view is inside the image. It needs no masks.
WS_HOST_DEVICE bool ws_is_tap_inside(const ws_im2col_axis &positions, ws_im2col_location position,
                                     ws_im2col_location tap) {
    return unsigned(tap.y - position.y) < (unsigned)positions.y_range.length &&
           unsigned(tap.x - position.x) < (unsigned)positions.x_range.length;
}

WS_HOST_DEVICE ws_im2col_coord ws_get_im2col_coord(const ws_im2col_axis &axis, unsigned index) {
    bool is_in_range = index < (unsigned)axis.count;
    auto [offset, y, x] = ws_locate_index(axis, min(index, axis.count - 1U));
    auto get_mask_bits = [&](const ws_mask_range &range, int first) {
        auto get_tap_bit = [&](int window_pixel) {
            return 1U << (__vimin_s32_relu(window_pixel, range.limit) * axis.taps_per_pixel >>
                          WS_TAPS_PER_PIXEL_SHIFT);
        };
        return get_tap_bit(first + range.length) - get_tap_bit(first);
    };
    unsigned bits = get_mask_bits(axis.y_range, y) << axis.y_shift | get_mask_bits(axis.x_range, x);
    return {offset, (bits ^ axis.xor_mask) | (is_in_range - 1U)};
}

// The coordinate of an index on one of the two axes of `view`, with the offset of `group`.
WS_DEVICE ws_im2col_coord ws_get_group_coord(const ws_im2col_view &view, const ws_im2col_axis &axis,
                                             unsigned group, unsigned index) {
    ws_im2col_coord coord = ws_get_im2col_coord(axis, index);
    return {coord.offset + group * view.group_stride, coord.mask};
}

// Adds in two 32-bit halves, because Hopper issues no instruction with a 64-bit result while a
// wgmma is in flight.
WS_DEVICE intptr_t ws_add_address_offset(intptr_t address, unsigned bytes) {
    asm("{.reg .b32 low, high; mov.b64 {low, high}, %0; add.cc.u32 low, low, %1;"
        "addc.u32 high, high, 0; mov.b64 %0, {low, high};}"
        : "+l"(address)
        : "r"(bytes));
    return address;
}

// Accesses one row or column of a view. The loads are volatile asm because the compiler may move an
// __ldg across a barrier.
struct ws_im2col_accessor {
    intptr_t base_address;
    unsigned mask;

    __device__ __forceinline__ float load_masked(ws_im2col_coord coord,
                                                 float fill_value = 0) const {
        asm volatile("{.reg .pred inside; setp.eq.b32 inside, %1, 0;"
                     "@inside ld.global.f32 %0, [%2];}"
                     : "+f"(fill_value)
                     : "r"(mask & coord.mask),
                       "l"(ws_add_address_offset(base_address, coord.offset)));
        return fill_value;
    }
    __device__ __forceinline__ float load_float(unsigned offset) const {
        float value;
        asm volatile("ld.global.f32 %0, [%1];"
                     : "=f"(value)
                     : "l"(ws_add_address_offset(base_address, offset)));
        return value;
    }
    __device__ __forceinline__ void load_float4(unsigned offset, float *destination) const {
        asm volatile("ld.global.v4.f32 {%0, %1, %2, %3}, [%4];"
                     : "=f"(destination[0]), "=f"(destination[1]), "=f"(destination[2]),
                       "=f"(destination[3])
                     : "l"(ws_add_address_offset(base_address, offset)));
    }
    __device__ __forceinline__ void store_masked(ws_im2col_coord coord, float value) const {
        asm volatile("{.reg .pred inside; setp.eq.b32 inside, %1, 0;"
                     "@inside st.global.f32 [%2], %0;}"
                     :
                     : "f"(value), "r"(mask & coord.mask),
                       "l"(ws_add_address_offset(base_address, coord.offset)));
    }
};

WS_DEVICE ws_im2col_accessor ws_make_im2col_accessor(intptr_t base, ws_im2col_coord coord) {
    return {ws_add_address_offset(base, coord.offset), coord.mask};
}

#endif
