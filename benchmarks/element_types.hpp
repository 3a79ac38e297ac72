#pragma once

#include "row.hpp"

#include <poolx/poolx.hpp>

#include <stdexcept>

namespace bench {

/// Calls f with a value of the row's element type.
template <class F>
void with_element_type(const row& r, F f) {
    if (r.dtype == "f32") return f(float{});
    if (r.dtype == "f16") return f(poolx::half{});
    if (r.dtype == "bf16") return f(poolx::bfloat16{});
    if (r.dtype == "u8") return f(std::uint8_t{});
    if (r.dtype == "u32") return f(std::uint32_t{});
    if (r.dtype == "u64") return f(std::uint64_t{});
    throw std::runtime_error(r.label() + ": the benchmark has no type " + r.dtype);
}

} // namespace bench
