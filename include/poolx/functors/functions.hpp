// The functors of the mathematical functions, of comparisons and of selection, on single values. Where vectors need
// another formula, it is in cpu/kernels/lane_functions.hpp.
#pragma once

#include <poolx/functors/arithmetic.hpp>
#include <poolx/reducers/ranks.hpp>
#include <poolx/reducers/reducers.hpp>

#include <cmath>

namespace poolx::detail {

/// A function of one floating-point value, which `Formula::of` works out in float for the 16-bit types.
template <class Formula, class Cost = costly>
struct real_fn : Cost {
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& x) const {
        if constexpr (short_float<V>) {
            return static_cast<const Formula&>(*this).of(static_cast<float>(x));
        } else {
            return static_cast<const Formula&>(*this).of(x);
        }
    }
};

struct sqrt_fn : real_fn<sqrt_fn> {
    POOLX_HOST_DEVICE static auto of(const auto& x) {
        using std::sqrt;
        return sqrt(x);
    }
};

struct exp_fn : real_fn<exp_fn> {
    POOLX_HOST_DEVICE static auto of(const auto& x) { return std::exp(x); }
};

struct log_fn : real_fn<log_fn> {
    POOLX_HOST_DEVICE static auto of(const auto& x) {
        using std::log;
        return log(x);
    }
};

struct tanh_fn : real_fn<tanh_fn> {
    POOLX_HOST_DEVICE static auto of(const auto& x) { return std::tanh(x); }
};

struct sigmoid_fn : real_fn<sigmoid_fn> {
    template <class T>
    POOLX_HOST_DEVICE static T of(const T& x) {
        const T small = std::exp(-std::abs(x));
        return (x < 0 ? small : 1) / (1 + small);
    }
};

struct silu_fn : real_fn<silu_fn> {
    template <class T>
    POOLX_HOST_DEVICE static T of(const T& x) {
        if (!(x < -40)) return x * sigmoid_fn::of(x);
        // The sigmoid is the exponential here, and that alone would underflow before the product does.
        const T root = std::exp(x / 2);
        return root == 0 ? -root : x * root * root;
    }
};

struct pow_fn : real_fn<pow_fn> {
    double exponent = 1;

    /// The exponent if it is a whole number so small that products are accurate enough, and else 0.
    POOLX_HOST_DEVICE int factors() const {
        constexpr double most = 8;
        return exponent >= 1 && exponent <= most && exponent == static_cast<int>(exponent) ? static_cast<int>(exponent)
                                                                                           : 0;
    }

    /// Each partial product lies between x and the result, and so is in range where those are.
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE static V by_products(const V& x, int factors) {
        const V square = x * x;
        const V fourth = square * square;
        const V even = factors < 4 ? square : factors < 6 ? fourth : fourth * (factors < 8 ? square : fourth);
        return factors == 1 ? x : factors % 2 == 0 ? even : even * x;
    }

    template <class T>
    POOLX_HOST_DEVICE T of(const T& x) const {
        using wide = decltype(x * exponent);
        if (factors() > 0) return by_products(x, factors());
        return static_cast<T>(std::pow(static_cast<wide>(x), static_cast<wide>(exponent)));
    }
};

/// With an exponent for each element.
struct power_fn : costly {
    static constexpr const char* name = "pow";

    template <class T>
    POOLX_HOST_DEVICE T operator()(const T& x, const T& exponent) const {
        return pow_fn{{}, static_cast<double>(exponent)}(x);
    }
};

/// a with a share of b. Equal values give exactly theirs, infinities too.
struct blend_fn : lanewise {
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& a, const V& b, const V& share) const {
        return a == b ? a : detail::rounded((1 - share) * a) + detail::rounded(share * b);
    }
};

/// Of so many values, how far a quantile lies from the rank below it towards the next.
struct quantile_share_fn : plain_state {
    double q = 0;

    template <class T>
    POOLX_HOST_DEVICE T operator()(const T& count) const {
        const double place = quantile_rule{q}.place_among(static_cast<index_t>(count));
        return static_cast<T>(place - std::floor(place));
    }
};

struct round_fn : real_fn<round_fn, lanewise> {
    POOLX_HOST_DEVICE static auto of(const auto& x) {
        using std::nearbyint;
        if constexpr (std::is_integral_v<std::remove_cvref_t<decltype(x)>>) {
            return x;
        } else {
            return nearbyint(x);
        }
    }
};

struct abs_fn : real_fn<abs_fn, lanewise> {
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE static V of(const V& x) {
        using std::abs;
        if constexpr (std::is_unsigned_v<V>) {
            return x;
        } else if constexpr (std::floating_point<V> || requires { typename V::batch_bool_type; }) {
            return abs(x);
        } else {
            return x < V{} ? negate_fn{}(x) : x;
        }
    }
};

/// Marks a functor that gives bool. In a vector, that is a lane of 0 or 1.
struct comparison : lanewise {
    template <class T>
    static constexpr bool takes = ordered<T>;
};

struct less_fn : comparison {
    static constexpr const char* name = "less";

    POOLX_DETAIL_ANY_SPACE
    template <class T>
    POOLX_HOST_DEVICE bool operator()(const T& a, const T& b) const {
        return static_cast<bool>(a < b);
    }
};

struct less_equal_fn : comparison {
    static constexpr const char* name = "operator<=";
    template <class T>
    static constexpr bool takes = requires(const T& a) { static_cast<bool>(a <= a); };

    POOLX_DETAIL_ANY_SPACE
    template <class T>
    POOLX_HOST_DEVICE bool operator()(const T& a, const T& b) const {
        return static_cast<bool>(a <= b);
    }
};

struct equal_fn : comparison {
    static constexpr const char* name = "equal";
    template <class T>
    static constexpr bool takes = requires(const T& a) { static_cast<bool>(a == a); };

    POOLX_DETAIL_ANY_SPACE
    template <class T>
    POOLX_HOST_DEVICE bool operator()(const T& a, const T& b) const {
        return static_cast<bool>(a == b);
    }
};

/// Both, or either. It does not branch.
template <bool Both>
struct logical_fn : comparison {
    static constexpr const char* name = Both ? "operator&&" : "operator||";

    POOLX_HOST_DEVICE bool operator()(bool a, bool b) const {
        return static_cast<int>(a) + static_cast<int>(b) > (Both ? 1 : 0);
    }
};

/// Whether the maximum, or the minimum, of two values is the second.
template <bool Greatest>
struct second_wins_fn : comparison {
    static constexpr const char* name = "grad";

    POOLX_DETAIL_ANY_SPACE
    template <class T>
    POOLX_HOST_DEVICE bool operator()(const T& a, const T& b) const {
        return ranking<Greatest, false>::beats(b, a);
    }
};

template <bool Greatest>
struct extreme_fn : lanewise {
    static constexpr const char* name = Greatest ? "maximum" : "minimum";
    template <class T>
    static constexpr bool takes = ordered<T>;

    POOLX_DETAIL_ANY_SPACE
    template <class T>
    POOLX_HOST_DEVICE T operator()(const T& a, const T& b) const {
        return second_wins_fn<Greatest>{}(a, b) ? b : a;
    }
};

struct where_fn : lanewise {
    POOLX_DETAIL_ANY_SPACE
    template <class T>
    POOLX_HOST_DEVICE T operator()(bool condition, const T& a, const T& b) const {
        return condition ? a : b;
    }
};

/// A user's functor that takes vectors too.
template <class F>
struct vectorized_fn {
    [[no_unique_address]] F generic;

    POOLX_DETAIL_ANY_SPACE
    template <class... V>
        requires std::is_invocable_v<const F&, const V&...>
    POOLX_HOST_DEVICE auto operator()(const V&... x) const {
        return generic(x...);
    }
};

} // namespace poolx::detail
