// The dot product of two vectors of n elements.
#ifndef CASES_DOT_H
#define CASES_DOT_H

#include "warpstat.h"

enum { DOT_N };                    // parameters
enum { DOT_X, DOT_Y, DOT_RESULT }; // buffers

#define DOT_FLOPS(n) (2.0 * (double)(n))

WS_EXTERN const ws_oracle ws_dot_oracle;

#endif
