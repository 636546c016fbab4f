// Loads codes from global memory directly into registers, from rows of any alignment.
#ifndef CASES_QUANTIZED_GEMM_CODE_LOADER_CUH
#define CASES_QUANTIZED_GEMM_CODE_LOADER_CUH

#include <stdint.h>

// The size in bytes of each load, a unit, for COUNT consecutive codes. Unaligned codes are
// extracted from aligned 4-byte words with a funnel shift.
template <int COUNT, bool ALIGNED>
constexpr unsigned LOAD_UNIT = ALIGNED || COUNT == 1 ? COUNT : 4;

// Prefetches one thread's COUNT consecutive codes from each of ROWS rows. Loads beyond the matrix
// are clamped to its last unit.
template <int ROWS, int COUNT, bool ALIGNED>
struct code_loader {
    static constexpr bool NEEDS_SHIFT = !ALIGNED && COUNT > 1;
    static constexpr unsigned UNIT = LOAD_UNIT<COUNT, ALIGNED>;
    static constexpr int WORDS = (COUNT + 3) / 4;
    const void *codes;
    unsigned max_index, next_index; // in units
    unsigned misalignment, pitch;   // in bytes: row 0's offset in its unit, and the row stride
    unsigned fragments[ROWS][WORDS + NEEDS_SHIFT];
    unsigned last_word =
        0; // with NEEDS_SHIFT, the last unit may be partial, so it is read by bytes

    __device__ code_loader(const void *matrix, unsigned code_count, unsigned last_unit,
                           unsigned first_offset, unsigned row_pitch)
        : codes(matrix), max_index(last_unit), next_index(first_offset / UNIT),
          misalignment(NEEDS_SHIFT ? first_offset % UNIT : 0), pitch(row_pitch) {
#pragma unroll
        for (unsigned byte = 0; NEEDS_SHIFT && byte < UNIT; byte++)
            if (unsigned offset = last_unit * UNIT + byte; offset < code_count)
                last_word |= unsigned{__ldg((const uint8_t *)codes + offset)} << 8 * byte;
    }

    // Loads `fragments`, then advances by `bytes`, which must be a multiple of 8.
    __device__ void load(unsigned bytes) {
#pragma unroll
        for (unsigned row = 0; row < ROWS; row++) {
            unsigned index =
                next_index + (NEEDS_SHIFT
                                  ? (misalignment + row % UNIT * pitch) / UNIT + row / UNIT * pitch
                                  : row * (pitch / UNIT));
            if constexpr (UNIT == 1) {
                fragments[row][0] = __ldg((const uint8_t *)codes + min(index, max_index));
            } else if constexpr (UNIT == 2) {
                fragments[row][0] = __ldg((const uint16_t *)codes + min(index, max_index));
            } else if constexpr (UNIT == 8) {
                uint2 pair = __ldg((const uint2 *)codes + min(index, max_index));
                fragments[row][0] = pair.x, fragments[row][1] = pair.y;
            } else if constexpr (NEEDS_SHIFT) {
                for (int i = 0; i <= WORDS; i++)
                    fragments[row][i] = index + i < max_index
                                            ? __ldg((const unsigned *)codes + (index + i))
                                            : last_word;
            } else {
                for (int i = 0; i < WORDS; i++)
                    fragments[row][i] = __ldg((const unsigned *)codes + min(index + i, max_index));
            }
        }
        next_index += bytes / UNIT;
    }

    __device__ void extract_words(unsigned (&words)[ROWS][WORDS]) const {
#pragma unroll
        for (unsigned row = 0; row < ROWS; row++)
            for (int i = 0; i < WORDS; i++)
                words[row][i] =
                    __funnelshift_r(fragments[row][i], fragments[row][i + NEEDS_SHIFT],
                                    NEEDS_SHIFT ? 8 * (misalignment + row % UNIT * pitch) : 0);
    }
};

#endif
