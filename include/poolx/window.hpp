#pragma once

#include <poolx/detail/index_math.hpp>

namespace poolx {
namespace detail {

/// One value for each spatial axis, spelled as one integer, a braced list or a std::array.
template <std::size_t S>
class per_axis {
public:
    constexpr per_axis() = default;

    template <std::integral... I>
        requires(sizeof...(I) > 0)
    constexpr per_axis(I... values) : per_axis(shape<sizeof...(I)>(values...)) {}

    template <std::integral I, std::size_t N>
    constexpr per_axis(const std::array<I, N>& values) : per_axis(shape<N>(values)) {}

    template <std::size_t N>
    constexpr per_axis(const shape<N>& values) : given_(true) {
        static_assert(N == 1 || N == S, "poolx: give one value, or one for each spatial axis");
        for (std::size_t axis = 0; axis < S; ++axis) values_[axis] = values[N == S ? axis : 0];
    }

    constexpr index_t operator[](std::size_t axis) const { return values_[axis]; }
    constexpr index_t& operator[](std::size_t axis) {
        given_ = true;
        return values_[axis];
    }

    /// Tells an omitted stride from a stride of 0.
    constexpr bool given() const { return given_; }

private:
    shape<S> values_{};
    bool given_ = false;
};

enum class padding_mode : std::uint8_t { listed, same, same_lower };

template <std::size_t Before, std::size_t After>
struct listed_padding {
    shape<Before> before;
    shape<After> after;
};

template <std::size_t S>
struct padding_rule {
    constexpr padding_rule() = default;
    constexpr padding_rule(padding_mode automatic) : mode(automatic) {}
    template <std::size_t Before, std::size_t After>
    constexpr padding_rule(const listed_padding<Before, After>& amounts)
        : before(amounts.before), after(amounts.after) {}

    padding_mode mode = padding_mode::listed;
    per_axis<S> before{};
    per_axis<S> after{};
};

constexpr shape<1> amounts(std::integral auto value) { return {value}; }
template <std::integral I, std::size_t N>
constexpr shape<N> amounts(const std::array<I, N>& values) {
    return values;
}
template <std::size_t N>
constexpr shape<N> amounts(const index_t (&values)[N]) {
    return std::to_array(values);
}

template <std::size_t Before, std::size_t After>
constexpr listed_padding<Before, After> list_padding(const shape<Before>& before, const shape<After>& after) {
    return {before, after};
}

} // namespace detail

/// No padding.
inline constexpr auto valid = detail::padding_mode::listed;
/// Pads so that the output has ceil(input / stride) positions; an odd one goes after.
inline constexpr auto same = detail::padding_mode::same;
/// As `same`, but the odd one goes before.
inline constexpr auto same_lower = detail::padding_mode::same_lower;

// Braced lists deduce only to arrays, hence an overload for each place that one can stand in.
constexpr auto pad(const auto& before, const auto& after) {
    return detail::list_padding(detail::amounts(before), detail::amounts(after));
}
template <std::size_t N>
constexpr auto pad(const index_t (&before)[N], const auto& after) {
    return detail::list_padding(detail::amounts(before), detail::amounts(after));
}
template <std::size_t N>
constexpr auto pad(const auto& before, const index_t (&after)[N]) {
    return detail::list_padding(detail::amounts(before), detail::amounts(after));
}
template <std::size_t M, std::size_t N>
constexpr auto pad(const index_t (&before)[M], const index_t (&after)[N]) {
    return detail::list_padding(detail::amounts(before), detail::amounts(after));
}
constexpr auto pad(const auto& both_sides) { return poolx::pad(both_sides, both_sides); }
template <std::size_t N>
constexpr auto pad(const index_t (&both_sides)[N]) {
    return poolx::pad(both_sides, both_sides);
}

/// A sliding window over S spatial axes. An omitted stride equals the size.
template <std::size_t S>
struct window {
    static_assert(S > 0, "poolx: a window needs at least one spatial axis");

    detail::per_axis<S> size{};
    detail::per_axis<S> stride{};
    detail::per_axis<S> dilation = 1;
    detail::padding_rule<S> padding{};
    bool ceil_mode = false;
};

} // namespace poolx
