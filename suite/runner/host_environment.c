#include "runner/host_environment.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/names.h"

#include <fnmatch.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CONNECTIONS_VARIABLE "CUDA_DEVICE_MAX_CONNECTIONS"

// Globs. No other variable is recorded, since it could hold a path, a user name or a secret.
static const char *const recorded_variables[] = {
    "NVIDIA_TF32_OVERRIDE",
    "CUBLAS_EMULATE_*",
    "CUBLAS_EMULATION_*",
    "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT",
    "CUBLAS_WORKSPACE_CONFIG",
    "CUBLAS_LOGINFO_DBG",
    "CUBLASLT_HEURISTICS_CACHE_CAPACITY",
    "CUBLASLT_LOG_LEVEL",
    "CUDNN_LOGLEVEL_DBG",
    "CUDA_AUTO_BOOST",
    "CUDA_DEVICE_DEFAULT_PERSISTING_L2_CACHE_PERCENTAGE_LIMIT",
    CONNECTIONS_VARIABLE,
    "CUDA_DEVICE_MAX_COPY_CONNECTIONS",
    "CUDA_DISABLE_PTX_JIT",
    "CUDA_FORCE_PTX_JIT",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_MODULE_DATA_LOADING",
    "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
    "CUDA_SCALE_LAUNCH_QUEUES",
    "WARPSTAT_CANDIDATE",
    "WARPSTAT_REPEAT_MS",
    "OPENBLAS_BLOCK_FACTOR",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_DEFAULT_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OPENBLAS_THREAD_TIMEOUT",
    "GOTO_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OMP_PLACES",
    "OMP_PROC_BIND",
    "OMP_WAIT_POLICY",
};

// Arm's own cores that are found beside NVIDIA GPUs, by the part number in MIDR_EL1.
static const struct {
    const char *part, *name;
} arm_cores[] = {
    {"0xd0c", "Neoverse-N1"}, {"0xd40", "Neoverse-V1"}, {"0xd42", "Cortex-A78AE"},
    {"0xd49", "Neoverse-N2"}, {"0xd4f", "Neoverse-V2"}, {"0xd83", "Neoverse-V3AE"},
    {"0xd84", "Neoverse-V3"}, {"0xd85", "Cortex-X925"}, {"0xd87", "Cortex-A725"},
};

// On aarch64 the "model name" is absent or generic, and two numbers identify the core.
char *ws_read_cpu_model(FILE *cpuinfo) {
    char model[256] = "unknown", implementer[16] = "", part[16] = "", line[512];
    while (cpuinfo && fgets(line, sizeof line, cpuinfo) && *line != '\n') { // the first processor
        (void)sscanf(line, "model name : %255[^\n]", model);
        (void)sscanf(line, "CPU implementer : %15s", implementer);
        (void)sscanf(line, "CPU part : %15s", part);
    }
    if (!*part)
        return ws_format_string("%s", model);
    for (size_t i = 0; i < WS_ARRAY_LENGTH(arm_cores); i++)
        if (strcmp(implementer, "0x41") == 0 && strcmp(part, arm_cores[i].part) == 0)
            return ws_format_string("Arm %s", arm_cores[i].name);
    return ws_format_string("Arm implementer %s, part %s", implementer, part);
}

// In the syntax of taskset -c: "0-3,8".
static json_t *format_affinity(const cpu_set_t *mask) {
    char text[5 * CPU_SETSIZE] = "", *end = text;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        bool continues_range = cpu > 0 && CPU_ISSET(cpu - 1, mask);
        if (CPU_ISSET(cpu, mask) && !(continues_range && CPU_ISSET(cpu + 1, mask)))
            end += sprintf(end, "%s%d", continues_range ? "-" : end > text ? "," : "", cpu);
    }
    return json_string(text);
}

static json_t *describe_cpu() {
    FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
    char *model = ws_read_cpu_model(cpuinfo);
    if (cpuinfo)
        fclose(cpuinfo);
    cpu_set_t mask = {};
    sched_getaffinity(0, sizeof mask, &mask);
    struct timespec resolution = {};
    clock_getres(CLOCK_MONOTONIC, &resolution);
    json_t *cpu = json_pack("{so si so sI}", "model", ws_create_json_string(model), "cores",
                            CPU_COUNT(&mask), "affinity", format_affinity(&mask),
                            "clock_resolution_ns", (json_int_t)resolution.tv_nsec);
    free(model);
    return cpu;
}

// CUDA's default of 8 work queues would serialise pairs of the 16 streams. More queues slow the
// creation of every worker's context, so only a plan with scope `streams` gets them.
const char *ws_get_worker_environment_entry(const json_t *plan) {
    for (size_t i = 0; i < json_array_size(plan); i++)
        if (strcmp(ws_get_json_string(json_array_get(plan, i), "scope"),
                   ws_get_scope_name(WS_STREAMS)) == 0)
            return getenv(CONNECTIONS_VARIABLE) ? nullptr : CONNECTIONS_VARIABLE "=16";
    return nullptr;
}

static void record_variable(json_t *environment, const char *pattern, const char *entry) {
    const char *separator = entry ? strchr(entry, '=') : nullptr;
    if (!separator || strchr(entry, '/'))
        return;
    char *name = ws_format_string("%.*s", (int)(separator - entry), entry);
    if (fnmatch(pattern, name, 0) == 0)
        json_object_set_new(environment, name, ws_create_json_string(separator + 1));
    free(name);
}

json_t *ws_describe_host(const json_t *plan) {
    json_t *environment = json_object();
    const char *worker_entry = ws_get_worker_environment_entry(plan);
    for (size_t i = 0; i < WS_ARRAY_LENGTH(recorded_variables); i++) {
        for (char **entry = environ; *entry; entry++)
            record_variable(environment, recorded_variables[i], *entry);
        record_variable(environment, recorded_variables[i], worker_entry);
    }
    return json_pack("{so so}", "cpu", describe_cpu(), "environment", environment);
}

// Returns the first key of `left` that has another value, or none, in `right`.
static const char *find_different_key(json_t *left, const json_t *right) {
    const char *key;
    json_t *value;
    json_object_foreach(left, key, value) {
        if (!json_equal(value, json_object_get(right, key)))
            return key;
    }
    return nullptr;
}

static bool check_same_environment(json_t *recorded, json_t *current, ws_error *error) {
    const char *name = find_different_key(recorded, current);
    if (name)
        return ws_set_error(error, "it was started with %s=%s", name,
                            ws_get_json_string(recorded, name));
    name = find_different_key(current, recorded);
    return !name || ws_set_error(error, "it was started with %s unset", name);
}

bool ws_check_same_host(const json_t *recorded, const json_t *current, ws_error *error) {
    const json_t *old_cpu = json_object_get(recorded, "cpu"),
                 *new_cpu = json_object_get(current, "cpu");
    if (strcmp(ws_get_json_string(old_cpu, "model"), ws_get_json_string(new_cpu, "model")) != 0)
        return ws_set_error(error, "it was started on another CPU");
    const char *old_affinity = ws_get_json_string(old_cpu, "affinity"),
               *new_affinity = ws_get_json_string(new_cpu, "affinity");
    if (*old_affinity && strcmp(old_affinity, new_affinity) != 0)
        return ws_set_error(error,
                            "it was started with the CPU affinity %s, not %s (see taskset -c)",
                            old_affinity, new_affinity);
    if (ws_get_json_number(old_cpu, "cores") != ws_get_json_number(new_cpu, "cores"))
        return ws_set_error(error, "it was started with a CPU affinity of %g cores, not %g",
                            ws_get_json_number(old_cpu, "cores"),
                            ws_get_json_number(new_cpu, "cores"));
    json_t *environment = json_object_get(recorded, "environment");
    return !environment ||
           check_same_environment(environment, json_object_get(current, "environment"), error);
}
