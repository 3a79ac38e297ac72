// What the graph needs of the GPU.
#pragma once

#include <poolx/cuda/executor.hpp>
#include <poolx/cuda/lower/evaluate.hpp>
#include <poolx/cuda/tensor.hpp>
#include <poolx/graph/region.hpp>

namespace poolx::detail {
namespace gpu {

/// A node that is not stored is staged in the workspace by the one that reads it, a box at a time.
class runner : public stage_runner {
public:
    explicit runner(const poolx::cuda::executor& on, std::string* explanation = nullptr)
        : limits_{on.stream, on.workspace_bytes, explanation} {
        if (on.workspace_bytes < 1)
            detail::fail("cuda::executor", "workspace_bytes is ", on.workspace_bytes, " but must be at least 1");
    }

    bool run(node_list stage, node* values, index_t /*room_left*/, bool /*may_decline*/) override {
        const node& n = *stage.back();
        launching call{limits_, n.needed_origin, n.needed_extents, n.address(n.needed_origin), n.strides, values};
        n.emit(&call);
        return true;
    }

    std::byte* take_memory(const buffer_plan& plan, index_t /*slabs*/) override {
        if (plan.bytes == 0) return nullptr;
        return static_cast<std::byte*>(gpu::allocate(static_cast<std::size_t>(plan.bytes), limits_.stream));
    }
    void give_back(std::byte* memory) noexcept override { gpu::release(memory, limits_.stream); }

private:
    context limits_;
};

template <class T>
inline constexpr element_storage storage_of{sizeof(T), alignof(T)};

} // namespace gpu

template <>
struct back_end<device_space> {
    using executor = poolx::cuda::executor;
    template <class T, class L>
    using tensor = poolx::cuda::tensor<T, L>;

    /// A long double gets a node, and so its error.
    template <class E, class X>
    static constexpr bool fuses =
        !std::same_as<value_of<X>, long double> && (gpu::reads_in_place<typename E::op_type, typename X::op_type>);
    template <class E, class X>
    static constexpr bool follows = is_map<typename E::op_type> && gpu::runs_a_chain<typename X::op_type>;
    static constexpr bool shares_work = false;
    static constexpr int most_leaves = 16;

    template <class T>
    static const element_storage& element() {
        static_assert(std::is_trivially_copyable_v<T>, "poolx: a value type on the GPU must be trivially copyable");
        static_assert(!std::same_as<T, long double>, "poolx: a GPU has no long double; use double");
        return gpu::storage_of<T>;
    }

    template <class Region>
    static void emit(const Region& region, void* context) {
        gpu::launch_region(region, *static_cast<const gpu::launching*>(context));
    }

    static void run(arena& home, node_list order, node* values, const executor& on) {
        gpu::runner runner(on);
        scheduler(home, runner).run(order, values, on.workspace_bytes);
    }
    static void explain(arena& home, node_list order, const executor& on, std::string& text) {
        explaining<gpu::runner> runner(text, on, &text);
        scheduler(home, runner).run(order, nullptr, on.workspace_bytes);
    }
};

} // namespace poolx::detail
