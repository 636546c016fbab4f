// The transforms by cuFFT. Two real planes form the real and imaginary parts of one complex plane,
// and a batch has a fixed number of such pairs. One plan per FFT size therefore serves every layer,
// batch size and direction, and a batch stays in L2 between kernels. Batches alternate between two
// streams, so the kernels of one fill the gaps between those of the other.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/side_stream.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/conv/fft/fft.h"
#include "cases/kernels/conv/fft/spectra.cuh"
#include "cases/kernels/vendor/loader.cuh"

#include <cufft.h>

constexpr int THREADS = 256, MAX_PLANS = 32, BATCH_BYTES = 8 << 20;
// A block of convert_spectra_kernel transposes this many bins of this many pairs.
constexpr int TRANSPOSE_TILE = WS_WARP_SIZE;
constexpr int BLOCK_PAIRS = 8, BLOCK_SAMPLES = 256; // per block of copy_samples_kernel

static const ws_vendor_library cufft = {
    .file = WS_VENDOR_FILE("cufft", CUFFT_VER_MAJOR),
    .is_unsupported = [](int status) { return status == CUFFT_NOT_SUPPORTED; }};

#define CUFFT(context, ...) WS_VENDOR_CALL(context, cufft, __VA_ARGS__)

struct ws_fft_plan {
    int fft_size, batch_pairs;
    cufftHandle handle;
    size_t batch_bytes, work_bytes; // per stream
};

static ws_side_stream side_stream; // never destroyed, like the cached plans that refer to it

const ws_fft_plan *ws_fft_get_plan(ws_kernel_context context, int fft_size) {
    static ws_fft_plan cache[MAX_PLANS];
    ws_fft_plan *entry = cache;
    while (entry->fft_size && entry->fft_size != fft_size)
        entry++;
    if (entry->fft_size)
        return entry;
    if (!side_stream.stream)
        side_stream.create();
    int dimensions[] = {fft_size, fft_size}, sample_count = fft_size * fft_size;
    int batch_pairs = max(1, BATCH_BYTES / (int)sizeof(float2) / sample_count);
    batch_pairs -= batch_pairs > TRANSPOSE_TILE ? batch_pairs % TRANSPOSE_TILE : 0;
    ws_fft_plan plan = {fft_size, batch_pairs, 0, sizeof(float2) * sample_count * batch_pairs};
    if (!CUFFT(context, cufftCreate, &plan.handle))
        return nullptr;
    if (!CUFFT(context, cufftSetAutoAllocation, plan.handle, false) ||
        !CUFFT(context, cufftMakePlanMany, plan.handle, 2, dimensions, nullptr, 1, sample_count,
               nullptr, 1, sample_count, CUFFT_C2C, batch_pairs, &plan.work_bytes)) {
        CUFFT(context, cufftDestroy, plan.handle);
        return nullptr;
    }
    plan.work_bytes = ws_round_up((int64_t)plan.work_bytes, 256);
    *entry = plan;
    return entry;
}

size_t ws_fft_get_workspace_bytes(const ws_fft_plan *plan) {
    return 2 * (plan->batch_bytes + plan->work_bytes);
}

typedef struct {
    float2 *samples;
    int first_pair, pair_count;
    bool is_odd; // the last pair has no second plane
    ws_fast_divisor fft_size;
} pair_batch;

// Gathers pairs of planes from the tensor, or scatters them to it. A thread copies one sample of
// each of the block's pairs.
template <bool SCATTER>
static __global__ void __launch_bounds__(BLOCK_SAMPLES)
    copy_samples_kernel(const __grid_constant__ ws_fft_tiles tiles, pair_batch batch) {
    __shared__ ws_fft_plane planes[2 * BLOCK_PAIRS];
    int first_pair = blockIdx.x * BLOCK_PAIRS, remaining_pairs = batch.pair_count - first_pair;
    if (threadIdx.x < 2 * BLOCK_PAIRS)
        planes[threadIdx.x] =
            tiles.get_plane(2 * (batch.first_pair + first_pair) + (int)threadIdx.x);
    __syncthreads();
    int64_t sample_count = int64_t{batch.fft_size.value} * batch.fft_size.value;
    int sample = blockIdx.y * blockDim.x + threadIdx.x;
    auto [i, j] = ws_fast_divmod(sample, batch.fft_size);
    if (sample >= sample_count)
        return;
    float2 *thread_samples = batch.samples + first_pair * sample_count + sample,
           values[BLOCK_PAIRS];
    auto copy_sample = [&](ws_fft_plane plane, float &value) {
        if (!SCATTER)
            value = tiles.is_in_bounds(plane, i, j) ? __ldg(tiles.get_address(plane, i, j)) : 0;
        else if (tiles.is_in_bounds(plane, i, j))
            *tiles.get_address(plane, i, j) = value;
    };
    for (int pair = 0; SCATTER && pair < BLOCK_PAIRS; pair++)
        values[pair] = thread_samples[min(pair, remaining_pairs - 1) * sample_count];
#pragma unroll
    for (int pair = 0; pair < BLOCK_PAIRS; pair++)
        if (!SCATTER || pair < remaining_pairs) {
            copy_sample(planes[2L * pair], values[pair].x);
            copy_sample(planes[2L * pair + 1], values[pair].y);
        }
    for (int pair = 0; !SCATTER && pair < BLOCK_PAIRS; pair++)
        if (pair < remaining_pairs)
            thread_samples[pair * sample_count] = values[pair];
}

// If Z is the spectrum of a + ib, then Z(k) = A(k) + iB(k), and conj Z(-k) = A(k) - iB(k). This
// kernel separates Z into A and B, or merges them into Z. It also transposes between the pair-major
// order of cuFFT and the bin-major order of `spectra`.
template <bool MERGE>
static __global__ void __launch_bounds__(THREADS)
    convert_spectra_kernel(ws_fft_spectra spectra, pair_batch batch) {
    constexpr int WARPS = THREADS / WS_WARP_SIZE, ITERATIONS = TRANSPOSE_TILE / WARPS;
    __shared__ float4 tile[TRANSPOSE_TILE][TRANSPOSE_TILE + 1]; // indexed by [pair][bin]
    int fft_size = spectra.fft_size, lane = threadIdx.x % WS_WARP_SIZE,
        warp = threadIdx.x / WS_WARP_SIZE;
    int first_pair = blockIdx.y * TRANSPOSE_TILE, first_bin = blockIdx.x * TRANSPOSE_TILE;
    int remaining_pairs = batch.pair_count - first_pair,
        remaining_bins = ws_fft_count_bins(fft_size) - first_bin;

    int bin = first_bin + lane,
        frequency = bin > fft_size / 2 ? bin + ws_fft_count_skipped_bins(fft_size) : bin;
    auto [u, v] = ws_fast_divmod(frequency, batch.fft_size);
    int negated_frequency = (u ? fft_size - u : 0) * fft_size + (v ? fft_size - v : 0);
    auto for_each_pair = [&](auto visit) {
#pragma unroll
        for (int iteration = 0; iteration < ITERATIONS; iteration++)
            if (int pair = warp + iteration * WARPS;
                pair < remaining_pairs && lane < remaining_bins)
                visit(iteration, batch.samples + int64_t{first_pair + pair} * fft_size * fft_size,
                      tile[pair][lane]);
    };
    auto for_each_bin = [&](auto visit) {
#pragma unroll
        for (int iteration = 0; iteration < ITERATIONS; iteration++)
            if (int tile_bin = warp + iteration * WARPS;
                tile_bin < remaining_bins && lane < remaining_pairs)
                visit(iteration,
                      (float4 *)(spectra.values + (first_bin + tile_bin) * spectra.pitch) +
                          (batch.first_pair + first_pair + lane),
                      tile[lane][tile_bin]);
    };
    float4 registers[ITERATIONS];
    if (MERGE) {
        for_each_bin([&](int iteration, float4 *bin_pair, float4 &) {
            registers[iteration] = __ldcs(bin_pair);
        });
        bool is_unpaired = batch.is_odd && lane == remaining_pairs - 1;
        for_each_bin([&](int iteration, float4 *, float4 &shared) {
            shared = is_unpaired ? float4{registers[iteration].x, registers[iteration].y, 0, 0}
                                 : registers[iteration];
        });
        __syncthreads();
        for_each_pair([&](int, float2 *z, float4 bin_pair) {
            z[frequency] = {bin_pair.x - bin_pair.w, bin_pair.y + bin_pair.z};
            z[negated_frequency] = {bin_pair.x + bin_pair.w, bin_pair.z - bin_pair.y};
        });
    } else {
        for_each_pair([&](int iteration, float2 *z, float4 &) {
            float2 positive = z[frequency], negative = z[negated_frequency];
            registers[iteration] = {positive.x, positive.y, negative.x, negative.y};
        });
        for_each_pair([&](int iteration, float2 *, float4 &shared) {
            float4 z = registers[iteration];
            shared = {(z.x + z.z) / 2, (z.y - z.w) / 2, (z.y + z.w) / 2, (z.z - z.x) / 2};
        });
        __syncthreads();
        for_each_bin([](int, float4 *bin_pair, float4 shared) { __stcs(bin_pair, shared); });
    }
}

static void transform_batch(ws_kernel_context context, const ws_fft_plan *plan, ws_fft_tiles tiles,
                            ws_fft_spectra spectra, bool is_inverse, pair_batch batch,
                            cudaStream_t stream) {
    cufftHandle handle = plan->handle;
    int64_t sample_count = int64_t{spectra.fft_size} * spectra.fft_size;
    int sample_threads = min(BLOCK_SAMPLES, (int)ws_round_up(sample_count, WS_WARP_SIZE));
    dim3 sample_grid(ws_ceil_div(batch.pair_count, BLOCK_PAIRS),
                     ws_ceil_div(sample_count, BLOCK_SAMPLES));
    dim3 bin_grid(ws_ceil_div(ws_fft_count_bins(spectra.fft_size), TRANSPOSE_TILE),
                  ws_ceil_div(batch.pair_count, TRANSPOSE_TILE));
    if (is_inverse)
        convert_spectra_kernel<true><<<bin_grid, THREADS, 0, stream>>>(spectra, batch);
    else
        copy_samples_kernel<false><<<sample_grid, sample_threads, 0, stream>>>(tiles, batch);
    CUFFT(context, cufftSetStream, handle, stream);
    CUFFT(context, cufftSetWorkArea, handle, (char *)batch.samples + plan->batch_bytes);
    CUFFT(context, cufftExecC2C, handle, batch.samples, batch.samples,
          is_inverse ? CUFFT_INVERSE : CUFFT_FORWARD);
    if (is_inverse)
        copy_samples_kernel<true><<<sample_grid, sample_threads, 0, stream>>>(tiles, batch);
    else
        convert_spectra_kernel<false><<<bin_grid, THREADS, 0, stream>>>(spectra, batch);
}

void ws_fft_enqueue_transform(ws_kernel_context context, const ws_fft_plan *plan,
                              ws_fft_tiles tiles, ws_fft_spectra spectra, bool is_inverse,
                              void *workspace) {
    int total_pairs = (tiles.plane_count + 1) / 2, batch_pairs = plan->batch_pairs;
    if (total_pairs > batch_pairs)
        side_stream.fork(context.stream);
    for (int first_pair = 0, stream_index = 0; first_pair < total_pairs;
         first_pair += batch_pairs, stream_index = !stream_index) {
        char *stream_workspace =
            (char *)workspace + stream_index * ws_fft_get_workspace_bytes(plan) / 2;
        pair_batch batch = {(float2 *)stream_workspace, first_pair,
                            min(batch_pairs, total_pairs - first_pair),
                            tiles.plane_count % 2 && total_pairs - first_pair <= batch_pairs,
                            ws_make_fast_divisor(spectra.fft_size)};
        transform_batch(context, plan, tiles, spectra, is_inverse, batch,
                        stream_index ? side_stream.stream : context.stream);
    }
    if (total_pairs > batch_pairs)
        side_stream.join(context.stream);
}

void ws_cufft_format_version(char *text, size_t size) {
    ws_vendor_format_version(WS_VENDOR_FUNCTION(cufft, cufftGetProperty), text, size);
}
