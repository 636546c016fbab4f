// The accuracy of every candidate of conv's `tuned`, on irregular shapes and numerically difficult
// data.
#include "cases/kernels/conv/kernel.h"
#include "cases/kernels/gemm/split_fp16/split_fp16.h"
#include "tests/support/conv_accuracy.cuh"
#include "tests/support/gpu.cuh"

#include <map>
#include <string>

static int64_t draw_below(int64_t limit) {
    static uint64_t draw_count;
    return (int64_t)(ws_random(2, draw_count++) % limit);
}

// Only one extent is large, which keeps the oracle fast. Half of the layers are plain.
static ws_layer draw_layer() {
    int64_t long_axis = draw_below(4);
    auto draw_extent = [&](int axis) { return 1 + draw_below(axis == long_axis ? 300 : 8); };
    auto draw_axis = [&](int64_t dilation) {
        int64_t kernel = draw_below(3) ? 1 + draw_below(draw_below(2) ? 3 : 12) : 3,
                pad = draw_below(2) * draw_below(kernel + 2);
        int64_t size = 1 + draw_below(long_axis == 3 ? 70 : 20);
        return ws_layer_axis{max((kernel - 1) * dilation + 1 - 2 * pad, size), kernel, 1, pad};
    };
    bool is_plain = draw_below(2);
    int64_t dilation = is_plain || draw_below(4) ? 1 : 2,
            groups = is_plain || draw_below(3) ? 1 : 2 + draw_below(3);
    ws_layer_axis y = draw_axis(dilation), x = is_plain ? y : draw_axis(dilation);
    return {draw_extent(0),
            draw_extent(1) * groups,
            draw_extent(2) * groups,
            y.size,
            y.kernel,
            1 + draw_below(2) * draw_below(5),
            y.pad,
            x.size,
            x.kernel,
            x.pad,
            dilation,
            groups};
}

// Maps each family to the indices of its candidates.
static std::map<std::string, std::vector<int>> list_families(const conv_test_plan &plan) {
    std::map<std::string, std::vector<int>> families;
    for (int index = 0; const ws_candidate &candidate : plan.candidates)
        families[{candidate.name, strcspn(candidate.name, ":")}].push_back(index++);
    return families;
}

// Tests one random candidate of each family on each of the first `distribution_count`.
static int count_violations(ws_layer layer, ws_pass pass, int distribution_count) {
    conv_test_problem problem = {layer, pass};
    auto families = list_families({layer, pass, 0});
    int violation_count = families.empty();
    for (int distribution = 0; distribution < distribution_count; distribution++) {
        problem.load((conv_distribution)distribution);
        for (const auto &[name, indices] : families)
            violation_count +=
                !problem.is_accurate({layer, pass, indices[draw_below((int64_t)indices.size())]});
    }
    return violation_count;
}

// With a million outputs, a few can be a thousand times the RMS.
static void every_family_is_accurate_on_every_distribution(void **) {
    static const ws_layer layers[] = {{1, 1, 1, 1, 1, 1, 0},       {4, 3, 64, 99, 11, 4, 2},
                                      {9, 96, 130, 14, 1, 1, 0},   {7, 65, 40, 21, 1, 2, 0},
                                      {5, 37, 53, 31, 7, 3, 2},    {40, 72, 100, 14, 5, 1, 1},
                                      {64, 128, 128, 12, 3, 1, 1}, {2, 5, 6, 40, 17, 1, 8}};
    require_gpu();
    int violation_count = 0;
    for (ws_layer layer : layers)
        for (ws_pass pass : PASSES)
            violation_count += count_violations(layer, pass, DISTRIBUTION_COUNT);
    assert_int_equal(violation_count, 0);
}

static void every_family_is_accurate_on_random_layers(void **) {
    require_gpu();
    int violation_count = 0;
    for (int trial = 0; trial < 300; trial++)
        violation_count += count_violations(draw_layer(), PASSES[trial % 3], 1);
    assert_int_equal(violation_count, 0);
}

// The second layer has several waves of tiles, so split-K covers only the last.
static void every_candidate_is_accurate(void **) {
    static const ws_layer layers[] = {{6, 200, 210, 11, 3, 1, 1}, {30, 20, 24, 33, 3, 1, 1}};
    require_gpu();
    int violation_count = 0;
    for (ws_layer layer : layers)
        for (ws_pass pass : PASSES) {
            conv_test_problem problem = {layer, pass};
            problem.load(UNIFORM);
            size_t candidate_count = conv_test_plan(layer, pass, 0).candidates.size();
            for (size_t index = 0; index < candidate_count; index++)
                violation_count += !problem.is_accurate({layer, pass, (int)index});
        }
    assert_int_equal(violation_count, 0);
}

// These cover odd batches, several strips and tiles of filters, and streams that span images.
static void every_few_channels_candidate_is_accurate(void **) {
    static const ws_layer layers[] = {{3, 3, 96, 99, 11, 4, 0},
                                      {7, 2, 50, 30, 9, 4, 3, 301, 10, 1},
                                      {3, 3, 70, 45, 7, 2, 3, 130, 7, 3},
                                      {301, 1, 20, 14, 11, 4, 5},
                                      {2, 3, 8, 16, 3, 4, 0}};
    require_gpu();
    int violation_count = 0, test_count = 0;
    for (ws_layer layer : layers)
        for (ws_pass pass : PASSES) {
            conv_test_problem problem = {layer, pass};
            std::vector<int> indices = list_families({layer, pass, 0})["few-channels"];
            for (conv_distribution distribution :
                 {UNIFORM, WIDE_RANGE_OUTER, DISJOINT_OUTLIERS, NOT_FINITE_FIRST}) {
                problem.load(distribution);
                for (int index : indices)
                    violation_count += !problem.is_accurate({layer, pass, index}), test_count++;
            }
        }
    assert_int_equal(violation_count, 0);
    assert_int_equal(test_count > 0, ws_has_sm90a_code());
}

static __global__ void scale_values(float *values, int64_t count, float factor) {
    FOR_EACH_ELEMENT(index, count) values[index] *= factor;
}

// The tolerances alone would accept zeros for an image that is far below the others.
static void a_small_image_keeps_its_precision(void **) {
    constexpr float FACTOR = 0x1p-40F;
    ws_layer layer = {6, 40, 50, 14, 3, 1, 1};
    require_gpu();
    for (ws_pass pass : {WS_FORWARD, WS_BACKWARD_DATA}) {
        conv_test_problem problem = {layer, pass};
        problem.load(UNIFORM);
        scale_values<<<GRID_BLOCKS, BLOCK_THREADS>>>(
            problem.first.get(), problem.count_elements(CONV_FIRST) / layer.batch, FACTOR);
        for (const auto &[name, indices] : list_families({layer, pass, 0})) {
            conv_test_plan plan(layer, pass, indices[0]);
            plan.after_pass = [&] {
                scale_values<<<GRID_BLOCKS, BLOCK_THREADS>>>(
                    problem.result.get(), problem.count_elements(CONV_RESULT) / layer.batch,
                    1 / FACTOR);
            };
            assert_true(problem.is_accurate(plan));
        }
    }
}

static __global__ void fill_relu_inputs(float *bias, uint8_t *relu_mask, ws_extents extents) {
    FOR_EACH_ELEMENT(index, extents.channels) bias[index] = (float)(2 * ws_uniform(5, index) - 1);
    FOR_EACH_ELEMENT(index, ws_elements(extents)) relu_mask[index] = index % 3 ? 0 : 0xff;
}

// Corrupts `unfused_result`, so that the accuracy check fails, wherever the fused result or its
// ReLU mask is inconsistent with it.
static __global__ void compare_fused_relu(float *unfused_result, ws_conv_tensors fused_tensors,
                                          ws_pass pass, ws_extents extents) {
    FOR_EACH_ELEMENT(index, ws_elements(extents)) {
        int64_t channel = index / (extents.size * extents.size) % extents.channels;
        float sum = unfused_result[index] + (pass == WS_FORWARD ? fused_tensors.bias[channel] : 0);
        bool is_masked = pass == WS_FORWARD ? sum <= 0 : index % 3 == 0;
        float value = fused_tensors.result[index], expected = is_masked ? 0 : sum;
        bool is_equal = value == expected || (isnan(value) && isnan(expected));
        if (!is_equal || fused_tensors.relu_mask[index] != (is_masked ? 0xff : 0))
            unfused_result[index] = 0x1p100F;
    }
}

static bool is_fused_relu_accurate(const conv_test_problem &problem, conv_test_plan &plan) {
    ws_extents extents = ws_tensor_extents(problem.layer, problem.pass, CONV_RESULT);
    guarded_buffer result(problem.result.bytes), bias(sizeof(float) * extents.channels),
        relu_mask(ws_elements(extents)), workspace(plan.plan.workspace_bytes);
    ws_conv_tensors tensors = {problem.first.get(), problem.second.get(), result.get(),
                               workspace.get(),     bias.get(),           relu_mask.get<uint8_t>()};
    fill_relu_inputs<<<GRID_BLOCKS, BLOCK_THREADS>>>(bias.get(), tensors.relu_mask, extents);
    ws_tuned_algorithm.enqueue(plan.context, &plan.plan, tensors);
    plan.after_pass = [&] {
        compare_fused_relu<<<GRID_BLOCKS, BLOCK_THREADS>>>(problem.result.get(), tensors,
                                                           problem.pass, extents);
    };
    return problem.is_accurate(plan);
}

static void a_fused_relu_matches_a_separate_one(void **) {
    ws_layer layer = {5, 37, 45, 17, 3, 1, 1};
    require_ampere_or_later();
    int fused_count = 0;
    for (ws_pass pass : {WS_FORWARD, WS_BACKWARD_DATA})
        for (int distribution = 0; distribution < DISTRIBUTION_COUNT; distribution++) {
            conv_test_problem problem = {layer, pass};
            problem.load((conv_distribution)distribution);
            for (const auto &[name, indices] : list_families({layer, pass, 0}))
                if (conv_test_plan plan(layer, pass, indices[0]); plan.plan.fuses_relu) {
                    assert_true(is_fused_relu_accurate(problem, plan));
                    fused_count++;
                }
        }
    assert_true(fused_count > 0);
}

// The padding makes dy so large that direct convolution processes the batch in chunks.
static void direct_accumulates_chunks(void **) {
    require_gpu();
    conv_test_problem problem = {{130, 512, 1, 2, 1, 1, 128}, WS_BACKWARD_FILTER};
    problem.load(OUTLIER_PLANES);
    int index = list_families({problem.layer, problem.pass, 0}).at("direct")[0];
    assert_true(problem.is_accurate({problem.layer, problem.pass, index}));
}

static int count_candidates(const ws_conv_kernel &kernel, ws_layer layer, ws_pass pass) {
    ws_candidate_list list = {ws_get_device_model()};
    kernel.offer_candidates(&list, layer, pass);
    free(list.items);
    return list.count;
}

static void layers_beyond_a_kernels_limits_have_no_candidates(void **) {
    static const ws_layer layers[] = {
        {256, 512, 512, 224, 3, 1, 1}, {1, 1, 1, 1 << 20, 3, 1, 1},
        {INT32_MAX, 1, 1, 3, 3, 1, 1}, {1, 1 << 17, 1 << 17, 3, 3, 1, 1},
        {2, 2, 2, 200, 129, 1, 16},    {1, 1, 1, 1, 3, 1, 1 << 18}};
    require_gpu();
    for (ws_layer layer : layers)
        for (ws_pass pass : PASSES) {
            assert_int_equal(count_candidates(ws_implicit_gemm_kernel, layer, pass), 0);
            assert_int_equal(count_candidates(ws_winograd_kernel, layer, pass), 0);
        }
}

// Packing pads B to 32 columns, and a transposed GEMM packs a whole im2col matrix.
static void the_implicit_gemms_workspace_is_bounded_by_the_tensor_sizes(void **) {
    static const ws_layer layers[] = {
        {16, 1, 1, 4096, 1, 1, 0}, {64, 1, 2, 2000, 5, 1, 2}, {128, 3, 96, 231, 11, 4, 0}};
    require_gpu();
    for (ws_layer layer : layers)
        for (ws_pass pass : PASSES) {
            int64_t element_count = 0;
            for (int tensor : {CONV_FIRST, CONV_SECOND, CONV_RESULT})
                element_count += ws_elements(ws_tensor_extents(layer, pass, tensor));
            auto families = list_families({layer, pass, 0});
            for (int index : families["implicit"])
                assert_in_range(conv_test_plan(layer, pass, index).plan.workspace_bytes, 0,
                                6 * element_count + (1 << 28));
        }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layers_beyond_a_kernels_limits_have_no_candidates),
        cmocka_unit_test(the_implicit_gemms_workspace_is_bounded_by_the_tensor_sizes),
        cmocka_unit_test(a_small_image_keeps_its_precision),
        cmocka_unit_test(a_fused_relu_matches_a_separate_one),
        cmocka_unit_test(direct_accumulates_chunks),
        cmocka_unit_test(every_family_is_accurate_on_random_layers),
        cmocka_unit_test(every_few_channels_candidate_is_accurate),
        cmocka_unit_test(every_candidate_is_accurate),
        cmocka_unit_test(every_family_is_accurate_on_every_distribution),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
