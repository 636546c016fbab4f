// A worker's memory pool. Each allocation lies at a random offset, between two guard bands.
//
// Allocations are suballocated from slabs, which are reused because allocating a slab is slow. The
// same sequence of requests returns the same addresses, which reduces the noise in paired
// comparisons of implementations.
#ifndef WS_WORKER_MEMORY_POOL_H
#define WS_WORKER_MEMORY_POOL_H

#include "device/backend.h"

// The value in the guard bands, which must change the result of an out-of-bounds read. fmax and
// fmin discard NaN, so large values of both signs are used too.
typedef enum { WS_GUARD_NAN, WS_GUARD_HUGE_POSITIVE, WS_GUARD_HUGE_NEGATIVE } ws_guard_value;

typedef struct {
    const ws_backend *backend;
    uint64_t seed; // of the offsets
    // Whether allocations may share a slab. Otherwise each has a dedicated slab. Under
    // compute-sanitizer that slab has no guard bands, so that the tool has the exact bounds.
    bool shares_slabs;
    ws_guard_value guard_value; // written by ws_fill_guard_bands
    bool is_exhausted;          // an allocation has failed
    // By ws_memory_kind: the most that one measurement of the run uses, or 0 if unknown. One shared
    // slab of this size replaces a series of growing ones.
    size_t peak_bytes[WS_HOST_MEMORY + 1];
    struct ws_memory_slab *slabs;
    struct ws_pool_allocation *allocations;
    size_t slab_count, allocation_count;
    void *host_scratch;
    size_t host_scratch_bytes;
} ws_memory_pool;

// `name` is used in messages, and must outlive the allocation. Returns nullptr if out of memory.
[[nodiscard]] void *ws_allocate_from_pool(ws_memory_pool *pool, ws_memory_kind kind, size_t bytes,
                                          const char *name, ws_error *error);

// Returns host memory that is valid until the next call or ws_free_idle_slabs, or nullptr if out of
// memory. Reusing it avoids page faults, which take longer than generating the values.
[[nodiscard]] void *ws_reserve_host_scratch(ws_memory_pool *pool, size_t bytes);

// Includes the guard bands and the offsets.
size_t ws_sum_used_bytes(const ws_memory_pool *pool, ws_memory_kind kind);

// Releases every allocation, and keeps the slabs.
void ws_reset_pool(ws_memory_pool *pool);
void ws_free_idle_slabs(ws_memory_pool *pool);

// Fills the guard bands of every allocation.
void ws_fill_guard_bands(ws_memory_pool *pool);
// Returns false, and sets `error`, if a guard band has changed since.
[[nodiscard]] bool ws_check_guard_bands(ws_memory_pool *pool, ws_error *error);

#endif
