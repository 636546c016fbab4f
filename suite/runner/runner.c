#include "runner/runner.h"

#include "base/clock.h"
#include "base/json.h"
#include "runner/launcher.h"
#include "runner/node_lock.h"
#include "runner/round_order.h"

#include <stdio.h>
#include <stdlib.h>

static constexpr int CHECK_ROUND = 0;

static json_t *get_plan_entry(const ws_run_data *run_data, size_t index) {
    return json_array_get(json_object_get(run_data->manifest, "measurements"), index);
}

// A repetition makes at most about 300 calls, and the check made at least two. A sustained load
// adds up to 5 s.
double ws_get_timeout_s(const ws_run_data *run_data, const ws_measurement *measurement) {
    double requested_s = ws_get_json_number(run_data->manifest, "timeout_s");
    if (requested_s > 0)
        return requested_s;
    double base_s =
        (measurement->scope == WS_SUSTAINED ? 20 : 10) + ws_self_launcher.warm_up_timeout_s;
    return measurement->is_checked ? base_s + 20 * measurement->check_ns / 1e9 : 120;
}

json_t *ws_create_measurement_request(const ws_run_data *run_data, size_t index, int round) {
    const ws_measurement *measurement = &run_data->measurements[index];
    json_int_t placement_seed = (json_int_t)(ws_random(run_data->seed, (uint64_t)round) >> 11);
    json_t *request =
        json_pack("{ss sO sI sI ss}", "do", round == CHECK_ROUND ? "check" : "visit", "measurement",
                  get_plan_entry(run_data, index), "seed", (json_int_t)run_data->seed, "placement",
                  placement_seed, "inputs", ws_get_json_string(run_data->manifest, "inputs"));
    if (round == CHECK_ROUND)
        json_object_set_new(request, "measurement_count",
                            json_integer((json_int_t)run_data->measurement_count));
    else
        json_object_update_new(
            request, json_pack("{si ss sf sb sb sO* sf sf sO*}", "round", round, "path",
                               measurement->kernel_variant, "call_ns", measurement->call_ns,
                               "unheld", measurement->includes_host_delay, "fresh_inputs",
                               measurement->needs_fresh_inputs, "verified_outputs",
                               measurement->verified_outputs, "pinned_bytes",
                               run_data->max_pinned_bytes, "pageable_bytes",
                               run_data->max_pageable_bytes, "choices", measurement->choices));
    return request;
}

// Returns the log line, or nullptr if the run must stop.
static json_t *request_log_line(ws_runner *runner, size_t index, int round, ws_error *error) {
    const ws_measurement *measurement = &runner->run_data.measurements[index];
    const json_t *entry = get_plan_entry(&runner->run_data, index);
    if (json_object_get(entry, "status")) // a problem that could not be instantiated
        return json_pack("{ss ss ss}", "name", measurement->name, "status",
                         ws_get_json_string(entry, "status"), "reason",
                         ws_get_json_string(entry, "reason"));
    if (ws_get_json_bool(entry, "over_budget"))
        return json_pack("{ss ss ss}", "name", measurement->name, "status",
                         ws_get_status_name(WS_STATUS_SKIPPED), "reason",
                         "exceeds this implementation's time budget; pass --scope to run it");
    json_t *request = ws_create_measurement_request(&runner->run_data, index, round);
    if (measurement->scope == WS_SUSTAINED && round != CHECK_ROUND)
        json_object_update_new(
            request, json_pack("{sb sO*}", "cold", !runner->is_gpu_warm, "power_limit_w",
                               json_object_get(json_object_get(runner->run_data.manifest, "gpu"),
                                               "power_limit_w")));
    json_t *line = ws_request_measurement(&runner->supervisor, request,
                                          ws_get_timeout_s(&runner->run_data, measurement), error);
    json_decref(request);
    return line;
}

void ws_report_rejection(ws_runner *runner, const ws_measurement *measurement) {
    if (runner->writer.directory &&
        (measurement->status == WS_STATUS_WRONG || measurement->status == WS_STATUS_FAILED)) {
        ws_clear_progress(&runner->progress);
        fprintf(stderr, "%s: %s: %s\n", measurement->name, ws_get_status_name(measurement->status),
                measurement->reason);
    }
}

static bool run_and_log_measurement(ws_runner *runner, size_t index, int round, ws_error *error) {
    bool is_check = round == CHECK_ROUND;
    json_t *line = request_log_line(runner, index, round, error);
    bool ok =
        line &&
        (is_check ? ws_add_check_line : ws_add_repetition_line)(&runner->run_data, line, error) &&
        (!runner->writer.directory ||
         ws_append_log_line(&runner->writer,
                            is_check ? runner->writer.checks_fd : runner->writer.samples_fd, line,
                            error));
    json_decref(line);
    if (ok)
        ws_report_rejection(runner, &runner->run_data.measurements[index]);
    return ok;
}

bool ws_run_checks(ws_runner *runner, ws_error *error) {
    const ws_run_data *run_data = &runner->run_data;
    size_t unchecked_count = 0;
    for (size_t i = 0; i < run_data->measurement_count; i++)
        unchecked_count += !run_data->measurements[i].is_checked;
    ws_start_progress(&runner->progress, unchecked_count);
    if (unchecked_count > 0)
        ws_set_progress_stage(&runner->progress, "checking %zu measurement%s", unchecked_count,
                              unchecked_count == 1 ? "" : "s");
    bool ok = true;
    for (size_t i = 0; ok && i < run_data->measurement_count; i++)
        if (!run_data->measurements[i].is_checked) {
            ok = run_and_log_measurement(runner, i, CHECK_ROUND, error);
            ws_advance_progress(&runner->progress);
        }
    ws_clear_progress(&runner->progress);
    return ok;
}

static int get_last_round(const ws_measurement *measurement) {
    size_t repetition_count = measurement->repetition_count;
    return repetition_count > 0 ? measurement->repetitions[repetition_count - 1].round : 0;
}

int ws_get_last_round(const ws_run_data *run_data) {
    int last_round = 0;
    for (size_t i = 0; i < run_data->measurement_count; i++)
        if (get_last_round(&run_data->measurements[i]) > last_round)
            last_round = get_last_round(&run_data->measurements[i]);
    return last_round;
}

// A round of scope sustained, or of all other scopes.
typedef struct {
    int number;
    bool is_sustained;
    bool has_begun;
} round_state;

static bool is_pending(const ws_run_data *run_data, size_t index, const round_state *round) {
    const ws_measurement *measurement = &run_data->measurements[index];
    return measurement->status == WS_STATUS_OK && get_last_round(measurement) < round->number &&
           (measurement->scope == WS_SUSTAINED) == round->is_sustained &&
           round->number <= ws_get_planned_round_count(run_data, measurement);
}

static size_t count_pending_repetitions(const ws_runner *sides, size_t side_count,
                                        bool is_sustained) {
    size_t pending_count = 0;
    for (const ws_runner *side = sides; side < sides + side_count; side++)
        for (size_t i = 0; i < side->run_data.measurement_count; i++) {
            const ws_measurement *measurement = &side->run_data.measurements[i];
            int round_count = ws_get_planned_round_count(&side->run_data, measurement);
            if (is_pending(&side->run_data, i, &(round_state){round_count, is_sustained, false}))
                pending_count += (size_t)(round_count - get_last_round(measurement));
        }
    return pending_count;
}

static void begin_round(ws_runner *sides, size_t side_count, round_state *round, int round_count) {
    round->has_begun = true;
    for (size_t s = 0; s < side_count; s++)
        sides[s].supervisor.needs_restart = true; // a round is a fresh process
    sides->progress.total_count = sides->progress.completed_count +
                                  count_pending_repetitions(sides, side_count, round->is_sustained);
    ws_set_progress_stage(&sides->progress, "%sround %d of %d",
                          round->is_sustained ? "sustained " : "", round->number, round_count);
}

// Runs the measurement `name` in each program that has not completed `round`.
static bool run_repetitions(ws_runner *sides, size_t side_count, const char *name,
                            size_t first_side, round_state *round, ws_error *error) {
    bool ok = true;
    for (size_t offset = 0; ok && offset < side_count; offset++) {
        ws_runner *side = &sides[(first_side + offset) % side_count];
        const json_t *json_index = json_object_get(side->run_data.index_by_name, name);
        size_t index = (size_t)json_integer_value(json_index);
        if (!json_index || !is_pending(&side->run_data, index, round))
            continue;
        const ws_measurement *measurement = &side->run_data.measurements[index];
        if (!round->has_begun)
            begin_round(sides, side_count, round,
                        ws_get_planned_round_count(&side->run_data, measurement));
        ok = run_and_log_measurement(side, index, round->number, error);
        for (size_t s = 0; s < side_count; s++)
            sides[s].is_gpu_warm = round->is_sustained && measurement->status == WS_STATUS_OK;
        ws_advance_progress(&sides->progress);
    }
    return ok;
}

// Follows the first program's order, then runs the measurements that only later programs have.
static bool run_round(ws_runner *sides, size_t side_count, round_state round, ws_error *error) {
    bool ok = true;
    for (size_t s = 0; ok && s < side_count; s++) {
        const ws_run_data *run_data = &sides[s].run_data;
        size_t *order = ws_create_round_order(run_data, round.number);
        for (size_t i = 0; ok && i < run_data->measurement_count; i++)
            ok = run_repetitions(
                sides, side_count, run_data->measurements[order[i]].name,
                ws_choose_first_side(run_data->seed, order[i], round.number, side_count), &round,
                error);
        free(order);
    }
    for (size_t s = 0; ok && round.has_begun && s < side_count && sides[s].writer.directory; s++)
        ok = ws_sync_logs(&sides[s].writer, error);
    return ok;
}

static bool is_before_deadline(const ws_runner *runner) {
    return runner->deadline_ns == 0 || ws_get_time_ns() < runner->deadline_ns;
}

static bool run_pending_rounds(ws_runner *sides, size_t side_count, bool is_sustained,
                               ws_error *error) {
    ws_start_progress(&sides->progress, 0);
    bool ok = true;
    int last_started_round = ws_get_last_round(&sides->run_data);
    for (int round = 1; ok && round <= sides->run_data.planned_round_count &&
                        (round <= last_started_round || is_before_deadline(sides)) &&
                        count_pending_repetitions(sides, side_count, is_sustained) > 0;
         round++)
        ok = run_round(sides, side_count, (round_state){round, is_sustained, false}, error);
    ws_clear_progress(&sides->progress);
    return ok && ws_lock_node(WS_NODE_SHARED, error);
}

bool ws_run_unsustained_rounds(ws_runner *runner, ws_error *error) {
    return run_pending_rounds(runner, 1, false, error);
}

bool ws_run_rounds(ws_runner *sides, size_t side_count, ws_error *error) {
    return run_pending_rounds(sides, side_count, false, error) &&
           run_pending_rounds(sides, side_count, true, error);
}

void ws_close_runner(ws_runner *runner) {
    ws_close_channel(&runner->supervisor.channel);
    ws_close_run_writer(&runner->writer);
    ws_free_run_data(&runner->run_data);
}
