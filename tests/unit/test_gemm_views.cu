// The views of the implicit GEMMs, evaluated on the host and compared with the oracle.
#include "cases/conv/oracle.h"
#include "cases/kernels/conv/implicit_gemm/views.cuh"
#include "tests/support/layers.h"

#include <setjmp.h>
#include <stdarg.h>
#include <vector>

extern "C" {
#include <cmocka.h>
}

// Returns the index of an element in its tensor, or -1 for padding.
static int64_t get_element_index(const ws_im2col_view &view, int group, int row, int column) {
    ws_im2col_coord row_coord = ws_get_im2col_coord(view.rows, row),
                    column_coord = ws_get_im2col_coord(view.columns, column);
    if (row_coord.mask & column_coord.mask) {
        assert_true(view.is_padded);
        return -1;
    }
    int64_t offset =
        view.base + int64_t{group} * view.group_stride + row_coord.offset + column_coord.offset;
    assert_true(offset >= 0 && (double)offset < view.tensor_bytes);
    return offset / (int64_t)sizeof(float);
}

// Small integers make every sum exact.
static std::vector<float> create_operand(ws_layer layer, ws_pass pass, int tensor) {
    std::vector<float> values(ws_elements(ws_tensor_extents(layer, pass, tensor)));
    for (size_t i = 0; i < values.size(); i++)
        values[i] = float(1 + ws_random(tensor, i) % 99);
    return values;
}

static void assert_views_match_oracle(ws_layer layer, ws_pass pass, const ws_gemm_views &views) {
    std::vector<float> first = create_operand(layer, pass, CONV_FIRST),
                       second = create_operand(layer, pass, CONV_SECOND);
    int64_t result_count = ws_elements(ws_tensor_extents(layer, pass, CONV_RESULT));
    std::vector<double> expected(result_count),
        result(result_count, views.needs_zero_fill ? 0 : -1);
    ws_conv_oracle_pass oracle_pass = {layer,
                                       pass,
                                       WS_NCHW,
                                       {first.data(), WS_F32},
                                       {second.data(), WS_F32},
                                       expected.data(),
                                       0,
                                       result_count,
                                       1};
    ws_conv_oracle_run_on_host(&oracle_pass);
    auto multiply = [&](int group, int row, int column) {
        double sum = 0;
        for (int k = 0; k < views.a.columns.count; k++) {
            int64_t a = get_element_index(views.a, group, row, k),
                    b = get_element_index(views.b, group, k, column);
            sum += a < 0 || b < 0 ? 0 : first[a] * second[b];
        }
        return sum;
    };
    for (int group = 0; group < views.group_count; group++)
        for (int row = 0; row < views.c.rows.count; row++)
            for (int column = 0; column < views.c.columns.count; column++)
                if (int64_t index = get_element_index(views.c, group, row, column); index >= 0) {
                    assert_true(result[index] <= 0); // no element is written twice
                    result[index] = multiply(group, row, column);
                }
    assert_true(result == expected);
}

static void views_match_the_oracle_on_seeded_layers(void **) {
    uint64_t draw_count = 0;
    for (int trial = 0; trial < 600; trial++) {
        ws_layer layer = ws_draw_small_layer(&draw_count);
        auto pass = ws_pass(trial % 3);
        ws_gemm_views views;
        assert_true(ws_make_gemm_views(layer, pass, 1, &views));
        assert_views_match_oracle(layer, pass, views);
        if (ws_make_gemm_views(layer, pass, 2 + trial % 2, &views))
            assert_views_match_oracle(layer, pass, views);
    }
}

static void masks_are_exact_at_their_limits(void **) {
    static const ws_layer layers[] = {{1, 1, 1, 9, 15, 1, 7},
                                      {1, 1, 1, 40, 40, 1, 0, 9, 30, 15},
                                      {1, 1, 1, 1, 1, 1, 0, 3000, 30, 29000, 2047}};
    ws_gemm_views views;
    for (ws_layer layer : layers) {
        assert_true(ws_make_gemm_views(layer, WS_FORWARD, 1, &views));
        assert_views_match_oracle(layer, WS_FORWARD, views);
    }
    assert_false(ws_make_gemm_views({1, 1, 1, 9, 15, 1, 7, 9, 16, 7}, WS_FORWARD, 1, &views));
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_match_the_oracle_on_seeded_layers),
        cmocka_unit_test(masks_are_exact_at_their_limits),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
