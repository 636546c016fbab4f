// The shared-memory pipeline of the wgmma kernel. A stage holds a k-tile of A and B. The loaders
// copy it, the splitters replace its B by high and low parts, and the consumers multiply it.
#ifndef CASES_KERNELS_GEMM_SPLIT_TF32_WGMMA_PIPELINE_CUH
#define CASES_KERNELS_GEMM_SPLIT_TF32_WGMMA_PIPELINE_CUH

#include "cases/kernels/common/ptx_sm90.cuh"
#include "cases/kernels/common/shared_memory.cuh"
#include "cases/kernels/gemm/split_tf32/stage.cuh"

#if WS_ARCH_SM90A

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

enum { WS_TF32_SPLITTER_BARRIER = 1, WS_TF32_CONSUMER_BARRIER }; // for ws_bar_sync

// The pipeline state of one thread. All threads of the block construct it.
template <ws_tf32_tile TILE>
struct ws_tf32_pipeline {
    static_assert(TILE.k == 32, "a row of B's parts is one 128-byte swizzle");
    static_assert(TILE.stage_count % TILE.warps_k == 0, "a stage belongs to one k-slice");
    static constexpr int STAGE_FLOATS = TILE.get_stage_floats(),
                         B_OFFSET = TILE.get_operand_floats(TILE.m), PART_FLOATS = TILE.n * TILE.k;

    struct stage_state {
        uint64_t loaded, split, empty; // mbarriers
        // Otherwise, B's high part is B itself and its low part is zero.
        bool is_b_in_range;
    };

    static_assert(sizeof(stage_state) == WS_TF32_STATE_FLOATS * sizeof(float));

    float *shared; // the stages, the outputs of the epilogue, and the stages' states
    int stage = 0;
    uint32_t phase = 0;

    __device__ explicit ws_tf32_pipeline(float *shared_memory) : shared(shared_memory) {
        if (threadIdx.x < TILE.stage_count * WS_WARP_SIZE && threadIdx.x % WS_WARP_SIZE == 0) {
            stage_state &state = (&get_state())[threadIdx.x / WS_WARP_SIZE];
            ws_mbarrier_init(ws_cvta_to_shared(&state.loaded), WS_TF32_PRODUCER_THREADS);
            ws_mbarrier_init(ws_cvta_to_shared(&state.split),
                             WS_TF32_PRODUCER_THREADS / WS_WARP_SIZE);
            ws_mbarrier_init(ws_cvta_to_shared(&state.empty), TILE.m / 16);
        }
        __syncthreads();
    }

    __device__ float *get_a() const {
        return shared + stage * STAGE_FLOATS;
    }
    __device__ float *get_b() const {
        return get_a() + B_OFFSET;
    }
    __device__ stage_state &get_state() const {
        constexpr int OFFSET = TILE.stage_count * STAGE_FLOATS + TILE.get_output_floats();
        return ((stage_state *)(shared + OFFSET))[stage];
    }
    __device__ void advance() {
        if (++stage == TILE.stage_count)
            stage = 0, phase ^= 1;
    }
};

// The loaders copy aligned float4, so a line of a stage starts this many floats late. Lines that
// are 4 apart have the same shift.
WS_DEVICE int ws_get_line_shift(const ws_strided_operand &operand, unsigned entry, unsigned line) {
    return int((unsigned((uintptr_t)operand.elements / sizeof(float)) +
                entry * (unsigned)operand.batch_stride + line * operand.pitch) %
               4);
}

// Loads from a stage. The compiler would merge the plain loads of the two layouts' branches, which
// replaces their immediate offsets by address arithmetic.
template <typename Element = float>
WS_DEVICE Element ws_load_from_stage(const float *base, int constant_offset) {
    return ws_load_shared<Element>(ws_cvta_to_shared(base) + 4 * constant_offset);
}

// Returns the offset in a stage of an operand's element.
template <ws_tf32_tile TILE, int EXTENT>
WS_DEVICE int ws_get_shifted_offset(const ws_strided_operand &operand, unsigned entry, int outer,
                                    int k) {
    return ws_get_line_shift(operand, entry, operand.is_k_major ? outer : k) +
           (operand.is_k_major ? ws_get_stage_offset<TILE, EXTENT, true>(outer, k)
                               : ws_get_stage_offset<TILE, EXTENT, false>(outer, k));
}

// Returns the offset of an element in a part of B, which is K-major and swizzled.
WS_DEVICE int ws_get_part_offset(int column, int k) {
    return column * 32 + (k ^ column % 8 * 4);
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
#endif
