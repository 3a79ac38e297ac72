// The run-time interface, on DLPack tensors. Needs poolx::compiled, and <dlpack/dlpack.h> of 1.0 or later.
#pragma once

#include <poolx/interop/dlpack_types.hpp>
#include <poolx/runtime/ops.hpp>

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {

inline DLDataType to_dlpack(dtype type) {
    constexpr DLDataType all[]{{kDLBool, 8, 1},  {kDLInt, 8, 1},    {kDLUInt, 8, 1},    {kDLInt, 16, 1},
                               {kDLUInt, 16, 1}, {kDLInt, 32, 1},   {kDLUInt, 32, 1},   {kDLInt, 64, 1},
                               {kDLUInt, 64, 1}, {kDLFloat, 16, 1}, {kDLBfloat, 16, 1}, {kDLFloat, 32, 1},
                               {kDLFloat, 64, 1}};
    return all[static_cast<std::size_t>(type)];
}

inline dtype from_dlpack(DLDataType given) {
    for (auto number = 0; number <= static_cast<int>(dtype::float64); ++number) {
        const DLDataType known = to_dlpack(static_cast<dtype>(number));
        if (known.code == given.code && known.bits == given.bits && given.lanes == 1) return static_cast<dtype>(number);
    }
    detail::fail("from_dlpack", "the array holds ", detail::dlpack_type_name(given), ", which is no built-in type");
}

/// Borrows it.
inline array from_dlpack(const DLTensor& x) {
    const bool is_on_gpu = x.device.device_type == kDLCUDA || x.device.device_type == kDLCUDAManaged;
    if (!is_on_gpu) detail::check_dlpack_device<detail::host_space>(x.device.device_type);
    if (x.ndim < 1 || x.shape == nullptr) detail::fail("from_dlpack", "the array has no axes");
    return {x.data == nullptr ? nullptr : static_cast<char*>(x.data) + x.byte_offset, from_dlpack(x.dtype),
            list(x.shape, x.shape + x.ndim), x.strides == nullptr ? list() : list(x.strides, x.strides + x.ndim),
            is_on_gpu ? x.device.device_id : the_cpu};
}

inline expression input(const DLTensor& x, layout arrangement) { return input(from_dlpack(x), arrangement); }

inline void assign(const DLTensor& destination, const expression& e, const executor& on = {}) {
    assign(from_dlpack(destination), e, on);
}

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
