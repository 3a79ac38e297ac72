// How an expression would run.
#pragma once

#include <poolx/eager/evaluate.hpp>

namespace poolx::inline POOLX_DETAIL_BUILD {

/// For people to read: the tiles, steps and passes by which e would be evaluated, and which steps would go one element
/// at a time, and why. Computes nothing. The wording may change.
template <detail::operand E>
[[nodiscard]] std::string explain(const E& e, const cpu& executor = {}) {
    static_assert(std::same_as<detail::space_of<E>, detail::host_space>,
                  "poolx: explain is for expressions on the CPU");
    detail::host::check_executor(executor);
    const auto source = detail::hold(e);
    if constexpr (detail::host::has_few_axes<std::remove_const_t<decltype(source)>>) {
        return detail::host::describe(detail::host::recipe_of(source), executor);
    } else {
        return "All of it runs one element at a time, on one thread: it has more than 8 axes.\n";
    }
}

} // namespace poolx::inline POOLX_DETAIL_BUILD
