// Declares, for clang-tidy alone, what nvcc provides and clang does not.
#ifndef WS_MK_NVCC_BUILTINS_H
#define WS_MK_NVCC_BUILTINS_H

template <typename Number> __host__ Number min(Number a, Number b);
template <typename Number> __host__ Number max(Number a, Number b);

template <typename Value> __device__ Value __ldcg(const Value *address);
template <typename Value> __device__ Value __ldcs(const Value *address);
template <typename Value> __device__ void __stcg(Value *address, Value value);
template <typename Value> __device__ void __stcs(Value *address, Value value);

enum { __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE };
template <typename Value> __device__ Value __nv_atomic_load_n(Value *address, int order, int scope);
template <typename Value>
__device__ void __nv_atomic_store_n(Value *address, Value value, int order, int scope);

// nvcc also has this for the host.
__host__ int __vimin_s32_relu(int a, int b);

#endif
