// Checks each compiled variant of one family of conv's candidates.
#ifndef TESTS_SUPPORT_CONV_VARIANTS_CUH
#define TESTS_SUPPORT_CONV_VARIANTS_CUH

#include "tests/support/conv_accuracy.cuh"

#include <initializer_list>
#include <map>
#include <string>

// Tests a random tiling of each variant, where a candidate's name is `prefix` and then
// "VARIANT-TILING". A family without candidates counts as a violation.
static int count_variant_violations(const conv_test_problem &problem, const std::string &prefix) {
    static uint64_t draw_count;
    std::map<std::string, std::vector<int>> variants;
    conv_test_plan first_plan(problem.layer, problem.pass, 0);
    for (int index = 0; const ws_candidate &candidate : first_plan.candidates) {
        std::string name = candidate.name;
        if (name.starts_with(prefix))
            variants[name.substr(0, name.find('-', prefix.size()))].push_back(index);
        index++;
    }
    int violation_count = variants.empty();
    for (const auto &[name, indices] : variants)
        violation_count += !problem.is_accurate(
            {problem.layer, problem.pass, indices[ws_random(3, draw_count++) % indices.size()]});
    return violation_count;
}

// The same for every pass of `layers`, on each of the first `distribution_count` distributions.
static int count_layer_violations(std::initializer_list<ws_layer> layers, const char *prefix,
                                  int distribution_count) {
    int violation_count = 0;
    for (ws_layer layer : layers)
        for (ws_pass pass : PASSES) {
            conv_test_problem problem = {layer, pass};
            for (int distribution = 0; distribution < distribution_count; distribution++) {
                problem.load((conv_distribution)distribution);
                violation_count += count_variant_violations(problem, prefix);
            }
        }
    return violation_count;
}

#endif
