// Tests the tuner's candidate list, search and cache, with a simulated clock.
#include "cases/kernels/tuning/choices.h"
#include "cases/kernels/tuning/search.h"
#include "tests/support/program.h"

#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_CANDIDATES = 200 };

// A candidate's parameters[0] is its true time in ns, or 0 if it fails.
static void offer(ws_candidate_list *list, const char *family, double estimate_ns, int time_ns) {
    ws_offer_candidate(list, (ws_candidate){.parameters = {time_ns}, .estimate_ns = estimate_ns},
                       "%s:%d", family, list->count);
}

typedef struct {
    const ws_candidate_list *list;
    double overhead_ns, noise; // of a sample
    double elapsed_ns;
    int call_count, live_count, max_live_count;
    bool is_live[MAX_CANDIDATES];
    ws_trial trials[MAX_CANDIDATES];
} simulation;

static double measure_ns(void *user_data, int index) {
    simulation *self = user_data;
    double time_ns = self->list->items[index].parameters[0] *
                     (1 + self->noise * ws_uniform(7, (uint64_t)self->call_count++));
    self->elapsed_ns += time_ns + self->overhead_ns;
    self->live_count += !self->is_live[index];
    self->is_live[index] = true;
    if (self->live_count > self->max_live_count)
        self->max_live_count = self->live_count;
    return time_ns > 0 ? time_ns : INFINITY;
}

static void release_candidate(void *user_data, int index) {
    simulation *self = user_data;
    assert_true(self->is_live[index]);
    self->is_live[index] = false;
    self->live_count--;
}

static double get_elapsed_ns(void *user_data) {
    return ((simulation *)user_data)->elapsed_ns;
}

// Returns the winner's true time, or -1 if there is none. Frees the list.
static int run_search(simulation *self, bool is_exhaustive) {
    ws_trial_runner runner = {measure_ns, release_candidate, get_elapsed_ns, self};
    int winner = ws_search_candidates(self->list, runner, is_exhaustive, self->trials);
    assert_int_equal(self->live_count, 0);
    int time_ns = winner < 0 ? -1 : self->list->items[winner].parameters[0];
    free(self->list->items);
    return time_ns;
}

static void the_list_is_sorted_and_has_unique_names([[maybe_unused]] void **state) {
    ws_candidate_list list = {};
    for (uint64_t i = 0; i < 100; i++)
        ws_offer_candidate(&list, (ws_candidate){.estimate_ns = ws_uniform(1, i)}, "a:%d",
                           (int)i % 37);
    offer(&list, "infinite", INFINITY, 1);
    offer(&list, "undefined", NAN, 1);
    assert_int_equal(list.count, 37);
    for (int i = 1; i < list.count; i++)
        assert_true(list.items[i - 1].estimate_ns <= list.items[i].estimate_ns);
    ws_filter_candidates(&list, "b*");
    assert_int_equal(list.count, 37);
    ws_filter_candidates(&list, "a:3?");
    assert_int_equal(list.count, 7);
    free(list.items);
}

static void a_family_with_high_estimates_is_still_timed([[maybe_unused]] void **state) {
    ws_candidate_list list = {};
    for (int i = 0; i < 150; i++)
        offer(&list, "many", 5000 + i, 20000);
    offer(&list, "single", 25000, 12000);
    offer(&list, "hopeless", 90000, 90000);
    simulation self = {.list = &list, .overhead_ns = 2e6};
    assert_int_equal(run_search(&self, false), 12000);
    assert_int_equal(self.trials[151].sample_count, 0);
}

static void a_time_below_every_estimate_does_not_end_the_search([[maybe_unused]] void **state) {
    ws_candidate_list list = {};
    offer(&list, "a", 20000, 12000);
    offer(&list, "a", 21000, 9000);
    assert_int_equal(run_search(&(simulation){.list = &list}, false), 9000);
}

static void a_near_tie_goes_to_the_lower_estimate([[maybe_unused]] void **state) {
    for (int second_ns = 9970; second_ns >= 9900; second_ns -= 70) {
        ws_candidate_list list = {};
        offer(&list, "a", 5000, 10000);
        offer(&list, "b", 6000, second_ns);
        assert_int_equal(run_search(&(simulation){.list = &list}, false),
                         second_ns == 9970 ? 10000 : second_ns);
    }
}

static void failing_candidates_are_passed_over([[maybe_unused]] void **state) {
    for (int last_ns = 0; last_ns <= 7000; last_ns += 7000) {
        ws_candidate_list list = {};
        for (int i = 0; i < 100; i++)
            offer(&list, "a", 1000 + i, 0);
        offer(&list, "a", 1e9, last_ns);
        assert_int_equal(run_search(&(simulation){.list = &list, .overhead_ns = 5e6}, false),
                         last_ns ? last_ns : -1);
    }
}

// Offers 60 candidates in 4 families, whose times are 1 to 2 times their estimates. Returns the
// lowest time.
static int offer_random_candidates(ws_candidate_list *list, uint64_t seed, double scale_ns) {
    int min_ns = INT32_MAX;
    for (uint64_t i = 0; i < 60; i++) {
        double estimate_ns = scale_ns * (1 + 2 * ws_uniform(seed, 2 * i));
        int time_ns = (int)(estimate_ns * (1 + ws_uniform(seed, 2 * i + 1)));
        offer(list, (const char *[]){"a", "b", "c", "d"}[i % 4], estimate_ns, time_ns);
        min_ns = time_ns < min_ns ? time_ns : min_ns;
    }
    return min_ns;
}

static void the_search_finds_a_fast_candidate_within_its_budget([[maybe_unused]] void **state) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        ws_candidate_list list = {};
        bool is_large = seed % 2;
        int min_ns = offer_random_candidates(&list, seed, is_large ? 2e7 : 1e4);
        simulation self = {.list = &list, .overhead_ns = 2e5, .noise = 0.03};
        int time_ns = run_search(&self, false);
        assert_true(time_ns <= (is_large ? 1.3 : 1.05) * min_ns);
        assert_true(self.elapsed_ns <= fmax(50e6, 30.0 * time_ns));
    }
}

static void an_exhaustive_search_times_all_and_keeps_few_plans([[maybe_unused]] void **state) {
    ws_candidate_list list = {};
    int min_ns = offer_random_candidates(&list, 1, 2e7);
    simulation self = {.list = &list};
    assert_true(run_search(&self, true) <= 1.005 * min_ns);
    assert_in_range(self.max_live_count, 1, 4);
    for (int i = 0; i < list.count; i++)
        assert_int_equal(self.trials[i].sample_count, 3);
}

// ---- The cache ----

static ws_candidate cached_items[] = {{.name = "a"}, {.name = "a:1"}, {.name = "a:12"}};
static const ws_candidate_list cached_list = {
    {"GPU", .sm_count = 132}, .items = cached_items, .count = 3};

static void the_key_separates_gpus_goals_and_problems([[maybe_unused]] void **state) {
    ws_candidate_list lists[] = {cached_list, cached_list, cached_list, cached_list};
    lists[1].device.sm_count--;
    lists[2].device.name[0]++;
    lists[3].goal = WS_GOAL_THROUGHPUT;
    char choices[128] = "";
    ws_choice_key key = ws_make_choice_key(lists, "ab", "");
    assert_true(ws_append_choice(choices, sizeof choices, key, &cached_items[1]));
    assert_int_equal(ws_find_choice(choices, key, &cached_list), 1);
    for (int i = 1; i < 4; i++)
        assert_int_equal(
            ws_find_choice(choices, ws_make_choice_key(&lists[i], "ab", ""), &cached_list), -1);
    assert_int_equal(ws_find_choice(choices, ws_make_choice_key(lists, "a", "b"), &cached_list),
                     -1);
    size_t length = strlen(choices);
    assert_false(ws_append_choice(choices, length + 20, key, &cached_items[1]));
    assert_int_equal(strlen(choices), length);
}

// Starts a process that looks `problem` up and, if it has no choice, stores `index`.
static void start_choice(const char *cache_home, const char *problem, int index) {
    pid_t child = fork();
    assert_true(child >= 0);
    if (child)
        return;
    setenv("XDG_CACHE_HOME", cache_home, 1);
    ws_choice_key key = ws_make_choice_key(&cached_list, problem, "");
    int choice = ws_load_choice(key, &cached_list, true);
    choice = choice >= 0 ? choice : ws_store_choice(key, &cached_list, index, true);
    _exit(ws_load_choice(key, &cached_list, true) == choice ? choice : 99);
}

static int wait_for_choice() {
    int status = 0;
    assert_true(wait(&status) > 0 && WIFEXITED(status));
    return WEXITSTATUS(status);
}

static int make_choice(const char *cache_home, const char *problem, int index) {
    start_choice(cache_home, problem, index);
    return wait_for_choice();
}

static void concurrent_processes_choose_alike(void **state) {
    const char *cache_home = ((ws_test_context *)*state)->directory;
    for (int i = 0; i < 9; i++)
        start_choice(cache_home, "shared", i % 3);
    int first_choice = wait_for_choice();
    assert_in_range(first_choice, 0, 2);
    for (int i = 1; i < 9; i++)
        assert_int_equal(wait_for_choice(), first_choice);
    assert_int_equal(make_choice(cache_home, "other", 2), 2);
    assert_int_equal(make_choice(cache_home, "shared", (first_choice + 1) % 3), first_choice);
}

static void a_damaged_cache_loses_only_the_damaged_choice(void **state) {
    const char *cache_home = ((ws_test_context *)*state)->directory;
    const char *const commands[] = {"truncate -s -2 $file", // "a:12" becomes "a:1"
                                    "sed -i s/a:12/gone/ $file",
                                    "truncate -s -22 $file && truncate -s +99 $file"};
    assert_int_equal(make_choice(cache_home, "intact", 1), 1);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(make_choice(cache_home, commands[i], 2), 2);
        assert_exit_status(ws_run_shell(*state, "file=$(echo warpstat/tuning/*); %s", commands[i]),
                           0);
        assert_int_equal(make_choice(cache_home, commands[i], 0), 0);
        assert_int_equal(make_choice(cache_home, commands[i], 1), 0);
        assert_int_equal(make_choice(cache_home, "intact", 0), 1);
    }
}

static void an_unwritable_cache_keeps_the_choice_in_the_process([[maybe_unused]] void **state) {
    assert_int_equal(make_choice("/dev/null", "problem", 2), 2);
    assert_int_equal(make_choice("/dev/null", "problem", 1), 1);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_list_is_sorted_and_has_unique_names),
        cmocka_unit_test(a_family_with_high_estimates_is_still_timed),
        cmocka_unit_test(a_time_below_every_estimate_does_not_end_the_search),
        cmocka_unit_test(a_near_tie_goes_to_the_lower_estimate),
        cmocka_unit_test(failing_candidates_are_passed_over),
        cmocka_unit_test(the_search_finds_a_fast_candidate_within_its_budget),
        cmocka_unit_test(an_exhaustive_search_times_all_and_keeps_few_plans),
        cmocka_unit_test(the_key_separates_gpus_goals_and_problems),
        WS_TEST_WITH_CONTEXT(concurrent_processes_choose_alike),
        WS_TEST_WITH_CONTEXT(a_damaged_cache_loses_only_the_damaged_choice),
        cmocka_unit_test(an_unwritable_cache_keeps_the_choice_in_the_process),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
