// Reducers on single values: lift each element, merge the results, finish with the count.
//
// `total` is the type in which partial results of a long reduction are merged. A reducer that is
// not `commutative` is given its taps in row-major order. One with a `degree` is homogeneous: see rescaling.hpp.
#pragma once

#include <poolx/tensor/arithmetic.hpp>

namespace poolx::detail {

/// Who wins a window: NaN first unless it is skipped, then the greatest or the least.
template <bool Greatest, bool SkipNan>
struct ranking {
    static constexpr bool greatest = Greatest;
    static constexpr bool skip_nan = SkipNan;

    /// False on a tie, so that the first of equals stays.
    POOLX_DETAIL_ANY_SPACE
    template <class T>
    POOLX_HOST_DEVICE static bool beats(const T& challenger, const T& best) {
        if (detail::is_nan(best)) return SkipNan && !detail::is_nan(challenger);
        if (detail::is_nan(challenger)) return !SkipNan;
        return static_cast<bool>(Greatest ? best < challenger : challenger < best);
    }
};

using max_ranking = ranking<true, false>;
using min_ranking = ranking<false, false>;

template <class T, class Ranking>
struct extreme_reducer {
    using input = T;
    using accumulator = storage_t<T>;
    using total = accumulator;
    using result = T;
    // Users' values can tie without being the same.
    static constexpr bool commutative = builtin<accumulator>;

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE accumulator lift(const T& x) const { return detail::same_bits<accumulator>(x); }
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE accumulator merge(const accumulator& a, const accumulator& b) const {
        return Ranking::beats(b, a) ? b : a;
    }
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE T finish(const accumulator& a, index_t /*count*/) const { return detail::same_bits<T>(a); }
};

/// The same kind of number with more precision: float and complex float widen to double.
template <class A>
struct widened {
    using type = std::conditional_t<std::same_as<A, float>, double, A>;
};
template <template <class> class Complex>
    requires complex_number<Complex<float>>
struct widened<Complex<float>> {
    using type = Complex<double>;
};

template <class T, class Stored, class Accumulator>
struct adding_reducer {
    using input = T;
    using accumulator = Accumulator;
    using total = typename widened<Accumulator>::type;
    static constexpr bool commutative = true;

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE accumulator lift(const T& x) const {
        return detail::convert<accumulator>(detail::same_bits<Stored>(x));
    }
    POOLX_DETAIL_ANY_SPACE
    template <class A>
    POOLX_HOST_DEVICE A merge(const A& a, const A& b) const {
        return detail::add(a, b);
    }
};

/// In GNU C++, __int128 is an integer too.
template <class S>
using sum_accumulator_t =
    std::conditional_t<integer<S> && sizeof(S) <= 8,
                       std::conditional_t<std::is_signed_v<S>, std::int64_t, std::uint64_t>, accumulator_t<S>>;

template <class T>
struct sum_reducer : adding_reducer<T, storage_t<T>, sum_accumulator_t<storage_t<T>>> {
    using result = std::conditional_t<integer<T>, sum_accumulator_t<T>, T>;

    POOLX_DETAIL_ANY_SPACE
    template <class A>
    POOLX_HOST_DEVICE result finish(const A& sum, index_t /*count*/) const {
        return detail::same_bits<result>(static_cast<storage_t<result>>(sum));
    }
};

/// A sum that keeps its operand's type; integers wrap.
template <class T>
struct wrapping_sum_reducer : sum_reducer<T> {
    using result = T;

    POOLX_DETAIL_ANY_SPACE
    template <class A>
    POOLX_HOST_DEVICE T finish(const A& sum, index_t count) const {
        return static_cast<T>(sum_reducer<T>::finish(sum, count));
    }
};

/// Wide enough that an integer sum cannot overflow.
template <class S>
using mean_accumulator_t =
    std::conditional_t<integer<S>, std::conditional_t<sizeof(S) <= 2, std::int64_t, int128>, accumulator_t<S>>;

template <class T>
struct mean_reducer : adding_reducer<T, storage_t<T>, mean_accumulator_t<storage_t<T>>> {
    using result = T;
    static constexpr int degree = 1;

    poolx::rounding rounding = poolx::rounding::nearest_even;

    POOLX_DETAIL_ANY_SPACE
    template <class A>
    POOLX_HOST_DEVICE T finish(const A& sum, index_t count) const {
        using stored = storage_t<T>;
        if constexpr (integer<stored> || integer<A>) {
            using wide = std::conditional_t<(sizeof(A) > 8), A, std::int64_t>;
            return detail::same_bits<T>(static_cast<stored>(rounded_quotient<wide>(sum, count, rounding)));
        } else {
            return detail::same_bits<T>(static_cast<stored>(detail::divide_by_count(sum, count)));
        }
    }
};

/// Adds up the shares that the gradient of a mean or a sum gives one position.
template <class T>
struct shares_sum_reducer : adding_reducer<accumulator_t<T>, accumulator_t<T>, accumulator_t<T>> {
    using result = T;

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE T finish(const accumulator_t<T>& sum, index_t /*count*/) const { return detail::convert<T>(sum); }
};

/// A sum of any length. Its terms add up in blocks, and the blocks in a wider type.
template <class T>
class blocked_sum {
    using accumulator = accumulator_t<T>;
    using total = typename widened<accumulator>::type;

public:
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE void add(const accumulator& term) {
        block_ = detail::add(block_, term);
        if (++terms_ % 256 != 0) return;
        blocks_ = detail::add(blocks_, static_cast<total>(block_));
        block_ = accumulator{};
    }

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE T value() const {
        return terms_ < 256 ? detail::convert<T>(block_)
                            : detail::convert<T>(detail::add(blocks_, static_cast<total>(block_)));
    }

private:
    accumulator block_{};
    total blocks_{};
    index_t terms_ = 0;
};

} // namespace poolx::detail
