// What every pooling kernel is given, and the steps that they share.
#pragma once

#include <poolx/detail/cpu/algebras.hpp>
#include <poolx/detail/cpu/runs.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

enum class fold_mode : std::uint8_t {
    /// Each lane is one window.
    lanewise,
    /// As `lanewise`, then only every other lane is kept.
    evens,
    /// As `lanewise`, then neighbouring lanes merge.
    pairs,
    /// As `lanewise`, then lanes merge in threes that start two apart. The run has no row: the call describes it.
    triples,
    /// As `lanewise`, but a tap counts only in the lanes of its mask: rows of any length lie end to end.
    masked,
    /// Each tap is the run's `reach` neighbouring groups of `inner` elements, which all merge.
    across,
};

struct fold_call {
    const void* source = nullptr;
    void* target = nullptr;
    /// The extra stream: a factor of each window's divisor. May be null.
    const void* columns = nullptr;
    /// Or the extra stream is a bias for the inputs, with one value for each lane or for each row.
    const void* bias = nullptr;
    bool bias_per_lane = false;
    /// Otherwise the source, or the target, holds states.
    bool from_input = false;
    bool to_output = false;
    /// The taps are one group of several. If it `continues`, they merge into the states that the target holds.
    bool in_groups = false;
    bool continues = false;
    fold_mode mode = fold_mode::lanewise;
    index_t inner = 1;
    /// For `triples`: a row's elements in the source and the target, and whether its first window starts one before it.
    index_t width = 0;
    index_t length = 0;
    bool starts_early = false;
    /// Indexed by the extra stream, from each tap's number on.
    const void* masks = nullptr;
};

#ifdef POOLX_DETAIL_LANES

/// Vector stores may alias anything, so a kernel works on this copy of all that it needs.
/// `Lift`: the source holds inputs, not states.
template <class Algebra, bool Lift>
struct folder {
    using algebra_type = Algebra;
    using state = typename Algebra::state;
    using vector = batch<state>;
    using source_type = std::conditional_t<Lift, typename Algebra::input, state>;
    static constexpr index_t lanes = Algebra::lanes;
    static constexpr bool lifts = Lift;
    static constexpr bool takes_bias = Lift && Algebra::traits.takes_bias;

    std::conditional_t<std::is_trivially_copyable_v<Algebra>, Algebra, const Algebra&> algebra;
    const source_type* source;
    void* target;
    const state* columns;
    const tap* taps;
    const tap* taps_end;
    index_t divisor;
    bool finishes;
    bool pairs;
    const source_type* biases;
    bool bias_per_lane;

    folder(const Algebra& given, const fold_call& call, const run& r)
        : algebra(given), source(static_cast<const source_type*>(call.source)), target(call.target),
          columns(static_cast<const state*>(call.columns)), taps(r.taps), taps_end(r.taps + r.tap_count),
          divisor(r.divisor), finishes(call.to_output), pairs(call.mode == fold_mode::pairs),
          biases(static_cast<const source_type*>(call.bias)), bias_per_lane(call.bias_per_lane) {}

    template <class Count = all_lanes>
    POOLX_DETAIL_INLINE vector read(const source_type* from, Count count = {}) const {
        if constexpr (Lift) {
            return algebra.lift(from, count);
        } else {
            return host::load_lanes<state>(from, count);
        }
    }

    template <class Count>
    POOLX_DETAIL_INLINE vector read(const source_type* from, Count count, [[maybe_unused]] const vector& bias) const {
        if constexpr (takes_bias) {
            return algebra.lift(from, count, bias);
        } else {
            return read(from, count);
        }
    }

    POOLX_DETAIL_INLINE vector merge(const vector& a, const vector& b, const vector& c) const {
        if constexpr (requires { algebra.merge(a, b, c); }) {
            return algebra.merge(a, b, c);
        } else {
            return algebra.merge(a, algebra.merge(b, c));
        }
    }

    template <class Count>
    POOLX_DETAIL_INLINE void write(void* to, index_t place, index_t column, vector v, Count count,
                                   bool streamed = false) const {
        if constexpr (Algebra::traits.finish == finishing::in_registers) {
            using output = typename Algebra::output;
            if (finishes) v = algebra.finished(v, divisor, columns == nullptr ? nullptr : columns + column, count);
            if constexpr (sizeof(output) != sizeof(state)) {
                if (finishes) return host::store_lanes(static_cast<output*>(to) + place, v, count);
            }
        }
        host::store_or_stream(static_cast<state*>(to) + place, v, count, streamed);
    }

    template <class Count>
    POOLX_DETAIL_INLINE vector bias_at([[maybe_unused]] index_t row, [[maybe_unused]] index_t j,
                                       [[maybe_unused]] Count count) const {
        if constexpr (takes_bias)
            return bias_per_lane ? host::load_lanes<state>(biases + row + j, count)
                                 : vector(static_cast<state>(biases[row]));
        return vector(state{});
    }

    /// Sets each v[i] to the merge of all at(tap, i), or if it `continues` merges them into it.
    template <std::size_t N, class At>
    POOLX_DETAIL_INLINE void merge_taps(vector (&v)[N], bool continues, const At& at) const {
        constexpr auto n = static_cast<index_t>(N);
        const tap* t = taps;
        if (!continues) {
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < n; ++i) v[i] = at(*t, i);
            ++t;
        }
        for (; t + 1 < taps_end; t += 2) {
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < n; ++i) v[i] = merge(v[i], at(t[0], i), at(t[1], i));
        }
        if (t != taps_end) {
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < n; ++i) v[i] = algebra.merge(v[i], at(*t, i));
        }
    }

    POOLX_DETAIL_INLINE vector merge_pairs(const vector& a, const vector& b) const {
        return algebra.merge(host::shuffled<evens>(a, b), host::shuffled<odds>(a, b));
    }
};

#endif

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
