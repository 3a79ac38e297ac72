#pragma once

#include <poolx/support/error.hpp>

namespace poolx::cuda {

/// A CUDA call failed. The message names the call and gives CUDA's own text.
class error : public poolx::error {
public:
    using poolx::error::error;
};

} // namespace poolx::cuda
