// Pooling kernels whose lanes are neighbouring windows, or channels.
#pragma once

#include <poolx/detail/cpu/folder.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

#ifdef POOLX_DETAIL_LANES

/// Makes N vectors of the target at once, so that the merges do not wait for each other, from `Step` times as many
/// of the source. The last starts early in a short row. N = 1 is for rows of one vector or less,
/// which with a `Step` of 1 may still be halved.
template <class Folder, index_t Step, index_t N, bool Masked = false>
[[gnu::noinline]] void along_rows(const typename Folder::algebra_type& algebra, const fold_call& call, const run& r,
                                  traffic& ahead) {
    using state = typename Folder::state;
    using vector = typename Folder::vector;
    constexpr index_t lanes = Folder::lanes;
    using count_type = std::conditional_t<N == 1, index_t, all_lanes>;
    constexpr index_t loads = Step * N;
    const Folder self(algebra, call, r);
    const index_t last = N == 1 ? 0 : lesser((N - 1) * lanes, r.length - lanes);
    const bool halves = Step == 2 || (N == 1 && call.mode != fold_mode::lanewise);
    const index_t unused = halves && !self.pairs ? 1 : 0;
    const auto place = [&](index_t i) { return i + 1 == N ? last : i * lanes; };
    const auto load_place = [&](index_t i) { return Step * place(i / Step) + (i % Step) * (lanes - unused); };
    count_type count{};
    count_type counts[loads]{};
    if constexpr (N == 1) {
        count = r.length;
        for (index_t i = 0; i < loads; ++i)
            counts[i] = greater(lesser((halves ? 2 : 1) * count - unused - load_place(i), lanes), 0);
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
            if (continues) v[i] = host::load_lanes<state>(static_cast<state*>(self.target) + target + place(i), count);
        }
        self.merge_taps(v, continues, [&](const tap& t, index_t i) POOLX_DETAIL_INLINED {
            const vector value = self.read(self.source + source + t.offset + load_place(i), counts[i], biases[i]);
            if constexpr (Masked)
                return host::blended(host::load_lanes<state>(masks + t.number + column + place(i)), value, nothing);
            return value;
        });
        POOLX_DETAIL_UNROLL
        for (index_t i = 0; i < N; ++i) {
            const vector& low = v[Step * i];
            const vector& high = v[Step * i + Step - 1];
            if (halves) v[i] = self.pairs ? self.merge_pairs(low, high) : host::shuffled<evens_tight>(low, high);
            self.write(self.target, target + place(i), column + place(i), v[i], count, streamed);
        }
    };
    r.template for_each_piece<N * lanes, Step>(ahead, loads * (r.tap_count + 2), make,
                                               Folder::takes_bias && !self.bias_per_lane ? 0 : 1);
}

/// Walks N vectors along the sliding axis. Each column of taps is merged once, for all the windows that have it.
template <class Folder, index_t N>
[[gnu::noinline]] void sliding(const typename Folder::algebra_type& algebra, const fold_call& call, const run& r,
                               traffic& shared) {
    using state = typename Folder::state;
    using vector = typename Folder::vector;
    constexpr index_t lanes = Folder::lanes;
    const Folder self(algebra, call, r);
    const index_t columns = (r.slide.count - 1) * r.slide_stride + 3;
    const bool streamed = r.template streams<state>(shared, call.target);
    prefetcher::cursor ahead(shared, r.row_count() * ((r.length + N * lanes - 1) / (N * lanes)) * columns,
                             N * (r.tap_count + 2));

    r.for_each_row([&](index_t row_source, index_t row_target, index_t column) POOLX_DETAIL_INLINED {
        for (index_t next = 0; next < r.length; next += N * lanes) {
            const index_t j = N == 1 ? next : lesser(next, r.length - N * lanes);
            const auto* from = self.source + row_source + j;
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
                        self.write(self.target, target + i * lanes, 0, self.merge(first[i], second[i], third[i]), count,
                                   streamed);
                    target += r.slide.step[target_stream];
                    missing = r.slide_stride;
                }
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < N; ++i) first[i] = std::exchange(second[i], third[i]);
            }
        }
    });
}

/// Windows of three at stride 2, in one pass and without padding: each shares an end with its neighbour.
template <class Folder>
[[gnu::noinline]] void in_triples(const typename Folder::algebra_type& algebra, const fold_call& call, const run& r,
                                  traffic& shared) {
    using vector = typename Folder::vector;
    constexpr index_t lanes = Folder::lanes;
    const Folder self(algebra, call, r);
    const index_t width = call.width;
    const index_t length = call.length;
    // A window that starts on an even lane needs the next vector, so it is written one step late.
    const index_t delay = call.starts_early ? 0 : lanes;
    const vector nothing(algebra.identity());
    prefetcher::cursor ahead(shared, r.row_count() * ((width + 2 * lanes - 1) / (2 * lanes)), 2 * (r.tap_count + 2));
    r.for_each_row([&](index_t source, index_t target, index_t column) POOLX_DETAIL_INLINED {
        vector last_even = nothing;
        vector last_odd = nothing;
        for (index_t j = 0; j < length + delay; j += lanes) {
            const auto* from = self.source + source + 2 * j;
            const index_t left = width - 2 * j;
            vector v[2] = {nothing, nothing};
            if (left >= 2 * lanes) {
                self.merge_taps(v, false, [&](const tap& t, index_t i) POOLX_DETAIL_INLINED {
                    return self.read(from + t.offset + i * lanes);
                });
            } else if (left > 0) {
                const index_t counts[2] = {lesser(left, lanes), greater(left - lanes, 0)};
                self.merge_taps(v, false, [&](const tap& t, index_t i) POOLX_DETAIL_INLINED {
                    return self.read(from + t.offset + i * counts[0], counts[i]);
                });
                v[0] = host::first_lanes(v[0], counts[0], nothing);
                v[1] = host::first_lanes(v[1], counts[1], nothing);
            }
            if (left > 0) ahead.advance();
            const vector even = host::shuffled<evens>(v[0], v[1]);
            const vector odd = host::shuffled<odds>(v[0], v[1]);
            if (j >= delay) {
                const vector merged =
                    delay == 0 ? self.merge(host::shuffled<from_last>(last_odd, odd), even, odd)
                               : self.merge(last_even, last_odd, host::shuffled<from_second>(last_even, even));
                const index_t at = j - delay;
                at + lanes <= length ? self.write(self.target, target + at, column + at, merged, all_lanes{})
                                     : self.write(self.target, target + at, column + at, merged, length - at);
            }
            last_even = even;
            last_odd = odd;
        }
    });
}

/// Turns states into outputs, for an algebra whose `finish` is too long to repeat in every kernel.
template <class Algebra>
[[gnu::noinline]] void finish_rows(const Algebra algebra, const fold_call& call, const run& r, traffic& shared) {
    using state = typename Algebra::state;
    const index_t n = r.divisor;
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

#endif

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
