// What the graph needs of the CPU. docs/architecture.md follows a call from here.
#pragma once

#include <poolx/cpu/lower/lower.hpp>
#include <poolx/graph/region.hpp>

#ifndef POOLX_COMPILED
#include <poolx/cpu/engine/entries.hpp>
#endif

namespace poolx::detail::inline POOLX_DETAIL_BUILD {

template <>
struct back_end<host_space> {
    using executor = cpu;
    template <class T, class L>
    using tensor = poolx::tensor<T, L>;

    template <class E, class X>
    static constexpr bool fuses = (host::are_links<E, X>); // nvcc misreads it without the parentheses
    template <class E, class X>
    static constexpr bool follows = (host::can_chain<E, X> || host::can_finish<E, X>);
    static constexpr bool shares_work = true;
    /// Beyond this, the operands' addresses would not stay in registers.
    static constexpr int most_leaves = 6;

    template <class T>
    static const element_storage& element() {
        return host::element_of<T>();
    }

    template <class Region>
    static void emit(const Region& region, void* context) {
        host::lower_region(region, *static_cast<host::lowering*>(context));
    }

    static void run(arena& home, node_list order, node* values, const cpu& executor) {
        host::run(home, order, values, checked(executor));
    }
    static void explain(arena& home, node_list order, const cpu& executor, std::string& text) {
        host::explain(home, order, checked(executor), text);
    }

private:
    static const cpu& checked(const cpu& executor) {
        if (executor.threads < 0) detail::fail("cpu", "threads is ", executor.threads, " but must be 0 or more");
        return executor;
    }
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD
