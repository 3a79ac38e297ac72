// Lowers resizing and its transpose.
#pragma once

#include <poolx/cpu/lower/lower_maps.hpp>
#include <poolx/kinds/resize.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class T, combining How>
concept has_resampling_kernels = is_compiled<key::resampled<T, How>> || has_lanes<T>;

template <class T, class L, combining Forward, bool Transposed>
step& lower_op(pipeline& steps, const resize_op<T, L, Forward, Transposed>& op, typed<T> x) {
    constexpr combining how = resize_op<T, L, Forward, Transposed>::how;
    using word = sized_integer<sizeof(T) % 4 == 0 ? 4 : 2 - sizeof(T) % 2, false>;
    using real = accumulator_t<T>;
    const auto add = [&]<class Element>(typed<Element> from) -> step& {
        return host::add_resize(steps, op.grid.axes, how, host::kernels<key::resampled<Element, how>>(), from.s);
    };
    if constexpr (how == combining::copy && std::is_trivially_copyable_v<T> && alignof(T) >= sizeof(word) &&
                  has_resampling_kernels<word, how>) {
        return add(typed<word>{x.s});
    } else if constexpr (how != combining::copy && floating<T> && has_resampling_kernels<real, how>) {
        if constexpr (Transposed && std::same_as<real, float>) {
            // A kernel's sum is one long chain.
            for (const resampled_axis& along : op.grid.axes) {
                if (along.output / 256 > along.input)
                    return host::add_cast<T>(steps, typed<double>{add(host::add_cast<double>(steps, x))}).s;
            }
        }
        return host::add_cast<T>(steps, typed<real>{add(host::add_cast<real>(steps, x))}).s;
    } else {
        return host::add_each_element(steps, no_vectors, op, x);
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
