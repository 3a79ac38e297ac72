#pragma once

#include <poolx/support/error.hpp>

#include <cstddef>

namespace poolx {

/// N, spatial..., C
template <std::size_t S>
struct channels_last {
    static constexpr std::size_t spatial_rank = S;
    static constexpr std::size_t rank = S + 2;
    static constexpr std::size_t first_spatial_axis = 1;
    static constexpr std::size_t channel_axis = S + 1;
};

/// N, C, spatial...
template <std::size_t S>
struct channels_first {
    static constexpr std::size_t spatial_rank = S;
    static constexpr std::size_t rank = S + 2;
    static constexpr std::size_t first_spatial_axis = 2;
    static constexpr std::size_t channel_axis = 1;
};

/// A signal, image or volume with no batch or channel axis.
template <std::size_t S>
struct plain {
    static_assert(S > 0, "poolx: a plain layout needs at least one axis");
    static constexpr std::size_t spatial_rank = S;
    static constexpr std::size_t rank = S;
    static constexpr std::size_t first_spatial_axis = 0;
};

using nwc = channels_last<1>;
using nhwc = channels_last<2>;
using ndhwc = channels_last<3>;
using ncw = channels_first<1>;
using nchw = channels_first<2>;
using ncdhw = channels_first<3>;

namespace detail {

template <class L>
concept has_channels = requires { L::channel_axis; };

/// A spatial axis as error messages name it.
struct axis_name {
    std::size_t axis;
    std::size_t spatial_rank;
};

inline void append(message& out, const axis_name& name) {
    if (name.spatial_rank > 3) return out.print("axis %llu", static_cast<unsigned long long>(name.axis));
    out.print("axis %.*s", 1, &"DHW"[3 - name.spatial_rank + name.axis]);
}

} // namespace detail
} // namespace poolx
