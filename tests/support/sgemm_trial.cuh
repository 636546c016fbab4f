// Runs one SGEMM through the public API, and checks it against FP64 on the GPU. Every float that
// the call must not read is NaN, and every float that it must not write is compared afterwards.
#ifndef TESTS_SUPPORT_SGEMM_TRIAL_CUH
#define TESTS_SUPPORT_SGEMM_TRIAL_CUH

#include "cases/kernels/api/warpstat_kernels.h"
#include "warpstat.h"

#include <algorithm>
#include <math.h>
#include <stdio.h>
#include <string>

struct sgemm_case {
    int64_t m, n, k, batch_count = 1;
    bool transpose_a, transpose_b;
    wsk_order order;
    float alpha = 1, beta;
    int row_padding[3], entry_padding[3]; // floats; an entry_padding of -1 broadcasts A or B
    int offsets[3];                       // floats from the start of each allocation
    bool expects_unaligned_pointers;
};

// One of A, B and C, addressed as op(matrix).
struct trial_matrix {
    int64_t rows, columns, pitch, stride;
    int64_t row_step, column_step, offset, float_count;
    float *allocation;

    __host__ __device__ float &get_element(int64_t entry, int64_t row, int64_t column) const {
        return allocation[offset + entry * stride + row * row_step + column * column_step];
    }
};

struct trial_errors {
    double squared_error, squared_expected;
    int wrong_count, overwritten_count;
};

constexpr int TRIAL_BLOCKS = 1024, TRIAL_THREADS = 256;

// Calls function(entry, row, column) for each element, in a grid-stride loop.
template <typename Function>
static __device__ void for_each_element(const trial_matrix &matrix, int64_t batch_count,
                                        Function function) {
    for (int64_t index = blockIdx.x * blockDim.x + threadIdx.x;
         index < batch_count * matrix.rows * matrix.columns;
         index += int64_t{gridDim.x} * blockDim.x)
        function(index / matrix.columns / matrix.rows, index / matrix.columns % matrix.rows,
                 index % matrix.columns);
}

static __global__ void fill_matrix(trial_matrix matrix, int64_t batch_count, uint64_t seed) {
    for_each_element(matrix, batch_count, [&](int64_t entry, int64_t row, int64_t column) {
        float &element = matrix.get_element(entry, row, column);
        element = (float)(2 * ws_uniform(seed, &element - matrix.allocation) - 1);
    });
}

// Compares `c` with the expected values, and then restores it from `old_c`.
static __global__ void compare_and_restore(sgemm_case gemm, trial_matrix a, trial_matrix b,
                                           trial_matrix c, trial_matrix old_c,
                                           trial_errors *errors) {
    double squared_error = 0, squared_expected = 0;
    for_each_element(c, gemm.batch_count, [&](int64_t entry, int64_t row, int64_t column) {
        float old_value = old_c.get_element(entry, row, column);
        double expected = gemm.beta != 0 ? (double)gemm.beta * old_value : 0,
               scale = fabs(expected);
        for (int64_t i = 0; i < gemm.k && gemm.alpha != 0; i++) {
            double term =
                (double)gemm.alpha * a.get_element(entry, row, i) * b.get_element(entry, i, column);
            expected += term;
            scale += fabs(term);
        }
        double error = c.get_element(entry, row, column) - expected;
        if (!(fabs(error) <= 1e-6 * scale))
            atomicAdd(&errors->wrong_count, 1);
        squared_error += error * error;
        squared_expected += expected * expected;
        c.get_element(entry, row, column) = old_value;
    });
    if (squared_expected > 0) {
        atomicAdd(&errors->squared_error, squared_error);
        atomicAdd(&errors->squared_expected, squared_expected);
    }
}

static __global__ void count_overwritten(trial_matrix c, trial_matrix old_c, trial_errors *errors) {
    for (int64_t index = blockIdx.x * blockDim.x + threadIdx.x; index < c.float_count;
         index += int64_t{gridDim.x} * blockDim.x)
        if (__float_as_int(c.allocation[index]) != __float_as_int(old_c.allocation[index]))
            atomicAdd(&errors->overwritten_count, 1);
}

// Each allocation ends at its matrix's last element, so that a sanitizer sees any overrun.
struct sgemm_trial {
    sgemm_case gemm;
    trial_matrix matrices[4]; // A, B, C, and C before the call
    cudaStream_t stream = nullptr;
    trial_errors *device_errors = nullptr;
    wsk_plan *plan = nullptr;
    void *workspace = nullptr;
    size_t workspace_bytes = 0;
    double relative_error = 0;

    explicit sgemm_trial(const sgemm_case &arguments)
        : gemm(arguments), matrices{create_matrix(0, gemm.m, gemm.k, gemm.transpose_a),
                                    create_matrix(1, gemm.k, gemm.n, gemm.transpose_b),
                                    create_matrix(2, gemm.m, gemm.n, false),
                                    create_matrix(2, gemm.m, gemm.n, false)} {
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        cudaMalloc(&device_errors, sizeof *device_errors);
    }
    sgemm_trial(const sgemm_trial &) = delete;
    sgemm_trial &operator=(const sgemm_trial &) = delete;
    ~sgemm_trial() {
        wsk_destroy_plan(plan);
        for (const trial_matrix &matrix : matrices)
            cudaFree(matrix.allocation);
        cudaFree(workspace);
        cudaFree(device_errors);
        cudaStreamDestroy(stream);
    }

    trial_matrix create_matrix(int index, int64_t rows, int64_t columns, bool is_transposed) const {
        bool is_row_major = is_transposed == (gemm.order == WSK_COLUMN_MAJOR);
        int64_t line_count = is_row_major ? rows : columns, length = is_row_major ? columns : rows,
                pitch = std::max<int64_t>(length, 1) + gemm.row_padding[index],
                stride = gemm.entry_padding[index] < 0
                             ? 0
                             : line_count * pitch + gemm.entry_padding[index],
                span = (gemm.batch_count - 1) * stride + (line_count - 1) * pitch + length;
        trial_matrix matrix = {rows,
                               columns,
                               pitch,
                               stride,
                               is_row_major ? pitch : 1,
                               is_row_major ? 1 : pitch,
                               gemm.offsets[index],
                               gemm.offsets[index] + std::max<int64_t>(span, 1)};
        cudaMalloc(&matrix.allocation, sizeof(float) * matrix.float_count);
        return matrix;
    }

    // Replaces the plan, and gives it a workspace of NaNs.
    wsk_status create_plan() {
        const auto &[a, b, c, old_c] = matrices;
        wsk_options options = {.expects_unaligned_pointers = gemm.expects_unaligned_pointers};
        wsk_destroy_plan(plan);
        wsk_status status = wsk_create_batched_sgemm_plan(
            &plan, &options, gemm.order, gemm.transpose_a, gemm.transpose_b, gemm.m, gemm.n, gemm.k,
            gemm.alpha, a.pitch, a.stride, b.pitch, b.stride, gemm.beta, c.pitch, c.stride,
            gemm.batch_count);
        cudaFree(workspace);
        workspace = nullptr;
        workspace_bytes = wsk_get_plan_info(plan).workspace_bytes;
        if (workspace_bytes && cudaMalloc(&workspace, workspace_bytes) == cudaSuccess)
            cudaMemsetAsync(workspace, 0xff, workspace_bytes, stream);
        return status;
    }

    void fill_matrices(uint64_t seed) const {
        for (int index = 0; index < 4; index++) {
            const trial_matrix &matrix = matrices[index];
            cudaMemsetAsync(matrix.allocation, 0xff, sizeof(float) * matrix.float_count, stream);
            if ((index < 2 ? gemm.alpha : gemm.beta) != 0)
                fill_matrix<<<TRIAL_BLOCKS, TRIAL_THREADS, 0, stream>>>(
                    matrix, gemm.batch_count, ws_random(seed, std::min(index, 2)));
        }
    }

    wsk_status enqueue() const {
        const auto &[a, b, c, old_c] = matrices;
        return wsk_enqueue_plan(plan, a.allocation + a.offset, b.allocation + b.offset,
                                c.allocation + c.offset, workspace, workspace_bytes, stream);
    }

    std::string describe() const {
        char text[512];
        const auto &[a, b, c, old_c] = matrices;
        snprintf(text, sizeof text,
                 "%s-major %c%c %ldx%ldx%ld, batch %ld, ld %ld %ld %ld, strides %ld %ld %ld, "
                 "offsets %ld %ld %ld, alpha %g, beta %g (%s)",
                 gemm.order == WSK_ROW_MAJOR ? "row" : "column", "nt"[gemm.transpose_a],
                 "nt"[gemm.transpose_b], gemm.m, gemm.n, gemm.k, gemm.batch_count, a.pitch, b.pitch,
                 c.pitch, a.stride, b.stride, c.stride, a.offset, b.offset, c.offset, gemm.alpha,
                 gemm.beta, wsk_get_plan_info(plan).variant);
        return text;
    }

    // Checks the call that was enqueued last. Returns "" if it is correct.
    std::string find_fault() {
        const auto &[a, b, c, old_c] = matrices;
        trial_errors errors = {};
        cudaMemsetAsync(device_errors, 0, sizeof errors, stream);
        compare_and_restore<<<TRIAL_BLOCKS, TRIAL_THREADS, 0, stream>>>(gemm, a, b, c, old_c,
                                                                        device_errors);
        count_overwritten<<<TRIAL_BLOCKS, TRIAL_THREADS, 0, stream>>>(c, old_c, device_errors);
        cudaMemcpyAsync(&errors, device_errors, sizeof errors, cudaMemcpyDeviceToHost, stream);
        if (cudaError_t error = cudaStreamSynchronize(stream))
            return describe() + ": " + cudaGetErrorString(error);
        relative_error = sqrt(errors.squared_error / errors.squared_expected);
        if (errors.wrong_count || errors.overwritten_count)
            return describe() + ": " + std::to_string(errors.wrong_count) +
                   " wrong elements, and " + std::to_string(errors.overwritten_count) +
                   " overwritten outside C";
        return "";
    }

    // Plans, and checks a direct call. Then captures one, and checks its replay on new data.
    std::string run(bool tests_capture = true) {
        fill_matrices(1);
        if (create_plan() || enqueue())
            return describe() + ": " + wsk_get_error_message();
        std::string fault = find_fault();
        if (!fault.empty() || !tests_capture)
            return fault;
        return replay_captured([&] { return enqueue(); }, [&] { fill_matrices(2); }, stream)
                   ? find_fault()
                   : describe() + ": graph capture failed";
    }

    // Captures `enqueue` in the strictest mode, calls `refill`, and replays the graph.
    template <typename Enqueue, typename Refill>
    static bool replay_captured(Enqueue enqueue, Refill refill, cudaStream_t stream) {
        cudaGraph_t graph = nullptr;
        cudaGraphExec_t executable = nullptr;
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        wsk_status status = enqueue();
        if (cudaStreamEndCapture(stream, &graph) || status ||
            cudaGraphInstantiate(&executable, graph))
            return false;
        refill();
        bool is_replayed = !cudaGraphLaunch(executable, stream) && !cudaStreamSynchronize(stream);
        cudaGraphExecDestroy(executable);
        cudaGraphDestroy(graph);
        return is_replayed;
    }
};

// Draws a small problem. Each feature is often absent, so that the plain kernels' paths run too.
static inline sgemm_case draw_sgemm_case(uint64_t seed) {
    uint64_t draw_count = 0;
    auto draw = [&](int limit) { return (int)(ws_random(seed, draw_count++) % limit); };
    int granularity = draw(2) ? 4 : 1;
    auto draw_size = [&](int limit) {
        return draw(4) ? granularity * (1 + draw(limit / granularity)) : 1 + draw(draw(2) ? 16 : 2);
    };
    sgemm_case gemm = {draw_size(300), draw_size(300), draw_size(700),    draw(2) ? 1 : 2 + draw(4),
                       draw(2) == 1,   draw(2) == 1,   (wsk_order)draw(2)};
    gemm.alpha = draw(2) ? 1 : -0.75F;
    gemm.beta = draw(2) ? 0 : 1.5F;
    gemm.expects_unaligned_pointers = draw(4) == 0;
    for (int index = 0; index < 3; index++) {
        gemm.row_padding[index] = draw(2) ? 0 : granularity * draw(4);
        gemm.entry_padding[index] = index < 2 && draw(4) == 0 ? -1 : granularity * draw(3);
        gemm.offsets[index] = gemm.expects_unaligned_pointers ? draw(8) : 4 * draw(3);
    }
    return gemm;
}

#endif
