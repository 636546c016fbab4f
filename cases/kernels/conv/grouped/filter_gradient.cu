// The grouped kernel for backward-filter. Each range of bands and images is a split-K slice.
#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/conv/grouped/tile.cuh"

#include <array>
#include <utility>

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

// A chunk of dw. The group is relative to the tile, and the channel and the filter to the group.
struct gradient_task {
    int group, channel, first_filter, first_strip_tap, first_cross_tap;
};

template <ws_grouped_variant VARIANT>
WS_DEVICE gradient_task get_task(const ws_grouped_plan &plan, int block_task) {
    auto [flat_chunk, filter_block] =
        ws_fast_divmod(blockIdx.z * plan.block_tasks + block_task, plan.filter_blocks);
    auto [flat_cross_chunk, strip_chunk] = ws_fast_divmod(flat_chunk, plan.strip_chunks);
    auto [plane, cross_chunk] = ws_fast_divmod(flat_cross_chunk, plan.cross_chunks);
    auto [group, channel] = ws_fast_divmod(plane, plan.weight_extents[2]);
    return {group, channel, filter_block * VARIANT.filters, strip_chunk * VARIANT.get_tap_count(),
            cross_chunk * VARIANT.cross_taps};
}

// Adds the terms of a thread's strip in any image to sums[cross tap][strip tap][filter].
template <ws_grouped_variant VARIANT>
struct strip_accumulator {
    static constexpr int STRIP_TAPS = VARIANT.get_tap_count(), CROSS_TAPS = VARIANT.cross_taps,
                         FILTERS = VARIANT.filters, INPUTS = VARIANT.get_input_count();
    const ws_grouped_thread &thread;
    unsigned strip_offsets[INPUTS], cross_offsets[CROSS_TAPS], dy_offset;
    int output_count = 0; // inside the tile

    __device__ __forceinline__ strip_accumulator(const ws_grouped_thread &thread,
                                                 const ws_tensor_tile &x, const ws_tensor_tile &dy)
        : thread(thread) {
        const ws_grouped_plan &plan = thread.plan;
        gradient_task task = get_task<VARIANT>(plan, thread.block_task);
        ws_strip strip = ws_get_strip(thread, dy);
        auto get_inputs = [&](bool is_along_strip, const ws_tap_map &map, int output, int tap,
                              int step) {
            return x.get_sequence(plan, is_along_strip,
                                  output * map.scale + map.offset + tap * map.dilation, step);
        };
        ws_offset_sequence along = get_inputs(true, plan.strip, strip.start, task.first_strip_tap,
                                              plan.input_step),
                           cross = get_inputs(false, plan.cross, strip.cross, task.first_cross_tap,
                                              plan.cross.dilation);
#pragma unroll
        for (int i = 0; i < INPUTS; i++)
            strip_offsets[i] = ws_pin_register(along.get_offset(i));
#pragma unroll
        for (int s = 0; s < CROSS_TAPS; s++)
            cross_offsets[s] = ws_pin_register(
                cross.get_offset(s) +
                (task.group * plan.input.group_planes + task.channel) * plan.input.plane_pitch);
        ws_offset_sequence outputs = dy.get_sequence(plan, true, strip.start,
                                                     (int)plan.output_step.value),
                           cross_output = dy.get_sequence(plan, false, strip.cross, 0);
        dy_offset = ws_pin_register(outputs.start + cross_output.start +
                                    (task.group * plan.output.group_planes + task.first_filter) *
                                        plan.output.plane_pitch);
#pragma unroll
        for (int i = 0; i < WS_STRIP_LENGTH; i++)
            output_count += outputs.is_inside(i);
        bool is_active = thread.block_task < plan.block_tasks && task.group < thread.group_count &&
                         cross_output.is_inside(0);
        output_count = (int)ws_pin_register(is_active ? output_count : 0);
    }

    // Outputs beyond the tile are skipped, since 0 times a non-finite pixel would be NaN.
    __device__ __forceinline__ void add_image(unsigned x_address, unsigned dy_address,
                                              float (&sums)[VARIANT.get_weight_count()]) const {
        const ws_grouped_plan &plan = thread.plan;
        if (!output_count)
            return;
        dy_address += dy_offset;
        // Each output loads the inputs that its window adds to that of the previous one.
        float inputs[INPUTS][CROSS_TAPS];
#pragma unroll
        for (int i = 0; i < WS_STRIP_LENGTH;
             i++, dy_address += plan.output_step.value * plan.output.strip_pitch) {
            int window_start = i * VARIANT.scale;
#pragma unroll
            for (int r = i ? STRIP_TAPS - VARIANT.scale : 0; r < STRIP_TAPS; r++)
                for (int s = 0; s < CROSS_TAPS; s++)
                    inputs[window_start + r][s] = thread.load_padded(
                        strip_offsets[window_start + r], x_address + cross_offsets[s]);
#pragma unroll
            for (int j = 0; j < FILTERS; j++) {
                bool is_inside = i == 0 || i < output_count;
                float gradient =
                    is_inside ? ws_load_shared(dy_address + j * plan.output.plane_pitch) : 0;
#pragma unroll
                for (int tap = 0; tap < CROSS_TAPS * STRIP_TAPS; tap++) {
                    float &sum = sums[tap * FILTERS + j];
                    float input = inputs[window_start + tap % STRIP_TAPS][tap / STRIP_TAPS];
                    sum = is_inside ? fmaf(gradient, input, sum) : sum;
                }
            }
        }
    }
};

// Adds up the threads' sums, which are at shared[index of the sum][thread], and stores them.
template <ws_grouped_variant VARIANT>
WS_DEVICE void store_totals(const ws_grouped_thread &thread, const float *shared, float *dw) {
    constexpr int SUM_COUNT = VARIANT.get_weight_count();
    const ws_grouped_plan &plan = thread.plan;
    int strip_count = int(plan.strips_x.value * plan.strips_y.value),
        sum_threads = 1 << plan.log_sum_threads;
    int lane = (int)threadIdx.x & (sum_threads - 1);
#pragma unroll 1
    for (int begin = 0; begin < plan.block_tasks * SUM_COUNT;
         begin += (int)blockDim.x >> plan.log_sum_threads) {
        int index = begin + int(threadIdx.x >> plan.log_sum_threads),
            block_task = index / SUM_COUNT, i = index % SUM_COUNT;
        const float *terms = shared + i * (blockDim.x + 1) + block_task * strip_count;
        float total = 0;
#pragma unroll 1
        for (int team = 0; team < plan.team_count && block_task < plan.block_tasks;
             team++, terms += plan.team_threads.value)
#pragma unroll 1
            for (int strip = lane; strip < strip_count; strip += sum_threads)
                total += terms[strip];
#pragma unroll 1
        for (int distance = sum_threads / 2; distance; distance /= 2)
            total += __shfl_xor_sync(WS_FULL_MASK, total, distance);

        gradient_task task = get_task<VARIANT>(plan, block_task);
        int r = task.first_strip_tap + i / VARIANT.filters % VARIANT.get_tap_count(),
            s = task.first_cross_tap + i / VARIANT.filters / VARIANT.get_tap_count();
        int64_t filter = int64_t{thread.first_group + task.group} * plan.output.group_planes +
                         task.first_filter + i % VARIANT.filters;
        int tap = plan.is_strip_vertical ? r * plan.cross.kernel + s : s * plan.strip.kernel + r;
        if (lane == 0 && block_task < plan.block_tasks && task.group < thread.group_count &&
            r < plan.strip.kernel && s < plan.cross.kernel)
            dw[(filter * plan.input.group_planes + task.channel) *
                   (plan.strip.kernel * plan.cross.kernel) +
               tap] = total;
    }
}

template <ws_grouped_variant VARIANT>
static __global__ void __launch_bounds__(WS_GROUPED_MAX_THREADS, VARIANT.get_min_blocks())
    grouped_filter_gradient_kernel(const __grid_constant__ ws_grouped_plan plan, const float *x,
                                   const float *dy, float *dw) {
    extern __shared__ __align__(32) float shared[];
    ws_griddepcontrol_launch_dependents();
    ws_grouped_thread thread(plan, shared, WS_STRIP_LENGTH);
    float sums[VARIANT.get_weight_count()] = {};
#pragma unroll 1
    for (int band = thread.first_band; band < thread.end_band; band++) {
        ws_tensor_tile x_tile(thread, plan.input, x, band), dy_tile(thread, plan.output, dy, band);
        thread.run_pipeline(
            [&](int image, int count, int stage_offset) {
                x_tile.start_load(image, count, stage_offset);
                dy_tile.start_load(image, count, stage_offset);
            },
            [&] {
                return [&, accumulator = strip_accumulator<VARIANT>(thread, x_tile, dy_tile)](
                           int image, int slot, int stage_offset) {
                    accumulator.add_image(x_tile.get_shared_address(image, slot) + stage_offset,
                                          dy_tile.get_shared_address(image, slot) + stage_offset,
                                          sums);
                };
            },
            [](int, int) {});
    }
#pragma unroll
    for (int i = 0; i < VARIANT.get_weight_count(); i++)
        shared[i * (blockDim.x + 1) + threadIdx.x] = sums[i];
    __syncthreads();
    int slice = int(blockIdx.y * plan.band_slices.value) +
                ws_fast_divmod(blockIdx.x, plan.band_slices).remainder;
    store_totals<VARIANT>(thread, shared, dw + slice * plan.split_k.slice_stride);
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

template <size_t... INDICES>
static auto get_kernel(int variant_index, std::index_sequence<INDICES...>) {
    return std::array{
        grouped_filter_gradient_kernel<WS_FILTER_GRADIENT_VARIANTS[INDICES]>...}[variant_index];
}

void ws_enqueue_grouped_filter_gradient(const ws_grouped_plan &plan, ws_conv_tensors tensors,
                                        cudaStream_t stream) {
    ws_launch_kernel(
        get_kernel(plan.variant_index,
                   std::make_index_sequence<std::size(WS_FILTER_GRADIENT_VARIANTS)>()),
        {plan.grid, (unsigned)plan.thread_count, plan.zero_offset + sizeof(float), stream}, false,
        plan, tensors.first, tensors.second,
        plan.split_k.partials ? plan.split_k.partials : tensors.result);
    ws_split_k_enqueue_reduction(&plan.split_k, tensors.result, stream);
}
