// Wrappers of PTX instructions, for every architecture. ptx_sm80.cuh and ptx_sm90.cuh have the
// rest.
#ifndef CASES_KERNELS_COMMON_PTX_CUH
#define CASES_KERNELS_COMMON_PTX_CUH

#include "cases/kernels/common/base.h"

// ---- Approximate math ----

// Each is one special-function instruction, accurate to about 2^-22. They flush subnormal numbers
// to zero, which CUDA's own versions handle with three more instructions.
#define WS_DEFINE_APPROX_FTZ(name, instruction)                                                    \
    WS_DEVICE float name(float x) {                                                                \
        float result;                                                                              \
        asm(instruction ".approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));                        \
        return result;                                                                             \
    }
WS_DEFINE_APPROX_FTZ(ws_rsqrt_approx, "rsqrt")
WS_DEFINE_APPROX_FTZ(ws_rcp_approx, "rcp")
WS_DEFINE_APPROX_FTZ(ws_ex2_approx, "ex2")
WS_DEFINE_APPROX_FTZ(ws_lg2_approx, "lg2")

// ---- Copies to shared memory, which are asynchronous from sm_80 up ----

// Loads four floats that are read-only during the kernel, and prefetches their 128-byte line into
// L2, for other blocks that read the rest of it.
WS_DEVICE float4 ws_ld_global_nc_float4(const float *source) {
    float4 value;
    asm("ld.global.nc.L2::128B.v4.f32 {%0, %1, %2, %3}, [%4];"
        : "=f"(value.x), "=f"(value.y), "=f"(value.z), "=f"(value.w)
        : "l"(source));
    return value;
}

#if __CUDA_ARCH__ >= 800
#define WS_L2_PREFETCH ".L2::256B"
#else
#define WS_L2_PREFETCH ""
#endif

// A predicated load; in C++ it would become a branch around its address arithmetic. It is volatile,
// so it stays ahead of a wgmma that hides its latency, and from sm_80 up it prefetches 256 bytes.
WS_DEVICE float ws_load_or_zero(const float *source, bool is_valid, float zero = 0) {
    float value = zero;
    asm volatile("{.reg .pred p; setp.ne.b32 p, %1, 0; @p ld.global.nc" WS_L2_PREFETCH
                 ".f32 %0, [%2];}"
                 : "+f"(value)
                 : "r"((int)is_valid), "l"(source));
    return value;
}

// Copies `source_bytes` bytes, and zero-fills the rest of BYTES. Both addresses are aligned to
// BYTES. Unless `source_bytes` is 0, all BYTES must lie inside the source buffer. PREFETCH_L2 also
// prefetches the surrounding 256 bytes into L2, for a later k-tile.
template <int BYTES, bool PREFETCH_L2 = true>
WS_DEVICE void ws_cp_async_zfill(void *destination, const void *source, int source_bytes,
                                 [[maybe_unused]] bool use_l1 = false) {
#if __CUDA_ARCH__ >= 800
#define WS_CP_ASYNC(qualifiers)                                                                    \
    asm volatile("cp.async." qualifiers " [%0], [%1], %3, %2;" ::"r"(address), "l"(source),        \
                 "r"(source_bytes), "n"(BYTES))
    unsigned address = (unsigned)__cvta_generic_to_shared(destination);
    bool cache_in_l1 = BYTES < 16 || use_l1;
    if (cache_in_l1 && PREFETCH_L2)
        WS_CP_ASYNC("ca.shared.global.L2::256B");
    else if (cache_in_l1)
        WS_CP_ASYNC("ca.shared.global");
    else if (PREFETCH_L2)
        WS_CP_ASYNC("cg.shared.global.L2::256B");
    else
        WS_CP_ASYNC("cg.shared.global");
#undef WS_CP_ASYNC
#else // before sm_80, any nonzero `source_bytes` copies all BYTES
    if constexpr (BYTES == 16)
        *(float4 *)destination = source_bytes ? __ldg((const float4 *)source) : float4{};
    else if constexpr (BYTES == 8)
        *(float2 *)destination = source_bytes ? __ldg((const float2 *)source) : float2{};
    else
        *(float *)destination = source_bytes ? __ldg((const float *)source) : 0;
#endif
}

WS_DEVICE void ws_cp_async_commit_group() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all of this thread's copies.
WS_DEVICE void ws_cp_async_wait_all() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Waits for this thread's copies, except the last MAX_PENDING committed groups.
template <int MAX_PENDING>
WS_DEVICE void ws_cp_async_wait_group() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(MAX_PENDING) : "memory");
#endif
}

// The same for the copies of all threads in the block.
template <int MAX_PENDING>
WS_DEVICE void ws_cp_async_wait_group_and_sync() {
    ws_cp_async_wait_group<MAX_PENDING>();
    __syncthreads();
}

#endif
