#include "analysis/aggregates.h"

#include "analysis/best_references.h"
#include "analysis/params.h"
#include "base/alloc.h"
#include "base/strings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Special stage indices.
static constexpr int ALL_STAGES = -1; // the total over the stages
static constexpr int NO_STAGE = -2;   // a value of the stage parameter that is not a stage

// One aggregate, at fixed values of the parameters that it does not sum over.
typedef struct {
    ws_summary *summary;
    const ws_case_metadata *metadata;
    const char *name;
    char *other_params; // the parameters that it does not sum over
    size_t label_count; // the number of labels whose `sum` is `name`, or of shapes
} aggregate_spec;

static int get_stage_index(const ws_summary_row *row) {
    const ws_case_metadata *metadata = row->metadata;
    for (size_t i = 0; i < metadata->stage_count; i++)
        if (ws_matches_settings(row->measurement->params, metadata->stages[i]))
            return (int)i;
    return metadata->stage_count ? NO_STAGE : 0;
}

static bool is_stage_row(const ws_summary_row *row, [[maybe_unused]] const void *unused) {
    return get_stage_index(row) != NO_STAGE;
}

static char *format_other_params(const ws_summary_row *row) {
    return ws_remove_params(row->other_params,
                            row->metadata->stage_count ? row->metadata->stages[0] : "");
}

static void accumulate_term(ws_measurement *aggregate, const ws_measurement *term, double weight) {
    aggregate->flops += weight * term->flops;
    aggregate->executed_flops += weight * term->executed_flops;
    // If the terms use different arithmetic units, only the fastest unit bounds all of the flops.
    // The known units are enumerated from the slowest.
    if (aggregate->arithmetic_unit != WS_UNIT_UNKNOWN &&
        (term->arithmetic_unit == WS_UNIT_UNKNOWN ||
         term->arithmetic_unit > aggregate->arithmetic_unit))
        aggregate->arithmetic_unit = term->arithmetic_unit;
    aggregate->items += weight * term->items;
    aggregate->read_bytes += weight * term->read_bytes;
    aggregate->written_bytes += weight * term->written_bytes;
    aggregate->upload_bytes += weight * term->upload_bytes;
    aggregate->download_bytes += weight * term->download_bytes;
    if (!ws_is_as_strict(term->accuracy, aggregate->accuracy))
        aggregate->accuracy = term->accuracy;
    aggregate->relative_error = fmax(aggregate->relative_error, term->relative_error);
    aggregate->workspace_bytes = fmax(aggregate->workspace_bytes, term->workspace_bytes);
    aggregate->uses_tensor_cores |= term->uses_tensor_cores;
    aggregate->is_checked &= term->is_checked;
    aggregate->is_headline &= term->is_headline;
}

// Takes ownership of `terms`, which are some of `rows`.
static ws_summary_row *add_aggregate(const aggregate_spec *spec, ws_row_list rows,
                                     ws_row_list terms, int stage) {
    static char empty_string[] = "";
    const ws_summary_row *first_row = terms.items[0];
    const ws_measurement *first_measurement = first_row->measurement;
    ws_summary_row *row =
        &spec->summary->rows[spec->summary->measurement_count + spec->summary->aggregate_count++];
    ws_measurement *aggregate = ws_allocate_array(1, sizeof *aggregate);
    bool is_mixed = ws_has_mixed_implementations(rows);
    *row = (ws_summary_row){.measurement = aggregate,
                            .reason = "",
                            .metadata = spec->metadata,
                            .label = spec->name,
                            .other_params = ws_format_string("%s", stage == ALL_STAGES
                                                                       ? spec->other_params
                                                                       : first_row->other_params),
                            .terms = terms,
                            .is_mixed = is_mixed};
    char *params = ws_format_string("sum=%s%s%s", spec->name, *row->other_params ? "," : "",
                                    row->other_params);
    char *implementation = is_mixed ? ws_format_best_reference_name(rows)
                                    : ws_format_string("%s", first_measurement->implementation);
    char *note = is_mixed ? ws_format_best_reference_note(terms)
                          : ws_format_string("%s", first_measurement->note);
    *aggregate = (ws_measurement){
        .name = ws_format_string("%s/%s/%s/%s", first_measurement->case_name, params,
                                 implementation, ws_get_scope_name(first_measurement->scope)),
        .case_name = first_measurement->case_name,
        .params = params,
        .implementation = implementation,
        .variant_of = is_mixed ? empty_string : first_measurement->variant_of,
        .layout = is_mixed ? empty_string : first_measurement->layout,
        .note = note,
        .scope = first_measurement->scope,
        .accuracy = first_measurement->accuracy,
        .is_reference = first_measurement->is_reference,
        .is_headline = true,
        .is_checked = true,
        .reason = empty_string,
        .kernel_variant = empty_string,
        .relative_error = -1};
    for (size_t i = 0; i < terms.count; i++) {
        ws_summary_row *term = ws_get_mutable_row(spec->summary, terms.items[i]);
        accumulate_term(aggregate, term->measurement, ws_get_term_weight(term));
        if (term->shape)
            row->terms_hash +=
                ws_hash_string((uint64_t)term->shape->count, term->measurement->params);
        if (!term->aggregate && !is_mixed)
            term->aggregate = row;
        if (term->status != WS_STATUS_OK &&
            (row->status == WS_STATUS_OK || term->status < row->status)) {
            row->status = term->status;
            row->reason = "a term of this aggregate was not timed";
        }
    }
    return row;
}

// Returns the aggregate of `rows` over `stage`, or the row itself if it is the only term, or
// nullptr if the plan lacks a term. `rows` are of one scope, and of one implementation or the best
// references.
static const ws_summary_row *sum_stage(const aggregate_spec *spec, ws_row_list rows, int stage) {
    ws_row_list terms = {};
    for (size_t i = 0; i < rows.count; i++)
        if (stage == ALL_STAGES ? get_stage_index(rows.items[i]) != NO_STAGE
                                : get_stage_index(rows.items[i]) == stage)
            ws_append_row(&terms, rows.items[i]);
    size_t stage_count =
        stage == ALL_STAGES && spec->metadata->stage_count ? spec->metadata->stage_count : 1;
    bool is_complete = terms.count && terms.count == spec->label_count * stage_count;
    if (is_complete && (terms.count > 1 || ws_get_term_weight(terms.items[0]) > 1))
        return add_aggregate(spec, rows, terms, stage);
    const ws_summary_row *single_term = is_complete ? terms.items[0] : nullptr;
    free(terms.items);
    return single_term;
}

static char *format_entry_key(const ws_summary_row *row) {
    return ws_format_string("%d/%s", row->measurement->scope, row->measurement->implementation);
}

// Aggregates are created problem by problem, so that they are ordered like measurements.
static void fill_entries(const aggregate_spec *spec, const ws_row_groups *groups,
                         ws_breakdown_entry *entries) {
    for (int stage = ALL_STAGES; stage < (int)spec->metadata->stage_count; stage++)
        for (size_t i = 0; i < groups->count; i++) {
            bool is_same_as_total = stage != ALL_STAGES && spec->metadata->stage_count == 1;
            const ws_summary_row *aggregate =
                is_same_as_total ? entries[i].total : sum_stage(spec, groups->items[i], stage);
            *(stage == ALL_STAGES ? &entries[i].total : &entries[i].stages[stage]) = aggregate;
            if (aggregate && aggregate->terms.count && stage != ALL_STAGES && !is_same_as_total)
                ws_get_mutable_row(spec->summary, aggregate)->aggregate = entries[i].total;
        }
    for (size_t i = 0; spec->label_count == 1 && i < groups->count; i++)
        entries[i].end_to_end = sum_stage(spec, groups->items[i], NO_STAGE);
}

static void add_to_breakdown(const aggregate_spec *spec, ws_breakdown_entry entry, ws_row_list rows,
                             bool *has_breakdown) {
    const ws_summary_row *representative = entry.total;
    for (size_t stage = 0; !representative && stage < spec->metadata->stage_count; stage++)
        representative = entry.stages[stage];
    if (!representative || representative->is_mixed != ws_has_mixed_implementations(rows))
        return;
    ws_summary *summary = spec->summary;
    ws_scope scope = representative->measurement->scope;
    size_t *breakdown_count = &summary->breakdown_count;
    if (!*has_breakdown ||
        summary->breakdowns[*breakdown_count - 1].entries[0].representative->measurement->scope !=
            scope) {
        summary->breakdowns =
            ws_grow_array(summary->breakdowns, *breakdown_count, sizeof *summary->breakdowns);
        summary->breakdowns[(*breakdown_count)++] =
            (ws_breakdown){.name = spec->name,
                           .other_params = ws_format_string("%s", spec->other_params),
                           .is_first_scope = !*has_breakdown};
    }
    *has_breakdown = true;
    ws_breakdown *breakdown = &summary->breakdowns[*breakdown_count - 1];
    entry.representative = representative;
    breakdown->entries = ws_grow_array(breakdown->entries, breakdown->entry_count, sizeof entry);
    breakdown->entries[breakdown->entry_count++] = entry;
    for (size_t i = 0; !representative->is_mixed && i < rows.count; i++)
        ws_append_row(&breakdown->rows, rows.items[i]);
}

// Adds a group for each implementation that `rows` have in `scope`, then the best references.
static void add_scope_groups(ws_row_groups *groups, ws_row_list rows, unsigned scope) {
    size_t first_index = groups->count;
    for (size_t i = 0; i < rows.count; i++)
        if (rows.items[i]->measurement->scope == scope)
            ws_add_to_row_group(groups, format_entry_key(rows.items[i]), rows.items[i]);
    for (size_t i = first_index, end_index = groups->count; i < end_index; i++) {
        ws_row_list stage_rows = ws_filter_rows(groups->items[i], is_stage_row, nullptr);
        ws_add_best_references(groups, stage_rows);
        free(stage_rows.items);
    }
}

static void add_aggregates_and_breakdowns(ws_summary *summary, ws_row_list rows) {
    const ws_summary_row *first_row = rows.items[0];
    aggregate_spec spec = {summary, first_row->metadata, first_row->aggregate_name,
                           format_other_params(first_row),
                           first_row->shape ? first_row->metadata->shape_count : 0};
    for (size_t i = 0; !first_row->shape && i < spec.metadata->label_count; i++)
        spec.label_count += strcmp(spec.metadata->labels[i].sum, spec.name) == 0;
    ws_row_groups groups = {};
    for (unsigned scope = 1; scope <= WS_LAST_SCOPE; scope *= 2)
        add_scope_groups(&groups, rows, scope);
    ws_breakdown_entry *entries = ws_allocate_array(groups.count, sizeof *entries);
    fill_entries(&spec, &groups, entries);
    bool has_breakdown = false;
    for (size_t i = 0; i < groups.count; i++)
        add_to_breakdown(&spec, entries[i], groups.items[i], &has_breakdown);
    free(entries);
    ws_free_row_groups(&groups);
    free(spec.other_params);
}

// Replaces headline rows by their aggregates. A total precedes its stages in `aggregates`, so it
// has priority.
static void replace_headline_rows(ws_summary *summary, ws_row_span case_rows,
                                  ws_row_span aggregates) {
    json_t *replaced_params = json_object();
    for (ws_row_span problem; ws_take_next_problem(&aggregates, &problem);) {
        const ws_summary_row *headline_row = problem.first;
        while (headline_row < problem.end &&
               (headline_row->status != WS_STATUS_OK || !headline_row->measurement->is_headline))
            headline_row++;
        if (headline_row == problem.end ||
            json_object_get(replaced_params, headline_row->terms.items[0]->measurement->params))
            continue;
        for (size_t i = 0; i < headline_row->terms.count; i++)
            json_object_set_new(replaced_params, headline_row->terms.items[i]->measurement->params,
                                json_null());
        for (const ws_summary_row *row = problem.first; row < problem.end; row++)
            ws_get_mutable_row(summary, row)->is_headline = true;
    }
    // Every shape is a headline, so a long list without a total is cut short.
    size_t kept_count = 0;
    for (ws_row_span problem; ws_take_next_problem(&case_rows, &problem);) {
        bool is_removed = json_object_get(replaced_params, problem.first->measurement->params) ||
                          (problem.first->shape && kept_count >= WS_MAX_HEADLINES);
        for (const ws_summary_row *row = problem.first; row < problem.end; row++) {
            ws_get_mutable_row(summary, row)->is_headline &= !is_removed;
            kept_count += row->is_headline && row->status == WS_STATUS_OK;
        }
    }
    json_decref(replaced_params);
}

void ws_create_aggregates(ws_summary *summary) {
    for (ws_row_span remaining = ws_get_measurement_rows(summary), case_rows;
         ws_take_next_case(&remaining, &case_rows);) {
        ws_row_groups rows_by_aggregate = {};
        for (const ws_summary_row *row = case_rows.first; row < case_rows.end; row++) {
            if (!row->aggregate_name)
                continue;
            char *other_params = format_other_params(row);
            ws_add_to_row_group(&rows_by_aggregate,
                                ws_format_string("%zu/%s%s", strlen(other_params), other_params,
                                                 row->aggregate_name),
                                row);
            free(other_params);
        }
        const ws_summary_row *first_aggregate = ws_get_aggregate_rows(summary).end;
        for (size_t i = 0; i < rows_by_aggregate.count; i++)
            add_aggregates_and_breakdowns(summary, rows_by_aggregate.items[i]);
        replace_headline_rows(summary, case_rows,
                              (ws_row_span){first_aggregate, ws_get_aggregate_rows(summary).end});
        ws_free_row_groups(&rows_by_aggregate);
    }
}

void ws_free_aggregates(ws_summary *summary) {
    for (size_t i = 0; i < summary->aggregate_count; i++) {
        const ws_summary_row *row = &summary->rows[summary->measurement_count + i];
        free(row->terms.items);
        free((char *)row->measurement->name);
        free((char *)row->measurement->params);
        free((char *)row->measurement->implementation);
        free((char *)row->measurement->note);
        free((ws_measurement *)row->measurement);
    }
    for (size_t i = 0; i < summary->breakdown_count; i++) {
        free(summary->breakdowns[i].other_params);
        free(summary->breakdowns[i].entries);
        free(summary->breakdowns[i].rows.items);
    }
    free(summary->breakdowns);
}
