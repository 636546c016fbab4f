// Wrappers of the PTX instructions that exist from Ampere on, for code under `#if WS_ARCH_SM80`.
// Shared memory is passed as a 32-bit address in the shared state space.
#ifndef CASES_KERNELS_COMMON_PTX_SM80_CUH
#define CASES_KERNELS_COMMON_PTX_SM80_CUH

#include "cases/kernels/common/warp.cuh"

// WS_ARCH_SM80 holds for sm_80 and every later architecture, and WS_ARCH_SM90A only for sm_90a.
#if __CUDA_ARCH__ >= 800
#define WS_ARCH_SM80 1
#else
#define WS_ARCH_SM80 0
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define WS_ARCH_SM90A 1
#else
#define WS_ARCH_SM90A 0
#endif

#if WS_ARCH_SM80

WS_DEVICE uint32_t ws_cvta_to_shared(const void *pointer) {
    return (uint32_t)__cvta_generic_to_shared(pointer);
}

WS_DEVICE uint32_t ws_get_dynamic_shared_bytes() {
    uint32_t bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    return bytes;
}

// ---- Barriers ----

WS_DEVICE void ws_mbarrier_init(uint32_t barrier, int arrival_count) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrival_count));
#if WS_ARCH_SM90A
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
#endif
}

WS_DEVICE void ws_mbarrier_arrive(uint32_t barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Arrives when this thread's earlier cp.async copies have completed.
WS_DEVICE void ws_cp_async_mbarrier_arrive(uint32_t barrier) {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

// Delays the barrier's current phase until this thread's earlier cp.async copies have completed. It
// does not count as an arrival.
WS_DEVICE void ws_cp_async_mbarrier_track(uint32_t barrier) {
    asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

// Waits until the phase with `parity` has completed.
WS_DEVICE void ws_mbarrier_wait_parity(uint32_t barrier, uint32_t parity) {
    // The loop is in PTX because, with a C loop, the compiler could not prove warp convergence.
    asm volatile("{.reg .pred p; retry:"
#if WS_ARCH_SM90A
                 "mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
#else // test_wait does not suspend the warp, so polling would take the other warps' issue slots
                 "mbarrier.test_wait.parity.shared::cta.b64 p, [%0], %1; @!p nanosleep.u32 32;"
#endif
                 "@!p bra retry;}"
                 :
                 : "r"(barrier), "r"(parity)
                 : "memory");
}

WS_DEVICE void ws_bar_sync(uint32_t barrier_id, uint32_t thread_count) {
    asm volatile("bar.sync %0, %1;" ::"r"(barrier_id), "r"(thread_count) : "memory");
}

// ws_bar_sync that also returns whether `predicate` holds in any of the threads.
WS_DEVICE bool ws_bar_red_or(uint32_t barrier_id, uint32_t thread_count, bool predicate) {
    uint32_t result = predicate;
    asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; bar.red.or.pred p, %1, %2, p;"
                 "selp.u32 %0, 1, 0, p;}"
                 : "+r"(result)
                 : "r"(barrier_id), "r"(thread_count)
                 : "memory");
    return result;
}

WS_DEVICE void ws_bar_arrive(uint32_t barrier_id, uint32_t thread_count) {
    asm volatile("bar.arrive %0, %1;" ::"r"(barrier_id), "r"(thread_count) : "memory");
}

// Loads a float that is read-only during the kernel, and prefetches 256 bytes around it into L2.
WS_DEVICE float ws_ld_global_nc_prefetch(const float *source) {
    float value;
    asm("ld.global.nc.L2::256B.f32 %0, [%1];" : "=f"(value) : "l"(source));
    return value;
}

// One arrival for the whole warp.
WS_DEVICE void ws_mbarrier_arrive_warp(uint32_t barrier) {
    __syncwarp();
    if (threadIdx.x % WS_WARP_SIZE == 0)
        ws_mbarrier_arrive(barrier);
}

// ---- Copies. Addresses are multiples of 16 bytes ----

WS_DEVICE void ws_cp_async_16(uint32_t destination, const void *source) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(destination), "l"(source)
                 : "memory");
}

// Orders this thread's loads and stores of shared memory before later bulk copies and wgmma.
WS_DEVICE void ws_fence_proxy_async() {
#if WS_ARCH_SM90A
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

// Loads four 8 x 8 FP16 matrices. Each lane passes the address of one 16-byte row.
WS_DEVICE void ws_ldmatrix_x4(uint32_t (&destination)[4], uint32_t row_address) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(destination[0]), "=r"(destination[1]), "=r"(destination[2]),
                   "=r"(destination[3])
                 : "r"(row_address)
                 : "memory");
}

// ws_ldmatrix_x4 with each matrix transposed.
WS_DEVICE void ws_ldmatrix_x4_trans(uint32_t (&destination)[4], uint32_t row_address) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(destination[0]), "=r"(destination[1]), "=r"(destination[2]),
                   "=r"(destination[3])
                 : "r"(row_address)
                 : "memory");
}

// ---- Tensor cores ----

// accumulators += a * b, for a 16 x 16 `a` and a 16 x 8 `b` in FP16.
WS_DEVICE void ws_mma_m16n8k16(float (&accumulators)[4], const uint32_t (&a)[4],
                               const uint32_t (&b)[2]) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
        " {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(accumulators[0]), "+f"(accumulators[1]), "+f"(accumulators[2]), "+f"(accumulators[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// The upper half of ws_mma_m16n8k4_f64.
WS_DEVICE void ws_mma_m8n8k4_f64(double &first, double &second, double a, double b) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(first), "+d"(second)
                 : "d"(a), "d"(b));
}

// accumulators += a * b, for a 16 x 8 `a` and an 8 x 8 `b` in TF32.
WS_DEVICE void ws_mma_m16n8k8_tf32(float (&accumulators)[4], const uint32_t (&a)[4],
                                   const uint32_t (&b)[2]) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
        " {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(accumulators[0]), "+f"(accumulators[1]), "+f"(accumulators[2]), "+f"(accumulators[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// accumulators += a * b, for a 16 x 4 `a` and a 4 x 8 `b`. Lane 4 g + t holds a[g][t], a[g + 8][t]
// and b[t][g], and the accumulators of columns 2 t and 2 t + 1 in rows g and g + 8.
WS_DEVICE void ws_mma_m16n8k4_f64(double (&accumulators)[4], double upper_a, double lower_a,
                                  double b) {
#if __CUDA_ARCH__ >= 900
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
                 " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+d"(accumulators[0]), "+d"(accumulators[1]), "+d"(accumulators[2]),
                   "+d"(accumulators[3])
                 : "d"(upper_a), "d"(lower_a), "d"(b));
#else
#pragma unroll
    for (int half = 0; half < 2; half++)
        ws_mma_m8n8k4_f64(accumulators[2 * half], accumulators[2 * half + 1],
                          half ? lower_a : upper_a, b);
#endif
}

#endif
#endif
