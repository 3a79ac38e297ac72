// The engine, which needs no wide instructions, and the choice among the kernels.
#include <poolx/cpu/engine/entries.hpp>
#include <poolx/cpu/kernels/compiled_keys.hpp>

#include <cstdlib>
#include <string_view>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define POOLX_DECLARE_TABLES(name)                                                                                     \
    extern "C" const void* const* const poolx_##name##_0;                                                              \
    extern "C" const void* const* const poolx_##name##_1;                                                              \
    extern "C" const void* const* const poolx_##name##_2;                                                              \
    extern "C" const void* const* const poolx_##name##_3;
#define POOLX_TABLES(name)                                                                                             \
    #name, { poolx_##name##_0, poolx_##name##_1, poolx_##name##_2, poolx_##name##_3 }

#ifdef __x86_64__
POOLX_DECLARE_TABLES(sse2)
POOLX_DECLARE_TABLES(avx2)
POOLX_DECLARE_TABLES(avx512)
#else
POOLX_DECLARE_TABLES(neon)
#endif

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {
namespace {

struct kernel_set {
    const char* name;
    const void* const* groups[key_groups];
    bool is_supported;
};

#ifdef __x86_64__
/// An older clang refuses this name in __builtin_cpu_supports.
bool has_f16c() {
    unsigned unused = 0;
    unsigned features = 0;
    return __get_cpuid(1, &unused, &unused, &features, &unused) != 0 && (features & bit_F16C) != 0;
}
#endif

kernel_set choose_kernels() {
#ifdef __x86_64__
    // One for each flag in cmake/compiled.cmake. These also ask whether the system saves the wide registers.
    __builtin_cpu_init();
    const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c();
    const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
                            __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                            __builtin_cpu_supports("avx512vl");
    const kernel_set sets[]{
        {POOLX_TABLES(sse2), true}, {POOLX_TABLES(avx2), has_avx2}, {POOLX_TABLES(avx512), has_avx512}};
    constexpr const char* known = "sse2, avx2 or avx512";
#else
    const kernel_set sets[]{{POOLX_TABLES(neon), true}};
    constexpr const char* known = "neon";
#endif
    const char* const given = std::getenv("POOLX_ISA");
    const std::string_view cap = given == nullptr ? "" : given;
    kernel_set best = sets[0];
    for (const kernel_set& set : sets) {
        if (set.is_supported) best = set;
        if (cap == set.name) return best;
    }
    if (!cap.empty()) fail("POOLX_ISA", "the value is \"", cap, "\" but must be ", known);
    return best;
}

const kernel_set& chosen() {
    static const kernel_set set = choose_kernels();
    return set;
}

} // namespace

const void* const* chosen_tables(std::size_t group) { return chosen().groups[group]; }

const char* chosen_instruction_set() { return chosen().name; }

inline const byte_kernels& chosen_byte_kernels() {
    return *static_cast<const byte_kernels*>(chosen_tables(0)[key_group<0>::find<key::bytes>()]);
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
