// Host, pinned and device memory that is freed all at once.
#ifndef CASES_KERNELS_COMMON_ALLOCATIONS_CUH
#define CASES_KERNELS_COMMON_ALLOCATIONS_CUH

#include "cases/kernels/common/context.h"

#include <cuda_runtime.h>
#include <stdlib.h>
#include <vector>

// While any thread captures a graph, cudaMalloc and cudaFree are legal only in the relaxed mode.
struct ws_relaxed_capture_scope {
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;

    ws_relaxed_capture_scope() {
        cudaThreadExchangeStreamCaptureMode(&mode);
    }
    ~ws_relaxed_capture_scope() {
        cudaThreadExchangeStreamCaptureMode(&mode);
    }
};

class ws_allocations {
  public:
    static constexpr size_t ALIGNMENT_BYTES = 256;

    ws_allocations() = default;
    ws_allocations(const ws_allocations &) = delete;
    ws_allocations &operator=(const ws_allocations &) = delete;

    ~ws_allocations() {
        for (auto [kind, memory] : allocations_)
            if (kind == WS_ALLOCATE_HOST)
                free(memory);
            else if (kind == WS_ALLOCATE_PINNED)
                cudaFreeHost(memory);
            else
                cudaFree(memory);
    }

    // Returns uninitialized memory, or nullptr. A failure of CUDA remains its last error. `bytes`
    // is a multiple of ALIGNMENT_BYTES.
    void *allocate(ws_allocation_kind kind, size_t bytes) {
        void *&memory = allocations_.emplace_back(allocation{kind}).memory;
        if (kind == WS_ALLOCATE_HOST)
            memory = aligned_alloc(ALIGNMENT_BYTES, bytes);
        else if (kind == WS_ALLOCATE_PINNED ? cudaMallocHost(&memory, bytes)
                                            : cudaMalloc(&memory, bytes))
            memory = nullptr;
        return memory;
    }

  private:
    struct allocation {
        ws_allocation_kind kind;
        void *memory;
    };

    std::vector<allocation> allocations_;
};

#endif
