#include "pooling_calls.hpp"

namespace pyramid {

template struct pooling<std::uint32_t>;
template struct pooling<std::int32_t>;
template struct pooling<std::uint64_t>;
template struct pooling<std::int64_t>;
template struct pooling<px::half>;
template struct pooling<float>;
template struct pooling<double>;

} // namespace pyramid
