// The winners of maxima, and the ops that follow them.
#include "typed.hpp"

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {
namespace {

using std::uint32_t, std::uint8_t;

dtype tap_type(const geometry& windows) { return windows.tap_count() <= 256 ? dtype::uint8 : dtype::uint32; }

/// Gives f of the typed winners.
template <class F>
auto with_winners(const char* op, const expression& x, const geometry& windows, dtype taps, const F& f) {
    return with_type<half, poolx::bfloat16, float, double>(x.type(), [&]<class T>(T /*type*/) {
        return with_type<uint8_t, uint32_t>(taps, [&]<class Tap>(Tap /*type*/) {
            return with_layout_of(x, [&]<class L>(L /*layout*/) {
                return f(
                    detail::make_winners<detail::max_ranking, Tap>(op, typed_axes(x).of(windows), as_typed<T, L>(x)));
            });
        });
    });
}

/// Gives f of the type of the tap numbers, once they fit the windows.
template <class F>
expression with_tap_type(const char* op, const expression& taps, const axes& named, const geometry& windows,
                         const F& f) {
    if (taps.type() != dtype::uint8 && taps.type() != dtype::uint32)
        fail(op, "the winners hold ", name_of(taps.type()), " but must hold uint8 or uint32");
    require_shape(op, "winners", taps, named, windows.output());
    if (taps.type() == dtype::uint8) detail::check_tap_type<uint8_t>(op, windows.tap_count());
    detail::check_tap_type<uint32_t>(op, windows.tap_count());
    return with_type<uint8_t, uint32_t>(taps.type(), f);
}

/// The tap numbers, as an operand beside the typed values of v.
template <class Tap, class X>
auto typed_taps(const char* op, const expression& taps, const expression& v, const X& /*values*/) {
    return as_typed<Tap, detail::layout_of<X>>(beside(op, v, taps));
}

expression taps_named_by(const expression& indices, const axes& named, const geometry& windows) {
    if (is_floating(indices.type()) || indices.type() == dtype::boolean)
        fail("max_unpool", "its indices must be integers");
    require_shape("max_unpool", "indices", indices, named, windows.output());
    const auto to_taps = [&]<class X>(const X& places) {
        const detail::index_to_tap_op<detail::layout_of<X>> op{{{{}, typed_axes(indices).of(windows)}}};
        return detail::make_expression(op, places);
    };
    return applied<std::int64_t>(to_taps, cast(indices, dtype::int64));
}

} // namespace

template <>
expression winners<space>(const expression& x, const window& w) {
    constexpr const char* op = "argmax_pool";
    const geometry windows = geometry_of(op, x, w, takes::bins);
    if (x.type() == dtype::int64 || x.type() == dtype::uint64) {
        // Adding 2^63 keeps the order of unsigned numbers among signed ones.
        const expression whole = retyped(x.type() == dtype::int64 ? x : x + (std::uint64_t{1} << 63), dtype::int64);
        const auto find = [&](const auto& values) {
            return detail::make_winners<detail::max_ranking>(op, typed_axes(x).of(windows), values);
        };
        return cast(applied<std::int64_t>(find, whole), tap_type(windows));
    }
    const expression real =
        is_floating(x.type()) ? x : cast(x, size_of(x.type()) < 4 ? dtype::float32 : dtype::float64);
    return with_winners(op, real, windows, tap_type(windows), [&](const auto& found) { return erased(found, x); });
}

template <>
void max_pool_with_winners<space>(const array& y, const array& taps, const expression& x, const window& w,
                                  const executor& on) {
    constexpr const char* op = "max_pool_with_winners";
    require_floating(op, x);
    const geometry windows = geometry_of(op, x, w, takes::bins);
    const expression model = internals::like(x, {}, windows.output(), x.type(), false);
    check_destination(op, "y", y, model);
    check_destination(op, "winners", taps, retyped(model, taps.type == dtype::uint8 ? dtype::uint8 : dtype::uint32));
    const device_scope current(x.device());
    with_winners(op, x, windows, taps.type, [&]<class E>(const E& found) {
        using L = detail::layout_of<E>;
        detail::evaluate_with_winners(op, view_of<detail::value_of<detail::operand_of<0, E>>, L>(op, y, x),
                                      view_of<detail::value_of<E>, L>(op, taps, x), found, own_part(on));
    });
}

template <>
expression indices_of_winners<space>(const list& x_shape, const expression& taps, const window& w) {
    constexpr const char* op = "indices_of_winners";
    const geometry windows = geometry_of(op, checked_shape(op, x_shape, taps), taps, w, takes::bins);
    const auto to_indices = [&]<class X>(const X& numbered) {
        const detail::tap_to_index_op<detail::layout_of<X>> follow{{{{}, typed_axes(taps).of(windows)}}};
        return detail::make_expression(follow, numbered);
    };
    return with_tap_type(op, taps, taps, windows,
                         [&]<class Tap>(Tap /*type*/) { return applied<Tap>(to_indices, taps); });
}

template <>
expression at_winners<space>(const expression& v, const expression& taps, const window& w) {
    constexpr const char* op = "at_winners";
    const geometry windows = geometry_of(op, v, w, takes::bins);
    return with_tap_type(op, taps, v, windows, [&]<class Tap>(Tap /*type*/) {
        const auto gather = [&](const auto& values) {
            return detail::make_gather(typed_axes(v).of(windows), typed_taps<Tap>(op, taps, v, values), values);
        };
        return moved(gather, v);
    });
}

template <>
expression max_pool_grad_from_winners<space>(const list& x_shape, const expression& taps, const expression& dy,
                                             const window& w) {
    constexpr const char* op = "max_pool_grad_from_winners";
    const geometry windows = geometry_of(op, checked_shape(op, x_shape, dy), dy, w, takes::bins);
    require_number(op, dy);
    require_shape(op, "dy", dy, dy, windows.output());
    return with_tap_type(op, taps, dy, windows, [&]<class Tap>(Tap /*type*/) {
        const auto scatter = [&](const auto& values) {
            return detail::make_scatter(typed_axes(dy).of(windows), typed_taps<Tap>(op, taps, dy, values), values);
        };
        return varies(dy) ? through<float, double>(dy, scatter)
                          : through<half, poolx::bfloat16, float, double, std::int64_t>(dy, scatter);
    });
}

template <>
expression max_pool_grad<space>(const expression& x, const expression& dy, const window& w, all_ties rule) {
    constexpr const char* op = "max_pool_grad";
    require_floating(op, x);
    require_same_type(op, x, dy);
    require_shape(op, "dy", dy, x, geometry_of(op, x, w).output());
    const dtype real = holder_of(x.type(), {dtype::float32, dtype::float64});
    const auto to_ties = [&](const auto& values, const auto& given) {
        return poolx::max_pool_grad(values, given, box_of(op, x, w), rule);
    };
    const auto in_type = [&]<class T>(T /*type*/) {
        return applied<T, false>(to_ties, cast(x, real), cast(beside(op, x, dy), real));
    };
    return cast(with_type<float, double>(real, in_type), x.type());
}

template <>
expression max_unpool<space>(const expression& y, const expression& indices, const list& x_shape, const window& w) {
    constexpr const char* op = "max_unpool";
    const geometry windows = geometry_of(op, checked_shape(op, x_shape, y), y, w, takes::boxes);
    require_shape(op, "y", y, y, windows.output());
    const expression taps = taps_named_by(indices, y, windows);
    const auto scatter = [&](const auto& values) {
        return detail::make_scatter<true>(typed_axes(y).of(windows), typed_taps<std::uint64_t>(op, taps, y, values),
                                          values);
    };
    return moved(scatter, y);
}

template <>
expression indices_are_taps<space>(const expression& indices, const list& x_shape, const window& w) {
    constexpr const char* op = "max_unpool";
    const geometry windows = geometry_of(op, checked_shape(op, x_shape, indices), indices, w, takes::boxes);
    const expression taps = taps_named_by(indices, indices, windows);
    const expression ones = constant(std::int64_t{1}, dtype::uint8, x_shape, indices.layout(), &indices);
    const auto gather = [&](const auto& values) {
        return detail::make_gather(typed_axes(ones).of(windows), typed_taps<std::uint64_t>(op, taps, ones, values),
                                   values);
    };
    return retyped(applied<uint8_t>(gather, ones), dtype::boolean);
}

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
