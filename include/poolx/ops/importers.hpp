// For graph importers, which learn windows and layouts at run time.
#pragma once

#include <poolx/tensor/layout.hpp>
#include <poolx/window/window.hpp>

#include <initializer_list>
#include <string_view>

namespace poolx {
namespace detail {

template <class L, class List>
per_axis<L::spatial_rank> spatial_attribute(const char* op, const char* name, const List& list) {
    const auto count = static_cast<std::size_t>(std::size(list));
    if (count != L::rank) detail::fail(op, name, " has ", count, " values but the layout has ", L::rank, " axes");
    shape<L::spatial_rank> result;
    std::size_t axis = 0;
    for (const auto value : list) {
        if (axis >= L::first_spatial_axis && axis < L::first_spatial_axis + L::spatial_rank) {
            result[axis - L::first_spatial_axis] = static_cast<index_t>(value);
        } else if (value != 1) {
            detail::fail(op, axis == 0 ? "axis N: " : "axis C: ", name, " is ", value,
                         " but must be 1; pooling over the batch or the channels is not supported");
        }
        ++axis;
    }
    return result;
}

/// As in "NHWC".
template <std::size_t S>
std::string format_name(bool channels_come_first) {
    static_assert(S <= 3, "poolx: format strings name at most three spatial axes");
    std::string name = channels_come_first ? "NC" : "N";
    name += std::string_view("DHW").substr(3 - S);
    return channels_come_first ? name : name += 'C';
}

template <std::size_t S, std::size_t... Rest, class F>
decltype(auto) dispatch_among(std::string_view format, F& f, std::string tried) {
    const std::string last = format_name<S>(false);
    const std::string first = format_name<S>(true);
    if (format == last) return f(channels_last<S>{});
    if (format == first) return f(channels_first<S>{});
    tried.append(tried.empty() ? "" : ", ").append(last).append(", ").append(first);
    if constexpr (sizeof...(Rest) > 0) {
        return detail::dispatch_among<Rest...>(format, f, std::move(tried));
    } else {
        detail::fail("dispatch_format", "the format is \"", format, "\" but must be one of ", tried);
    }
}

} // namespace detail

/// The window of a TensorFlow pooling node. `ksize` and `strides` have a value for each axis of L,
/// and `padding` is "SAME" or "VALID".
template <class L, class Sizes = std::initializer_list<index_t>, class Strides = std::initializer_list<index_t>>
window<L::spatial_rank> window_from_tensorflow(const Sizes& ksize, const Strides& strides, std::string_view padding) {
    constexpr const char* op = "window_from_tensorflow";
    if (padding != "SAME" && padding != "VALID") {
        detail::fail(op, "the padding is \"", padding, "\" but must be \"SAME\" or \"VALID\"");
    }
    return {.size = detail::spatial_attribute<L>(op, "ksize", ksize),
            .stride = detail::spatial_attribute<L>(op, "strides", strides),
            .padding = padding == "SAME" ? same : valid};
}

/// Returns f(L{}) for the layout L that a format such as "NDHWC" or "NCHW" names. f is compiled
/// for both channel layouts with each listed number of spatial axes: 1, 2 and 3 if none is listed.
template <std::size_t... S, class F>
decltype(auto) dispatch_format(std::string_view format, F&& f) {
    if constexpr (sizeof...(S) == 0) {
        return detail::dispatch_among<1, 2, 3>(format, f, {});
    } else {
        return detail::dispatch_among<S...>(format, f, {});
    }
}

} // namespace poolx
