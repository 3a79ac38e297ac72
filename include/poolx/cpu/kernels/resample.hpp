// Resizes one axis. The wide kernel has vectors of elements behind that axis; the narrow one shuffles along it.
#pragma once

#include <poolx/cpu/simd/lane_ops.hpp>
#include <poolx/cpu/simd/shuffles.hpp>
#include <poolx/cpu/traffic.hpp>
#include <poolx/window/resampled_axis.hpp>

#ifdef POOLX_DETAIL_LANES

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// Of value(tap) and weight(tap). All kernels share it, and so give the same bits.
template <class T, combining How, class Value, class Weight>
POOLX_DETAIL_INLINE raw<T> combined([[maybe_unused]] index_t taps, const Value& value,
                                    [[maybe_unused]] const Weight& weight) {
    if constexpr (How == combining::copy) {
        return value(0);
    } else if constexpr (How == combining::blend) {
        const raw<T> a = host::in_register(value(0));
        const raw<T> b = host::in_register(value(1));
        return a == b ? a : host::multiply_add(b, weight(1), host::in_register(a * weight(0)));
    } else {
        raw<T> sum{};
        for (index_t tap = 0; tap < taps; ++tap) {
            const raw<T> share = weight(tap);
            sum = host::multiply_add(share == 0 ? raw<T>{} : value(tap), share, sum);
        }
        return sum;
    }
}

template <class T, combining How>
[[gnu::noinline]] void resample_wide(const resampled_rows& given, const void* source, void* target, traffic& shared) {
    constexpr index_t lanes = lanes_of<T>;
    // A copy, which no store can change.
    const resampled_rows r = given;
    const T* const weights = static_cast<const T*>(r.weights);
    const bool streamed = shared.takes_streamed(target, (r.length | r.target_step | r.rows.step.target) *
                                                            static_cast<index_t>(sizeof(T)));
    constexpr index_t stretch = 16 * lanes;
    prefetcher::cursor ahead(shared, r.rows.count * r.targets * ceil_div(r.length, stretch),
                             lesser(r.length, stretch) / lanes * (r.taps + 2));
    for (index_t row = 0; row < r.rows.count; ++row) {
        const T* const from = static_cast<const T*>(source) + row * r.rows.step.source;
        T* to = static_cast<T*>(target) + row * r.rows.step.target;
        for (index_t t = 0; t < r.targets; ++t, to += r.target_step) {
            // With two taps at most, they stay in registers.
            constexpr index_t kept = How == combining::copy ? 1 : 2;
            const T* const first[]{from + r.offsets[t], from + r.offsets[How == combining::blend ? r.pitch + t : t]};
            raw<T> shares[kept]{};
            for (index_t tap = 0; tap < kept && How == combining::blend; ++tap)
                shares[tap] = host::splat(weights[tap * r.pitch + t]);
            const auto make = [&](index_t j) POOLX_DETAIL_INLINED {
                const auto value = [&](index_t tap) POOLX_DETAIL_INLINED {
                    return host::load_lanes<T>(
                        (How == combining::sum ? from + r.offsets[tap * r.pitch + t] : first[tap]) + j);
                };
                const auto weight = [&](index_t tap) POOLX_DETAIL_INLINED {
                    return How == combining::sum ? host::splat(weights[tap * r.pitch + t]) : shares[tap];
                };
                host::store_lanes<T>(to + j, host::combined<T, How>(r.taps, value, weight), all_lanes{}, streamed);
            };
            const index_t last = r.length - lanes;
            for (index_t j = 0; j < last;) {
                ahead.advance();
                for (const index_t end = lesser(j + stretch, last); j < end; j += lanes) make(j);
            }
            make(last);
        }
    }
}

template <class T, combining How, int Reach>
[[gnu::noinline]] void resample_shuffled(const resampled_rows r, const T* source, T* target, traffic& shared) {
    constexpr index_t lanes = lanes_of<T>;
    constexpr index_t words = lanes_of<std::int32_t>;
    const index_t vectors = r.pitch / lanes;
    prefetcher::cursor ahead(shared, r.rows.count * (r.targets / lanes), 3 * r.taps + 2);
    for (index_t row = 0; row < r.rows.count; ++row, source += r.rows.step.source, target += r.rows.step.target) {
        const auto make = [&](index_t v) POOLX_DETAIL_INLINED {
            const auto value = [&](index_t tap) POOLX_DETAIL_INLINED {
                const index_t entry = tap * vectors + v;
                raw<T> found{};
                if constexpr (Reach == 0) {
                    POOLX_DETAIL_UNROLL
                    for (index_t lane = 0; lane < lanes; ++lane) found[lane] = source[r.offsets[entry * lanes + lane]];
                } else {
                    const T* const base = source + r.bases[entry];
                    const auto places = host::load_lanes<std::int32_t>(r.places + entry * words);
                    auto picked = host::permuted(host::load_raw<std::int32_t, words>(base, all_lanes{}), places);
                    POOLX_DETAIL_UNROLL
                    for (index_t more = 1; more < Reach; ++more) {
                        const auto next = host::permuted(
                            host::load_raw<std::int32_t, words>(base + more * lanes, all_lanes{}), places);
                        picked = places > static_cast<std::int32_t>(more * words - 1) ? next : picked;
                    }
                    found = host::as<raw<T>>(picked);
                }
                return found;
            };
            const auto weight = [&](index_t tap) POOLX_DETAIL_INLINED {
                return host::load_lanes<T>(static_cast<const T*>(r.weights) + (tap * vectors + v) * lanes);
            };
            return host::combined<T, How>(r.taps, value, weight);
        };
        index_t v = 0;
        for (; (v + 1) * lanes <= r.targets; ++v) {
            ahead.advance();
            host::store_lanes<T>(target + v * lanes, make(v));
        }
        if (v * lanes < r.targets) host::store_lanes<T>(target + v * lanes, make(v), r.targets - v * lanes);
    }
}

template <class T, combining How>
void resample_narrow(const resampled_rows& r, const void* source, void* target, [[maybe_unused]] traffic& shared) {
    const T* from = static_cast<const T*>(source);
    T* to = static_cast<T*>(target);
    if constexpr (sizeof(T) >= 4) {
        if (r.reach == 1) return host::resample_shuffled<T, How, 1>(r, from, to, shared);
        if (r.reach == 2) return host::resample_shuffled<T, How, 2>(r, from, to, shared);
        if (r.reach == 3) return host::resample_shuffled<T, How, 3>(r, from, to, shared);
    }
    if constexpr (How == combining::copy) {
        const index_t* const offsets = r.offsets;
        for (index_t row = 0; row < r.rows.count; ++row, from += r.rows.step.source, to += r.rows.step.target) {
            for (index_t j = 0, end = r.targets; j < end; ++j) std::memcpy(to + j, from + offsets[j], sizeof(T));
        }
    } else {
        host::resample_shuffled<T, How, 0>(r, from, to, shared);
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#endif
