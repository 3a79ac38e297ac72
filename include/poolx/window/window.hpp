#pragma once

#include <poolx/tensor/index_math.hpp>

#include <span>
#include <vector>

namespace poolx {
namespace detail {

struct window_reader;

/// One value for each spatial axis, spelled as one integer, a braced list, a std::array, a std::vector or a std::span.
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

    template <std::integral I, std::size_t N>
    per_axis(std::span<I, N> values) : given_(true) {
        if (values.size() != 1 && values.size() != S)
            detail::fail("window", "a list has ", values.size(), " values but must have 1, or one for each of the ", S,
                         " spatial axes");
        for (std::size_t axis = 0; axis < S; ++axis)
            values_[axis] = static_cast<index_t>(values[values.size() == S ? axis : 0]);
    }

    template <std::integral I, class Allocator>
    per_axis(const std::vector<I, Allocator>& values) : per_axis(std::span(values)) {}

    /// 0 where no value was given.
    constexpr index_t operator[](std::size_t axis) const { return values_[axis]; }

private:
    friend struct window_reader;

    shape<S> values_{};
    /// Tells an omitted stride from a stride of 0.
    bool given_ = false;
};

enum class padding_mode : std::uint8_t { listed, same, same_lower };

template <class Before, class After>
struct listed_padding {
    Before before;
    After after;
};

template <std::size_t S>
class padding_rule {
public:
    constexpr padding_rule() = default;
    constexpr padding_rule(padding_mode automatic) : mode_(automatic) {}
    template <std::integral I>
    constexpr padding_rule(I /*amount*/) {
        static_assert(never<I>, "poolx: padding is valid, same, same_lower or pad(n); write .padding = pad(1)");
    }

    template <class Before, class After>
    constexpr padding_rule(const listed_padding<Before, After>& amounts)
        : before_(amounts.before), after_(amounts.after) {}

private:
    friend struct window_reader;

    padding_mode mode_ = padding_mode::listed;
    per_axis<S> before_{};
    per_axis<S> after_{};
};

/// The parts of a window that are not public.
struct window_reader {
    static constexpr index_t stride(const auto& w, std::size_t axis) {
        return (w.stride.given_ ? w.stride : w.size)[axis];
    }
    static constexpr padding_mode mode(const auto& w) { return w.padding.mode_; }
    static constexpr index_t before(const auto& w, std::size_t axis) { return w.padding.before_[axis]; }
    static constexpr index_t after(const auto& w, std::size_t axis) { return w.padding.after_[axis]; }
};

constexpr shape<1> amounts(std::integral auto value) { return {value}; }
template <std::integral I, std::size_t N>
constexpr shape<N> amounts(const std::array<I, N>& values) {
    return values;
}
template <std::size_t N>
constexpr shape<N> amounts(const shape<N>& values) {
    return values;
}
template <class Integer, std::size_t N>
constexpr shape<N> amounts(const Integer (&values)[N]) {
    shape<N> result;
    for (std::size_t axis = 0; axis < N; ++axis) result[axis] = any_integer(values[axis]).value;
    return result;
}

template <std::integral I, std::size_t N>
std::vector<index_t> amounts(std::span<I, N> values) {
    return std::vector<index_t>(values.begin(), values.end());
}
template <std::integral I, class Allocator>
std::vector<index_t> amounts(const std::vector<I, Allocator>& values) {
    return detail::amounts(std::span(values));
}

template <class Before, class After>
constexpr listed_padding<Before, After> list_padding(const Before& before, const After& after) {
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
constexpr auto pad(const detail::any_integer (&before)[N], const auto& after) {
    return detail::list_padding(detail::amounts(before), detail::amounts(after));
}
template <std::size_t N>
constexpr auto pad(const auto& before, const detail::any_integer (&after)[N]) {
    return detail::list_padding(detail::amounts(before), detail::amounts(after));
}
template <std::size_t M, std::size_t N>
constexpr auto pad(const detail::any_integer (&before)[M], const detail::any_integer (&after)[N]) {
    return detail::list_padding(detail::amounts(before), detail::amounts(after));
}
constexpr auto pad(const auto& both_sides) { return poolx::pad(both_sides, both_sides); }
template <std::size_t N>
constexpr auto pad(const detail::any_integer (&both_sides)[N]) {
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
