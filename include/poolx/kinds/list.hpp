// A table that an op reads as a further operand.
#pragma once

#include <poolx/kinds/input.hpp>

#include <memory>
#include <vector>

namespace poolx::detail {

/// Values that the expression owns. A GPU is sent them at each evaluation.
template <class T, class Space>
struct list_op : op_base<T, plain<1>> {
    using memory_space = Space;

    std::shared_ptr<const std::vector<T>> list;

    op_facts facts() const { return {.name = "list", .role = node_role::view}; }
    bool operator==(const list_op& other) const { return list == other.list || *list == *other.list; }

    poolx::shape<1> shape() const { return {list->size()}; }
    T at(const poolx::shape<1>& position) const { return (*list)[static_cast<std::size_t>(position[0])]; }
};

} // namespace poolx::detail
