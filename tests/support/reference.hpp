// Every op, written the naive way. It shares no code with the library.
//
// An array's axes are always N, C, spatial..., in row-major order. Use `double` for floating-point
// values and `reference::integer` for integers, so that nothing here rounds early or overflows.
#pragma once

#include "reference/gradients.hpp"
#include "reference/maps.hpp"
#include "reference/pooling.hpp"
#include "reference/resize.hpp"
#include "reference/statistics.hpp"
