// The order of a computation's copies. A GEMM is partitioned into panels: rows of A and columns of
// B. Each pair of panels yields one tile of C, so a tile is computed and downloaded while later
// panels are uploaded. On the device, each panel and tile is a packed matrix of its own, and those
// at the edges are padded with zeros, so that one plan computes every tile.
#ifndef CASES_KERNELS_TRANSFER_SCHEDULE_H
#define CASES_KERNELS_TRANSFER_SCHEDULE_H

#include "cases/kernels/common/base.h"

enum {
    WS_MAX_TRANSFER_BUFFERS = 8, // the length of every array of buffers in this directory
    WS_MAX_TRANSFER_TILES = 32,
    WS_MAX_TRANSFER_STEPS = 3 * WS_MAX_TRANSFER_TILES + WS_MAX_TRANSFER_BUFFERS,
};

// The buffers of a GEMM. Any others are inputs that every tile needs.
enum { WS_PANEL_A, WS_PANEL_B, WS_PANEL_C, WS_PANEL_MATRICES };

// C = A B for packed matrices. C is row-major FP32.
typedef struct {
    int64_t m, n, k;
    size_t element_bytes; // of A and B
    bool is_a_transposed, is_b_transposed;
    bool is_a_sparse; // A is then a single panel, in any format
    double a_density; // the fraction of a sparse A that is stored
} ws_panel_problem;

typedef struct {
    ws_panel_problem problem;
    int64_t panel_m, panel_n;
    int panels_m, panels_n; // their product is at most WS_MAX_TRANSFER_TILES
} ws_panel_grid;

typedef struct {
    uint64_t output_mask; // bit i is set if buffer i is an output; the others are inputs
    size_t bytes[WS_MAX_TRANSFER_BUFFERS]; // of one panel or tile; 0 for no transfer
    // The computation's stores do not cover whole, aligned 128-byte lines. Over PCIe, such stores
    // are up to ten times slower than a copy.
    bool has_uncoalesced_stores;
    ws_panel_grid grid; // zeros for a computation that is not partitioned
} ws_transfer_config;

// The rows of a buffer that one copy transfers. All sizes are in bytes.
typedef struct {
    int buffer;
    size_t host_offset, host_pitch, device_offset, device_pitch;
    size_t row_bytes, row_count;
} ws_copy_region;

// A computation depends on all earlier uploads, and a download on the last computation before it.
typedef enum { WS_STEP_UPLOAD, WS_STEP_DOWNLOAD, WS_STEP_COMPUTE } ws_step_kind;

typedef struct {
    ws_step_kind kind;
    ws_copy_region region;                    // of a copy
    size_t device_offsets[WS_PANEL_MATRICES]; // of a computation; multiples of 256
} ws_transfer_step;

typedef struct {
    int step_count, tile_count;
    ws_transfer_step steps[WS_MAX_TRANSFER_STEPS];
    // The zeroed device memory that a buffer's panels need if they take more than the buffer's own
    // size, and otherwise 0.
    size_t padded_bytes[WS_MAX_TRANSFER_BUFFERS];
} ws_transfer_schedule;

// Returns a grid of at most `panels_m` x `panels_n` tiles.
WS_EXTERN_C ws_panel_grid ws_make_panel_grid(ws_panel_problem problem, int panels_m, int panels_n);

// Returns the grid whose schedule has the lowest estimated time. A small problem is a single tile.
WS_EXTERN_C ws_panel_grid ws_select_panel_grid(ws_panel_problem problem);

// Partitions a computation on m independent items, such as the images of a convolution, each with
// k FP32 inputs in A and n outputs in C. Every tile reads all `shared_bytes` of B.
WS_EXTERN_C ws_panel_grid ws_select_batch_grid(int64_t m, int64_t n, int64_t k,
                                               size_t shared_bytes);

WS_EXTERN_C void ws_make_transfer_schedule(const ws_transfer_config *config,
                                           ws_transfer_schedule *schedule);

#endif
