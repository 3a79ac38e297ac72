// A window op on the taps of a footprint. Its last operand lists the footprint's runs.
#pragma once

#include <poolx/functors/rules.hpp>
#include <poolx/kinds/extend.hpp>
#include <poolx/kinds/list.hpp>
#include <poolx/kinds/pool.hpp>
#include <poolx/kinds/rank.hpp>

namespace poolx::detail {

template <class Op>
struct masked_op;

template <class Op>
inline constexpr bool is_pool = false;
template <class Reducer, class L>
inline constexpr bool is_pool<pool_op<Reducer, L>> = true;

template <class Reducer>
inline constexpr bool is_linear_reducer = std::same_as<Reducer, sum_reducer<typename Reducer::input>> ||
                                          std::same_as<Reducer, mean_reducer<typename Reducer::input>>;

template <class Op, class... X>
auto make_masked(const Op& op, const run_list& runs, X&&... x) {
    return detail::make_expression(masked_op<Op>{op, runs}, std::forward<X>(x)...);
}

template <class X, class List>
auto masked_sum(const geometry<rank_of<X>>& windows, const run_list& runs, const X& x, const List& list) {
    return detail::make_masked(pool_op<sum_reducer<value_of<X>>, layout_of<X>>{{{}, windows}, {}}, runs, x, list);
}

/// The windows on an input that takes in its padding.
template <std::size_t R>
geometry<R> over_padding(geometry<R> windows) {
    for (axis_geometry& g : windows.axes) g.input += std::exchange(g.before, 0) + std::exchange(g.after, 0);
    return windows;
}

/// The transpose of a sum: dy, spaced out by the stride, under the mirrored footprint.
template <class Dy, class List>
auto masked_spread(const geometry<rank_of<Dy>>& windows, const run_list& runs, const Dy& dy, const List& list) {
    geometry<rank_of<Dy>> spacing;
    geometry<rank_of<Dy>> back;
    shape_of<Dy> origin;
    for (std::size_t axis = 0; axis < rank_of<Dy>; ++axis) {
        const axis_geometry& g = windows[axis];
        spacing.axes[axis] = g.output < 2 ? axis_geometry::untouched(g.output)
                                          : axis_geometry{(g.output - 1) * g.stride + 1, g.output, 1, g.stride};
        back.axes[axis] = {g.input + g.span() - 1, g.input, g.size, 1, g.dilation};
        origin[axis] = g.span() - 1 - g.before;
    }
    const auto spaced =
        detail::choose_between(spacing.input() == spacing.output(), dy, detail::make_spread(spacing, dy));
    return detail::masked_sum(back, {runs.count, !runs.is_mirrored}, detail::embed(spaced, origin, back.input()), list);
}

template <class Op>
struct masked_op : Op {
    using T = value_of<Op>;
    using L = layout_of<Op>;
    static constexpr std::size_t list_operand = std::same_as<Op, matching_tap_op<L>> ? 2 : 1;

    run_list runs;

    bool operator==(const masked_op& other) const { return Op::operator==(other) && runs == other.runs; }

    template <std::size_t I>
    auto region(const box<L::rank>& part) const {
        if constexpr (I == list_operand) {
            return box<1>{0, runs.count * static_cast<index_t>(L::spatial_rank + 1)};
        } else {
            return Op::template region<I>(part);
        }
    }

    POOLX_DETAIL_ANY_SPACE
    template <class X, class List>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& o, const X& x, const List& list) const {
        const run_cursor<L, List> tap(this->windows, o, runs, list);
        if constexpr (is_pool<Op>) {
            const index_t divisor = run_cursor<L, List>(this->windows, o, runs, list, this->count_padding).size();
            return detail::reduce_taps(detail::safe_from_overflow(this->reducer), tap, x, divisor);
        } else {
            return this->among(tap, x);
        }
    }

    POOLX_DETAIL_ANY_SPACE
    template <class Chosen, class X, class List>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& o, const Chosen& chosen, const X& x, const List& list) const {
        return this->among(run_cursor<L, List>(this->windows, o, runs, list), o, chosen, x);
    }

    template <std::size_t I>
    auto gradient([[maybe_unused]] const auto&... arguments) const {
        if constexpr (I == list_operand || list_operand == 2) {
            return no_gradient{};
        } else if constexpr (std::same_as<Op, mode_op<T, L>>) {
            return missing_rule<lacking::mode>{};
        } else if constexpr (requires { requires is_linear_reducer<decltype(Op::reducer)>; }) {
            return spread(arguments...);
        } else {
            return to_chosen_taps(arguments...);
        }
    }

private:
    auto to_chosen_taps(const auto& dy, const auto& y, const auto& x, const auto& list) const {
        detail::check_tap_type<std::uint32_t>("grad", this->windows.tap_count());
        return detail::make_scatter(
            this->windows, detail::make_masked(matching_tap_op<L>{{{{}, this->windows}}}, runs, y, x, list), dy);
    }

    auto spread([[maybe_unused]] const auto& dy, const auto& /*y*/, const auto& /*x*/,
                [[maybe_unused]] const auto& list) const {
        using wide = accumulator_t<T>;
        if constexpr (std::integral<storage_t<T>> || !divisible_by_count<accumulator_t<storage_t<T>>>) {
            return missing_rule<lacking::integer_mean>{};
        } else if constexpr (std::same_as<decltype(Op::reducer), sum_reducer<T>>) {
            return detail::masked_spread(this->windows, runs, dy, list);
        } else if constexpr (!over_fn::takes<wide> || !std::constructible_from<wide, int>) {
            return missing_rule<lacking::arithmetic>{};
        } else {
            const auto shares = detail::as<wide>(dy);
            const auto counted = this->count_padding ? detail::over_padding(this->windows) : this->windows;
            const auto counts = detail::masked_sum(
                counted, runs, detail::constant_like<decltype(shares)>(counted.input(), wide(1)), list);
            return detail::as<T>(detail::masked_spread(this->windows, runs, shares / counts, list));
        }
    }
};

/// Refuses a footprint of which some window has no tap inside the input.
template <class L>
POOLX_DETAIL_BOOKKEEPING void check_footprint(const char* op, const geometry<L::rank>& windows, const run_list& runs,
                                              const std::vector<index_t>& listed) {
    const tensor_view<const index_t, plain<1>> list(listed.data(), {listed.size()});
    shape<L::rank> window;
    // A window's taps depend only on which of them the borders clip, so one of the interior stands for all.
    const auto advance = [&] {
        for (std::size_t axis = L::first_spatial_axis; axis < L::first_spatial_axis + L::spatial_rank; ++axis) {
            const progression interior = windows[axis].interior();
            window[axis] += window[axis] == interior.first ? greater(interior.count, 1) : 1;
            if (window[axis] < windows[axis].output) return true;
            window[axis] = 0;
        }
        return false;
    };
    for (bool more = detail::volume(windows.output()) > 0; more; more = advance()) {
        if (run_cursor<L, decltype(list)>(windows, window, runs, list).is_empty())
            detail::fail(op, "the window at ", window, " has no tap of the footprint inside the input");
    }
}

/// A window op as it is, or if w is a footprint, on that.
template <class W, class E>
auto masked_by([[maybe_unused]] const char* op, [[maybe_unused]] const W& w, E e) {
    if constexpr (is_footprint<W> && requires { e.op.windows; }) {
        const run_list runs{std::ssize(*w.runs()) / static_cast<index_t>(layout_of<E>::spatial_rank + 1)};
        detail::check_footprint<layout_of<E>>(op, e.op.windows, runs, *w.runs());
        return detail::make_masked(e.op, runs, detail::get<0>(e.operands),
                                   detail::make_expression(list_op<index_t, space_of<E>>{{}, w.runs()}));
    } else {
        return e;
    }
}

} // namespace poolx::detail
