// The inner loops of pooling: merge the taps of a run.
#pragma once

#include <poolx/detail/cpu/algebras.hpp>
#include <poolx/detail/cpu/prefetch.hpp>
#include <poolx/detail/cpu/runs.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

enum class fold_mode : std::uint8_t {
    /// Each lane is one window.
    lanewise,
    /// As `lanewise`, then only every other lane is kept.
    evens,
    /// As `lanewise`, then neighbouring lanes merge.
    pairs,
    /// Each tap is `reach` neighbouring groups of `inner` elements, which all merge.
    across,
};

struct fold_call {
    const void* source = nullptr;
    void* target = nullptr;
    /// The extra stream: a factor of each window's divisor. May be null.
    const void* columns = nullptr;
    /// Otherwise the source, or the target, holds states.
    bool from_input = false;
    bool to_output = false;
    fold_mode mode = fold_mode::lanewise;
    index_t reach = 1;
    index_t inner = 1;
};

/// Types without lanes.
template <class Algebra>
[[gnu::noinline]] void fold_elements(const Algebra& algebra, const fold_call& call, const run& r) {
    using state = typename Algebra::state;
    const auto read = [&](index_t at) -> state {
        if (call.from_input) return algebra.reducer.lift(static_cast<const typename Algebra::input*>(call.source)[at]);
        return static_cast<const state*>(call.source)[at];
    };
    r.for_each_row([&](index_t source, index_t target, index_t /*extra*/) {
        for (index_t j = 0; j < r.length; ++j) {
            state merged = read(source + j + r.taps[0].offset);
            for (index_t t = 1; t < r.tap_count; ++t)
                merged = algebra.reducer.merge(merged, read(source + j + r.taps[t].offset));
            if (call.to_output) {
                static_cast<typename Algebra::output*>(call.target)[target + j] =
                    algebra.reducer.finish(merged, r.divisor);
            } else {
                static_cast<state*>(call.target)[target + j] = std::move(merged);
            }
        }
    });
}

#ifdef POOLX_DETAIL_LANES

/// Turns states into outputs, for an algebra whose `finish` is too long to repeat in every kernel.
template <class Algebra>
[[gnu::noinline]] void finish_rows(const Algebra algebra, const fold_call& call, const run r, prefetcher& shared) {
    using state = typename Algebra::state;
    constexpr index_t lanes = Algebra::lanes;
    const auto* states = static_cast<const state*>(call.source);
    const auto* columns = static_cast<const state*>(call.columns);
    auto* outputs = static_cast<typename Algebra::output*>(call.target);
    prefetcher::cursor ahead(shared, 4);
    r.for_each_row([&](index_t source, index_t target, index_t column) POOLX_DETAIL_INLINED {
        const auto finish = [&](index_t j, auto count) POOLX_DETAIL_INLINED {
            algebra.finish(outputs + target + j, host::load_lanes<state>(states + source + j, count), r.divisor,
                           columns == nullptr ? nullptr : columns + column + j, count);
        };
        if (r.length < lanes) return finish(0, r.length);
        for (index_t j = 0; j < r.length; j += lanes) {
            ahead.advance(1);
            finish(lesser(j, r.length - lanes), all_lanes{});
        }
    });
}

/// `Lift`: the source holds inputs, not states.
template <class Algebra, bool Lift>
class folder {
    using state = typename Algebra::state;
    using vector = batch<state>;
    using source_type = std::conditional_t<Lift, typename Algebra::input, state>;
    static constexpr index_t lanes = Algebra::lanes;

public:
    static void fold(const Algebra& algebra, const fold_call& call, const run& r, prefetcher& ahead) {
        if (call.mode == fold_mode::across) return across(algebra, call, r, ahead);
        if (call.mode == fold_mode::lanewise) return along_rows<1>(algebra, call, r, ahead);
        along_rows<2>(algebra, call, r, ahead);
    }

private:
    folder(const Algebra& algebra, const fold_call& call, const run& r)
        : algebra_(algebra), source_(static_cast<const source_type*>(call.source)), target_(call.target),
          columns_(static_cast<const state*>(call.columns)), taps_(r.taps), taps_end_(r.taps + r.tap_count),
          divisor_(r.divisor), finishes_(call.to_output), pairs_(call.mode == fold_mode::pairs) {}

    template <class Count = all_lanes>
    POOLX_DETAIL_INLINE vector read(const source_type* from, Count count = {}) const {
        if constexpr (Lift) {
            return algebra_.lift(from, count);
        } else {
            return host::load_lanes<state>(from, count);
        }
    }

    template <class Count>
    POOLX_DETAIL_INLINE void write(index_t target, index_t column, const vector& v, Count count) const {
        if constexpr (Algebra::traits.finish == finishing::in_registers) {
            if (finishes_) {
                return algebra_.finish(static_cast<typename Algebra::output*>(target_) + target, v, divisor_,
                                       columns_ == nullptr ? nullptr : columns_ + column, count);
            }
        }
        host::store_lanes(static_cast<state*>(target_) + target, v, count);
    }

    /// Makes N vectors of the target at once, so that the merges do not wait for each other. The last starts at
    /// `last`, and so can overlap at a row's end. `Step` vectors of the source make one.
    template <index_t Step, index_t N, class Count = all_lanes>
    POOLX_DETAIL_INLINE void make(index_t source, index_t target, index_t column, index_t last,
                                  Count count = {}) const {
        constexpr index_t loads = Step * N;
        const auto place = [last](index_t i) { return i + 1 == N ? last : i * lanes; };
        const index_t unused = Step == 2 && !pairs_ ? 1 : 0;
        const source_type* from[loads];
        Count counts[loads]{};
        vector v[loads];
        POOLX_DETAIL_UNROLL
        for (index_t i = 0; i < loads; ++i) {
            const index_t at = Step * place(i / Step) + (i % Step) * (lanes - unused);
            from[i] = source_ + source + at;
            if constexpr (std::same_as<Count, index_t>)
                counts[i] = greater(lesser(Step * count - unused - at, lanes), 0);
            v[i] = read(from[i] + taps_->offset, counts[i]);
        }
        for (const tap* t = taps_ + 1; t != taps_end_; ++t) {
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < loads; ++i) v[i] = algebra_.merge(v[i], read(from[i] + t->offset, counts[i]));
        }
        POOLX_DETAIL_UNROLL
        for (index_t i = 0; i < N; ++i) {
            if constexpr (Step == 2) v[i] = halve(v[2 * i], v[2 * i + 1]);
            write(target + place(i), column + place(i), v[i], count);
        }
    }

    template <index_t Step>
    [[gnu::noinline]] static void along_rows(const Algebra& algebra, const fold_call& call, const run& r,
                                             prefetcher& shared) {
        constexpr index_t group = 4 / Step;
        const folder self(algebra, call, r);
        const index_t length = r.length;
        prefetcher::cursor ahead(shared, Step * (r.tap_count + 2));
        r.for_each_row([&](index_t source, index_t target, index_t column) POOLX_DETAIL_INLINED {
            if (length < lanes) {
                ahead.advance(1);
                return self.template make<Step, 1>(source, target, column, 0, length);
            }
            index_t j = 0;
            for (; length - j > (group - 1) * lanes; j += group * lanes) {
                ahead.advance(group);
                self.template make<Step, group>(source + Step * j, target + j, column + j,
                                                lesser((group - 1) * lanes, length - lanes - j));
            }
            for (; j < length; j += lanes) {
                ahead.advance(1);
                self.template make<Step, 1>(source, target, column, lesser(j, length - lanes));
            }
        });
    }

    POOLX_DETAIL_INLINE vector halve(const vector& a, const vector& b) const {
        return pairs_ ? algebra_.merge(host::shuffled<evens>(a, b), host::shuffled<odds>(a, b))
                      : host::shuffled<evens_tight>(a, b);
    }

    template <int Distance = lanes / 2>
    POOLX_DETAIL_INLINE vector merge_lanes(const vector& v) const {
        const vector merged = algebra_.merge(v, host::shuffled<partner<Distance>>(v, v));
        if constexpr (Distance > 1) return merge_lanes<Distance / 2>(merged);
        return merged;
    }

    /// Merges the vectors at 0, `step`, ... of the first `length` elements of each tap.
    POOLX_DETAIL_INLINE vector merge_along(const source_type* from, index_t step, index_t length,
                                           prefetcher::cursor& ahead) const {
        const vector nothing(algebra_.identity());
        vector sum = nothing;
        for (const tap* t = taps_; t != taps_end_; ++t) {
            const source_type* row = from + t->offset;
            index_t j = 0;
            for (; j + step + lanes <= length; j += 2 * step) {
                ahead.advance(2);
                sum = algebra_.merge(sum, algebra_.merge(read(row + j), read(row + j + step)));
            }
            if (j + lanes <= length) sum = algebra_.merge(sum, read(row + std::exchange(j, j + step)));
            if (j < length)
                sum = algebra_.merge(sum, host::first_lanes(read(row + j, length - j), length - j, nothing));
        }
        return sum;
    }

    [[gnu::noinline]] static void across(const Algebra& algebra, const fold_call& call, const run& r,
                                         prefetcher& shared) {
        const folder self(algebra, call, r);
        const index_t inner = call.inner;
        const index_t length = call.reach * inner;
        prefetcher::cursor ahead(shared, 2);
        r.for_each_row([&](index_t source, index_t target, index_t /*column*/) POOLX_DETAIL_INLINED {
            // `inner` vectors hold a whole number of groups, so each of their lanes keeps to one channel.
            state groups[lanes * lanes / 2 + lanes];
            vector sum(state{});
            for (index_t j = 0; j < inner * lanes; j += lanes) {
                sum = self.merge_along(self.source_ + source + j, inner * lanes, length - j, ahead);
                host::store_lanes(groups + j, sum);
            }
            self.write(target, 0, inner == 1 ? self.merge_lanes(sum) : merge_groups(algebra, groups, inner), inner);
        });
    }

    [[gnu::noinline]] static vector merge_groups(const Algebra& algebra, state* groups, index_t inner) {
        host::store_lanes(groups + inner * lanes, vector(algebra.identity()));
        vector sum = host::load_lanes<state>(groups);
        for (index_t j = inner; j < inner * lanes; j += inner)
            sum = algebra.merge(sum, host::load_lanes<state>(groups + j));
        return sum;
    }

    // Vector stores may alias anything, so a kernel works on its own copy of all that it needs.
    std::conditional_t<std::is_trivially_copyable_v<Algebra>, Algebra, const Algebra&> algebra_;
    const source_type* source_;
    void* target_;
    const state* columns_;
    const tap* taps_;
    const tap* taps_end_;
    index_t divisor_;
    bool finishes_;
    bool pairs_;
};

#endif

template <class Algebra>
void fold(const Algebra& algebra, const fold_call& call, const run& r, [[maybe_unused]] prefetcher& ahead) {
    if constexpr (Algebra::lanes == 1) {
        host::fold_elements(algebra, call, r);
    } else {
#ifdef POOLX_DETAIL_LANES
        if constexpr (Algebra::traits.finish == finishing::in_own_pass) {
            if (call.to_output) return host::finish_rows(algebra, call, r, ahead);
        }
        // An algebra may name a simpler one that merges alike, to share its kernels.
        if constexpr (!Algebra::traits.plain_input) {
            if (call.from_input) return folder<typename Algebra::lifting, true>::fold(algebra, call, r, ahead);
        }
        folder<typename Algebra::merging, false>::fold(algebra, call, r, ahead);
#endif
    }
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
