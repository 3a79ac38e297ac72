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
            return f(detail::make_winners<detail::max_ranking, Tap>(op, windows, as_typed<T>(x)));
        });
    });
}

/// Gives f of the typed tap numbers, once they fit the windows.
template <class F>
expression with_taps(const char* op, const expression& taps, const axes& named, const geometry& windows, const F& f) {
    if (taps.type() != dtype::uint8 && taps.type() != dtype::uint32)
        fail(op, "the winners hold ", name_of(taps.type()), " but must hold uint8 or uint32");
    require_shape(op, "winners", taps, named, windows.output());
    return with_type<uint8_t, uint32_t>(taps.type(), [&]<class Tap>(Tap /*type*/) {
        detail::check_tap_type<Tap>(op, windows.tap_count());
        return f(as_typed<Tap>(taps));
    });
}

expression taps_named_by(const expression& indices, const axes& named, const geometry& windows) {
    if (is_floating(indices.type()) || indices.type() == dtype::boolean)
        fail("max_unpool", "its indices must be integers");
    require_shape("max_unpool", "indices", indices, named, windows.output());
    return erased(detail::make_expression(detail::index_to_tap_op<L>{{{{}, windows}}},
                                          as_typed<std::int64_t>(cast(indices, dtype::int64))),
                  indices);
}

} // namespace

expression winners(const expression& x, const window& w) {
    const geometry windows = geometry_of("argmax_pool", x, w, takes::bins);
    if (x.type() == dtype::int64 || x.type() == dtype::uint64) {
        // Adding 2^63 keeps the order of unsigned numbers among signed ones.
        const expression whole = retyped(x.type() == dtype::int64 ? x : x + (std::uint64_t{1} << 63), dtype::int64);
        return cast(
            erased(detail::make_winners<detail::max_ranking>("argmax_pool", windows, as_typed<std::int64_t>(whole)), x),
            tap_type(windows));
    }
    const expression real =
        is_floating(x.type()) ? x : cast(x, size_of(x.type()) < 4 ? dtype::float32 : dtype::float64);
    return with_winners("argmax_pool", real, windows, tap_type(windows),
                        [&](const auto& found) { return erased(found, x); });
}

void max_pool_with_winners(const array& y, const array& taps, const expression& x, const window& w,
                           const cpu& executor) {
    constexpr const char* op = "max_pool_with_winners";
    require_floating(op, x);
    const geometry windows = geometry_of(op, x, w, takes::bins);
    const expression model = internals::make({}, windows.output(), x.type(), x, false);
    check_destination(op, "y", y, model);
    check_destination(op, "winners", taps, retyped(model, taps.type == dtype::uint8 ? dtype::uint8 : dtype::uint32));
    with_winners(op, x, windows, taps.type, [&]<class E>(const E& found) {
        detail::evaluate_with_winners(op, view_of<detail::value_of<detail::operand_of<0, E>>>(op, y, x),
                                      view_of<detail::value_of<E>>(op, taps, x), found, executor);
    });
}

expression indices_of_winners(const list& x_shape, const expression& taps, const window& w) {
    constexpr const char* op = "indices_of_winners";
    const geometry windows = geometry_of(op, checked_shape(op, x_shape, taps), taps, w, takes::bins);
    return with_taps(op, taps, taps, windows, [&](const auto& numbered) {
        return erased(detail::make_expression(detail::tap_to_index_op<L>{{{{}, windows}}}, numbered), taps);
    });
}

expression at_winners(const expression& v, const expression& taps, const window& w) {
    const geometry windows = geometry_of("at_winners", v, w, takes::bins);
    return with_taps("at_winners", taps, v, windows, [&](const auto& numbered) {
        return moved([&](const auto& values) { return detail::make_gather(windows, numbered, values); }, v);
    });
}

expression max_pool_grad_from_winners(const list& x_shape, const expression& taps, const expression& dy,
                                      const window& w) {
    constexpr const char* op = "max_pool_grad_from_winners";
    const geometry windows = geometry_of(op, checked_shape(op, x_shape, dy), dy, w, takes::bins);
    require_number(op, dy);
    require_shape(op, "dy", dy, dy, windows.output());
    return with_taps(op, taps, dy, windows, [&](const auto& numbered) {
        const auto scatter = [&](const auto& values) { return detail::make_scatter(windows, numbered, values); };
        return varies(dy) ? through<float, double>(dy, scatter)
                          : through<half, poolx::bfloat16, float, double, std::int64_t>(dy, scatter);
    });
}

expression max_pool_grad(const expression& x, const expression& dy, const window& w, all_ties rule) {
    constexpr const char* op = "max_pool_grad";
    require_floating(op, x);
    require_same_type(op, x, dy);
    require_shape(op, "dy", dy, x, geometry_of(op, x, w).output());
    const dtype real = holder_of(x.type(), {dtype::float32, dtype::float64});
    return cast(with_type<float, double>(real,
                                         [&]<class T>(T /*type*/) {
                                             return erased<false>(poolx::max_pool_grad(as_typed<T>(cast(x, real)),
                                                                                       as_typed<T>(cast(dy, real)),
                                                                                       box_of(op, x, w), rule),
                                                                  x, dy);
                                         }),
                x.type());
}

expression max_unpool(const expression& y, const expression& indices, const list& x_shape, const window& w) {
    constexpr const char* op = "max_unpool";
    const geometry windows = geometry_of(op, checked_shape(op, x_shape, y), y, w, takes::boxes);
    require_shape(op, "y", y, y, windows.output());
    const expression taps = taps_named_by(indices, y, windows);
    return moved(
        [&](const auto& values) { return detail::make_scatter<true>(windows, as_typed<std::uint64_t>(taps), values); },
        y);
}

expression indices_are_taps(const expression& indices, const list& x_shape, const window& w) {
    constexpr const char* op = "max_unpool";
    const geometry windows = geometry_of(op, checked_shape(op, x_shape, indices), indices, w, takes::boxes);
    const expression taps = taps_named_by(indices, indices, windows);
    const expression everywhere = constant(std::int64_t{1}, dtype::uint8, x_shape, indices.layout());
    return retyped(
        erased(detail::make_gather(windows, as_typed<std::uint64_t>(taps), as_typed<uint8_t>(everywhere)), indices),
        dtype::boolean);
}

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
