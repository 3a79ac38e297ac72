#pragma once

#include <poolx/support/aligned_array.hpp>
#include <poolx/support/shared_handle.hpp>
#include <poolx/tensor/view.hpp>

namespace poolx {
namespace detail {

/// Selects a constructor that leaves the elements to be assigned.
struct uninitialized {};

} // namespace detail

/// Owns dense, row-major, 64-byte aligned elements, and shares them with the expressions that read it. Copies are deep.
template <class T, class L>
class tensor {
    using shape_type = poolx::shape<L::rank>;

public:
    using value_type = T;
    using layout_type = L;
    using memory_space = detail::host_space;

    tensor() = default;

    explicit tensor(const shape_type& extents) : tensor(detail::uninitialized{}, extents) {
        for (T& element : *this) element = T{};
    }

    // Without this, `tensor<T, plain<1>> b({64})` is ambiguous.
    template <std::integral I>
        requires(L::rank == 1)
    explicit tensor(const I (&extent)[1]) : tensor(shape_type(extent[0])) {}

    template <std::size_t N>
        requires(N != L::rank)
    explicit tensor(const detail::any_integer (& /*extents*/)[N]) {
        static_assert(N == L::rank, "poolx: give one extent for each axis of the layout");
    }

    tensor(detail::uninitialized /*tag*/, const shape_type& extents) : shape_(extents) {
        detail::check_shape("tensor", extents, sizeof(T));
        if (size() == 0) return;
        auto elements = std::make_shared<detail::aligned_array<T>>(static_cast<std::size_t>(size()));
        data_ = elements->data();
        owner_ = detail::shared_handle(std::move(elements));
    }

    /// Not for a `lazy`, or `condition ? tensor : lazy` would be ambiguous.
    template <class E>
        requires(requires { typename E::op_type; } && !std::convertible_to<tensor_view<T, L>, E>)
    tensor(const E& /*expression*/) {
        static_assert(detail::never<E>, "poolx: a tensor does not evaluate an expression; write y = eval(e)");
    }

    tensor(const tensor& other) : tensor(detail::uninitialized{}, other.shape_) {
        for (index_t i = 0, count = size(); i < count; ++i) data_[i] = other.data_[i];
    }
    tensor(tensor&& other) noexcept
        : shape_(std::exchange(other.shape_, {})), data_(std::exchange(other.data_, nullptr)),
          owner_(std::move(other.owner_)) {}
    tensor& operator=(tensor other) noexcept {
        shape_ = other.shape_;
        data_ = other.data_;
        owner_ = std::move(other.owner_);
        return *this;
    }
    template <class E>
        requires requires { typename E::op_type; }
    tensor& operator=(const E& /*expression*/) {
        static_assert(detail::never<E>, "poolx: = does not evaluate; write assign(y, e), or y = eval(e)");
        return *this;
    }
    ~tensor() = default;

    shape_type shape() const { return shape_; }
    shape_type strides() const { return detail::dense_strides(shape_); }
    index_t size() const { return detail::volume(shape_); }

    T* data() POOLX_DETAIL_BORROWS { return data_; }
    const T* data() const POOLX_DETAIL_BORROWS { return data_; }
    T* begin() { return data(); }
    const T* begin() const { return data(); }
    T* end() { return data() + size(); }
    const T* end() const { return data() + size(); }

    tensor_view<T, L> view() & POOLX_DETAIL_BORROWS { return {detail::unchecked{}, data(), shape_, strides()}; }
    tensor_view<const T, L> view() const& POOLX_DETAIL_BORROWS {
        return {detail::unchecked{}, data(), shape_, strides()};
    }
    void view() const&& = delete; // poolx: a view would outlive a temporary tensor; give it a name
    operator tensor_view<T, L>() & POOLX_DETAIL_BORROWS { return view(); }
    operator tensor_view<const T, L>() const& POOLX_DETAIL_BORROWS { return view(); }

    T& operator[](const shape_type& position) { return view()[position]; }
    const T& operator[](const shape_type& position) const { return view()[position]; }

    template <std::integral... I>
    T& operator()(I... position) {
        return view()(position...);
    }
    template <std::integral... I>
    const T& operator()(I... position) const {
        return view()(position...);
    }

    /// For expressions.
    const detail::shared_handle& owner() const { return owner_; }

private:
    shape_type shape_{};
    T* data_ = nullptr;
    detail::shared_handle owner_;
};

} // namespace poolx
