#pragma once

#include <poolx/cuda/back_end.hpp>
#include <poolx/expression/lazy.hpp>

namespace poolx::cuda {

template <class T, class L>
using lazy = poolx::lazy<T, L, detail::device_space>;

} // namespace poolx::cuda
