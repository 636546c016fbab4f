// A cudaMemcpyAsync has a fixed cost of several microseconds. For a small problem, one kernel
// therefore reads every input from pinned memory, and the computation writes its outputs there
// (zero-copy) unless its stores are uncoalesced. A large problem follows its schedule on the
// copy engines, with a stream for each direction, and with staging if its memory is pageable.
#include "cases/kernels/transfer/transfer.h"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/side_stream.cuh"
#include "cases/kernels/transfer/staged_copy.h"
#include "cases/kernels/transfer/thread_pool.h"

#include <algorithm>
#include <string.h>

// The limits on a small problem's total size. The pageable limit is lower because a single thread
// copies the data to pinned memory, which above 1 MiB costs more than it saves.
constexpr size_t MAX_SMALL_BYTES = 2 << 20, MAX_SMALL_PAGEABLE_BYTES = 1 << 20;
// The largest zero-copy output with uncoalesced stores.
constexpr size_t MAX_UNCOALESCED_BYTES = 8 << 10;
// The staged bytes that repay the wake-up of one more thread.
constexpr size_t BYTES_PER_THREAD = 512 << 10;
// More threads only take memory bandwidth from the copy engines: 16 were 6% slower on an H100 host.
constexpr size_t MAX_STAGING_THREADS = 12;
constexpr int THREADS = 256;
constexpr unsigned MAX_UPLOADS = 6; // per launch

struct ws_transfer_plan {
    ws_transfer_config config;
    bool is_pageable, is_small;
    ws_transfer_schedule schedule;
    void *pinned_buffers[WS_MAX_TRANSFER_BUFFERS]; // for a small pageable problem
    void *padded_buffers[WS_MAX_TRANSFER_BUFFERS]; // each replaces a device buffer, if it is set
    // With several tiles, indexed by WS_STEP_UPLOAD and WS_STEP_DOWNLOAD.
    ws_side_stream copy_streams[2];
    cudaEvent_t tile_events[WS_MAX_TRANSFER_TILES];
    ws_staged_copier *copier; // for a large pageable problem
    ws_thread_pool *pool;
};

// One run of a large problem.
struct transfer_run {
    const ws_transfer_plan *plan;
    ws_transfer_args args;
    ws_copy_args copy_args;
    cudaStream_t stream;
};

struct upload_batch {
    struct {
        char *destination;
        const char *source;
        unsigned bytes;
    } uploads[MAX_UPLOADS];
};

static __global__ void __launch_bounds__(THREADS)
    upload_kernel(const __grid_constant__ upload_batch batch) {
    auto [destination, source, bytes] = batch.uploads[blockIdx.y];
    unsigned offset = (blockIdx.x * THREADS + threadIdx.x) * sizeof(uint4);
    if (offset + sizeof(uint4) <= bytes)
        *(uint4 *)(destination + offset) = *(const uint4 *)(source + offset);
    // Threads copy the remaining bytes in parallel, because each read is a PCIe round trip.
    if (blockIdx.x == 0 && threadIdx.x < bytes % sizeof(uint4))
        destination[bytes - 1 - threadIdx.x] = source[bytes - 1 - threadIdx.x];
}

static bool is_output(const ws_transfer_config &config, int index) {
    return config.output_mask >> index & 1;
}

static bool is_zero_copy(const ws_transfer_config &config, int index) {
    return !config.has_uncoalesced_stores || config.bytes[index] <= MAX_UNCOALESCED_BYTES;
}

static void run_small_problem(const ws_transfer_plan *plan, ws_transfer_args args,
                              cudaStream_t stream) {
    const ws_transfer_config &config = plan->config;
    void *const *pinned = plan->is_pageable ? plan->pinned_buffers : args.host_buffers;
    void *buffers[WS_MAX_TRANSFER_BUFFERS];
    memcpy(buffers, args.device_buffers, sizeof buffers);
    upload_batch batch = {};
    dim3 grid(1, 0);
    for (int i = 0; i < WS_MAX_TRANSFER_BUFFERS; i++) {
        if (size_t bytes = config.bytes[i]; bytes && is_output(config, i)) {
            if (is_zero_copy(config, i))
                buffers[i] = pinned[i];
        } else if (bytes) {
            if (plan->is_pageable)
                memcpy(pinned[i], args.host_buffers[i], bytes);
            batch.uploads[grid.y++] = {(char *)buffers[i], (char *)pinned[i], (unsigned)bytes};
            grid.x = max(grid.x, (unsigned)ws_ceil_div(bytes, THREADS * sizeof(uint4)));
        }
        if (grid.y == MAX_UPLOADS || (grid.y && i == WS_MAX_TRANSFER_BUFFERS - 1)) {
            upload_kernel<<<grid, THREADS, 0, stream>>>(batch);
            grid = {1, 0};
        }
    }
    args.compute(args.user_data, buffers);
    for (int i = 0; i < WS_MAX_TRANSFER_BUFFERS; i++)
        if (is_output(config, i) && !is_zero_copy(config, i))
            cudaMemcpyAsync(pinned[i], buffers[i], config.bytes[i], cudaMemcpyDefault, stream);
    if (plan->is_pageable && cudaStreamSynchronize(stream) == cudaSuccess)
        for (int i = 0; i < WS_MAX_TRANSFER_BUFFERS; i++)
            if (config.bytes[i] && is_output(config, i))
                memcpy(args.host_buffers[i], pinned[i], config.bytes[i]);
}

static void enqueue_pinned_copy(const ws_copy_args &args, const ws_transfer_step &step) {
    const ws_copy_region &region = step.region;
    struct {
        char *address;
        size_t pitch;
    } destination = {(char *)args.device_buffers[region.buffer] + region.device_offset,
                     region.device_pitch},
      source = {(char *)args.host_buffers[region.buffer] + region.host_offset, region.host_pitch};
    if (step.kind == WS_STEP_DOWNLOAD)
        std::swap(destination, source);
    if (region.row_count == 1)
        cudaMemcpyAsync(destination.address, source.address, region.row_bytes, cudaMemcpyDefault,
                        args.streams[step.kind]);
    else
        cudaMemcpy2DAsync(destination.address, destination.pitch, source.address, source.pitch,
                          region.row_bytes, region.row_count, cudaMemcpyDefault,
                          args.streams[step.kind]);
}

static void enqueue_tile(const transfer_run &run, const ws_transfer_step &step) {
    void *buffers[WS_MAX_TRANSFER_BUFFERS];
    for (int i = 0; i < WS_MAX_TRANSFER_BUFFERS; i++)
        buffers[i] = (char *)run.copy_args.device_buffers[i] +
                     (i < WS_PANEL_MATRICES ? step.device_offsets[i] : 0);
    run.args.compute(run.args.user_data, buffers);
}

static void run_schedule(const transfer_run &run) {
    const ws_transfer_plan *plan = run.plan;
    const ws_transfer_schedule &schedule = plan->schedule;
    bool is_pipelined = schedule.tile_count > 1;
    if (is_pipelined)
        plan->copy_streams[WS_STEP_UPLOAD].fork(run.stream);
    cudaEvent_t tile_event = nullptr;
    for (int i = 0, tile_index = 0; i < schedule.step_count; i++) {
        const ws_transfer_step &step = schedule.steps[i];
        if (step.kind == WS_STEP_COMPUTE) {
            if (is_pipelined && i > 0 && schedule.steps[i - 1].kind == WS_STEP_UPLOAD)
                plan->copy_streams[WS_STEP_UPLOAD].join(run.stream);
            enqueue_tile(run, step);
            if (is_pipelined)
                cudaEventRecord(tile_event = plan->tile_events[tile_index++], run.stream);
        } else if (!plan->copier) {
            if (step.kind == WS_STEP_DOWNLOAD && is_pipelined)
                cudaStreamWaitEvent(run.copy_args.streams[step.kind], tile_event);
            enqueue_pinned_copy(run.copy_args, step);
        } else if (step.kind == WS_STEP_UPLOAD) {
            ws_staged_copier_upload(plan->copier);
        } else {
            ws_staged_copier_download(plan->copier, tile_event);
        }
    }
    if (plan->copier)
        ws_staged_copier_finish(plan->copier);
    else if (is_pipelined)
        plan->copy_streams[WS_STEP_DOWNLOAD].join(run.stream);
}

static void run_staging_thread(void *user_data, int thread_index) {
    const transfer_run &run = *(const transfer_run *)user_data;
    if (thread_index == 0)
        run_schedule(run);
    else
        ws_staged_copier_assist(run.plan->copier);
}

void ws_transfer_run(ws_kernel_context context, ws_transfer_plan *plan, ws_transfer_args args) {
    if (plan->is_small)
        return run_small_problem(plan, args, context.stream);
    void *device_buffers[WS_MAX_TRANSFER_BUFFERS];
    for (int i = 0; i < WS_MAX_TRANSFER_BUFFERS; i++)
        device_buffers[i] =
            plan->padded_buffers[i] ? plan->padded_buffers[i] : args.device_buffers[i];
    transfer_run run = {plan, args, {args.host_buffers, device_buffers}, context.stream};
    for (int kind : {WS_STEP_UPLOAD, WS_STEP_DOWNLOAD})
        run.copy_args.streams[kind] =
            plan->schedule.tile_count > 1 ? plan->copy_streams[kind].stream : context.stream;
    if (!plan->copier)
        return run_schedule(run);
    ws_staged_copier_reset(plan->copier, run.copy_args);
    ws_thread_pool_run(plan->pool, run_staging_thread, &run);
}

static bool allocate_buffers(ws_kernel_context context, ws_transfer_plan *plan) {
    for (int i = 0; i < WS_MAX_TRANSFER_BUFFERS; i++) {
        size_t padded_bytes = plan->schedule.padded_bytes[i],
               pinned_bytes = plan->is_small && plan->is_pageable ? plan->config.bytes[i] : 0;
        if (padded_bytes)
            plan->padded_buffers[i] = ws_allocate_device(context, padded_bytes);
        if (pinned_bytes)
            plan->pinned_buffers[i] = ws_allocate_pinned(context, pinned_bytes);
        if ((padded_bytes && !plan->padded_buffers[i]) ||
            (pinned_bytes && !plan->pinned_buffers[i]))
            return false;
    }
    return true;
}

ws_transfer_plan *ws_transfer_create_plan(ws_kernel_context context,
                                          const ws_transfer_config *config, bool is_pageable) {
    auto *plan = (ws_transfer_plan *)ws_allocate_host(context, sizeof(ws_transfer_plan));
    if (!plan)
        return nullptr;
    plan->config = *config;
    plan->is_pageable = is_pageable;
    ws_transfer_schedule &schedule = plan->schedule;
    ws_make_transfer_schedule(config, &schedule);
    size_t total_bytes = 0;
    for (const ws_transfer_step &step : schedule.steps)
        total_bytes += step.region.row_bytes * step.region.row_count;
    plan->is_small = schedule.tile_count == 1 &&
                     total_bytes <= (is_pageable ? MAX_SMALL_PAGEABLE_BYTES : MAX_SMALL_BYTES);
    if (!allocate_buffers(context, plan))
        return nullptr;
    if (schedule.tile_count > 1) {
        for (ws_side_stream &stream : plan->copy_streams)
            stream.create();
        for (int i = 0; i < schedule.tile_count; i++)
            cudaEventCreateWithFlags(&plan->tile_events[i], cudaEventDisableTiming);
    }
    if (plan->is_small || !is_pageable)
        return plan;
    int thread_count = (int)std::min(
        {total_bytes / BYTES_PER_THREAD, MAX_STAGING_THREADS, (size_t)ws_get_max_copy_threads()});
    plan->copier = ws_staged_copier_create(context, &schedule);
    plan->pool = plan->copier ? ws_thread_pool_create(context, thread_count) : nullptr;
    if (plan->pool)
        return plan;
    ws_transfer_destroy_plan(plan);
    return nullptr;
}

void ws_transfer_destroy_plan(ws_transfer_plan *plan) {
    if (!plan)
        return;
    ws_thread_pool_destroy(plan->pool);
    ws_staged_copier_destroy(plan->copier);
    for (const ws_side_stream &stream : plan->copy_streams)
        stream.destroy();
    for (cudaEvent_t event : plan->tile_events)
        if (event)
            cudaEventDestroy(event);
}
