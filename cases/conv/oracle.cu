// The oracle of `conv`. Every pass is one implicit GEMM per group, C[m][n] = sum over k of A[m][k]
// B[n][k], whose three indices each enumerate planes. The tensors are read in place, and
// out-of-bounds elements are zero. A tap is one position (r, s) of a filter.
//
//                     m                   n                     k
//   forward           filter              image, output pixel   channel, tap
//   backward-data     channel, phase      image, coarse pixel   filter, coarse tap
//   backward-filter   filter              channel, tap          image, output pixel
//
// Backward-data omits the pairs of a pixel and a tap that meet no output; see ws_get_phases.
#include "cases/conv/oracle_gemm.h"
#include "cases/kernels/conv/phases.h"

// How the GEMM axes enumerate the rows, or the columns, of the tensors' planes. `pixels` is the
// GEMM axis with the images.
typedef struct {
    coordinate_map x_pixels, x_channels, w_filters, w_channels, y_pixels, y_filters;
} coordinate_maps;

static coordinate_maps make_coordinate_maps(ws_layer_axis axis, ws_pass pass) {
    if (pass != WS_BACKWARD_DATA) {
        coordinate_maps maps = {.x_pixels = {ws_count_outputs(axis), axis.stride, -axis.pad},
                                .x_channels = {axis.kernel, axis.dilation, 0},
                                .w_filters = {1, 0, 0},
                                .w_channels = {axis.kernel, 1, 0},
                                .y_pixels = {ws_count_outputs(axis), 1, 0},
                                .y_filters = {1, 0, 0}};
        return maps;
    }
    ws_phases phases = ws_get_phases(axis);
    int64_t phase_count = phases.count < axis.kernel ? phases.count : axis.kernel;
    int64_t coarse_size = (axis.size + axis.pad - 1) / axis.stride + 1;
    coordinate_maps maps = {.x_pixels = {coarse_size, axis.stride, -axis.pad},
                            .x_channels = {phase_count, axis.dilation, 0},
                            .w_filters = {phases.coarse_kernel, phases.count, 0},
                            .w_channels = {phase_count, 1, 0},
                            .y_pixels = {coarse_size, 1, 0},
                            .y_filters = {phases.coarse_kernel, -phases.coarse_dilation, 0}};
    return maps;
}

// `tensor` is that of the forward pass. `images` maps to its outer dimension (images or filters),
// and `channels` to its channels; both cover one group.
static matrix_view make_matrix_view(const ws_conv_oracle_pass *conv, int tensor, axis_map images,
                                    axis_map channels) {
    ws_extents extents = ws_tensor_extents(conv->layer, WS_FORWARD, tensor);
    ws_strides strides = ws_strides_of(extents, conv->layout);
    images.plane_stride = strides.image;
    channels.plane_stride = strides.channel;
    axis_map grouped_axis = tensor == CONV_SECOND ? images : channels;
    matrix_view matrix = {extents.size,
                          ws_get_plane_width(extents),
                          strides.pixel,
                          grouped_axis.plane_count * grouped_axis.plane_stride,
                          {images, channels}};
    return matrix;
}

static matrix_view transpose_view(matrix_view matrix) {
    matrix_view transposed = matrix;
    transposed.axes[0] = matrix.axes[1];
    transposed.axes[1] = matrix.axes[0];
    return transposed;
}

static axis_map make_axis_map(int64_t plane_count, coordinate_map rows, coordinate_map columns) {
    axis_map map = {plane_count, rows, columns, 0};
    return map;
}

oracle_gemm ws_conv_oracle_make_gemm(const ws_conv_oracle_pass *conv) {
    ws_layer layer = conv->layer;
    coordinate_maps rows = make_coordinate_maps(ws_get_vertical_axis(layer), conv->pass),
                    columns = make_coordinate_maps(ws_get_horizontal_axis(layer), conv->pass);
    int64_t channels = layer.channels / ws_get_group_count(layer),
            filters = layer.filters / ws_get_group_count(layer);
    matrix_view x = make_matrix_view(conv, CONV_FIRST,
                                     make_axis_map(layer.batch, rows.x_pixels, columns.x_pixels),
                                     make_axis_map(channels, rows.x_channels, columns.x_channels));
    matrix_view w = make_matrix_view(conv, CONV_SECOND,
                                     make_axis_map(filters, rows.w_filters, columns.w_filters),
                                     make_axis_map(channels, rows.w_channels, columns.w_channels));
    matrix_view y = make_matrix_view(conv, CONV_RESULT,
                                     make_axis_map(layer.batch, rows.y_pixels, columns.y_pixels),
                                     make_axis_map(filters, rows.y_filters, columns.y_filters));
    oracle_gemm gemms[] = {
        {w, x, transpose_view(y), conv->second, conv->first},
        {transpose_view(w), y, transpose_view(x), conv->second, conv->first},
        {transpose_view(y), transpose_view(x), w, conv->second, conv->first},
    };
    return gemms[conv->pass];
}

static double load_or_zero(ws_conv_oracle_operand operand, int64_t offset) {
    return offset < 0 ? 0 : ws_conv_oracle_load_element(operand, offset);
}

static void accumulate_tile_on_host(const ws_conv_oracle_pass *conv, const oracle_gemm *gemm,
                                    int64_t group, int64_t first_row, int64_t first_column) {
    int64_t row_count = get_axis_length(gemm->c.axes[0]) - first_row,
            column_count = get_axis_length(gemm->c.axes[1]) - first_column;
    row_count = row_count < TILE_M ? row_count : (int64_t)TILE_M;
    column_count = column_count < TILE_N ? column_count : (int64_t)TILE_N;
    axis_coord rows[TILE_M], columns[TILE_N];
    for (int m = 0; m < row_count; m++)
        rows[m] = get_row_coord(&gemm->a, group, first_row + m);
    for (int n = 0; n < column_count; n++)
        columns[n] = get_row_coord(&gemm->b, group, first_column + n);
    double accumulators[TILE_M][TILE_N] = {{0}}, b_row[TILE_N];
    for (int64_t k = 0; k < get_axis_length(gemm->a.axes[1]); k++) {
        axis_coord a_k = get_axis_coord(&gemm->a, 1, k), b_k = get_axis_coord(&gemm->b, 1, k);
        for (int n = 0; n < column_count; n++)
            b_row[n] = load_or_zero(gemm->b_values, get_element_offset(&gemm->b, columns[n], b_k));
        for (int m = 0; m < row_count; m++) {
            double a_value =
                load_or_zero(gemm->a_values, get_element_offset(&gemm->a, rows[m], a_k));
            for (int n = 0; n < column_count; n++)
                accumulators[m][n] += a_value * b_row[n];
        }
    }
    for (int m = 0; m < row_count; m++)
        rows[m] = get_row_coord(&gemm->c, group, first_row + m);
    for (int n = 0; n < column_count; n++) {
        axis_coord column = get_axis_coord(&gemm->c, 1, first_column + n);
        for (int m = 0; m < row_count; m++) {
            double *output =
                get_output_address(conv, get_element_offset(&gemm->c, rows[m], column));
            if (output)
                *output += accumulators[m][n];
        }
    }
}

void ws_conv_oracle_run_on_host(const ws_conv_oracle_pass *conv) {
    oracle_gemm gemm = ws_conv_oracle_make_gemm(conv);
    for (int64_t group = 0; group < ws_get_group_count(conv->layer); group++)
        for (int64_t m = 0; m < get_axis_length(gemm.c.axes[0]); m += TILE_M)
            for (int64_t n = 0; n < get_axis_length(gemm.c.axes[1]); n += TILE_N)
                accumulate_tile_on_host(conv, &gemm, group, m, n);
}

static ws_conv_oracle_pass make_oracle_pass(const ws_query *query) {
    const ws_inputs *inputs = &query->inputs;
    ws_conv_oracle_pass conv = {.layer = ws_layer_of(inputs->params),
                                .pass = (ws_pass)inputs->params[CONV_PASS],
                                .layout = (ws_layout)inputs->form,
                                .first = {inputs->buffers[CONV_FIRST], WS_F32},
                                .second = {inputs->buffers[CONV_SECOND], WS_F32}};
    ws_conv_oracle_bind_query(&conv, query);
    return conv;
}

static void compute_expected_on_host(const ws_query *query) {
    ws_conv_oracle_pass conv = make_oracle_pass(query);
    ws_conv_oracle_run_on_host(&conv);
}

#ifdef __CUDACC__
static void compute_expected_on_device(const ws_query *query) {
    ws_conv_oracle_pass conv = make_oracle_pass(query);
    ws_conv_oracle_run_on_device(&conv, query->stream);
}

const ws_oracle ws_conv_oracle = {compute_expected_on_host, compute_expected_on_device};
#else
const ws_oracle ws_conv_oracle = {compute_expected_on_host, nullptr};
#endif
