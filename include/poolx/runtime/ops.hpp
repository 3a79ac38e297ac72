// The ops of the run-time interface. Each does what the typed op of its name does.
#pragma once

#include <poolx/runtime/expression.hpp>
#include <poolx/window/window.hpp>

#include <optional>
#include <variant>

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {

using scalar = std::variant<double, std::int64_t, std::uint64_t>;

struct window {
    list size{};
    list stride{};
    list dilation{};
    /// `valid` takes the amounts that follow, if there are any; `same` and `same_lower` take none.
    detail::padding_mode padding = valid;
    list before{};
    list after{};
    bool ceil_mode = false;
    /// Unless it is empty, a footprint: whether each tap counts, in row-major order.
    std::vector<std::uint8_t> mask{};
    /// Instead of all that, the spatial extents of an adaptive pool's result. For max, min, sum, mean and winners.
    list bins{};
};

POOLX_DETAIL_ENTRY expression max_pool(const expression& x, const window& w);
POOLX_DETAIL_ENTRY expression min_pool(const expression& x, const window& w);
POOLX_DETAIL_ENTRY expression avg_pool(const expression& x, const window& w, const avg_options& options = {});
POOLX_DETAIL_ENTRY expression sum_pool(const expression& x, const window& w);

enum class reduction : std::uint8_t { max, mean, sum };
/// Over groups of `size` adjacent channels, or over all.
POOLX_DETAIL_ENTRY expression channel_pool(const expression& x, reduction how, std::optional<index_t> size = {});

POOLX_DETAIL_ENTRY expression nan_max_pool(const expression& x, const window& w);
POOLX_DETAIL_ENTRY expression nan_min_pool(const expression& x, const window& w);
POOLX_DETAIL_ENTRY expression nan_avg_pool(const expression& x, const window& w);
POOLX_DETAIL_ENTRY expression lp_pool(const expression& x, const window& w, double p);
POOLX_DETAIL_ENTRY expression var_pool(const expression& x, const window& w, const var_options& options = {});
POOLX_DETAIL_ENTRY expression std_pool(const expression& x, const window& w, const var_options& options = {});
POOLX_DETAIL_ENTRY expression mode_pool(const expression& x, const window& w, std::optional<scalar> ignore = {},
                                        ties winner = ties::smallest);
POOLX_DETAIL_ENTRY expression median_pool(const expression& x, const window& w);
POOLX_DETAIL_ENTRY expression quantile_pool(const expression& x, const window& w, double q,
                                            quantile_method method = quantile_method::nearest);

/// One list for all spatial axes, or one for each.
using weights = std::vector<std::vector<double>>;
POOLX_DETAIL_ENTRY expression weighted_avg_pool(const expression& x, const window& w, const weights& lists);
POOLX_DETAIL_ENTRY expression correlate(const expression& x, const window& w, const weights& lists);

/// The tap number of each window's maximum: `uint8` if that holds them all, and else `uint32`.
POOLX_DETAIL_ENTRY expression winners(const expression& x, const window& w);
/// Eager: fills y with the maxima and `taps`, of either type, with their winners, in one pass.
POOLX_DETAIL_ENTRY void max_pool_with_winners(const array& y, const array& taps, const expression& x, const window& w,
                                              const executor& on = {});
/// As `argmax_pool` gives them.
POOLX_DETAIL_ENTRY expression indices_of_winners(const list& x_shape, const expression& taps, const window& w);
/// The element of v, which has x's shape, at each winner.
POOLX_DETAIL_ENTRY expression at_winners(const expression& v, const expression& taps, const window& w);
POOLX_DETAIL_ENTRY expression max_pool_grad_from_winners(const list& x_shape, const expression& taps,
                                                         const expression& dy, const window& w);
POOLX_DETAIL_ENTRY expression max_pool_grad(const expression& x, const expression& dy, const window& w, all_ties rule);
POOLX_DETAIL_ENTRY expression max_unpool(const expression& y, const expression& indices, const list& x_shape,
                                         const window& w);
/// Whether each index names a tap of its window, as `max_unpool` needs it to.
POOLX_DETAIL_ENTRY expression indices_are_taps(const expression& indices, const list& x_shape, const window& w);
inline expression argmax_pool(const expression& x, const window& w) {
    return indices_of_winners(x.shape(), winners(x, w), w);
}

/// For a framework that places outputs by a scale rather than by the extents. Along an axis, output o lies at o times
/// its step, or for `nearest_exact` at o + 1/2 times that, or for `linear` half a cell before, unless corners align.
struct scaled_positions {
    std::vector<double> steps{};
    /// They are worked out in float.
    bool are_coarse = false;
};
POOLX_DETAIL_ENTRY expression resize(const expression& x, const list& extents, const resize_options& options = {},
                                     const scaled_positions& positions = {});
POOLX_DETAIL_ENTRY expression extend(const expression& x, const list& before, const list& after,
                                     std::variant<border, scalar> filling);
POOLX_DETAIL_ENTRY expression space_to_depth(const expression& x, const list& block,
                                             depth_order order = depth_order::dcr);
POOLX_DETAIL_ENTRY expression depth_to_space(const expression& x, const list& block,
                                             depth_order order = depth_order::dcr);
POOLX_DETAIL_ENTRY expression to_layout(const expression& x, layout arrangement);
/// The same axes in the same order, with the roles of another layout.
POOLX_DETAIL_ENTRY expression with_layout(const expression& x, layout arrangement);
POOLX_DETAIL_ENTRY expression concat_channels(const std::vector<expression>& parts);
POOLX_DETAIL_ENTRY expression broadcast(const expression& x, const list& shape);
/// b, which has one axis, along the channels of a tensor like x.
POOLX_DETAIL_ENTRY expression per_channel(const expression& b, const expression& x);
/// On the device of `beside`, or else on the CPU.
POOLX_DETAIL_ENTRY expression constant(scalar value, dtype type, const list& shape, layout arrangement,
                                       const expression* beside = nullptr);

enum class unary : std::uint8_t { negate, relu, abs, round, sqrt, exp, log, tanh, sigmoid, silu, logical_not };
enum class binary : std::uint8_t {
    add,
    subtract,
    multiply,
    divide,
    minimum,
    maximum,
    pow,
    equal,
    less,
    less_equal,
    logical_and,
    logical_or
};

/// An expression, or a scalar that stands for one.
class argument {
public:
    argument(const expression& e) : value(e) {}
    argument(scalar number) : value(number) {}
    template <class Number>
        requires std::is_arithmetic_v<Number>
    argument(Number number)
        : value(scalar(static_cast<
                       std::conditional_t<std::floating_point<Number>, double,
                                          std::conditional_t<std::is_signed_v<Number>, std::int64_t, std::uint64_t>>>(
              number))) {}

    std::variant<expression, scalar> value;
};

POOLX_DETAIL_ENTRY expression cast(const expression& x, dtype type);
POOLX_DETAIL_ENTRY expression map(unary function, const expression& x);
/// At least one is an expression.
POOLX_DETAIL_ENTRY expression map(binary function, const argument& a, const argument& b);
POOLX_DETAIL_ENTRY expression where(const expression& condition, const argument& a, const argument& b);

inline expression operator+(const argument& a, const argument& b) { return map(binary::add, a, b); }
inline expression operator-(const argument& a, const argument& b) { return map(binary::subtract, a, b); }
inline expression operator*(const argument& a, const argument& b) { return map(binary::multiply, a, b); }
inline expression operator/(const argument& a, const argument& b) { return map(binary::divide, a, b); }
inline expression operator-(const expression& x) { return map(unary::negate, x); }

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
