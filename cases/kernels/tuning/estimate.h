// A rough estimate of a kernel's time, from a roofline and its waves of blocks. It only orders the
// candidates for timing, so an error of a factor of 2 is harmless.
#ifndef CASES_KERNELS_TUNING_ESTIMATE_H
#define CASES_KERNELS_TUNING_ESTIMATE_H

#include "cases/kernels/common/context.h"

enum { WS_MAX_CONCURRENT_CALLS = 16 }; // under WS_GOAL_THROUGHPUT

typedef enum {
    WS_PIPE_FP32,        // FFMA
    WS_PIPE_FP16_TENSOR, // mma.sync
    WS_PIPE_FP16_WGMMA,
    WS_PIPE_FP64_TENSOR,
    WS_PIPE_COUNT,
} ws_math_pipe;

// The peak rates of a device.
typedef struct {
    char name[256];
    int sm_count;
    int max_shared_bytes; // per block, with the opt-in
    double clock_ghz;
    double sm_flops_per_ns[WS_PIPE_COUNT];
    double sm_load_bytes_per_ns; // from L2 into one SM
    double dram_bytes_per_ns;
    double l2_bytes;
} ws_device_model;

// The work of one kernel launch. A field that is 0 sets no bound.
typedef struct {
    ws_math_pipe pipe;
    double flops;        // executed by all blocks, with tile padding; 3 GEMMs for split-FP16
    double memory_bytes; // distinct bytes read or written
    double load_bytes;   // loaded from L2 by all blocks, so a shared tile counts once per block
    double block_count;  // 0 for a kernel that fills the GPU evenly
    int blocks_per_sm;   // resident at once; 0 means 1
    double serial_loads; // memory round trips that a block waits for in sequence
    double serial_instructions; // that a thread issues in sequence
} ws_kernel_work;

// Whether the FP64 tensor cores match the FP32 rate, as on the A100 and the H100.
static inline bool ws_has_fast_fp64_mma(const ws_device_model *device) {
    return device->sm_flops_per_ns[WS_PIPE_FP64_TENSOR] >= device->sm_flops_per_ns[WS_PIPE_FP32];
}

// Describes the current device.
WS_EXTERN_C ws_device_model ws_get_device_model(void);

// Sets the flops and serial_instructions of a SIMT kernel in which each of a block's `thread_count`
// threads issues `instruction_count` instructions. It needs work->block_count.
WS_EXTERN_C void ws_add_instructions(ws_kernel_work *work, int thread_count,
                                     double instruction_count);

// Returns the blocks that fit on an SM, at least 1.
WS_EXTERN_C int ws_estimate_blocks_per_sm(const ws_device_model *device, int thread_count,
                                          int registers_per_thread, int shared_bytes);

// Returns the launch's contribution to the time of a call. Add those of a call's launches.
WS_EXTERN_C double ws_estimate_kernel_ns(const ws_device_model *device, ws_tuning_goal goal,
                                         ws_kernel_work work);

#endif
