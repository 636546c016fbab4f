// Your BF16 GEMM against the fastest algorithm of cuBLASLt, checked by the built-in FP64 oracle:
//
//   warpstat run bf16_gemm.cu --set dtype=bf16 --set m,n,k=512,2048 --scope kernel
#include <cases/gemm/gemm.h>
#include <cuda_bf16.h>

// c = a b, in row-major order. Each thread computes one element.
template <typename Element>
static __global__ void compute_gemm(ws_gemm_shape shape, const void *a, const void *b, void *c) {
    int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x, row = index / shape.n;
    if (row >= shape.m)
        return;
    float sum = 0;
    for (int64_t i = 0; i < shape.k; i++)
        sum += (float)((const Element *)a)[row * shape.k + i] *
               (float)((const Element *)b)[i * shape.n + index % shape.n];
    ((Element *)c)[index] = sum;
}

// Every implementation gets the default, dtype=fp32, unless its `set_up` calls ws_skip.
static void run_gemm(ws_call *call) {
    ws_gemm_config config = ws_gemm_get_config(call->params);
    auto kernel = config.input_type == WS_BF16 ? compute_gemm<__nv_bfloat16> : compute_gemm<float>;
    kernel<<<(config.shape.m * config.shape.n + 255) / 256, 256, 0, call->stream>>>(
        config.shape, call->buffers[GEMM_A], call->buffers[GEMM_B], call->buffers[GEMM_C]);
}

static const ws_implementation mine = {
    .case_name = "gemm", .name = "mine", .run = run_gemm, .supports = "dtype=bf16"};
WS_IMPLEMENTATION(mine)
