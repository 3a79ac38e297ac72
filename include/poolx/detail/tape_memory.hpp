// The tensors of a tape: those that it keeps, and those that last for one pass.
#pragma once

#include <poolx/cpu/plan/arena.hpp>
#include <poolx/detail/sameness.hpp>
#include <poolx/eager/evaluate.hpp>

#include <memory>
#include <vector>

namespace poolx::detail::inline POOLX_DETAIL_BUILD {

/// Hands out the same arrays again after `rewind`, if they are asked for in the same order and still suffice.
template <class Space>
class kept_arrays {
public:
    void rewind() { next_ = 0; }

    template <class T>
    T* take(index_t count, const typename space_traits<Space>::executor& executor) {
        if (next_ == arrays_.size()) arrays_.emplace_back();
        array& found = arrays_[next_++];
        if (found.type != &type_tag<T> || found.count < count) {
            found = {};
            auto made = space_traits<Space>::template allocate<T, plain<1>>({count}, executor);
            const auto owner = std::make_shared<decltype(made)>(std::move(made));
            found = {std::shared_ptr<void>(owner, owner->data()), &type_tag<T>, count};
        }
        return static_cast<T*>(found.first.get());
    }

private:
    struct array {
        std::shared_ptr<void> first;
        const void* type = nullptr;
        index_t count = 0;
    };

    std::vector<array> arrays_;
    std::size_t next_ = 0;
};

template <class Space>
class passing_arrays : public kept_arrays<Space> {};

/// On the CPU they come from the blocks that the thread keeps, which all tapes share.
template <>
class passing_arrays<host_space> {
public:
    template <class T>
    T* take(index_t count, const cpu& /*executor*/) {
        return reinterpret_cast<T*>(memory_.elements(host::element_type_of<T>, count));
    }

private:
    host::local_arena<1024> memory_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD
