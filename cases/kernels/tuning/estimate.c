#include "cases/kernels/tuning/estimate.h"

#include <math.h>

// Orders of magnitude that hold for every supported GPU.
constexpr double LAUNCH_NS = 1500;
constexpr double DRAM_LATENCY_NS = 600;
constexpr double L2_LATENCY_NS = 250;
constexpr double CLOCKS_PER_SERIAL_INSTRUCTION = 2; // of a warp that has its scheduler to itself

// An instruction occupies the issue slot of one FMA, which is 2 flops, for a whole warp.
void ws_add_instructions(ws_kernel_work *work, int thread_count, double instruction_count) {
    work->flops += 2 * work->block_count * fmax(thread_count, 32) * instruction_count;
    work->serial_instructions += instruction_count;
}

// An SM has 65536 registers, and holds at most 32 blocks and 2048 threads. CUDA reserves 1024 bytes
// of shared memory per block.
int ws_estimate_blocks_per_sm(const ws_device_model *device, int thread_count,
                              int registers_per_thread, int shared_bytes) {
    double thread_limit = fmin(65536.0 / registers_per_thread, 2048) / fmax(thread_count, 64),
           shared_limit = (device->max_shared_bytes + 1024.0) / (shared_bytes + 1024);
    return (int)fmax(fmin(thread_limit, shared_limit), 1);
}

// The bounds overlap imperfectly, so they combine as a 2-norm, which also orders the candidates
// that share their largest bound.
static double combine_bounds_ns(double sm_ns, double dram_ns, double latency_ns) {
    return sqrt(sm_ns * sm_ns + dram_ns * dram_ns + latency_ns * latency_ns);
}

double ws_estimate_kernel_ns(const ws_device_model *device, ws_tuning_goal goal,
                             ws_kernel_work work) {
    double sm_count = device->sm_count, blocks_per_sm = fmax(work.blocks_per_sm, 1);
    double block_count = work.block_count > 0 ? work.block_count : sm_count;
    double block_ns = hypot(work.flops / device->sm_flops_per_ns[work.pipe],
                            work.load_bytes / device->sm_load_bytes_per_ns) /
                      block_count;
    bool is_cached = goal != WS_GOAL_LATENCY && work.memory_bytes < device->l2_bytes;
    double dram_ns = is_cached ? 0 : work.memory_bytes / device->dram_bytes_per_ns;
    double wave_latency_ns =
        work.serial_loads * (is_cached ? L2_LATENCY_NS : DRAM_LATENCY_NS) +
        work.serial_instructions * CLOCKS_PER_SERIAL_INSTRUCTION / device->clock_ghz;
    double wave_count = block_count / (sm_count * blocks_per_sm);
    double call_ns = LAUNCH_NS + combine_bounds_ns(ceil(block_count / sm_count) * block_ns, dram_ns,
                                                   ceil(wave_count) * wave_latency_ns);
    if (goal != WS_GOAL_THROUGHPUT)
        return call_ns;
    // Other calls fill the SMs that a partial wave leaves idle, and overlap half of a launch.
    double shared_ns =
        combine_bounds_ns(block_count / sm_count * block_ns, dram_ns, wave_count * wave_latency_ns);
    return combine_bounds_ns(shared_ns, LAUNCH_NS / 2, call_ns / WS_MAX_CONCURRENT_CALLS);
}
