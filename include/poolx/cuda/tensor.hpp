#pragma once

#include <poolx/cuda/kernels/map_kernel.hpp>
#include <poolx/cuda/view.hpp>

namespace poolx {
namespace cuda {

/// Owns dense, row-major elements on the current device. Copies are deep. Its constructors wait for
/// their own work, so that any stream may use the tensor at once.
template <class T, class L>
class tensor {
    static_assert(std::is_trivially_copyable_v<T>, "poolx: a value type on the GPU must be trivially copyable");
    static_assert(!std::same_as<T, long double>, "poolx: a GPU has no long double; use double");
    using shape_type = poolx::shape<L::rank>;

public:
    using value_type = T;
    using layout_type = L;
    using memory_space = detail::device_space;

    tensor() = default;

    /// Filled with `T{}`.
    explicit tensor(const shape_type& extents) : tensor(detail::uninitialized{}, extents) {
        for (index_t done = 0; done < size(); done += detail::gpu::index_limit) {
            detail::gpu::write_out(detail::gpu::constant_source<T>{},
                                   detail::lesser(size() - done, detail::gpu::index_limit), data() + done,
                                   detail::gpu::context{});
        }
        if (size() > 0) detail::gpu::wait_for({});
    }

    // Without this, `tensor<T, plain<1>> b({64})` is ambiguous.
    template <std::integral I>
        requires(L::rank == 1)
    explicit tensor(const I (&extent)[1]) : tensor(shape_type(extent[0])) {}

    tensor(detail::uninitialized /*tag*/, const shape_type& extents) : shape_(extents) {
        detail::check_shape("cuda::tensor", extents, sizeof(T));
        if (size() == 0) return;
        data_ = static_cast<T*>(detail::gpu::allocate(bytes()));
        owner_ = detail::shared_handle({static_cast<void*>(data_), [](void* memory) { detail::gpu::release(memory); }});
    }

    /// Waits for the whole device first, as any stream may still be writing `other`.
    tensor(const tensor& other) : tensor(detail::uninitialized{}, other.shape_) {
        if (size() == 0) return;
        detail::gpu::wait_for_all_streams();
        detail::gpu::copy_bytes(data(), other.data(), bytes(), {});
        detail::gpu::wait_for({});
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
    ~tensor() = default;

    shape_type shape() const { return shape_; }
    shape_type strides() const { return detail::dense_strides(shape_); }
    index_t size() const { return detail::volume(shape_); }

    /// A device pointer.
    T* data() { return data_; }
    const T* data() const { return data_; }

    tensor_view<T, L> view() & POOLX_DETAIL_BORROWS { return {detail::unchecked{}, data(), shape_, strides()}; }
    tensor_view<const T, L> view() const& POOLX_DETAIL_BORROWS {
        return {detail::unchecked{}, data(), shape_, strides()};
    }
    void view() const&& = delete; // poolx: a view would outlive a temporary tensor; give it a name
    operator tensor_view<T, L>() & { return view(); }
    operator tensor_view<const T, L>() const& { return view(); }

    /// For expressions.
    const detail::shared_handle& owner() const { return owner_; }

private:
    std::size_t bytes() const { return static_cast<std::size_t>(size()) * sizeof(T); }

    shape_type shape_{};
    T* data_ = nullptr;
    detail::shared_handle owner_;
};

} // namespace cuda

} // namespace poolx
