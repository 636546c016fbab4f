// The thread block tile of the SIMT GEMM, and the loader that copies a k-tile to shared memory.
#ifndef CASES_KERNELS_GEMM_SIMT_TILE_CUH
#define CASES_KERNELS_GEMM_SIMT_TILE_CUH

#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/gemm/simt/operands.cuh"

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

// A block computes m x n outputs, in k-tiles of k elements.
struct ws_simt_tile {
    int m, n, k;
    int thread_m, thread_n; // outputs per thread; a warp is 4 threads along m by 8 along n
    int k_slices;           // groups of warps that divide each k-tile (sliced-K)
    int flush_interval;     // k elements per block of a blocked summation; 0 disables blocking
    int blocks_per_sm;      // the target occupancy

    bool pads_b; // as A is padded, for a loader that transposes B

    __host__ __device__ constexpr int get_slice_thread_count() const {
        return m / thread_m * (n / thread_n);
    }
    __host__ __device__ constexpr int get_thread_count() const {
        return get_slice_thread_count() * k_slices;
    }
    // A is stored transposed. The padding spreads the writes of 16 k elements of a row over the
    // banks.
    __host__ __device__ constexpr int get_a_offset(int k_index) const {
        return k_index * (m + 4) + k_index / 8 * 8;
    }
    __host__ __device__ constexpr int get_b_offset(int k_index) const {
        return pads_b ? k_index * (n + 4) + k_index / 8 * 8 : k_index * n;
    }
    __host__ __device__ constexpr int get_stage_floats() const {
        return get_a_offset(k) + get_b_offset(k);
    }
    // Two stages. The epilogue reuses them for the k-slices' partial sums and to stage its stores.
    __host__ __device__ constexpr int get_shared_bytes() const {
        int stage_floats = 2 * get_stage_floats(), partial_floats = (k_slices - 1) * m * n;
        int epilogue_floats = get_slice_thread_count() * thread_n;
        return (int)sizeof(float) * (stage_floats > partial_floats + epilogue_floats
                                         ? stage_floats
                                         : partial_floats + epilogue_floats);
    }
};

// The compiler rematerializes a thread's indices for every k-tile. Kernels with scalar loads have
// spare registers and are faster if it does not, so this makes `value` opaque when WIDTH is 1.
template <int WIDTH>
WS_DEVICE int ws_simt_keep_in_register(int value) {
    if (WIDTH == 1)
        asm("" : "+r"(value));
    return value;
}

// Copies a ROWS x COLUMNS tile to shared memory. The mainloop computes between start_load and
// finish_load, which hides the load latency.
template <ws_simt_tile TILE, typename Operand, bool IS_A>
struct ws_simt_tile_loader {
    static constexpr int WIDTH = Operand::WIDTH, THREADS = TILE.get_thread_count();
    static constexpr int ROWS = IS_A ? TILE.m : TILE.k;
    static constexpr int COLUMNS = IS_A ? TILE.k : TILE.n;
    // The loads cover one panel of PANEL_COLUMNS columns before the next.
    static constexpr int PANEL_COLUMNS = IS_A && COLUMNS > 16 ? 16 : COLUMNS;
    static constexpr int LOADS = ROWS * COLUMNS / WIDTH,
                         ITERATIONS = (LOADS + THREADS - 1) / THREADS;
    static constexpr bool USES_CP_ASYNC = WS_SIMT_USES_CP_ASYNC<Operand> && (!IS_A || WIDTH == 1);
    static_assert(!(LOADS & (LOADS - 1)) && !(THREADS & (THREADS - 1)),
                  "LOADS and THREADS must be powers of two, so that a load's offset is the sum of "
                  "a thread offset and an iteration offset");

    typename Operand::fragment fragments[ITERATIONS];
    unsigned pitch;
    int64_t global_offset;
    int shared_offset, remaining_extent, k_index; // of the thread's first load

    static __device__ int get_row(unsigned load_index) {
        return load_index * WIDTH / PANEL_COLUMNS % ROWS;
    }
    static __device__ int get_column(unsigned load_index) {
        return load_index * WIDTH % PANEL_COLUMNS +
               load_index * WIDTH / (PANEL_COLUMNS * ROWS) * PANEL_COLUMNS;
    }
    static __device__ int get_shared_offset(unsigned load_index) {
        constexpr ws_simt_tile tile = TILE;
        return IS_A ? tile.get_a_offset(get_column(load_index)) + get_row(load_index)
                    : get_row(load_index) * COLUMNS + get_column(load_index);
    }
    static __device__ bool is_idle() {
        return LOADS < THREADS && threadIdx.x >= LOADS;
    }

    // `extent` is the number of rows of A, or columns of B, from the tile's origin to the matrix's
    // end.
    __device__ ws_simt_tile_loader(unsigned row_pitch, int extent) : pitch(row_pitch) {
        unsigned row = get_row(threadIdx.x), column = get_column(threadIdx.x);
        global_offset = uint64_t{row} * pitch + column;
        shared_offset = ws_simt_keep_in_register<WIDTH>(get_shared_offset(threadIdx.x));
        remaining_extent =
            ws_simt_keep_in_register<WIDTH>(is_idle() ? 0 : extent - (int)(IS_A ? row : column));
        k_index = ws_simt_keep_in_register<WIDTH>(IS_A ? column : row);
    }

    __device__ void start_load(const Operand &operand, int64_t offset, int remaining_k,
                               float *stage) {
        int64_t thread_offset = offset + global_offset;
        int rows = IS_A ? remaining_extent : remaining_k - k_index,
            columns = IS_A ? remaining_k - k_index : remaining_extent;
#pragma unroll
        for (int iteration = 0; iteration < ITERATIONS; iteration++) {
            int row = get_row(iteration * THREADS), column = get_column(iteration * THREADS);
            bool in_bounds = row < rows && column < columns;
            int64_t load_offset = uint64_t{pitch} * (unsigned)row + column;
            if constexpr (!USES_CP_ASYNC)
                fragments[iteration] = in_bounds ? operand.load(thread_offset + load_offset)
                                                 : typename Operand::fragment{};
            else if (!is_idle())
                ws_cp_async_zfill<4 * WIDTH, false>(
                    stage + shared_offset + get_shared_offset(iteration * THREADS),
                    operand.elements + thread_offset + load_offset, in_bounds ? 4 * WIDTH : 0);
        }
    }

    __device__ void finish_load(const Operand &operand, float *stage) const {
        if (USES_CP_ASYNC)
            return ws_cp_async_wait_all();
        if (is_idle())
            return;
#pragma unroll
        for (int iteration = 0; iteration < ITERATIONS; iteration++) {
            float *destination = stage + shared_offset + get_shared_offset(iteration * THREADS);
            ws_float_vector<WIDTH> values;
            operand.decode(fragments[iteration], values.data);
            if constexpr (IS_A)
                for (int i = 0; i < WIDTH; i++)
                    destination[i * (ROWS + 4)] = values.data[i];
            else
                *(ws_float_vector<WIDTH> *)destination = values;
        }
    }
};

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
