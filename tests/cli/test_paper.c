// `plot`, `export --format latex|markdown` and the citation: what goes into a paper.
#include "tests/support/program.h"

#define TUNED "'dot/*/tuned/kernel' "
#define CUBLAS "'dot/*/cublas/kernel' "

static ws_test_context *write_dot_run(void **state) {
    return ws_write_test_run(state, (ws_synthetic_options){.filter = "dot", .round_count = 5});
}

static const char *plot_svg(ws_test_context *context, const char *arguments) {
    assert_exit_status(ws_run_shell(context, "warpstat plot . %s --out new/a.svg", arguments), 0);
    return ws_read_test_file(context, "new/a.svg");
}

static void test_plot_has_exactly_the_chosen_series(void **state) {
    ws_test_context *context = write_dot_run(state);
    const char *svg = plot_svg(context, TUNED);
    assert_contains(svg, ">tuned<");
    assert_contains(svg, "width=\"317\"");
    static const char *const absent[] = {"cublas", "ceiling", "roundtrip", "cpu"};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(absent); i++)
        assert_not_contains(svg, absent[i]);
    svg = plot_svg(context, TUNED CUBLAS "--y throughput --width 7");
    assert_contains(svg, ">cublas<");
    assert_contains(svg, "width=\"672\"");
    assert_contains(svg, ">billion elements/s<");
    svg = plot_svg(context, TUNED CUBLAS "--y speedup --list");
    assert_contains(svg, "Speed-up over cublas");
    assert_contains(svg, ">n=20000000<");
    assert_string_equal(ws_run_shell(context, "ls new").stdout_text, "a.svg\n");
}

static void test_pdf_has_embedded_fonts_and_legible_text(void **state) {
    ws_skip_unless(*state, "command -v pdffonts");
    ws_test_context *context = write_dot_run(state);
    ws_shell_result result = ws_run_shell(
        context, "warpstat plot . " TUNED "--out a.pdf && pdfinfo a.pdf && pdffonts a.pdf && "
                 "pdftotext -bbox a.pdf - | grep '>H100<'");
    assert_exit_status(result, 0);
    assert_contains(result.stdout_text, " 237 x "); // points
    assert_contains(result.stdout_text, " yes yes yes ");
    assert_not_contains(result.stdout_text, " no  ");
    // The note has the smallest font. A word's box is 1.16 times the font's size.
    const char *top = strstr(result.stdout_text, "yMin=\""),
               *bottom = strstr(result.stdout_text, "yMax=\"");
    assert_true(top && bottom && strtod(bottom + 6, nullptr) - strtod(top + 6, nullptr) > 7 * 1.16);
}

static void test_bad_plot_requests_keep_the_old_file(void **state) {
    static const char *const cases[][2] = {{"--out a.jpg", "the extension .png, .svg or .pdf"},
                                           {"", "plot needs --out"},
                                           {"absent --out a.png", "no measurement in this run"},
                                           {"--y energy --out a.png", "scope sustained"},
                                           {"--y size --out a.png", "expected time, throughput"},
                                           {"--width nan --out a.png", "from 2.5 to 20"}};
    ws_test_context *context = write_dot_run(state);
    ws_write_test_file(context, "a.png", "old", 3);
    for (size_t i = 0; i < WS_ARRAY_LENGTH(cases); i++) {
        ws_shell_result result = ws_run_shell(context, "warpstat plot . %s", cases[i][0]);
        assert_exit_status(result, 2);
        assert_contains(result.stderr_text, cases[i][1]);
    }
    assert_string_equal(ws_read_test_file(context, "a.png"), "old");
}

static void test_markdown_has_the_selected_rows(void **state) {
    ws_shell_result result = ws_run_shell(
        write_dot_run(state), "warpstat export . 'dot/n=20000000/*/kernel' --format markdown");
    assert_exit_status(result, 0);
    assert_contains(result.stdout_text, "A speed-up is the time of cublas divided by");
    assert_contains(result.stdout_text, "| Implementation | Time per call | Speed-up | Error |");
    assert_int_equal(ws_count_occurrences(result.stdout_text, "| tuned |"), 1);
    assert_not_contains(result.stdout_text, "roundtrip");
}

// The table needs several floats, and the names would break LaTeX or run a command in it.
static void test_latex_and_bibtex_compile_with_any_name(void **state) {
    static const char table[] = "name,round,time_us,library\n"
                                "a/[n]=1/\\input{x}/kernel,1,1,l_%$ 1{\n"
                                "a/[n]=1/[b]&#%$^~_<|>/kernel,1,2,\n"
                                "a/[n]=1/*é中😀þ`--/kernel,1,3,\n";
    static const char document[] = "\\documentclass{article}\\usepackage{booktabs}\n"
                                   "\\begin{document}\\input{table}\\nocite{*}\n"
                                   "\\bibliographystyle{plain}\\bibliography{a/citation}\n"
                                   "\\end{document}\n";
    ws_test_context *context = *state;
    ws_skip_unless(context, "kpsewhich booktabs.sty && command -v pdftotext");
    ws_write_test_file(context, "times.csv", table, strlen(table));
    ws_write_test_file(context, "paper.tex", document, strlen(document));
    ws_shell_result result = ws_run_shell(
        context, "export TEXMFVAR=$PWD/fonts; seq -f 'a/n=%%g/c/kernel,1,4,' 20 >> times.csv && "
                 "warpstat import times.csv --no-plots --out a >&2 && "
                 "warpstat export a --format latex > table.tex && "
                 "pdflatex -halt-on-error -interaction=nonstopmode paper >&2 && bibtex paper && "
                 "pdflatex -halt-on-error -interaction=nonstopmode paper >&2 && "
                 "pdftotext paper.pdf -");
    assert_exit_status(result, 0);
    assert_not_contains(result.stdout_text, "Warning");
    assert_contains(result.stdout_text, "\\input{x}");
    assert_contains(result.stdout_text, "U+4E2D");
    assert_contains(result.stdout_text, "Continued");
    assert_contains(result.stdout_text, "The warpstat project");
    assert_not_contains(ws_read_test_file(context, "paper.log"), "Overfull \\vbox");
}

static void add_build_options(json_t *manifest) {
    json_object_set_new(manifest, "libraries", json_pack("{ss}", "OpenBLAS", "0.3.21 NO_LAPACKE"));
}

static void test_citation_has_both_errors_and_no_build_options(void **state) {
    ws_test_context *context = ws_write_test_run(
        state, (ws_synthetic_options){
                   .filter = "dot", .round_count = 5, .edit_manifest = add_build_options});
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){.no_plots = true}), 0);
    const char *report = ws_read_test_file(context, "report.md");
    assert_contains(report, " tuned had a relative L2 error of ");
    assert_contains(report, " cublas had a relative L2 error of ");
    assert_contains(ws_read_test_file(context, "citation.bib"), "OpenBLAS 0.3.21, ");
}

static void set_relu_inputs(json_t *manifest) {
    json_object_set_new(manifest, "inputs", json_string("relu"));
}

static void test_tables_charts_and_passages_name_the_inputs(void **state) {
    ws_test_context *context = ws_write_test_run(
        state, (ws_synthetic_options){
                   .filter = "dot", .round_count = 5, .edit_manifest = set_relu_inputs});
    assert_contains(plot_svg(context, TUNED), "relu inputs");
    assert_contains(ws_run_shell(context, "warpstat export . --format latex").stdout_text,
                    ", with relu inputs.");
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){.no_plots = true}), 0);
    const char *report = ws_read_test_file(context, "report.md");
    assert_contains(report, " · relu inputs · ");
    assert_contains(report, "in scope kernel, with relu inputs.");
}

// Imports 13 implementations of the case `a`, each at one size.
static void import_many_series(ws_test_context *context) {
    assert_exit_status(
        ws_run_shell(
            context,
            "{ echo name,round,time_us; seq -f 'a/n=1/c%%g/kernel,1,4' 13; } > times.csv && "
            "warpstat import times.csv --no-plots --out a"),
        0);
}

static void test_too_many_series_get_a_filter_that_works(void **state) {
    ws_test_context *context = *state;
    import_many_series(context);
    ws_shell_result result = ws_run_shell(context, "warpstat plot a --out a.svg");
    assert_exit_status(result, 2);
    assert_contains(result.stderr_text, "13 implementations");
    assert_contains(result.stderr_text, "'a/*/c1/kernel'");
    assert_exit_status(ws_run_shell(context, "warpstat plot a 'a/*/c1/kernel' --out a.svg"), 0);
}

static void test_speedups_of_references_are_drawn_only_if_selected(void **state) {
    ws_test_context *context = write_dot_run(state);
    assert_not_contains(plot_svg(context, "--y speedup --list"), ">cpu<");
    assert_contains(plot_svg(context, "dot --y speedup --list"), ">cpu<");
}

static void test_scope_narrows_the_headline_rows(void **state) {
    ws_test_context *context = ws_write_test_run(state, (ws_synthetic_options){.round_count = 2});
    const char *svg = plot_svg(context, "--y speedup --scope kernel");
    assert_contains(svg, ">dot, n=20000000<");
    assert_not_contains(svg, "n=1024");
    assert_not_contains(svg, "roundtrip");
    static const char *const formats[] = {"markdown", "google-benchmark"};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(formats); i++) {
        const char *text =
            ws_run_shell(context, "warpstat export . --scope batch --format %s", formats[i])
                .stdout_text;
        assert_contains(text, "batch");
        assert_not_contains(text, "roundtrip");
    }
    assert_exit_status(ws_run_shell(context, "warpstat plot . --scope streams --out a.svg"), 2);
}

static void test_a_wide_latex_table_spans_both_columns(void **state) {
    ws_test_context *context = write_dot_run(state);
    assert_contains(ws_run_shell(context, "warpstat export . dot --format latex").stdout_text,
                    "\\begin{table*}");
    assert_contains(
        ws_run_shell(context, "warpstat export . 'dot/n=20000000/*/kernel' --format latex")
            .stdout_text,
        "\\begin{table}");
}

static void fail_tuned_kernel(json_t *line) {
    if (ws_matches_line_name(line, "*/tuned/kernel"))
        json_object_set_new(line, "status", json_string("failed"));
}

static void test_a_reference_without_a_comparison_is_not_called_baseline(void **state) {
    ws_test_context *context =
        ws_write_test_run(state, (ws_synthetic_options){.filter = "dot/n=20000000/*",
                                                        .round_count = 2,
                                                        .edit_check = fail_tuned_kernel});
    const char *table =
        ws_run_shell(context, "warpstat export . '*/kernel' '*/batch' --format markdown")
            .stdout_text;
    assert_int_equal(ws_count_occurrences(table, "| cublas |"), 2);
    assert_int_equal(ws_count_occurrences(table, "| baseline |"), 1);
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(test_plot_has_exactly_the_chosen_series),
        WS_TEST_WITH_CONTEXT(test_pdf_has_embedded_fonts_and_legible_text),
        WS_TEST_WITH_CONTEXT(test_bad_plot_requests_keep_the_old_file),
        WS_TEST_WITH_CONTEXT(test_markdown_has_the_selected_rows),
        WS_TEST_WITH_CONTEXT(test_latex_and_bibtex_compile_with_any_name),
        WS_TEST_WITH_CONTEXT(test_citation_has_both_errors_and_no_build_options),
        WS_TEST_WITH_CONTEXT(test_tables_charts_and_passages_name_the_inputs),
        WS_TEST_WITH_CONTEXT(test_too_many_series_get_a_filter_that_works),
        WS_TEST_WITH_CONTEXT(test_speedups_of_references_are_drawn_only_if_selected),
        WS_TEST_WITH_CONTEXT(test_scope_narrows_the_headline_rows),
        WS_TEST_WITH_CONTEXT(test_a_wide_latex_table_spans_both_columns),
        WS_TEST_WITH_CONTEXT(test_a_reference_without_a_comparison_is_not_called_baseline),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
