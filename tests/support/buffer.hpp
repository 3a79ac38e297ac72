// Tensors for tests: any element type, layout and strides, set against a guard page.
#pragma once

#include "reference/windows.hpp"

#include <poolx/tensor/dtype.hpp>
#include <poolx/tensor/view.hpp>

#include <memory>
#include <string>

namespace px = poolx;

namespace test {

using px::index_t;
using reference::extents;
using reference::integer;

/// The type in which the reference computes for T.
template <class T>
using wide = std::conditional_t<std::is_integral_v<T>, integer, double>;

/// An element type, erased so that the harness is compiled once.
struct element_type {
    std::string name;
    std::size_t size;
    bool is_integer;
    double epsilon;
    double smallest;
    integer lowest;
    integer highest;
    void (*store)(void* cell, const void* wide_value);
    void (*load)(const void* cell, void* wide_value);
};

template <class T>
element_type type_of() {
    using limits = std::numeric_limits<T>;
    element_type type{
        {},
        sizeof(T),
        limits::is_integer,
        static_cast<double>(limits::epsilon()),
        static_cast<double>(limits::denorm_min()),
        0,
        0,
        [](void* cell, const void* value) {
            *static_cast<T*>(cell) = static_cast<T>(*static_cast<const wide<T>*>(value));
        },
        [](const void* cell, void* value) { *static_cast<wide<T>*>(value) = *static_cast<const T*>(cell); }};
    if constexpr (limits::is_integer) {
        type.lowest = limits::lowest();
        type.highest = limits::max();
        type.name =
            std::is_same_v<T, bool> ? "bool" : (limits::is_signed ? "int" : "uint") + std::to_string(8 * sizeof(T));
    } else {
        type.name = sizeof(T) == 8                ? "double"
                    : sizeof(T) == 4              ? "float"
                    : std::is_same_v<T, px::half> ? "half"
                                                  : "bfloat16";
    }
    return type;
}

struct layout {
    enum class family : std::uint8_t { channels_last, channels_first, plain } kind;
    std::size_t spatial_rank;

    /// From the reference's axis order (N, C, spatial...) to this layout's.
    extents arrange(const extents& values) const;
    std::string name() const;
};

template <class L>
layout layout_of() {
    constexpr std::size_t S = L::spatial_rank;
    if (L::rank == S) return {layout::family::plain, S};
    return {std::is_same_v<L, px::channels_last<S>> ? layout::family::channels_last : layout::family::channels_first,
            S};
}

template <std::size_t R>
px::shape<R> to_shape(const extents& values) {
    px::shape<R> result;
    for (std::size_t axis = 0; axis < R; ++axis) result[axis] = values.at(axis);
    return result;
}

template <class L>
px::shape<L::rank> shape_in(const extents& shape) {
    return to_shape<L::rank>(layout_of<L>().arrange(shape));
}

std::string text(const extents& values);

/// Strided elements whose first or last byte touches an inaccessible page. Copies share them.
/// Shapes and strides are in the reference's axis order.
class buffer {
public:
    buffer(element_type type, const extents& shape, const extents& strides, bool guard_the_end);

    template <class Wide>
    void store(const reference::array<Wide>& values);
    template <class Wide>
    reference::array<Wide> load() const;

    /// Everything from the first element to the last, gaps included.
    std::string bytes() const;
    /// Fills the buffer with a pattern that no test expects as a result.
    void scrub();
    /// Whether all bytes in reach that belong to no element still hold that pattern.
    bool gaps_are_untouched() const;

    const element_type& type() const { return type_; }
    const extents& shape() const { return shape_; }
    const extents& strides() const { return strides_; }

    template <class T, class L>
    px::tensor_view<T, L> view() const {
        return px::view<L>(reinterpret_cast<T*>(origin_), shape_in<L>(shape_), shape_in<L>(strides_));
    }

private:
    template <class F>
    void for_each_cell(F f) const;

    element_type type_;
    extents shape_;
    extents strides_;
    std::shared_ptr<char> mapping_;
    char* begin_ = nullptr;
    char* end_ = nullptr;
    char* origin_ = nullptr;
};

} // namespace test
