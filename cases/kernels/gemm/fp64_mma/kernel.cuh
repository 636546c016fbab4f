// The FP64 MMA kernel. If TALL, m is the long dimension of C, A is the large operand and B the
// small one; otherwise n is, and the roles are swapped. The small operand is divided into panels
// along the short dimension, and a block keeps all k elements of panel blockIdx.y in shared memory.
// Its warps then run independently, on warp tiles of LONG_EXTENT by 8 * MMA_TILES outputs. The
// large operand is loaded from global memory directly into MMA fragments, one float per lane, so
// unaligned rows cost nothing extra.
#ifndef CASES_KERNELS_GEMM_FP64_MMA_KERNEL_CUH
#define CASES_KERNELS_GEMM_FP64_MMA_KERNEL_CUH

#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/common/ptx_sm80.cuh"
#include "cases/kernels/common/warp.cuh"

constexpr int WARPS = 16, THREADS = WARPS * WS_WARP_SIZE;
constexpr int MMA_N = 8, MMA_K = 4; // of mma.m16n8k4; a k-step is MMA_K elements
constexpr int LOADS_IN_FLIGHT = 16; // per lane

struct fp64_mma_params {
    int long_dimension, short_dimension, k; // max(m, n), min(m, n) and k
    int panel_rows, panel_pitch;            // in shared memory, padded with zeros
    unsigned panel_width_tiles;             // warp tiles of a panel along the short dimension
    unsigned warp_tile_count;               // all warp tiles of a panel
};

#if WS_ARCH_SM80

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a warp tile

// Loads fragments of the large operand. Lane 4 g + t loads element t of each k-step, at indices g,
// g + 8, ... of the long dimension.
template <bool TALL, int LONG_EXTENT>
struct fragment_loader {
    static constexpr int THREAD_ROWS = LONG_EXTENT / 8, K_STEPS = LOADS_IN_FLIGHT / THREAD_ROWS;
    const float *addresses[TALL ? THREAD_ROWS : 1];
    int remaining_k;
    float fragments[K_STEPS][THREAD_ROWS];

    __device__ __forceinline__ void start_tile(const fp64_mma_params &params,
                                               const float *large_operand, int long_index) {
        int g = threadIdx.x % WS_WARP_SIZE / 4, t = threadIdx.x % 4;
        large_operand += TALL ? int64_t{long_index + g} * params.k + t
                              : int64_t{t} * params.long_dimension + long_index + g;
        for (int i = 0; i < (TALL ? THREAD_ROWS : 1); i++)
            addresses[i] = large_operand + 8 * i * params.k;
        remaining_k = params.k - t;
        load_next(params);
    }

    __device__ __forceinline__ void load_next(const fp64_mma_params &params) {
#pragma unroll
        for (int k_step = 0; k_step < K_STEPS; k_step++) {
            for (int i = 0; i < THREAD_ROWS; i++)
                fragments[k_step][i] =
                    MMA_K * k_step < remaining_k
                        ? ws_ld_global_nc_prefetch(TALL ? addresses[i] + MMA_K * k_step
                                                        : addresses[0] + 8 * i)
                        : 0;
            if (!TALL)
                addresses[0] += MMA_K * (unsigned)params.long_dimension;
        }
        remaining_k -= MMA_K * K_STEPS;
        for (int i = 0; TALL && i < THREAD_ROWS; i++)
            addresses[i] += MMA_K * K_STEPS;
    }
};

// Copies rows x columns elements of the small operand, starting at `origin`, into `panel`.
WS_DEVICE void load_panel(const fp64_mma_params &params, const float *origin, unsigned pitch,
                          unsigned rows, unsigned columns, float *panel) {
    unsigned reciprocal = UINT32_MAX / params.panel_pitch + 1;
#pragma unroll 2
    for (unsigned index = threadIdx.x; index < params.panel_rows * params.panel_pitch;
         index += THREADS) {
        unsigned row = __umulhi(index, reciprocal), column = index - row * params.panel_pitch;
        ws_cp_async_zfill<4>(panel + index, origin + (row * pitch + column),
                             row < rows && column < columns ? 4 : 0);
    }
    ws_cp_async_commit_group();
    ws_cp_async_wait_group_and_sync<0>();
}

// The mainloop. `panel` points to the warp tile's first element in the panel.
template <bool TALL, int LONG_EXTENT, int MMA_ROWS, int MMA_TILES>
WS_DEVICE void accumulate_warp_tile(const fp64_mma_params &params,
                                    fragment_loader<TALL, LONG_EXTENT> &loader, const float *panel,
                                    double (&accumulators)[MMA_ROWS][MMA_TILES][4]) {
    constexpr int K_STEPS = fragment_loader<TALL, LONG_EXTENT>::K_STEPS;
    int g = threadIdx.x % WS_WARP_SIZE / 4, t = threadIdx.x % 4, pitch = params.panel_pitch;
    panel += TALL ? t * pitch + g : g * pitch + t;
#pragma unroll 1
    for (int k_index = 0; k_index < params.k; k_index += MMA_K * K_STEPS) {
        fragment_loader<TALL, LONG_EXTENT> loaded = loader;
        loader.load_next(params);
        __syncwarp(); // prevents the compiler from sinking the loads to their use
#pragma unroll
        for (int k_step = 0; k_step < K_STEPS && k_index + MMA_K * k_step < params.k; k_step++) {
            const float *fragment = loaded.fragments[k_step];
            for (int j = 0; j < MMA_TILES; j++)
                for (int i = 0; i < MMA_ROWS; i++)
                    ws_mma_m16n8k4_f64(accumulators[i][j], fragment[2 * i], fragment[2 * i + 1],
                                       panel[MMA_N * j * (TALL ? 1 : pitch)]);
            panel += MMA_K * (TALL ? pitch : 1);
        }
    }
}

// The epilogue. Stores to partial sectors are slow, so 8 rows of C at a time are staged in shared
// memory, and adjacent lanes store adjacent elements. `valid_width` is the warp tile's extent
// inside C along the short dimension.
template <bool TALL, int MMA_ROWS, int MMA_TILES>
WS_DEVICE void store_warp_tile(const fp64_mma_params &params,
                               const double (&accumulators)[MMA_ROWS][MMA_TILES][4],
                               int valid_width, float *origin) {
    constexpr int LONG_EXTENT = 16 * MMA_ROWS,
                  PITCH = TALL ? MMA_N * (MMA_TILES | 1) : LONG_EXTENT + 4;
    __shared__ __align__(8) float warp_buffers[WARPS][8 * PITCH];
    float *buffer = warp_buffers[threadIdx.x / WS_WARP_SIZE];
    int lane = threadIdx.x % WS_WARP_SIZE, g = lane / 4, t = lane % 4;
    unsigned columns = TALL ? valid_width : LONG_EXTENT, reciprocal = 65536 / max(columns, 1U) + 1;
#pragma unroll
    for (int row_group = 0; row_group < (TALL ? LONG_EXTENT / 8 : MMA_TILES); row_group++) {
        for (int i = 0; i < (TALL ? 2 * MMA_TILES : LONG_EXTENT / 4); i++)
            if constexpr (TALL)
                buffer[g * PITCH + i / 2 * MMA_N + 2 * t + i % 2] =
                    (float)accumulators[row_group / 2][i / 2][row_group % 2 * 2 + i % 2];
            else
                buffer[(2 * t + i % 2) * PITCH + i / 2 * 8 + g] =
                    (float)accumulators[i / 4][row_group][i % 4];
        __syncwarp();
        unsigned c_pitch = TALL ? params.short_dimension : params.long_dimension;
        int element_count = (TALL ? 8 : min(8, valid_width - MMA_N * row_group)) * (int)columns;
#pragma unroll 2
        for (int index = lane; index < element_count; index += WS_WARP_SIZE) {
            unsigned row = index * reciprocal >> 16, column = index - row * columns;
            origin[row * c_pitch + column] = buffer[row * PITCH + column];
        }
        origin += 8 * c_pitch;
        __syncwarp();
    }
}

#endif

// The last warp tiles are shifted back to end at the edge of C, so some outputs are stored twice.
template <bool TALL, int LONG_EXTENT, int MMA_TILES>
static __global__ void __launch_bounds__(THREADS, 1)
    fp64_mma_kernel(fp64_mma_params params, const float *a, const float *b, float *c) {
#if WS_ARCH_SM80
    extern __shared__ float panel[];
    unsigned warp_tile = uint64_t{params.warp_tile_count} * blockIdx.x / gridDim.x +
                         __shfl_sync(WS_FULL_MASK, threadIdx.x / WS_WARP_SIZE, 0),
             warp_tile_end = uint64_t{params.warp_tile_count} * (blockIdx.x + 1) / gridDim.x;
    fragment_loader<TALL, LONG_EXTENT> loader;
    int long_index = 0, short_index = 0;
    auto start_tile = [&] {
        long_index = min(warp_tile / params.panel_width_tiles * LONG_EXTENT,
                         (unsigned)(params.long_dimension - LONG_EXTENT));
        short_index = warp_tile % params.panel_width_tiles * MMA_TILES * MMA_N;
        loader.start_tile(params, TALL ? a : b, long_index);
    };
    if (warp_tile < warp_tile_end)
        start_tile();
    int panel_start = blockIdx.y * params.panel_width_tiles * MMA_TILES * MMA_N,
        remaining_width = params.short_dimension - panel_start;
    if (TALL)
        load_panel(params, b + panel_start, params.short_dimension, params.k, remaining_width,
                   panel);
    else
        load_panel(params, a + panel_start * params.k, params.k, remaining_width, params.k, panel);
    c += panel_start * (TALL ? 1 : int64_t{params.long_dimension});
    while (warp_tile < warp_tile_end) {
        double accumulators[LONG_EXTENT / 16][MMA_TILES][4] = {};
        accumulate_warp_tile(params, loader, panel + short_index * (TALL ? 1 : params.panel_pitch),
                             accumulators);
        float *origin = TALL ? c + int64_t{long_index} * params.short_dimension + short_index
                             : c + int64_t{short_index} * params.long_dimension + long_index;
        int valid_width = min(MMA_TILES * MMA_N, remaining_width - short_index);
        if ((warp_tile += WARPS) < warp_tile_end)
            start_tile();
        store_warp_tile<TALL>(params, accumulators, valid_width, origin);
    }
#endif
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
