// One pass of one layer in cuDNN's graph backend API, and its execution plans.
#ifndef REFERENCE_CUDNN_GRAPH_CUH
#define REFERENCE_CUDNN_GRAPH_CUH

#include "cases/kernels/conv/algorithm.h"

#include <cudnn_graph.h>

typedef struct {
    ws_layer layer;
    ws_pass pass;
    ws_layout layout;
} ws_cudnn_problem;

// The source of an engine configuration: the engine's default knobs, or the result list of
// heuristic mode A or B. They are in order of increasing query time.
typedef enum { WS_CUDNN_DEFAULTS, WS_CUDNN_MODE_A, WS_CUDNN_MODE_B } ws_cudnn_config_source;

typedef struct {
    int engine;
    ws_cudnn_config_source source;
    int rank; // the index in the heuristic's result list
} ws_cudnn_engine_config;

// Derived from an engine's numerical notes.
typedef struct {
    const char *family; // "fft", "winograd", "tf32", "direct" or "gemm"
    bool uses_tensor_cores;
    bool is_transform; // FFT or Winograd
    bool is_naive;     // the general engine, which is hundreds of times slower on large layers
} ws_cudnn_notes;

typedef struct {
    cudnnBackendDescriptor_t descriptor;
    ws_pass pass;
    size_t workspace_bytes;
} ws_cudnn_plan;

typedef struct {
    cudnnBackendDescriptor_t configurations[100];
    int count;
} ws_cudnn_heuristic_results;

// Descriptors reference each other, so all that are created for a graph live until it is destroyed.
typedef struct {
    ws_kernel_context context;
    ws_pass pass;
    cudnnBackendDescriptor_t descriptor, *descriptors;
    int descriptor_count;
    ws_cudnn_heuristic_results heuristic_results[2]; // of modes A and B; queried on first use
    bool has_failed;
} ws_cudnn_graph;

// Returns false after ws_report_failure or ws_report_unsupported. Destroy `graph` in either case.
bool ws_cudnn_create_graph(ws_cudnn_graph *graph, ws_kernel_context context,
                           ws_cudnn_problem problem);
void ws_cudnn_destroy_graph(ws_cudnn_graph *graph);

// Enumerate the engine configurations of `source`.
int ws_cudnn_count_engine_configs(ws_cudnn_graph *graph, ws_cudnn_config_source source);
ws_cudnn_engine_config ws_cudnn_get_engine_config(ws_cudnn_graph *graph,
                                                  ws_cudnn_config_source source, int index);

// Returns a digest of the knobs that `config` sets, or 0 if it sets none.
uint64_t ws_cudnn_hash_knobs(ws_cudnn_graph *graph, ws_cudnn_engine_config config);

// Most engines do not support a given layer. These two functions then return false without
// reporting a failure. ws_cudnn_read_notes also rejects engines that round their inputs to FP16 or
// that need runtime compilation.
bool ws_cudnn_read_notes(ws_cudnn_graph *graph, int engine, ws_cudnn_notes *notes);
bool ws_cudnn_build_plan(ws_cudnn_graph *graph, ws_cudnn_engine_config config, ws_cudnn_plan *plan);

// Enqueues `plan` on context.stream. Returns cuDNN's status.
int ws_cudnn_execute_plan(ws_kernel_context context, const ws_cudnn_plan *plan,
                          ws_conv_tensors tensors);

// ws_vendor_check_status for cuDNN: unless `status` is success, reports it and returns false.
bool ws_cudnn_check_status(ws_kernel_context context, const char *function, int status);

#endif
