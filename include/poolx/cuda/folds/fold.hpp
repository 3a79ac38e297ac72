// What the window kernels compute. A fold takes each target's sources in row-major order, unless it is `commutative`:
//
//     lift(x, count) -> cell            once for each source; a gradient's comes with its window's divisor
//     open(cell, tap) -> state          for a target's first source
//     add(state, cell, tap) -> state    for each later one
//     finish(state, count) -> result    or what converts to it; a pool's comes with its window's divisor
//
// Its traits say what else it has, and so which kernels can run it.
#pragma once

#include <poolx/cuda/operands/sinks.hpp>
#include <poolx/cuda/plan/local_windows.hpp>

namespace poolx::detail::gpu {

/// How a source meets a target.
struct tap {
    /// What this adds to the tap's number in its window.
    index_t number;
    // For a kernel that goes one axis at a time: that axis, and the tap's and the window's place along it.
    unsigned axis = 0;
    int place = 0;
    int window = 0;
};

struct fold_traits {
    /// Its sources are windows, and its targets positions.
    static constexpr bool transposed = false;
    /// It has no `open`, as states start from `state{}`. A target may then have no source.
    static constexpr bool starts_empty = false;
    /// It can go one axis at a time, innermost first: close(state) is a cell for the next axis.
    static constexpr bool separable = false;
    /// Its cells are states, which it can merge(a, b), and see from a window that starts earlier by moved(a, taps).
    static constexpr bool merges = false;
    static constexpr bool commutative = false;
    /// Adding a source again, straight after itself, changes nothing.
    static constexpr bool idempotent = false;
    /// A step takes a few instructions, and so can be unrolled over a tile.
    static constexpr bool is_light = false;
    /// It lifts 16-bit floats as floats, so they may be converted in pairs first.
    static constexpr bool widens = false;
    /// Of the taps' numbers that it reads or writes.
    static constexpr std::size_t tap_bytes = 0;
    /// `open` and `add` take weight_of(tap) in place of the tap.
    static constexpr bool weighs = false;
    /// A result that is not finite may come from an overflow, if some x is_huge(x). See `careful` and `rescued`.
    static constexpr bool may_overflow = false;
};

/// The first steps of a fold that `merges`.
template <class Fold>
struct merging_fold : fold_traits {
    static constexpr bool separable = true;
    static constexpr bool merges = true;

    template <class State>
    POOLX_DETAIL_DEVICE State open(const State& cell, const tap& by) const {
        return static_cast<const Fold&>(*this).moved(cell, by.number);
    }
    template <class State>
    POOLX_DETAIL_DEVICE State add(const State& so_far, const State& cell, const tap& by) const {
        return static_cast<const Fold&>(*this).merge(so_far, open(cell, by));
    }
    template <class State>
    POOLX_DETAIL_DEVICE State close(const State& so_far) const {
        return so_far;
    }
    template <class State>
    POOLX_DETAIL_DEVICE State moved(const State& a, index_t /*taps*/) const {
        return a;
    }
};

template <class Fold, int N>
using cells_of = packet<typename Fold::cell, N>;
template <class Fold, int N>
using states_of = packet<typename Fold::state, N>;
template <class Fold, int N>
using results_of = packet<typename Fold::result, N>;

template <class Fold, class T, int N>
POOLX_DETAIL_DEVICE cells_of<Fold, N> lift_lanes(const Fold& fold, const packet<T, N>& x, index_t count) {
    using lifted = std::conditional_t<Fold::widens && short_float<T>, float, T>;
    return gpu::each_lane([&](const lifted& each) { return fold.lift(each, count); }, gpu::convert_lanes<lifted>(x));
}

template <class Fold>
POOLX_DETAIL_DEVICE auto as_taken_by([[maybe_unused]] const Fold& fold, const tap& by) {
    if constexpr (Fold::weighs) {
        return fold.weight_of(by);
    } else {
        return by;
    }
}

template <class Fold, int N>
POOLX_DETAIL_DEVICE states_of<Fold, N> add_lanes(const Fold& fold, const states_of<Fold, N>& so_far,
                                                 const cells_of<Fold, N>& more, const tap& by) {
    using state = typename Fold::state;
    if constexpr (requires { typename Fold::function; }) {
        return gpu::map_lanes<state>(typename Fold::function{}, so_far, more);
    } else {
        const auto meeting = gpu::as_taken_by(fold, by);
        states_of<Fold, N> added;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N; ++l) added.lane[l] = fold.add(so_far.lane[l], more.lane[l], meeting);
        return added;
    }
}

template <class Fold, int N>
POOLX_DETAIL_DEVICE states_of<Fold, N> open_lanes(const Fold& fold, const cells_of<Fold, N>& first, const tap& by) {
    if constexpr (Fold::starts_empty) {
        return gpu::add_lanes<Fold, N>(fold, {}, first, by);
    } else {
        const auto meeting = gpu::as_taken_by(fold, by);
        return gpu::each_lane([&](const typename Fold::cell& each) { return fold.open(each, meeting); }, first);
    }
}

template <class Fold, int N>
POOLX_DETAIL_DEVICE cells_of<Fold, N> close_lanes(const Fold& fold, const states_of<Fold, N>& so_far) {
    return gpu::each_lane([&](const typename Fold::state& each) { return fold.close(each); }, so_far);
}

template <class Fold, class State, int N>
POOLX_DETAIL_DEVICE results_of<Fold, N> finish_lanes(const Fold& fold, const packet<State, N>& so_far, index_t count) {
    return gpu::convert_lanes<typename Fold::result>(
        gpu::each_lane([&](const State& each) { return fold.finish(each, count); }, so_far));
}

/// The fold, or one that cannot overflow.
template <class Fold>
POOLX_HOST_DEVICE auto careful(const Fold& fold) {
    if constexpr (Fold::may_overflow) {
        return fold.careful();
    } else {
        return fold;
    }
}

/// A window's result, by way of values so small that nothing overflows.
template <class Fold, class Source, std::size_t R>
POOLX_DETAIL_DEVICE typename Fold::result rescued(const Fold& fold, const Source& source,
                                                  const lattice_of_runs<R>& taps, index_t count) {
    typename Fold::state all{};
    taps.for_each_value(source, [&](const value_of<Source>& x) { all = fold.merge(all, fold.lift_shrunken(x)); });
    return fold.finish_shrunken(all, count);
}

} // namespace poolx::detail::gpu
