// A convolution pass as an implicit GEMM, for the host loops in oracle.cu and the kernel in
// oracle_kernel.cu. oracle.cu defines the mapping.
#ifndef CASES_CONV_ORACLE_GEMM_H
#define CASES_CONV_ORACLE_GEMM_H

#include "cases/conv/oracle.h"

// The host and the GPU both work in tiles, so that each axis_coord is reused for many elements.
enum { TILE_M = 64, TILE_N = 128, TILE_K = 16 };

// The rows or the columns of a plane: index i < count has tensor coordinate i * stride + offset.
typedef struct {
    int64_t count, stride, offset;
} coordinate_map;

// A GEMM axis (m, n or k) enumerates `plane_count` planes, each in row-major order.
typedef struct {
    int64_t plane_count;
    coordinate_map rows, columns;
    int64_t plane_stride;
} axis_map;

// A tensor with planes of height x width pixels, viewed as one matrix per group.
typedef struct {
    int64_t height, width, pixel_stride, group_stride;
    axis_map axes[2];
} matrix_view;

// C += A B^T for each group, where A is m x k and B is n x k.
typedef struct {
    matrix_view a, b, c;
    ws_conv_oracle_operand a_values, b_values;
} oracle_gemm;

// The contribution of one axis to an element's offset, row and column. The two axes' are added.
typedef struct {
    int64_t offset;
    int row, column;
} axis_coord;

WS_PORTABLE int64_t get_axis_length(axis_map map) {
    return map.plane_count * map.rows.count * map.columns.count;
}

WS_PORTABLE axis_coord get_axis_coord(const matrix_view *matrix, int axis, int64_t index) {
    const axis_map *map = &matrix->axes[axis];
    int64_t flat_row = index / map->columns.count, plane = flat_row / map->rows.count;
    int64_t row = (flat_row - plane * map->rows.count) * map->rows.stride + map->rows.offset;
    int64_t column =
        (index - flat_row * map->columns.count) * map->columns.stride + map->columns.offset;
    axis_coord coord = {plane * map->plane_stride +
                            (row * matrix->width + column) * matrix->pixel_stride,
                        plane < map->plane_count ? (int)row : INT32_MIN / 2, (int)column};
    return coord;
}

// The coordinate along axis 0, which includes the offset of the group.
WS_PORTABLE axis_coord get_row_coord(const matrix_view *matrix, int64_t group, int64_t index) {
    axis_coord coord = get_axis_coord(matrix, 0, index);
    coord.offset += group * matrix->group_stride;
    return coord;
}

WS_PORTABLE bool is_in_bounds(const matrix_view *matrix, axis_coord a, axis_coord b) {
    return (unsigned)(a.row + b.row) < (unsigned)matrix->height &&
           (unsigned)(a.column + b.column) < (unsigned)matrix->width;
}

// Returns the element's offset in its tensor, or -1 if it is out of bounds.
WS_PORTABLE int64_t get_element_offset(const matrix_view *matrix, axis_coord a, axis_coord b) {
    return is_in_bounds(matrix, a, b) ? a.offset + b.offset : -1;
}

// Returns the address that accumulates result element `offset`, or nullptr if `offset` is outside
// the output range of `conv`.
WS_PORTABLE double *get_output_address(const ws_conv_oracle_pass *conv, int64_t offset) {
    int64_t index = offset - conv->start;
    // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): `output` is never null
    return index >= 0 && index < conv->count ? conv->output + index * conv->output_stride : nullptr;
}

WS_EXTERN oracle_gemm ws_conv_oracle_make_gemm(const ws_conv_oracle_pass *conv);

#endif
