#include "cases/kernels/transfer/schedule.h"

#include "cases/kernels/common/ceil_div.h"

#include <math.h>

constexpr int64_t PANEL_MULTIPLE = 128;
constexpr int64_t ALIGNMENT_BYTES = 256;

// The partition of a stored matrix along one of its dimensions.
typedef struct {
    int64_t size, panel_size, index;
} panel_range;

static size_t get_panel_extent(panel_range range) {
    int64_t remaining = range.size - range.index * range.panel_size;
    return (size_t)(remaining < range.panel_size ? remaining : range.panel_size);
}

static int count_panels(const ws_panel_grid *grid, int buffer) {
    int count =
        (buffer == WS_PANEL_B ? 1 : grid->panels_m) * (buffer == WS_PANEL_A ? 1 : grid->panels_n);
    return buffer < WS_PANEL_MATRICES && count > 1 ? count : 1;
}

// Returns the part of `buffer` that belongs to tile (index_m, index_n).
static ws_copy_region get_region(const ws_transfer_config *config, int buffer, int index_m,
                                 int index_n) {
    const ws_panel_grid *grid = &config->grid;
    const ws_panel_problem *problem = &grid->problem;
    size_t bytes = config->bytes[buffer];
    if (count_panels(grid, buffer) == 1)
        return (ws_copy_region){buffer, 0, bytes, 0, bytes, bytes, 1};
    panel_range m = {problem->m, grid->panel_m, index_m}, n = {problem->n, grid->panel_n, index_n},
                k = {problem->k, problem->k, 0}, rows = m, columns = n;
    if (buffer == WS_PANEL_A)
        rows = problem->is_a_transposed ? k : m, columns = problem->is_a_transposed ? m : k;
    else if (buffer == WS_PANEL_B)
        rows = problem->is_b_transposed ? n : k, columns = problem->is_b_transposed ? k : n;
    size_t element_bytes = buffer == WS_PANEL_C ? sizeof(float) : problem->element_bytes;
    int64_t panel_index =
        rows.index * ws_ceil_div(columns.size, columns.panel_size) + columns.index;
    int64_t first_element =
        rows.index * rows.panel_size * columns.size + columns.index * columns.panel_size;
    ws_copy_region region = {
        .buffer = buffer,
        .host_offset = element_bytes * (size_t)first_element,
        .host_pitch = element_bytes * (size_t)columns.size,
        .device_offset = (size_t)(panel_index * ws_round_up((int64_t)bytes, ALIGNMENT_BYTES)),
        .device_pitch = element_bytes * (size_t)columns.panel_size,
        .row_bytes = element_bytes * get_panel_extent(columns),
        .row_count = get_panel_extent(rows)};
    if (columns.panel_size == columns.size) { // contiguous, so one row
        region.host_pitch = region.device_pitch = region.row_bytes *= region.row_count;
        region.row_count = 1;
    }
    return region;
}

static void add_copy(ws_transfer_schedule *schedule, ws_step_kind kind, ws_copy_region region) {
    if (region.row_bytes)
        schedule->steps[schedule->step_count++] = (ws_transfer_step){kind, region, {}};
}

static void add_tile(const ws_transfer_config *config, ws_transfer_schedule *schedule, int index_m,
                     int index_n) {
    ws_transfer_step *step = &schedule->steps[schedule->step_count++];
    step->kind = WS_STEP_COMPUTE;
    schedule->tile_count++;
    for (int buffer = 0; buffer < WS_MAX_TRANSFER_BUFFERS; buffer++) {
        ws_copy_region region = get_region(config, buffer, index_m, index_n);
        if (buffer < WS_PANEL_MATRICES)
            step->device_offsets[buffer] = region.device_offset;
        if (config->output_mask >> buffer & 1)
            add_copy(schedule, WS_STEP_DOWNLOAD, region);
    }
}

// Uploads about as many bytes of A as of B, which maximizes the part of C that can be computed.
static void add_panels(const ws_transfer_config *config, ws_transfer_schedule *schedule) {
    int panels_m = count_panels(&config->grid, WS_PANEL_A),
        panels_n = count_panels(&config->grid, WS_PANEL_B);
    add_tile(config, schedule, 0, 0);
    for (int count_m = 1, count_n = 1; count_m < panels_m || count_n < panels_n;) {
        bool has_fewer_a_bytes = (double)count_m * (double)config->bytes[WS_PANEL_A] <=
                                 (double)count_n * (double)config->bytes[WS_PANEL_B];
        if (count_m < panels_m && (count_n == panels_n || has_fewer_a_bytes)) {
            add_copy(schedule, WS_STEP_UPLOAD, get_region(config, WS_PANEL_A, count_m, 0));
            for (int index_n = 0; index_n < count_n; index_n++)
                add_tile(config, schedule, count_m, index_n);
            count_m++;
        } else {
            add_copy(schedule, WS_STEP_UPLOAD, get_region(config, WS_PANEL_B, 0, count_n));
            for (int index_m = 0; index_m < count_m; index_m++)
                add_tile(config, schedule, index_m, count_n);
            count_n++;
        }
    }
}

void ws_make_transfer_schedule(const ws_transfer_config *config, ws_transfer_schedule *schedule) {
    *schedule = (ws_transfer_schedule){};
    for (int buffer = 0; buffer < WS_MAX_TRANSFER_BUFFERS; buffer++)
        if (!(config->output_mask >> buffer & 1))
            add_copy(schedule, WS_STEP_UPLOAD, get_region(config, buffer, 0, 0));
    add_panels(config, schedule);

    size_t copied_bytes[WS_MAX_TRANSFER_BUFFERS] = {};
    for (const ws_transfer_step *step = schedule->steps;
         step < schedule->steps + schedule->step_count; step++)
        copied_bytes[step->region.buffer] += step->region.row_bytes * step->region.row_count;
    for (int buffer = 0; buffer < WS_PANEL_MATRICES; buffer++) {
        int64_t panel_count = count_panels(&config->grid, buffer);
        size_t bytes =
            (size_t)(panel_count * ws_round_up((int64_t)config->bytes[buffer], ALIGNMENT_BYTES));
        schedule->padded_bytes[buffer] =
            panel_count > 1 && bytes > copied_bytes[buffer] ? bytes : 0;
    }
}

// ---- Selection of the grid ----

static int64_t get_panel_size(int64_t size, int panel_count) {
    int64_t panel_size = ws_round_up(ws_ceil_div(size, panel_count), PANEL_MULTIPLE);
    return panel_size < size ? panel_size : size;
}

ws_panel_grid ws_make_panel_grid(ws_panel_problem problem, int panels_m, int panels_n) {
    int64_t panel_m = get_panel_size(problem.m, problem.is_a_sparse ? 1 : panels_m),
            panel_n = get_panel_size(problem.n, panels_n);
    return (ws_panel_grid){problem, panel_m, panel_n, ws_ceil_div_int(problem.m, panel_m),
                           ws_ceil_div_int(problem.n, panel_n)};
}

// The unit of time is the transfer of one byte. These ratios are those of an H100 on PCIe 5.0,
// where 1 us is 50,000 bytes; the best grid changes little with them.
constexpr double COPY_LATENCY = 2e5;
constexpr double ROW_LATENCY = 100;
constexpr double TILE_LATENCY = 7.5e5;
constexpr double FLOPS_PER_BYTE = 4500;
constexpr double OPERAND_ELEMENTS_PER_BYTE = 14;
// The largest pitch of cudaMemcpy2D.
constexpr size_t MAX_PITCH = INT32_MAX;

// Simulates the schedule on the two directions of the link and the GPU.
static double estimate_time(ws_panel_grid grid) {
    const ws_panel_problem *problem = &grid.problem;
    double density = problem->is_a_sparse ? problem->a_density : 1;
    double m = (double)grid.panel_m, n = (double)grid.panel_n, k = (double)problem->k;
    double element_bytes = (double)problem->element_bytes;
    ws_transfer_config config = {.output_mask = 1 << WS_PANEL_C,
                                 .bytes = {(size_t)(density * m * k * element_bytes),
                                           (size_t)(k * n * element_bytes),
                                           (size_t)(m * n * sizeof(float))},
                                 .grid = grid};
    ws_transfer_schedule schedule;
    ws_make_transfer_schedule(&config, &schedule);
    double tile_time = TILE_LATENCY + 2 * density * m * n * k / FLOPS_PER_BYTE +
                       (density * m + n) * k / OPERAND_ELEMENTS_PER_BYTE;
    double upload_end = 0, compute_end = 0, download_end = 0;
    for (int i = 0; i < schedule.step_count; i++) {
        ws_copy_region region = schedule.steps[i].region;
        if (region.row_count > 1 && region.host_pitch > MAX_PITCH)
            return INFINITY;
        double copy_time =
            COPY_LATENCY + (double)region.row_count * ((double)region.row_bytes + ROW_LATENCY);
        if (schedule.steps[i].kind == WS_STEP_UPLOAD)
            upload_end += copy_time;
        else if (schedule.steps[i].kind == WS_STEP_COMPUTE)
            compute_end = fmax(compute_end, upload_end) + tile_time;
        else
            download_end = fmax(download_end, compute_end) + copy_time;
    }
    return download_end;
}

ws_panel_grid ws_select_panel_grid(ws_panel_problem problem) {
    // A grid with more tiles or narrower rows must be this much faster.
    constexpr double MIN_SPEEDUP = 1.018;
    ws_panel_grid best = ws_make_panel_grid(problem, 1, 1);
    double best_time = estimate_time(best);
    for (int panels_n = 1; panels_n <= WS_MAX_TRANSFER_TILES; panels_n *= 2)
        for (int panels_m = 1; panels_m * panels_n <= WS_MAX_TRANSFER_TILES; panels_m *= 2) {
            ws_panel_grid grid = ws_make_panel_grid(problem, panels_m, panels_n);
            double time = estimate_time(grid);
            if (time * MIN_SPEEDUP < best_time)
                best = grid, best_time = time;
        }
    return best;
}

ws_panel_grid ws_select_batch_grid(int64_t m, int64_t n, int64_t k, size_t shared_bytes) {
    // The copies of a tile must outlast its fixed costs: launches, and preprocessing B.
    constexpr double MIN_TILE_BYTES = 4 << 20;
    constexpr double MAX_TILES = 8;
    double item_bytes = (double)(n + k) * sizeof(float);
    double tile_count = (double)m * item_bytes / fmax(MIN_TILE_BYTES, (double)shared_bytes);
    int64_t panel_m = ws_ceil_div(m, (int64_t)1 << ilogb(fmin(fmax(tile_count, 1), MAX_TILES)));
    ws_panel_problem problem = {m, n, k, .element_bytes = sizeof(float)};
    return (ws_panel_grid){problem, panel_m, n, ws_ceil_div_int(m, panel_m), 1};
}
