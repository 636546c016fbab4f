// Measures the ceilings: peak memory, PCIe and arithmetic rates, and the timer's floor and
// resolution. It uses the same timer as the benchmarks.
#include "device/cuda/backend.cuh"

#include <gsl/gsl_sort_double.h>
#include <initializer_list>

constexpr size_t MIB = 1 << 20;

template <typename Work>
static double measure_time_ns(Work work, int stream_count, bool block_stream) {
    ws_timing_request request = {.flush_l2 = true,
                                 .block_stream = block_stream,
                                 .stream_count = stream_count,
                                 .enqueue_timed = [](void *context) { (*(Work *)context)(); },
                                 .context = &work};
    return ws_cuda_measure_time(&request).elapsed_ns;
}

// Returns the highest rate of four runs, in bytes or flops per ns. `work` returns the bytes or
// flops that it enqueued.
template <typename Work>
static double measure_peak_rate(Work work, int stream_count = 1) {
    double bytes_or_flops = 0, min_ns = INFINITY;
    for (int run = 0; run < 4; run++)
        min_ns =
            fmin(min_ns, measure_time_ns([&] { bytes_or_flops = work(); }, stream_count, run > 0));
    return bytes_or_flops / min_ns;
}

static double enqueue_transfer(void *destination, const void *source, size_t bytes,
                               int stream_index) {
    cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault,
                    ws_cuda_get_stream(stream_index));
    return (double)bytes;
}

static void set_ceiling(json_t *ceilings, const char *name, double value) {
    json_object_set_new(ceilings, name, json_real(round(value * 10) / 10));
}

static void measure_memory_bandwidth(json_t *ceilings, char *device_buffer, size_t bytes) {
    set_ceiling(ceilings, "write_gb_s", measure_peak_rate([&] {
                    return ws_cuda_launch_write_probe(device_buffer, bytes), (double)bytes;
                }));
    set_ceiling(ceilings, "read_gb_s", measure_peak_rate([&] {
                    return ws_cuda_launch_read_probe(device_buffer, bytes), (double)bytes;
                }));
    set_ceiling(ceilings, "copy_gb_s", measure_peak_rate([&] {
                    return 2 *
                           enqueue_transfer(device_buffer, device_buffer + bytes / 2, bytes / 2, 0);
                }));
}

// The ratio of uploaded to downloaded bytes in a transfer. Read requests share the link with the
// downloaded data, so the duplex rate depends on this ratio.
struct traffic_mix {
    const char *rate_key;
    int upload_parts, download_parts;
};

constexpr traffic_mix TRAFFIC_MIXES[] = {
    {"upload_gb_s", 1, 0}, {"download_gb_s", 0, 1}, {"duplex_gb_s", 1, 1},
    {"duplex_gb_s", 3, 2}, {"duplex_gb_s", 2, 3},
};
constexpr int MAX_PARTS = 3;
// Enough to saturate PCIe 5.0 x16 on an H100, where a grid that fills the GPU is slower.
constexpr int ZERO_COPY_BLOCKS = 48, ZERO_COPY_THREADS = 128;

// Reads `upload_parts` arrays of `part_words` words from `pinned_buffer`, and writes
// `download_parts` arrays after them.
static __global__ void transfer_zero_copy(uint4 *pinned_buffer, size_t part_words, int upload_parts,
                                          int download_parts) {
    for (size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < part_words;
         i += size_t{gridDim.x} * blockDim.x) {
        uint4 words[MAX_PARTS] = {}; // loaded before any is used, so that the reads overlap
#pragma unroll
        for (int part = 0; part < MAX_PARTS; part++)
            if (part < upload_parts)
                words[part] = pinned_buffer[part * part_words + i];
        unsigned checksum = 0;
        for (uint4 word : words)
            checksum ^= word.x ^ word.y ^ word.z ^ word.w;
        for (int part = 0; part < download_parts; part++)
            pinned_buffer[(upload_parts + part) * part_words + i] = {checksum, 0, 0, 0};
        if (download_parts == 0 && checksum == 0x5eed5eedU) // prevents dead-code elimination
            pinned_buffer[i].x = 0;
    }
}

// Transfers about `bytes` in each traffic mix, with the copy engines and with a zero-copy kernel,
// and keeps the maximum of each rate in `rates`. Either method can be faster: one H100 host reached
// 55 GB/s in duplex with the copy engines, and 74 GB/s with a kernel.
static void measure_pcie(json_t *rates, char *device_buffer, char *pinned_buffer, size_t bytes) {
    for (traffic_mix mix : TRAFFIC_MIXES) {
        size_t part_bytes = bytes / (mix.upload_parts + mix.download_parts) / 4096 * 4096;
        size_t upload_bytes = mix.upload_parts * part_bytes;
        size_t download_bytes = mix.download_parts * part_bytes;
        auto enqueue_copies = [&] {
            if (upload_bytes > 0)
                enqueue_transfer(device_buffer, pinned_buffer, upload_bytes, 0);
            if (download_bytes > 0)
                enqueue_transfer(pinned_buffer + upload_bytes, device_buffer + upload_bytes,
                                 download_bytes, upload_bytes > 0 ? 1 : 0);
        };
        auto launch_kernel = [&] {
            transfer_zero_copy<<<ZERO_COPY_BLOCKS, ZERO_COPY_THREADS, 0, ws_cuda_get_stream(0)>>>(
                (uint4 *)pinned_buffer, part_bytes / sizeof(uint4), mix.upload_parts,
                mix.download_parts);
        };
        // The L2 flush before each timing hides the host's launch latency.
        int stream_count = upload_bytes > 0 && download_bytes > 0 ? 2 : 1;
        double min_ns = fmin(measure_time_ns(enqueue_copies, stream_count, false),
                             measure_time_ns(launch_kernel, 1, false));
        double previous_gb_s = json_number_value(json_object_get(rates, mix.rate_key));
        set_ceiling(rates, mix.rate_key,
                    fmax(previous_gb_s, (double)(upload_bytes + download_bytes) / min_ns));
    }
}

// The smaller size fits in the host's last-level cache, from which uploads can be 10% faster. The
// larger one amortises the launch.
json_t *ws_cuda_probe_pcie() {
    constexpr size_t SMALL_BYTES = 8 * MIB, LARGE_BYTES = 32 * MIB;
    static char *device_buffer, *pinned_buffer;
    if (!device_buffer)
        device_buffer = (char *)ws_cuda_allocate_memory(WS_DEVICE_MEMORY, LARGE_BYTES);
    if (!pinned_buffer)
        pinned_buffer = (char *)ws_cuda_allocate_memory(WS_PINNED_MEMORY, LARGE_BYTES);
    if (!device_buffer || !pinned_buffer)
        return nullptr;
    json_t *rates = json_object();
    // The first pass warms that cache, loads the kernel and creates the second stream.
    for (size_t bytes : {SMALL_BYTES, SMALL_BYTES, LARGE_BYTES})
        measure_pcie(rates, device_buffer, pinned_buffer, bytes);
    return rates;
}

// The floor is the median time of an empty kernel. The resolution is the smallest difference
// between the times of kernels whose durations increase by a few nanoseconds each.
static void measure_timer_limits(json_t *ceilings) {
    constexpr int SAMPLE_COUNT = 41;
    double empty_ns[SAMPLE_COUNT], ramp_ns[SAMPLE_COUNT], resolution_ns = 1024;
    ws_cuda_launch_spin(0);
    for (long long i = 0; i < SAMPLE_COUNT; i++) {
        empty_ns[i] = measure_time_ns([] { ws_cuda_launch_spin(0); }, 1, true);
        ramp_ns[i] = round(measure_time_ns([&] { ws_cuda_launch_spin(i * i * 3); }, 1, true));
    }
    gsl_sort(empty_ns, 1, SAMPLE_COUNT);
    gsl_sort(ramp_ns, 1, SAMPLE_COUNT);
    for (int i = 1; i < SAMPLE_COUNT; i++)
        if (ramp_ns[i] > ramp_ns[i - 1])
            resolution_ns = fmin(resolution_ns, ramp_ns[i] - ramp_ns[i - 1]);
    set_ceiling(ceilings, "empty_kernel_ns", empty_ns[SAMPLE_COUNT / 2]);
    set_ceiling(ceilings, "event_resolution_ns", resolution_ns);
}

static void measure_tensor_rates(json_t *ceilings) {
    constexpr struct {
        ws_type operand_type;
        const char *key;
    } PROBES[] = {{WS_F16, "fp16_tensor_tflop_s"},
                  {WS_BF16, "bf16_tensor_tflop_s"},
                  {WS_F8_E4M3, "fp8_tensor_tflop_s"},
                  {WS_I8, "int8_tensor_top_s"}};
    for (const auto &probe : PROBES) {
        auto launch_probe = [&] { return ws_cuda_launch_tensor_probe(probe.operand_type); };
        if (ws_cuda_has_tensor_probe(probe.operand_type))
            set_ceiling(ceilings, probe.key, measure_peak_rate(launch_probe) / 1e3);
    }
}

json_t *ws_cuda_measure_ceilings(ws_error *error) {
    size_t free_bytes = 0, total_bytes = 0;
    cudaMemGetInfo(&free_bytes, &total_bytes);
    size_t device_bytes = min(2048 * MIB, free_bytes / 2 / MIB * MIB);
    size_t pinned_bytes = min(64 * MIB, device_bytes);
    char *device_buffer = nullptr;
    void *pinned_buffer = nullptr;
    json_t *ceilings = json_object();
    if (cudaMalloc(&device_buffer, device_bytes) == cudaSuccess &&
        ws_cuda_allocate_pinned_memory(&pinned_buffer, pinned_bytes) == cudaSuccess) {
        measure_memory_bandwidth(ceilings, device_buffer, device_bytes);
        set_ceiling(ceilings, "l2_bytes", ws_cuda_get_attribute(cudaDevAttrL2CacheSize));
        for (int run = 0; run < 2; run++)
            measure_pcie(ceilings, device_buffer, (char *)pinned_buffer, pinned_bytes);
        measure_timer_limits(ceilings);
        set_ceiling(ceilings, "fp32_tflop_s", measure_peak_rate(ws_cuda_launch_fp32_probe) / 1e3);
        measure_tensor_rates(ceilings);
        ws_cuda_free_pinned_memory(pinned_buffer);
    }
    cudaFree(device_buffer);
    if (ws_cuda_synchronize_stream(error))
        return ceilings;
    json_decref(ceilings);
    return nullptr;
}
