// Tests the pipelined transfers on random partitions, with a computation whose every output depends
// on the position of each byte in its row of A and its column of B.
#include "cases/kernels/common/allocations.cuh"
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/transfer/transfer.h"
#include "tests/support/gpu.cuh"

#include <algorithm>
#include <random>
#include <vector>

enum { SHARED_INPUT = WS_PANEL_MATRICES, BUFFER_COUNT, THREADS = 256 };

// Returns a checksum of the k elements of row `index` of A, or of a column of B.
static __host__ __device__ uint32_t compute_checksum(const uint8_t *matrix, int64_t count,
                                                     int64_t index, const ws_panel_problem &problem,
                                                     bool is_k_major) {
    uint32_t checksum = 0;
    for (int64_t i = 0; i < problem.k; i++)
        for (size_t byte = 0; byte < problem.element_bytes; byte++)
            checksum =
                31 * checksum + matrix[(is_k_major ? index * problem.k + i : i * count + index) *
                                           problem.element_bytes +
                                       byte];
    return checksum;
}

static __global__ void combine_kernel(ws_panel_grid grid, const uint8_t *a, const uint8_t *b,
                                      uint32_t *c, const uint32_t *shared_input) {
    const ws_panel_problem &problem = grid.problem;
    int64_t column = int64_t{blockIdx.x} * THREADS + threadIdx.x;
    __shared__ uint32_t row_checksums[THREADS];
    int64_t first_row = int64_t{blockIdx.y} * THREADS;
    int64_t row_count = min(int64_t{THREADS}, grid.panel_m - first_row);
    if (threadIdx.x < row_count)
        row_checksums[threadIdx.x] = compute_checksum(a, grid.panel_m, first_row + threadIdx.x,
                                                      problem, !problem.is_a_transposed);
    __syncthreads();
    if (column >= grid.panel_n)
        return;
    uint32_t checksum = compute_checksum(b, grid.panel_n, column, problem, problem.is_b_transposed);
    for (int64_t row = 0; row < row_count; row++)
        c[(first_row + row) * grid.panel_n + column] =
            3 * row_checksums[row] + checksum + *shared_input;
}

// The kernel context of one problem, which owns its memory.
struct test_context {
    ws_panel_grid grid;
    cudaStream_t stream = nullptr;
    ws_allocations allocations;

    void *allocate(ws_allocation_kind kind, size_t bytes) {
        bytes = ws_round_up((int64_t)bytes, ws_allocations::ALIGNMENT_BYTES);
        void *pointer = allocations.allocate(kind, bytes);
        assert_non_null(pointer);
        if (kind == WS_ALLOCATE_DEVICE)
            cudaMemsetAsync(pointer, 0, bytes, stream);
        else
            memset(pointer, 0, bytes);
        return pointer;
    }
    ws_kernel_context get_kernel_context() {
        return {
            .stream = stream,
            .allocate = [](void *self, ws_allocation_kind kind,
                           size_t bytes) { return ((test_context *)self)->allocate(kind, bytes); },
            .report_error = [](void *, ws_kernel_error,
                               const char *message) { fail_msg("%s", message); },
            .user_data = this};
    }
    ~test_context() {
        cudaStreamDestroy(stream);
    }
};

static void enqueue_tile(void *user_data, void *const *buffers) {
    const test_context *context = (const test_context *)user_data;
    dim3 blocks((context->grid.panel_n - 1) / THREADS + 1,
                (context->grid.panel_m - 1) / THREADS + 1);
    combine_kernel<<<blocks, THREADS, 0, context->stream>>>(
        context->grid, (uint8_t *)buffers[WS_PANEL_A], (uint8_t *)buffers[WS_PANEL_B],
        (uint32_t *)buffers[WS_PANEL_C], (uint32_t *)buffers[SHARED_INPUT]);
}

static void check_output(const ws_panel_problem &problem, void *const *buffers) {
    std::vector<uint32_t> column_checksums(problem.n), expected(problem.n);
    for (int64_t column = 0; column < problem.n; column++)
        column_checksums[column] = compute_checksum((uint8_t *)buffers[WS_PANEL_B], problem.n,
                                                    column, problem, problem.is_b_transposed);
    for (int64_t row = 0; row < problem.m; row++) {
        uint32_t row_term = 3 * compute_checksum((uint8_t *)buffers[WS_PANEL_A], problem.m, row,
                                                 problem, !problem.is_a_transposed) +
                            *(uint32_t *)buffers[SHARED_INPUT];
        std::ranges::transform(column_checksums, expected.begin(),
                               [&](uint32_t checksum) { return row_term + checksum; });
        if (!std::equal(expected.begin(), expected.end(),
                        (uint32_t *)buffers[WS_PANEL_C] + row * problem.n))
            fail_msg("row %ld of %ld x %ld x %ld is wrong", row, problem.m, problem.n, problem.k);
    }
}

static void check_partition(ws_panel_grid grid, bool is_pageable, std::mt19937 &random) {
    test_context context = {grid};
    cudaStreamCreateWithFlags(&context.stream, cudaStreamNonBlocking);
    int64_t m = grid.problem.m, n = grid.problem.n, k = grid.problem.k;
    size_t k_bytes = k * grid.problem.element_bytes;
    size_t bytes[BUFFER_COUNT] = {m * k_bytes, n * k_bytes, m * n * sizeof(float),
                                  sizeof(uint32_t)};
    ws_transfer_config config = {.output_mask = 1 << WS_PANEL_C,
                                 .bytes = {grid.panel_m * k_bytes, grid.panel_n * k_bytes,
                                           grid.panel_m * grid.panel_n * sizeof(float),
                                           sizeof(uint32_t)},
                                 .grid = grid};
    void *host_buffers[WS_MAX_TRANSFER_BUFFERS] = {}, *device_buffers[WS_MAX_TRANSFER_BUFFERS] = {};
    for (int i = 0; i < BUFFER_COUNT; i++) {
        host_buffers[i] =
            context.allocate(is_pageable ? WS_ALLOCATE_HOST : WS_ALLOCATE_PINNED, bytes[i]);
        device_buffers[i] = context.allocate(WS_ALLOCATE_DEVICE, bytes[i]);
    }
    ws_transfer_plan *plan =
        ws_transfer_create_plan(context.get_kernel_context(), &config, is_pageable);
    for (int run = 0; run < 2; run++) { // new inputs expose a computation that precedes its upload
        uint32_t state = random();
        for (int i : {int{WS_PANEL_A}, int{WS_PANEL_B}, int{SHARED_INPUT}})
            std::generate_n((uint8_t *)host_buffers[i], bytes[i],
                            [&] { return (state = state * 1664525 + 1013904223) >> 24; });
        ws_transfer_run(context.get_kernel_context(), plan,
                        {host_buffers, device_buffers, enqueue_tile, &context});
        assert_int_equal(cudaStreamSynchronize(context.stream), cudaSuccess);
        assert_int_equal(cudaGetLastError(), cudaSuccess);
        check_output(grid.problem, host_buffers);
    }
    ws_transfer_destroy_plan(plan);
}

static void random_partitions_transfer_every_element(void **) {
    require_gpu();
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
    for (int i = 0; i < 24; i++) {
        auto draw_size = [&] {
            return random() % 3 ? int64_t(random() % 1200 + 1) : int64_t{128} << random() % 4;
        };
        ws_panel_problem problem = {draw_size(),       draw_size(),
                                    draw_size(),       random() % 2 ? 1U : 4U,
                                    random() % 2 == 0, random() % 2 == 0};
        int panels_m = int(random() % 5 + 1), panels_n = int(random() % 6 + 1);
        check_partition(i < 4 ? ws_make_panel_grid(problem, 1, 1)
                              : ws_make_panel_grid(problem, panels_m, panels_n),
                        i % 2, random);
    }
}

// Both directions transfer more than a ring of pinned buffers holds.
static void pinned_buffers_are_reused_safely(void **) {
    require_gpu();
    std::mt19937 random(2); // NOLINT(bugprone-random-generator-seed)
    ws_panel_problem problem = {3001, 2999, 1001, sizeof(float)};
    check_partition(ws_make_panel_grid(problem, 1, 1), true, random);
    check_partition(ws_make_panel_grid(problem, 8, 4), true, random);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_partitions_transfer_every_element),
        cmocka_unit_test(pinned_buffers_are_reused_safely),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
