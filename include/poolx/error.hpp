#pragma once

#include <poolx/detail/config.hpp>

#include <cstdio>
#include <cstdlib>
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

template <class Part>
POOLX_DETAIL_BOOKKEEPING void append(std::string& message, const Part& part) {
    if constexpr (std::is_floating_point_v<Part>) {
        char digits[32];
        std::snprintf(digits, sizeof digits, "%g", static_cast<double>(part));
        message += digits;
    } else if constexpr (std::is_arithmetic_v<Part>) {
        message += std::to_string(part);
    } else if constexpr (requires { part.text(); }) {
        message += part.text();
    } else {
        message += part;
    }
}

template <class Exception>
[[noreturn]] void raise(const std::string& message) {
#ifdef __cpp_exceptions
    throw Exception(message);
#else
    std::fprintf(stderr, "poolx: %s\n", message.c_str());
    std::abort();
#endif
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const char* op, Parts... parts) {
    std::string message = op;
    message += ": ";
    (detail::append(message, parts), ...);
    detail::raise<error>(message);
}

} // namespace detail
} // namespace poolx
