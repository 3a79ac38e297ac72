// One group of tables, for the instruction set that the flags allow. cmake/compiled.cmake builds this file many times,
// and leaves POOLX_TABLES as the only symbol that the linker can see.
#include <poolx/cpu/kernels/compiled_keys.hpp>
#include <poolx/cpu/kernels/tables.hpp>

namespace {

using namespace poolx::detail::host;

template <class Keys>
struct addresses;

template <class... Key>
struct addresses<keys<Key...>> {
    static constexpr const void* all[]{&table_of<Key>...};
};

} // namespace

extern "C" const void* const* const POOLX_TABLES = addresses<key_group<POOLX_GROUP>>::all;
