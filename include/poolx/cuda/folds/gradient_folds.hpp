// The folds of gradients. Each position gathers from the windows that read it, so nothing is added atomically and
// nothing is cleared first.
#pragma once

#include <poolx/cuda/folds/reducer_folds.hpp>
#include <poolx/reducers/ranks.hpp>

namespace poolx::detail::gpu {

template <class T>
POOLX_DETAIL_DEVICE accumulator_t<T> share_of(const T& dy, index_t count) {
    const auto wide = detail::convert<accumulator_t<T>>(dy);
    if constexpr (std::same_as<accumulator_t<T>, float>) {
        return gpu::quotient_of(wide, static_cast<float>(count));
    } else {
        return detail::divide_by_count(wide, count);
    }
}

/// Each window's value, or its share of it, goes to all of its taps.
template <class T>
struct spread_fold : merging_fold<spread_fold<T>> {
    using cell = accumulator_t<T>;
    using state = cell;
    using result = T;
    static constexpr bool transposed = true;
    static constexpr bool starts_empty = true;
    static constexpr bool is_light = builtin<cell>;
    static constexpr bool widens = true;

    bool mean;

    template <class Dy>
    POOLX_DETAIL_DEVICE cell lift(const Dy& dy, index_t count) const {
        return gpu::share_of(dy, mean ? count : 1);
    }
    POOLX_DETAIL_DEVICE cell merge(const cell& a, const cell& b) const { return detail::add(a, b); }
    POOLX_DETAIL_DEVICE cell finish(const cell& sum, index_t /*count*/) const { return sum; }
};

/// The same for windows that each cover a whole plane.
struct share_fn {
    index_t count;

    template <class T>
    POOLX_DETAIL_DEVICE T operator()(const T& dy) const {
        return detail::convert<T>(gpu::share_of(dy, count));
    }
};

/// Each window's value goes to the tap that it names.
template <class T, class Tap, bool Overwrite>
struct scatter_fold : fold_traits {
    using number = tap_number_t<Tap>;
    using state = deposited_t<T, Overwrite>;
    using cell = both<number, state>;
    using result = T;
    static constexpr bool transposed = true;
    static constexpr bool starts_empty = true;
    static constexpr bool is_light = builtin<state>;
    static constexpr std::size_t tap_bytes = sizeof(Tap);

    number first_tap = 0;

    POOLX_DETAIL_DEVICE cell lift(const both<Tap, T>& sent, index_t /*count*/) const {
        return {sent.first - first_tap, detail::convert<state>(sent.second)};
    }
    POOLX_DETAIL_DEVICE state add(state so_far, const cell& sent, const tap& by) const {
        if (sent.first == static_cast<number>(by.number)) {
            if constexpr (Overwrite) {
                so_far = sent.second;
            } else {
                so_far = detail::add(so_far, sent.second);
            }
        }
        return so_far;
    }
    POOLX_DETAIL_DEVICE state finish(const state& all, index_t /*count*/) const { return all; }

    /// As seen from taps that are numbered from `first` on. One that is not `real` names no tap.
    POOLX_DETAIL_DEVICE cell renumbered(const cell& sent, index_t first, bool real) const {
        return {real ? sent.first - static_cast<number>(first) : ~number{0}, sent.second};
    }
};

// The two folds below also read an operand at the target. Their states start as begin(that value).

/// See `pairwise_op`.
template <class Term, class T, bool Transposed, class Own, class Cell>
struct pairwise_fold : fold_traits {
    using cell = Cell;
    using state = both<T, accumulator_t<T>>;
    using result = T;
    static constexpr bool transposed = Transposed;
    static constexpr bool starts_empty = true;

    Term term;
    Own own;

    POOLX_DETAIL_DEVICE state begin(const value_of<Own>& here) const { return {static_cast<T>(here), {}}; }
    POOLX_DETAIL_DEVICE cell lift(const cell& x, index_t /*count*/) const { return x; }
    POOLX_DETAIL_DEVICE state add(const state& so_far, const cell& there, const tap& /*by*/) const {
        const T here = so_far.first;
        const auto other = static_cast<T>(there.first);
        const accumulator_t<T> more =
            term(Transposed ? here : other, Transposed ? other : here, static_cast<T>(there.second));
        return {here, detail::add(so_far.second, more)};
    }
    POOLX_DETAIL_DEVICE T finish(const state& all, index_t /*count*/) const { return detail::convert<T>(all.second); }
};

/// See `matching_tap_op`.
template <class Own>
struct matching_fold : fold_traits {
    using cell = value_of<Own>;
    using result = std::uint32_t;
    using state = both<cell, result>;
    static constexpr bool starts_empty = true;
    static constexpr result none = ~result{0};

    Own own;
    result first_tap = 0;

    POOLX_DETAIL_DEVICE state begin(const cell& chosen) const { return {chosen, none}; }
    POOLX_DETAIL_DEVICE cell lift(const cell& x, index_t /*count*/) const { return x; }
    POOLX_DETAIL_DEVICE state add(const state& so_far, const cell& x, const tap& by) const {
        const bool is_found = so_far.second == none && detail::ranks_equal(x, so_far.first);
        return {so_far.first, is_found ? static_cast<result>(by.number) : so_far.second};
    }
    POOLX_DETAIL_DEVICE result finish(const state& all, index_t /*count*/) const { return first_tap + all.second; }
};

} // namespace poolx::detail::gpu
