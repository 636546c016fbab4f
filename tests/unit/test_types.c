// Element conversions, parameter values, and the class and unit that follow from buffer types.
#include "analysis/ceilings.h"
#include "plan/params.h"
#include "plan/precision.h"
#include "tests/support/program.h"
#include "warpstat_elements.h"

// Every positive finite value is one ulp above its predecessor, and ties round to even.
static void test_every_narrow_value_converts([[maybe_unused]] void **state) {
    for (ws_type type = WS_F16; type <= WS_F8_E5M2; type++) {
        ws_type_traits traits = ws_get_type_traits(type);
        uint16_t sign_bit = (uint16_t)(1 << (8 * traits.bytes - 1));
        union {
            uint16_t bits; // little-endian, so an FP8 value is its low byte
            ws_f16 f16;
            ws_bf16 bf16;
        } element = {};
        double value = 0;
        for (uint16_t bits = 0; value < traits.max_value; bits++) {
            double ulp = ws_get_ulp(type, value);
            element.bits = bits;
            assert_true(ws_get_element_value(type, &element, 0) == value);
            ws_set_element_value(type, &element, 0, -value);
            assert_int_equal(element.bits, bits | sign_bit);
            ws_set_element_value(type, &element, 0, value + ulp / 2);
            assert_int_equal(element.bits, bits + bits % 2);
            assert_true(ws_round_to_type(type, value + ulp / 2) == value + bits % 2 * ulp);
            value += ulp;
        }
        ws_set_element_value(type, &element, 0, 1e60);
        assert_true(ws_get_element_value(type, &element, 0) ==
                    (traits.bytes == 1 ? traits.max_value : INFINITY));
        element.bits = 0xffff; // the poison
        assert_true(isnan(ws_get_element_value(type, &element, 0)));
    }
}

static void test_kinds_are_inferred([[maybe_unused]] void **state) {
    ws_param params[WS_MAX_PARAMS];
    ws_error error;
    assert_true(
        ws_infer_params("m,n=1.5e6,-2^63,0 a=1,0.5 b=2.0 c=2^64 d=1,auto e=inf", params, &error));
    static const ws_param_kind kinds[] = {WS_PARAM_INTEGER, WS_PARAM_INTEGER, WS_PARAM_REAL,
                                          WS_PARAM_REAL,    WS_PARAM_REAL,    WS_PARAM_TEXT,
                                          WS_PARAM_TEXT};
    assert_int_equal(ws_count_params(params), WS_ARRAY_LENGTH(kinds));
    for (size_t i = 0; i < WS_ARRAY_LENGTH(kinds); i++)
        assert_int_equal(params[i].kind, kinds[i]);
    int64_t value = 0;
    assert_true(ws_parse_param_value(&params[0], "9223372036854775807", &value, &error));
    assert_true(value == INT64_MAX);
    assert_true(ws_parse_param_value(&params[ws_find_param(params, "d")], "auto", &value, &error));
    assert_string_equal(ws_decode_text(value), "auto");
    static const char *const invalid_settings[] = {
        "n", "n=1 n=2", "=1", "a/b=1", "n=1, 2", "a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q=1"};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(invalid_settings); i++)
        assert_false(ws_infer_params(invalid_settings[i], params, &error));
}

static void test_reals_round_trip_and_keep_their_order([[maybe_unused]] void **state) {
    const ws_param param = {.name = "x", .kind = WS_PARAM_REAL};
    int64_t previous = 0;
    for (uint64_t i = 0; i < 5000; i++) {
        int64_t value = (int64_t)(ws_random(1, i) % 0x7ff0000000000000U) * (i % 3 ? 1 : -1),
                parsed = 0;
        char *text = ws_format_param_value(&param, value);
        assert_true(ws_parse_param_value(&param, text, &parsed, &(ws_error){}));
        free(text);
        assert_true(parsed == value);
        assert_true((value < previous) == (ws_decode_real(value) < ws_decode_real(previous)));
        previous = value;
    }
}

static void test_buffer_types_select_the_class_and_the_ceiling([[maybe_unused]] void **state) {
    static const struct {
        ws_type a, b, c;
        ws_accuracy declared, resolved;
        double tflop_s;
    } gemms[] = {
        {WS_F32, WS_U8, WS_F32, WS_FP32, WS_FP32, 1},
        {WS_F16, WS_F16, WS_F32, WS_FP32, WS_ACCURACY_FP16, 2},
        {WS_F16, WS_F16, WS_F16, WS_TF32, WS_TF32, 2},
        {WS_I8, WS_BF16, WS_BF16, WS_TF32, WS_ACCURACY_BF16, 3},
        {WS_F8_E4M3, WS_F8_E5M2, WS_BF16, WS_FP32, WS_ACCURACY_FP8, 4},
        {WS_BF16, WS_BF16, WS_BF16, WS_EXACT, WS_EXACT, 3},
        {WS_I8, WS_I8, WS_I32, WS_FP32, WS_FP32, 5},
    };
    const ws_ceilings ceilings = {.fp32_tflop_s = 1,
                                  .fp16_tensor_tflop_s = 2,
                                  .bf16_tensor_tflop_s = 3,
                                  .fp8_tensor_tflop_s = 4,
                                  .int8_tensor_top_s = 5};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(gemms); i++) {
        ws_problem problem = {.buffers = {{"scale", WS_INPUT, WS_F32, .count = 1},
                                          {"a", WS_INPUT, gemms[i].a, .count = 100},
                                          {"b", WS_INPUT, gemms[i].b, .count = 50},
                                          {"c", WS_OUTPUT, gemms[i].c, .count = 200}}};
        ws_implementation implementation = {.accuracy = gemms[i].declared};
        assert_int_equal(ws_resolve_accuracy(&problem, nullptr, &implementation),
                         gemms[i].resolved);
        assert_true(ws_get_arithmetic_limit(&ceilings, ws_get_operand_unit(&problem)).tflop_s ==
                    gemms[i].tflop_s);
        problem.buffers[3].rtol = 0.1;
        assert_int_equal(ws_resolve_accuracy(&problem, nullptr, &implementation),
                         gemms[i].declared == WS_EXACT ? WS_EXACT : WS_ACCURACY_CUSTOM);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_narrow_value_converts),
        cmocka_unit_test(test_kinds_are_inferred),
        cmocka_unit_test(test_reals_round_trip_and_keep_their_order),
        cmocka_unit_test(test_buffer_types_select_the_class_and_the_ceiling),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
