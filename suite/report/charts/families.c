// Each problem is added to its candidate families: one for each numeric parameter, and one for each
// set of parameters with equal values. Candidates are then accepted greedily, largest first.
// Parameters that a label represents are never an axis.
#include "report/charts/families.h"

#include "analysis/params.h"
#include "base/alloc.h"
#include "base/strings.h"
#include "report/charts/metrics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Two problems often differ in one number by coincidence, as the layers of a network do.
static constexpr int MIN_FAMILY_SIZE = 3;

typedef struct {
    const char *text; // "name=value", up to a comma
    int length, name_length;
    bool is_numeric;
    double value;
} setting;

typedef struct {
    ws_row_list rows;
    bool is_assigned;
} problem;

typedef struct {
    problem *problem;
    double size;
} member;

typedef struct {
    char *axis, *fixed;
    member *members;
    size_t count, creation_order;
} candidate;

typedef struct {
    candidate *items;
    size_t count;
    json_t *index_by_key; // from "axis,fixed settings" to an index in `items`
} candidate_list;

// Returns the number of settings, or 0 if there are more than WS_MAX_PARAMS.
static size_t parse_settings(const char *params, setting settings[WS_MAX_PARAMS]) {
    size_t setting_count = 0;
    for (const char *cursor = params; *cursor; cursor += *cursor == ',') {
        if (setting_count == WS_MAX_PARAMS)
            return 0;
        setting *current = &settings[setting_count++];
        *current =
            (setting){cursor, (int)strcspn(cursor, ","), (int)strcspn(cursor, "=,"), false, 0};
        if (current->name_length + 1 < current->length) {
            char *end;
            current->value = strtod(cursor + current->name_length + 1, &end);
            current->is_numeric = end == cursor + current->length &&
                                  (current->value == 0 || ws_is_plottable(fabs(current->value)));
        }
        cursor += current->length;
    }
    return setting_count;
}

// With `for_axis`, joins the names of the settings in `axis_mask`. Otherwise joins the other
// settings as "name=value".
static char *join_settings(const setting *settings, size_t setting_count, unsigned axis_mask,
                           bool for_axis) {
    char *text = ws_format_string("%s", "");
    for (size_t i = 0; i < setting_count; i++)
        if ((axis_mask >> i & 1) == for_axis)
            ws_append_string(&text, for_axis ? " = " : ", ", "%.*s",
                             for_axis ? settings[i].name_length : settings[i].length,
                             settings[i].text);
    return text;
}

static void add_to_candidate(candidate_list *candidates, const setting *settings,
                             size_t setting_count, unsigned axis_mask, member new_member) {
    char *axis = join_settings(settings, setting_count, axis_mask, true),
         *fixed = join_settings(settings, setting_count, axis_mask, false);
    const char *label = new_member.problem->rows.items[0]->label;
    if (label) {
        char *unlabelled = fixed;
        fixed = ws_format_string("%s%s%s", label, *fixed ? ", " : "", fixed);
        free(unlabelled);
    }
    char *key = ws_format_string("%s,%s", axis, fixed);
    if (json_object_get(candidates->index_by_key, key)) {
        free(axis);
        free(fixed);
    } else {
        json_object_set_new(candidates->index_by_key, key,
                            json_integer((json_int_t)candidates->count));
        candidates->items =
            ws_grow_array(candidates->items, candidates->count, sizeof *candidates->items);
        candidates->items[candidates->count] =
            (candidate){.axis = axis, .fixed = fixed, .creation_order = candidates->count};
        candidates->count++;
    }
    candidate *family =
        &candidates->items[json_integer_value(json_object_get(candidates->index_by_key, key))];
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a key in the index has its item
    family->members = ws_grow_array(family->members, family->count, sizeof *family->members);
    family->members[family->count++] = new_member;
    free(key);
}

// A default such as "width=size" takes the value of the parameter that it names in `params`.
static void resolve_default(setting *omitted, const char *params) {
    setting settings[WS_MAX_PARAMS];
    int source_length = omitted->length - omitted->name_length - 1;
    for (size_t i = 0, count = parse_settings(params, settings); i < count; i++)
        if (!omitted->is_numeric && settings[i].name_length == source_length &&
            strncmp(settings[i].text, omitted->text + omitted->name_length + 1,
                    (size_t)source_length) == 0) {
            omitted->is_numeric = settings[i].is_numeric;
            omitted->value = settings[i].value;
        }
}

static void add_to_candidates(candidate_list *candidates, problem *new_problem,
                              const char *defaults) {
    setting settings[WS_MAX_PARAMS], omitted[WS_MAX_PARAMS];
    const ws_summary_row *row = new_problem->rows.items[0];
    size_t setting_count =
        parse_settings(row->label ? row->other_params : row->measurement->params, settings);
    // A parameter that the name omits has its default value, which is a point on its axis too.
    char *omitted_text = ws_remove_params(defaults, row->measurement->params);
    size_t omitted_count = parse_settings(omitted_text, omitted);
    for (size_t i = 0; i < omitted_count && setting_count < WS_MAX_PARAMS; i++) {
        resolve_default(&omitted[i], row->measurement->params);
        settings[setting_count] = omitted[i];
        if (omitted[i].is_numeric)
            add_to_candidate(candidates, settings, setting_count + 1, 1U << setting_count,
                             (member){new_problem, omitted[i].value});
    }
    free(omitted_text);
    for (size_t i = 0; i < setting_count; i++) {
        if (!settings[i].is_numeric)
            continue;
        unsigned single_mask = 1U << i, equal_mask = 0;
        for (size_t j = 0; j < setting_count; j++)
            if (settings[j].is_numeric && settings[j].value == settings[i].value)
                equal_mask |= 1U << j;
        member new_member = {new_problem, settings[i].value};
        add_to_candidate(candidates, settings, setting_count, single_mask, new_member);
        // A fixed parameter may equal the varying ones by coincidence (m=n=k=32 with block=32), so
        // every prefix of the equal parameters from i on is a candidate, not only the whole set.
        unsigned prefix_mask = single_mask;
        for (size_t j = i + 1; j < setting_count; j++)
            if (equal_mask >> j & 1)
                add_to_candidate(candidates, settings, setting_count, prefix_mask |= 1U << j,
                                 new_member);
    }
}

static int compare_by_member_count(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return (a->creation_order > b->creation_order) - (a->creation_order < b->creation_order);
}

static int compare_by_size(const void *left, const void *right) {
    const member *a = left, *b = right;
    return (a->size > b->size) - (a->size < b->size);
}

static void accept_candidate(ws_problem_families *families, candidate *accepted) {
    ws_problem_family family = {ws_format_string("%s", accepted->axis),
                                ws_format_string("%s", accepted->fixed),
                                {},
                                nullptr};
    qsort(accepted->members, accepted->count, sizeof *accepted->members, compare_by_size);
    for (size_t i = 0; i < accepted->count; i++) {
        problem *member_problem = accepted->members[i].problem;
        member_problem->is_assigned = true;
        for (size_t j = 0; j < member_problem->rows.count; j++) {
            family.sizes = ws_grow_array(family.sizes, family.rows.count, sizeof *family.sizes);
            family.sizes[family.rows.count] = accepted->members[i].size;
            ws_append_row(&family.rows, member_problem->rows.items[j]);
        }
    }
    families->items = ws_grow_array(families->items, families->count, sizeof *families->items);
    families->items[families->count++] = family;
}

ws_problem_families ws_find_families(ws_row_list case_rows, const char *defaults) {
    problem *problems = ws_allocate_array(case_rows.count, sizeof *problems);
    size_t problem_count = 0;
    candidate_list candidates = {.index_by_key = json_object()};
    for (ws_row_list group = {}; ws_get_next_group(case_rows, WS_SAME_PROBLEM, &group);
         problem_count++) {
        problems[problem_count].rows = group;
        add_to_candidates(&candidates, &problems[problem_count], defaults);
    }
    if (candidates.count > 0)
        qsort(candidates.items, candidates.count, sizeof *candidates.items,
              compare_by_member_count);

    ws_problem_families families = {};
    for (size_t i = 0; i < candidates.count; i++) {
        candidate *current = &candidates.items[i];
        size_t unassigned_count = 0;
        for (size_t j = 0; j < current->count; j++)
            unassigned_count += !current->members[j].problem->is_assigned;
        if (unassigned_count >= 2 &&
            (current->count >= MIN_FAMILY_SIZE || current->count == problem_count))
            accept_candidate(&families, current);
        free(current->axis);
        free(current->fixed);
        free(current->members);
    }
    for (size_t i = 0; i < problem_count; i++)
        for (size_t j = 0; !problems[i].is_assigned && j < problems[i].rows.count; j++)
            ws_append_row(&families.ungrouped_rows, problems[i].rows.items[j]);
    json_decref(candidates.index_by_key);
    free(candidates.items);
    free(problems);
    return families;
}

void ws_free_families(ws_problem_families *families) {
    for (size_t i = 0; i < families->count; i++) {
        free(families->items[i].axis_name);
        free(families->items[i].fixed_params);
        free(families->items[i].rows.items);
        free(families->items[i].sizes);
    }
    free(families->items);
    free(families->ungrouped_rows.items);
}
