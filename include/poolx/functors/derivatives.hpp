// The functors that gradient rules multiply with. Each gives 0 where dy is 0, whatever the slope, and none lets a step
// on the way leave the range of a result that its type can hold.
#pragma once

#include <poolx/functors/functions.hpp>

namespace poolx::detail {

/// dy times a factor. If that is a gradient too, its zeros count as dy's do.
template <bool FactorIsGradient>
struct scale_fn : times_fn {
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& dy, const V& factor) const {
        const V product = poolx::choose(dy == V{}, V{}, detail::multiply(dy, factor));
        return FactorIsGradient ? poolx::choose(factor == V{}, V{}, product) : product;
    }
};

struct unscale_fn : over_fn {
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& dy, const V& divisor) const {
        return poolx::choose(dy == V{}, V{}, detail::divide(dy, divisor));
    }
};

/// The base of a function's derivatives. A slope is `scale` times, or over, its `at<T>(apply, x)`, where x is a T or a
/// vector of them and `apply(f, x)` calls a functor on that. `next()` is the slope's own derivative.
template <bool Divides = false>
struct slope {
    static constexpr bool divides = Divides;

    double scale = 1;
};

/// scale / x^(Halves / 2)
template <int Halves>
struct reciprocal_slope : slope<true> {
    POOLX_DETAIL_ANY_SPACE
    template <class T, class V, class Apply>
    POOLX_HOST_DEVICE V at([[maybe_unused]] const Apply& apply, const V& x) const {
        if constexpr (Halves > 2) {
            return x * reciprocal_slope<Halves - 2>{}.template at<T>(apply, x);
        } else if constexpr (Halves == 1) {
            return apply(sqrt_fn{}, x);
        } else {
            return x;
        }
    }
    reciprocal_slope<Halves + 2> next() const { return {{scale * Halves / -2}}; }
};

struct power_slope : slope<> {
    double exponent = 0;

    POOLX_DETAIL_ANY_SPACE
    template <class T, class V, class Apply>
    POOLX_HOST_DEVICE V at(const Apply& apply, const V& x) const {
        return apply(pow_fn{{}, exponent}, x);
    }
    power_slope next() const { return {{scale * exponent}, exponent - 1}; }
};

struct exp_slope : slope<> {
    POOLX_DETAIL_ANY_SPACE
    template <class T, class V, class Apply>
    POOLX_HOST_DEVICE V at(const Apply& apply, const V& x) const {
        return apply(exp_fn{}, x);
    }
    exp_slope next() const { return *this; }
};

/// Derivative N of the sigmoid is the first times a polynomial in u = tanh(x / 2), a form that does not cancel at 0.
template <int N>
struct sigmoid_slope : slope<> {
    POOLX_DETAIL_ANY_SPACE
    template <class T, class V, class Apply>
    POOLX_HOST_DEVICE V at(const Apply& apply, const V& x) const {
        const V small = apply(exp_fn{}, V(-apply(abs_fn{}, x)));
        const V share = detail::divide(V(1), V(V(1) + small));
        if constexpr (N == 0) {
            return poolx::choose(x < V(0), V(small * share), share);
        } else if constexpr (N == 1) {
            return small * share * share;
        } else {
            const V u = apply(tanh_fn{}, V(x * V(T(0.5))));
            V polynomial(0);
            for (int power = N - 1; power >= 0; --power)
                polynomial = detail::rounded(V(polynomial * u)) + V(static_cast<T>(coefficient(power)));
            return small * share * share * polynomial;
        }
    }
    sigmoid_slope<N + 1> next() const { return {{scale}}; }

    /// By the product rule, as the first derivative's own is -u times itself, and u's is (1 - u²) / 2.
    POOLX_HOST_DEVICE static constexpr double coefficient(int power) {
        if constexpr (N <= 1) {
            return power == 0 ? 1 : 0;
        } else {
            using last = sigmoid_slope<N - 1>;
            return (power + 1) * (last::coefficient(power + 1) - last::coefficient(power - 1)) / 2;
        }
    }
};

/// tanh(x) is 2 sigmoid(2 x) - 1.
template <int N>
struct tanh_slope : slope<> {
    POOLX_DETAIL_ANY_SPACE
    template <class T, class V, class Apply>
    POOLX_HOST_DEVICE V at(const Apply& apply, const V& x) const {
        return sigmoid_slope<N>{}.template at<T>(apply, V(x + x)) * V(T(2 << N));
    }
    tanh_slope<N + 1> next() const { return {{scale}}; }
};

template <int N>
struct silu_slope : slope<> {
    POOLX_DETAIL_ANY_SPACE
    template <class T, class V, class Apply>
    POOLX_HOST_DEVICE V at(const Apply& apply, const V& x) const {
        const V lower = sigmoid_slope<N - 1>{}.template at<T>(apply, x);
        return scale_fn<false>{}(sigmoid_slope<N>{}.template at<T>(apply, x), x) + detail::rounded(V(V(T(N)) * lower));
    }
    silu_slope<N + 1> next() const { return {{scale}}; }
};

/// The product of its first operands, and of a slope at its last.
template <class Slope, std::size_t Factors>
struct derivative_fn : costly {
    Slope slope;

    template <class T, class... More>
    POOLX_HOST_DEVICE T operator()(const T& first, const More&... more) const {
        using real = accumulator_t<T>;
        const real operands[]{first, more...};
        real result = 0;
        return formula<real>(call{}, operands, result) ? result : in_wider_type(operands);
    }

    /// Tells where no step has left T's range.
    POOLX_DETAIL_ANY_SPACE
    template <class T, class V, class Apply>
    POOLX_HOST_DEVICE POOLX_DETAIL_INLINE auto formula(const Apply& apply, const V (&operands)[Factors + 1],
                                                       V& result) const {
        const V& x = operands[Factors];
        const V own = slope.template at<T>(apply, x);
        V product(static_cast<T>(slope.scale));
        auto in_range = is_ordinary<T>(apply, own) || x == V(0) || x != x; // NOLINT(misc-redundant-expression)
        auto has_zero = V(slope.scale == 0 ? 0 : 1) == V(0);
        for (std::size_t i = 0; i < Factors; ++i) {
            has_zero = has_zero || operands[i] == V(0);
            product = product * operands[i];
            in_range = in_range && is_ordinary<T>(apply, product);
        }
        result = poolx::choose(has_zero, V(0), Slope::divides ? detail::divide(product, own) : V(product * own));
        return in_range || has_zero;
    }

    template <class T>
    POOLX_HOST_DEVICE T in_wider_type(const T (&operands)[Factors + 1]) const {
#ifdef __CUDA_ARCH__
        using wide = double;
#else
        using wide = std::conditional_t<std::same_as<T, float>, double, long double>;
#endif
        wide widened[Factors + 1];
        for (std::size_t i = 0; i <= Factors; ++i) widened[i] = operands[i];
        wide result = 0;
        formula<wide>(call{}, widened, result);
        return static_cast<T>(result);
    }

private:
    struct call {
        template <class F, class T>
        POOLX_HOST_DEVICE T operator()(const F& function, const T& x) const {
            return function(x);
        }
    };

    /// So far from the ends of the range that nothing that led to it was subnormal.
    POOLX_DETAIL_ANY_SPACE
    template <class T, class V, class Apply>
    POOLX_HOST_DEVICE POOLX_DETAIL_INLINE static auto is_ordinary(const Apply& apply, const V& value) {
        constexpr auto most = static_cast<T>(sizeof(T) == 4 ? 0x1p116 : 0x1p1000);
        const V magnitude = apply(abs_fn{}, value);
        return magnitude < V(most) && magnitude > V(1 / most);
    }
};

} // namespace poolx::detail
