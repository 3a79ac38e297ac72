// Lowers single element-wise ops.
#pragma once

#include <poolx/cpu/lower/lower_moves.hpp>
#include <poolx/kinds/map.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class T, class F, class... From>
step& add_function(pipeline& steps, const char* name, const F& function, typed<From>... x);

template <class To, class From>
typed<To> add_cast(pipeline& steps, typed<From> x) {
    if constexpr (std::same_as<To, From>) {
        return x;
    } else {
        static constexpr cast_fn<To> function{};
        return {host::add_function<To>(steps, "cast", function, x)};
    }
}

template <class T, class F, class... From>
step& add_function(pipeline& steps, const char* name, const F& function, typed<From>... x) {
    using own = key::map<F, T, From...>;
    using through_float = key::map<F, usual_scalar_t<T>, usual_scalar_t<From>...>;
    if constexpr (!is_compiled<own> && is_compiled<through_float>) {
        using wide = usual_scalar_t<T>;
        return host::add_cast<T>(steps, typed<wide>{host::add_function<wide>(
                                            steps, name, function, host::add_cast<usual_scalar_t<From>>(steps, x)...)})
            .s;
    } else {
        step* const operands[]{&x.s...};
        return host::add_map(steps, {name, host::element_of<T>(), host::kernels<own>(), &function, is_cheap<F>},
                             operands, sizeof...(From));
    }
}

template <class F, class T, class L, class... From>
step& lower_op(pipeline& steps, const map_op<F, T, L>& op, typed<From>... x) {
    return host::add_function<T>(steps, "map", op.function, x...);
}

/// Hides from the kernels that a functor takes vectors.
template <class F>
struct without_lanes {
    const F& function;

    auto operator()(const auto& x) const { return function(x); }
};

/// The compiled target has each binary function once, and takes a scalar as a constant operand.
template <class F, class T, std::size_t Side, class Result, class L, class U = usual_scalar_t<T>>
    requires is_compiled<key::map<F, usual_scalar_t<Result>, U, U>>
step& lower_op(pipeline& steps, const map_op<with_scalar<F, T, Side>, Result, L>& op, typed<T> x) {
    if (!op.function.is_usual)
        return host::add_function<Result>(steps, "map",
                                          host::keep(steps, without_lanes<with_scalar<F, T, Side>>{op.function}), x);
    static constexpr F function{};
    const typed<U> both[]{{host::add_constant<U>(steps, op.extents, &op.function.usual)}, host::add_cast<U>(steps, x)};
    using wide = usual_scalar_t<Result>;
    return host::add_cast<Result>(
               steps, typed<wide>{host::add_function<wide>(steps, "map", function, both[Side], both[1 - Side])})
        .s;
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
