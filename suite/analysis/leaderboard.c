#include "analysis/leaderboard.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/strings.h"
#include "results/run_paths.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Imported runs have no labels or aggregates, so they use the other runs' case metadata.
static void share_case_metadata(ws_leaderboard *leaderboard) {
    json_t *cases = json_object();
    for (size_t i = leaderboard->entry_count; i-- > 0;)
        json_object_update_missing(
            cases, json_object_get(leaderboard->entries[i].run_data.manifest, "cases"));
    for (size_t i = 0; i < leaderboard->entry_count; i++)
        if (leaderboard->entries[i].run_data.is_imported)
            json_object_set(leaderboard->entries[i].run_data.manifest, "cases", cases);
    json_decref(cases);
}

// Returns a JSON object from software name to version number.
static json_t *collect_software_versions(const ws_leaderboard_entry *entry) {
    const json_t *manifest = entry->run_data.manifest, *gpu = json_object_get(manifest, "gpu");
    json_t *software = json_object();
    json_t *libraries = json_object_get(manifest, "libraries"), *version;
    const char *name;
    json_object_foreach(libraries, name, version) {
        const char *text = ws_get_json_string(libraries, name); // build options may follow a space
        json_object_set_new(software, name, json_stringn(text, strcspn(text, " ")));
    }
    json_object_del(software, "GSL"); // it does not affect the times
    json_object_set(software, "CUDA", json_object_get(gpu, "cuda_runtime"));
    json_object_set(software, "driver", json_object_get(gpu, "driver"));
    return software;
}

static void format_distinguishing_versions(ws_leaderboard *leaderboard) {
    json_t *versions_by_entry = json_array();
    for (size_t i = 0; i < leaderboard->entry_count; i++)
        json_array_append_new(versions_by_entry,
                              collect_software_versions(&leaderboard->entries[i]));
    for (size_t i = 0; i < leaderboard->entry_count; i++) {
        ws_leaderboard_entry *entry = &leaderboard->entries[i];
        json_t *versions = json_array_get(versions_by_entry, i), *version;
        const char *name;
        entry->versions = ws_format_string("%s", "");
        json_object_foreach(versions, name, version) {
            bool is_distinguishing =
                entry->run_data.is_imported &&
                json_object_get(json_object_get(entry->run_data.manifest, "libraries"), name);
            for (size_t other = 0; other < leaderboard->entry_count; other++) {
                const json_t *other_version =
                    json_object_get(json_array_get(versions_by_entry, other), name);
                is_distinguishing |= other_version && !json_equal(other_version, version);
            }
            if (is_distinguishing)
                ws_append_string(&entry->versions, ", ", "%s %s", name,
                                 ws_get_json_string(versions, name));
        }
        for (ws_leaderboard_entry *other = leaderboard->entries; other < entry; other++)
            if (strcmp(other->versions, entry->versions) == 0 &&
                strcmp(ws_get_hardware_name(&other->run_data, false),
                       ws_get_hardware_name(&entry->run_data, false)) == 0)
                other->is_ambiguous = entry->is_ambiguous = true;
    }
    json_decref(versions_by_entry);
}

const ws_leaderboard_entry *ws_find_leaderboard_entry(const ws_leaderboard *leaderboard,
                                                      const ws_summary_row *row) {
    const ws_leaderboard_entry *entry = leaderboard->entries;
    while ((uintptr_t)row - (uintptr_t)entry->summary.rows >=
           entry->summary.ordered_rows.count * sizeof *row)
        entry++;
    return entry;
}

const char *ws_get_entry_hardware(const ws_leaderboard_entry *entry, const ws_summary_row *row) {
    return ws_has_machine_info(&entry->run_data)
               ? ws_get_hardware_name(&entry->run_data, row->measurement->scope == WS_HOST)
               : "imported";
}

// The elements are pointers into one row list. Their addresses break ties, so the sort is stable.
static int compare_by_scope_and_time(const void *left, const void *right) {
    const ws_summary_row *const *first = *(const ws_summary_row *const *const *)left;
    const ws_summary_row *const *second = *(const ws_summary_row *const *const *)right;
    const ws_summary_row *a = *first, *b = *second;
    if (a->measurement->scope != b->measurement->scope)
        return a->measurement->scope < b->measurement->scope ? -1 : 1;
    if (a->status != b->status)
        return a->status < b->status ? -1 : 1;
    if (a->mean_ns.value != b->mean_ns.value)
        return a->mean_ns.value < b->mean_ns.value ? -1 : 1;
    return (first > second) - (first < second);
}

static void add_problem(ws_leaderboard *leaderboard, ws_row_list rows) {
    unsigned included_scopes = 0;
    const ws_summary_row ***row_pointers = ws_allocate_array(rows.count, sizeof *row_pointers);
    for (size_t i = 0; i < rows.count; i++) {
        const ws_run_data *run_data =
            &ws_find_leaderboard_entry(leaderboard, rows.items[i])->run_data;
        if (rows.items[i]->is_headline || run_data->is_imported ||
            run_data->measurement_count <= WS_MAX_SHORT_RUN_ROWS)
            included_scopes |= rows.items[i]->measurement->scope;
        row_pointers[i] = &rows.items[i];
    }
    qsort(row_pointers, rows.count, sizeof *row_pointers, compare_by_scope_and_time);
    for (size_t i = 0; i < rows.count; i++)
        if ((*row_pointers[i])->measurement->scope & included_scopes)
            ws_append_row(&leaderboard->rows, *row_pointers[i]);
    free(row_pointers);
}

static void rank_rows(ws_leaderboard *leaderboard, unsigned scopes) {
    ws_row_groups cases = {};
    for (const ws_leaderboard_entry *entry = leaderboard->entries;
         entry < leaderboard->entries + leaderboard->entry_count; entry++)
        for (size_t i = 0; i < entry->summary.ordered_rows.count; i++) {
            const ws_summary_row *row = entry->summary.ordered_rows.items[i];
            if (!scopes || row->measurement->scope & scopes)
                ws_add_to_row_group(&cases, ws_format_string("%s", row->measurement->case_name),
                                    row);
        }
    for (const ws_row_list *rows = cases.items; rows < cases.items + cases.count; rows++) {
        ws_row_groups problems = {};
        for (size_t i = 0; i < rows->count; i++)
            ws_add_to_row_group(&problems,
                                ws_format_string("%" PRIx64 " %s", rows->items[i]->terms_hash,
                                                 rows->items[i]->measurement->params),
                                rows->items[i]);
        for (size_t i = 0; i < problems.count; i++)
            add_problem(leaderboard, problems.items[i]);
        ws_free_row_groups(&problems);
    }
    ws_free_row_groups(&cases);
}

static int compare_by_date(const void *left, const void *right) {
    const ws_leaderboard_entry *a = left, *b = right;
    return ws_compare_run_dates(a->run_data.manifest, a->name, b->run_data.manifest, b->name);
}

bool ws_build_leaderboard(const char *const *paths, size_t path_count, unsigned scopes,
                          ws_leaderboard *leaderboard, ws_error *error) {
    *leaderboard =
        (ws_leaderboard){.entries = ws_allocate_array(path_count, sizeof *leaderboard->entries),
                         .entry_count = path_count};
    char **names = ws_name_runs(paths, path_count);
    for (size_t i = 0; i < path_count; i++)
        leaderboard->entries[i].name = names[i];
    free(names);
    for (size_t i = 0; i < path_count; i++)
        if (!ws_read_run_data(paths[i], &leaderboard->entries[i].run_data, error))
            return false;
    qsort(leaderboard->entries, path_count, sizeof *leaderboard->entries, compare_by_date);
    share_case_metadata(leaderboard);
    for (size_t i = 0; i < path_count; i++)
        if (!ws_build_summary(&leaderboard->entries[i].run_data, nullptr,
                              &leaderboard->entries[i].summary, error))
            return ws_set_error(error, "%s: %s", leaderboard->entries[i].name, error->text);
    format_distinguishing_versions(leaderboard);
    rank_rows(leaderboard, scopes);
    return leaderboard->rows.count ||
           ws_set_error(error, "these runs have no headline measurement%s",
                        scopes ? " in the scopes that --scope names" : "");
}

void ws_free_leaderboard(ws_leaderboard *leaderboard) {
    for (size_t i = 0; i < leaderboard->entry_count; i++) {
        ws_free_summary(&leaderboard->entries[i].summary);
        ws_free_run_data(&leaderboard->entries[i].run_data);
        free(leaderboard->entries[i].versions);
        free(leaderboard->entries[i].name);
    }
    free(leaderboard->entries);
    free(leaderboard->rows.items);
}
