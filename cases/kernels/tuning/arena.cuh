// Memory for the tuner's trials, which is freed all at once.
#ifndef CASES_KERNELS_TUNING_ARENA_CUH
#define CASES_KERNELS_TUNING_ARENA_CUH

#include "cases/kernels/common/allocations.cuh"

#include <string.h>

class ws_arena {
  public:
    // The same allocations will be made `copy_count` times, so one cudaMalloc serves that many.
    ws_arena(cudaStream_t stream, int copy_count) : stream_(stream), copy_count_(copy_count) {}

    // Returns zeroed memory, aligned to ALIGNMENT, or nullptr.
    void *allocate(ws_allocation_kind kind, size_t bytes) {
        bytes = (bytes / ALIGNMENT + 1) * ALIGNMENT;
        if (kind != WS_ALLOCATE_DEVICE)
            return allocate_block(kind, bytes);
        if (bytes > free_bytes_) {
            free_memory_ = (char *)allocate_block(kind, bytes * copy_count_);
            free_bytes_ = free_memory_ ? bytes * copy_count_ : 0;
            if (!free_memory_)
                return nullptr;
        }
        free_bytes_ -= bytes;
        return free_memory_ + free_bytes_;
    }

  private:
    static constexpr size_t ALIGNMENT = ws_allocations::ALIGNMENT_BYTES;

    void *allocate_block(ws_allocation_kind kind, size_t bytes) {
        void *memory = allocations_.allocate(kind, bytes);
        if (!memory) {
            cudaGetLastError(); // the caller of the library must not see this error
            return nullptr;
        }
        if (kind != WS_ALLOCATE_DEVICE)
            return memset(memory, 0, bytes);
        cudaMemsetAsync(memory, 0, bytes, stream_);
        cudaStreamSynchronize(stream_);
        return memory;
    }

    cudaStream_t stream_;
    int copy_count_;
    ws_allocations allocations_;
    char *free_memory_ = nullptr; // the unused start of the last device block
    size_t free_bytes_ = 0;
};

#endif
