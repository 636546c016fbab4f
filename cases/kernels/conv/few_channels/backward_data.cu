// The backward-data pass, as a GEMM and a col2im in registers. A is a row of the output gradient,
// with k along the filters, and B has a column for each tap of one channel. The taps that overlap
// horizontally are added across lanes, and those that overlap vertically are carried to the next
// row.
#include "cases/kernels/conv/few_channels/stream.cuh"

constexpr int THREADS = WS_STREAM_WARPGROUPS * WS_WARPGROUP_SIZE;
// Tap (r, s) is a lane's column number r WS_WINDOW_PIXELS + s / 4, in quad lane s % 4.
constexpr int WINDOW_ROWS = 11, COLUMNS = (WINDOW_ROWS * WS_WINDOW_PIXELS + 1) / 2 * 8;

template <int STEPS>
struct shared_storage {
    char weights[WS_FEW_CHANNELS][ws_shared_operand<COLUMNS, STEPS>::BYTES];
    unsigned max_weight_bits[WS_FEW_CHANNELS];
};

#if WS_ARCH_SM90A

constexpr int CARRIED_ROWS = WINDOW_ROWS - WS_PIXEL_SIZE;

// Two threads split one tap. Each channel has its own scale.
template <int STEPS>
WS_DEVICE void split_weights(const ws_few_channels_params &params, shared_storage<STEPS> &storage,
                             float (&inverse_scales)[WS_FEW_CHANNELS]) {
    int tap = threadIdx.x % WS_WARPGROUP_SIZE, half = threadIdx.x / WS_WARPGROUP_SIZE,
        tap_count = params.y.kernel * params.x.kernel;
    float values[WS_FEW_CHANNELS][8 * STEPS];
#pragma unroll
    for (int channel = 0; channel < WS_FEW_CHANNELS; channel++)
#pragma unroll
        for (int i = 0; i < 8 * STEPS; i++) {
            int filter = i / 8 * 16 + half * 8 + i % 8;
            values[channel][i] = ws_load_or_zero(
                params.second + ((filter * params.channels + channel) * tap_count + tap),
                tap < tap_count && channel < params.channels && filter < params.filters,
                params.zero);
        }
    for (int i = threadIdx.x; i < sizeof storage / sizeof(uint4); i += THREADS)
        ((uint4 *)&storage)[i] = {};
    if (threadIdx.x < WS_FEW_CHANNELS)
        storage.max_weight_bits[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int channel = 0; channel < WS_FEW_CHANNELS; channel++)
        atomicMax(&storage.max_weight_bits[channel],
                  __float_as_uint(ws_get_max_abs(values[channel])));
    __syncthreads();
    int s = tap % params.x.kernel, lane_column = tap / params.x.kernel * WS_WINDOW_PIXELS + s / 4;
    int column = lane_column / 2 * 8 + s % 4 * 2 + lane_column % 2;
#pragma unroll
    for (int channel = 0; channel < WS_FEW_CHANNELS; channel++) {
        ws_split_scale scale(__uint_as_float(storage.max_weight_bits[channel]));
        inverse_scales[channel] = scale.inverse;
        ws_shared_operand<COLUMNS, STEPS> weights = {storage.weights[channel]};
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            alignas(16) uint32_t high[4], low[4];
            for (int i = 0; i < 4; i++)
                ws_split_pair(values[channel][8 * step + i] * scale.factor,
                              values[channel][8 * step + i + 4] * scale.factor, high + i, low + i);
            if (tap < tap_count) {
                *(uint4 *)weights.get_word(column, 8 * step + 4 * half) = *(uint4 *)high;
                *(uint4 *)weights.get_word(column, 8 * (STEPS + step) + 4 * half) = *(uint4 *)low;
            }
        }
    }
    ws_fence_proxy_async();
    __syncthreads();
}

// A lane's value i is of filter 4 i + quad_lane.
template <int COUNT>
WS_DEVICE void load_gradient_row(const ws_few_channels_params &params, ws_item_iterator item,
                                 float (&values)[2][COUNT]) {
    int x = item.strip * WS_STRIP_WIDTH + ws_get_lane_pixel(), quad_lane = threadIdx.x % 4;
    int plane_area = params.y.output_size * params.x.output_size;
    const float *source =
        ws_offset_pointer(params.first, (item.image * params.filters + quad_lane) * plane_area +
                                            item.group * params.x.output_size + x);
    bool has_row = item.image < params.batch && item.group < params.y.output_size;
    int filter_limits[2];
    for (int pixel = 0; pixel < 2; pixel++)
        filter_limits[pixel] =
            has_row && x + pixel < params.x.output_size ? params.filters - quad_lane : 0;
#pragma unroll
    for (int i = 0; i < COUNT; i++, source = ws_offset_pointer(source, 4 * plane_area))
        for (int pixel = 0; pixel < 2; pixel++)
            values[pixel][i] =
                ws_load_or_zero(source + pixel, 4 * i < filter_limits[pixel], params.zero);
}

// Adds the three horizontal taps of window row r to `sums`, for the lane's two pixels.
WS_DEVICE float2 add_window_row(const float (&partial)[COLUMNS / 2], int r,
                                const float (&inverse_scales)[2], float2 sums) {
    auto add_tap = [&](int tap, int pixel, float sum) {
        int lane_column = r * WS_WINDOW_PIXELS + tap;
        return fmaf(partial[lane_column / 2 * 4 + 2 * pixel + lane_column % 2],
                    inverse_scales[pixel], sum);
    };
    float has_left_lane = threadIdx.x % WS_WARP_SIZE >= 4;
    auto add_from_left = [&](float term, float sum) {
        return fmaf(__shfl_up_sync(WS_FULL_MASK, term, 4), has_left_lane, sum);
    };
    return {add_from_left(add_tap(1, 1, add_tap(2, 0, -0.0F)), add_tap(0, 0, sums.x)),
            add_from_left(add_tap(2, 1, -0.0F), add_tap(1, 0, add_tap(0, 1, sums.y)))};
}

// Returns elements `lane` and 32 + `lane` of the warp's row of 16 pixels, so that stores coalesce.
WS_DEVICE float2 transpose_pixels(float2 pixels) {
    unsigned lane = threadIdx.x % WS_WARP_SIZE, source = lane / 8 * 4 + lane % 4;
    unsigned odd_offset = lane & 4 ? 16 : 0;
    float first = __shfl_sync(WS_FULL_MASK, lane < 16 ? pixels.x : pixels.y, source + odd_offset),
          second =
              __shfl_sync(WS_FULL_MASK, lane < 16 ? pixels.y : pixels.x, source + 16 - odd_offset);
    return odd_offset ? float2{second, first} : float2{first, second};
}

#endif

template <int STEPS>
static __global__ void __launch_bounds__(THREADS, 1)
    few_channels_backward_data_kernel(const __grid_constant__ ws_few_channels_params params) {
#if WS_ARCH_SM90A
    auto &storage = *(shared_storage<STEPS> *)ws_get_swizzle_aligned_memory();
    ws_griddepcontrol_launch_dependents();
    ws_item_range items(params, blockIdx.x * WS_STREAM_WARPGROUPS + ws_get_warp_index() / 4);
    ws_item_iterator next_item(params, items.first);
    float values[2][4 * STEPS], channel_scales[WS_FEW_CHANNELS];
    load_gradient_row(params, next_item, values);
    split_weights(params, storage, channel_scales);
    float2 carried[WS_FEW_CHANNELS][CARRIED_ROWS] = {};
    float max_output = 0, max_inverse_scale = 0;
#pragma unroll 1
    for (int index = items.first; index < items.end; index++) {
        ws_pixel_fragments<STEPS> a;
        a.split(values);
        max_inverse_scale = ws_get_max_abs(a.inverse_scales, max_inverse_scale);
        ws_item_iterator item = next_item;
        next_item.advance(params);
        if (item.group == 0)
#pragma unroll
            for (int i = 0; i < WS_FEW_CHANNELS * CARRIED_ROWS; i++)
                carried[i / CARRIED_ROWS][i % CARRIED_ROWS] = {params.zero, params.zero};
        // A warp's first two pixels lack the taps of the previous warp, if there is one.
        int lane = threadIdx.x % WS_WARP_SIZE,
            first_pixel = item.strip * WS_STRIP_WIDTH + ws_get_lane_pixel() - lane / 4 * 2;
        int x = first_pixel * WS_PIXEL_SIZE + lane - params.x.pad;
        bool has_columns[] = {(unsigned)x < (unsigned)params.x.size &&
                                  (!first_pixel || lane >= 2 * WS_PIXEL_SIZE),
                              unsigned(x + WS_WARP_SIZE) < (unsigned)params.x.size};
        float *column = params.result + x;
#pragma unroll
        for (int channel = 0; channel < WS_FEW_CHANNELS; channel++) {
            float partial[COLUMNS / 2];
            ws_shared_operand<COLUMNS, STEPS>{storage.weights[channel]}.issue_split_wgmma(partial,
                                                                                          a, 0);
            if (channel == 0)
                load_gradient_row(params, next_item, values);
            ws_wgmma_wait_group(partial);
#pragma unroll
            for (int r = 0; r < WINDOW_ROWS; r++) {
                float2 sums =
                    add_window_row(partial, r, a.inverse_scales,
                                   r < CARRIED_ROWS ? carried[channel][r] : float2{-0.0F, -0.0F});
                if (r >= WS_PIXEL_SIZE) {
                    carried[channel][r - WS_PIXEL_SIZE] = sums;
                    continue;
                }
                sums = transpose_pixels(sums);
                int y = item.group * WS_PIXEL_SIZE + r - params.y.pad;
                bool has_row = index >= items.first_owned && channel < params.channels &&
                               (unsigned)y < (unsigned)params.y.size;
                float *destination = ws_offset_pointer(
                    column,
                    ((item.image * params.channels + channel) * params.y.size + y) * params.x.size);
                for (int half = 0; half < 2; half++) {
                    float value = (half ? sums.y : sums.x) * channel_scales[channel];
                    if (has_row && has_columns[half])
                        max_output = ws_max_nan(max_output, fabsf(value));
                    ws_store_if(destination + half * WS_WARP_SIZE, value,
                                has_row && has_columns[half]);
                }
            }
        }
    }
    ws_store_block_maxima(params, max_output, max_inverse_scale * ws_get_max_abs(channel_scales));
#endif
}

template <int STEPS>
static constexpr ws_few_channels_variant make_variant() {
    return {WS_PIXEL_SIZE,
            16 * STEPS,
            WINDOW_ROWS,
            WINDOW_ROWS,
            WS_FEW_CHANNELS * WINDOW_ROWS * WINDOW_ROWS,
            64 * WS_FEW_CHANNELS * COLUMNS * STEPS,
            [](const ws_few_channels_params &params, dim3 grid, cudaStream_t stream) {
                ws_launch_kernel(
                    few_channels_backward_data_kernel<STEPS>,
                    {grid, THREADS, WS_SWIZZLE_BYTES + sizeof(shared_storage<STEPS>), stream},
                    false, params);
            }};
}

const ws_few_channels_variant ws_few_channels_backward_data[] = {make_variant<4>(),
                                                                 make_variant<6>()};
