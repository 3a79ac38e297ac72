// Pooling kernels whose lanes are the taps of one window.
#pragma once

#include <poolx/detail/cpu/folder.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

#ifdef POOLX_DETAIL_LANES

/// Merges the vectors at 0, `step`, ... of the first `length` elements of each tap.
template <class Folder>
POOLX_DETAIL_INLINE auto merge_along(const Folder& self, const typename Folder::source_type* from, index_t step,
                                     index_t length, index_t whole, prefetcher::cursor& ahead) {
    using vector = typename Folder::vector;
    const vector nothing(self.algebra.identity());
    const index_t rest = greater(length - whole * step, 0);
    vector sum = nothing;
    for (const tap* t = self.taps; t != self.taps_end; ++t) {
        const auto* next = from + t->offset;
        index_t left = whole;
        for (; left >= 4; left -= 4, next += 4 * step) {
            ahead.advance();
            sum = self.merge(sum, self.merge(self.read(next), self.read(next + step), self.read(next + 2 * step)),
                             self.read(next + 3 * step));
        }
        ahead.advance();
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
                              traffic& shared) {
    using vector = typename Folder::vector;
    constexpr index_t lanes = Folder::lanes;
    const Folder self(algebra, call, r);
    const index_t length = r.reach;
    prefetcher::cursor ahead(shared, r.row_count() * r.tap_count * (length / lanes / 4 + 1), 6);
    vector sums[lanes];
    index_t targets[lanes];
    index_t count = 0;
    r.for_each_row([&](index_t source, index_t target, index_t /*column*/) POOLX_DETAIL_INLINED {
        sums[count] = host::merge_along(self, self.source + source, lanes, length, length / lanes, ahead);
        targets[count] = target;
        if (++count == lanes) host::write_each(self, sums, targets, std::exchange(count, 0));
    });
    if (count > 0) host::write_each(self, sums, targets, count);
}

/// `inner` vectors hold a whole number of groups, so each of their lanes keeps to one channel.
template <class Folder>
[[gnu::noinline]] void across_groups(const typename Folder::algebra_type& algebra, const fold_call& call, const run& r,
                                     traffic& shared) {
    using vector = typename Folder::vector;
    constexpr index_t lanes = Folder::lanes;
    const Folder self(algebra, call, r);
    const index_t inner = call.inner;
    const index_t step = inner * lanes;
    r.for_each_row([&](index_t source, index_t target, index_t /*column*/) POOLX_DETAIL_INLINED {
        typename Folder::state groups[lanes * lanes / 2 + lanes];
        for (index_t j = 0; j < step; j += lanes) {
            const index_t length = r.reach * inner - j;
            const index_t whole = (length + step - lanes) / step;
            prefetcher::cursor ahead(shared, r.tap_count * (whole / 4 + 1), 6);
            host::store_lanes(groups + j,
                              host::merge_along(self, self.source + source + j, step, length, whole, ahead));
        }
        vector sum(algebra.identity());
        host::store_lanes(groups + step, sum);
        for (index_t j = 0; j < step; j += inner)
            sum = algebra.merge(sum, host::load_lanes<typename Folder::state>(groups + j));
        self.write(self.target, target, 0, sum, inner);
    });
}

#endif

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
