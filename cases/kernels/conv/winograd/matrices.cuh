// The transform matrices of Winograd's minimal filtering, derived at compile time from the
// interpolation points.
//
// If the product of the polynomials g and h has WS_WINOGRAD_TILE_SIZE coefficients, it equals the
// sum over as many points p of g(p) h(p) L_p, where L_p is the Lagrange basis polynomial. A
// correlation is the transpose of that product:
//
//   y[j] = sum over r of d[j + r] g[r] = sum over p of p^j (L_p . d) g(p)
//
// The value of a polynomial at infinity is its leading coefficient.
#ifndef CASES_KERNELS_CONV_WINOGRAD_MATRICES_CUH
#define CASES_KERNELS_CONV_WINOGRAD_MATRICES_CUH

#include "cases/kernels/common/ptx_sm90.cuh"

#define WS_CONSTEXPR static constexpr __host__ __device__

// The points are the pairs p, -p, followed by 0 and infinity. These dyadic fractions make the
// operand matrices exact in FP32. They amplify rounding errors 4.8 times in two dimensions, within
// 1% of the optimum; the usual points 1 and 2 amplify them 10.8 times.
constexpr int WS_WINOGRAD_TILE_SIZE = 6, WS_WINOGRAD_PAIRED_POINTS = 4;

WS_CONSTEXPR double ws_get_interpolation_point(int index) {
    double points[WS_WINOGRAD_TILE_SIZE - 1] = {0.625, -0.625, 1.5, -1.5, 0};
    return points[index];
}

// One row per point. The second row of a pair is the first with its odd terms negated.
template <int TERMS>
struct ws_transform_matrix {
    double values[WS_WINOGRAD_TILE_SIZE][TERMS];
};

template <int TERMS>
WS_CONSTEXPR ws_transform_matrix<TERMS> ws_make_vandermonde_matrix() {
    ws_transform_matrix<TERMS> matrix = {};
    for (int p = 0; p < WS_WINOGRAD_TILE_SIZE - 1; p++)
        for (int j = 0; j < TERMS; j++)
            matrix.values[p][j] = j ? matrix.values[p][j - 1] * ws_get_interpolation_point(p) : 1;
    matrix.values[WS_WINOGRAD_TILE_SIZE - 1][TERMS - 1] = 1;
    return matrix;
}

// Unnormalized Lagrange polynomials: the product of z - q over the other finite points q.
WS_CONSTEXPR ws_transform_matrix<WS_WINOGRAD_TILE_SIZE> ws_make_lagrange_matrix() {
    ws_transform_matrix<WS_WINOGRAD_TILE_SIZE> matrix = {};
    for (int p = 0; p < WS_WINOGRAD_TILE_SIZE; p++) {
        double *row = matrix.values[p];
        row[0] = 1;
        for (int q = 0; q < WS_WINOGRAD_TILE_SIZE - 1; q++)
            for (int j = WS_WINOGRAD_TILE_SIZE - 1; j >= 0 && q != p; j--)
                row[j] = (j ? row[j - 1] : 0) - row[j] * ws_get_interpolation_point(q);
    }
    return matrix;
}

// Divides each row by a power of two, so that its L1 norm is at most 1.
template <int TERMS>
WS_CONSTEXPR ws_transform_matrix<TERMS> ws_normalize_rows(ws_transform_matrix<TERMS> matrix) {
    for (auto &row : matrix.values) {
        double gain = 0;
        for (double term : row)
            gain += term < 0 ? -term : term;
        int divisor = 1;
        while (divisor < gain)
            divisor *= 2;
        for (double &term : row)
            term /= divisor;
    }
    return matrix;
}

// The transform of the first operand if TERMS is WS_WINOGRAD_TILE_SIZE, and otherwise of the
// second.
template <int TERMS>
WS_CONSTEXPR ws_transform_matrix<TERMS> ws_make_operand_transform() {
    if constexpr (TERMS == WS_WINOGRAD_TILE_SIZE)
        return ws_normalize_rows(ws_make_lagrange_matrix());
    else
        return ws_normalize_rows(ws_make_vandermonde_matrix<TERMS>());
}

// The Vandermonde matrix, divided by the normalization factors of the operand transforms.
template <int TERMS>
WS_CONSTEXPR ws_transform_matrix<TERMS> ws_make_output_transform() {
    auto matrix = ws_make_vandermonde_matrix<TERMS>();
    auto powers = ws_make_vandermonde_matrix<WS_WINOGRAD_TILE_SIZE>(),
         first = ws_make_operand_transform<WS_WINOGRAD_TILE_SIZE>();
    auto second = ws_make_operand_transform<WS_WINOGRAD_TILE_SIZE + 1 - TERMS>();
    for (int p = 0; p < WS_WINOGRAD_TILE_SIZE; p++) {
        double lagrange_value = 0;
        for (int j = 0; j < WS_WINOGRAD_TILE_SIZE; j++)
            lagrange_value += first.values[p][j] * powers.values[p][j];
        for (double &term : matrix.values[p])
            term /=
                lagrange_value *
                second.values[p][p < WS_WINOGRAD_TILE_SIZE - 1 ? 0 : WS_WINOGRAD_TILE_SIZE - TERMS];
    }
    return matrix;
}

// IEEE semantics keep the compiler from eliminating x * 0 or x + 0, but it does eliminate x + -0.
constexpr float WS_ADDITIVE_IDENTITY = -0.0F;

WS_DEVICE void ws_fma_if_nonzero(float &sum, double coefficient, float value) {
    if (coefficient != 0)
        sum = fmaf((float)coefficient, value, sum);
}

template <int TERMS>
WS_DEVICE void ws_apply_operand_transform(const float (&values)[TERMS],
                                          float (&points)[WS_WINOGRAD_TILE_SIZE]) {
    constexpr auto MATRIX = ws_make_operand_transform<TERMS>();
#pragma unroll
    for (int p = 0; p < WS_WINOGRAD_TILE_SIZE; p += p < WS_WINOGRAD_PAIRED_POINTS ? 2 : 1) {
        // The sums of the even and of the odd terms.
        float sums[2] = {WS_ADDITIVE_IDENTITY, WS_ADDITIVE_IDENTITY};
#pragma unroll
        for (int j = 0; j < TERMS; j++)
            ws_fma_if_nonzero(sums[j % 2], MATRIX.values[p][j], values[j]);
        points[p] = sums[0] + sums[1];
        if (p < WS_WINOGRAD_PAIRED_POINTS)
            points[p + 1] = sums[0] - sums[1];
    }
}

template <int TERMS>
WS_DEVICE void ws_apply_output_transform(const float (&points)[WS_WINOGRAD_TILE_SIZE],
                                         float (&values)[TERMS]) {
    constexpr auto MATRIX = ws_make_output_transform<TERMS>();
#pragma unroll
    for (int j = 0; j < TERMS; j++) {
        values[j] = WS_ADDITIVE_IDENTITY;
#pragma unroll
        for (int p = 0; p < WS_WINOGRAD_TILE_SIZE; p += p < WS_WINOGRAD_PAIRED_POINTS ? 2 : 1) {
            float partner = p >= WS_WINOGRAD_PAIRED_POINTS ? WS_ADDITIVE_IDENTITY
                            : j % 2                        ? -points[p + 1]
                                                           : points[p + 1];
            ws_fma_if_nonzero(values[j], MATRIX.values[p][j], points[p] + partner);
        }
    }
}

// For each point, the largest squared weight that it has in any output.
template <int TERMS>
WS_CONSTEXPR ws_transform_matrix<1> ws_make_error_weights() {
    auto matrix = ws_make_output_transform<TERMS>();
    ws_transform_matrix<1> weights = {};
    for (int p = 0; p < WS_WINOGRAD_TILE_SIZE; p++)
        for (double term : matrix.values[p])
            weights.values[p][0] =
                term * term > weights.values[p][0] ? term * term : weights.values[p][0];
    return weights;
}

template <int TERMS>
WS_CONSTEXPR float ws_sum_error_weights() {
    auto weights = ws_make_error_weights<TERMS>();
    double sum = 0;
    for (const auto &weight : weights.values)
        sum += weight[0];
    return (float)sum;
}

#endif
