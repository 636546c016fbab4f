// warpstat's public interface. Declare a case (a benchmark) and its implementations, and the
// harness checks, times and reports them. The header is C17 and CUDA C++, and needs no toolkit.
// Start with WS_BENCHMARK in warpstat_benchmark.h, which needs none of the descriptors below.
#ifndef WARPSTAT_H
#define WARPSTAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
#define WS_EXTERN extern "C"
#else
#define WS_EXTERN extern
#endif

// Marks a function that is compiled for the host and, under nvcc, for the GPU as well.
#ifdef __CUDACC__
#define WS_PORTABLE static inline __host__ __device__
#else
#define WS_PORTABLE static inline
#endif

#define WS_PRINTF(format_index, first_index)                                                       \
    __attribute__((format(printf, format_index, first_index)))

enum {
    WS_MAX_PARAMS = 16,
    WS_MAX_BUFFERS = 48,
    WS_MAX_SWEEPS = 24,
    WS_MAX_EXTRAS = 4,
    WS_MAX_PARTS = 4,
    WS_MAX_LABELS = 256, // also the limit on the length of ws_case.history
    WS_MAX_TEXT = 256,
    WS_MAX_MESSAGE = 16384, // of ws_fail and ws_skip, in bytes; a longer one loses its middle
    WS_MAX_CHOICES = 8192,
    WS_MAX_VARIANTS = 1024, // of one implementation
};

typedef struct CUstream_st *ws_stream; // the same type as cudaStream_t

typedef struct ws_call ws_call;
typedef struct ws_implementation ws_implementation;

// A scope defines the timed region. Scopes are bit flags, and can be combined with |.
typedef enum {
    WS_KERNEL = 1,      // one call, with device inputs and a cold L2
    WS_BATCH = 2,       // back-to-back calls, with warm caches
    WS_STREAMS = 4,     // back-to-back calls, round-robin over 16 streams
    WS_DOWNLOAD = 8,    // device inputs to pinned host results
    WS_ROUNDTRIP = 16,  // pinned host inputs to pinned host results
    WS_PAGEABLE = 32,   // pageable (malloc) host inputs to pageable host results
    WS_HOST = 64,       // a CPU implementation
    WS_UNSTATED = 128,  // imported times whose source specifies no scope
    WS_SUSTAINED = 256, // back-to-back calls, once the GPU's clock has settled under their load
} ws_scope;

// ---- Problems: a case with a value for each parameter ----

// warpstat_elements.h reads and writes elements of every type.
typedef enum {
    WS_F32,
    WS_F64,
    WS_I32,
    WS_I64,
    WS_U8,
    WS_F16,
    WS_BF16,
    WS_F8_E4M3, // __nv_fp8_e4m3, or PyTorch's float8_e4m3fn
    WS_F8_E5M2,
    WS_I8,
    WS_I16,
    WS_U16,
} ws_type;

typedef enum {
    WS_INPUT,    // read-only; a call must not modify it
    WS_OUTPUT,   // poisoned (filled with invalid values) before each sample, verified after it
    WS_INOUT,    // updated in place; every call starts from the same values
    WS_PATTERN,  // a constant input that `set_up` may read, such as a sparsity pattern
    WS_EVIDENCE, // intermediate results that `explain` writes and the oracle reads
} ws_role;

typedef struct {
    const char *name;
    ws_role role;
    ws_type type;
    int64_t count; // the number of elements
    // Input values are uniform in [low, high]. If low == high, the range is [-1, 1] for floats,
    // every value for 8-bit integers, [0, 1000] for WS_U16 and [-1000, 1000] for other integers,
    // and --inputs selects other distributions for floats. WS_I32 and WS_I64 also take unsigned
    // ranges.
    double low, high;
    // Optional generator that replaces that distribution. It writes `values` in host memory, with
    // ws_uniform(seed, i) as its random source. All WS_PATTERN buffers of a problem get the same
    // seed, so that they can describe one pattern together.
    void (*fill)(const int64_t *params, void *values, uint64_t seed);
    // The reduction length: the number of terms summed into each output element, or 0 for none.
    int64_t terms;
    // If set, each element's error is limited to tolerance * ws_truth.scale, instead of the
    // accuracy class's per-element limit. An integer output without a tolerance must be exact.
    double tolerance;
    // If set, each element's error is limited to rms_tolerance times the root mean square of the
    // expected values plus a quarter of its own magnitude, instead of either limit above. In class
    // WS_TF32, `tolerance` and `rms_tolerance` are multiplied by 500, and are at least 2^-8.
    double rms_tolerance;
    double l2_tolerance; // if set, the limit on the relative L2 error in class WS_FP32
    // If set, `fill` writes only a lookup table of `levels` values, from which the harness draws
    // each element at random. This is much faster for a large input.
    int levels;
    // If either is set, each element's error is limited to atol + rtol * |expected value|, instead
    // of all other limits. An output that is unrelated to the expected one still fails.
    double rtol, atol;
    int64_t row_length; // of a matrix, for --inputs gaussian-kernel; 0 assumes a square matrix
    // If set, the buffer stays in device memory in the scopes with transfers, as a model's weights
    // do. It is still generated or verified there, and its entry in call->host is NULL.
    bool is_resident;
} ws_buffer;

// A custom metric that the report shows for a problem, such as the bytes that a format saves.
typedef struct {
    const char *name; // including the unit
    double value;
    bool per_second; // if true, the report divides `value` by the mean time
} ws_extra;

typedef struct {
    int64_t params[WS_MAX_PARAMS];
    int form;                          // the data layout: an index into ws_case.forms
    ws_buffer buffers[WS_MAX_BUFFERS]; // terminated by an entry without a name
    double flops;                      // useful operations in one call
    double items;                      // work items (see ws_case.item) in one call
    // The minimum memory traffic of one call. Both default to the sizes of the buffers.
    double read_bytes, written_bytes;
    ws_extra extras[WS_MAX_EXTRAS]; // terminated by an entry without a name
    size_t oracle_bytes;            // the size of ws_query.scratch, for the oracle's intermediates

    // Both start as the case's, and `describe` or `instantiate` may replace them.
    void *user_data;
    const char *reference_oracle;
    // Optional generator that replaces the buffers' ranges and `fill`. It writes the WS_INPUT and
    // WS_INOUT entries of call->buffers, as a function of `seed`. They are host memory if
    // call->scope is WS_HOST, and otherwise device memory, to be written on call->stream.
    void (*generate)(ws_call *call, uint64_t seed);
    uint64_t generated_buffer_mask; // if set, `generate` writes buffer i only if bit i is set
    // For `instantiate` to set. Their `case_name` is ignored, and their names may not contain '/'.
    const ws_implementation *implementations;
    int implementation_count;
    const char *inputs; // if set, replaces the value of --inputs for this problem
} ws_problem;

// Returns the 64 bits at position `index` of the SplitMix64 sequence for `seed`.
WS_PORTABLE uint64_t ws_random(uint64_t seed, uint64_t index) {
    uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

// Converts ws_random(seed, index) to a uniform value in [0, 1), with 53 random bits.
WS_PORTABLE double ws_uniform(uint64_t seed, uint64_t index) {
    return (double)(ws_random(seed, index) >> 11) * 0x1p-53;
}

// ---- Oracles: reference computations of the expected values, in FP64 ----

// The accuracy class, which selects the error limits of the check. Unless an implementation
// declares WS_EXACT, a problem with a WS_F16, WS_BF16 or FP8 buffer lowers its class to that
// type's.
typedef enum {
    WS_FP32,
    WS_EXACT,
    WS_TF32,
    WS_ACCURACY_FP16,
    WS_ACCURACY_BF16,
    WS_ACCURACY_FP8,
    WS_ACCURACY_CUSTOM, // not for declaring: every result buffer has `rtol` or `atol`
} ws_accuracy;

// The expected value of one output element.
typedef struct {
    double value;
    double scale; // the denominator of the relative error; for a sum, the sum of |term|
} ws_truth;

// Identifies element `index` of buffer `output`. If the buffer sets `terms`, the oracle sums only
// terms first_term, first_term + term_step, ..., so that the GPU can split a long reduction across
// threads. An addend that is not a term belongs to the slice with first_term == 0.
typedef struct {
    int output;
    int64_t index, first_term, term_step;
} ws_element;

// The arguments of an oracle.
typedef struct {
    int64_t params[WS_MAX_PARAMS];
    int form;                            // as in ws_problem
    const void *buffers[WS_MAX_BUFFERS]; // the inputs before the call, and WS_EVIDENCE buffers
} ws_inputs;

// A request to an oracle: add the expected values of elements [first, first + count) of buffer
// `output` to the zero-initialised array `truth`.
typedef struct {
    ws_inputs inputs;
    int output;
    int64_t first, count;
    int64_t parts; // the number of slices into which each element's reduction may be split
    ws_truth *truth;
    ws_stream stream;
    // A workspace of ws_problem.oracle_bytes. If `fresh` is true, it is zeroed. Otherwise it keeps
    // the contents from the previous query, which had the same inputs and WS_EVIDENCE buffers.
    void *scratch;
    bool fresh;
    ws_accuracy accuracy;   // the class against which to check the WS_EVIDENCE buffers
    const char **objection; // in host memory; store an error message here to reject those buffers
} ws_query;

typedef struct {
    void (*on_host)(const ws_query *query);
    void (*on_device)(const ws_query *query); // NULL unless nvcc compiled the oracle
} ws_oracle;

#ifdef __CUDACC__
template <ws_truth (*compute_expected)(const ws_inputs *, ws_element)>
__global__ void ws_oracle_kernel(const __grid_constant__ ws_query query) {
    int64_t thread_index = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    int64_t offset = thread_index % query.count, slice = thread_index / query.count;
    if (slice >= query.parts)
        return;
    ws_truth expected =
        compute_expected(&query.inputs, {query.output, query.first + offset, slice, query.parts});
    if (query.parts == 1) {
        query.truth[offset] = expected;
        return;
    }
    atomicAdd(&query.truth[offset].value, expected.value);
    atomicAdd(&query.truth[offset].scale, expected.scale);
}

#define WS_ORACLE_ON_DEVICE(compute_expected)                                                      \
    [](const ws_query *query) {                                                                    \
        unsigned ws_block_count = (unsigned)((query->count * query->parts + 127) / 128);           \
        ws_oracle_kernel<compute_expected><<<ws_block_count, 128, 0, query->stream>>>(*query);     \
    }
#else
#define WS_ORACLE_ON_DEVICE(compute_expected) NULL
#endif

// Defines the oracle `name` from a function with the signature
// `WS_PORTABLE ws_truth compute_expected(const ws_inputs *, ws_element)`.
#define WS_ORACLE(name, compute_expected)                                                          \
    static void name##_on_host(const ws_query *query) {                                            \
        for (int64_t ws_offset = 0; ws_offset < query->count; ws_offset++) {                       \
            ws_element element = {query->output, query->first + ws_offset, 0, 1};                  \
            query->truth[ws_offset] = compute_expected(&query->inputs, element);                   \
        }                                                                                          \
    }                                                                                              \
    WS_EXTERN const ws_oracle name;                                                                \
    const ws_oracle name = {name##_on_host, WS_ORACLE_ON_DEVICE(compute_expected)}

// ---- Cases ----

typedef enum { WS_PARAM_INTEGER, WS_PARAM_REAL, WS_PARAM_TEXT } ws_param_kind;

// A parameter of a case.
typedef struct {
    const char *name;
    int64_t least, most; // the minimum and maximum; if both are 0, 1 and 2^40, or none for a real
    const char *const *choices; // if enumerated: NULL-terminated names of the values 0, 1, ...
    ws_param_kind kind;         // ignored if it has `choices`
    // Optional, in the syntax of --set, or for an integer the name of an earlier integer parameter.
    // A sweep may omit the parameter, and a measurement's name omits it while it has this value.
    // See also ws_implementation.supports.
    const char *default_value;
    bool affects_only_inputs; // it selects input values, so every implementation supports it
} ws_param;

// Decode params[i] of a WS_PARAM_REAL or WS_PARAM_TEXT parameter.
WS_PORTABLE double ws_decode_real(int64_t value) {
    int64_t magnitude_bits = value < 0 ? -value : value;
    double magnitude;
    memcpy(&magnitude, &magnitude_bits, sizeof magnitude);
    return value < 0 ? -magnitude : magnitude;
}
WS_EXTERN const char *ws_decode_text(int64_t value);

// Bit flags for ws_sweep.marks.
typedef enum {
    WS_HEADLINE = 1,      // shown in the headline table at the top of the report
    WS_QUICK = 2,         // included in --quick runs, in this sweep's scopes and WS_KERNEL
    WS_OMIT_WITH_SET = 4, // left out if --set gives any parameter, so that it adds no problems then
} ws_mark;

// A set of problems that a run measures by default.
typedef struct {
    // Space-separated settings in the syntax of --set: "m,n,k=512,1024 density=10,30".
    const char *points;
    unsigned scopes; // WS_KERNEL and WS_HOST if 0
    unsigned marks;  // ws_mark flags
    // Optional NULL-terminated list of implementation names. It restricts `scopes` to those
    // implementations, which is useful for an expensive scope.
    const char *const *only;
} ws_sweep;

// A display name that reports and charts show instead of some of a problem's parameters.
typedef struct {
    const char *name;     // "AlexNet 2"
    const char *settings; // as in a sweep, with one value each: "channels=64 size=27"
    // Optional name of an aggregate. The report totals the times of the problems whose labels have
    // the same `sum`, also over the stages in ws_case.parts. An aggregate of headline problems
    // replaces them in the headline table.
    const char *sum;
} ws_label;

// Times published by a third party. The report prints them beside an aggregate, and never uses them
// as a baseline.
typedef struct {
    const char *settings; // selects the aggregate whose problems all have these settings
    const char *name;
    double times_ms[WS_MAX_PARTS + 1]; // per stage in ws_case.parts (0 if unknown), then the total
} ws_past_result;

// A benchmark: its parameters, buffers and oracle.
typedef struct {
    const char *name;
    const char *summary; // one sentence
    const char *item;    // optional unit of throughput, in the plural, such as "options"
    ws_param params[WS_MAX_PARAMS];
    ws_sweep sweeps[WS_MAX_SWEEPS]; // a point in several sweeps gets the union of their scopes
    // Optional NULL-terminated names of the data layouts that the case supports.
    const char *const *forms;
    // Fills in `problem` from its `params` and `form`. Returns NULL, or an error message if the
    // parameters are invalid.
    const char *(*describe)(ws_problem *problem);
    const ws_oracle *oracle; // without it or `reference_oracle`, measurements are `unchecked`
    bool repeatable;         // requires determinism: equal inputs must give bitwise-equal results

    // The next four members are optional, and affect only the report. Arrays are terminated by an
    // entry without a name.
    const ws_label *labels;
    const char *parts; // the stages by which aggregates are broken down: "pass=forward,backward"
    const ws_past_result *history; // published times
    const char *history_source;    // who measured `history`, and on what hardware

    // Declares that `prepare` computes from the input values, as the forward pass does before a
    // timed backward pass. Otherwise the harness may replace the inputs after `prepare`.
    bool prepare_reads_inputs;

    void *user_data; // hooks read it as call->problem->user_data
    // Replaces `oracle`: the name of the implementation whose results are the expected values. If
    // it has `axes`, that is its first variant that runs. If the problem has no other
    // implementation, or no result buffer, its measurements are labelled `unchecked`.
    const char *reference_oracle;
    // Replaces `describe` in a dynamic case, whose implementations also depend on the problem. It
    // runs only in worker processes, so it may use CUDA. call->scope is WS_KERNEL if the worker has
    // a GPU, and otherwise WS_HOST. ws_fail and ws_skip apply to this problem alone. Memory from
    // ws_device_memory and the like is freed when it returns.
    void (*instantiate)(ws_call *call, ws_problem *problem);
    // Optional. It follows every `instantiate`, even a failed one, and precedes the next. What
    // `problem` points to must stay valid until then.
    void (*release)(ws_problem *problem);
} ws_case;

// ---- Implementations ----

// The argument of every callback of an implementation. Each stream has one instance.
struct ws_call {
    const int64_t *params;
    ws_scope scope;
    ws_stream stream; // work on other streams must join this one
    // Indexed like ws_problem.buffers, and aligned to 256 bytes: device memory, or host memory for
    // a CPU implementation. NULL during `set_up`. Each call of a batch has separate result buffers.
    void *buffers[WS_MAX_BUFFERS];
    // For `run_to_host`: the outputs in host memory and, unless the scope is WS_DOWNLOAD, the
    // inputs too. During `set_up`, only the WS_PATTERN entries are set.
    void *host[WS_MAX_BUFFERS];
    void *state; // for `set_up` to write, and the other callbacks to read
    // The kernel variant, which `set_up` may write for the report. The string written during the
    // check is passed back in every round, so that an expensive search runs only once.
    char path[WS_MAX_TEXT];
    const ws_problem *problem;
    void *user_data; // ws_implementation.user_data
    void *binding;   // what `bind` wrote here for these buffers
    // Like `path`, but not shown in reports, and shared by all streams: a string in
    // WS_MAX_CHOICES bytes, for the results of searches that do not fit in `path`.
    char *choices;
};

struct ws_implementation {
    const char *case_name;
    const char *name;
    const char *note; // a sentence that the report prints beside its results; optional
    bool reference;   // a baseline for speed-ups, such as a vendor library
    bool on_host;     // runs on the CPU, in scope WS_HOST
    ws_accuracy accuracy;
    const char *form; // the data layout: one of ws_case.forms, by default the first
    // Its arithmetic ceiling is the FP16 tensor rate, not the FP32 rate. 16- and 8-bit operands
    // select the tensor rate of their type regardless.
    bool tensor_cores;
    // If set, problems with more flops than this run only if --scope requests them.
    double budget_flops;
    // If set, a multiplier of each buffer's rms_tolerance, for references only. It admits a
    // commonly used baseline that slightly exceeds the limit; `note` must say so.
    double leeway;

    void (*set_up)(ws_call *call);  // optional; counted only in the first-call time
    void (*prepare)(ws_call *call); // untimed, before each sample; see prepare_reads_inputs
    void (*run)(ws_call *call);     // enqueues one call's work on call->stream
    // In these scopes `run_to_host` replaces `run` and the harness's transfers. The timer stops
    // when it has returned and call->stream is idle.
    unsigned to_host_scopes;
    void (*run_to_host)(ws_call *call);
    // Writes the WS_EVIDENCE buffers, after each call that the oracle checks.
    void (*explain)(ws_call *call);
    void (*tear_down)(ws_call *call); // optional; runs after every `set_up`, even a failed one

    void *user_data; // hooks read it as call->user_data
    // Optional tuning axes, such as "block=128,256 unroll=1,2". Each combination of values is a
    // variant, named like "tiled:block=128,unroll=1", which reads them with ws_get_int.
    const char *axes;
    // Optional and untimed: runs once for each distinct set of call->buffers and stream, before any
    // call on it, for example to capture a CUDA graph. It may set call->binding. The inputs hold
    // valid values, which are replaced later.
    void (*bind)(ws_call *call);
    void (*unbind)(ws_call *call); // optional; follows every `bind`, and precedes `tear_down`
    // Optional and untimed: runs for each call after the timer stops, to copy results that `run`
    // left in its own memory to call->buffers, on call->stream, without synchronizing. It must
    // then overwrite the originals, so that no later call finds them. Scopes with transfers skip
    // such an implementation.
    void (*collect)(ws_call *call);
    // It runs only where each parameter that has a default has that value, or one listed here:
    // "dtype=fp16,bf16 batch". A name alone admits every value.
    const char *supports;
};

// Each returns the value of the tuning axis or parameter `name`. An unknown name or another type
// fails the measurement. ws_get_real also reads integers, and ws_get_text enumerated values.
WS_EXTERN int64_t ws_get_int(ws_call *call, const char *name);
WS_EXTERN double ws_get_real(ws_call *call, const char *name);
WS_EXTERN const char *ws_get_text(ws_call *call, const char *name);

// Allocators for `set_up`. The memory is zeroed, aligned to 256 bytes, and freed after `tear_down`.
// On failure they record the error and return NULL, so `set_up` only has to return.
WS_EXTERN void *ws_device_memory(ws_call *call, size_t bytes); // reported as workspace
WS_EXTERN void *ws_pinned_memory(ws_call *call, size_t bytes); // mapped into the GPU too
WS_EXTERN void *ws_host_memory(ws_call *call, size_t bytes);

// The arithmetic unit whose peak rate bounds a call.
typedef enum {
    WS_UNIT_FP32,    // FP32 multiply-adds on the CUDA cores
    WS_UNIT_TENSOR,  // tensor cores, bounded by their FP16 rate
    WS_UNIT_UNKNOWN, // the row gets no arithmetic ceiling
    WS_UNIT_TENSOR_BF16,
    WS_UNIT_TENSOR_FP8,
    WS_UNIT_TENSOR_INT8,
} ws_arithmetic_unit;

// Reports, from `set_up`, the unit that the chosen kernels use and the flops that one call executes
// on it. It overrides ws_implementation.tensor_cores and ws_problem.flops in the ceiling.
WS_EXTERN void ws_set_arithmetic(ws_call *call, ws_arithmetic_unit unit, double executed_flops);

// Mark the measurement as failed or, from `set_up`, as skipped. It ends when the callback returns.
// The harness detects failed launches and other CUDA runtime errors without these.
WS_EXTERN void ws_fail(ws_call *call, const char *format, ...) WS_PRINTF(2, 3);
WS_EXTERN void ws_skip(ws_call *call, const char *format, ...) WS_PRINTF(2, 3);

// ---- Registration ----

// A library whose version is recorded in the provenance of a run.
typedef struct {
    const char *name;
    void (*version)(char *text, size_t size); // must work without a GPU
} ws_library;

WS_EXTERN void ws_register_case(const ws_case *definition);
WS_EXTERN void ws_register_implementation(const ws_implementation *implementation);
WS_EXTERN void ws_register_library(const ws_library *library);

// These macros register a static descriptor before main starts.
#define WS_REGISTER(function, descriptor)                                                          \
    __attribute__((constructor)) static void register_##descriptor(void) {                         \
        function(&(descriptor));                                                                   \
    }
#define WS_CASE(descriptor) WS_REGISTER(ws_register_case, descriptor)
#define WS_IMPLEMENTATION(descriptor) WS_REGISTER(ws_register_implementation, descriptor)
#define WS_LIBRARY(descriptor) WS_REGISTER(ws_register_library, descriptor)

// Runs warpstat's command-line interface. Returns the exit status.
WS_EXTERN int ws_main(int argc, char **argv);

#include "warpstat_benchmark.h"

#endif
