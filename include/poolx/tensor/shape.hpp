#pragma once

#include <poolx/support/config.hpp>
#include <poolx/support/error.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace poolx {

using index_t = std::int64_t;

namespace detail {

/// Lets a braced list mix integer types, and tells its length.
struct any_integer {
    index_t value;

    constexpr any_integer(std::integral auto given) : value(static_cast<index_t>(given)) {}
};

} // namespace detail

/// One integer for each axis, in the layout's own axis order: extents, or a position.
template <std::size_t R>
class shape {
public:
    constexpr shape() = default;

    template <std::integral... I>
        requires(sizeof...(I) == R)
    POOLX_HOST_DEVICE constexpr shape(I... values) : values_{static_cast<index_t>(values)...} {}

    template <std::integral I>
    constexpr shape(const std::array<I, R>& values) {
        for (std::size_t axis = 0; axis < R; ++axis) values_[axis] = static_cast<index_t>(values[axis]);
    }

    POOLX_HOST_DEVICE static constexpr std::size_t size() { return R; }
    POOLX_HOST_DEVICE constexpr index_t& operator[](std::size_t axis) { return values_[axis]; }
    POOLX_HOST_DEVICE constexpr const index_t& operator[](std::size_t axis) const { return values_[axis]; }
    POOLX_HOST_DEVICE constexpr const index_t* begin() const { return values_; }
    POOLX_HOST_DEVICE constexpr const index_t* end() const { return values_ + R; }

    POOLX_HOST_DEVICE friend constexpr bool operator==(const shape& a, const shape& b) {
        for (std::size_t axis = 0; axis < R; ++axis) {
            if (a[axis] != b[axis]) return false;
        }
        return true;
    }

    /// As in "(2, 56, 56, 64)".
    POOLX_DETAIL_BOOKKEEPING std::string text() const {
        std::string result = "(";
        for (std::size_t axis = 0; axis < R; ++axis) {
            if (axis > 0) result += ", ";
            result += std::to_string(values_[axis]);
        }
        return result += ")";
    }

    template <class Traits>
    friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const shape& s) {
        return out << s.text();
    }

private:
    index_t values_[R]{};
};

/// The positions from `origin` up to, but without, `origin + extents`.
template <std::size_t R>
struct box {
    shape<R> origin{};
    shape<R> extents{};

    friend constexpr bool operator==(const box&, const box&) = default;
};

namespace detail {

template <std::size_t R>
POOLX_DETAIL_BOOKKEEPING void append(message& out, const shape<R>& values) {
    for (std::size_t axis = 0; axis < R; ++axis)
        out.print(axis == 0 ? "(%lld" : ", %lld", static_cast<long long>(values[axis]));
    out.print("%s", ")");
}

} // namespace detail
} // namespace poolx
