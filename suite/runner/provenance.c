#include "runner/provenance.h"

#include "base/build.h"
#include "base/files.h"
#include "base/json.h"
#include "plan/case_metadata.h"
#include "plan/registry.h"
#include "plan/source_record.h"
#include "results/run_data.h"
#include "runner/checkout.h"
#include "runner/host_environment.h"

#include <gsl/gsl_version.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __clang__
#define COMPILER __VERSION__
#else // GCC's __VERSION__ has only the number
#define COMPILER "gcc " __VERSION__
#endif

static constexpr double DEFAULT_MAX_TIME_S = 600;

static json_t *describe_libraries() {
    const ws_registry *registry = ws_get_registry();
    json_t *libraries = json_pack("{ss}", "GSL", gsl_version);
    for (size_t i = 0; i < registry->library_count; i++) {
        char version[WS_MAX_TEXT] = "";
        registry->libraries[i]->version(version, sizeof version);
        json_object_set_new(libraries, registry->libraries[i]->name,
                            ws_create_json_string(version));
    }
    return libraries;
}

// The UUID is a serial number, so only its digest is published.
static json_t *describe_gpu(const json_t *device_info, ws_error *error) {
    if (!device_info)
        return json_null();
    const char *uuid = ws_get_json_string(json_object_get(device_info, "gpu"), "uuid");
    char digest[WS_SHA256_TEXT_SIZE];
    if (!ws_compute_sha256(uuid, strlen(uuid), digest, error))
        return nullptr;
    json_t *gpu = json_deep_copy(json_object_get(device_info, "gpu"));
    json_object_del(gpu, "uuid");
    json_object_set_new(gpu, "uuid_digest", json_string(digest));
    return gpu;
}

static bool compute_program_digest(char digest[WS_SHA256_TEXT_SIZE], ws_error *error) {
    if (!ws_self_launcher.program_digest)
        return ws_compute_file_sha256(WS_SELF_PATH, digest, error);
    snprintf(digest, WS_SHA256_TEXT_SIZE, "%s", ws_self_launcher.program_digest);
    return true;
}

json_t *ws_format_timestamp(time_t seconds) {
    char date[32];
    struct tm utc;
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &utc));
    return json_string(date);
}

json_t *ws_create_timestamp() {
    return ws_format_timestamp(time(nullptr));
}

json_t *ws_create_manifest_header(const ws_options *options, const json_t *device_info,
                                  ws_error *error) {
    char digest[WS_SHA256_TEXT_SIZE];
    json_t *gpu =
        compute_program_digest(digest, error) ? describe_gpu(device_info, error) : nullptr;
    if (!gpu)
        return nullptr;
    json_t *program =
        json_pack("{ss ss ss ss so so}", "version", WS_VERSION, "commit", ws_build_commit, "digest",
                  digest, "compiler", COMPILER, "flags", ws_create_json_string(ws_build_flags),
                  "cuda_flags", ws_create_json_string(ws_build_cuda_flags));
    if (ws_build_cuda_host_compiler && *ws_build_cuda_host_compiler)
        json_object_set_new(program, "cuda_host_compiler",
                            ws_create_json_string(ws_build_cuda_host_compiler));
    json_t *manifest = json_pack(
        "{si so so sI sI sb sI so sf ss}", "format", WS_FORMAT_VERSION, "date",
        ws_create_timestamp(), "command", ws_create_json_string(options->command_line), "seed",
        (json_int_t)options->seed, "rounds", (json_int_t)options->round_count, "quick",
        options->selection.is_quick, "device", (json_int_t)options->device, "baseline",
        options->baseline ? ws_create_json_string(options->baseline) : json_null(), "timeout_s",
        options->timeout_s, "inputs", options->input_distribution);
    json_object_set_new(manifest, "program", program);
    char commit[WS_COMMIT_LENGTH + 1];
    if (ws_read_checkout_commit(commit))
        json_object_set_new(manifest, "checkout_commit", json_string(commit));
    const ws_source_record *source = ws_get_source_record();
    if (source)
        json_object_set_new(manifest, "source",
                            json_pack("{so ss so so}", "name", ws_create_json_string(source->name),
                                      "digest", source->digest, "compiler",
                                      ws_create_json_string(source->compiler), "flags",
                                      ws_create_json_string(source->flags)));
    json_object_update_new(manifest, ws_describe_host(nullptr));
    json_object_update_new(manifest, json_pack("{so sO?}", "gpu", gpu, "ceilings",
                                               json_object_get(device_info, "ceilings")));
    return manifest;
}

json_t *ws_create_manifest(const ws_options *options, json_t *plan, const json_t *device_info,
                           json_t *omitted, ws_error *error) {
    json_t *manifest = ws_create_manifest_header(options, device_info, error);
    if (!manifest)
        return nullptr;
    if (options->metrics)
        json_object_set(manifest, "counters", options->metrics);
    json_object_update_new(manifest, ws_describe_host(plan));
    if (options->precision > 0)
        json_object_set_new(
            manifest, "precision",
            json_pack("{sf sI sf}", "margin", options->precision, "min_rounds",
                      (json_int_t)options->round_count, "max_time_s",
                      options->max_time_s > 0 ? options->max_time_s : DEFAULT_MAX_TIME_S));
    json_object_update_new(
        manifest,
        json_pack("{so sO so sO}", "libraries", describe_libraries(), "omitted", omitted, "cases",
                  ws_serialize_case_metadata(plan, &options->selection), "measurements", plan));
    return manifest;
}

static json_t *describe_current_host(const json_t *manifest) {
    return ws_describe_host(json_object_get(manifest, "measurements"));
}

void ws_record_launcher(json_t *manifest) {
    json_t *host = describe_current_host(manifest);
    if (!json_object_get(manifest, "environment")) // release 0.3.0 records none
        json_object_set(manifest, "environment", json_object_get(host, "environment"));
    json_object_set_new(manifest, "launcher", host);
}

bool ws_check_manifest_program(const json_t *manifest, ws_error *error) {
    char digest[WS_SHA256_TEXT_SIZE];
    if (!compute_program_digest(digest, error))
        return false;
    json_t *libraries = describe_libraries();
    bool has_same_libraries = json_equal(libraries, json_object_get(manifest, "libraries"));
    json_decref(libraries);
    const char *source_name = ws_get_json_string(json_object_get(manifest, "source"), "name");
    if (*source_name && !ws_get_source_record())
        return ws_set_error(error, "it measures %s, so give that file and its flags", source_name);
    if (strcmp(digest, ws_get_json_string(json_object_get(manifest, "program"), "digest")) != 0)
        return ws_set_error(error, "another build of the program started it");
    return has_same_libraries || ws_set_error(error, "it was started with other library versions");
}

static bool has_same_string(const json_t *manifest, const char *section, const json_t *current,
                            const char *key) {
    return strcmp(ws_get_json_string(json_object_get(manifest, section), key),
                  ws_get_json_string(current, key)) == 0;
}

bool ws_check_manifest_machine(const json_t *manifest, const json_t *device_info, ws_error *error) {
    json_t *gpu = describe_gpu(device_info, error), *host = describe_current_host(manifest);
    const json_t *launcher = json_object_get(manifest, "launcher");
    const char *changed_component = !has_same_string(manifest, "gpu", gpu, "uuid_digest") ? "GPU"
                                    : !has_same_string(manifest, "gpu", gpu, "driver")    ? "driver"
                                                                                          : nullptr;
    bool ok = gpu &&
              (!changed_component ||
               ws_set_error(error, "it was started on another %s", changed_component)) &&
              ws_check_same_host(launcher ? launcher : manifest, host, error);
    json_decref(gpu);
    json_decref(host);
    return ok;
}
