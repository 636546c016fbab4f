// Offers the tilings of the grouped kernels to the tuner.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/conv/grouped/tiling.cuh"

#include <algorithm>
#include <iterator>
#include <math.h>
#include <stdio.h>
#include <string.h>

// If a group has more channels and more filters than this, a GEMM is faster.
constexpr int MAX_GROUP_PLANES = 32;
constexpr int BANK_COUNT = 32, FMAS_PER_SHARED_LOAD = 4; // the ratio of an SM's two peak rates

// The most lanes of the first warp whose strips start at different words of one bank.
static int count_bank_conflicts(const ws_grouped_plan &plan, ws_grouped_variant variant) {
    int bank_loads[BANK_COUNT] = {}, step = (int)plan.output_step.value;
    int strips_x = (int)plan.strips_x.value, strips_y = (int)plan.strips_y.value;
    auto get_input = [&](int index, bool is_along_strip) {
        int output = is_along_strip
                         ? index / step * step * variant.get_output_count() + index % step
                         : index;
        return output * plan.strip.scale / (int)plan.strip.divisor.value;
    };
    int task_words = plan.filter_blocks.value > 1
                         ? 0 // adjacent tasks have the same input
                         : plan.input.plane_pitch / (int)sizeof(float) *
                               (plan.pass == WS_BACKWARD_FILTER ? 1 : plan.input.group_planes);
    int words[WS_WARP_SIZE];
    for (int lane = 0; lane < WS_WARP_SIZE; lane++) {
        words[lane] =
            get_input(lane % strips_x, !plan.is_strip_vertical) +
            get_input(lane / strips_x % strips_y, plan.is_strip_vertical) * plan.input.width +
            lane / strips_x / strips_y * task_words;
        bank_loads[words[lane] % BANK_COUNT] += !std::count(words, words + lane, words[lane]);
    }
    return std::ranges::max(bank_loads);
}

// The issue slots of one strip in one image: its instructions, or the equivalent of its accesses to
// shared memory. A padded load has two instructions, and so has an output.
static double count_strip_slots(const ws_grouped_plan &plan, ws_grouped_variant variant) {
    constexpr double LOOP_INSTRUCTIONS = 20;
    double taps = variant.get_tap_count(), step_count = variant.cross_taps, step_loads = 0;
    if (!variant.cross_taps) {
        step_count = plan.input.group_planes * ceil(1.0 * plan.cross.kernel / plan.cross.tap_step) *
                     (variant.strip_taps ? 1 : ceil(1.0 * plan.strip.kernel / plan.strip.tap_step));
        step_loads = taps * ceil(variant.filters / 4.0);
    }
    double accesses =
        step_count * variant.get_input_count() + variant.get_output_count() * variant.filters;
    double instructions =
        2 * accesses +
        step_count * (WS_STRIP_LENGTH * taps * variant.filters + step_loads +
                      (variant.cross_taps ? 0 : LOOP_INSTRUCTIONS / sqrt(plan.input.group_planes)));
    return hypot(instructions,
                 FMAS_PER_SHARED_LOAD *
                     (accesses * count_bank_conflicts(plan, variant) + step_count * step_loads));
}

static int get_blocks_per_sm(const ws_device_model &device, const ws_grouped_plan &plan,
                             ws_grouped_variant variant) {
    return ws_estimate_blocks_per_sm(&device, plan.thread_count,
                                     65536 / WS_GROUPED_MAX_THREADS / variant.get_min_blocks(),
                                     plan.zero_offset);
}

static double estimate_ns(const ws_candidate_list *list, const ws_grouped_plan &plan,
                          ws_grouped_variant variant) {
    // Of a thread: for its coordinates, for an image besides its strip, and to copy a float or a
    // weight.
    constexpr double BAND_INSTRUCTIONS = 400, IMAGE_INSTRUCTIONS = 50, FLOAT_INSTRUCTIONS = 2,
                     WEIGHT_INSTRUCTIONS = 50;
    constexpr double SUM_INSTRUCTIONS = 40; // per sum of a thread, to add up backward-filter's
    double block_images = fmin(plan.block_images, plan.batch),
           image_bytes = plan.input.image_pitch + plan.output.image_pitch;
    double weight_bytes = variant.cross_taps ? 0
                                             : 1.0 * plan.weight_plane_pitch *
                                                   plan.input.group_planes * plan.tile_groups;
    double block_count = 1.0 * plan.grid.x * plan.grid.y * plan.grid.z;
    ws_kernel_work work = {
        .memory_bytes = plan.batch * (1.0 * plan.input.image_stride + plan.output.image_stride),
        .load_bytes = block_count * (plan.block_bands * block_images * image_bytes + weight_bytes),
        .block_count = block_count,
        .blocks_per_sm = get_blocks_per_sm(list->device, plan, variant),
        .serial_loads =
            plan.block_bands * (1 + ceil(block_images / plan.team_count / plan.stage_images))};
    double image_slots = IMAGE_INSTRUCTIONS + count_strip_slots(plan, variant) +
                         FLOAT_INSTRUCTIONS * image_bytes / sizeof(float) / plan.team_threads.value;
    double sum_count = plan.pass == WS_BACKWARD_FILTER ? variant.get_weight_count() : 0;
    ws_add_instructions(
        &work, plan.thread_count,
        SUM_INSTRUCTIONS * sum_count +
            WEIGHT_INSTRUCTIONS * weight_bytes / sizeof(float) / plan.thread_count +
            plan.block_bands *
                (BAND_INSTRUCTIONS + ceil(block_images / plan.team_count) * image_slots));
    return ws_estimate_ns(list, work) +
           (plan.pass == WS_BACKWARD_FILTER
                ? ws_split_k_estimate_ns(list, plan.split_k.slice_count, plan.split_k.output_count)
                : 0);
}

// Offers one family's candidates, except those far slower than its best so far.
struct tiling_search {
    // Beyond this ratio of estimates, the tuner's budget would not reach a candidate.
    static constexpr double MAX_ESTIMATE_RATIO = 2;
    ws_candidate_list *list;
    ws_layer layer;
    ws_pass pass;
    double min_estimate_ns = INFINITY;

    void offer(ws_grouped_tiling tiling) {
        ws_grouped_plan plan;
        if (!ws_make_grouped_plan(layer, pass, tiling, list->device.max_shared_bytes, &plan))
            return;
        ws_grouped_variant variant = ws_get_grouped_variant(pass, tiling.variant_index);
        ws_candidate candidate = {.estimate_ns = estimate_ns(list, plan, variant)};
        min_estimate_ns = fmin(min_estimate_ns, candidate.estimate_ns);
        if (candidate.estimate_ns > MAX_ESTIMATE_RATIO * min_estimate_ns)
            return;
        memcpy(candidate.parameters, &tiling, sizeof tiling);
        ws_offer_candidate(list, candidate, "grouped:%c%dx%dx%d-t%dx%u-i%d-b%ux%u",
                           plan.is_strip_vertical ? 'v' : 'h', variant.strip_taps,
                           variant.cross_taps, variant.filters, plan.team_count,
                           plan.team_threads.value, plan.stage_images, plan.grid.x, plan.grid.y);
    }

    void offer_grids(ws_grouped_tiling tiling) {
        ws_grouped_plan plan;
        if (!ws_make_grouped_plan(layer, pass, tiling, list->device.max_shared_bytes, &plan))
            return;
        int sm_count = list->device.sm_count;
        int wave_blocks =
            sm_count * get_blocks_per_sm(list->device, plan,
                                         ws_get_grouped_variant(pass, tiling.variant_index));
        // With few enough groups per block, backward-filter fills the GPU without split-K.
        for (int blocks_per_sm = 1; blocks_per_sm <= 4 && pass == WS_BACKWARD_FILTER;
             blocks_per_sm++) {
            tiling.max_tile_groups =
                ws_ceil_div_int(plan.group_count, int64_t{blocks_per_sm} * sm_count);
            offer(tiling);
        }
        tiling.max_tile_groups = INT32_MAX;
        for (int half_waves : {1, 2, 4, 8, 24}) {
            tiling.max_block_count = half_waves * wave_blocks / 2;
            offer(tiling);
        }
    }
};

static void offer_candidates(ws_candidate_list *list, ws_layer layer, ws_pass pass) {
    if (std::min(layer.channels, layer.filters) > MAX_GROUP_PLANES * ws_get_group_count(layer))
        return;
    tiling_search search = {list, layer, pass};
    int variant_count = int(pass == WS_BACKWARD_FILTER ? std::size(WS_FILTER_GRADIENT_VARIANTS)
                                                       : std::size(WS_CORRELATION_VARIANTS));
    for (int variant_index = 0; variant_index < variant_count; variant_index++)
        for (int is_vertical : {0, 1})
            for (int max_threads : {256, 128, 64})
                for (int stage_images : {2, 4, 1})
                    search.offer_grids(
                        {variant_index, is_vertical, max_threads, stage_images, INT32_MAX, 1});
}

static bool create_plan(ws_kernel_context context, ws_conv_plan *conv_plan,
                        const ws_candidate *candidate) {
    auto *plan =
        (ws_grouped_plan *)(conv_plan->state = ws_allocate_host(context, sizeof(ws_grouped_plan)));
    if (!plan)
        return false;
    auto tiling = ws_get_parameters<ws_grouped_tiling>(candidate);
    ws_make_grouped_plan(conv_plan->layer, conv_plan->pass, tiling,
                         ws_get_device_model().max_shared_bytes, plan);
    conv_plan->arithmetic = {WS_OP_CLASS_SIMT, ws_count_unpadded_flops(conv_plan->layer)};
    snprintf(conv_plan->variant, sizeof conv_plan->variant, "direct FP32 in shared memory, %s",
             candidate->name);
    return conv_plan->pass != WS_BACKWARD_FILTER ||
           ws_split_k_create_plan(context, plan->split_k.slice_count, plan->split_k.output_count,
                                  &plan->split_k);
}

static void enqueue_pass(ws_kernel_context context, const ws_conv_plan *conv_plan,
                         ws_conv_tensors tensors) {
    auto enqueue = conv_plan->pass == WS_BACKWARD_FILTER ? ws_enqueue_grouped_filter_gradient
                                                         : ws_enqueue_grouped_correlation;
    enqueue(*(const ws_grouped_plan *)conv_plan->state, tensors, context.stream);
}

const ws_conv_kernel ws_grouped_kernel = {offer_candidates, create_plan, enqueue_pass};
