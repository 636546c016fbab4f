// Accesses to shared memory by 32-bit address, for kernels that clamp or select addresses as
// integers. Converting such an address with __cvta_shared_to_generic can hang nvcc 13.0. The asm is
// volatile so that it stays on its side of a barrier.
#ifndef CASES_KERNELS_COMMON_SHARED_MEMORY_CUH
#define CASES_KERNELS_COMMON_SHARED_MEMORY_CUH

#include "cases/kernels/common/base.h"

// `Element` consists of one float, or of a multiple of four.
template <typename Element = float>
WS_DEVICE Element ws_load_shared(unsigned address) {
    Element element;
    auto *floats = (float *)&element;
    if constexpr (sizeof element == sizeof(float))
        asm volatile("ld.shared.f32 %0, [%1];" : "=f"(floats[0]) : "r"(address));
    else
        for (int i = 0; i < sizeof element / sizeof(float); i += 4)
            asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                         : "=f"(floats[i]), "=f"(floats[i + 1]), "=f"(floats[i + 2]),
                           "=f"(floats[i + 3])
                         : "r"(address + i * (unsigned)sizeof(float)));
    return element;
}

WS_DEVICE void ws_store_shared(unsigned address, float value) {
    asm volatile("st.shared.f32 [%0], %1;" ::"r"(address), "f"(value));
}

// Copies a float or a float4: with cp.async from sm_80 up, and otherwise at once.
template <typename Element>
WS_DEVICE void ws_start_copy_to_shared(unsigned address, const Element *source) {
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof(Element) == sizeof(float4))
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(source));
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(source));
#else
    Element element = __ldg(source);
    for (unsigned offset = 0; offset < sizeof element; offset += sizeof(float))
        ws_store_shared(address + offset, ((const float *)&element)[offset / sizeof(float)]);
#endif
}

#endif
