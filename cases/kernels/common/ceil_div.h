// Integer division that rounds up.
#ifndef CASES_KERNELS_COMMON_CEIL_DIV_H
#define CASES_KERNELS_COMMON_CEIL_DIV_H

#include "cases/kernels/common/base.h"

WS_HOST_DEVICE int64_t ws_ceil_div(int64_t dividend, int64_t divisor) {
    return (dividend + divisor - 1) / divisor;
}

// ws_ceil_div for a quotient that fits in an int.
WS_HOST_DEVICE int ws_ceil_div_int(int64_t dividend, int64_t divisor) {
    return (int)ws_ceil_div(dividend, divisor);
}

WS_HOST_DEVICE int64_t ws_round_up(int64_t value, int64_t multiple) {
    return ws_ceil_div(value, multiple) * multiple;
}

#endif
