// One axis of a weighted sum or mean. A tap's number is the place of its weight.
#pragma once

#include <poolx/cpu/kernels/merge.hpp>
#include <poolx/cpu/simd/lane_ops.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class T>
struct weighting {
    const T* weights;
    bool mean;
};

#ifdef POOLX_DETAIL_LANES

template <class T>
class weighted_fold {
public:
    using vector = raw<T>;
    static constexpr index_t lanes = lanes_of<T>;
    static constexpr bool separable = true;
    static constexpr bool has_beside = false;
    static constexpr index_t target_size = sizeof(T);

    const T* source;
    std::byte* target;

    POOLX_DETAIL_INLINE weighted_fold(const sweep& s, const sweep_memory& memory, traffic& shared)
        : source(static_cast<const T*>(memory.source)), target(static_cast<std::byte*>(memory.target)),
          terms_(*static_cast<const weighting<T>*>(memory.op)), total_(host::splat(total_of(s, terms_))),
          reciprocal_(1 / total_), streamed_(host::streams_target(s, target, sizeof(T), shared)) {}

    template <class Count>
    POOLX_DETAIL_INLINE vector read(const T* from, index_t number, index_t /*beside*/, Count count) const {
        return host::in_register(host::load_lanes<T>(from, count) * terms_.weights[number]);
    }
    POOLX_DETAIL_INLINE static vector merge(const vector& a, const vector& b) { return a + b; }
    POOLX_DETAIL_INLINE static vector merge(const vector& a, const vector& b, const vector& c) { return a + (b + c); }

    template <class Count>
    POOLX_DETAIL_INLINE void write(std::byte* to, index_t /*beside*/, const vector& v, Count count) const {
        host::store_lanes<T>(reinterpret_cast<T*>(to), terms_.mean ? host::quotient(v, total_, reciprocal_) : v, count,
                             streamed_);
    }

private:
    /// In the order of the merges, so that the mean of ones is exactly 1.
    [[gnu::noinline]] static T total_of(const sweep& s, weighting<T> terms) {
        if (!terms.mean) return 1;
        const auto weight = [&](index_t t) { return t < s.tap_count ? terms.weights[s.taps[t].number] : 0; };
        T total = weight(0);
        for (index_t t = 1; t < s.tap_count; t += 2) total += weight(t) + weight(t + 1);
        return total;
    }

    weighting<T> terms_;
    vector total_;
    vector reciprocal_;
    bool streamed_;
};

#endif

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
