// What a sliding kernel does at its two ends. It lifts a vector of the source, which a chain may then map, and it
// finishes a vector of windows, which a chain may map before it is written.
#pragma once

#include <poolx/cpu/kernels/maps.hpp>
#include <poolx/cpu/one_pass_calls.hpp>

#ifdef POOLX_DETAIL_LANES

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class Algebra>
struct no_chain {
    using input = typename Algebra::input;
    using vector = typename Algebra::vector;
    static constexpr chained where = chained::nowhere;

    explicit no_chain(const slide& /*s*/) {}

    POOLX_DETAIL_INLINE static vector lift(const input* from) { return Algebra::lift(from, all_lanes{}); }
    POOLX_DETAIL_INLINE static auto map_for_channels(index_t /*first*/) {
        return [](const vector& v) POOLX_DETAIL_INLINED { return v; };
    }
    POOLX_DETAIL_INLINE static auto map_for_plane(index_t /*plane*/) { return map_for_channels(0); }

    /// For a window of a row, or for all those of a plane. Gives finish(to, its first channel, v, divisor, count,
    /// streamed).
    template <bool InPlane>
    POOLX_DETAIL_INLINE static auto finisher(const Algebra& algebra, index_t /*row*/, index_t /*window*/) {
        return [&algebra](auto* to, index_t /*first*/, const vector& v, const auto& divisor, auto count, bool streamed)
                   POOLX_DETAIL_INLINED { algebra.finish(to, nullptr, 0, v, divisor, count, streamed); };
    }
};

/// A function, and where its further operands lie.
template <class Algebra, class F, class... Parameter>
class chain_call : public no_chain<Algebra> {
public:
    explicit chain_call(const slide& s) : no_chain<Algebra>(s), function_(*static_cast<const F*>(s.function)) {
        for (std::size_t i = 0; i != sizeof...(Parameter); ++i) parameters_[i] = s.parameters[i];
        // Lowering has seen to it. Knowing it takes the tests out of the loop.
        if (!host::has_usual_scalars(function_)) __builtin_unreachable();
    }

protected:
    using lane = typename Algebra::state;

    /// Gives use(each(a parameter's first element, the parameter)...).
    template <class Each, class Use>
    POOLX_DETAIL_INLINE auto with_parameters([[maybe_unused]] const Each& each, const Use& use) const {
        return [&]<std::size_t... I>(std::index_sequence<I...>) POOLX_DETAIL_INLINED {
            return use(each(static_cast<const Parameter*>(parameters_[I].first), parameters_[I])...);
        }(std::index_sequence_for<Parameter...>{});
    }

    F function_;

private:
    parameter parameters_[sizeof...(Parameter) + 1]{};
};

/// A bound that a chain ends on gives the same before a maximum and after it, where there are fewer elements.
template <class F>
inline constexpr bool is_bound = std::same_as<F, relu_fn>;
template <bool Greatest, class T, std::size_t Side>
inline constexpr bool is_bound<with_scalar<extreme_fn<Greatest>, T, Side>> = true;

template <class F>
concept ends_on_bound = requires { requires is_bound<typename F::last_function>; };

template <class F, class V, class... More>
POOLX_DETAIL_INLINE V apply_up_to_bounds(const F& function, const V& first, const More&... more) {
    if constexpr (is_bound<F>) {
        return first;
    } else if constexpr (ends_on_bound<F>) {
        return host::apply_up_to_bounds(function.first_link(), first, more...);
    } else {
        return host::apply_to_lanes(function, first, more...);
    }
}

template <class F, class V>
POOLX_DETAIL_INLINE V apply_bounds([[maybe_unused]] const F& function, const V& v) {
    if constexpr (is_bound<F>) {
        return host::apply_to_lanes(function, v);
    } else if constexpr (ends_on_bound<F>) {
        return host::apply_to_lanes(function.function, host::apply_bounds(function.first_link(), v));
    } else {
        return v;
    }
}

/// Its further operands have one value for each channel.
template <class Algebra, class F, class Source, class... Parameter>
class loading_chain : public chain_call<Algebra, F, Parameter...> {
    using lane = typename Algebra::state;

public:
    using input = Source;
    static constexpr chained where = chained::on_loading;

    using loading_chain::chain_call::chain_call;

    POOLX_DETAIL_INLINE static raw<lane> lift(const input* from) { return host::load_lanes<lane>(from); }

    POOLX_DETAIL_INLINE auto map_for_channels(index_t first) const {
        return map_with([first](const auto* values, const parameter& /*steps*/)
                            POOLX_DETAIL_INLINED { return host::load_lanes<lane>(values + first); });
    }
    POOLX_DETAIL_INLINE auto map_for_plane(index_t plane) const {
        return map_with([plane](const auto* values, const parameter& steps) POOLX_DETAIL_INLINED {
            return host::splat(static_cast<lane>(values[plane * steps.row_step]));
        });
    }

    template <bool InPlane>
    POOLX_DETAIL_INLINE auto finisher(const Algebra& algebra, index_t /*row*/, index_t /*window*/) const {
        return [&](lane* to, index_t /*first*/, raw<lane> v, const auto& divisor, auto count, bool streamed)
                   POOLX_DETAIL_INLINED {
                       if constexpr (defers_bounds)
                           v = host::to_raw(host::apply_bounds(this->function_, host::to_batch<lane>(v)));
                       algebra.finish(to, nullptr, 0, v, divisor, count, streamed);
                   };
    }

private:
    static constexpr bool defers_bounds = Algebra::traits.idempotent;

    template <class Load>
    POOLX_DETAIL_INLINE auto map_with(const Load& load) const {
        return this->with_parameters(load, [this](auto... loaded) POOLX_DETAIL_INLINED {
            return [this, ... own = host::to_batch<lane>(loaded)](const raw<lane>& x) POOLX_DETAIL_INLINED {
                const batch<lane> first = host::to_batch<lane>(x);
                return host::in_register(host::to_raw(defers_bounds
                                                          ? host::apply_up_to_bounds(this->function_, first, own...)
                                                          : host::apply_to_lanes(this->function_, first, own...)));
            };
        });
    }
};

/// The pool is its operand at `Place`.
template <class Algebra, class F, std::size_t Place, class... Parameter>
class finishing_chain : public chain_call<Algebra, F, Parameter...> {
    using lane = typename Algebra::state;

public:
    static constexpr chained where = chained::on_finishing;

    using finishing_chain::chain_call::chain_call;

    template <bool InPlane>
    POOLX_DETAIL_INLINE auto finisher(const Algebra& algebra, index_t row, index_t window) const {
        const auto loader = [=](const auto* values, const parameter& steps) POOLX_DETAIL_INLINED {
            const auto* const own = values + row * steps.row_step + window * steps.window_step;
            if constexpr (InPlane) {
                return [all = host::splat(static_cast<lane>(*own))](index_t /*first*/)
                           POOLX_DETAIL_INLINED { return all; };
            } else {
                return [own](index_t first) POOLX_DETAIL_INLINED { return host::load_lanes<lane>(own + first); };
            }
        };
        return this->with_parameters(loader, [this, &algebra](auto... load) POOLX_DETAIL_INLINED {
            return [this, &algebra, load...](lane* to, [[maybe_unused]] index_t first, const raw<lane>& v,
                                             const auto& divisor, auto count, bool streamed) POOLX_DETAIL_INLINED {
                const raw<lane> pooled = host::in_register(algebra.result(v, divisor));
                host::store_lanes<lane>(to, apply(pooled, load(first)...), count, streamed);
            };
        });
    }

private:
    template <class... More>
    POOLX_DETAIL_INLINE raw<lane> apply(const raw<lane>& pooled, const More&... parameters) const {
        const batch<lane> all[]{host::to_batch<lane>(pooled), host::to_batch<lane>(parameters)...};
        return [&]<std::size_t... I>(std::index_sequence<I...>) POOLX_DETAIL_INLINED {
            return host::to_raw(host::apply_to_lanes(this->function_, all[I == Place ? 0 : I < Place ? I + 1 : I]...));
        }(std::index_sequence_for<lane, More...>{});
    }
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#endif
