// The worker process: the only process that runs cases and calls CUDA.
//
// The parent starts `PROGRAM worker DEVICE`, where DEVICE is -1 for no GPU, with a socket as
// descriptor 3. Both sides write one JSON object per line. The worker sends a handshake first:
//
//   {"protocol": 1, "gpu": ws_gpu_status, "reason": the error if the GPU is not ready}
//
// Then it replies to each request, until the socket closes:
//
//   {"do": "start"}   ->  {} or {"reason": ...}; the first request, which creates the CUDA context
//   {"do": "survey"}  ->  {"gpu": ..., "ceilings": ...} or {"reason": ...}; queries the device
//   {"do": "list_devices"}
//                     ->  {"devices": [...]} or {"reason": ...}; to a worker without a GPU
//   {"do": "plan", "measurement": {"name": ..., "case": ..., "params": ...}, "scopes": N}
//                     ->  {"measurements": entries of the plan} or {"status": ..., "reason": ...};
//                         instantiates one problem of a dynamic case
//   {"do": "check", "measurement": an entry of the plan, "seed": N, "inputs": ...,
//    "placement": N, "measurement_count": N}
//                     ->  a line of checks.jsonl
//   {"do": "visit", the same, and "round": N, "path": ..., "call_ns": N, "unheld": B,
//    "fresh_inputs": B, "verified_outputs": ..., "choices": ...,
//    and in scope sustained "cold": B, "power_limit_w": N}
//                     ->  a line of samples.jsonl; runs one repetition
//   {"do": "trace", "pass": ..., "metrics": [...]}
//                     ->  {} or {"unavailable": ...}; starts CUPTI, in a worker that takes no
//                     samples
//   {"do": "trace", the same, and what a visit has but "round"}
//                     ->  a line of traces.jsonl, or one with "needs_new_worker"
#ifndef WS_WORKER_WORKER_H
#define WS_WORKER_WORKER_H

#include "base/error.h"

#include <jansson.h>

static constexpr int WS_PROTOCOL_VERSION = 1;
static constexpr int WS_WORKER_DESCRIPTOR = 3;
static constexpr int WS_NO_DEVICE = -1;

[[nodiscard]] bool ws_serve_requests(int device, int socket, ws_error *error);

// The same worker without the socket. `max_repeat_budget_ns` limits how long a check repeats calls.
typedef struct ws_worker ws_worker;
ws_worker *ws_create_worker(int device, double max_repeat_budget_ns, json_t **handshake);
json_t *ws_handle_request(ws_worker *self, const json_t *request);
void ws_free_worker(ws_worker *self);

#endif
