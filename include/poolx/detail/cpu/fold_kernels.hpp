// The inner loops of pooling: merge the taps of a run.
#pragma once

#include <poolx/detail/cpu/algebras.hpp>
#include <poolx/detail/cpu/runs.hpp>
#include <poolx/detail/cpu/streaming.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

enum class fold_mode : std::uint8_t {
    /// Each lane is one window.
    lanewise,
    /// As `lanewise`, then only every other lane is kept.
    evens,
    /// As `lanewise`, then neighbouring lanes merge.
    pairs,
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
    /// Indexed by the extra stream, from each tap's number on.
    const void* masks = nullptr;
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
[[gnu::noinline]] void finish_rows(const Algebra algebra, const fold_call& call, const run& r, traffic& shared) {
    const index_t n = r.divisor;
    using state = typename Algebra::state;
    constexpr index_t lanes = Algebra::lanes;
    const auto* states = static_cast<const state*>(call.source);
    const auto* columns = static_cast<const state*>(call.columns);
    auto* outputs = static_cast<typename Algebra::output*>(call.target);
    const auto finish = [&](auto count) POOLX_DETAIL_INLINED {
        r.template for_each_piece<lanes>(
            shared, 4, [&](index_t source, index_t target, index_t column) POOLX_DETAIL_INLINED {
                algebra.finish(outputs + target, host::load_lanes<state>(states + source, count), n,
                               columns == nullptr ? nullptr : columns + column, count);
            });
    };
    r.length < lanes ? finish(r.length) : finish(all_lanes{});
}

/// Takes many taps a few at a time along the whole row, since the processor foresees only a few streams. Each group
/// but the first is even, so that taps pair up as they would in one go.
template <class Fold>
POOLX_DETAIL_BOOKKEEPING void fold_in_groups(const fold_call& call, const run& r, index_t row_bytes, const Fold& fold) {
    const index_t group = 2 * greater(4, 8192 / row_bytes);
    r.for_each_row([&](index_t source, index_t target, index_t extra) {
        run row{{source, target, extra}, r.length};
        row.divisor = r.divisor;
        fold_call some = call;
        some.in_groups = true;
        for (index_t done = 0; done < r.tap_count; done += row.tap_count, some.continues = true) {
            row.taps = r.taps + done;
            row.tap_count = lesser(done == 0 ? group - 1 : group, r.tap_count - done);
            some.to_output = call.to_output && done + row.tap_count == r.tap_count;
            fold(some, row);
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
    static constexpr bool takes_bias = Lift && Algebra::traits.takes_bias;

public:
    static void fold(const Algebra& algebra, const fold_call& call, const run& r, traffic& ahead) {
        auto* kernel = choose_kernel(call, r);
        if (r.tap_count <= 32 || !can_continue(call, r)) return kernel(algebra, call, r, ahead);
        host::fold_in_groups(call, r, r.length * static_cast<index_t>(sizeof(source_type)),
                             [&](const fold_call& group, const run& row) { kernel(algebra, group, row, ahead); });
    }

private:
    /// The target must be able to hold states, and no piece may overlap another.
    static bool can_continue(const fold_call& call, const run& r) {
        const index_t vectors = r.length / lanes;
        return call.mode == fold_mode::lanewise && r.slide_stride == 0 &&
               (!call.to_output || sizeof(typename Algebra::output) == sizeof(state)) && r.length % lanes == 0 &&
               vectors > 4 && vectors % group_for(vectors) == 0;
    }

    /// The most vectors at a time that waste little at a row's end.
    static index_t group_for(index_t vectors) {
        if (vectors % 4 == 0) return 4;
        if (vectors % 3 == 0) return 3;
        if (vectors > 18 || vectors == 7 || vectors == 11) return 4;
        return vectors % 2 == 1 ? 3 : 2;
    }

    static auto* choose_kernel(const fold_call& call, const run& r) {
        const index_t vectors = (r.length + lanes - 1) / lanes;
        if (r.slide_stride > 0) {
            if (vectors % 4 == 0 || vectors > 9) return r.length >= 4 * lanes ? sliding<4> : sliding<2>;
            return r.length >= 2 * lanes ? sliding<2> : sliding<1>;
        }
        if constexpr (!takes_bias) {
            if (call.mode == fold_mode::across) return call.inner == 1 ? across : across_groups;
        }
        if constexpr (!Lift) {
            if (call.mode == fold_mode::masked) return along_rows<1, 4, true>;
        }
        if (call.mode != fold_mode::lanewise) return vectors == 1 ? along_rows<2, 1> : along_rows<2, 2>;
        if (vectors == 1) return along_rows<1, 1>;

        const index_t group = group_for(vectors);
        return group == 4 ? along_rows<1, 4> : group == 3 ? along_rows<1, 3> : along_rows<1, 2>;
    }

    folder(const Algebra& algebra, const fold_call& call, const run& r)
        : algebra_(algebra), source_(static_cast<const source_type*>(call.source)), target_(call.target),
          columns_(static_cast<const state*>(call.columns)), taps_(r.taps), taps_end_(r.taps + r.tap_count),
          divisor_(r.divisor), finishes_(call.to_output), pairs_(call.mode == fold_mode::pairs),
          bias_(static_cast<const source_type*>(call.bias)), bias_per_lane_(call.bias_per_lane) {}

    template <class Count = all_lanes>
    POOLX_DETAIL_INLINE vector read(const source_type* from, Count count = {}) const {
        if constexpr (Lift) {
            return algebra_.lift(from, count);
        } else {
            return host::load_lanes<state>(from, count);
        }
    }

    template <class Count>
    POOLX_DETAIL_INLINE vector read(const source_type* from, Count count, [[maybe_unused]] const vector& bias) const {
        if constexpr (takes_bias) {
            return algebra_.lift(from, count, bias);
        } else {
            return read(from, count);
        }
    }

    POOLX_DETAIL_INLINE vector merge(const vector& a, const vector& b, const vector& c) const {
        if constexpr (requires { algebra_.merge(a, b, c); }) {
            return algebra_.merge(a, b, c);
        } else {
            return algebra_.merge(a, algebra_.merge(b, c));
        }
    }

    template <class Count>
    POOLX_DETAIL_INLINE void write(void* to, index_t target, index_t column, vector v, Count count,
                                   bool streamed = false) const {
        if constexpr (Algebra::traits.finish == finishing::in_registers) {
            using output = typename Algebra::output;
            if (finishes_) v = algebra_.finished(v, divisor_, columns_ == nullptr ? nullptr : columns_ + column, count);
            if constexpr (sizeof(output) != sizeof(state)) {
                if (finishes_) return host::store_lanes(static_cast<output*>(to) + target, v, count);
            }
        }
        host::store_or_stream(static_cast<state*>(to) + target, v, count, streamed);
    }

    template <class Count>
    POOLX_DETAIL_INLINE vector bias_at([[maybe_unused]] index_t row, [[maybe_unused]] index_t j,
                                       [[maybe_unused]] Count count) const {
        if constexpr (takes_bias)
            return bias_per_lane_ ? host::load_lanes<state>(bias_ + row + j, count)
                                  : vector(static_cast<state>(bias_[row]));
        return vector(state{});
    }

    /// Sets each v[i] to the merge of all at(tap, i), or if it `continues` merges them into it.
    template <std::size_t N, class At>
    POOLX_DETAIL_INLINE void merge_taps(vector (&v)[N], bool continues, const At& at) const {
        constexpr auto n = static_cast<index_t>(N);
        const tap* t = taps_;
        if (!continues) {
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < n; ++i) v[i] = at(*t, i);
            ++t;
        }
        for (; t + 1 < taps_end_; t += 2) {
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < n; ++i) v[i] = merge(v[i], at(t[0], i), at(t[1], i));
        }
        if (t != taps_end_) {
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < n; ++i) v[i] = algebra_.merge(v[i], at(*t, i));
        }
    }

    /// Makes N vectors of the target at once, so that the merges do not wait for each other, from `Step` times as many
    /// of the source. The last starts early in a short row. N = 1 is for rows of one vector or less.
    template <index_t Step, index_t N, bool Masked = false>
    [[gnu::noinline]] static void along_rows(const Algebra& algebra, const fold_call& call, const run& r,
                                             traffic& ahead) {
        using count_type = std::conditional_t<N == 1, index_t, all_lanes>;
        constexpr index_t loads = Step * N;
        const folder self(algebra, call, r);
        const index_t last = N == 1 ? 0 : lesser((N - 1) * lanes, r.length - lanes);
        const index_t unused = Step == 2 && !self.pairs_ ? 1 : 0;
        const auto place = [last](index_t i) { return i + 1 == N ? last : i * lanes; };
        const auto load_place = [&](index_t i) { return Step * place(i / Step) + (i % Step) * (lanes - unused); };
        count_type count{};
        count_type counts[loads]{};
        if constexpr (N == 1) {
            count = r.length;
            for (index_t i = 0; i < loads; ++i)
                counts[i] = greater(lesser(Step * count - unused - load_place(i), lanes), 0);
        }
        const bool streamed = !call.in_groups && r.template streams<state>(ahead, call.target);
        const bool continues = Step == 1 && !Masked && call.continues;
        const auto* masks = static_cast<const state*>(call.masks);
        const vector nothing(algebra.identity());
        const auto make = [&](index_t source, index_t target, index_t column) POOLX_DETAIL_INLINED {
            vector v[loads]{};
            vector biases[loads]{};
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < loads; ++i) {
                biases[i] = self.bias_at(column, place(i), count);
                if (continues)
                    v[i] = host::load_lanes<state>(static_cast<state*>(self.target_) + target + place(i), count);
            }
            self.merge_taps(v, continues, [&](const tap& t, index_t i) POOLX_DETAIL_INLINED {
                const vector value = self.read(self.source_ + source + t.offset + load_place(i), counts[i], biases[i]);
                if constexpr (Masked)
                    return host::blended(host::load_lanes<state>(masks + t.number + column + place(i)), value, nothing);
                return value;
            });
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < N; ++i) {
                if constexpr (Step == 2)
                    v[i] = self.pairs_ ? self.merge_pairs(v[2 * i], v[2 * i + 1])
                                       : host::shuffled<evens_tight>(v[2 * i], v[2 * i + 1]);
                self.write(self.target_, target + place(i), column + place(i), v[i], count, streamed);
            }
        };
        r.template for_each_piece<N * lanes, Step>(ahead, loads * (r.tap_count + 2), make,
                                                   takes_bias && !self.bias_per_lane_ ? 0 : 1);
    }

    /// Walks N vectors along the sliding axis. Each column of taps is merged once, for all the windows that have it.
    template <index_t N>
    [[gnu::noinline]] static void sliding(const Algebra& algebra, const fold_call& call, const run& r,
                                          traffic& shared) {
        const folder self(algebra, call, r);

        const index_t columns = (r.slide.count - 1) * r.slide_stride + 3;
        const bool streamed = r.template streams<state>(shared, call.target);
        prefetcher::cursor ahead(shared, r.row_count() * ((r.length + N * lanes - 1) / (N * lanes)) * columns,
                                 N * (r.tap_count + 2));

        r.for_each_row([&](index_t row_source, index_t row_target, index_t column) POOLX_DETAIL_INLINED {
            for (index_t next = 0; next < r.length; next += N * lanes) {
                const index_t j = N == 1 ? next : lesser(next, r.length - N * lanes);
                const source_type* from = self.source_ + row_source + j;
                index_t target = row_target + j;
                std::conditional_t<N == 1, index_t, all_lanes> count{};
                if constexpr (N == 1) count = lesser(lanes, r.length - j);
                vector biases[N];
                vector first[N]{};
                vector second[N]{};
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < N; ++i) biases[i] = self.bias_at(column, j + i * lanes, count);
                for (index_t left = columns, missing = 3; left > 0; --left, from += r.slide.step[source_stream]) {
                    ahead.advance();
                    vector third[N];
                    self.merge_taps(third, false, [&](const tap& t, index_t i) POOLX_DETAIL_INLINED {
                        return self.read(from + t.offset + i * lanes, count, biases[i]);
                    });
                    if (--missing == 0) {
                        POOLX_DETAIL_UNROLL
                        for (index_t i = 0; i < N; ++i)
                            self.write(self.target_, target + i * lanes, 0, self.merge(first[i], second[i], third[i]),
                                       count, streamed);
                        target += r.slide.step[target_stream];
                        missing = r.slide_stride;
                    }
                    POOLX_DETAIL_UNROLL
                    for (index_t i = 0; i < N; ++i) first[i] = std::exchange(second[i], third[i]);
                }
            }
        });
    }

    POOLX_DETAIL_INLINE vector merge_pairs(const vector& a, const vector& b) const {
        return algebra_.merge(host::shuffled<evens>(a, b), host::shuffled<odds>(a, b));
    }

    /// Merges the vectors at 0, `step`, ... of the first `length` elements of each tap.
    POOLX_DETAIL_INLINE vector merge_along(const source_type* from, index_t step, index_t length, index_t whole,
                                           prefetcher::cursor& ahead) const {
        const vector nothing(algebra_.identity());
        const index_t rest = greater(length - whole * step, 0);
        vector sum = nothing;
        for (const tap* t = taps_; t != taps_end_; ++t) {
            const source_type* next = from + t->offset;
            index_t left = whole;
            for (; left >= 4; left -= 4, next += 4 * step) {
                ahead.advance();
                sum = merge(sum, merge(read(next), read(next + step), read(next + 2 * step)), read(next + 3 * step));
            }
            ahead.advance();
            for (; left > 0; --left, next += step) sum = algebra_.merge(sum, read(next));
            sum = algebra_.merge(sum, host::first_lanes(read(next, rest), rest, nothing));
        }
        return sum;
    }

    /// Makes one vector of each window, then merges the lanes of `lanes` windows together.
    [[gnu::noinline]] static void across(const Algebra& algebra, const fold_call& call, const run& r, traffic& shared) {
        const folder self(algebra, call, r);
        const index_t length = r.reach;
        prefetcher::cursor ahead(shared, r.row_count() * r.tap_count * (length / lanes / 4 + 1), 6);
        vector sums[lanes];
        index_t targets[lanes];
        index_t count = 0;
        r.for_each_row([&](index_t source, index_t target, index_t /*column*/) POOLX_DETAIL_INLINED {
            sums[count] = self.merge_along(self.source_ + source, lanes, length, length / lanes, ahead);
            targets[count] = target;
            if (++count == lanes) self.write_each(sums, targets, std::exchange(count, 0));
        });
        if (count > 0) self.write_each(sums, targets, count);
    }

    [[gnu::noinline]] void write_each(vector* sums, const index_t* targets, index_t count) const {
        for (index_t i = count; i < lanes; ++i) sums[i] = sums[0];
        for (index_t left = lanes / 2; left > 0; left /= 2) {
            for (index_t i = 0; i < left; ++i) sums[i] = merge_pairs(sums[2 * i], sums[2 * i + 1]);
        }
        state results[lanes];
        write(results, 0, 0, sums[0], all_lanes{});
        const auto put = [&]<class T>(T* to) {
            for (index_t i = 0; i < count; ++i)
                std::memcpy(static_cast<void*>(to + targets[i]), reinterpret_cast<const T*>(results) + i, sizeof(T));
        };
        if constexpr (Algebra::traits.finish == finishing::in_registers) {
            if (finishes_) return put(static_cast<typename Algebra::output*>(target_));
        }
        put(static_cast<state*>(target_));
    }

    /// `inner` vectors hold a whole number of groups, so each of their lanes keeps to one channel.
    POOLX_DETAIL_BOOKKEEPING static void across_groups(const Algebra& algebra, const fold_call& call, const run& r,
                                                       traffic& shared) {
        const folder self(algebra, call, r);
        const index_t inner = call.inner;
        const index_t step = inner * lanes;
        r.for_each_row([&](index_t source, index_t target, index_t /*column*/) POOLX_DETAIL_INLINED {
            state groups[lanes * lanes / 2 + lanes];
            for (index_t j = 0; j < step; j += lanes) {
                const index_t length = r.reach * inner - j;
                const index_t whole = (length + step - lanes) / step;
                prefetcher::cursor ahead(shared, r.tap_count * (whole / 4 + 1), 6);
                host::store_lanes(groups + j, self.merge_along(self.source_ + source + j, step, length, whole, ahead));
            }
            vector sum(algebra.identity());
            host::store_lanes(groups + step, sum);
            for (index_t j = 0; j < step; j += inner) sum = algebra.merge(sum, host::load_lanes<state>(groups + j));
            self.write(self.target_, target, 0, sum, inner);
        });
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
    const source_type* bias_;
    bool bias_per_lane_;
};

#endif

template <class Algebra>
void fold(const Algebra& algebra, const fold_call& call, const run& r, [[maybe_unused]] traffic& ahead) {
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
