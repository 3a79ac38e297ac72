// The ops' options, which the run-time interface shares.
#pragma once

#include <poolx/tensor/dtype.hpp>
#include <poolx/tensor/shape.hpp>

namespace poolx {

struct avg_options {
    /// Also count positions in the padding, but never the overhang that ceil mode adds.
    bool count_padding = false;
    poolx::rounding rounding = poolx::rounding::nearest_even;
};

struct var_options {
    /// The divisor is the count less this.
    index_t ddof = 0;
};

/// Which of the most frequent values `mode_pool` gives: the smallest, or the first in row-major order.
enum class ties : std::uint8_t { smallest, first };

/// What stands for a quantile that lies between two values, as in numpy.quantile.
enum class quantile_method : std::uint8_t { nearest, lower, higher, linear };

/// Along an axis from I to O cells, output o reads:
enum class interpolation : std::uint8_t {
    /// floor(o I / O)
    nearest,
    /// floor((o + 1/2) I / O)
    nearest_exact,
    /// the two cells around (o + 1/2) I / O - 1/2
    linear
};

struct resize_options {
    interpolation method = interpolation::nearest;
    /// For `linear`: the first and the last cells of input and output coincide.
    bool align_corners = false;
};

/// What `extend` puts beyond the input. The names are those of numpy.pad; for the input a b c:
enum class border : std::uint8_t {
    /// a a | a b c | c c
    edge,
    /// c b | a b c | b a
    reflect,
    /// b a | a b c | c b
    symmetric,
    /// b c | a b c | a b
    wrap
};

/// Where cell q of a block of B goes for channel c of C: `dcr` at q * C + c, `crd` at c * B + q.
enum class depth_order : std::uint8_t { dcr, crd };

/// Every element that equals its window's maximum, or is closer than the tolerance, gets all of dy.
struct all_ties {
    double tolerance = 0;
};

} // namespace poolx
