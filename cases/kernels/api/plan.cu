#include "cases/kernels/api/plan.cuh"

#include "cases/kernels/common/ceil_div.h"

#include <new>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static_assert(int{WSK_MAX_CHOICES_BYTES} == WS_MAX_CHOICES_BYTES);
static_assert(int{WSK_GOAL_THROUGHPUT} == WS_GOAL_THROUGHPUT &&
              int{WSK_GOAL_BATCH} == WS_GOAL_BATCH);

// ---- Errors ----

constexpr size_t MAX_MESSAGE_BYTES = 1024;
static thread_local char error_message[MAX_MESSAGE_BYTES];

const char *wsk_get_error_message() {
    return error_message;
}

wsk_status ws_set_api_error(wsk_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error_message, sizeof error_message, format, arguments);
    va_end(arguments);
    return status;
}

static void record_error(wsk_plan *plan, wsk_status status, const char *message) {
    if (plan->status == WSK_SUCCESS)
        plan->status = ws_set_api_error(status, "%s", message);
}

static void report_error(void *plan, ws_kernel_error error, const char *message) {
    record_error((wsk_plan *)plan, error == WS_KERNEL_UNSUPPORTED ? WSK_UNSUPPORTED : WSK_FAILURE,
                 message);
}

// Moves the CUDA runtime's last error, if any, to the plan. Returns whether there was none.
static bool check_cuda_error(wsk_plan *plan, const char *action) {
    cudaError_t error = cudaPeekAtLastError();
    if (error == cudaSuccess)
        return true;
    cudaGetLastError();
    if (plan->status == WSK_SUCCESS)
        plan->status =
            ws_set_api_error(error == cudaErrorMemoryAllocation ? WSK_OUT_OF_MEMORY : WSK_FAILURE,
                             "cannot %s: %s", action, cudaGetErrorString(error));
    return false;
}

// A statically linked library shares the runtime's last error with the caller, whose error it would
// otherwise clear, and report as its own.
static wsk_status check_pending_error() {
    cudaError_t error = cudaPeekAtLastError();
    return error == cudaSuccess
               ? WSK_SUCCESS
               : ws_set_api_error(WSK_FAILURE, "the CUDA runtime reports an error: %s",
                                  cudaGetErrorString(error));
}

// ---- Memory ----

static void *allocate_uninitialized(wsk_plan *plan, ws_allocation_kind kind, size_t bytes) {
    if (kind == WS_ALLOCATE_DEVICE && plan->options.allocate_device_memory)
        return plan->options.allocate_device_memory(plan->options.user_data, bytes);
    void *memory = plan->allocations.allocate(kind, bytes);
    if (!memory)
        check_cuda_error(plan, "allocate the plan's memory");
    return memory;
}

static void *allocate_memory(void *user_data, ws_allocation_kind kind, size_t bytes) {
    auto *plan = (wsk_plan *)user_data;
    bytes = ws_round_up(bytes ? (int64_t)bytes : 1, WS_WORKSPACE_ALIGNMENT_BYTES);
    void *memory = allocate_uninitialized(plan, kind, bytes);
    if (!memory)
        record_error(plan, WSK_OUT_OF_MEMORY, "cannot allocate the plan's memory");
    else if (kind == WS_ALLOCATE_DEVICE)
        cudaMemsetAsync(memory, 0, bytes, plan->creation_stream);
    else
        memset(memory, 0, bytes);
    return memory;
}

void wsk_destroy_plan(wsk_plan *plan) {
    if (!plan)
        return;
    ws_relaxed_capture_scope scope;
    delete plan;
}

// ---- Plans ----

static ws_kernel_context make_context(wsk_plan *plan, cudaStream_t stream) {
    return {.stream = stream,
            .goal = (ws_tuning_goal)plan->options.goal,
            .variant = plan->variant,
            .allocate = allocate_memory,
            .report_error = report_error,
            .user_data = plan,
            .choices = plan->options.choices};
}

wsk_status ws_validate_plan_arguments(wsk_plan **plan, const wsk_options *options) {
    if (!plan)
        return ws_set_api_error(WSK_INVALID_ARGUMENT, "plan is NULL");
    *plan = nullptr;
    if (options && (unsigned)options->goal > WSK_GOAL_BATCH)
        return ws_set_api_error(WSK_INVALID_ARGUMENT, "options->goal is %d, not a wsk_goal",
                                (int)options->goal);
    return WSK_SUCCESS;
}

wsk_status
ws_create_api_plan(wsk_plan **plan, const wsk_options *options,
                   const std::function<void(ws_kernel_context, wsk_plan &)> &initialize) {
    if (wsk_status status = check_pending_error())
        return status;
    auto *self = new (std::nothrow) wsk_plan{options ? *options : wsk_options{}};
    if (!self)
        return ws_set_api_error(WSK_OUT_OF_MEMORY, "out of host memory");
    ws_relaxed_capture_scope scope;
    cudaGetDevice(&self->device);
    cudaStreamCreateWithFlags(&self->creation_stream, cudaStreamNonBlocking);
    if (check_cuda_error(self, "use the GPU")) {
        try {
            initialize(make_context(self, self->creation_stream), *self);
        } catch (const std::bad_alloc &) {
            record_error(self, WSK_OUT_OF_MEMORY, "out of host memory");
        }
        cudaStreamSynchronize(self->creation_stream);
        cudaStreamDestroy(self->creation_stream);
        check_cuda_error(self, "create the plan");
    }
    wsk_status status = self->status;
    if (status == WSK_SUCCESS)
        *plan = self;
    else
        wsk_destroy_plan(self);
    return status;
}

wsk_plan_info wsk_get_plan_info(const wsk_plan *plan) {
    if (!plan)
        return {.variant = ""};
    ws_op_class op_class = plan->arithmetic.op_class;
    return {plan->workspace_bytes, plan->variant, op_class == WS_OP_CLASS_TENSOR_OP,
            op_class == WS_OP_CLASS_UNKNOWN ? 0 : plan->arithmetic.flops,
            plan->has_uncoalesced_stores};
}

// ---- Calls ----

static wsk_status validate_call(const wsk_plan *plan, const ws_plan_arguments &arguments,
                                size_t workspace_bytes) {
    if (workspace_bytes < plan->workspace_bytes)
        return ws_set_api_error(WSK_INVALID_ARGUMENT,
                                "workspace_bytes is %zu, and the plan needs %zu", workspace_bytes,
                                plan->workspace_bytes);
    const struct {
        const char *name;
        const void *address;
        size_t alignment_bytes;
    } pointers[] = {
        {"first", arguments.first, plan->operand_alignment_bytes},
        {"second", arguments.second, plan->operand_alignment_bytes},
        {"result", arguments.result, plan->result_alignment_bytes},
        {"workspace", arguments.workspace,
         plan->workspace_bytes ? WS_WORKSPACE_ALIGNMENT_BYTES : 0},
    };
    for (auto [name, address, alignment_bytes] : pointers) {
        if (alignment_bytes && !address)
            return ws_set_api_error(WSK_INVALID_ARGUMENT, "%s is NULL", name);
        if (alignment_bytes && (uintptr_t)address % alignment_bytes)
            return ws_set_api_error(WSK_INVALID_ARGUMENT,
                                    "%s is %p, which is not aligned to %zu bytes", name, address,
                                    alignment_bytes);
    }
    int device = plan->device;
    cudaGetDevice(&device);
    if (device != plan->device)
        return ws_set_api_error(WSK_INVALID_ARGUMENT,
                                "the plan is for device %d, and the current device is %d",
                                plan->device, device);
    return check_pending_error();
}

wsk_status wsk_enqueue_plan(wsk_plan *plan, const float *first, const float *second, float *result,
                            void *workspace, size_t workspace_bytes, cudaStream_t stream) {
    if (!plan)
        return ws_set_api_error(WSK_INVALID_ARGUMENT, "plan is NULL");
    ws_plan_arguments arguments = {first, second, result, workspace};
    if (wsk_status status = validate_call(plan, arguments, workspace_bytes))
        return status;
    plan->status = WSK_SUCCESS;
    if (plan->enqueue)
        plan->enqueue(make_context(plan, stream), arguments);
    check_cuda_error(plan, "enqueue the plan");
    return plan->status;
}
