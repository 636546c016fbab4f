// The tiles of the grouped kernels: their copies to and from shared memory, and their strips.
#ifndef CASES_KERNELS_CONV_GROUPED_TILE_CUH
#define CASES_KERNELS_CONV_GROUPED_TILE_CUH

#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/common/shared_memory.cuh"
#include "cases/kernels/conv/grouped/plan.cuh"

// Stands for a coordinate in the padding. Any sum that includes it exceeds every shared address.
constexpr unsigned WS_PADDING_OFFSET = 1 << 30;

// Keeps the compiler from recomputing `value` inside a loop to save a register.
WS_DEVICE unsigned ws_pin_register(unsigned value) {
    asm volatile("" : "+r"(value));
    return value;
}

// The byte offsets of equally spaced rows or columns of a tile.
struct ws_offset_sequence {
    unsigned start, step, limit;

    __device__ __forceinline__ bool is_inside(int index) const {
        return start + index * step < limit;
    }
    __device__ __forceinline__ unsigned get_offset(int index) const {
        return is_inside(index) ? start + index * step : WS_PADDING_OFFSET;
    }
};

// A thread's part of the work.
struct ws_grouped_thread {
    const ws_grouped_plan &plan;
    unsigned shared_base, zero_address;
    int first_group, group_count, first_band, end_band, first_image, end_image; // of the block
    int team, block_task;   // the task is an index among the block's
    int strip_start, cross; // the strip's first output, relative to the tile

    __device__ __forceinline__ ws_grouped_thread(const ws_grouped_plan &plan, float *shared,
                                                 int strip_length)
        : plan(plan), shared_base(ws_pin_register((unsigned)__cvta_generic_to_shared(shared))),
          zero_address(ws_pin_register(shared_base + plan.zero_offset)) {
        auto [group_tile, band_slice] = ws_fast_divmod(blockIdx.x, plan.band_slices);
        first_group = group_tile * plan.tile_groups;
        group_count = min(plan.tile_groups, plan.group_count - first_group);
        first_band = band_slice * plan.block_bands;
        end_band = min(first_band + plan.block_bands, plan.band_count);
        first_image = (int)blockIdx.y * plan.block_images;
        end_image = min(first_image + plan.block_images, plan.batch);
        ws_divmod_result team_coord = ws_fast_divmod(threadIdx.x, plan.team_threads);
        team = team_coord.quotient;
        auto [flat_row, x] = ws_fast_divmod(team_coord.remainder, plan.strips_x);
        auto [task, y] = ws_fast_divmod(flat_row, plan.strips_y);
        auto [strip, phase] = ws_fast_divmod(plan.is_strip_vertical ? y : x, plan.output_step);
        block_task = task;
        strip_start = strip * strip_length * (int)plan.output_step.value + phase - plan.strip_shift;
        cross = plan.is_strip_vertical ? x : y;
        if (threadIdx.x == 0)
            ws_store_shared(zero_address, 0);
    }

    // Loads the element at the sum of two offsets, or 0 if either is in the padding.
    __device__ __forceinline__ float load_padded(unsigned offset, unsigned address) const {
        return ws_load_shared(__viaddmin_u32(offset, address, zero_address));
    }

    // The images in the pipeline stage that starts at `image`; at most 0 after the last stage.
    __device__ __forceinline__ int count_stage_images(int image) const {
        return min(plan.team_count * plan.stage_images, end_image - image);
    }

    // A pipeline of two stages over the block's images. start_load(image, count, offset) and
    // store(image, count) copy `count` images, and `offset` is that of the stage in bytes.
    // create_compute() runs during the first load, and returns a function of an image, its slot in
    // the stage and the offset.
    template <typename Load, typename CreateCompute, typename Store>
    __device__ __forceinline__ void run_pipeline(Load start_load, CreateCompute create_compute,
                                                 Store store) const {
        start_load(first_image, count_stage_images(first_image), 0);
        ws_cp_async_commit_group();
        auto compute = create_compute();
        int image_step = plan.team_count * plan.stage_images,
            first_slot = team < plan.team_count ? team : image_step;
#pragma unroll 1
        for (int image = first_image, stage_offset = 0; image < end_image;
             image += image_step, stage_offset = plan.stage_bytes - stage_offset) {
            start_load(image + image_step, count_stage_images(image + image_step),
                       plan.stage_bytes - stage_offset);
            ws_cp_async_commit_group();
            ws_cp_async_wait_group_and_sync<1>();
#pragma unroll 1
            for (int slot = first_slot; slot < count_stage_images(image); slot += plan.team_count)
                compute(image + slot, slot, stage_offset);
            __syncthreads();
            store(image, count_stage_images(image));
        }
    }
};

// One tensor's part of a tile.
struct ws_tensor_tile {
    static constexpr int COPY_UNROLL = 4;
    const ws_tile_layout &layout;
    char *origin; // in image 0
    unsigned shared_origin;
    int first_row, row_count, first_segment;
    int segment_bytes;

    __device__ __forceinline__ ws_tensor_tile(const ws_grouped_thread &thread,
                                              const ws_tile_layout &layout, const float *tensor,
                                              int band)
        : layout(layout), shared_origin(thread.shared_base + layout.offset) {
        int band_start = band * layout.band_step + layout.band_offset;
        first_row = min(max(band_start, 0), layout.height);
        row_count = max(min(band_start + layout.band_rows, layout.height) - first_row, 0);
        origin = (char *)tensor + (thread.first_group * layout.group_planes * layout.plane_stride +
                                   first_row * layout.width * (int)sizeof(float));
        int plane_count = thread.group_count * layout.group_planes;
        segment_bytes = row_count * layout.width * (thread.plan.band_count > 1 ? 1 : plane_count) *
                        (int)sizeof(float);
        first_segment = ws_fast_divmod(threadIdx.x, layout.segment_threads).quotient;
        first_segment = (int)ws_pin_register(
            first_segment < layout.concurrent_segments ? first_segment : INT32_MAX);
    }

    // The sequence of the coordinates from `coordinate` on, along the strips or across them.
    __device__ __forceinline__ ws_offset_sequence get_sequence(const ws_grouped_plan &plan,
                                                               bool is_along_strip, int coordinate,
                                                               int step) const {
        bool is_vertical = plan.is_strip_vertical == is_along_strip;
        int pitch = is_along_strip ? layout.strip_pitch : layout.cross_pitch;
        return {ws_pin_register((coordinate - (is_vertical ? first_row : 0)) * pitch),
                unsigned(step * pitch),
                ws_pin_register((is_vertical ? row_count : layout.width) * pitch)};
    }

    // The address of an image's first element, which has the same alignment in both memories.
    __device__ __forceinline__ unsigned get_shared_address(int image, int slot) const {
        return shared_origin + slot * layout.image_pitch +
               ((unsigned)(uintptr_t)origin + (unsigned)image * layout.image_stride) % 16;
    }

    // Calls copy(shared_address, global_element) with float4 pointers for the aligned part of each
    // segment, and with float pointers for its ends.
    template <typename Copy>
    __device__ __forceinline__ void for_each_element(int first_image, int image_count,
                                                     int stage_offset, Copy copy) const {
#pragma unroll 1
        for (int segment = first_segment; segment < image_count * (int)layout.image_segments.value;
             segment += layout.concurrent_segments) {
            auto [slot, plane] = ws_fast_divmod(segment, layout.image_segments);
            int image = first_image + slot,
                lane = (int)(threadIdx.x - first_segment * layout.segment_threads.value);
            unsigned address =
                get_shared_address(image, slot) + stage_offset + plane * layout.plane_pitch;
            char *global = origin + int64_t{image} * layout.image_stride +
                           unsigned(plane * layout.plane_stride);
            int head = min(int(-address % 16), segment_bytes),
                vector_bytes = (segment_bytes - head) & -16;
            unsigned offset = lane * 4 < head ? lane * 4 : lane * 4 + vector_bytes;
            if (offset < segment_bytes) // in at most 6 lanes
                copy(address + offset, (float *)(global + offset));
            unsigned end_address = address + head + vector_bytes,
                     step = layout.segment_threads.value * (unsigned)sizeof(float4);
            offset = head + lane * (unsigned)sizeof(float4);
            address += offset, global += offset;
#pragma unroll 1
            for (; address < end_address; address += COPY_UNROLL * step)
#pragma unroll
                for (int i = 0; i < COPY_UNROLL; i++, global += step)
                    if (address + i * step < end_address)
                        copy(address + i * step, (float4 *)global);
        }
    }

    __device__ __forceinline__ void start_load(int first_image, int image_count,
                                               int stage_offset) const {
        for_each_element(
            first_image, image_count, stage_offset,
            [](unsigned address, auto *source) { ws_start_copy_to_shared(address, source); });
    }

    __device__ __forceinline__ void store(int first_image, int image_count) const {
        for_each_element(first_image, image_count, 0,
                         []<typename Element>(unsigned address, Element *destination) {
                             *destination = ws_load_shared<Element>(address);
                         });
    }
};

// The coordinates of a thread's first output in its plane.
struct ws_strip {
    int start, cross;
};

WS_DEVICE ws_strip ws_get_strip(const ws_grouped_thread &thread, const ws_tensor_tile &output) {
    return thread.plan.is_strip_vertical
               ? ws_strip{thread.strip_start + output.first_row, thread.cross}
               : ws_strip{thread.strip_start, thread.cross + output.first_row};
}

#endif
