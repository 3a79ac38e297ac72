// Short windows with vectors of channels behind them, in one pass. The kernel slides along a row, and carries the
// merged columns that the next window shares in the first-level cache. So it reads each row of the source in order.
#pragma once

#include <poolx/cpu/kernels/maps.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// A loader gives, for some channels, the function that takes a source's address to its states.
template <class Algebra>
struct plain_loader {
    using input = typename Algebra::input;

    explicit plain_loader(const slide& /*s*/) {}

    POOLX_DETAIL_INLINE auto at(const Algebra& algebra, index_t /*channel*/) const {
        return [&algebra](const input* from) POOLX_DETAIL_INLINED { return algebra.lift(from, all_lanes{}); };
    }
};

template <class Algebra, class Loader>
void slide_rows(const slide& s, const void* source, void* target, traffic& shared);

#ifdef POOLX_DETAIL_LANES

/// Maps each element, with one value for each channel as any further operand.
template <class Algebra, class F, class Source, class... Parameter>
class mapping_loader {
    using lane = typename Algebra::state;

public:
    using input = Source;

    explicit mapping_loader(const slide& s) : function_(*static_cast<const F*>(s.function)), parameters_(s.parameters) {
        // Lowering has seen to it. Knowing it takes the tests out of the loop.
        if (!host::has_usual_scalars(function_)) __builtin_unreachable();
    }

    POOLX_DETAIL_INLINE auto at(const Algebra& /*algebra*/, index_t channel) const {
        return at(channel, std::index_sequence_for<Parameter...>{});
    }

private:
    template <std::size_t... I>
    POOLX_DETAIL_INLINE auto at([[maybe_unused]] index_t channel, std::index_sequence<I...> /*parameters*/) const {
        return [this, ... own = host::to_batch<lane>(host::load_lanes<lane>(
                          static_cast<const Parameter*>(parameters_[I]) + channel))](const input* from)
                   POOLX_DETAIL_INLINED {
                       const batch<lane> x = host::to_batch<lane>(host::load_lanes<lane>(from));
                       return host::in_register(host::to_raw(host::apply_to_lanes(function_, x, own...)));
                   };
    }

    F function_;
    const void* const* parameters_;
};

template <class Algebra, class Loader>
class slider {
    using vector = typename Algebra::vector;
    using input = typename Loader::input;
    using output = typename Algebra::output;
    static constexpr index_t lanes = Algebra::traits.lanes;

public:
    /// Of a row's channels at a time.
    static constexpr index_t most_vectors = 8192 / static_cast<index_t>(sizeof(vector));

    /// For the channels from `first` on. `Carries` is 1 for windows that share at most half their columns, and 2 for
    /// three columns at stride 1.
    template <index_t Carries>
    [[gnu::noinline]] static void run(const slide& given, const input* source, output* target, index_t first,
                                      index_t length, traffic& shared) {
        // A copy, which no store can change.
        const slide s = given;
        vector carried[Carries][most_vectors];
        const Algebra algebra(s.op);
        const slider self(s, algebra, first, length);
        const index_t size = s.windows.size;
        const index_t stride = s.windows.stride;
        const index_t shared_columns = Carries == 2 ? 1 : greater(size - stride, 0);
        const index_t own_columns = Carries == 2 ? 0 : size - 2 * shared_columns;
        const bool streamed = shared.takes_streamed(target + first, (length | s.step.target | s.rows.step.target) *
                                                                        static_cast<index_t>(sizeof(output)));
        prefetcher::cursor ahead(shared, s.rows.count * s.windows.output,
                                 length / lanes * (lesser(size, stride) * s.column_tap_count + 2));
        index_t counted = 0;
        auto divisor = algebra.divisor(1);
        for (index_t row = 0; row < s.rows.count; ++row) {
            const input* const from = source + row * s.rows.step.source;
            output* to = target + row * s.rows.step.target;
            index_t start = -s.windows.before;
            vector* older = carried[0];
            vector* newer = carried[Carries - 1];
            for (index_t i = 0; i < Carries && shared_columns > 0; ++i)
                self.with_any_taps(from, {}, {start + i, shared_columns},
                                   [&](index_t v, index_t /*j*/, const vector& /*own*/, const vector& next)
                                       POOLX_DETAIL_INLINED { carried[i][v] = next; });
            index_t left = s.windows.output;
            while (left > 0) {
                if constexpr (Algebra::traits.divides) {
                    const index_t columns = lesser(start + size, s.counted_end) - greater(start, s.counted_begin);
                    if (columns != counted) divisor = algebra.divisor(s.column_count * (counted = columns));
                }
                const auto write = [&](index_t j, const vector& all) POOLX_DETAIL_INLINED {
                    algebra.finish(to + j, nullptr, 0, all, divisor, all_lanes{}, streamed);
                };
                const auto carry_on = [&](index_t v, index_t j, const vector& own,
                                          const vector& next) POOLX_DETAIL_INLINED {
                    const vector all = self.merged(older[v], Carries == 2 ? newer[v] : own, next);
                    older[v] = next;
                    write(j, all);
                };
                const auto move_on = [&]() POOLX_DETAIL_INLINED {
                    ahead.advance();
                    --left, start += stride, to += s.step.target;
                    std::swap(older, newer);
                };
                // A loop of its own, since with few channels the tests above would take as long as a window.
                const auto take_interior = [&](auto taps) POOLX_DETAIL_INLINED {
                    // After a window that starts in the padding, the divisor changes.
                    const bool is_inside = start >= 0;
                    do {
                        self.template with_few_taps<decltype(taps)::value, Carries == 1>(
                            from + (start + 2) * s.step.source, carry_on);
                        move_on();
                    } while (is_inside && left > 0 && start + 3 <= s.windows.input);
                };
                const bool is_usual =
                    size == 3 && shared_columns == 1 && start + Carries >= 0 && start + 3 <= s.windows.input;
                if (is_usual && s.column_tap_count == 3) {
                    take_interior(std::integral_constant<int, 3>{});
                } else if (is_usual && s.column_tap_count == 2) {
                    take_interior(std::integral_constant<int, 2>{});
                } else {
                    self.with_any_taps(
                        from, {start + shared_columns, own_columns}, {start + size - shared_columns, shared_columns},
                        [&](index_t v, index_t j, const vector& a, const vector& b)
                            POOLX_DETAIL_INLINED { shared_columns == 0 ? write(j, a) : carry_on(v, j, a, b); });
                    move_on();
                }
            }
        }
    }

private:
    /// Of columns.
    struct span {
        index_t first;
        index_t count;
    };

    POOLX_DETAIL_INLINE slider(const slide& s, const Algebra& algebra, index_t first, index_t length)
        : s_(s), algebra_(algebra), loader_(s), first_(first), length_(length) {}

    POOLX_DETAIL_INLINE vector merged(const vector& a, const vector& b, const vector& c) const {
        if constexpr (requires { algebra_.merge(a, b, c); }) {
            return algebra_.merge(a, b, c);
        } else {
            return algebra_.merge(algebra_.merge(a, b), c);
        }
    }

    /// Calls use(the vector's number, its first channel, the column before `column` if that is wanted, that column).
    /// The last vector starts early, to be full.
    template <int Taps, bool WithOwn, class Use>
    POOLX_DETAIL_INLINE void with_few_taps(const input* column, const Use& use) const {
        const input* const rows[]{column + s_.column_taps[0], column + s_.column_taps[1],
                                  column + s_.column_taps[Taps - 1]};
        const index_t back = s_.step.source;
        const auto make = [&](index_t v, index_t j) POOLX_DETAIL_INLINED {
            const auto load = loader_.at(algebra_, j);
            const auto at = [&](index_t offset) POOLX_DETAIL_INLINED {
                if constexpr (Taps == 2) return algebra_.merge(load(rows[0] + offset), load(rows[1] + offset));
                return merged(load(rows[0] + offset), load(rows[1] + offset), load(rows[2] + offset));
            };
            use(v, j, WithOwn ? at(j - back) : vector{}, at(j));
        };
        const index_t last = first_ + length_ - lanes;
        index_t v = 0;
        for (index_t j = first_; j < last; j += lanes) make(v++, j);
        make(v, last);
    }

    /// The same for two spans, of which only the columns inside count. Two vectors share each turn of the loops.
    template <class Use>
    POOLX_DETAIL_INLINE void with_any_taps(const input* row, const span& own, const span& next, const Use& use) const {
        const index_t last = first_ + length_ - lanes;
        for (index_t v = 0, j = first_;; v += 2, j = lesser(j + 2 * lanes, last)) {
            const index_t k = lesser(j + lanes, last);
            vector found[2][2];
            merge_columns(row, own, j, k, found[0]);
            merge_columns(row, next, j, k, found[1]);
            use(v, j, found[0][0], found[1][0]);
            if (j < last) use(v + 1, k, found[0][1], found[1][1]);
            if (k == last) return;
        }
    }

    POOLX_DETAIL_INLINE void merge_columns(const input* row, const span& columns, index_t j, index_t k,
                                           vector (&all)[2]) const {
        all[0] = all[1] = host::as<vector>(host::splat(algebra_.identity()));
        const auto load_first = loader_.at(algebra_, j);
        const auto load_second = loader_.at(algebra_, k);
        const index_t* const end = s_.column_taps + s_.column_tap_count;
        for (index_t at = greater(columns.first, 0); at < lesser(columns.first + columns.count, s_.windows.input);
             ++at) {
            const input* const a = host::opaque(row + at * s_.step.source + j);
            const input* const b = host::opaque(a + (k - j));
            const index_t* tap = s_.column_taps;
            for (; tap + 1 < end; tap += 2) {
                all[0] = merged(all[0], load_first(a + tap[0]), load_first(a + tap[1]));
                all[1] = merged(all[1], load_second(b + tap[0]), load_second(b + tap[1]));
            }
            if (tap == end) continue;
            all[0] = algebra_.merge(all[0], load_first(a + *tap));
            all[1] = algebra_.merge(all[1], load_second(b + *tap));
        }
    }

    const slide& s_;
    const Algebra& algebra_;
    const Loader loader_;
    const index_t first_;
    const index_t length_;
};

template <class Algebra, class Loader>
void slide_rows(const slide& s, const void* source, void* target, traffic& shared) {
    using kernel = slider<Algebra, Loader>;
    constexpr index_t lanes = Algebra::traits.lanes;
    constexpr index_t most = kernel::most_vectors * lanes;
    const auto run = s.windows.size > 2 * s.windows.stride ? kernel::template run<2> : kernel::template run<1>;
    for (index_t done = 0; done < s.length; done += most) {
        const index_t first = lesser(done, s.length - lanes);
        run(s, static_cast<const typename Loader::input*>(source), static_cast<typename Algebra::output*>(target),
            first, lesser(s.length - first, most), shared);
    }
}

#endif

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
