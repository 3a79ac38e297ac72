#pragma once

#include <poolx/tensor/index_math.hpp>
#include <poolx/tensor/layout.hpp>

#include <initializer_list>
#include <type_traits>

#include <array>
#include <span>
#include <vector>

namespace poolx {
namespace detail {

// A namespace without functions, so that a user's call with a view finds none of ours.
namespace bare {
struct host_space {};
struct device_space {};
} // namespace bare
using bare::device_space;
using bare::host_space;

/// Selects a constructor that trusts its arguments.
struct unchecked {};

template <class B>
inline constexpr bool is_span = false;
template <class T, std::size_t N>
inline constexpr bool is_span<std::span<T, N>> = true;

template <class B>
inline constexpr bool is_vector = false;
template <class T, class Allocator>
inline constexpr bool is_vector<std::vector<T, Allocator>> = true;
template <class T, std::size_t N>
inline constexpr bool is_vector<std::array<T, N>> = true;

template <class Elements>
concept contiguous = is_span<std::remove_cvref_t<Elements>> || is_vector<std::remove_cvref_t<Elements>>;

template <contiguous Elements>
auto first_of(Elements&& elements) {
    static_assert(std::is_lvalue_reference_v<Elements> || is_span<std::remove_cvref_t<Elements>>,
                  "poolx: a view would outlive a temporary vector; give it a name");
    return elements.data();
}

} // namespace detail

/// Borrowed elements in layout L, at any strides. `T` may be const.
template <class T, class L, class Space = detail::host_space>
class tensor_view {
    using shape_type = poolx::shape<L::rank>;

public:
    using value_type = std::remove_const_t<T>;
    using layout_type = L;
    using memory_space = Space;

    constexpr tensor_view() = default;

    tensor_view(T* data, const shape_type& extents) : data_(data), shape_(extents) {
        check_data();
        strides_ = detail::dense_strides(extents);
    }

    tensor_view(T* data, const shape_type& extents, const shape_type& strides)
        : data_(data), shape_(extents), strides_(strides) {
        check_data();
        check_strides();
    }

    POOLX_HOST_DEVICE constexpr tensor_view(detail::unchecked /*tag*/, T* data, const shape_type& extents,
                                            const shape_type& strides)
        : data_(data), shape_(extents), strides_(strides) {}

    template <class U>
        requires(std::is_const_v<T> && std::same_as<U, value_type>)
    POOLX_HOST_DEVICE constexpr tensor_view(const tensor_view<U, L, Space>& other)
        : data_(other.data()), shape_(other.shape()), strides_(other.strides()) {}

    template <class E>
        requires requires { typename E::op_type; }
    tensor_view& operator=(const E& /*expression*/) {
        static_assert(detail::never<E>, "poolx: = does not evaluate; write assign(y, e), or y = eval(e)");
        return *this;
    }

    POOLX_HOST_DEVICE constexpr T* data() const { return data_; }
    POOLX_HOST_DEVICE constexpr shape_type shape() const { return shape_; }
    POOLX_HOST_DEVICE constexpr shape_type strides() const { return strides_; }
    POOLX_HOST_DEVICE constexpr index_t size() const { return detail::volume(shape_); }

    POOLX_HOST_DEVICE constexpr T& operator[](const shape_type& position) const {
        return data_[detail::dot(position, strides_)];
    }

    template <std::integral... I>
    POOLX_HOST_DEVICE constexpr T& operator()(I... position) const {
        static_assert(sizeof...(I) == L::rank, "poolx: give one index for each axis");
        return (*this)[shape_type(position...)];
    }

private:
    void check_data() const {
        detail::check_shape("view", shape_, sizeof(T));
        if (data_ == nullptr && size() > 0) detail::fail("view", "the pointer is null but the shape is ", shape_);
    }

    void check_strides() {
        const shape_type dense = detail::dense_strides(shape_);
        index_t span = 0;
        for (std::size_t axis = 0; axis < L::rank; ++axis) {
            // A stride that is never stepped may be anything; replace it so that no code trips on it.
            if (shape_[axis] == 1 || size() == 0) strides_[axis] = dense[axis];
            index_t reach = 0;
            const auto bytes = (shape_[axis] - 1) * static_cast<index_t>(sizeof(T));
            if (size() > 0 && (__builtin_mul_overflow(strides_[axis], strides_[axis] < 0 ? -bytes : bytes, &reach) ||
                               __builtin_add_overflow(span, reach, &span))) {
                detail::fail("view", "the strides ", strides_, " overflow on the shape ", shape_);
            }
        }
    }

    T* data_ = nullptr;
    shape_type shape_{};
    shape_type strides_{};
};

/// A dense row-major view.
template <class L, class T>
tensor_view<T, L> view(T* data, const shape<L::rank>& extents) {
    return {data, extents};
}

/// Strides count elements. They may be in any order, leave gaps or be negative; for inputs, zero.
template <class L, class T>
tensor_view<T, L> view(T* data, const shape<L::rank>& extents, const shape<L::rank>& strides) {
    return {data, extents, strides};
}

/// Over a std::vector, a std::array or a std::span that has exactly so many elements.
template <class L, detail::contiguous Elements>
auto view(Elements&& elements, const shape<L::rank>& extents) {
    detail::check_shape("view", extents, 1);
    if (static_cast<index_t>(elements.size()) != detail::volume(extents))
        detail::fail("view", "there are ", elements.size(), " elements but the shape ", extents, " has ",
                     detail::volume(extents));
    return poolx::view<L>(detail::first_of(std::forward<Elements>(elements)), extents);
}

/// Over one that holds all that the strides reach. With negative ones, its first element is the lowest that they reach.
template <class L, detail::contiguous Elements>
auto view(Elements&& elements, const shape<L::rank>& extents, const shape<L::rank>& strides) {
    const auto first = detail::first_of(std::forward<Elements>(elements));
    if (elements.empty()) return poolx::view<L>(std::span(first, 0), extents);
    const auto unplaced = poolx::view<L>(first, extents, strides);
    index_t below = 0;
    index_t length = unplaced.size() == 0 ? 0 : 1;
    for (std::size_t axis = 0; axis < L::rank && length > 0; ++axis) {
        const index_t reach = (extents[axis] - 1) * unplaced.strides()[axis];
        below += detail::greater(-reach, 0);
        length += detail::greater(-reach, reach);
    }
    if (static_cast<index_t>(elements.size()) < length)
        detail::fail("view", "there are ", elements.size(), " elements but the shape ", extents, " with the strides ",
                     strides, " reaches ", length);
    return poolx::view<L>(first + below, extents, strides);
}

template <class L, class T, std::size_t N>
    requires(N != L::rank)
tensor_view<T, L> view(T* /*data*/, const detail::any_integer (& /*extents*/)[N],
                       std::initializer_list<detail::any_integer> /*strides*/ = {}) {
    static_assert(N == L::rank, "poolx: give one extent for each axis of the layout");
    return {};
}

} // namespace poolx
