// The ops serve host-only types too, so they tell nvcc not to check what they call, and nvcc then
// drops a call to a host function without a word. Naming the same calls here makes it an error.
#pragma once

#include <poolx/cuda/runtime/runtime.hpp>
#include <poolx/functors/arithmetic.hpp>
#include <poolx/reducers/custom.hpp>
#include <poolx/reducers/reducers.hpp>

namespace poolx::detail::gpu {

/// On the host, nvcc wraps a capturing lambda in a class with a destructor. Its pass for the device sees the captures.
template <class F>
inline constexpr bool owns_memory =
#if defined(__CUDACC__) && !defined(__CUDA_ARCH__)
    false;
#else
    !std::is_trivially_destructible_v<F>;
#endif

POOLX_DETAIL_DEVICE bool only_naming() { return true; }

template <class T>
POOLX_DETAIL_DEVICE void name_operators([[maybe_unused]] const T& x) {
    if constexpr (requires { x < x; }) static_cast<void>(x < x); // mark it POOLX_HOST_DEVICE
    if constexpr (requires { x + x; }) static_cast<void>(x + x); // mark it POOLX_HOST_DEVICE
    if constexpr (requires { x - x; }) static_cast<void>(x - x); // mark it POOLX_HOST_DEVICE
    if constexpr (requires { x* x; }) static_cast<void>(x * x);  // mark it POOLX_HOST_DEVICE
    if constexpr (requires { x / x; }) static_cast<void>(x / x); // mark it POOLX_HOST_DEVICE
    if constexpr (requires { -x; }) static_cast<void>(-x);       // mark it POOLX_HOST_DEVICE
    if constexpr (requires { x / index_t{1}; }) static_cast<void>(x / index_t{1});
    if constexpr (requires { x == x; }) static_cast<void>(x == x);
    if constexpr (requires { static_cast<double>(x); }) static_cast<void>(static_cast<double>(x));
    if constexpr (requires { x / static_cast<T>(index_t{1}); }) static_cast<void>(static_cast<T>(index_t{1}));
}

/// Generates no code.
template <class T>
POOLX_DETAIL_DEVICE void require_device_type([[maybe_unused]] const T& x) {
    if constexpr (std::is_class_v<T> && !builtin<T>) {
        if (only_naming()) return;
        gpu::name_operators(x);
        if constexpr (requires { dtype_traits<T>::is_nan(x); }) static_cast<void>(dtype_traits<T>::is_nan(x));
        if constexpr (!std::same_as<accumulator_t<T>, T>) {
            const auto wide = static_cast<accumulator_t<T>>(x);
            if constexpr (std::is_class_v<accumulator_t<T>>) gpu::name_operators(wide);
            static_cast<void>(static_cast<T>(wide));
        }
    }
}

template <class F, class... T>
POOLX_DETAIL_DEVICE void require_device_cast(const F& /*function*/, const T&... /*x*/) {}

/// Generates no code.
template <class To, class From>
POOLX_DETAIL_DEVICE void require_device_cast(const cast_fn<To>& /*function*/, [[maybe_unused]] const From& x) {
    if constexpr ((std::is_class_v<To> && !builtin<To>) || (std::is_class_v<From> && !builtin<From>)) {
        if (only_naming()) return;
        // The same route as `convert` takes.
        static_cast<void>(static_cast<To>(static_cast<std::conditional_t<short_float<From>, float, From>>(x)));
    }
}

/// Generates no code.
template <class Reducer, class T>
POOLX_DETAIL_DEVICE void require_device_reducer([[maybe_unused]] const Reducer& reducer, [[maybe_unused]] const T& x) {
    if constexpr (is_custom<Reducer>) {
        if (only_naming()) return;
        const auto& user = reducer.user;
        const auto a = reducer.lift(x);
        static_cast<void>(user.merge(a, a)); // mark it POOLX_HOST_DEVICE
        if constexpr (requires { user.lift(x); }) static_cast<void>(user.lift(x));
        if constexpr (requires { user.finish(a, index_t{1}); }) static_cast<void>(user.finish(a, index_t{1}));
    }
}

} // namespace poolx::detail::gpu
