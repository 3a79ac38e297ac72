// Pooling kernels whose lanes are the taps of one window. They read in the order of memory, where the processor's
// own prefetching beats fetching the next tile.
#pragma once

#include <poolx/detail/cpu/folder.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

#ifdef POOLX_DETAIL_LANES

/// Merges the first `length` elements of each tap into one vector.
template <class Folder>
POOLX_DETAIL_INLINE auto merge_along(const Folder& self, const typename Folder::source_type* from, index_t length) {
    using vector = typename Folder::vector;
    const vector nothing(self.algebra.identity());
    constexpr index_t step = Folder::lanes;
    const index_t rest = length % step;
    vector sum = nothing;
    for (const tap* t = self.taps; t != self.taps_end; ++t) {
        const auto* next = from + t->offset;
        index_t left = length / step;
        for (; left >= 4; left -= 4, next += 4 * step) {
            host::announce_stream(next);
            sum = self.merge(sum, self.merge(self.read(next), self.read(next + step), self.read(next + 2 * step)),
                             self.read(next + 3 * step));
        }
        for (; left > 0; --left, next += step) sum = self.algebra.merge(sum, self.read(next));
        sum = self.algebra.merge(sum, host::first_lanes(self.read(next, rest), rest, nothing));
    }
    return sum;
}

/// Merges the lanes of each vector, all vectors at once, and writes the results.
template <class Folder>
[[gnu::noinline]] void write_each(const Folder& self, typename Folder::vector* sums, const index_t* targets,
                                  index_t count) {
    using algebra = typename Folder::algebra_type;
    using state = typename Folder::state;
    constexpr index_t lanes = Folder::lanes;
    for (index_t i = count; i < lanes; ++i) sums[i] = sums[0];
    for (index_t left = lanes / 2; left > 0; left /= 2) {
        for (index_t i = 0; i < left; ++i) sums[i] = self.merge_pairs(sums[2 * i], sums[2 * i + 1]);
    }
    state results[lanes];
    self.write(results, 0, 0, sums[0], all_lanes{});
    const auto put = [&]<class T>(T* to) {
        for (index_t i = 0; i < count; ++i)
            std::memcpy(static_cast<void*>(to + targets[i]), reinterpret_cast<const T*>(results) + i, sizeof(T));
    };
    if constexpr (algebra::traits.finish == finishing::in_registers) {
        if (self.finishes) return put(static_cast<typename algebra::output*>(self.target));
    }
    put(static_cast<state*>(self.target));
}

/// Makes one vector of each window, then merges the lanes of `lanes` windows together.
template <class Folder>
[[gnu::noinline]] void across(const typename Folder::algebra_type& algebra, const fold_call& call, const run& r,
                              traffic& /*shared*/) {
    using vector = typename Folder::vector;
    constexpr index_t lanes = Folder::lanes;
    const Folder self(algebra, call, r);
    vector sums[lanes];
    index_t targets[lanes];
    index_t count = 0;
    r.for_each_row([&](index_t source, index_t target, index_t /*column*/) POOLX_DETAIL_INLINED {
        sums[count] = host::merge_along(self, self.source + source, r.reach);
        targets[count] = target;
        if (++count == lanes) host::write_each(self, sums, targets, std::exchange(count, 0));
    });
    if (count > 0) host::write_each(self, sums, targets, count);
}

/// How many vectors of sums fit the registers.
inline constexpr index_t register_sums = vector_bytes == 64 ? 16 : 12;

/// Merges `rows` rows of `period` elements into sums that fit the registers.
template <class Folder>
POOLX_DETAIL_INLINE void merge_short_rows(const Folder& self, typename Folder::vector* sums,
                                          const typename Folder::source_type* from, index_t rows, index_t period) {
    constexpr index_t lanes = Folder::lanes;
    const index_t whole = period / lanes;
    const index_t rest = period % lanes;
    typename Folder::vector held[register_sums];
    POOLX_DETAIL_UNROLL
    for (index_t i = 0; i < register_sums; ++i) held[i] = sums[i];
    auto last = sums[whole];
    for (; rows > 0; --rows, from += period) {
        host::announce_stream(from);
        POOLX_DETAIL_UNROLL
        for (index_t i = 0; i < register_sums; ++i) {
            if (i == whole) break;
            held[i] = self.algebra.merge(held[i], self.read(from + i * lanes));
        }
        if (rest > 0) last = self.algebra.merge(last, self.read(from + whole * lanes, rest));
    }
    POOLX_DETAIL_UNROLL
    for (index_t i = 0; i < register_sums; ++i) sums[i] = held[i];
    sums[whole] = last;
}

/// The same for sums in the cache, and a multiple of four rows: the quarters are read side by side, to spare stores.
template <class Folder>
POOLX_DETAIL_INLINE void merge_long_rows(const Folder& self, typename Folder::vector* sums,
                                         const typename Folder::source_type* from, index_t rows, index_t period) {
    constexpr index_t lanes = Folder::lanes;
    const index_t quarter = rows / 4 * period;
    const index_t whole = period / lanes;
    for (const auto* row = from; row != from + quarter; row += period) {
        const auto add = [&](index_t i, auto count) POOLX_DETAIL_INLINED {
            const auto at = [&](index_t q)
                                POOLX_DETAIL_INLINED { return self.read(row + q * quarter + i * lanes, count); };
            sums[i] = self.merge(self.merge(sums[i], at(0), at(1)), at(2), at(3));
        };
        for (index_t i = 0; i < whole; ++i) add(i, all_lanes{});
        if (period % lanes > 0) add(whole, period % lanes);
    }
}

/// Merges `length` elements into the sums, `period` at a time.
template <class Folder>
POOLX_DETAIL_INLINE void merge_periods(const Folder& self, typename Folder::vector* sums,
                                       const typename Folder::source_type* from, index_t length, index_t period) {
    constexpr index_t lanes = Folder::lanes;
    const bool is_short = period <= register_sums * lanes;
    const index_t rows = is_short ? length / period : length / period / 4 * 4;
    is_short ? host::merge_short_rows(self, sums, from, rows, period)
             : host::merge_long_rows(self, sums, from, rows, period);
    for (index_t j = rows * period, place = 0; j < length;) {
        const index_t count = lesser(lesser(length - j, period - place), lanes);
        auto& sum = sums[place / lanes];
        sum = host::first_lanes(self.algebra.merge(sum, self.read(from + j, count)), count, sum);
        j += count;
        place = place + count == period ? 0 : place + count;
    }
}

/// For taps of several elements. Short ones take turns among several sets of sums, to fill the lanes.
template <class Folder>
[[gnu::noinline]] void across_groups(const typename Folder::algebra_type& algebra, const fold_call& call, const run& r,
                                     traffic& /*shared*/) {
    using state = typename Folder::state;
    constexpr index_t lanes = Folder::lanes;
    const Folder self(algebra, call, r);
    const index_t inner = call.inner;
    index_t period = inner;
    while (2 * period <= lesser(register_sums * lanes, r.reach * inner / 2)) period *= 2;
    typename Folder::vector sums[widest_group_vectors + 1];
    r.for_each_row([&](index_t source, index_t target, index_t /*column*/) POOLX_DETAIL_INLINED {
        for (index_t i = 0; i <= greater(ceil_div(period, lanes), register_sums); ++i) sums[i] = algebra.identity();
        for (const tap* t = self.taps; t != self.taps_end; ++t)
            host::merge_periods(self, sums, self.source + source + t->offset, r.reach * inner, period);
        for (index_t width = period / 2; width >= inner; width /= 2) {
            const auto* second_half = reinterpret_cast<const state*>(sums) + width;
            for (index_t i = 0; i * lanes < width; ++i)
                sums[i] = algebra.merge(sums[i], host::load_lanes<state>(second_half + i * lanes));
        }
        for (index_t j = 0; j < inner; j += lanes)
            self.write(self.target, target + j, 0, sums[j / lanes], lesser(inner - j, lanes));
    });
}

#endif

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
