#include "worker/memory_pool.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

static constexpr int ALIGNMENT = 256;
static constexpr int GUARD_BYTES = 4096;
static constexpr int OFFSET_STEPS = 256;
static constexpr int MARGIN_BYTES = 2 * GUARD_BYTES + OFFSET_STEPS * ALIGNMENT;

// Allocating host memory takes 0.5 s per GB, 1,000 times longer than device memory, so idle slabs
// are kept up to this total.
static constexpr size_t MAX_KEPT_HOST_BYTES = (size_t)4 << 30;

typedef struct ws_memory_slab {
    ws_memory_kind kind;
    char *base;
    size_t bytes, used_bytes;
} memory_slab;

typedef struct ws_pool_allocation {
    char *data;
    size_t bytes;
    const char *name;
    bool has_guards;
} pool_allocation;

static size_t sum_host_slab_bytes(const ws_memory_pool *pool) {
    size_t bytes = 0;
    for (size_t i = 0; i < pool->slab_count; i++)
        bytes += pool->slabs[i].kind == WS_DEVICE_MEMORY ? 0 : pool->slabs[i].bytes;
    return bytes;
}

// Limits host slabs to 75% of physical memory. Linux overcommits, so a larger malloc may succeed
// and then trigger the OOM killer.
static bool fits_in_host_memory(const ws_memory_pool *pool, size_t bytes) {
    return (double)(sum_host_slab_bytes(pool) + bytes) <=
           0.75 * (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

static memory_slab *add_slab(ws_memory_pool *pool, ws_memory_kind kind, size_t bytes) {
    if (kind != WS_DEVICE_MEMORY && !fits_in_host_memory(pool, bytes))
        return nullptr;
    char *base = pool->backend->allocate_memory(kind, bytes);
    if (!base)
        return nullptr;
    if (kind == WS_HOST_MEMORY) { // prefaulting is much faster than one fault per page
        size_t page_offset = -(uintptr_t)base % (size_t)sysconf(_SC_PAGESIZE);
        madvise(base + page_offset, bytes - page_offset, MADV_POPULATE_WRITE);
    }
    pool->slabs = ws_grow_array(pool->slabs, pool->slab_count, sizeof(memory_slab));
    pool->slabs[pool->slab_count] = (memory_slab){kind, base, bytes, 0};
    return &pool->slabs[pool->slab_count++];
}

// Frees the unused slabs whose bit, 1 << kind, is set in `kind_mask`.
static void free_idle_slabs(ws_memory_pool *pool, unsigned kind_mask) {
    size_t kept_count = 0;
    for (size_t i = 0; i < pool->slab_count; i++) {
        memory_slab slab = pool->slabs[i];
        if (slab.used_bytes > 0 || !(kind_mask & 1U << slab.kind))
            pool->slabs[kept_count++] = slab;
        else
            pool->backend->free_memory(slab.kind, slab.base);
    }
    pool->slab_count = kept_count;
    if (kept_count == 0) {
        free(pool->slabs);
        pool->slabs = nullptr;
    }
}

// A large request gets a slab for the run's largest measurement, which all later ones reuse.
static size_t choose_slab_bytes(const ws_memory_pool *pool, ws_memory_kind kind, size_t bytes) {
    size_t min_bytes = kind == WS_DEVICE_MEMORY ? 256 << 20 : 16 << 20;
    if (!pool->shares_slabs)
        return bytes;
    if (bytes <= min_bytes)
        return min_bytes;
    return MAX(bytes, MIN(pool->peak_bytes[kind], MAX_KEPT_HOST_BYTES / 2));
}

static memory_slab *find_or_add_slab(ws_memory_pool *pool, ws_memory_kind kind, size_t bytes) {
    for (size_t i = 0; i < pool->slab_count; i++) {
        memory_slab *slab = &pool->slabs[i];
        if (slab->kind == kind && slab->bytes - slab->used_bytes >= bytes &&
            (pool->shares_slabs || slab->bytes == bytes))
            return slab;
    }
    if (kind == WS_DEVICE_MEMORY || sum_host_slab_bytes(pool) > MAX_KEPT_HOST_BYTES)
        free_idle_slabs(pool, 1U << kind);
    memory_slab *new_slab = add_slab(pool, kind, choose_slab_bytes(pool, kind, bytes));
    if (new_slab)
        return new_slab;
    ws_free_idle_slabs(pool);
    return add_slab(pool, kind, bytes);
}

void *ws_allocate_from_pool(ws_memory_pool *pool, ws_memory_kind kind, size_t bytes,
                            const char *name, ws_error *error) {
    const ws_backend *backend = pool->backend;
    bool has_guards = pool->shares_slabs || kind == WS_HOST_MEMORY || bytes == 0 ||
                      !backend->has_memory_checker || !backend->has_memory_checker();
    size_t slab_bytes = has_guards ? bytes + MARGIN_BYTES : bytes;
    memory_slab *slab = bytes > SIZE_MAX / 2 ? nullptr : find_or_add_slab(pool, kind, slab_bytes);
    if (!slab) {
        const char *kind_name = kind == WS_DEVICE_MEMORY   ? "device"
                                : kind == WS_PINNED_MEMORY ? "pinned host"
                                                           : "host";
        ws_set_error(error, "out of %s memory: '%s' needs %.3g GB", kind_name, name,
                     (double)bytes / 1e9);
        pool->is_exhausted = true;
        return nullptr;
    }
    char *data = slab->base + slab->used_bytes;
    slab->used_bytes += slab_bytes;
    if (has_guards)
        data += -(uintptr_t)data % ALIGNMENT + GUARD_BYTES +
                ws_random(pool->seed, pool->allocation_count) % OFFSET_STEPS * ALIGNMENT;
    pool->allocations =
        ws_grow_array(pool->allocations, pool->allocation_count, sizeof(pool_allocation));
    pool->allocations[pool->allocation_count++] = (pool_allocation){data, bytes, name, has_guards};
    return data;
}

static void free_host_scratch(ws_memory_pool *pool) {
    free(pool->host_scratch);
    pool->host_scratch = nullptr;
    pool->host_scratch_bytes = 0;
}

void *ws_reserve_host_scratch(ws_memory_pool *pool, size_t bytes) {
    if (bytes >= pool->host_scratch_bytes) {
        free_host_scratch(pool);
        pool->host_scratch = malloc(bytes + 1);
        pool->host_scratch_bytes = pool->host_scratch ? bytes + 1 : 0;
    }
    return pool->host_scratch;
}

size_t ws_sum_used_bytes(const ws_memory_pool *pool, ws_memory_kind kind) {
    size_t bytes = 0;
    for (size_t i = 0; i < pool->slab_count; i++)
        bytes += pool->slabs[i].kind == kind ? pool->slabs[i].used_bytes : 0;
    return bytes;
}

void ws_reset_pool(ws_memory_pool *pool) {
    for (size_t i = 0; i < pool->slab_count; i++)
        pool->slabs[i].used_bytes = 0;
    free(pool->allocations);
    pool->allocations = nullptr;
    pool->allocation_count = 0;
}

void ws_free_idle_slabs(ws_memory_pool *pool) {
    free_idle_slabs(pool, ~0U);
    free_host_scratch(pool);
}

typedef struct {
    uint32_t words[GUARD_BYTES / 4];
} guard_band;

// The words represent `value` as BF16, FP32 and FP64, and are NaN as FP16. Their low bits depend on
// `allocation_index`, so that an overrun that copies one guard band to another is detected.
static guard_band create_guard_band(ws_guard_value value, size_t allocation_index) {
    static const uint32_t words[] = {[WS_GUARD_NAN] = 0xfffeff81U,
                                     [WS_GUARD_HUGE_POSITIVE] = 0x7f7e7f01U,
                                     [WS_GUARD_HUGE_NEGATIVE] = 0xff7eff01U};
    guard_band band;
    for (size_t i = 0; i < WS_ARRAY_LENGTH(band.words); i++)
        band.words[i] = words[value] + (uint32_t)(allocation_index % 126);
    return band;
}

void ws_fill_guard_bands(ws_memory_pool *pool) {
    for (size_t i = 0; i < pool->allocation_count; i++) {
        const pool_allocation *allocation = &pool->allocations[i];
        if (!allocation->has_guards)
            continue;
        guard_band band = create_guard_band(pool->guard_value, i);
        pool->backend->copy_memory(allocation->data - GUARD_BYTES, &band, GUARD_BYTES);
        pool->backend->copy_memory(allocation->data + allocation->bytes, &band, GUARD_BYTES);
    }
}

bool ws_check_guard_bands(ws_memory_pool *pool, ws_error *error) {
    for (size_t i = 0; i < pool->allocation_count; i++) {
        const pool_allocation *allocation = &pool->allocations[i];
        if (!allocation->has_guards)
            continue;
        guard_band expected = create_guard_band(pool->guard_value, i), before, after;
        pool->backend->copy_memory(&before, allocation->data - GUARD_BYTES, GUARD_BYTES);
        pool->backend->copy_memory(&after, allocation->data + allocation->bytes, GUARD_BYTES);
        if (memcmp(&before, &expected, GUARD_BYTES) != 0)
            return ws_set_error(error, "the implementation wrote before the start of '%s'",
                                allocation->name);
        if (memcmp(&after, &expected, GUARD_BYTES) != 0)
            return ws_set_error(error, "the implementation wrote past the end of '%s'",
                                allocation->name);
    }
    return true;
}
