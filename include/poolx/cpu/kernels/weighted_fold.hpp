// One axis of a weighted mean, or of its transpose. A tap's number holds the bits of its weight.
//
// The sum is of deviations from a base, so a flat window comes out exactly. The base is the first tap, which is the
// heaviest, where that is finite and the second agrees with it. Elsewhere it is 0: an outlier would cost accuracy.
#pragma once

#include <poolx/cpu/kernels/merge.hpp>
#include <poolx/cpu/simd/lane_ops.hpp>

#ifdef POOLX_DETAIL_LANES

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class T, bool Roots>
class weighted_fold {
    using bits = typename float_bits<T>::type;

public:
    /// The base, and the weighted sum of what the taps lack of it.
    struct vector {
        static constexpr std::size_t count = 2;
        raw<T> parts[count];
    };
    static constexpr index_t lanes = lanes_of<T>;
    static constexpr bool separable = true;
    static constexpr index_t target_size = sizeof(T);

    struct term {
        raw<T> value;
        raw<T> weight;

        POOLX_DETAIL_INLINE raw<T> lack(const raw<T>& of) const {
            return Roots ? host::in_register((of - value) * weight) : of - value;
        }
    };

    const T* source;
    std::byte* target;

    POOLX_DETAIL_INLINE weighted_fold(const sweep& s, const sweep_memory& memory, traffic& shared)
        : source(static_cast<const T*>(memory.source)), target(static_cast<std::byte*>(memory.target)),
          total_(host::splat(s.tap_count == 0 && static_cast<const weighting*>(memory.op)->empty_is_nan
                                 ? detail::quiet_nan<T>()
                                 : static_cast<T>(s.weights.total))),
          agreement_(host::splat<bits>(s.weights.is_mean ? 0 : impossible_difference)),
          to_second_(s.tap_count < 2 ? 0 : s.taps[1].offset - s.taps[0].offset),
          streamed_(host::streams_target(s, target, sizeof(T), shared)) {}

    template <class Count>
    POOLX_DETAIL_INLINE term read(const T* from, index_t number, index_t /*beside*/, Count count) const {
        return {host::load_lanes<T>(from, count), host::as<raw<T>>(host::splat(static_cast<bits>(number)))};
    }
    template <class Count>
    POOLX_DETAIL_INLINE vector start(const T* from, index_t number, Count count) const {
        term first = read(from, number, 0, count);
        first.value = host::in_register(first.value);
        const auto agrees =
            host::as<raw<bits>>(first.value - host::load_lanes<T>(from + to_second_, count)) == agreement_;
        const raw<T> base = host::as<raw<T>>(host::as<raw<bits>>(first.value) & agrees);
        return {{base, host::in_register(first.lack(base) * first.weight)}};
    }
    POOLX_DETAIL_INLINE static vector merge(const vector& a, const term& b) {
        return {{a.parts[0], host::multiply_add(b.lack(a.parts[0]), b.weight, a.parts[1])}};
    }
    POOLX_DETAIL_INLINE static vector merge(const vector& a, const term& b, const term& c) {
        const raw<T>& base = a.parts[0];
        return {{base,
                 a.parts[1] + host::multiply_add(c.lack(base), c.weight, host::in_register(b.lack(base) * b.weight))}};
    }
    POOLX_DETAIL_INLINE static raw<T>& sum_in(vector& v) { return v.parts[1]; }

    template <class Each, class Count>
    POOLX_DETAIL_INLINE void write(const Each& each, Count count) const {
        each([&](std::byte* to, index_t /*beside*/, const vector& v) POOLX_DETAIL_INLINED {
            // Hidden, or -ffast-math would take the empty sum over NaN for 0.
            const raw<T> sum = host::in_register(v.parts[1]);
            host::store_lanes<T>(reinterpret_cast<T*>(to), v.parts[0] - sum / total_, count, streamed_);
        });
    }

private:
    /// A signalling NaN.
    static constexpr bits impossible_difference = float_bits<T>::infinity + 1;

    raw<T> total_;
    raw<bits> agreement_;
    index_t to_second_;
    bool streamed_;
};

/// The plain sum of products, for a correlation.
template <class T>
class product_fold {
public:
    using vector = raw<T>;
    static constexpr index_t lanes = lanes_of<T>;
    static constexpr bool separable = true;
    static constexpr index_t target_size = sizeof(T);

    struct term {
        vector value;
        vector weight;
    };

    const T* source;
    std::byte* target;

    POOLX_DETAIL_INLINE product_fold(const sweep& s, const sweep_memory& memory, traffic& shared)
        : source(static_cast<const T*>(memory.source)), target(static_cast<std::byte*>(memory.target)),
          streamed_(host::streams_target(s, target, sizeof(T), shared)) {}

    template <class Count>
    POOLX_DETAIL_INLINE term read(const T* from, index_t number, index_t /*beside*/, Count count) const {
        return {host::load_lanes<T>(from, count),
                host::as<vector>(host::splat(static_cast<typename float_bits<T>::type>(number)))};
    }
    template <class Count>
    POOLX_DETAIL_INLINE vector start(const T* from, index_t number, Count count) const {
        const term first = read(from, number, 0, count);
        return host::in_register(first.value * first.weight);
    }
    POOLX_DETAIL_INLINE static vector merge(const vector& a, const term& b) {
        return host::multiply_add(b.value, b.weight, a);
    }
    POOLX_DETAIL_INLINE static vector merge(const vector& a, const term& b, const term& c) {
        return a + host::multiply_add(c.value, c.weight, host::in_register(b.value * b.weight));
    }
    POOLX_DETAIL_INLINE static vector& sum_in(vector& v) { return v; }

    template <class Each, class Count>
    POOLX_DETAIL_INLINE void write(const Each& each, Count count) const {
        each([&](std::byte* to, index_t /*beside*/, const vector& v)
                 POOLX_DETAIL_INLINED { host::store_lanes<T>(reinterpret_cast<T*>(to), v, count, streamed_); });
    }

private:
    bool streamed_;
};

template <class T>
void weighted_sweep(const sweep& s, const sweep_memory& memory, traffic& shared) {
    if (!s.weights.are_roots) return host::merge_taps<weighted_fold<T, false>>(s, memory, shared);
    host::merge_placed<weighted_fold<T, true>>(s, memory, shared);
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#endif
