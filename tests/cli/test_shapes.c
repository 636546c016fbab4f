// --shapes: the rows of a file or of a named list, and their weighted total.
#include "analysis/leaderboard.h"
#include "tests/support/program.h"

#include <math.h>

#define RUN "simulated run --no-plots --no-trace --rounds 3 "
#define GOOD "'twice/*/good/host' "
#define TOTAL "twice/sum=list/good/host"

static void write_shapes(ws_test_context *context, const char *text) {
    ws_write_test_file(context, "list.csv", text, strlen(text));
}

static void test_total_weights_each_row_by_its_count(void **state) {
    ws_test_context *context = *state;
    write_shapes(context, "label,n,count\nlarge,900,2\nsmall,100,\nagain,900,3\n");
    assert_exit_status(
        ws_run_shell(context, RUN GOOD "'*/good-prints/*' --shapes \"$PWD/list.csv\" --out a"), 0);
    ws_load_run(context, "a");
    assert_int_equal(context->summary.measurement_count, 4);
    const ws_summary_row *large = ws_get_test_row(context, "twice/n=900/good/host"),
                         *small = ws_get_test_row(context, "twice/n=100/good/host"),
                         *total = ws_get_test_row(context, TOTAL);
    assert_string_equal(large->label, "large");
    for (size_t round = 0; round < 3; round++)
        assert_true(fabs(total->round_ns[round] - 5 * large->round_ns[round] -
                         small->round_ns[round]) < 1e-9 * total->round_ns[round]);
    assert_true(total->measurement->flops == 4600 && total->mean_ns.has_interval);
    assert_true(total->is_headline && !large->is_headline);
    assert_ptr_equal(ws_get_test_row(context, "twice/sum=list/good-prints/host")->speedup.reference,
                     total);
    assert_contains(ws_get_json_string(context->run_data.manifest, "command"), "--shapes list.csv");
    assert_contains(ws_read_test_file(context, "a/report.md"), "| large | 5 | n=900 |");
}

static void test_total_with_an_untimed_or_unselected_row_has_no_time(void **state) {
    ws_test_context *context = *state;
    write_shapes(context, "n\n100\n3000\n"); // the second is over good-prints' budget
    ws_shell_result result =
        ws_run_shell(context, RUN GOOD
                     "'*/good-prints/*' '*/n=100/good-if-uniform/*' --shapes list.csv --out a");
    assert_exit_status(result, 0);
    assert_contains(ws_read_test_file(context, "a/report.md"),
                    "missing for good-if-uniform (host), good-prints (host).");
    ws_load_run(context, "a");
    assert_int_equal(context->summary.aggregate_count, 2);
    assert_int_equal(ws_get_test_row(context, TOTAL)->status, WS_STATUS_OK);
    assert_int_equal(ws_get_test_row(context, "twice/sum=list/good-prints/host")->status,
                     WS_STATUS_SKIPPED);
}

static void test_saved_forms_give_the_same_rows(void **state) {
    static const char *const files[] = {
        "n,factor\n8,0.5\n16,-1.25\n",
        "\xef\xbb\xbfMy shapes;;\r\n\r\nFactor;N;Label\r\n0,5;8;a\r\n;;\r\n-1,25;16;b\r\n",
        ",n,factor\n0,8.0,0.5\n1,2^4,-1.25\nTotal,24,\n",
        "\"n\"\t\"factor\"\n 8 \t0.5\n# a remark\nn\tfactor\n16\t-1.25"};
    ws_test_context *context = *state;
    for (size_t i = 0; i < WS_ARRAY_LENGTH(files); i++) {
        write_shapes(context, files[i]);
        ws_shell_result result =
            ws_run_shell(context, "fronts list 'scale/*/simple/*' --shapes list.csv");
        assert_exit_status(result, 0);
        assert_string_equal(result.stdout_text, "scale/n=8,factor=0.5/simple/kernel\n"
                                                "scale/n=16,factor=-1.25/simple/kernel\n");
    }
}

static void test_bad_files_name_their_line(void **state) {
    static const char *const cases[][2] = {
        {"Title\nm,n,k,depth\n1,2,3,4\n", "line 2: the column 'depth' is unknown; gemm takes m,"},
        {"m,n\n1,2\n", "line 1: gemm needs a column 'k'"},
        {"m,n,k,M\n1,2,3,4\n", "line 1: columns 1 and 4"},
        {"m,n,k\n1,2,3\n\n1,0,3\n", "line 4: n cannot be '0'"},
        {"m,n,k\n1,,3\n", "line 2: n is missing"},
        {"m,n,k\n1,2,3,4\n", "line 2: the cell '4' is in a column without a title"},
        {"m,n,k\n1.000,2,3\n", "line 2: the separator in m = 1.000"},
        {"m,n,k\n\"1,000\",2,3\n", "line 2: the separator in '1,000'"},
        {"m,n,k,count\n1,2,3,0\n", "line 2: count cannot be '0'"},
        {"m,n,k,label\n1,2,3,\xe9\n", "line 2: the text is not UTF-8"},
        {"m,n,k\n1,2,3\n# --set dtype=bf16\n", "line 3: a line '# --set ...' must be above"},
        {"m,n,k\n", "line 1: no rows follow"},
        {"1,2,3\n", "no line is a header"},
        {"", "the file is empty"}};
    ws_test_context *context = *state;
    for (size_t i = 0; i < WS_ARRAY_LENGTH(cases); i++) {
        write_shapes(context, cases[i][0]);
        ws_shell_result result = ws_run_shell(context, "warpstat list gemm --shapes list.csv");
        assert_exit_status(result, 2);
        assert_contains(result.stderr_text, cases[i][1]);
    }
    write_shapes(context, "n\n12\n13\n");
    assert_contains(ws_run_shell(context, "simulated check --shapes list.csv").stderr_text,
                    "list.csv, line 3: n=13: n must not be 13");
    assert_contains(ws_run_shell(context, "warpstat list --shapes resnet50").stderr_text,
                    "the named lists are vgg-a, ");
    assert_contains(
        ws_run_shell(context, "{ echo n; seq 10001; } | warpstat list dot --shapes /dev/stdin")
            .stderr_text,
        "line 10002: a shape file has at most 10000 rows");
}

static void test_a_parameter_named_count_is_not_a_weight(void **state) {
    ws_test_context *context = *state;
    write_shapes(context, "count\n7\n");
    ws_shell_result result =
        ws_run_shell(context, "simulated list features --shapes list.csv --set sign=minus");
    assert_exit_status(result, 0);
    assert_contains(result.stdout_text, "features/sign=minus,count=7/");
}

static void test_resume_needs_no_file(void **state) {
    ws_test_context *context = *state;
    write_shapes(context, "n,count\n100,2\n200,1\n");
    const char *command = RUN "'*/good-until-round-3/*' --shapes list.csv --out a";
    assert_exit_status(ws_run_shell(context, "DOUBLE_SIGNAL=-2 %s", command), 130);
    assert_exit_status(ws_run_shell(context, "rm list.csv && %s --resume", command), 0);
    ws_load_run(context, "a");
    const ws_summary_row *total =
        ws_get_test_row(context, "twice/sum=list/good-until-round-3/host");
    assert_true(total->round_count == 3 && total->measurement->flops == 400);
}

static void test_ab_reads_a_pipe_once(void **state) {
    ws_test_context *context = *state;
    ws_run_shell(context, "printf 'n\\n100\\n200\\n' | warpstat ab \"$TESTS/doubles/simulated\" "
                          "\"$TESTS/doubles/simulated\" " GOOD
                          "--shapes /dev/stdin --rounds 2 --no-plots --out a");
    ws_load_run(context, "a/new");
    assert_int_equal(ws_get_test_row(context, "twice/sum=stdin/good/host")->round_count, 2);
}

static void test_totals_of_different_files_are_not_ranked_together(void **state) {
    ws_test_context *context = *state;
    assert_exit_status(
        ws_run_shell(context,
                     "for count in 2 50; do printf 'n,count\\n100,%%s\\n' $count > list.csv "
                     "&& " RUN GOOD "--shapes list.csv --out $count || exit; done"),
        0);
    ws_leaderboard leaderboard;
    const char *paths[] = {ws_get_test_path(context, "2"), ws_get_test_path(context, "50")};
    assert_true(ws_build_leaderboard(paths, 2, 0, &leaderboard, &context->error));
    size_t total_count = 0;
    for (ws_row_list group = {}; ws_get_next_group(leaderboard.rows, WS_SAME_PROBLEM, &group);)
        total_count += group.items[0]->terms.count > 0;
    assert_int_equal(total_count, 2);
    ws_free_leaderboard(&leaderboard);
}

// Plans a list without timing it, and returns the flops of the aggregate `name`.
static double get_planned_flops(ws_test_context *context, const char *arguments, const char *name) {
    ws_run_shell(context, "rm -rf a; warpstat run %s --rounds 1 --no-plots --out a", arguments);
    ws_load_run(context, "a");
    return ws_get_test_row(context, name)->measurement->flops;
}

static double get_param(const ws_summary_row *row, const char *name, double default_value) {
    const char *setting = strstr(row->measurement->params, name);
    return setting ? strtod(setting + strlen(name), nullptr) : default_value;
}

// The published figures cover the whole network, so each entry adds its fully connected weights.
// Parameters also include a bias per output of those, and `channel_params` per filter: a bias, or
// the two of batch normalisation. They are torchvision's, except for GoogLeNet, whose torchvision
// model has 3x3 filters for the 5x5 ones; its figures are those published for models that follow
// the paper.
static void test_conv_lists_match_the_published_networks(void **state) {
    static const struct {
        const char *name;
        size_t row_count;
        double dense_weights, dense_outputs, channel_params, params, giga_macs;
    } networks[] = {
        {"vgg-a", 7, 25088. * 4096 + 4096 * 4096 + 4096 * 1000, 9192, 1, 132863336, 7.609},
        {"googlenet", 49, 1024 * 1000, 1000, 1, 6998552, 1.584},
        {"resnet-50", 23, 2048 * 1000, 1000, 2, 25557032, 4.089},
        {"mobilenet-v2", 30, 1280 * 1000, 1000, 2, 3504872, 0.301}};
    ws_test_context *context = *state;
    for (size_t i = 0; i < WS_ARRAY_LENGTH(networks); i++) {
        constexpr double batch = 1 << 14; // so that every row is over the CPU's budget
        char arguments[100], name[100];
        snprintf(arguments, sizeof arguments, "'conv/*/cpu/host' --set batch=2^14 --shapes %s",
                 networks[i].name);
        snprintf(name, sizeof name, "conv/sum=%s,batch=16384/cpu/host", networks[i].name);
        double macs = get_planned_flops(context, arguments, name) / (2 * 3 * batch);
        assert_true(fabs((macs + networks[i].dense_weights) / 1e9 / networks[i].giga_macs - 1) <
                    1e-3);
        assert_int_equal(context->summary.measurement_count, 3 * networks[i].row_count);
        double params = networks[i].dense_weights + networks[i].dense_outputs;
        for (const ws_summary_row *row = context->summary.rows;
             row < context->summary.rows + networks[i].row_count; row++)
            params += row->shape->count * get_param(row, ",filters=", 0) *
                      (get_param(row, ",channels=", 0) / get_param(row, ",groups=", 1) *
                           pow(get_param(row, ",kernel=", 0), 2) +
                       networks[i].channel_params);
        assert_true(params == networks[i].params);
    }
}

// The second row's name omits kernel_width, which equals its kernel.
static void test_total_has_rows_in_which_a_setting_equals_its_default(void **state) {
    ws_test_context *context = *state;
    write_shapes(context, "batch,channels,filters,size,kernel,stride,pad\n"
                          "1,1,1,4,3,1,0\n1,1,1,4,1,1,0\n");
    double flops =
        get_planned_flops(context, "conv --shapes list.csv --set kernel_width=1 --set groups=1",
                          "conv/sum=list,kernel_width=1/cpu/host");
    assert_true(flops == 3 * 2 * (2 * 4 * 3 + 4 * 4));
}

// The published count adds two embeddings of 128,256 tokens and 65 normalisation vectors.
static void test_transformer_list_matches_the_published_model(void **state) {
    ws_test_context *context = *state;
    double flops = get_planned_flops(context, "'gemm/*/cpu/host' --shapes llama-3-8b --set m=4096",
                                     "gemm/sum=llama-3-8b,m=4096/cpu/host");
    assert_true(flops / (2 * 4096) + (2 * 128256 + 65) * 4096. == 8030261248);
    assert_string_equal(ws_run_shell(context,
                                     "warpstat list 'gemm/*k=14336/cpu/*' --shapes llama-3-8b | "
                                     "cut -d, -f1 | xargs")
                            .stdout_text,
                        "gemm/m=1 gemm/m=16 gemm/m=128 gemm/m=4096\n");
}

static void test_named_list_selects_its_case_unless_a_filter_names_another(void **state) {
    static const char *const cases[][2] = {{"", "gemm\n"},
                                           {"'*/cpu/*'", "gemm\n"},
                                           {"quantized-gemm", "quantized-gemm\n"},
                                           {"'quant*'", "quantized-gemm\n"},
                                           {"gemm quantized-gemm", "gemm\nquantized-gemm\n"}};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(cases); i++)
        assert_string_equal(
            ws_run_shell(*state, "warpstat list %s --shapes llama-3-8b | cut -d/ -f1 | sort -u",
                         cases[i][0])
                .stdout_text,
            cases[i][1]);
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(test_total_weights_each_row_by_its_count),
        WS_TEST_WITH_CONTEXT(test_total_with_an_untimed_or_unselected_row_has_no_time),
        WS_TEST_WITH_CONTEXT(test_saved_forms_give_the_same_rows),
        WS_TEST_WITH_CONTEXT(test_bad_files_name_their_line),
        WS_TEST_WITH_CONTEXT(test_a_parameter_named_count_is_not_a_weight),
        WS_TEST_WITH_CONTEXT(test_resume_needs_no_file),
        WS_TEST_WITH_CONTEXT(test_ab_reads_a_pipe_once),
        WS_TEST_WITH_CONTEXT(test_totals_of_different_files_are_not_ranked_together),
        WS_TEST_WITH_CONTEXT(test_conv_lists_match_the_published_networks),
        WS_TEST_WITH_CONTEXT(test_total_has_rows_in_which_a_setting_equals_its_default),
        WS_TEST_WITH_CONTEXT(test_transformer_list_matches_the_published_model),
        WS_TEST_WITH_CONTEXT(test_named_list_selects_its_case_unless_a_filter_names_another),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
