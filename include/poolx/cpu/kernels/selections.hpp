// The gradients of max pooling as folds: each position asks the windows that cover it whether it was chosen.
#pragma once

#include <poolx/cpu/kernels/merge.hpp>
#include <poolx/cpu/simd/lane_ops.hpp>

#ifdef POOLX_DETAIL_LANES

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// The source is dy, and the companion has one element for each of its own.
template <class T, class Companion>
class selecting_fold {
public:
    using lane = accumulator_t<T>;
    using vector = raw<lane>;
    static constexpr index_t lanes = lanes_of<lane>;

    static constexpr bool separable = false;
    static constexpr index_t target_size = sizeof(T);

    const T* source;
    std::byte* target;

    POOLX_DETAIL_INLINE selecting_fold(const sweep& s, const sweep_memory& memory, traffic& shared)
        : source(static_cast<const T*>(memory.source)), target(static_cast<std::byte*>(memory.target)),
          companion_(static_cast<const Companion*>(memory.companion)),
          streamed_(host::streams_target(s, target, sizeof(T), shared)) {}

    POOLX_DETAIL_INLINE static vector merge(const vector& a, const vector& b) { return host::ordered_sum(a, b); }
    POOLX_DETAIL_INLINE static vector merge(const vector& a, const vector& b, const vector& c) {
        return merge(merge(a, b), c);
    }
    POOLX_DETAIL_INLINE static vector& sum_in(vector& v) { return v; }

    template <class Each, class Count>
    POOLX_DETAIL_INLINE void write(const Each& each, Count count) const {
        each([&](std::byte* to, index_t /*beside*/, const vector& v)
                 POOLX_DETAIL_INLINED { host::store_lanes<lane>(reinterpret_cast<T*>(to), v, count, streamed_); });
    }

protected:
    POOLX_DETAIL_INLINE const Companion* companion_of(const T* dy) const { return companion_ + (dy - source); }

private:
    const Companion* companion_;
    bool streamed_;
};

/// The companion holds the winners' tap numbers.
template <class T, class Tap>
struct routing_fold : selecting_fold<T, Tap> {
    using lane = accumulator_t<T>;

    using selecting_fold<T, Tap>::selecting_fold;

    template <class Count>
    POOLX_DETAIL_INLINE raw<lane> read(const T* dy, index_t number, index_t /*beside*/, Count count) const {
        using tap_lane = sized_integer<sizeof(lane), false>;
        const auto won = host::load_lanes<tap_lane>(this->companion_of(dy), count) == static_cast<tap_lane>(number);
        return won ? host::load_lanes<lane>(dy, count) : raw<lane>{};
    }
};

/// The companion holds the maxima, x lies beside the target, and the op is the tolerance.
template <class T>
class tying_fold : public selecting_fold<T, T> {
    using lane = accumulator_t<T>;

public:
    POOLX_DETAIL_INLINE tying_fold(const sweep& s, const sweep_memory& memory, traffic& shared)
        : selecting_fold<T, T>(s, memory, shared), x_(static_cast<const T*>(memory.beside)),
          tolerance_(static_cast<lane>(*static_cast<const double*>(memory.op))) {}

    template <class Count>
    POOLX_DETAIL_INLINE raw<lane> read(const T* dy, index_t /*number*/, index_t beside, Count count) const {
        const raw<lane> mine = host::load_lanes<lane>(x_ + beside, count);
        const raw<lane> maximum = host::load_lanes<lane>(this->companion_of(dy), count);
        const auto ties = (mine >= maximum) | (maximum - mine < tolerance_);
        return ties ? host::load_lanes<lane>(dy, count) : raw<lane>{};
    }

private:
    const T* x_;
    lane tolerance_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#endif
