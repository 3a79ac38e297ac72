#pragma once

#include <poolx/support/config.hpp>

#include <memory>

#ifdef __CUDA_ARCH__
#define POOLX_DETAIL_ON_HOST(...)
#else
#define POOLX_DETAIL_ON_HOST(...) __VA_ARGS__
#endif

namespace poolx::detail {

/// A std::shared_ptr that may travel to the GPU inside an expression. Copies that are made there own nothing. Counting
/// is kept out of line, as an expression has many handles and is copied in many places.
class shared_handle {
    using pointer = std::shared_ptr<const void>;

public:
    POOLX_HOST_DEVICE shared_handle() noexcept { POOLX_DETAIL_ON_HOST(new (&owner_) pointer); }
    explicit shared_handle(pointer owner) noexcept : owner_(std::move(owner)) {}
    POOLX_DETAIL_ON_HOST([[gnu::noinline]])
    POOLX_HOST_DEVICE shared_handle([[maybe_unused]] const shared_handle& other) noexcept {
        POOLX_DETAIL_ON_HOST(new (&owner_) pointer(other.owner_));
    }
    POOLX_HOST_DEVICE shared_handle([[maybe_unused]] shared_handle&& other) noexcept {
        POOLX_DETAIL_ON_HOST(new (&owner_) pointer(std::move(other.owner_)));
    }
    POOLX_HOST_DEVICE shared_handle& operator=([[maybe_unused]] shared_handle other) noexcept {
        POOLX_DETAIL_ON_HOST(owner_.swap(other.owner_));
        return *this;
    }
    POOLX_DETAIL_ON_HOST([[gnu::noinline]]) POOLX_HOST_DEVICE ~shared_handle() {
        POOLX_DETAIL_ON_HOST(owner_.~pointer());
    }

    const void* get() const { return owner_.get(); }

private:
    union {
        pointer owner_;
    };
};

} // namespace poolx::detail
