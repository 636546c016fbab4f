// The grouped kernel for forward and backward-data.
#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/vector.cuh"
#include "cases/kernels/conv/grouped/tile.cuh"

#include <array>
#include <utility>

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

// Copies the tile's weights to the start of shared memory, in the order
// [group][input plane][cross tap][filter block][strip tap][FILTERS].
template <int FILTERS>
WS_DEVICE void start_weight_load(const ws_grouped_thread &thread, const float *weights,
                                 float *shared) {
    const ws_grouped_plan &plan = thread.plan;
    int input_planes = plan.input.group_planes;
    int group_weights =
        input_planes * plan.output.group_planes * plan.strip.kernel * plan.cross.kernel;
    weights += int64_t{thread.first_group} * group_weights;
#pragma unroll 1
    for (int i = (int)threadIdx.x; i < thread.group_count * group_weights; i += (int)blockDim.x) {
        auto [flat_row, column] = ws_fast_divmod(i, plan.weight_extents[0]);
        auto [plane, row] = ws_fast_divmod(flat_row, plan.weight_extents[1]);
        auto [flat_filter, channel] = ws_fast_divmod(plane, plan.weight_extents[2]);
        auto [group, filter] = ws_fast_divmod(flat_filter, plan.weight_extents[3]);
        int strip_tap = plan.is_strip_vertical ? row : column,
            cross_tap = plan.is_strip_vertical ? column : row;
        unsigned input_plane = channel, output_plane = filter;
        if (plan.pass == WS_BACKWARD_DATA) {
            strip_tap = plan.strip.kernel - 1 - strip_tap;
            cross_tap = plan.cross.kernel - 1 - cross_tap;
            input_plane = filter, output_plane = channel;
        }
        unsigned block = ((group * input_planes + input_plane) * plan.cross.kernel + cross_tap) *
                             plan.filter_blocks.value +
                         output_plane / FILTERS;
        ws_cp_async_zfill<sizeof(float), false>(
            shared + (block * plan.strip.kernel + strip_tap) * FILTERS + output_plane % FILTERS,
            weights + i, sizeof(float));
    }
}

struct tap_input {
    int tap, input;
};

// The first tap that meets an input for `output`, and that input; map.kernel if there is none.
template <bool MAY_DIVIDE>
WS_DEVICE tap_input find_first_tap(const ws_tap_map &map, int output) {
    int numerator = output * map.scale + map.offset;
    if (!MAY_DIVIDE)
        return {0, numerator};
    constexpr int BIAS = 1 << 16; // makes the dividend positive
#pragma unroll 1
    for (int tap = 0; tap < map.kernel; tap++, numerator += map.dilation) {
        auto [quotient, remainder] =
            ws_fast_divmod(numerator + BIAS * map.divisor.value, map.divisor);
        if (!remainder)
            return {tap, quotient - BIAS};
    }
    return {map.kernel, 0};
}

// Computes a thread's strip in any image.
template <ws_grouped_variant VARIANT>
struct strip_correlator {
    static constexpr int OUTPUTS = VARIANT.get_output_count(), INPUTS = VARIANT.get_input_count(),
                         FILTERS = VARIANT.filters;
    using weight_vector = ws_float_vector<FILTERS>;
    using accumulators = float[OUTPUTS][FILTERS];
    const ws_grouped_thread &thread;
    const ws_grouped_plan &plan;
    ws_offset_sequence strip_inputs, cross_inputs;
    unsigned strip_offsets[INPUTS]; // of `strip_inputs`, unless VARIANT.strip_taps is 0
    int first_strip_tap = 0, first_cross_tap;
    unsigned input_offset, weight_address, output_offset, output_mask = 0;
    // With VARIANT.cross_taps, these replace the loops' state.
    static constexpr int CROSS_TAPS = VARIANT.cross_taps ? VARIANT.cross_taps : 1;
    unsigned cross_offsets[CROSS_TAPS];
    weight_vector cross_weights[CROSS_TAPS][VARIANT.get_tap_count()];

    __device__ __forceinline__ strip_correlator(const ws_grouped_thread &thread,
                                                const ws_tensor_tile &input,
                                                const ws_tensor_tile &output, const float *weights)
        : thread(thread), plan(thread.plan) {
        ws_strip strip = ws_get_strip(thread, output);
        tap_input cross = find_first_tap < !VARIANT.strip_taps ||
                          (VARIANT.divisor > 1) > (plan.cross, strip.cross);
        tap_input along = {
            0, (strip.start * VARIANT.scale + plan.strip.offset - VARIANT.get_remainder()) /
                   VARIANT.divisor};
        if (!VARIANT.strip_taps)
            along = find_first_tap<true>(plan.strip, strip.start);
        first_strip_tap = along.tap, first_cross_tap = cross.tap;
        strip_inputs = input.get_sequence(plan, true, along.input, plan.input_step);
        cross_inputs = input.get_sequence(plan, false, cross.input, plan.cross.input_step);
#pragma unroll
        for (int i = 0; i < INPUTS; i++)
            strip_offsets[i] = VARIANT.strip_taps ? ws_pin_register(strip_inputs.get_offset(i)) : 0;

        auto [group, filter_block] = ws_fast_divmod(thread.block_task, plan.filter_blocks);
        int first_plane = group * plan.input.group_planes;
        input_offset = ws_pin_register(first_plane * plan.input.plane_pitch);
        weight_address =
            ws_pin_register(thread.shared_base + first_plane * plan.weight_plane_pitch +
                            filter_block * plan.strip.kernel * (int)sizeof(weight_vector));
        ws_offset_sequence outputs = output.get_sequence(plan, true, strip.start,
                                                         (int)plan.output_step.value),
                           cross_output = output.get_sequence(plan, false, strip.cross, 0);
        output_offset = ws_pin_register(outputs.start + cross_output.start +
                                        thread.block_task * FILTERS * plan.output.plane_pitch);
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++)
            output_mask |= outputs.is_inside(i) << i;
        output_mask = ws_pin_register(
            group < thread.group_count && cross_output.is_inside(0) ? output_mask : 0);
        if constexpr (VARIANT.cross_taps)
            load_weights(weights);
    }

    // A tap beyond the kernel gets a weight of 0 and reads only padding.
    __device__ __forceinline__ void load_weights(const float *weights) {
        int cross_kernel = plan.cross.kernel, area = VARIANT.strip_taps * cross_kernel;
        weights +=
            (int64_t{thread.first_group} * plan.output.group_planes + thread.block_task) * area;
#pragma unroll
        for (int s = 0; s < CROSS_TAPS; s++) {
            int tap = first_cross_tap + s * plan.cross.tap_step;
            bool is_used = tap < cross_kernel && output_mask;
            cross_offsets[s] = ws_pin_register(is_used ? input_offset + cross_inputs.get_offset(s)
                                                       : WS_PADDING_OFFSET);
#pragma unroll
            for (int r = 0; r < VARIANT.strip_taps; r++) {
                int index =
                    plan.is_strip_vertical ? r * cross_kernel + tap : tap * VARIANT.strip_taps + r;
                cross_weights[s][r] = {
                    is_used ? weights[plan.pass == WS_FORWARD ? index : area - 1 - index] : 0};
            }
        }
    }

    // Adds the terms of VARIANT.get_tap_count() taps along the strip, for one input plane and one
    // tap across it.
    template <typename GetWeight>
    __device__ __forceinline__ void add_taps(const unsigned (&offsets)[INPUTS], unsigned address,
                                             GetWeight get_weight, accumulators &sums) const {
        float inputs[INPUTS];
#pragma unroll
        for (int i = 0; i < INPUTS; i++)
            inputs[i] = thread.load_padded(offsets[i], address);
#pragma unroll
        for (int tap = 0; tap < VARIANT.get_tap_count(); tap++) {
            weight_vector weight = get_weight(tap);
#pragma unroll
            for (int i = 0; i < OUTPUTS; i++)
                if (int numerator = VARIANT.get_remainder() + i * VARIANT.scale + tap;
                    numerator % VARIANT.divisor == 0)
                    for (int j = 0; j < FILTERS; j++)
                        sums[i][j] += inputs[numerator / VARIANT.divisor] * weight.data[j];
        }
    }

    // The same for all taps across the strip and all input planes of the group.
    __device__ __forceinline__ void add_planes(const unsigned (&offsets)[INPUTS],
                                               unsigned group_address, unsigned weights,
                                               accumulators &sums) const {
        ws_offset_sequence cross = cross_inputs;
        constexpr bool HAS_EVERY_TAP = VARIANT.strip_taps && VARIANT.divisor == 1;
#pragma unroll 1
        for (int tap = first_cross_tap; tap < plan.cross.kernel;
             tap += HAS_EVERY_TAP ? 1 : plan.cross.tap_step, cross.start += cross.step) {
            unsigned address = group_address + cross.get_offset(0),
                     plane_weights = weights + tap * plan.weight_tap_pitch;
            int remaining_planes = plan.input.group_planes;
#pragma unroll 1
            do {
                add_taps(
                    offsets, address,
                    [&](int strip_tap) {
                        return ws_load_shared<weight_vector>(
                            plane_weights + strip_tap * (int)sizeof(weight_vector));
                    },
                    sums);
                address += plan.input.plane_pitch, plane_weights += plan.weight_plane_pitch;
            } while (--remaining_planes);
        }
    }

    __device__ __forceinline__ void compute(unsigned input_address, unsigned output_address) const {
        if (!output_mask)
            return;
        accumulators sums = {};
        if constexpr (VARIANT.cross_taps) {
#pragma unroll
            for (int s = 0; s < CROSS_TAPS; s++)
                add_taps(
                    strip_offsets, input_address + cross_offsets[s],
                    [&](int tap) { return cross_weights[s][tap]; }, sums);
        } else if constexpr (VARIANT.strip_taps) {
            add_planes(strip_offsets, input_address + input_offset, weight_address, sums);
        } else {
            ws_offset_sequence along = strip_inputs;
#pragma unroll 1
            for (int tap = first_strip_tap; tap < plan.strip.kernel; tap += plan.strip.tap_step,
                     along.start += plan.strip.input_step * plan.input.strip_pitch) {
                unsigned offsets[INPUTS];
#pragma unroll
                for (int i = 0; i < INPUTS; i++)
                    offsets[i] = along.get_offset(i);
                add_planes(offsets, input_address + input_offset,
                           weight_address + tap * (int)sizeof(weight_vector), sums);
            }
        }
        output_address += output_offset;
#pragma unroll
        for (int i = 0; i < OUTPUTS;
             i++, output_address += plan.output_step.value * plan.output.strip_pitch)
#pragma unroll
            for (int j = 0; j < FILTERS; j++)
                if (output_mask >> i & 1)
                    ws_store_shared(output_address + j * plan.output.plane_pitch, sums[i][j]);
    }
};

template <ws_grouped_variant VARIANT>
static __global__ void __launch_bounds__(WS_GROUPED_MAX_THREADS, VARIANT.get_min_blocks())
    grouped_correlation_kernel(const __grid_constant__ ws_grouped_plan plan, const float *inputs,
                               const float *weights, float *outputs) {
    extern __shared__ __align__(32) float shared[];
    ws_grouped_thread thread(plan, shared, VARIANT.get_output_count());
    if constexpr (!VARIANT.cross_taps)
        start_weight_load<VARIANT.filters>(thread, weights, shared);
#pragma unroll 1
    for (int band = thread.first_band; band < thread.end_band; band++) {
        ws_tensor_tile input(thread, plan.input, inputs, band),
            output(thread, plan.output, outputs, band);
        thread.run_pipeline(
            [&](int image, int count, int stage_offset) {
                input.start_load(image, count, stage_offset);
            },
            [&] {
                return [&, correlator = strip_correlator<VARIANT>(thread, input, output, weights)](
                           int image, int slot, int stage_offset) {
                    correlator.compute(input.get_shared_address(image, slot) + stage_offset,
                                       output.get_shared_address(image, slot));
                };
            },
            [&](int image, int count) { output.store(image, count); });
    }
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

template <size_t... INDICES>
static auto get_kernel(int variant_index, std::index_sequence<INDICES...>) {
    return std::array{
        grouped_correlation_kernel<WS_CORRELATION_VARIANTS[INDICES]>...}[variant_index];
}

void ws_enqueue_grouped_correlation(const ws_grouped_plan &plan, ws_conv_tensors tensors,
                                    cudaStream_t stream) {
    ws_launch_kernel(
        get_kernel(plan.variant_index,
                   std::make_index_sequence<std::size(WS_CORRELATION_VARIANTS)>()),
        {plan.grid, (unsigned)plan.thread_count, plan.zero_offset + sizeof(float), stream}, false,
        plan, tensors.first, tensors.second, tensors.result);
}
