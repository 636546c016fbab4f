// Encodes the window maps of a pass as the offsets and masks of A, B and C.
#include "cases/kernels/conv/implicit_gemm/views.cuh"

#include "cases/kernels/common/ceil_div.h"

#include <initializer_list>
#include <math.h>
#include <utility>

constexpr int64_t MAX_ELEMENTS = 1 << 30, FLOAT_BYTES = sizeof(float);
constexpr unsigned POSITION_BIT = 1U << WS_MAX_MASKED_TAPS, TAP_BIT = POSITION_BIT << 1;
// Up to this dilation, the rounding of `taps_per_pixel` changes no quotient.
constexpr int64_t MAX_MASKED_DILATION = 2048;

static int64_t get_last_start(const ws_window_map &map) {
    return map.start + (map.position_count - 1) * map.stride;
}

static int64_t get_min_start(const ws_window_map &map) {
    return min(map.start, get_last_start(map));
}

// Returns 0 if no window reaches the padding.
static int64_t count_mask_bits(const ws_window_map &map) {
    int64_t max_pixel = max(map.start, get_last_start(map)) + (map.tap_count - 1) * map.dilation;
    return get_min_start(map) < 0 || max_pixel >= map.size ? map.tap_count : 0;
}

// Adding dilation - 1 rounds the quotients in ws_get_im2col_coord up.
static ws_mask_range get_position_range(const ws_window_map &map) {
    return {int(map.dilation - 1 - map.start), (int)-map.stride, (int)map.size,
            int(count_mask_bits(map) * map.dilation)};
}

// Clears `*has_coords` if an index or an offset reaches MAX_ELEMENTS. The strides of `rows` and
// `columns` have the same sign.
static ws_im2col_axis make_axis(ws_index_range planes, ws_index_range rows, ws_index_range columns,
                                bool *has_coords) {
    double count = (double)planes.count * (double)rows.count * (double)columns.count;
    double diagonal_offset = double(rows.count - 1) * (double)rows.stride +
                             double(columns.count - 1) * (double)columns.stride;
    *has_coords &= fmax(count, double(planes.count - 1) * (double)planes.stride +
                                   fabs(diagonal_offset)) < MAX_ELEMENTS;
    if (count > MAX_ELEMENTS)
        return {};
    return {.count = (int)count,
            .plane_area = ws_make_fast_divisor(rows.count * columns.count),
            .plane_size = ws_make_fast_divisor(columns.count),
            .origin = unsigned(int64_t(fmax(-diagonal_offset, 0)) * FLOAT_BYTES),
            .plane_stride = unsigned(planes.stride * FLOAT_BYTES),
            .y_stride = unsigned(rows.stride * FLOAT_BYTES),
            .x_stride = unsigned(columns.stride * FLOAT_BYTES)};
}

ws_im2col_view ws_make_window_view(ws_index_range position_planes, ws_index_range tap_planes,
                                   ws_window_map y, ws_window_map x, int64_t group_stride) {
    int64_t y_bits = count_mask_bits(y), x_bits = count_mask_bits(x);
    bool is_padded = y_bits || x_bits;
    ws_im2col_view view = {.base = (get_min_start(y) * x.size + get_min_start(x)) * FLOAT_BYTES,
                           .is_padded = is_padded,
                           .has_coords = y_bits + x_bits <= WS_MAX_MASKED_TAPS &&
                                         (!is_padded || x.dilation <= MAX_MASKED_DILATION),
                           .group_stride = unsigned(group_stride * FLOAT_BYTES)};
    view.rows = make_axis(position_planes, {y.position_count, y.stride * x.size},
                          {x.position_count, x.stride}, &view.has_coords);
    view.columns = make_axis(tap_planes, {y.tap_count, y.dilation * x.size},
                             {x.tap_count, x.dilation}, &view.has_coords);
    view.rows.y_range = get_position_range(y);
    view.rows.x_range = get_position_range(x);
    view.rows.taps_per_pixel = (unsigned)ws_ceil_div(1 << WS_TAPS_PER_PIXEL_SHIFT, x.dilation);
    view.rows.xor_mask = POSITION_BIT | (POSITION_BIT - 1);
    view.columns.y_range = {0, 1, 1, (int)y_bits};
    view.columns.x_range = {0, 1, 1, (int)x_bits};
    view.columns.taps_per_pixel = 1 << WS_TAPS_PER_PIXEL_SHIFT;
    view.columns.xor_mask = TAP_BIT;
    view.rows.y_shift = view.columns.y_shift = (unsigned)x_bits;
    return view;
}

ws_im2col_view ws_transpose_view(ws_im2col_view view) {
    std::swap(view.rows, view.columns);
    return view;
}

ws_im2col_view ws_make_column_major_view(int rows, int columns, int leading_dimension) {
    return ws_make_window_view({rows, 1}, {columns, leading_dimension}, {}, {});
}

static bool supports_fold_factor(ws_layer_axis axis, ws_pass pass, int fold_factor) {
    return fold_factor == 1 || (axis.dilation == 1 && pass != WS_BACKWARD_FILTER &&
                                (pass == WS_BACKWARD_DATA || axis.kernel >= axis.stride));
}

bool ws_make_gemm_views(ws_layer layer, ws_pass pass, int fold_factor, ws_gemm_views *views) {
    auto count_elements = [&](int tensor) {
        return ws_elements(ws_tensor_extents(layer, pass, tensor));
    };
    ws_layer_axis vertical = ws_get_vertical_axis(layer),
                  horizontal = ws_get_horizontal_axis(layer);
    if (max(max(count_elements(CONV_FIRST), count_elements(CONV_SECOND)),
            count_elements(CONV_RESULT)) >= MAX_ELEMENTS ||
        !supports_fold_factor(vertical, pass, fold_factor) ||
        !supports_fold_factor(horizontal, pass, fold_factor))
        return false;
    ws_window_maps rows = ws_make_window_maps(vertical, pass, fold_factor),
                   columns = ws_make_window_maps(horizontal, pass, fold_factor);
    int64_t group_count = ws_get_group_count(layer), channels = layer.channels / group_count,
            filters = layer.filters / group_count;
    int64_t x_area = rows.x.size * columns.x.size, w_area = rows.w.size * columns.w.size,
            y_area = rows.y.size * columns.y.size, filter_elements = channels * w_area;
    ws_im2col_view x =
        ws_make_window_view({layer.batch, layer.channels * x_area}, {channels, x_area}, rows.x,
                            columns.x, channels * x_area);
    ws_im2col_view w = ws_make_window_view({filters, filter_elements}, {channels, w_area}, rows.w,
                                           columns.w, filters * filter_elements);
    ws_im2col_view y = ws_make_window_view({layer.batch, layer.filters * y_area}, {filters, y_area},
                                           rows.y, columns.y, filters * y_area);
    if (pass != WS_BACKWARD_DATA)
        w = fold_factor > 1 ? ws_transpose_view(w)
                            : ws_make_window_view({filter_elements, 1}, {filters, filter_elements},
                                                  {}, {}, filters * filter_elements);
    for (const ws_im2col_view *view : {&x, &w, &y})
        if (!view->has_coords)
            return false;
    *views = pass == WS_FORWARD         ? ws_gemm_views{x, w, y}
             : pass == WS_BACKWARD_DATA ? ws_gemm_views{y, w, x}
                                        : ws_gemm_views{ws_transpose_view(x), y, w};
    views->needs_zero_fill = pass == WS_BACKWARD_DATA && (rows.x.tap_count < rows.x.stride ||
                                                          columns.x.tap_count < columns.x.stride);
    views->group_count = (int)group_count;
    views->a.tensor_bytes = FLOAT_BYTES * (double)count_elements(CONV_FIRST);
    views->b.tensor_bytes = FLOAT_BYTES * (double)count_elements(CONV_SECOND);
    views->c.tensor_bytes = FLOAT_BYTES * (double)count_elements(CONV_RESULT);
    return true;
}

bool ws_make_patch_views(ws_layer layer, ws_pass pass, ws_gemm_views *views, ws_patch_view *patch) {
    if (pass == WS_BACKWARD_FILTER || ws_get_vertical_axis(layer).dilation > 1 ||
        ws_get_group_count(layer) > 1 || !ws_make_gemm_views(layer, pass, 1, views))
        return false;
    views->group_count = (int)layer.batch;
    views->b.group_stride = 0;
    for (ws_im2col_view *view : {&views->a, &views->c}) {
        view->rows.count /= views->group_count;
        view->group_stride = view->rows.plane_stride;
    }
    auto make_map = [&](ws_layer_axis axis, int *window_size, int64_t *tap_count) {
        ws_window_maps maps = ws_make_window_maps(axis, pass);
        ws_window_map map = pass == WS_FORWARD ? maps.x : maps.y;
        *window_size = (int)map.tap_count;
        *tap_count = ws_ceil_div(map.tap_count, map.stride);
        return ws_window_map{map.size, map.position_count + *tap_count - 1,
                             min(map.tap_count, map.stride), map.start, map.stride};
    };
    int64_t tap_height, tap_width;
    ws_window_map y = make_map(ws_get_vertical_axis(layer), &patch->window_height, &tap_height),
                  x = make_map(ws_get_horizontal_axis(layer), &patch->window_width, &tap_width);
    int64_t plane_count = pass == WS_FORWARD ? layer.channels : layer.filters;
    patch->pixels = ws_make_window_view({1, 0}, {plane_count, y.size * x.size}, y, x,
                                        plane_count * y.size * x.size);
    patch->tap_count = ws_make_fast_divisor(tap_height * tap_width);
    patch->tap_width = ws_make_fast_divisor(tap_width);
    patch->stride = (int)x.stride;
    return patch->pixels.has_coords;
}

ws_gemm_views ws_transpose_gemm_views(const ws_gemm_views &views) {
    return {ws_transpose_view(views.b), ws_transpose_view(views.a), ws_transpose_view(views.c),
            !views.is_transposed,       views.needs_zero_fill,      views.group_count};
}

ws_gemm_views ws_bind_gemm_views(ws_gemm_views views, ws_conv_tensors tensors,
                                 cudaStream_t stream) {
    if (views.needs_zero_fill)
        cudaMemsetAsync(tensors.result, 0, (size_t)views.c.tensor_bytes, stream);
    views.a.base += (intptr_t)(views.is_transposed ? tensors.second : tensors.first);
    views.b.base += (intptr_t)(views.is_transposed ? tensors.first : tensors.second);
    views.c.base += (intptr_t)tensors.result;
    return views;
}

bool ws_has_vectorizable_rows(const ws_im2col_view &view) {
    const ws_im2col_axis &columns = view.columns, &rows = view.rows;
    unsigned plane_area = columns.plane_area.value;
    bool has_contiguous_planes = columns.x_stride == FLOAT_BYTES &&
                                 columns.y_stride == columns.plane_size.value * FLOAT_BYTES;
    bool is_contiguous =
        plane_area == 1
            ? columns.plane_stride == FLOAT_BYTES && columns.count % 4 == 0
            : has_contiguous_planes && plane_area % 4 == 0 && columns.plane_stride % 16 == 0;
    unsigned row_strides =
        rows.plane_stride | (rows.plane_area.value > 1 ? rows.y_stride | rows.x_stride : 0);
    return !view.is_padded && is_contiguous &&
           (view.base | view.group_stride | rows.origin | row_strides) % 16 == 0;
}
