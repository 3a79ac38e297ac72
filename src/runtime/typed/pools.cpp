// Maxima, minima, sums and means.
#include "typed.hpp"

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {
namespace {

using std::int16_t, std::int32_t, std::int64_t, std::int8_t, std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

/// Only in float and double do gradients pass.
expression for_gradients(const expression& x) {
    return varies(x) && size_of(x.type()) == 2 ? cast(x, dtype::float32) : x;
}

template <bool HasGradients, class... T, class F>
expression on_one_of(const expression& x, const F& f) {
    const expression given = for_gradients(x);
    const expression wide =
        x.type() == dtype::boolean ? retyped(x, dtype::uint8) : cast(given, holder_of(given.type(), {dtype_of<T>...}));
    const expression y =
        with_type<T...>(wide.type(), [&]<class U>(U /*type*/) { return applied<U, HasGradients>(f, wide); });
    return x.type() == dtype::boolean ? retyped(y, dtype::boolean) : cast(y, x.type());
}

/// Each type costs nvcc several seconds, so the GPU has fewer.
template <bool HasGradients, class F>
expression on_own_type(const expression& x, const F& f) {
    if constexpr (is_for_gpu) {
        return on_one_of<HasGradients, uint8_t, int32_t, int64_t, uint64_t, half, poolx::bfloat16, float, double>(x, f);
    } else {
        return on_one_of<HasGradients, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t, half,
                         poolx::bfloat16, float, double>(x, f);
    }
}

/// Footprints take fewer types.
template <class F>
expression on_footprint(const expression& x, const F& f) {
    return through<uint8_t, uint16_t, int16_t, int64_t, uint64_t, float, double>(x, f);
}

expression maxima(const expression& x, const typed_geometry& windows) {
    return on_own_type<true>(
        x, [&](const auto& values) { return detail::make_extreme<detail::max_ranking>(windows, values); });
}

expression means(const char* op, const expression& x, const typed_geometry& windows, const avg_options& options) {
    require_number(op, x);
    return on_own_type<true>(x, [&](const auto& values) {
        return detail::make_mean(windows, values, options.count_padding, options.rounding);
    });
}

/// For an integer, the 64-bit one of its signedness.
dtype sum_type(dtype type) { return is_floating(type) ? type : holder_of(type, {dtype::uint64, dtype::int64}); }

expression sums(const char* op, const expression& x, const typed_geometry& windows) {
    require_number(op, x);
    return cast(widened<uint8_t, uint16_t, uint64_t, int64_t, float, double>(
                    x, [&](const auto& values) { return detail::make_sum(windows, values); }),
                sum_type(x.type()));
}

template <bool Greatest>
expression skipping_nan(const char* op, const expression& x, const window& w) {
    const typed_geometry windows = windows_of(op, x, w);
    if (!is_floating(x.type())) return Greatest ? max_pool(x, w) : min_pool(x, w);
    if (varies(x)) {
        // The kernels that find these winners would be dear to compile.
        const expression is_number = map(binary::equal, x, x);
        const expression numbers_only =
            where(is_number, x, (Greatest ? -1 : 1) * std::numeric_limits<double>::infinity());
        return where(max_pool(is_number, w), Greatest ? max_pool(numbers_only, w) : min_pool(numbers_only, w),
                     std::numeric_limits<double>::quiet_NaN());
    }
    return on_one_of<false, float, double>(
        x, [&](const auto& values) { return detail::make_extreme<detail::ranking<Greatest, true>>(windows, values); });
}

} // namespace

template <>
expression max_pool<space>(const expression& x, const window& w) {
    if (w.mask.empty()) return maxima(x, windows_of("max_pool", x, w, takes::all));
    return on_footprint(
        x, [shape = footprint_of("max_pool", x, w)](const auto& values) { return poolx::max_pool(values, shape); });
}

template <>
expression min_pool<space>(const expression& x, const window& w) {
    if (!w.mask.empty())
        return on_footprint(
            x, [shape = footprint_of("min_pool", x, w)](const auto& values) { return poolx::min_pool(values, shape); });
    const typed_geometry windows = windows_of("min_pool", x, w, takes::all);
    // The compiled kernels find the winners of maxima only.
    if (varies(x)) return -maxima(-x, windows);
    return on_own_type<false>(
        x, [&](const auto& values) { return detail::make_extreme<detail::min_ranking>(windows, values); });
}

template <>
expression avg_pool<space>(const expression& x, const window& w, const avg_options& options) {
    if (w.mask.empty()) return means("avg_pool", x, windows_of("avg_pool", x, w, takes::all), options);
    require_number("avg_pool", x);
    return on_footprint(x, [&, shape = footprint_of("avg_pool", x, w)](const auto& values) {
        return poolx::avg_pool(values, shape, options);
    });
}

template <>
expression sum_pool<space>(const expression& x, const window& w) {
    if (w.mask.empty()) return sums("sum_pool", x, windows_of("sum_pool", x, w, takes::all));
    require_number("sum_pool", x);
    const auto shape = footprint_of("sum_pool", x, w);
    return cast(widened<uint64_t, int64_t, float, double>(
                    x, [&](const auto& values) { return poolx::sum_pool(values, shape); }),
                sum_type(x.type()));
}

template <>
expression channel_pool<space>(const expression& x, reduction how, std::optional<index_t> size) {
    const char* const op = how == reduction::max    ? "channel_max_pool"
                           : how == reduction::mean ? "channel_avg_pool"
                                                    : "channel_sum_pool";
    axes(x).require_channels(op);
    const typed_geometry windows = with_layout_of(x, [&]<class L>(L /*layout*/) {
        return detail::channel_groups(op, as_typed<float, L>(x),
                                      size.value_or(internals::extents(x)[widest::channel_axis]));
    });
    return how == reduction::max    ? maxima(x, windows)
           : how == reduction::mean ? means(op, x, windows, {})
                                    : sums(op, x, windows);
}

template <>
expression nan_max_pool<space>(const expression& x, const window& w) {
    return skipping_nan<true>("nan_max_pool", x, w);
}

template <>
expression nan_min_pool<space>(const expression& x, const window& w) {
    return skipping_nan<false>("nan_min_pool", x, w);
}

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
