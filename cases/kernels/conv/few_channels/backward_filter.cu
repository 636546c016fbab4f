// The backward-filter pass. A block keeps the whole gradient of a tile of filters in registers,
// with a row per element of the window. A work item adds one output row of two images, whose
// elements share a register. All warps split the next item's rows into shared memory between their
// wgmmas.
#include "cases/kernels/conv/few_channels/stream.cuh"

constexpr int WARPGROUPS = 3, WARPS = 4 * WARPGROUPS, THREADS = WARPS * WS_WARP_SIZE;
constexpr int STEPS = WS_STRIP_WIDTH / 8; // a k-step is 8 positions of both images

struct kernel_config {
    int stride, filters, max_kernel;
    int row_tiles; // of 64 window elements, per warpgroup
    bool
        alternates; // the warpgroups issue their wgmmas in a fixed order, as in ws_acquire_mma_turn
};

template <kernel_config CONFIG>
struct shared_storage {
    // The spare k-step, and the spare word of each half of a row, take the stores of idle lanes.
    typedef ws_shared_operand<CONFIG.filters, STEPS + 1> operand;
    // An input row has its high halves, its low halves and its inverse scale. The pitch equals the
    // window's width modulo 8, so consecutive elements of a window are in different banks.
    static constexpr int ROW_WORDS = (WS_STRIP_WIDTH - 1) * CONFIG.stride + CONFIG.max_kernel + 1,
                         MIN_PITCH = (2 * ROW_WORDS + 8) / 8 * 8;
    // The ring of input rows holds a window, and the row groups of the next two items.
    static constexpr int RING_ROWS =
        (CONFIG.max_kernel + CONFIG.stride - 1) / CONFIG.stride * CONFIG.stride + 2 * CONFIG.stride;
    char gradients[2][operand::BYTES];
    float gradient_scales[2][64]; // inverse
    uint32_t inputs[WS_FEW_CHANNELS * RING_ROWS * (MIN_PITCH + 7)];
    uchar4 window_coords[WARPGROUPS * CONFIG.row_tiles * 64]; // channel x RING_ROWS, r and s
    uint64_t full_barrier, empty_barrier;

    __device__ __forceinline__ uint32_t *get_input_row(const ws_few_channels_params &params,
                                                       int row) {
        return inputs + row * (MIN_PITCH + params.x.kernel % 8);
    }
};

#if WS_ARCH_SM90A

// Splits and stores two elements, and makes `zero` depend on them. A load that takes `zero` as its
// default cannot be hoisted above this, where a shared scoreboard would make the warp wait for it.
WS_DEVICE void store_halves(float x, float y, uint32_t *high, uint32_t *low, float &zero) {
    uint32_t low_halves;
    ws_split_pair(x, y, high, &low_halves);
    *low = low_halves;
    zero = __uint_as_float(__float_as_uint(zero) & low_halves);
}

// A warp stages one input row of the row group.
template <kernel_config CONFIG>
struct input_loader {
    typedef shared_storage<CONFIG> storage_type;
    static constexpr int COUNT = (storage_type::ROW_WORDS + WS_WARP_SIZE - 1) / WS_WARP_SIZE;
    float values[2][COUNT];

    __device__ __forceinline__ void load(const ws_few_channels_params &params,
                                         ws_item_iterator item, int warp, float zero) {
        int channel = warp / CONFIG.stride,
            y = item.group * CONFIG.stride + warp % CONFIG.stride - params.y.pad;
        int x = item.strip * WS_STRIP_WIDTH * CONFIG.stride + int(threadIdx.x % WS_WARP_SIZE) -
                params.x.pad;
#pragma unroll
        for (int half = 0; half < 2; half++) {
            int image = 2 * item.image + half;
            unsigned width = image < params.batch && channel < params.channels &&
                                     (unsigned)y < (unsigned)params.y.size
                                 ? params.x.size
                                 : 0;
            const float *source = ws_offset_pointer(
                params.first + x,
                ((image * params.channels + channel) * params.y.size + y) * params.x.size);
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                values[half][i] = ws_load_or_zero(source + i * WS_WARP_SIZE,
                                                  unsigned(x + i * WS_WARP_SIZE) < width, zero);
        }
    }

    __device__ __forceinline__ void store(const ws_few_channels_params &params,
                                          storage_type &storage, int ring_row, int warp,
                                          float &zero) const {
        if (WS_FEW_CHANNELS * CONFIG.stride < WARPS && warp >= WS_FEW_CHANNELS * CONFIG.stride)
            return;
        float max_abs =
            ws_warp_reduce_magnitude(ws_get_max_abs(values[0], ws_get_max_abs(values[1])));
        ws_split_scale scale(max_abs);
        uint32_t *row = storage.get_input_row(params, warp / CONFIG.stride * storage.RING_ROWS +
                                                          ring_row + warp % CONFIG.stride);
        int lane = threadIdx.x % WS_WARP_SIZE;
        row[2 * storage.ROW_WORDS] = __float_as_uint(scale.inverse);
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            uint32_t *word =
                row + (i < COUNT - 1 ? i * WS_WARP_SIZE + lane
                                     : min(i * WS_WARP_SIZE + lane, storage.ROW_WORDS - 1));
            store_halves(values[0][i] * scale.factor, values[1][i] * scale.factor, word,
                         word + storage.ROW_WORDS, zero);
        }
    }
};

// A warp stages the output gradient of every WARPS-th filter.
template <kernel_config CONFIG>
struct gradient_loader {
    static constexpr int COUNT = (CONFIG.filters + WARPS - 1) / WARPS;
    float values[COUNT][4]; // two positions, 32 apart, of two images

    __device__ __forceinline__ void load(const ws_few_channels_params &params,
                                         ws_item_iterator item, int warp, float zero) {
        int lane = threadIdx.x % WS_WARP_SIZE, first_x = item.strip * WS_STRIP_WIDTH;
        int y = item.group + 1 - params.window_groups, filter = blockIdx.y * CONFIG.filters + warp;
        int width = min(params.x.output_size - first_x, WS_STRIP_WIDTH),
            plane_area = params.y.output_size * params.x.output_size;
#pragma unroll
        for (int half = 0; half < 2; half++) {
            int image = 2 * item.image + half;
            int filter_limit = image < params.batch && y >= 0
                                   ? min(params.filters - filter, CONFIG.filters - warp)
                                   : 0;
            const float *source =
                ws_offset_pointer(params.second, (image * params.filters + filter) * plane_area +
                                                     y * params.x.output_size + first_x + lane);
#pragma unroll
            for (int i = 0; i < COUNT; i++, source = ws_offset_pointer(source, WARPS * plane_area))
                for (int j = 0; j < 2; j++)
                    values[i][2 * j + half] = ws_load_or_zero(
                        source + j * WS_WARP_SIZE,
                        i * WARPS < filter_limit && j * WS_WARP_SIZE + lane < width, zero);
        }
    }

    // The lanes of a quad read every second position of a k-step of A.
    __device__ __forceinline__ void store(shared_storage<CONFIG> &storage, int buffer, int warp,
                                          float &zero) const {
        typename shared_storage<CONFIG>::operand gradients = {storage.gradients[buffer]};
        unsigned lane = threadIdx.x % WS_WARP_SIZE,
                 word = lane / 8 * 8 + lane % 2 * 4 + lane % 8 / 2;
        float max_abs[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            max_abs[i] = ws_warp_reduce_magnitude(ws_get_max_abs(values[i]));
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            if (CONFIG.filters % WARPS && i == COUNT - 1 && warp >= CONFIG.filters % WARPS)
                break;
            ws_split_scale scale(max_abs[i]);
            storage.gradient_scales[buffer][i * WARPS + warp] = scale.inverse;
            // Columns that are 2 WARPS apart have the same swizzle.
            uint32_t *high =
                gradients.get_word(i % 2 * WARPS + warp, word) + i / 2 * 2 * WARPS * 32;
            constexpr int MATRIX_WORDS = decltype(gradients)::MATRIX_BYTES / 4;
            for (int j = 0; j < 2; j++)
                store_halves(values[i][2 * j] * scale.factor, values[i][2 * j + 1] * scale.factor,
                             high + j * MATRIX_WORDS, high + (j + 2) * MATRIX_WORDS, zero);
        }
    }
};

// The first of a thread's two rows, 8 apart, in one of its warpgroup's tiles.
WS_DEVICE int get_thread_row(int tile) {
    return tile * WARPS * 16 +
           int(threadIdx.x / WS_WARP_SIZE * 16 + threadIdx.x % WS_WARP_SIZE / 4);
}

// Adds an item whose window starts at `ring_row` to one tile. If registers are short, the low half
// of A is multiplied before the high half is loaded. Returns the larger inverse scale of the
// thread's rows.
template <kernel_config CONFIG>
WS_DEVICE float accumulate_tile(const ws_few_channels_params &params,
                                shared_storage<CONFIG> &storage, int tile, int ring_row, int buffer,
                                float (&sums)[CONFIG.filters / 2]) {
    typename shared_storage<CONFIG>::operand gradients = {storage.gradients[buffer]};
    const uint32_t *sources[2];
    float row_scales[2], partial[CONFIG.filters / 2];
#pragma unroll
    for (int i = 0; i < 2; i++) {
        uchar4 coord = storage.window_coords[get_thread_row(tile) + 8 * i];
        unsigned row = ring_row + coord.y;
        sources[i] = storage.get_input_row(params, coord.x + min(row, row - storage.RING_ROWS));
        row_scales[i] = __uint_as_float(sources[i][2 * storage.ROW_WORDS]);
        sources[i] += coord.z + threadIdx.x % 4 * 2 * CONFIG.stride;
    }
    auto load_half = [&](uint32_t (&a)[STEPS][4], int offset) {
#pragma unroll
        for (int i = 0; i < 4 * STEPS; i++)
            a[i / 4][i % 4] = sources[i % 2][offset + (i / 4 * 8 + i / 2 % 2) * CONFIG.stride];
    };
    constexpr bool HOLDS_BOTH_HALVES = CONFIG.row_tiles * CONFIG.filters <= 96;
    uint32_t low[STEPS][4], high[STEPS][4];
    int warpgroup = ws_get_warp_index() / 4;
    load_half(low, storage.ROW_WORDS);
    if (!HOLDS_BOTH_HALVES) {
        ws_wgmma_fence();
        gradients.issue_wgmma(partial, low, 0, false, false);
        ws_wgmma_commit_group();
        ws_wgmma_wait_group(partial);
    }
    load_half(high, 0);
    if (CONFIG.alternates)
        ws_bar_sync(1 + warpgroup, 2 * WS_WARPGROUP_SIZE);
    ws_wgmma_fence();
    if (HOLDS_BOTH_HALVES)
        gradients.issue_wgmma(partial, low, 0, false, false);
    gradients.issue_wgmma(partial, high, 0, true, true);
    gradients.issue_wgmma(partial, high, 0, false, true);
    ws_wgmma_commit_group();
    if (CONFIG.alternates)
        ws_bar_arrive(warpgroup == WARPGROUPS - 1 ? 1 : 2 + warpgroup, 2 * WS_WARPGROUP_SIZE);
    ws_wgmma_wait_group(partial);
#pragma unroll
    for (int i = 0; i < CONFIG.filters / 2; i++) {
        float2 scales =
            *(const float2 *)&storage.gradient_scales[buffer][i / 4 * 8 + threadIdx.x % 4 * 2];
        sums[i] += partial[i] * (i % 2 ? scales.y : scales.x) * row_scales[i / 2 % 2];
    }
    return fmaxf(row_scales[0], row_scales[1]);
}

#endif

template <kernel_config CONFIG>
static __global__ void __launch_bounds__(THREADS, 1)
    few_channels_backward_filter_kernel(const __grid_constant__ ws_few_channels_params params) {
#if WS_ARCH_SM90A
    auto &storage = *(shared_storage<CONFIG> *)ws_get_swizzle_aligned_memory();
    ws_griddepcontrol_launch_dependents();
    int warp = ws_get_warp_index(), row_count = params.channels * params.y.kernel * params.x.kernel;
    uint32_t full_barrier = ws_cvta_to_shared(&storage.full_barrier),
             empty_barrier = full_barrier + 8;
    if (threadIdx.x < 2)
        ws_mbarrier_init(full_barrier + 8 * threadIdx.x, WARPS);
    if (threadIdx.x < 2 * 64)
        storage.gradient_scales[threadIdx.x / 64][threadIdx.x % 64] = 0;
    if (threadIdx.x < sizeof storage.window_coords / sizeof(uchar4)) {
        int row = min((int)threadIdx.x, row_count - 1), window_row = row / params.x.kernel;
        storage.window_coords[threadIdx.x] =
            make_uchar4(window_row / params.y.kernel * storage.RING_ROWS,
                        window_row % params.y.kernel, row % params.x.kernel, 0);
    }
    __syncthreads();
    if (CONFIG.alternates && warp / 4 == WARPGROUPS - 1)
        ws_bar_arrive(1, 2 * WS_WARPGROUP_SIZE);

    // An iteration multiplies item `index`, and stages the gradient of the next item and the input
    // of the one after it. `ring_row` is where that input goes.
    ws_item_range items(params, blockIdx.x);
    ws_item_iterator loaded_item(params, items.first);
    input_loader<CONFIG> input;
    gradient_loader<CONFIG> gradient = {};
    float sums[CONFIG.row_tiles][CONFIG.filters / 2] = {}, inverse_scale_sum = 0;
#pragma unroll 1
    for (int index = items.first - 2, ring_row = 0, phase = 1, group = loaded_item.group - 2;
         index < items.end; index++, phase ^= 1) {
        auto accumulate = [&](int tile) {
            if (index < items.first_owned || group < params.window_groups - 1)
                return;
            unsigned window_row =
                ring_row + storage.RING_ROWS - (params.window_groups + 1) * CONFIG.stride;
            float row_scale =
                accumulate_tile(params, storage, tile,
                                min(window_row, window_row - storage.RING_ROWS), phase, sums[tile]);
            float2 scales =
                ((const float2 *)storage.gradient_scales[phase])[threadIdx.x % WS_WARP_SIZE];
            inverse_scale_sum += row_scale * ws_warp_reduce_magnitude(fmaxf(scales.x, scales.y));
        };
        ws_mbarrier_wait_parity(full_barrier, phase);
        if (CONFIG.row_tiles == 1)
            input.load(params, loaded_item, warp, params.zero);
        accumulate(0);
        ws_mbarrier_wait_parity(empty_barrier, phase);
        float zero = params.zero;
        gradient.store(storage, phase ^ 1, warp, zero);
        ws_fence_proxy_async();
        ws_mbarrier_arrive_warp(full_barrier);
        if constexpr (CONFIG.row_tiles == 2) {
            input.load(params, loaded_item, warp, zero);
            accumulate(1);
        }
        ws_mbarrier_arrive_warp(empty_barrier);
        input.store(params, storage, ring_row, warp, zero);
        gradient.load(params, loaded_item, warp, zero);
        loaded_item.advance(params);
        group = group + 1 == (int)params.group_count.value ? 0 : group + 1;
        ring_row = ring_row + CONFIG.stride == storage.RING_ROWS ? 0 : ring_row + CONFIG.stride;
    }

    float max_output = 0, *partial_result = params.result + blockIdx.x * params.slice_stride;
#pragma unroll
    for (int tile = 0; tile < CONFIG.row_tiles; tile++)
#pragma unroll
        for (int i = 0; i < CONFIG.filters / 2; i++) {
            int row = get_thread_row(tile) + i / 2 % 2 * 8,
                filter = blockIdx.y * CONFIG.filters + i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2;
            max_output = ws_max_nan(max_output, fabsf(sums[tile][i]));
            ws_store_if(partial_result + (filter * row_count + row), sums[tile][i],
                        row < row_count && filter < params.filters);
        }
    ws_store_block_maxima(params, max_output, inverse_scale_sum);
#endif
}

template <kernel_config CONFIG>
static constexpr ws_few_channels_variant make_variant() {
    constexpr int ROWS = WARPGROUPS * CONFIG.row_tiles * 64;
    return {CONFIG.stride,
            CONFIG.filters,
            CONFIG.max_kernel,
            CONFIG.max_kernel,
            ROWS,
            ROWS * CONFIG.filters * STEPS,
            [](const ws_few_channels_params &params, dim3 grid, cudaStream_t stream) {
                ws_launch_kernel(
                    few_channels_backward_filter_kernel<CONFIG>,
                    {grid, THREADS, WS_SWIZZLE_BYTES + sizeof(shared_storage<CONFIG>), stream},
                    false, params);
            }};
}

const ws_few_channels_variant ws_few_channels_backward_filter[] = {
    make_variant<kernel_config{4, 48, 11, 2, true}>(), make_variant<kernel_config{4, 64, 11, 2}>(),
    make_variant<kernel_config{2, 64, 7, 1}>()};
