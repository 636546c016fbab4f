// Lists the skinny GEMM's tilings, and offers those with the lowest estimates.
#include "cases/kernels/gemm/skinny/tiling.h"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/split_k.h"

#include <algorithm>
#include <math.h>
#include <string.h>
#include <vector>

constexpr int MAX_STAGE_FLOATS = 12 << 10, MAX_SHORT_DIMENSION = 128;
constexpr size_t MAX_OFFERS_PER_SUBTILE = 24;

int ws_skinny_get_shared_bytes(ws_skinny_tiling tiling, int64_t k) {
    int pipeline_floats = std::min<int>(ws_skinny_count_k_tiles(tiling, k), WS_SKINNY_STAGES) *
                          ws_skinny_get_stage_floats(tiling);
    int epilogue_floats = ws_skinny_get_tile_m(tiling) * ws_skinny_get_tile_n(tiling)
                          << tiling.log_k_slices;
    return std::max(pipeline_floats, epilogue_floats) * (int)sizeof(float);
}

static int64_t count_tiles(ws_skinny_tiling tiling, ws_gemm_shape shape) {
    return ws_ceil_div(shape.m, ws_skinny_get_tile_m(tiling)) *
           ws_ceil_div(shape.n, ws_skinny_get_tile_n(tiling));
}

static int get_blocks_per_sm(const ws_device_model &device, ws_skinny_tiling tiling, int64_t k) {
    return ws_estimate_blocks_per_sm(&device, ws_skinny_get_thread_count(tiling),
                                     WS_SKINNY_MAX_REGISTERS(tiling.subtile_m),
                                     ws_skinny_get_shared_bytes(tiling, k));
}

// The instructions that one thread issues. A 16-byte load from shared memory takes the time of 4
// instructions, and a copy or a store needs about 10 with its addressing.
static double count_instructions(ws_gemm_shape shape, ws_skinny_tiling tiling) {
    double thread_count = ws_skinny_get_thread_count(tiling), k_slices = 1 << tiling.log_k_slices;
    double tile_m = ws_skinny_get_tile_m(tiling), tile_n = ws_skinny_get_tile_n(tiling),
           tile_k = 1 << tiling.log_tile_k, k_tiles = ws_skinny_count_k_tiles(tiling, shape.k);
    double thread_k = fmin(k_tiles * tile_k, (double)shape.k) / k_slices;
    double accumulator_count = tile_m * tile_n * k_slices / thread_count,
           fragment_size = tiling.subtile_m + tiling.subtile_n;
    bool uses_warp_mma = ws_skinny_uses_warp_mma(tiling);
    double a_width = uses_warp_mma ? 4 : ws_skinny_get_vector_width(shape.k),
           b_width = uses_warp_mma ? 4 : ws_skinny_get_vector_width(shape.n);
    double copies = k_tiles * (ceil(tile_k * tile_m / a_width / thread_count) +
                               ceil(tile_k * tile_n / b_width / thread_count));
    double stores = tile_m * tile_n / (shape.n % 4 ? 1 : 4) / thread_count +
                    (k_slices > 1 ? accumulator_count : 0);
    // The FP64 tensor cores have half the rate at which FP32 instructions issue.
    double math = thread_k * (uses_warp_mma ? accumulator_count / 2 + fragment_size / 16
                                            : accumulator_count + fragment_size);
    return 80 + 30 * k_tiles + math + 10 * (copies + stores);
}

static double estimate_tiling_ns(const ws_candidate_list *list, ws_gemm_shape shape,
                                 ws_skinny_tiling tiling) {
    constexpr double SECTOR_BYTES = 32;
    double block_count = (double)count_tiles(tiling, shape) * tiling.split_k_slices;
    double k_tiles = ws_skinny_count_k_tiles(tiling, shape.k),
           tile_k = fmin(1 << tiling.log_tile_k, (double)shape.k),
           rows = fmin(ws_skinny_get_tile_m(tiling), (double)shape.m),
           columns = fmin(ws_skinny_get_tile_n(tiling), (double)shape.n);
    // A tile's row that is not a whole row of its matrix wastes part of a sector.
    double k_tile_bytes =
        rows * (sizeof(float) * tile_k + (tile_k < (double)shape.k ? SECTOR_BYTES : 0)) +
        tile_k * (sizeof(float) * columns + (columns < (double)shape.n ? SECTOR_BYTES : 0));
    ws_kernel_work work = {.memory_bytes = ws_gemm_count_bytes(shape, sizeof(float)),
                           .load_bytes = block_count * k_tiles * k_tile_bytes,
                           .block_count = block_count,
                           .blocks_per_sm = get_blocks_per_sm(list->device, tiling, shape.k),
                           .serial_loads = 1 + k_tiles / (WS_SKINNY_STAGES - 1)};
    ws_add_instructions(&work, ws_skinny_get_thread_count(tiling),
                        count_instructions(shape, tiling));
    return ws_estimate_ns(list, work) +
           ws_split_k_estimate_ns(list, tiling.split_k_slices, shape.m * shape.n);
}

struct estimated_tiling {
    ws_skinny_tiling tiling;
    double estimate_ns;
};

struct tiling_search {
    const ws_candidate_list *list;
    ws_gemm_shape shape;
    std::vector<estimated_tiling> results;

    void search_split_k(ws_skinny_tiling tiling) {
        ws_split_k_options options = {
            shape, count_tiles(tiling, shape), get_blocks_per_sm(list->device, tiling, shape.k),
            ((shape.k - 1) >> tiling.log_tile_k) + 1,
            ws_skinny_uses_warp_mma(tiling) ? 0 : WS_MAX_ACCUMULATED_TERMS};
        for (int slice_count : ws_list_slice_counts(list, options)) {
            tiling.split_k_slices = slice_count;
            if (options.block_count <= INT32_MAX &&
                ws_skinny_get_shared_bytes(tiling, shape.k) <= list->device.max_shared_bytes)
                results.push_back({tiling, estimate_tiling_ns(list, shape, tiling)});
        }
    }

    // Tries each number of k-slices, and each number of k elements that a subtile sums per k-tile.
    void search_tile_k(ws_skinny_tiling tiling) {
        int min_log_subtile_k = ws_skinny_uses_warp_mma(tiling) ? 3 : 2, max_log_subtile_k = 6;
        for (; ws_skinny_get_thread_count(tiling) <= WS_SKINNY_MAX_THREADS; tiling.log_k_slices++)
            for (int log_subtile_k = min_log_subtile_k; log_subtile_k <= max_log_subtile_k;
                 log_subtile_k++) {
                tiling.log_tile_k = tiling.log_k_slices + log_subtile_k;
                bool is_half_empty = tiling.log_tile_k > min_log_subtile_k &&
                                     1 << (tiling.log_tile_k - 1) >= shape.k;
                if (!is_half_empty && ws_skinny_get_thread_count(tiling) >= 2 * WS_WARP_SIZE &&
                    ws_skinny_get_stage_floats(tiling) <= MAX_STAGE_FLOATS)
                    search_split_k(tiling);
            }
    }

    // Tries each power-of-two tile of these subtiles, up to the first that covers C.
    void search_tiles(int subtile_m, int subtile_n) {
        for (int log_m = 0; log_m <= 8 && (!log_m || subtile_m << (log_m - 1) < shape.m); log_m++)
            for (int log_n = 0; log_n <= 8 && (!log_n || subtile_n << (log_n - 1) < shape.n);
                 log_n++)
                search_tile_k({subtile_m, subtile_n, log_m, log_n, 0, 0, 1});
    }
};

static void offer_subtile(ws_candidate_list *list, ws_gemm_shape shape, int subtile_m,
                          int subtile_n) {
    tiling_search search = {list, shape};
    search.search_tiles(subtile_m, subtile_n);
    std::vector<estimated_tiling> &results = search.results;
    std::stable_sort(results.begin(), results.end(), [](const auto &first, const auto &second) {
        return first.estimate_ns < second.estimate_ns;
    });
    results.resize(std::min(results.size(), MAX_OFFERS_PER_SUBTILE));
    for (auto [tiling, estimate_ns] : results) {
        ws_candidate candidate = {.estimate_ns = estimate_ns};
        static_assert(sizeof tiling <= sizeof candidate.parameters);
        memcpy(candidate.parameters, &tiling, sizeof tiling);
        ws_offer_candidate(list, candidate, "skinny-%dx%d:%dx%dx%d-t%d-k%d", subtile_m, subtile_n,
                           ws_skinny_get_tile_m(tiling), ws_skinny_get_tile_n(tiling),
                           1 << tiling.log_tile_k, ws_skinny_get_thread_count(tiling),
                           tiling.split_k_slices);
    }
}

void ws_skinny_offer_tilings(ws_candidate_list *list, ws_gemm_shape shape, bool has_fp64_mma) {
    if (shape.n == 1 || std::min(shape.m, shape.n) > MAX_SHORT_DIMENSION)
        return;
    offer_subtile(list, shape, 1, 4);
    if (shape.m > 1)
        offer_subtile(list, shape, 4, 4);
    if (shape.m > 4 && shape.n > 4 && has_fp64_mma)
        offer_subtile(list, shape, 16, 16);
}
