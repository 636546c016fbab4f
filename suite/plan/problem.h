// Calls a case's `describe`, validates the resulting problem and fills in its defaults.
#ifndef WS_PLAN_PROBLEM_H
#define WS_PLAN_PROBLEM_H

#include "plan/points.h"

[[nodiscard]] bool ws_describe_problem(const ws_case *definition,
                                       const ws_implementation *implementation,
                                       const ws_sweep_point *point, ws_problem *problem,
                                       ws_error *error);

// The steps before and after `describe` or `instantiate`.
void ws_init_problem(const ws_case *definition, const ws_sweep_point *point, ws_problem *problem);
[[nodiscard]] bool ws_complete_problem(const ws_case *definition, ws_problem *problem,
                                       ws_error *error);

[[nodiscard]] bool ws_validate_buffer(const ws_buffer *buffer, ws_error *error);
int ws_count_buffers(const ws_problem *problem);
size_t ws_get_buffer_bytes(const ws_buffer *buffer);

// A call reads argument buffers and writes result buffers. WS_INOUT is both.
static inline bool ws_is_argument_buffer(const ws_buffer *buffer) {
    return buffer->role == WS_INPUT || buffer->role == WS_INOUT;
}

static inline bool ws_is_result_buffer(const ws_buffer *buffer) {
    return buffer->role == WS_OUTPUT || buffer->role == WS_INOUT;
}

// What the scopes with transfers copy to the device, and from it.
static inline bool ws_is_uploaded_buffer(const ws_buffer *buffer) {
    return ws_is_argument_buffer(buffer) && !buffer->is_resident;
}

static inline bool ws_is_downloaded_buffer(const ws_buffer *buffer) {
    return ws_is_result_buffer(buffer) && !buffer->is_resident;
}

// Returns the total size of the buffers that satisfy `predicate`.
double ws_sum_buffer_bytes(const ws_problem *problem, bool (*predicate)(const ws_buffer *));

// The scopes in which a call's arguments start in host memory, and its results end there.
static constexpr unsigned WS_UPLOAD_SCOPES = WS_ROUNDTRIP | WS_PAGEABLE;
static constexpr unsigned WS_DOWNLOAD_SCOPES = WS_DOWNLOAD | WS_UPLOAD_SCOPES;

#endif
