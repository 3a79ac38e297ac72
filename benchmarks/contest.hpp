// The contestants of a row. All read the same memory, and set up before they are timed.
#pragma once

#include "row.hpp"

#include <cstddef>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>

namespace bench {

/// Page-aligned and touched.
class buffer {
public:
    explicit buffer(index bytes);

    template <class T = std::byte>
    T* data() const {
        return static_cast<T*>(memory_.get());
    }
    index size() const { return size_; }

private:
    std::shared_ptr<void> memory_;
    index size_;
};

/// A row's tensors. Those that its op does not use are empty.
struct operands {
    explicit operands(const row& r);

    /// With the input's shape: x, the gradient by x, and the direction of a second-order gradient.
    buffer x, dx, v;
    /// With the result's shape.
    buffer y, dy, winners;
    buffer bias;
};

using work = std::function<void()>;

/// Throws std::runtime_error for an op or a type that is not built in.
work poolx_work(const row& r, const operands& data);
/// The same in the commit that POOLX_BASELINE names.
work baseline_work(const row& r, const operands& data);
/// Throws std::runtime_error unless a sample of poolx's result equals that of plain loops.
void check_result(const row& r, const operands& data);
/// Only reads the op's inputs and writes its outputs.
work floor_work(const row& r, const operands& data);
/// One for each route by which oneDNN can do the op; none if it was not found.
std::vector<work> onednn_routes(const row& r, const operands& data);

double element(const row& r, const buffer& tensor, index position);

} // namespace bench
