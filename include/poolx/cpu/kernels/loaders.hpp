// How a sliding kernel gets its states: it lifts a vector of the source, and then maps that.
#pragma once

#include <poolx/cpu/kernels/maps.hpp>

#ifdef POOLX_DETAIL_LANES

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class Algebra>
struct plain_loader {
    using input = typename Algebra::input;
    static constexpr bool maps = false;

    explicit plain_loader(const slide& /*s*/) {}

    POOLX_DETAIL_INLINE static auto lift(const input* from) { return Algebra::lift(from, all_lanes{}); }
    POOLX_DETAIL_INLINE auto map_for_channels(index_t /*first*/) const {
        return [](const typename Algebra::vector& v) POOLX_DETAIL_INLINED { return v; };
    }
    POOLX_DETAIL_INLINE auto map_for_plane(index_t /*plane*/) const { return map_for_channels(0); }
};

/// Computes a chain whose further operands have one value for each channel.
template <class Algebra, class F, class Source, class... Parameter>
class mapping_loader {
    using lane = typename Algebra::state;

public:
    using input = Source;
    static constexpr bool maps = true;

    explicit mapping_loader(const slide& s) : function_(*static_cast<const F*>(s.function)), parameters_(s.parameters) {
        // Lowering has seen to it. Knowing it takes the tests out of the loop.
        if (!host::has_usual_scalars(function_)) __builtin_unreachable();
    }

    POOLX_DETAIL_INLINE static raw<lane> lift(const input* from) { return host::load_lanes<lane>(from); }

    POOLX_DETAIL_INLINE auto map_for_channels(index_t first) const {
        const auto load = [first](const auto* values, index_t /*step*/)
                              POOLX_DETAIL_INLINED { return host::load_lanes<lane>(values + first); };
        return bound(load, std::index_sequence_for<Parameter...>{});
    }
    POOLX_DETAIL_INLINE auto map_for_plane(index_t plane) const {
        const auto load = [plane](const auto* values, index_t step)
                              POOLX_DETAIL_INLINED { return host::splat(static_cast<lane>(values[plane * step])); };
        return bound(load, std::index_sequence_for<Parameter...>{});
    }

private:
    template <class Load, std::size_t... I>
    POOLX_DETAIL_INLINE auto bound([[maybe_unused]] const Load& load, std::index_sequence<I...> /*parameters*/) const {
        return [this,
                ... own = host::to_batch<lane>(load(static_cast<const Parameter*>(parameters_[I].first),
                                                    parameters_[I].step))](const raw<lane>& x) POOLX_DETAIL_INLINED {
            return host::in_register(host::to_raw(host::apply_to_lanes(function_, host::to_batch<lane>(x), own...)));
        };
    }

    F function_;
    const parameter* parameters_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#endif
