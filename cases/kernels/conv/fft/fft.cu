// Plans and launches FFT convolution. In each frequency bin, with one column of X and Y per tile,
// the passes are the complex GEMMs Y = W* X, dX = W dY and dW = X dY*, where * is the conjugate
// transpose.
//
// A strided layer becomes a layer of stride 1 with one channel per stride phase (space-to-depth).
// An image that exceeds the FFT size is partitioned into overlapping tiles (overlap-save).
#include "cases/kernels/conv/fft/fft.h"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/conv/fft/spectra.cuh"
#include "cases/kernels/vendor/cublas.cuh"

// The list is short because every process creates one cuFFT plan per size that it uses.
constexpr int FFT_SIZES[] = {4, 8, 13, 14, 16, 28, 32, 64, 128, 256, 512, 1024, 2048};
constexpr int64_t MAX_CHUNK_BYTES = 1 << 30, MAX_COUNT = 1 << 30;
constexpr int64_t MAX_CHUNK_TILES = 1 << 14; // the k of backward-filter's GEMM

// The layer after space-to-depth, partitioned into tiles.
typedef struct {
    int64_t phases, phase_channels, taps_per_axis; // phase_channels = channels x phases^2
    int64_t fft_size, tile_step, tiles_per_axis;
    int64_t tile_count; // of all images
} fft_tiling;

typedef struct {
    ws_cublas_config *cublas;
    const ws_fft_plan *fft_plan;
    fft_tiling tiling;
    int64_t chunk_tiles;
    int64_t x_pitch, w_pitch, y_pitch;
} fft_state;

// `tile_count` is 0 if `fft_size` is smaller than the filter, or if there are too many tiles.
static fft_tiling make_tiling(ws_layer layer, ws_pass pass, int64_t fft_size) {
    int64_t phases = min(layer.stride, layer.kernel),
            taps_per_axis = ws_ceil_div(layer.kernel, layer.stride);
    fft_tiling tiling = {phases, layer.channels * phases * phases, taps_per_axis, fft_size};
    int64_t input_size = ws_ceil_div(layer.size + layer.pad, layer.stride),
            output_size = ws_output_size(layer);
    if (fft_size < taps_per_axis)
        return tiling;
    // With a single tile, the circular wrap-around lands in the padding: both edges share one
    // border of zeros.
    tiling.tile_step =
        fft_size >= max(input_size, output_size) ? fft_size : fft_size - taps_per_axis + 1;
    tiling.tiles_per_axis =
        ws_ceil_div(pass == WS_BACKWARD_DATA ? input_size : output_size, tiling.tile_step);
    if ((double)layer.batch * (double)(tiling.tiles_per_axis * tiling.tiles_per_axis) <= MAX_COUNT)
        tiling.tile_count = layer.batch * tiling.tiles_per_axis * tiling.tiles_per_axis;
    return tiling;
}

static bool uses_filter_dft(fft_tiling tiling) {
    return tiling.taps_per_axis <= WS_FILTER_DFT_MAX_TAPS &&
           tiling.fft_size <= WS_FILTER_DFT_MAX_SIZE;
}

// Rates on an H100: the GEMMs run at 45e3 flops/ns, and take as long for fewer than 32 tiles as for
// 32. A sample's transform takes 9e-3 ns with cuFFT, and 2e-3 ns with the filter DFT.
static double estimate_ns(ws_layer layer, fft_tiling tiling) {
    double sample_count = (double)(tiling.fft_size * tiling.fft_size),
           bin_count = ws_fft_count_bins((int)tiling.fft_size);
    double image_planes =
        (double)tiling.tile_count * (double)(tiling.phase_channels + layer.filters);
    double filter_planes = (double)tiling.phase_channels * (double)layer.filters;
    return 8 * bin_count * filter_planes * (double)max(tiling.tile_count, int64_t{32}) / 45e3 +
           sample_count *
               (image_planes * 9e-3 + filter_planes * (uses_filter_dft(tiling) ? 2e-3 : 9e-3));
}

static fft_tiling select_tiling(ws_layer layer, ws_pass pass) {
    fft_tiling best = {};
    for (int fft_size : FFT_SIZES) {
        fft_tiling tiling = make_tiling(layer, pass, fft_size);
        if (tiling.tile_count &&
            (!best.tile_count || estimate_ns(layer, tiling) < estimate_ns(layer, best)))
            best = tiling;
    }
    return best;
}

static bool create_plan(ws_kernel_context context, ws_conv_plan *conv_plan) {
    ws_layer layer = conv_plan->layer;
    if (!ws_is_plain_layer(layer)) {
        ws_report_unsupported(context, "FFT convolution " WS_PLAIN_LAYERS_ONLY);
        return false;
    }
    fft_tiling tiling = select_tiling(layer, conv_plan->pass);
    if (!tiling.tile_count || (double)tiling.phase_channels * (double)layer.filters > MAX_COUNT ||
        tiling.fft_size * layer.stride > MAX_COUNT / 4) {
        ws_report_unsupported(
            context, "FFT convolution supports kernel / stride up to 2,048, and at most 2^30 tiles "
                     "and 2^30 filter planes (filters x channels x stride phases)");
        return false;
    }
    auto *state = (fft_state *)(conv_plan->state = ws_allocate_host(context, sizeof(fft_state)));
    if (!state)
        return false;
    state->cublas = ws_cublas_create_config(context, 0, CUBLAS_POINTER_MODE_HOST);
    state->fft_plan = ws_fft_get_plan(context, (int)tiling.fft_size);
    if (!state->cublas || !state->fft_plan)
        return false;
    int64_t plane_bytes = ws_fft_count_bins((int)tiling.fft_size) * (int64_t)sizeof(float2);
    int64_t max_tiles = MAX_CHUNK_BYTES / plane_bytes / (tiling.phase_channels + layer.filters);
    int64_t chunk_count =
        ws_ceil_div(tiling.tile_count, max(int64_t{1}, min(max_tiles, MAX_CHUNK_TILES)));
    auto get_pitch = [](int64_t planes) { return ws_round_up(planes, WS_WARP_SIZE); };
    state->tiling = tiling;
    // One complex GEMM per bin, at 8 flops per multiply-add.
    double gemm_flops = 8.0 * ws_fft_count_bins((int)tiling.fft_size) * (double)tiling.tile_count *
                        (double)(tiling.phase_channels * layer.filters);
    conv_plan->arithmetic = ws_cublas_get_arithmetic(gemm_flops, CUBLAS_DEFAULT_MATH);
    state->chunk_tiles = ws_ceil_div(tiling.tile_count, chunk_count);
    state->x_pitch = get_pitch(state->chunk_tiles * tiling.phase_channels);
    state->y_pitch = get_pitch(state->chunk_tiles * layer.filters);
    state->w_pitch = get_pitch(tiling.phase_channels * layer.filters);
    conv_plan->workspace_bytes = WS_CUBLAS_WORKSPACE_BYTES +
                                 plane_bytes * (state->x_pitch + state->w_pitch + state->y_pitch) +
                                 ws_fft_get_workspace_bytes(state->fft_plan);
    snprintf(conv_plan->variant, sizeof conv_plan->variant, "FFT-%d on %d x %d tiles per image",
             (int)tiling.fft_size, (int)tiling.tiles_per_axis, (int)tiling.tiles_per_axis);
    return true;
}

// A tensor, its tiles and their spectra.
typedef struct {
    ws_fft_tiles tiles;
    ws_fft_spectra spectra;
} fft_operand;

typedef struct {
    fft_operand x, w, y;
    void *fft_workspace;
} fft_operands;

static fft_operands bind_operands(const ws_conv_plan *conv_plan, ws_conv_tensors tensors) {
    const auto *state = (const fft_state *)conv_plan->state;
    ws_layer layer = conv_plan->layer;
    fft_tiling tiling = state->tiling;
    int fft_size = (int)tiling.fft_size, tile_step = (int)tiling.tile_step;
    auto *next_spectra = (float2 *)((char *)tensors.workspace + WS_CUBLAS_WORKSPACE_BYTES);
    auto make_operand = [&](const float *elements, int64_t channels, int64_t size,
                            bool is_phase_split, int64_t tiles_per_axis, int64_t pitch) {
        int64_t phases = is_phase_split ? tiling.phases : 1;
        fft_operand operand = {
            {(float *)elements, (int)channels, (int)size, is_phase_split ? (int)layer.stride : 1,
             ws_make_fast_divisor(phases), ws_make_fast_divisor(tiles_per_axis),
             ws_make_fast_divisor(channels * phases * phases), tile_step, 0, 0, fft_size},
            {next_spectra, pitch, fft_size}};
        next_spectra += pitch * ws_fft_count_bins(fft_size);
        return operand;
    };
    const float *tensors_by_pass[][3] = {{tensors.first, tensors.second, tensors.result},
                                         {tensors.result, tensors.second, tensors.first},
                                         {tensors.first, tensors.result, tensors.second}};
    auto [x, w, y] = tensors_by_pass[conv_plan->pass];
    fft_operands operands = {
        make_operand(x, layer.channels, layer.size, true, tiling.tiles_per_axis, state->x_pitch),
        make_operand(w, layer.channels, layer.kernel, true, 1, state->w_pitch),
        make_operand(y, layer.filters, ws_output_size(layer), false, tiling.tiles_per_axis,
                     state->y_pitch),
        next_spectra};
    operands.w.tiles.plane_count = (int)(tiling.phase_channels * layer.filters);
    operands.x.tiles.origin = -(int)layer.pad;
    // The samples that wrap around, and are discarded, are the last of y or the first of dx.
    if (conv_plan->pass == WS_BACKWARD_DATA) {
        operands.x.tiles.valid_begin = fft_size - tile_step;
        operands.x.tiles.origin -= (fft_size - tile_step) * (int)layer.stride;
        operands.y.tiles.origin -= fft_size - tile_step;
    } else {
        operands.y.tiles.valid_end = tile_step;
    }
    return operands;
}

// One batched GEMM over all bins: c = a b, or c += a b if `accumulate` is set.
static void enqueue_gemms(ws_kernel_context context, const fft_state *state, ws_pass pass,
                          const fft_operands &operands, int tile_count, bool accumulate) {
    int fft_size = (int)state->tiling.fft_size, phase_channels = (int)state->tiling.phase_channels,
        filters = operands.y.tiles.channels;
    const float2 alpha = {1.0F / (float)(fft_size * fft_size), 0}, beta = {(float)accumulate, 0};
    auto call_gemm = [&](cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                         const fft_operand &a, const fft_operand &b, const fft_operand &c) {
        WS_CUBLAS_CALL(context, cublasCgemmStridedBatched,
                       ws_cublas_get_handle(context, state->cublas, CUBLAS_DEFAULT_MATH), op_a,
                       op_b, m, n, k, &alpha, a.spectra.values, (int)a.tiles.planes_per_tile.value,
                       a.spectra.pitch, b.spectra.values, (int)b.tiles.planes_per_tile.value,
                       b.spectra.pitch, &beta, c.spectra.values, (int)c.tiles.planes_per_tile.value,
                       c.spectra.pitch, ws_fft_count_bins(fft_size));
    };
    if (pass == WS_FORWARD)
        call_gemm(CUBLAS_OP_C, CUBLAS_OP_N, filters, tile_count, phase_channels, operands.w,
                  operands.x, operands.y);
    else if (pass == WS_BACKWARD_DATA)
        call_gemm(CUBLAS_OP_N, CUBLAS_OP_N, phase_channels, tile_count, filters, operands.w,
                  operands.y, operands.x);
    else
        call_gemm(CUBLAS_OP_N, CUBLAS_OP_C, phase_channels, filters, tile_count, operands.x,
                  operands.y, operands.w);
}

static void enqueue_pass(ws_kernel_context context, const ws_conv_plan *conv_plan,
                         ws_conv_tensors tensors) {
    const auto *state = (const fft_state *)conv_plan->state;
    ws_layer layer = conv_plan->layer;
    ws_pass pass = conv_plan->pass;
    fft_operands operands = bind_operands(conv_plan, tensors);
    ws_cublas_bind_workspace(context, state->cublas, CUBLAS_DEFAULT_MATH, tensors.workspace);
    auto enqueue_transform = [&](const fft_operand &operand, bool is_inverse) {
        if (&operand == &operands.w && uses_filter_dft(state->tiling))
            ws_fft_enqueue_filter_dft(operand.tiles, (int)state->tiling.taps_per_axis,
                                      operand.spectra, is_inverse, context.stream);
        else
            ws_fft_enqueue_transform(context, state->fft_plan, operand.tiles, operand.spectra,
                                     is_inverse, operands.fft_workspace);
    };
    if (pass == WS_BACKWARD_DATA && layer.stride > layer.kernel) // no tap reaches the last phases
        cudaMemsetAsync(tensors.result, 0,
                        ws_elements(ws_tensor_extents(layer, pass, CONV_RESULT)) * sizeof(float),
                        context.stream);
    if (pass != WS_BACKWARD_FILTER)
        enqueue_transform(operands.w, false);
    for (int64_t first_tile = 0; first_tile < state->tiling.tile_count;
         first_tile += state->chunk_tiles) {
        int tile_count = (int)min(state->chunk_tiles, state->tiling.tile_count - first_tile);
        operands.x.tiles.first_tile = operands.y.tiles.first_tile = (int)first_tile;
        operands.x.tiles.plane_count = tile_count * (int)state->tiling.phase_channels;
        operands.y.tiles.plane_count = tile_count * (int)layer.filters;
        if (pass != WS_BACKWARD_DATA)
            enqueue_transform(operands.x, false);
        if (pass != WS_FORWARD)
            enqueue_transform(operands.y, false);
        enqueue_gemms(context, state, pass, operands, tile_count,
                      pass == WS_BACKWARD_FILTER && first_tile > 0);
        if (pass != WS_BACKWARD_FILTER)
            enqueue_transform(pass == WS_FORWARD ? operands.y : operands.x, true);
    }
    if (pass == WS_BACKWARD_FILTER)
        enqueue_transform(operands.w, true);
}

const ws_conv_algorithm ws_fft_algorithm = {WS_NCHW, create_plan, enqueue_pass};
