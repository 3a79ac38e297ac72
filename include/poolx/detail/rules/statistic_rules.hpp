// The gradient rules of norms, of the window statistics, and of borders.
#pragma once

#include <poolx/expression/gradient_rule.hpp>
#include <poolx/ops/extend.hpp>
#include <poolx/ops/functions.hpp>
#include <poolx/ops/statistics.hpp>

namespace poolx {
namespace detail {

template <class X>
auto ones(const shape_of<X>& extents) {
    return detail::make_node(constant_op<value_of<X>, layout_of<X>, space_of<X>>{{extents}, 1});
}

template <bool Odd, class X>
auto raised_to(double exponent, const X& x, double scale = 1) {
    return poolx::map(power_fn<Odd>{{}, exponent, scale}, x);
}

} // namespace detail

template <class T, class L>
struct gradient_rule<detail::pool_op<detail::norm_reducer<T>, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& x) {
        return detail::make_node(detail::norm_grad_op<T, L>{{op.windows}, op.reducer.p}, x, detail::make_node(op, x),
                                 dy);
    }
};

/// By the plain formula: sign(x) |x|^(p - 1) times the spread of dy norm^(1 - p).
template <class T, class L>
struct gradient_rule<detail::norm_grad_op<T, L>> {
    template <std::size_t I>
    static auto backward(const auto& op, const auto& v, const auto& x, const auto& norms, const auto& dy) {
        const double p = op.p;
        if (!detail::is_finite(p)) detail::fail("grad", "lp_pool has no second order for an infinite p");
        if constexpr (I == 0) {
            return v * detail::raised_to<false>(p - 2, x, p - 1) *
                   detail::make_spread(op.windows, dy * detail::raised_to<false>(1 - p, norms), false);
        } else {
            const auto sums = detail::make_sum(op.windows, v * detail::raised_to<true>(p - 1, x));
            if constexpr (I == 1) {
                return sums * dy * detail::raised_to<false>(-p, norms, 1 - p);
            } else {
                return sums * detail::raised_to<false>(1 - p, norms);
            }
        }
    }
};

template <class T, class L>
struct gradient_rule<detail::pool_op<detail::custom_reducer<T, detail::nan_mean<T>>, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& x) {
        const auto counts = detail::make_sum(op.windows, poolx::map(detail::one_unless_nan_fn{}, x));
        return poolx::map(detail::unless_nan_fn{}, detail::make_spread(op.windows, dy / counts, false), x);
    }
};

/// The sum of 2 dy (x - mean) / (count - ddof) over the windows. Its two terms nearly cancel on data with a large
/// offset, so they are formed in double.
template <class T, class L>
struct gradient_rule<detail::pool_op<detail::custom_reducer<T, detail::variance<T>>, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& x) {
        using wide = typename detail::widened<T>::type;
        const auto values = detail::as<wide>(x);
        const auto freedom =
            detail::make_sum(op.windows, detail::ones<decltype(values)>(x.shape())) - op.reducer.user.ddof;
        const auto shares =
            2 * detail::as<wide>(dy) / poolx::where(poolx::less(0, freedom), freedom, detail::quiet_nan<wide>());
        return detail::as<T>(values * detail::make_spread(op.windows, shares, false) -
                             detail::make_spread(op.windows, shares * detail::make_mean(op.windows, values), false));
    }
};

template <class T, class L>
struct gradient_rule<detail::median_op<T, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& x) {
        detail::check_tap_type<std::uint32_t>("grad", op.windows.tap_count());
        return detail::make_route(
            op.windows, detail::make_node(detail::matching_tap_op<L>{{{op.windows}}}, detail::make_node(op, x), x), dy);
    }
};

template <class T, class L>
struct gradient_rule<detail::mode_op<T, L>> {
    static_assert(detail::never<T>, "poolx: mode_pool has no gradient rule");
    static no_gradient backward(const auto&... /*arguments*/) { return {}; }
};

template <class T, class L>
struct gradient_rule<detail::extend_op<T, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& /*x*/) {
        box<L::rank> unrepeated;
        for (std::size_t axis = 0; axis < L::rank; ++axis) {
            unrepeated.origin[axis] = op.borders.axes[axis].unrepeated().first;
            unrepeated.extents[axis] = op.borders.axes[axis].unrepeated().count;
        }
        return detail::make_node(detail::retract_op<T, L>{op.borders, unrepeated}, dy);
    }
};

template <class T, class L>
struct gradient_rule<detail::retract_op<T, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& /*x*/) {
        return detail::make_node(detail::extend_op<T, L>{op.borders}, dy);
    }
};

} // namespace poolx
