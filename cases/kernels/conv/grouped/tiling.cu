#include "cases/kernels/conv/grouped/tiling.cuh"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/conv/phases.h"

#include <algorithm>
#include <bit>

// With these limits, the byte offset of a pixel outside a tile does not overflow.
constexpr int64_t MAX_WIDTH = 1 << 14, MAX_REACH = 1 << 12, MAX_IMAGE_FLOATS = 1 << 28;
// Bounds the rounding error: the terms of one running sum.
constexpr int64_t MAX_SEQUENTIAL_TERMS = 4096;
constexpr int64_t MAX_PARTIAL_FLOATS = 1 << 22, MAX_GRID_YZ = 65535;
constexpr int64_t MIN_SEGMENT_THREADS = 8; // a cache line; the unaligned ends need 6
// Fewer threads copy a short segment, which amortizes each one's address computations.
constexpr int64_t MIN_SEGMENT_THREAD_BYTES = 128;
constexpr int FLOAT_BYTES = sizeof(float);

// The smallest multiple of `granularity` that divides `count` into as few parts as `max_size` does.
static int64_t get_balanced_size(int64_t count, int64_t max_size, int64_t granularity = 1) {
    max_size = std::max(max_size / granularity, int64_t{1}) * granularity;
    return ws_round_up(ws_ceil_div(count, ws_ceil_div(count, max_size)), granularity);
}

static ws_tap_map make_tap_map(ws_layer_axis axis, ws_pass pass) {
    int kernel = (int)axis.kernel, dilation = (int)axis.dilation;
    if (pass != WS_BACKWARD_DATA)
        return {kernel, (int)axis.stride, (int)-axis.pad, dilation, ws_make_fast_divisor(1),
                1,      dilation};
    ws_phases phases = ws_get_phases(axis);
    return {kernel,
            1,
            int(axis.pad + 1 - ws_get_window_size(axis)),
            dilation,
            ws_make_fast_divisor(axis.stride),
            (int)phases.count,
            (int)phases.coarse_dilation};
}

// Sets the spacing of a strip's outputs and inputs. Returns false if `variant` does not apply.
static bool configure_strip(ws_grouped_plan *plan, ws_grouped_variant variant) {
    const ws_tap_map &map = plan->strip;
    int divisor = (int)map.divisor.value;
    if (plan->pass != WS_BACKWARD_FILTER && variant.cross_taps &&
        (plan->input.group_planes > 1 ||
         ws_ceil_div(plan->cross.kernel, plan->cross.tap_step) > variant.cross_taps))
        return false;
    if (!variant.strip_taps) {
        plan->output_step = map.divisor;
        plan->input_step = map.scale;
        return true;
    }
    plan->input_step = map.kernel > 1 ? map.dilation : 1;
    plan->output_step = ws_make_fast_divisor(plan->input_step);
    plan->strip_shift = (map.offset - variant.get_remainder()) % divisor != 0;
    return variant.scale == map.scale && variant.divisor == divisor &&
           (plan->pass == WS_BACKWARD_FILTER || variant.strip_taps == map.kernel) &&
           (plan->input_step == 1 || map.scale * divisor == 1);
}

// The layout of whole planes.
static ws_tile_layout make_layout(int64_t plane_count, int64_t group_count, int64_t height,
                                  int64_t width, bool is_strip_vertical) {
    int row_bytes = (int)width * FLOAT_BYTES;
    return {.height = (int)height,
            .width = (int)width,
            .group_planes = int(plane_count / group_count),
            .plane_stride = int(height * row_bytes),
            .image_stride = int(plane_count * height * row_bytes),
            .band_rows = (int)height,
            .strip_pitch = is_strip_vertical ? row_bytes : FLOAT_BYTES,
            .cross_pitch = is_strip_vertical ? FLOAT_BYTES : row_bytes};
}

// Divides the planes into bands of at most `max_strips` strips, if a band can be that small.
static void configure_bands(ws_grouped_plan *plan, ws_grouped_variant variant, int64_t max_strips) {
    ws_tile_layout &input = plan->input, &output = plan->output;
    const ws_tap_map &map = plan->is_strip_vertical ? plan->strip : plan->cross;
    int64_t step = plan->output_step.value, strip_extent = variant.get_output_count() * step,
            divisor = map.divisor.value;
    auto count_strips = [&](int64_t size, bool is_along_strip) {
        return is_along_strip ? step * ws_ceil_div(size + plan->strip_shift, strip_extent) : size;
    };
    int64_t strips_x = count_strips(output.width, !plan->is_strip_vertical),
            max_strips_y = max_strips / strips_x;
    int64_t rows = output.height;
    if (count_strips(rows, plan->is_strip_vertical) > max_strips_y)
        rows =
            plan->is_strip_vertical
                ? get_balanced_size(rows, (max_strips_y / step - plan->strip_shift) * strip_extent,
                                    strip_extent)
                : get_balanced_size(rows, max_strips_y, divisor);
    plan->band_count = ws_ceil_div_int(output.height, rows);
    if (plan->band_count > 1) {
        int64_t remainder = (map.offset % divisor + divisor) % divisor,
                halo = int64_t{map.kernel - 1} * map.dilation;
        output.band_step = output.band_rows = (int)rows;
        input.band_step = int(rows * map.scale / divisor);
        input.band_offset = int((map.offset - remainder) / divisor);
        input.band_rows = int(((rows - 1) * map.scale + remainder + halo) / divisor + 1);
    }
    plan->strips_x = ws_make_fast_divisor(strips_x);
    plan->strips_y = ws_make_fast_divisor(count_strips(output.band_rows, plan->is_strip_vertical));
}

// Assigns strips, tasks and images to the threads of a block. Returns false if they are too few.
static bool configure_threads(ws_grouped_plan *plan, ws_grouped_variant variant,
                              ws_grouped_tiling tiling) {
    int64_t group_tasks = plan->output.group_planes / variant.filters, min_strips = 1;
    plan->filter_blocks = ws_make_fast_divisor(group_tasks);
    if (plan->pass == WS_BACKWARD_FILTER) {
        plan->strip_chunks =
            ws_make_fast_divisor(ws_ceil_div(plan->strip.kernel, variant.get_tap_count()));
        plan->cross_chunks =
            ws_make_fast_divisor(ws_ceil_div(plan->cross.kernel, variant.cross_taps));
        group_tasks *=
            int64_t{plan->input.group_planes} * plan->strip_chunks.value * plan->cross_chunks.value;
        min_strips = WS_STRIP_LENGTH; // a smaller tile would be mostly halo
    }
    configure_bands(plan, variant, std::max(tiling.max_threads / group_tasks, min_strips));
    int64_t strip_count = int64_t{plan->strips_x.value} * plan->strips_y.value,
            max_tasks = tiling.max_threads / strip_count;
    if (max_tasks < (plan->pass == WS_BACKWARD_FILTER ? 1 : group_tasks) ||
        ws_ceil_div(group_tasks, max_tasks) > MAX_GRID_YZ)
        return false;
    plan->tile_groups =
        plan->band_count > 1
            ? 1
            : (int)get_balanced_size(plan->group_count, std::min(max_tasks / group_tasks,
                                                                 int64_t{tiling.max_tile_groups}));
    plan->block_tasks = (int)get_balanced_size(plan->tile_groups * group_tasks, max_tasks);
    plan->grid.z = ws_ceil_div_int(plan->tile_groups * group_tasks, plan->block_tasks);
    int64_t team_threads = plan->block_tasks * strip_count;
    plan->team_threads = ws_make_fast_divisor(team_threads);
    plan->team_count = (int)get_balanced_size(plan->batch, tiling.max_threads / team_threads);
    plan->stage_images =
        (int)get_balanced_size(ws_ceil_div(plan->batch, plan->team_count), tiling.stage_images);
    plan->thread_count = (int)ws_round_up(plan->team_count * team_threads, WS_WARP_SIZE);
    return true;
}

// Divides the bands among blocks, and then the images. Returns false if the grid is too large.
static bool configure_grid(ws_grouped_plan *plan, int64_t max_block_count) {
    int64_t group_tiles = ws_ceil_div(plan->group_count, plan->tile_groups);
    int64_t max_slices = std::max(max_block_count / (group_tiles * plan->grid.z), int64_t{1});
    int64_t stage_count = ws_ceil_div(plan->batch, int64_t{plan->team_count} * plan->stage_images);
    int64_t max_stages =
        plan->pass == WS_BACKWARD_FILTER
            ? MAX_SEQUENTIAL_TERMS / (int64_t{WS_STRIP_LENGTH} * plan->stage_images)
            : INT32_MAX;
    int64_t block_stages = std::min(
        ws_ceil_div(stage_count, std::max(max_slices / plan->band_count, int64_t{1})), max_stages);
    plan->block_bands =
        (int)std::min(ws_ceil_div(plan->band_count, max_slices), max_stages / block_stages);
    plan->block_images = (int)block_stages * plan->team_count * plan->stage_images;
    plan->band_slices = ws_make_fast_divisor(ws_ceil_div(plan->band_count, plan->block_bands));
    plan->grid.x = unsigned(group_tiles * plan->band_slices.value); // below MAX_IMAGE_FLOATS
    plan->grid.y = (unsigned)ws_ceil_div(stage_count, block_stages);
    return plan->grid.y <= MAX_GRID_YZ;
}

// Places the tiles of a stage at `offset` in shared memory, and returns their bytes.
static int64_t place_tiles(const ws_grouped_plan &plan, ws_tile_layout *layout, int64_t offset) {
    int64_t plane_count = int64_t{plan.tile_groups} * layout->group_planes;
    int64_t band_bytes = int64_t{layout->band_rows} * layout->width * FLOAT_BYTES,
            plane_pitch = band_bytes + ((layout->plane_stride - band_bytes) & 15);
    int64_t image_pitch = ws_round_up(plane_count * plane_pitch + 12, 16); // 12 for the alignment
    int64_t image_segments = plan.band_count > 1 ? plane_count : 1;
    int64_t max_threads =
        std::min(image_pitch / image_segments / MIN_SEGMENT_THREAD_BYTES,
                 plan.thread_count / (image_segments * plan.team_count * plan.stage_images));
    int64_t segment_threads =
        std::max(max_threads > WS_WARP_SIZE ? max_threads / WS_WARP_SIZE * WS_WARP_SIZE
                                            : (int64_t)std::bit_floor((uint64_t)max_threads),
                 MIN_SEGMENT_THREADS);
    layout->offset = (int)offset;
    layout->plane_pitch = (int)plane_pitch;
    layout->image_pitch = (int)image_pitch;
    layout->image_segments = ws_make_fast_divisor(image_segments);
    layout->segment_threads = ws_make_fast_divisor(segment_threads);
    layout->concurrent_segments = int(plan.thread_count / segment_threads);
    return image_pitch * plan.team_count * plan.stage_images;
}

// Returns the bytes of shared memory: the tensor with one stage, if any, precedes those with two.
static int64_t configure_shared_memory(ws_grouped_plan *plan, ws_grouped_variant variant) {
    int64_t offset = 0, stage_bytes = 0, min_bytes = 0;
    if (plan->pass == WS_BACKWARD_FILTER) {
        stage_bytes = place_tiles(*plan, &plan->output, 0);
        min_bytes = int64_t{FLOAT_BYTES} * variant.get_weight_count() * (plan->thread_count + 1);
    } else {
        plan->weight_tap_pitch = plan->output.group_planes * plan->strip.kernel * FLOAT_BYTES;
        int64_t plane_pitch = int64_t{plan->weight_tap_pitch} * plan->cross.kernel;
        plan->weight_plane_pitch = (int)plane_pitch;
        offset = variant.cross_taps
                     ? 0
                     : ws_round_up(plane_pitch * plan->input.group_planes * plan->tile_groups, 16);
        offset += place_tiles(*plan, &plan->output, offset);
    }
    stage_bytes += place_tiles(*plan, &plan->input, offset + stage_bytes);
    bool has_two_stages = plan->block_images > plan->team_count * plan->stage_images;
    plan->stage_bytes = has_two_stages ? (int)stage_bytes : 0;
    return std::max(offset + stage_bytes * (1 + has_two_stages), min_bytes);
}

static bool configure_split_k(ws_grouped_plan *plan, ws_grouped_variant variant,
                              int64_t weight_count) {
    int64_t slice_count = int64_t{plan->band_slices.value} * plan->grid.y;
    unsigned sum_threads = plan->thread_count / (plan->block_tasks * variant.get_weight_count());
    plan->log_sum_threads = std::bit_width(std::min(sum_threads, unsigned{WS_WARP_SIZE}) >> 1);
    plan->split_k = {(int)slice_count, weight_count};
    return slice_count == 1 || (slice_count <= WS_MAX_SPLIT_K_SLICES &&
                                slice_count * weight_count <= MAX_PARTIAL_FLOATS);
}

static bool is_within_reach(ws_layer_axis axis) {
    return ws_get_window_size(axis) + axis.pad +
               2 * WS_STRIP_LENGTH * (axis.stride + axis.dilation) <=
           MAX_REACH;
}

// Bands divide only the vertical axis. So planes with one row, and those of a pointwise layer,
// become one column.
static void reshape_planes(ws_layer_axis *vertical, ws_layer_axis *horizontal) {
    auto is_pointwise = [](const ws_layer_axis *axis) {
        return axis->kernel == 1 && axis->pad == 0 && (axis->stride == 1 || axis->size == 1);
    };
    if (!is_pointwise(vertical) ||
        (vertical->size > 1 && !(is_pointwise(horizontal) && horizontal->stride == 1)))
        return;
    std::swap(*vertical, *horizontal);
    vertical->size *= horizontal->size;
    horizontal->size = 1;
}

bool ws_make_grouped_plan(ws_layer layer, ws_pass pass, ws_grouped_tiling tiling,
                          int max_shared_bytes, ws_grouped_plan *plan) {
    ws_grouped_variant variant = ws_get_grouped_variant(pass, tiling.variant_index);
    ws_layer_axis vertical = ws_get_vertical_axis(layer),
                  horizontal = ws_get_horizontal_axis(layer);
    reshape_planes(&vertical, &horizontal);
    int64_t group_count = ws_get_group_count(layer), channels = layer.channels / group_count,
            filters = layer.filters / group_count;
    int64_t output_height = ws_count_outputs(vertical), output_width = ws_count_outputs(horizontal);
    if (!is_within_reach(vertical) || !is_within_reach(horizontal) || horizontal.size > MAX_WIDTH ||
        layer.batch > INT32_MAX / 4 || channels + filters > max_shared_bytes ||
        layer.channels * vertical.size * horizontal.size > MAX_IMAGE_FLOATS ||
        layer.filters * output_height * output_width > MAX_IMAGE_FLOATS)
        return false;
    bool is_backward_data = pass == WS_BACKWARD_DATA, is_vertical = tiling.is_strip_vertical;
    ws_tile_layout x = make_layout(layer.channels, group_count, vertical.size, horizontal.size,
                                   is_vertical),
                   y = make_layout(layer.filters, group_count, output_height, output_width,
                                   is_vertical);
    *plan = {.input = is_backward_data ? y : x,
             .output = is_backward_data ? x : y,
             .strip = make_tap_map(is_vertical ? vertical : horizontal, pass),
             .cross = make_tap_map(is_vertical ? horizontal : vertical, pass),
             .is_strip_vertical = is_vertical,
             .pass = pass,
             .batch = (int)layer.batch,
             .group_count = (int)group_count,
             .weight_extents = {ws_make_fast_divisor(horizontal.kernel),
                                ws_make_fast_divisor(vertical.kernel),
                                ws_make_fast_divisor(channels), ws_make_fast_divisor(filters)},
             .variant_index = tiling.variant_index};
    if (plan->output.group_planes % variant.filters || !configure_strip(plan, variant) ||
        !configure_threads(plan, variant, tiling) || !configure_grid(plan, tiling.max_block_count))
        return false;
    int64_t shared_bytes = configure_shared_memory(plan, variant);
    plan->zero_offset = (int)shared_bytes;
    return shared_bytes + FLOAT_BYTES <= max_shared_bytes &&
           (pass == WS_BACKWARD_FILTER
                ? configure_split_k(plan, variant,
                                    ws_elements(ws_tensor_extents(layer, pass, CONV_RESULT)))
                : plan->input.group_planes * vertical.kernel * horizontal.kernel <=
                      MAX_SEQUENTIAL_TERMS);
}
