// The element-wise ops.
#include "typed.hpp"

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {
namespace {

using std::int32_t, std::int64_t, std::uint64_t, std::uint8_t;

const expression* operand_in(const argument& a) { return std::get_if<expression>(&a.value); }

bool is_between(const argument& a, double low, double high) {
    if (operand_in(a) != nullptr) return true;
    const double value = std::visit([](auto number) { return static_cast<double>(number); }, std::get<scalar>(a.value));
    return value >= low && value <= high;
}

/// Whether a float is as good as the scalar.
bool suits_float(const argument& a) {
    constexpr double least = std::numeric_limits<float>::min();
    constexpr double most = std::numeric_limits<float>::max();
    constexpr double infinite = std::numeric_limits<double>::infinity();
    return is_between(a, least, most) || is_between(a, -most, -least) || is_between(a, 0, 0) ||
           is_between(a, infinite, infinite) || is_between(a, -infinite, -infinite);
}

/// As an operand like `model`, of another type.
expression operand_from(const char* op, const argument& a, const expression& model, dtype type) {
    if (const expression* x = operand_in(a)) {
        require_same_type(op, model, *x);
        require_shape(op, "an operand", *x, model, internals::extents(model));
        return cast(beside(op, model, *x), type);
    }
    const auto& value = std::get<scalar>(a.value);
    static_cast<void>(element_bits(op, value, type));
    return constant(value, type, model.shape(), model.layout(), &model);
}

template <class F>
expression on_reals(const expression& x, const F& f) {
    const expression real = cast(x, holder_of(x.type(), {dtype::float32, dtype::float64}));
    const auto in_type = [&]<class T>(T /*type*/) { return erased(f(as_typed<T>(real)), real); };
    return cast(with_type<float, double>(real.type(), in_type), x.type());
}

template <class F, class... T>
expression combine(const expression& a, const expression& b) {
    return with_type<T...>(a.type(), [&]<class U>(U /*type*/) {
        return erased(detail::mapped(F{}, as_typed<U>(a), as_typed<U>(b)), a, b);
    });
}

template <class F>
expression combine_numbers(const expression& a, const expression& b) {
    return combine<F, int32_t, int64_t, uint64_t, float, double>(a, b);
}

template <class To, class... From>
expression convert(const expression& x) {
    return with_type<From...>(x.type(), [&]<class T>(T /*type*/) {
        auto converted = poolx::cast<To>(as_typed<T>(x));
        if constexpr (detail::short_float<To> && std::same_as<T, float>) {
            // The only nodes of 16 bits that a gradient passes.
            return internals::like(x, detail::this_build::hide(converted), internals::extents(x), dtype_of<To>,
                                   internals::has_variable(x));
        } else {
            return erased(converted, x);
        }
    });
}

template <class To>
expression convert_any(const expression& x) {
    return convert<To, bool, std::int8_t, uint8_t, std::int16_t, std::uint16_t, int32_t, std::uint32_t, int64_t,
                   uint64_t, half, poolx::bfloat16, float, double>(x);
}

} // namespace

template <>
expression cast<space>(const expression& x, dtype type) {
    const dtype from = x.type();
    if (from == type) return x;
    if (type == dtype::float32) return convert_any<float>(x);
    if (type == dtype::float64)
        return size_of(from) < 4 ? cast(cast(x, dtype::float32), type)
                                 : convert<double, int32_t, std::uint32_t, int64_t, uint64_t, float>(x);
    if (!is_floating(from) && !is_floating(type) && type != dtype::boolean) {
        // Integers wrap, so only widening depends on the signs.
        if (size_of(from) == size_of(type)) return retyped(x, type);
        if (size_of(type) == 8)
            return retyped(convert<int64_t, int32_t, std::uint32_t>(size_of(from) < 4 ? cast(x, dtype::int32) : x),
                           type);
        if (size_of(from) < 4)
            return cast(convert<int32_t, std::int8_t, std::int16_t, std::uint16_t, uint8_t>(x), type);
        return retyped(
            with_type<uint8_t, std::uint16_t, std::uint32_t>(
                bits_of(type),
                [&]<class To>(To /*type*/) { return convert<To, std::uint32_t, uint64_t>(retyped(x, bits_of(from))); }),
            type);
    }
    const expression real =
        cast(x, size_of(from) < 4 || from == dtype::float32 || (is_floating(type) && varies(x)) ? dtype::float32
                                                                                                : dtype::float64);
    return with_type<bool, std::int8_t, uint8_t, std::int16_t, std::uint16_t, int32_t, std::uint32_t, int64_t, uint64_t,
                     half, poolx::bfloat16>(type,
                                            [&]<class To>(To /*type*/) { return convert<To, float, double>(real); });
}

template <>
expression map<space>(unary function, const expression& x) {
    const auto real = [&](const char* op, auto f) {
        require_floating(op, x);
        return on_reals(x, [&](const auto& values) { return detail::mapped(f, values); });
    };
    const int64_t zero = 0;
    const bool is_whole = !is_floating(x.type());
    switch (function) {
    case unary::negate:
        return is_whole ? zero - x : real("operator-", detail::negate_fn{});
    case unary::relu:
        return is_whole ? map(binary::maximum, x, zero) : real("relu", detail::relu_fn{});
    case unary::abs:
        return is_whole ? where(map(binary::less, x, zero), zero - x, x) : real("abs", detail::abs_fn{});
    case unary::round:
        return is_whole ? x : real("round", detail::round_fn{});
    case unary::sqrt:
        return real("sqrt", detail::sqrt_fn{});
    case unary::exp:
        return real("exp", detail::exp_fn{});
    case unary::log:
        return real("log", detail::log_fn{});
    case unary::tanh:
        return real("tanh", detail::tanh_fn{});
    case unary::sigmoid:
        return real("sigmoid", detail::sigmoid_fn{});
    case unary::silu:
        return real("silu", detail::silu_fn{});
    case unary::logical_not:
        return map(binary::equal, x, zero);
    }
    fail("map", "there is no such function");
}

template <>
expression map<space>(binary function, const argument& a, const argument& b) {
    constexpr const char* names[]{"operator+", "operator-", "operator*", "operator/",  "minimum",    "maximum",
                                  "pow",       "equal",     "less",      "operator<=", "operator&&", "operator||"};
    if (function > binary::logical_or) fail("map", "there is no such function");
    const char* const op = names[static_cast<std::size_t>(function)];
    if (operand_in(a) == nullptr && operand_in(b) == nullptr) fail(op, "it needs at least one expression");
    const expression& model = operand_in(a) != nullptr ? *operand_in(a) : *operand_in(b);
    if (function >= binary::logical_and) {
        const expression flags = cast(model, dtype::boolean);
        const auto truth = [&](const argument& x) {
            return operand_from(op,
                                operand_in(x) != nullptr ? argument(cast(*operand_in(x), dtype::boolean))
                                                         : argument(!is_between(x, 0, 0)),
                                flags, dtype::boolean);
        };
        return function == binary::logical_and ? combine<detail::logical_fn<true>, bool>(truth(a), truth(b))
                                               : combine<detail::logical_fn<false>, bool>(truth(a), truth(b));
    }
    if (function == binary::pow) require_floating(op, model);
    if (function == binary::pow && operand_in(b) == nullptr) {
        const auto p = std::bit_cast<double>(element_bits(op, std::get<scalar>(b.value), dtype::float64));
        return on_reals(model, [p](const auto& x) { return poolx::pow(x, p); });
    }
    for (const argument* bound : {&a, &b}) {
        // A bound that wins everywhere becomes an element.
        const bool wins = function == (is_between(*bound, 0, 0x1p64) ? binary::maximum : binary::minimum);
        if (wins && operand_in(*bound) == nullptr && !is_floating(model.type()))
            element_bits(op, std::get<scalar>(bound->value), model.type());
    }
    dtype type = holder_of(model.type(), {dtype::int32, dtype::int64, dtype::uint64, dtype::float32, dtype::float64});
    if (type == dtype::float32 && !(suits_float(a) && suits_float(b))) type = dtype::float64;
    if (type == dtype::int32 && !(is_between(a, -0x1p31, 0x1p31 - 1) && is_between(b, -0x1p31, 0x1p31 - 1)))
        type = dtype::int64;
    const expression x = operand_from(op, a, model, type);
    const expression y = operand_from(op, b, model, type);
    switch (function) {
    case binary::add:
        return cast(combine_numbers<detail::plus_fn>(x, y), model.type());
    case binary::subtract:
        return cast(combine_numbers<detail::minus_fn>(x, y), model.type());
    case binary::multiply:
        return cast(combine_numbers<detail::times_fn>(x, y), model.type());
    case binary::divide:
        return cast(combine_numbers<detail::over_fn>(x, y), model.type());
    case binary::minimum:
        return cast(combine_numbers<detail::extreme_fn<false>>(x, y), model.type());
    case binary::maximum:
        return cast(combine_numbers<detail::extreme_fn<true>>(x, y), model.type());
    case binary::pow:
        return cast(combine<detail::power_fn, float, double>(x, y), model.type());
    case binary::equal:
        return combine_numbers<detail::equal_fn>(x, y);
    case binary::less:
        return combine_numbers<detail::less_fn>(x, y);
    default:
        return combine_numbers<detail::less_equal_fn>(x, y);
    }
}

template <>
expression where<space>(const expression& condition, const argument& a, const argument& b) {
    if (condition.type() != dtype::boolean)
        fail("where", "its condition must hold bool; make it with a comparison or cast");
    const auto type_of = [](const argument& x) {
        return std::holds_alternative<double>(std::get<scalar>(x.value)) ? dtype::float64 : dtype::int64;
    };
    const expression* given = operand_in(a) != nullptr ? operand_in(a) : operand_in(b);
    const dtype type = given != nullptr ? given->type() : std::max(type_of(a), type_of(b));
    const expression model = retyped(condition, type);
    return moved(
        [&]<class X>(const X& x, const X& y) {
            return detail::mapped(detail::where_fn{}, as_typed<bool, detail::layout_of<X>>(condition), x, y);
        },
        operand_from("where", a, model, type), operand_from("where", b, model, type));
}

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
