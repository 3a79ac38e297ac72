#include <poolx/cpu/engine/plan_store.hpp>

#include <catch2/catch_test_macros.hpp>

namespace host = poolx::detail::host;

// As when one plugin is unloaded, and the next is loaded in its place.
TEST_CASE("a kept plan does not serve other kernels at the same address") {
    host::element_type state{{4, 4}, nullptr, nullptr, nullptr};
    host::reducer_kernels kernels{{}, &state, nullptr, nullptr, 1};
    kernels.traits.lanes = kernels.traits.state_parts = 1;
    kernels.traits.state_bytes = 4;
    const poolx::detail::axis_geometry windows{.input = 8, .output = 4, .size = 2, .stride = 2};
    const host::plan_store::lease plans;
    const auto find = [&] { return &plans.store.find({&kernels, 1, &windows}); };

    const host::known_pool* first = find();
    CHECK(find() == first);
    kernels.traits.lanes = 4;
    const host::known_pool* wider = find();
    CHECK(wider->plan.traits.lanes == 4);
    state.assign = [](const std::byte*, std::byte*, const host::loop&, const host::loop&, host::traffic&) {};
    CHECK(find() != wider);
}
