// The forward pass. A is a row of pixels in registers, and B is all weights of a tile of filters. A
// warpgroup keeps the fragments of a window's three row groups, so each element is split once. A
// horizontal tap shifts the accumulators by one pixel, instead of shifting A.
#include "cases/kernels/conv/few_channels/stream.cuh"

constexpr int THREADS = WS_STREAM_WARPGROUPS * WS_WARPGROUP_SIZE;
// A k-step is one channel of one pixel, with the row in a lane's values and the column in its quad.
constexpr int TAPS = WS_WINDOW_PIXELS * WS_WINDOW_PIXELS, STEPS = TAPS * WS_FEW_CHANNELS;

template <int FILTERS>
struct shared_storage {
    char weights[ws_shared_operand<FILTERS, STEPS>::BYTES];
    // One output row, so that stores coalesce. The padding avoids bank conflicts.
    float outputs[WS_STREAM_WARPGROUPS][FILTERS][WS_STRIP_WIDTH + 4];
    float inverse_scales[FILTERS];
};

#if WS_ARCH_SM90A

typedef ws_pixel_fragments<WS_FEW_CHANNELS> row_fragments;
typedef float row_values[2][WS_FEW_CHANNELS * WS_PIXEL_SIZE];

// A warp splits one filter at a time. The k-steps are ordered by column, row and channel.
template <int FILTERS>
WS_DEVICE void split_weights(const ws_few_channels_params &params,
                             shared_storage<FILTERS> &storage) {
    constexpr int LANE_WORDS = (8 * STEPS + WS_WARP_SIZE - 1) / WS_WARP_SIZE, BATCH_FILTERS = 4;
    int lane = threadIdx.x % WS_WARP_SIZE, offsets[2 * LANE_WORDS];
#pragma unroll
    for (int i = 0; i < 2 * LANE_WORDS; i++) {
        int step = i / 2 * 4 + lane / 8, channel = step % WS_FEW_CHANNELS,
            tap = step / WS_FEW_CHANNELS;
        int r = tap % WS_WINDOW_PIXELS * WS_PIXEL_SIZE + lane / 4 % 2 * 2 + i % 2,
            s = tap / WS_WINDOW_PIXELS * WS_PIXEL_SIZE + lane % 4;
        offsets[i] = channel < params.channels && r < params.y.kernel && s < params.x.kernel
                         ? (channel * params.y.kernel + r) * params.x.kernel + s
                         : -1;
    }
    ws_shared_operand<FILTERS, STEPS> weights = {storage.weights};
#pragma unroll 1
    for (int first = threadIdx.x / WS_WARP_SIZE * BATCH_FILTERS; first < FILTERS;
         first += THREADS / WS_WARP_SIZE * BATCH_FILTERS) {
        float values[BATCH_FILTERS][2 * LANE_WORDS];
#pragma unroll
        for (int j = 0; j < BATCH_FILTERS; j++) {
            int filter = blockIdx.y * FILTERS + first + j;
            int start = filter * params.channels * params.y.kernel * params.x.kernel;
#pragma unroll
            for (int i = 0; i < 2 * LANE_WORDS; i++)
                values[j][i] =
                    ws_load_or_zero(params.second + (start + offsets[i]),
                                    filter < params.filters && offsets[i] >= 0, params.zero);
        }
#pragma unroll
        for (int j = 0; j < BATCH_FILTERS; j++) {
            ws_split_scale scale(ws_warp_reduce_magnitude(ws_get_max_abs(values[j])));
            if (lane == 0)
                storage.inverse_scales[first + j] = scale.inverse;
#pragma unroll
            for (int i = 0; i < LANE_WORDS; i++)
                if (int word = i * WS_WARP_SIZE + lane; word < 8 * STEPS)
                    weights.store_pair(first + j, word, values[j][2 * i] * scale.factor,
                                       values[j][2 * i + 1] * scale.factor);
        }
    }
    ws_fence_proxy_async();
    __syncthreads();
}

WS_DEVICE void load_row_group(const ws_few_channels_params &params, ws_item_iterator item,
                              row_values &values) {
    int x = (item.strip * WS_STRIP_WIDTH + ws_get_lane_pixel()) * WS_PIXEL_SIZE +
            int(threadIdx.x % 4) - params.x.pad;
    const float *column = params.first + x;
#pragma unroll
    for (int i = 0; i < WS_FEW_CHANNELS * WS_PIXEL_SIZE; i++) {
        int channel = i / WS_PIXEL_SIZE,
            y = item.group * WS_PIXEL_SIZE + i % WS_PIXEL_SIZE - params.y.pad;
        bool has_row = item.image < params.batch && channel < params.channels &&
                       (unsigned)y < (unsigned)params.y.size;
        const float *source = ws_offset_pointer(
            column, ((item.image * params.channels + channel) * params.y.size + y) * params.x.size);
#pragma unroll
        for (int pixel = 0; pixel < 2; pixel++)
            values[pixel][i] = ws_load_or_zero(source + pixel * WS_PIXEL_SIZE,
                                               has_row && unsigned(x + pixel * WS_PIXEL_SIZE) <
                                                              (unsigned)params.x.size,
                                               params.zero);
    }
}

// Sums the taps from the last column to the first, and releases the turn. A tap's wgmma overlaps
// the additions of the previous tap, so one warpgroup keeps the tensor cores busy while the other
// loads and stores.
template <int FILTERS>
WS_DEVICE void compute_row(ws_shared_operand<FILTERS, STEPS> weights,
                           const row_fragments (&rows)[WS_WINDOW_PIXELS],
                           float (&sums)[FILTERS / 2]) {
    float partials[2][FILTERS / 2];
    auto issue_tap = [&](int tap) {
        weights.issue_split_wgmma(partials[tap % 2], rows[tap % WS_WINDOW_PIXELS],
                                  tap * WS_FEW_CHANNELS);
        if (tap == 0)
            ws_release_mma_turn();
    };
    issue_tap(TAPS - 1);
#pragma unroll
    for (int tap = TAPS - 1; tap >= 0; tap--) {
        if (tap)
            issue_tap(tap - 1);
        if (tap < TAPS - 1 && tap % WS_WINDOW_PIXELS == WS_WINDOW_PIXELS - 1)
#pragma unroll
            for (int j = 0; j < FILTERS / 4; j++) {
                int i = j / 2 * 4 + j % 2;
                float next_pixel = __shfl_down_sync(WS_FULL_MASK, sums[i], 4);
                sums[i] = sums[i + 2], sums[i + 2] = next_pixel;
            }
        auto &partial = partials[tap % 2];
        tap ? ws_wgmma_wait_group<1>(partial) : ws_wgmma_wait_group(partial);
#pragma unroll
        for (int i = 0; i < FILTERS / 2; i++)
            sums[i] = fmaf(partial[i], rows[tap % WS_WINDOW_PIXELS].inverse_scales[i / 2 % 2],
                           tap < TAPS - 1 ? sums[i] : -0.0F);
    }
}

// Returns the largest magnitude among `max_output` and the thread's outputs.
template <int FILTERS>
WS_DEVICE float store_row(const ws_few_channels_params &params, ws_item_iterator item,
                          const float (&sums)[FILTERS / 2], shared_storage<FILTERS> &storage,
                          float max_output) {
    constexpr int WARP_FILTERS = FILTERS / 4;
    int warp = ws_get_warp_index(), lane = threadIdx.x % WS_WARP_SIZE;
    auto &outputs = storage.outputs[warp / 4];
    int barrier = 3 + warp / 4; // after those of ws_acquire_mma_turn
    ws_bar_sync(barrier, WS_WARPGROUP_SIZE);
    if (lane < WS_STRIP_WIDTH / 2)
#pragma unroll
        for (int j = 0; j < FILTERS / 4; j++)
            *(float2 *)&outputs[j / 2 * 8 + lane % 4 * 2 + j % 2][ws_get_lane_pixel()] = {
                sums[j / 2 * 4 + j % 2], sums[j / 2 * 4 + j % 2 + 2]};
    ws_bar_sync(barrier, WS_WARPGROUP_SIZE);
    int first = warp % 4 * WARP_FILTERS, filter = blockIdx.y * FILTERS + first;
    int first_x = item.strip * WS_STRIP_WIDTH, y = item.group + 1 - WS_WINDOW_PIXELS;
    int width = min(params.x.output_size - first_x, WS_STRIP_WIDTH);
    float *destination = ws_offset_pointer(
        params.result,
        ((item.image * params.filters + filter) * params.y.output_size + y) * params.x.output_size +
            first_x + lane);
#pragma unroll
    for (int j = 0; j < WARP_FILTERS; j++) {
#pragma unroll
        for (int x = 0; x < WS_STRIP_WIDTH; x += WS_WARP_SIZE) {
            float value =
                outputs[first + j][min(x + lane, width - 1)] * storage.inverse_scales[first + j];
            max_output = ws_max_nan(max_output, fabsf(value));
            ws_store_if(destination + x, value, x + lane < width && filter + j < params.filters);
        }
        destination = ws_offset_pointer(destination, params.y.output_size * params.x.output_size);
    }
    return max_output;
}

#endif

template <int FILTERS>
static __global__ void __launch_bounds__(THREADS, 1)
    few_channels_forward_kernel(const __grid_constant__ ws_few_channels_params params) {
#if WS_ARCH_SM90A
    auto &storage = *(shared_storage<FILTERS> *)ws_get_swizzle_aligned_memory();
    ws_griddepcontrol_launch_dependents();
    ws_item_range items(params, blockIdx.x * WS_STREAM_WARPGROUPS + ws_get_warp_index() / 4);
    ws_item_iterator next_item(params, items.first);
    row_values values;
    load_row_group(params, next_item, values);
    split_weights(params, storage);
    row_fragments rows[WS_WINDOW_PIXELS] = {};
    float max_output = 0, max_inverse_scale = 0, max_filter_scale = 0;
    // Both warpgroups run the same number of iterations, because they alternate.
    if (ws_get_warp_index() >= 4)
        ws_release_mma_turn();
#pragma unroll 1
    for (int index = items.first; index < items.first + params.stream_items + WS_WINDOW_PIXELS - 1;
         index++) {
        rows[0] = rows[1], rows[1] = rows[2];
        rows[2].split(values);
        max_inverse_scale = ws_get_max_abs(rows[2].inverse_scales, max_inverse_scale);
        ws_item_iterator item = next_item;
        next_item.advance(params);
        bool has_row =
            index >= items.first_owned && index < items.end && item.group >= WS_WINDOW_PIXELS - 1;
        // A wide tile has no registers for the next row group until its partial sums are added.
        constexpr bool LOADS_EARLY = FILTERS <= 64;
        float sums[FILTERS / 2];
        if (LOADS_EARLY)
            load_row_group(params, next_item, values);
        ws_acquire_mma_turn();
        if (has_row)
            compute_row<FILTERS>({storage.weights}, rows, sums);
        else
            ws_release_mma_turn();
        if (!LOADS_EARLY)
            load_row_group(params, next_item, values);
        if (has_row)
            max_output = store_row(params, item, sums, storage, max_output);
    }
    for (int i = threadIdx.x % WS_WARP_SIZE; i < FILTERS; i += WS_WARP_SIZE)
        max_filter_scale = fmaxf(max_filter_scale, storage.inverse_scales[i]);
    ws_store_block_maxima(params, max_output,
                          max_inverse_scale * ws_warp_reduce_magnitude(max_filter_scale));
#endif
}

template <int FILTERS>
static constexpr ws_few_channels_variant make_variant() {
    constexpr int MAX_KERNEL = WS_WINDOW_PIXELS * WS_PIXEL_SIZE;
    return {WS_PIXEL_SIZE,
            FILTERS,
            MAX_KERNEL,
            MAX_KERNEL,
            WS_FEW_CHANNELS * MAX_KERNEL * MAX_KERNEL,
            64 * FILTERS * STEPS,
            [](const ws_few_channels_params &params, dim3 grid, cudaStream_t stream) {
                ws_launch_kernel(
                    few_channels_forward_kernel<FILTERS>,
                    {grid, THREADS, WS_SWIZZLE_BYTES + sizeof(shared_storage<FILTERS>), stream},
                    false, params);
            }};
}

const ws_few_channels_variant ws_few_channels_forward[] = {make_variant<64>(), make_variant<96>()};
