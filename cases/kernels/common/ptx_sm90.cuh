// Wrappers of Hopper's PTX instructions, for code under `#if WS_ARCH_SM90A`. Shared memory is
// passed as a 32-bit address in the shared state space.
#ifndef CASES_KERNELS_COMMON_PTX_SM90_CUH
#define CASES_KERNELS_COMMON_PTX_SM90_CUH

#include "cases/kernels/common/ptx_sm80.cuh"

#if WS_ARCH_SM90A

// Returns true in exactly one lane. All lanes of the warp must call it.
WS_DEVICE bool ws_elect_sync() {
    uint32_t elected;
    asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p;}"
                 : "=r"(elected));
    return elected;
}

// ---- Barriers ----

// Arrives, and adds `bytes` of bulk copies to the transaction count of the current phase.
WS_DEVICE void ws_mbarrier_arrive_expect_tx(uint32_t barrier, uint32_t bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

WS_DEVICE void ws_barrier_cluster_sync() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// ---- Copies. Addresses and sizes are multiples of 16 bytes ----

WS_DEVICE void ws_cp_async_bulk(uint32_t destination, const void *source, uint32_t bytes,
                                uint32_t barrier, bool evicts_first = false) {
    if (evicts_first) {
        asm volatile("{.reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"
                     "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".L2::cache_hint [%0], [%1], %2, [%3], policy;}" ::"r"(destination),
                     "l"(source), "r"(bytes), "r"(barrier)
                     : "memory");
        return;
    }
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];" ::"r"(destination),
                 "l"(source), "r"(bytes), "r"(barrier)
                 : "memory");
}

// ---- Tensor cores ----

// accumulators += a * b, for a 16 x 8 `a` and an 8 x 8 `b`: two k-steps of ws_mma_m16n8k4_f64.
WS_DEVICE void ws_mma_m16n8k8_f64(double (&accumulators)[4], const double (&a)[4],
                                  const double (&b)[2]) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+d"(accumulators[0]), "+d"(accumulators[1]), "+d"(accumulators[2]),
                   "+d"(accumulators[3])
                 : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
}

// ---- Warpgroups ----

template <int REGISTERS>
WS_DEVICE void ws_setmaxnreg_dec() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

template <int REGISTERS>
WS_DEVICE void ws_setmaxnreg_inc() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

// Returns the descriptor of a K-major matrix with 128-byte rows and the 128-byte swizzle. Groups of
// 8 rows are `group_bytes` apart. Adding 1 to the descriptor advances its address by 16 bytes.
WS_DEVICE uint64_t ws_make_wgmma_descriptor(uint32_t address, uint32_t group_bytes) {
    return (address & 0x3ffff) >> 4 | 1ULL << 16 | uint64_t{group_bytes >> 4} << 32 | 1ULL << 62;
}

WS_DEVICE void ws_wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

WS_DEVICE void ws_wgmma_commit_group() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all committed wgmma groups except the last MAX_PENDING. The empty asm statements
// prevent the compiler from reading `accumulators` before the wait.
template <int MAX_PENDING = 0, int COUNT>
WS_DEVICE void ws_wgmma_wait_group(float (&accumulators)[COUNT]) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(MAX_PENDING) : "memory");
#pragma unroll
    for (float &accumulator : accumulators)
        asm volatile("" : "+f"(accumulator)::"memory");
}

// ws_wgmma_mma_async(accumulators, a, b, accumulate) computes accumulators = a * b, or += if
// `accumulate`. `a` is a 64 x 16 FP16 matrix in registers, and `b` is the descriptor of a 16 x N
// matrix in shared memory. A thread holds N / 2 accumulators. ws_wgmma_mma_async_tf32 takes TF32
// matrices of 64 x 8 and 8 x N.
#define WS_ACCUMULATORS_4(i)                                                                       \
    "+f"(accumulators[i]), "+f"(accumulators[i + 1]), "+f"(accumulators[i + 2]),                   \
        "+f"(accumulators[i + 3])
#define WS_ACCUMULATORS_16(i)                                                                      \
    WS_ACCUMULATORS_4(i), WS_ACCUMULATORS_4(i + 4), WS_ACCUMULATORS_4(i + 8),                      \
        WS_ACCUMULATORS_4(i + 12)
#define WS_REGISTERS_16 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define WS_REGISTERS_32                                                                            \
    WS_REGISTERS_16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define WS_REGISTERS_48                                                                            \
    WS_REGISTERS_32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define WS_REGISTERS_64                                                                            \
    WS_REGISTERS_48 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define WS_DEFINE_WGMMA_OF_TYPE(name, type, scale_operands, N, accumulator_operands,               \
                                input_operands, accumulate_operand, ...)                           \
    WS_DEVICE void name(float (&accumulators)[N / 2], const uint32_t (&a)[4], uint64_t b,          \
                        bool accumulate) {                                                         \
        asm volatile("{.reg .pred p; setp.ne.b32 p, " accumulate_operand ", 0;"                    \
                     "wgmma.mma_async.sync.aligned.m64n" #N type " {" accumulator_operands         \
                     "}, " input_operands ", p, " scale_operands ";}"                              \
                     : __VA_ARGS__                                                                 \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"((int)accumulate));  \
    }
#define WS_DEFINE_WGMMA(...)                                                                       \
    WS_DEFINE_WGMMA_OF_TYPE(ws_wgmma_mma_async, "k16.f32.f16.f16", "1, 1, 0", __VA_ARGS__)         \
    WS_DEFINE_WGMMA_OF_TYPE(ws_wgmma_mma_async_tf32, "k8.f32.tf32.tf32", "1, 1", __VA_ARGS__)
WS_DEFINE_WGMMA(16, "%0,%1,%2,%3,%4,%5,%6,%7", "{%8,%9,%10,%11}, %12", "%13", WS_ACCUMULATORS_4(0),
                WS_ACCUMULATORS_4(4))
WS_DEFINE_WGMMA(32, WS_REGISTERS_16, "{%16,%17,%18,%19}, %20", "%21", WS_ACCUMULATORS_16(0))
WS_DEFINE_WGMMA(48, WS_REGISTERS_16 ",%16,%17,%18,%19,%20,%21,%22,%23", "{%24,%25,%26,%27}, %28",
                "%29", WS_ACCUMULATORS_16(0), WS_ACCUMULATORS_4(16), WS_ACCUMULATORS_4(20))
WS_DEFINE_WGMMA(64, WS_REGISTERS_32, "{%32,%33,%34,%35}, %36", "%37", WS_ACCUMULATORS_16(0),
                WS_ACCUMULATORS_16(16))
WS_DEFINE_WGMMA(96, WS_REGISTERS_48, "{%48,%49,%50,%51}, %52", "%53", WS_ACCUMULATORS_16(0),
                WS_ACCUMULATORS_16(16), WS_ACCUMULATORS_16(32))
WS_DEFINE_WGMMA(128, WS_REGISTERS_64, "{%64,%65,%66,%67}, %68", "%69", WS_ACCUMULATORS_16(0),
                WS_ACCUMULATORS_16(16), WS_ACCUMULATORS_16(32), WS_ACCUMULATORS_16(48))

#endif
#endif
