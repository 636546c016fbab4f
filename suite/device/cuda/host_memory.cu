// Allocates pinned host memory, and makes the untimed copies to and from the host.
#include "device/cuda/backend.cuh"

#include <sys/mman.h>

constexpr size_t HEADER_BYTES = 4096; // precedes the data, and holds the size of the mapping
constexpr size_t STAGING_BYTES = 64 << 20;

// Kernels access pinned memory through its host address.
static bool can_register_memory() {
    static bool is_supported =
        ws_cuda_get_attribute(cudaDevAttrCanUseHostPointerForRegisteredMem) != 0;
    return is_supported;
}

// Registering huge pages takes half the time of cudaHostAlloc, and releasing them a seventh, at
// equal transfer rates.
cudaError_t ws_cuda_allocate_pinned_memory(void **memory, size_t bytes) {
    if (!can_register_memory())
        return cudaHostAlloc(memory, bytes, cudaHostAllocMapped);
    size_t mapping_bytes = HEADER_BYTES + bytes;
    void *mapping =
        mmap(nullptr, mapping_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return cudaErrorMemoryAllocation;
    madvise(mapping, mapping_bytes, MADV_HUGEPAGE);
    madvise(mapping, mapping_bytes, MADV_DONTFORK); // fork would copy every pinned page
    *(size_t *)mapping = mapping_bytes;
    *memory = (char *)mapping + HEADER_BYTES;
    cudaError_t status = cudaHostRegister(*memory, bytes, cudaHostRegisterMapped);
    if (status != cudaSuccess)
        munmap(mapping, mapping_bytes);
    return status;
}

void ws_cuda_free_pinned_memory(void *memory) {
    if (!can_register_memory()) {
        cudaFreeHost(memory);
        return;
    }
    void *mapping = (char *)memory - HEADER_BYTES;
    cudaHostUnregister(memory);
    munmap(mapping, *(size_t *)mapping);
}

static void copy_directly(void *destination, const void *source, size_t bytes) {
    ws_cuda_enqueue_copy(destination, source, bytes);
    cudaStreamSynchronize(ws_cuda_get_stream(0));
}

static bool is_pageable(const void *memory) {
    cudaPointerAttributes attributes;
    return cudaPointerGetAttributes(&attributes, memory) == cudaSuccess &&
           attributes.type == cudaMemoryTypeUnregistered;
}

// The driver stages pageable memory on one thread, and the host backend copies on all cores.
void ws_cuda_copy_memory(void *destination, const void *source, size_t bytes) {
    static void *staging_buffer;
    bool is_large = bytes >= WS_MIN_PARALLEL_BYTES, is_upload = is_large && is_pageable(source),
         is_staged = is_large && is_upload != is_pageable(destination);
    if (is_staged && !staging_buffer)
        staging_buffer = ws_cuda_allocate_memory(WS_PINNED_MEMORY, STAGING_BYTES);
    if (!is_staged || !staging_buffer)
        return copy_directly(destination, source, bytes);
    cudaStreamSynchronize(ws_cuda_get_stream(0)); // earlier work may still write `source`
    auto copy_to_staging = is_upload ? ws_host_backend.copy_memory : copy_directly,
         copy_from_staging = is_upload ? copy_directly : ws_host_backend.copy_memory;
    for (size_t offset = 0; offset < bytes; offset += STAGING_BYTES) {
        size_t chunk_bytes = min(STAGING_BYTES, bytes - offset);
        copy_to_staging(staging_buffer, (const char *)source + offset, chunk_bytes);
        copy_from_staging((char *)destination + offset, staging_buffer, chunk_bytes);
    }
}
