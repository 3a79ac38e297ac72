// Norms, variances, ranks and weighted windows.
#include "typed.hpp"

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {
namespace {

using std::int16_t, std::int32_t, std::int64_t, std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

/// f(x, window) in float or double.
template <class F>
expression on_reals(const char* op, const expression& x, const window& w, const F& f) {
    require_floating(op, x);
    return through<float, double>(x, [&, box = box_of(op, x, w)](const auto& values) { return f(values, box); });
}

template <class Shape, class F>
expression on_ranked_type(const expression& x, const Shape& shape, const F& f) {
    const auto run = [&](const auto& values) { return f(values, shape); };
    if constexpr (is_for_gpu) {
        return through<uint8_t, uint16_t, uint64_t, int64_t, float, double>(x, run);
    } else {
        return through<uint8_t, uint16_t, int16_t, uint32_t, int32_t, uint64_t, int64_t, float, double>(x, run);
    }
}

/// f(x, window or footprint) in a type in which x is ranked.
template <class F>
expression on_ranks(const char* op, const expression& x, const window& w, const F& f) {
    return w.mask.empty() ? on_ranked_type(x, box_of(op, x, w), f) : on_ranked_type(x, footprint_of(op, x, w), f);
}

template <bool Mean>
expression weighted(const char* op, const expression& x, const window& w, const weights& lists) {
    require_floating(op, x);
    const axes named(x);
    if (lists.size() != 1 && lists.size() != named.spatial_rank)
        fail(op, "give one list of weights, or one for each spatial axis");
    const typed_geometry windows = windows_of(op, x, w);
    return through<float, double>(x, [&]<class X>(const X& values) {
        std::vector<double> table;
        const std::vector<double> one{1};
        for (std::size_t axis = 0; axis < typed_rank; ++axis) {
            const std::size_t place = typed_axes(x).place_of(axis);
            const std::size_t s = place - named.first_spatial();
            detail::append_weights<Mean, detail::value_of<X>>(
                op, table, windows[axis], place < named.first_spatial() ? one : lists[s % lists.size()],
                {s, named.spatial_rank});
        }
        return detail::weighted_by<Mean>(windows, std::move(table), values);
    });
}

} // namespace

template <>
expression nan_avg_pool<space>(const expression& x, const window& w) {
    static_cast<void>(geometry_of("nan_avg_pool", x, w));
    if (!is_floating(x.type())) return avg_pool(x, w);
    return on_reals("nan_avg_pool", x, w,
                    [](const auto& values, const auto& box) { return poolx::nan_avg_pool(values, box); });
}

template <>
expression lp_pool<space>(const expression& x, const window& w, double p) {
    return on_reals("lp_pool", x, w,
                    [p](const auto& values, const auto& box) { return poolx::lp_pool(values, box, p); });
}

template <>
expression var_pool<space>(const expression& x, const window& w, const var_options& options) {
    return on_reals("var_pool", x, w,
                    [&](const auto& values, const auto& box) { return poolx::var_pool(values, box, options); });
}

template <>
expression std_pool<space>(const expression& x, const window& w, const var_options& options) {
    return on_reals("std_pool", x, w,
                    [&](const auto& values, const auto& box) { return poolx::std_pool(values, box, options); });
}

template <>
expression mode_pool<space>(const expression& x, const window& w, std::optional<scalar> ignore, ties winner) {
    return on_ranks("mode_pool", x, w, [&]<class X>(const X& values, const auto& shape) {
        using T = detail::value_of<X>;
        mode_options<T> options{.ties = winner};
        if (ignore) {
            static_cast<void>(element_bits("mode_pool", *ignore, x.type()));
            options.ignore = element_as<T>("mode_pool", *ignore, std::floating_point<T> ? x.type() : dtype_of<T>);
        }
        return poolx::mode_pool(values, shape, options);
    });
}

template <>
expression quantile_pool<space>(const expression& x, const window& w, double q, quantile_method method) {
    if (method == quantile_method::linear) require_floating("quantile_pool", x);
    return on_ranks("quantile_pool", x, w, [&](const auto& values, const auto& shape) {
        return poolx::quantile_pool(values, shape, q, method);
    });
}

template <>
expression weighted_avg_pool<space>(const expression& x, const window& w, const weights& lists) {
    return weighted<true>("weighted_avg_pool", x, w, lists);
}

template <>
expression correlate<space>(const expression& x, const window& w, const weights& lists) {
    return weighted<false>("correlate", x, w, lists);
}

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
