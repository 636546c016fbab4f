// A kernel context for tests that call the kernel library without the harness.
#ifndef TESTS_SUPPORT_KERNEL_CONTEXT_CUH
#define TESTS_SUPPORT_KERNEL_CONTEXT_CUH

#include "cases/kernels/tuning/arena.cuh"

#include <string>

// It owns the memory of the plans, and uses the default stream.
struct ws_test_kernel_context {
    ws_arena arena = {nullptr, 1};
    char variant[WS_MAX_VARIANT_BYTES] = "";
    std::string error; // the last one reported

    ws_kernel_context get_context(ws_tuning_goal goal) {
        return {.goal = goal,
                .variant = variant,
                .allocate =
                    [](void *self, ws_allocation_kind kind, size_t bytes) {
                        return ((ws_test_kernel_context *)self)->arena.allocate(kind, bytes);
                    },
                .report_error =
                    [](void *self, ws_kernel_error, const char *message) {
                        ((ws_test_kernel_context *)self)->error = message;
                    },
                .user_data = this};
    }

    template <typename Element>
    Element *upload(const std::vector<Element> &elements) {
        size_t bytes = elements.size() * sizeof(Element);
        auto *copy = (Element *)arena.allocate(WS_ALLOCATE_DEVICE, bytes);
        cudaMemcpy(copy, elements.data(), bytes, cudaMemcpyDefault);
        return copy;
    }
};

#endif
