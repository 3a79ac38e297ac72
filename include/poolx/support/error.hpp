#pragma once

#include <poolx/support/config.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace poolx {

/// Bad input. The message names the op, the axis and the numbers.
class error : public std::invalid_argument {
public:
    using std::invalid_argument::invalid_argument;
};

namespace detail {

template <class...>
inline constexpr bool never = false;

/// An error's text. It is built without std::string, whose code every file would have to compile.
class message {
public:
    template <class... Values>
    POOLX_DETAIL_BOOKKEEPING void print(const char* format, Values... values) {
        const std::size_t length = std::strlen(text_);
        std::snprintf(text_ + length, sizeof text_ - length, format, values...);
    }

    const char* text() const { return text_; }

private:
    char text_[1024] = "";
};

/// Shapes and axes have overloads of their own.
template <class Part>
void append(message& out, const Part& part) {
    if constexpr (std::is_floating_point_v<Part>) {
        out.print("%g", static_cast<double>(part));
    } else if constexpr (std::is_signed_v<Part>) {
        out.print("%lld", static_cast<long long>(part));
    } else if constexpr (std::is_unsigned_v<Part>) {
        out.print("%llu", static_cast<unsigned long long>(part));
    } else if constexpr (std::is_convertible_v<Part, const char*>) {
        out.print("%s", static_cast<const char*>(part));
    } else {
        out.print("%.*s", static_cast<int>(part.size()), part.empty() ? "" : part.data());
    }
}

template <class Exception>
[[noreturn]] void raise(const char* text) {
#ifdef __cpp_exceptions
    throw Exception(text);
#else
    std::fprintf(stderr, "poolx: %s\n", text);
    std::abort();
#endif
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const char* op, Parts... parts) {
    message out;
    detail::append(out, op);
    detail::append(out, ": ");
    (append(out, parts), ...);
    detail::raise<error>(out.text());
}

} // namespace detail
} // namespace poolx
