// DLPack's codes for element types and devices.
#pragma once

#include <poolx/tensor/dtype.hpp>
#include <poolx/tensor/view.hpp>

#include <dlpack/dlpack.h>

#include <string>

namespace poolx::detail {

template <class T>
constexpr DLDataType dlpack_type() {
    static_assert(builtin<T> || complex_number<T>, "poolx: DLPack has no code for this element type");
    static_assert(!std::same_as<T, long double>, "poolx: DLPack has no code for long double");
    const DLDataTypeCode code = std::same_as<T, bool>       ? kDLBool
                                : std::same_as<T, bfloat16> ? kDLBfloat
                                : floating<T>               ? kDLFloat
                                : complex_number<T>         ? kDLComplex
                                : std::is_signed_v<T>       ? kDLInt
                                                            : kDLUInt;
    return {static_cast<std::uint8_t>(code), 8 * sizeof(T), 1};
}

/// As in "float32".
inline std::string dlpack_type_name(DLDataType type) {
    constexpr const char* names[] = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
    std::string name =
        type.code < std::size(names) ? names[type.code] : "code " + std::to_string(type.code) + " with bits ";
    name += std::to_string(type.bits);
    if (type.lanes != 1) name.append(" x ").append(std::to_string(type.lanes));
    return name;
}

template <class Space>
void check_dlpack_device(DLDeviceType type) {
    constexpr bool host = std::same_as<Space, host_space>;
    if (type == kDLCUDAManaged ||
        (host ? type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost : type == kDLCUDA))
        return;
    const std::string place = type == kDLCPU    ? "the CPU"
                              : type == kDLCUDA ? "a CUDA device"
                                                : "device type " + std::to_string(static_cast<int>(type));
    detail::fail("from_dlpack", "the array is on ", place, " but the view is for ", host ? "the CPU" : "a CUDA device");
}

} // namespace poolx::detail
