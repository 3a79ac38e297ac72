// Kernels that follow one tap of each window, an element at a time.
#pragma once

#include <poolx/cpu/traffic.hpp>
#include <poolx/tensor/arithmetic.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class Visit>
POOLX_DETAIL_INLINE void for_each_window(const follow_call& call, traffic& shared, const Visit& visit) {
    const loop inner = call.inner;
    prefetcher::cursor ahead(shared, call.outer.count, 2 * inner.count);
    for (index_t turn = 0; turn < call.outer.count; ++turn) {
        ahead.advance();
        offsets at = stepped({}, turn, call.outer.step);
        for (index_t left = inner.count; left > 0; --left, at = stepped(at, 1, inner.step)) visit(at);
    }
}

/// Adds each window's value to the cell that it names, or overwrites that.
template <class T, class Tap, bool Overwrite>
[[gnu::noinline]] void scatter(const follow_call& call, traffic& shared) {
    host::for_each_window(call, shared,
                          [cells = static_cast<deposited_t<T, Overwrite>*>(call.cells),
                           values = static_cast<const T*>(call.values), numbers = static_cast<const Tap*>(call.numbers),
                           tap_offsets = call.tap_offsets,
                           count = call.tap_count](const offsets& at) POOLX_DETAIL_INLINED {
                              const std::uint64_t number = numbers[at.beside];
                              if (number < count) [[likely]]
                                  detail::deposit<Overwrite>(cells[at.source + tap_offsets[number]], values[at.target]);
                          });
}

template <class T, class Tap>
[[gnu::noinline]] void pick(const follow_call& call, traffic& shared) {
    host::for_each_window(call, shared,
                          [cells = static_cast<const T*>(call.cells), values = static_cast<T*>(call.values),
                           numbers = static_cast<const Tap*>(call.numbers), tap_offsets = call.tap_offsets,
                           count = call.tap_count](const offsets& at) POOLX_DETAIL_INLINED {
                              const std::uint64_t number = numbers[at.beside];
                              values[at.target] = number < count ? cells[at.source + tap_offsets[number]] : T{};
                          });
}

/// Gives the position of each window's tap. All numbers name one.
template <class Tap>
[[gnu::noinline]] void locate_taps(const follow_call& call, traffic& shared) {
    host::for_each_window(
        call, shared,
        [first = call.position, positions = static_cast<index_t*>(call.values),
         numbers = static_cast<const Tap*>(call.numbers), tap_offsets = call.tap_offsets](const offsets& at)
            POOLX_DETAIL_INLINED { positions[at.target] = first + at.source + tap_offsets[numbers[at.beside]]; });
}

/// The inverse. The list holds the number of the tap at each distance from a window's start, or -1.
template <class Index>
[[gnu::noinline]] void number_positions(const follow_call& call, traffic& shared) {
    host::for_each_window(call, shared,
                          [first = call.position, numbers = static_cast<std::uint64_t*>(call.values),
                           positions = static_cast<const Index*>(call.numbers), list = call.tap_offsets,
                           count = call.tap_count](const offsets& at) POOLX_DETAIL_INLINED {
                              const std::uint64_t distance = static_cast<std::uint64_t>(positions[at.beside]) -
                                                             static_cast<std::uint64_t>(first + at.source);
                              numbers[at.target] = static_cast<std::uint64_t>(distance < count ? list[distance] : -1);
                          });
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
