// The types are shared between two files, so that they compile side by side.
#include "pooling_calls.hpp"

namespace pyramid {

template struct pooling<std::uint8_t>;
template struct pooling<std::int8_t>;
template struct pooling<std::uint16_t>;
template struct pooling<std::int16_t>;

const char* instruction_set() { return px::instruction_set(); }

} // namespace pyramid
