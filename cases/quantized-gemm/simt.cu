// The implementation `simt`: the SIMT GEMM, with an operand type that decodes.
#include "cases/adapter/context.h"
#include "cases/kernels/gemm/simt/launch.cuh"
#include "cases/quantized-gemm/decoding_gemm.h"

// The codes are decoded when they are stored to shared memory. MATRIX gives A and B separate
// tables.
template <int width, int MATRIX>
struct quantized_operand {
    static constexpr int WIDTH = width;
    struct fragment {
        unsigned codes;
        bool is_valid;
    };
    ws_gemm_operand matrix;

    static __device__ float *get_table() {
        __shared__ float entries[QUANTIZED_CODES];
        return entries;
    }

    __device__ void initialize() {
        for (unsigned code = threadIdx.x; code < QUANTIZED_CODES; code += blockDim.x)
            get_table()[code] = matrix.codebook[code];
    }

    __device__ fragment load(int64_t offset) const {
        const uint8_t *address = (const uint8_t *)matrix.elements + offset;
        return {WIDTH == 4 ? __ldg((const unsigned *)address) : __ldg(address), true};
    }

    __device__ void decode(fragment loaded, float (&values)[WIDTH]) const {
        for (int i = 0; i < WIDTH; i++)
            values[i] = loaded.is_valid ? get_table()[loaded.codes >> 8 * i & 0xff] : 0;
    }
};

template <int WIDTH>
static void launch_gemm(const ws_simt_plan *plan, ws_gemm_operand a, ws_gemm_operand b, float *c,
                        cudaStream_t stream) {
    ws_simt_launch_dense(plan, quantized_operand<WIDTH, GEMM_A>{a},
                         quantized_operand<WIDTH, GEMM_B>{b}, c, stream);
}

static void enqueue_gemm(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c, void *,
                         cudaStream_t stream) {
    const auto *plan = (const ws_simt_plan *)state;
    (ws_simt_is_unaligned(plan->shape) ? launch_gemm<1> : launch_gemm<4>)(plan, a, b, c, stream);
}

const ws_gemm_kernel ws_quantized_simt_kernel = {0, ws_simt_kernel.offer_candidates,
                                                 ws_simt_kernel.create_plan, enqueue_gemm};

static void set_up(ws_call *call) {
    static const ws_gemm_kernel kernel = {0, ws_any_summation_simt_kernel.offer_candidates,
                                          ws_any_summation_simt_kernel.create_plan, enqueue_gemm};
    static const ws_gemm_kernel *const kernels[] = {&kernel, nullptr};
    const ws_gemm_kernel_set set = {"quantized-simt", true, kernels};
    ws_gemm_problem problem =
        ws_gemm_make_problem(ws_gemm_shape_of(call->params), WS_GEMM_PLAIN, 1);
    call->state = ws_gemm_create_plan_from_set(ws_make_kernel_context(call), &problem, &set);
}

static void run(ws_call *call) {
    ws_quantized_gemm_enqueue((const ws_gemm_plan *)call->state, call, nullptr);
}

static const ws_implementation simt = {
    .case_name = "quantized-gemm",
    .name = "simt",
    .note = "A register-tiled FP32 SIMT GEMM that decodes its operands as it loads them.",
    .set_up = set_up,
    .run = run,
};
WS_IMPLEMENTATION(simt)
