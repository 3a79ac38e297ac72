// The gradient of an Lp norm, and the element-wise steps by which the CPU makes both quickly.
#pragma once

#include <poolx/detail/ops/family_maps.hpp>
#include <poolx/detail/ops/statistics.hpp>
#include <poolx/detail/ops/transposed_ops.hpp>

namespace poolx::detail {

/// Its operands are x, the norms and dy. Only ratios are raised, so nothing overflows.
template <class T, class L>
struct norm_grad_op : transposed_op<T, L> {
    double p = 2;

    template <std::size_t I>
    box<L::rank> region(const box<L::rank>& part) const {
        const box<L::rank> readers = this->windows.output_region(part);
        if (I > 0) return readers;
        const bool finds_winners = !detail::is_finite(p) && detail::volume(readers.extents) > 0;
        return finds_winners ? detail::hull(part, this->windows.input_region(readers)) : part;
    }

    POOLX_DETAIL_ANY_SPACE
    template <class X, class Norms, class Dy>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& i, const X& x, const Norms& norms, const Dy& dy) const {
        const T mine = x[i];
        if (mine == 0) return 0;
        const lattice<L::rank> readers = this->windows.covers(i);
        T sum = 0;
        shape<L::rank> o = readers.first;
        for (bool more = readers.size() > 0; more; more = readers.next(o)) {
            if (detail::is_finite(p)) {
                sum += dy[o] * norm_reducer<T>::raised(std::abs(mine) / norms[o], p - 1);
            } else if (!(std::abs(mine) < norms[o]) && winner(o, x) == i) {
                sum += dy[o];
            }
        }
        return mine < 0 ? -sum : sum;
    }

private:
    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE shape<L::rank> winner(const shape<L::rank>& o, const X& x) const {
        const lattice<L::rank> taps = this->windows.taps(o);
        shape<L::rank> best = taps.first;
        for (shape<L::rank> i = best; taps.next(i);) {
            if (max_ranking::beats<T>(std::abs(x[i]), std::abs(x[best]))) best = i;
        }
        return best;
    }
};

// The quick steps give NaN wherever range may have been lost, which asks for the formula that is slow but safe.
// `raise` is |x| to the exponent, and 0 at 0.

/// Beyond this, most data would overflow.
inline constexpr double most_quick_exponent = 128;

/// Never 0 unless x is, so that a sum tells whether terms may have underflowed.
struct norm_term_fn : lanewise {
    double exponent;

    template <class T, class V, class Raise>
    V formula(const Raise& raise, const V& x) const {
        const V power = raise(x);
        const V least = poolx::choose(x == V(0), V(0), V(std::numeric_limits<T>::min()));
        return poolx::choose(power < least, least, power);
    }
};

struct norm_root_fn : lanewise {
    double exponent;
    double taps;

    template <class T, class V, class Raise>
    V formula(const Raise& raise, const V& sum) const {
        const V least(std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon() * static_cast<T>(taps));
        const V too_small = poolx::choose(sum == V(0), V(0), V(detail::quiet_nan<T>()));
        return poolx::choose(sum < least, too_small, raise(sum));
    }
};

/// dy over the norm to the power p - 1.
struct norm_factor_fn : lanewise {
    double exponent;

    template <class T, class V, class Raise>
    V formula(const Raise& raise, const V& norm, const V& dy) const {
        const V least(std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon());
        const V spoilt(detail::quiet_nan<T>());
        const V power = raise(norm);
        const V factor = detail::divide(dy, poolx::choose(power < least, spoilt, power));
        const V checked = poolx::choose(poolx::choose(factor < V(0), -factor, factor) < least, spoilt, factor);
        return poolx::choose(norm == V(0), V(0), poolx::choose(dy == V(0), V(0), checked));
    }
};

/// x to the power p - 1, with its sign, times the sum of its windows' factors.
struct norm_slope_fn : lanewise {
    double exponent;

    template <class T, class V, class Raise>
    V formula(const Raise& raise, const V& x, const V& factors) const {
        const V slope = raise(x) * factors;
        return poolx::choose(x == V(0), V(0), poolx::choose(x < V(0), -slope, slope));
    }
};

template <class Step>
struct norm_fn : Step {
    template <class T, class... More>
    T operator()(const T& x, const More&... more) const {
        return this->template formula<T>(power_fn<false>{{}, this->exponent}, x, more...);
    }
};

} // namespace poolx::detail
