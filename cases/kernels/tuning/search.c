#include "cases/kernels/tuning/search.h"

#include <math.h>
#include <string.h>

constexpr double MIN_BUDGET_NS = 50e6;
constexpr double BUDGET_CALLS = 30;
// The fractions of the budget after which no candidate is added, and no round starts. The rest pays
// for the last round and for freeing memory.
constexpr double SHORT_LIST_BUDGET_FRACTION = 0.55;
constexpr double ROUNDS_BUDGET_FRACTION = 0.75;
constexpr int MAX_SHORT_LIST_LENGTH = 40;
constexpr int FINALIST_COUNT = 3;
constexpr int SAMPLES_PER_ROUND = 2;
constexpr int EXHAUSTIVE_SAMPLE_COUNT = 3;
// Ratios to the best time. An estimate is close to a lower bound, so a candidate whose estimate
// exceeds MAX_ESTIMATE_RATIO cannot win.
constexpr double MAX_ESTIMATE_RATIO = 1.5;
constexpr double MAX_SURVIVOR_RATIO = 1.25;
constexpr double TIE_RATIO = 1.005;
// Each timed candidate handicaps its family by this fraction in the competition for the next one.
constexpr double FAMILY_HANDICAP = 0.05;

typedef struct {
    const ws_candidate_list *list;
    ws_trial_runner runner;
    ws_trial *trials;
} search;

static double get_best_ns(const search *self) {
    double best_ns = INFINITY;
    for (int i = 0; i < self->list->count; i++)
        if (self->trials[i].is_active)
            best_ns = fmin(best_ns, self->trials[i].time_ns);
    return best_ns;
}

static bool has_budget(const search *self, double fraction) {
    return self->runner.get_elapsed_ns(self->runner.user_data) <
           fraction * fmax(MIN_BUDGET_NS, BUDGET_CALLS * get_best_ns(self));
}

static void eliminate_candidate(const search *self, int index) {
    self->trials[index].is_active = false;
    self->runner.release(self->runner.user_data, index);
}

static void add_sample(const search *self, int index) {
    ws_trial *trial = &self->trials[index];
    double sample_ns = self->runner.measure_ns(self->runner.user_data, index);
    int rank = trial->sample_count++;
    for (; rank > 0 && trial->samples_ns[rank - 1] > sample_ns; rank--)
        trial->samples_ns[rank] = trial->samples_ns[rank - 1];
    trial->samples_ns[rank] = sample_ns;
    trial->is_active = true;
    trial->time_ns = trial->samples_ns[(trial->sample_count - 1) / 2];
    if (!isfinite(sample_ns)) {
        trial->time_ns = INFINITY;
        eliminate_candidate(self, index);
    }
}

// Returns the number of active candidates that remain.
static int eliminate_slow_candidates(const search *self, int max_survivor_count) {
    for (double limit_ns = MAX_SURVIVOR_RATIO * get_best_ns(self);;) {
        int active_count = 0, slowest = -1;
        for (int i = 0; i < self->list->count; i++) {
            if (!self->trials[i].is_active)
                continue;
            active_count++;
            if (slowest < 0 || self->trials[i].time_ns >= self->trials[slowest].time_ns)
                slowest = i;
        }
        if (slowest < 0 ||
            (active_count <= max_survivor_count && self->trials[slowest].time_ns <= limit_ns))
            return active_count;
        eliminate_candidate(self, slowest);
    }
}

static bool is_same_family(const ws_candidate *first, const ws_candidate *second) {
    size_t length = strcspn(first->name, ":");
    return length == strcspn(second->name, ":") && memcmp(first->name, second->name, length) == 0;
}

static void find_family_leaders(const search *self) {
    for (int i = 0; i < self->list->count; i++) {
        int leader = 0;
        while (leader < i && (self->trials[leader].leader_index != leader ||
                              !is_same_family(&self->list->items[leader], &self->list->items[i])))
            leader++;
        self->trials[i].leader_index = leader;
    }
}

// Returns the best time in the family of candidate `index` with its handicap, or 0 if no candidate
// of that family has run.
static double get_family_score_ns(const search *self, int index) {
    const ws_trial *leader = &self->trials[self->trials[index].leader_index];
    return leader->family_best_ns * (1 + FAMILY_HANDICAP * leader->family_timed_count);
}

static void update_family_score(const search *self, int index) {
    ws_trial *leader = &self->trials[self->trials[index].leader_index];
    double time_ns = self->trials[index].time_ns;
    if (isfinite(time_ns))
        leader->family_best_ns =
            leader->family_timed_count++ ? fmin(leader->family_best_ns, time_ns) : time_ns;
}

// Returns the untimed candidate of lowest estimate in the family of lowest score, or -1. Every
// family that could win gets one candidate, whatever the budget.
static int select_next_candidate(const search *self, bool has_room) {
    // Concurrent calls that share their inputs in L2 can beat every estimate.
    double limit_ns =
        MAX_ESTIMATE_RATIO * fmax(get_best_ns(self), self->list->items[0].estimate_ns);
    double min_score_ns = INFINITY;
    int next = -1;
    for (int i = 0; i < self->list->count && self->list->items[i].estimate_ns <= limit_ns; i++) {
        double score_ns = self->trials[i].sample_count ? INFINITY : get_family_score_ns(self, i);
        if (score_ns < min_score_ns) {
            min_score_ns = score_ns;
            next = i;
        }
    }
    return has_room || min_score_ns == 0 ? next : -1;
}

// A single sample can be an outlier, so the first candidate of a family gets two.
static void time_short_list(const search *self) {
    find_family_leaders(self);
    for (int length = 0;; length++) {
        int index = select_next_candidate(self, length < MAX_SHORT_LIST_LENGTH &&
                                                    has_budget(self, SHORT_LIST_BUDGET_FRACTION));
        if (index < 0)
            return;
        bool is_family_leader = get_family_score_ns(self, index) == 0;
        add_sample(self, index);
        if (is_family_leader && self->trials[index].is_active &&
            has_budget(self, SHORT_LIST_BUDGET_FRACTION / 2))
            add_sample(self, index);
        update_family_score(self, index);
        eliminate_slow_candidates(self, MAX_SHORT_LIST_LENGTH);
    }
}

// Rounds interleave the candidates, so that a drift of the clocks affects all alike. Within one, a
// candidate's samples are consecutive, so that its code is cached, as when a program repeats it.
static void halve_short_list(const search *self) {
    int active_count = eliminate_slow_candidates(self, MAX_SHORT_LIST_LENGTH);
    for (int sample_count = SAMPLES_PER_ROUND; // the most that a candidate has
         active_count > 1 && sample_count + SAMPLES_PER_ROUND <= WS_MAX_TRIAL_SAMPLES &&
         has_budget(self, ROUNDS_BUDGET_FRACTION);
         sample_count += SAMPLES_PER_ROUND) {
        int half_count = (active_count + 1) / 2;
        active_count = eliminate_slow_candidates(
            self, half_count > FINALIST_COUNT ? half_count : FINALIST_COUNT);
        for (int i = 0; i < self->list->count && active_count > 1; i++)
            for (int sample = 0; sample < SAMPLES_PER_ROUND && self->trials[i].is_active; sample++)
                add_sample(self, i);
    }
}

static void time_every_candidate(const search *self) {
    for (int i = 0; i < self->list->count; i++) {
        do
            add_sample(self, i);
        while (self->trials[i].is_active && self->trials[i].sample_count < EXHAUSTIVE_SAMPLE_COUNT);
        eliminate_slow_candidates(self, FINALIST_COUNT);
    }
}

int ws_search_candidates(const ws_candidate_list *list, ws_trial_runner runner, bool is_exhaustive,
                         ws_trial *trials) {
    search self = {list, runner, trials};
    if (is_exhaustive) {
        time_every_candidate(&self);
    } else {
        time_short_list(&self);
        halve_short_list(&self);
    }
    double tie_ns = TIE_RATIO * get_best_ns(&self);
    int winner = -1;
    for (int i = 0; i < list->count; i++) {
        if (!trials[i].is_active)
            continue;
        if (winner < 0 && trials[i].time_ns <= tie_ns)
            winner = i;
        eliminate_candidate(&self, i);
    }
    return winner;
}
