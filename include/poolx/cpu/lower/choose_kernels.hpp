// Where the table of a key comes from: the compiled target if that is linked and holds it, and else this file.
#pragma once

#include <poolx/cpu/kernels/tables.hpp>
#include <poolx/cpu/pipeline.hpp>

#ifdef POOLX_COMPILED
#include <poolx/cpu/kernels/compiled_keys.hpp>
#endif

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

#ifdef POOLX_COMPILED

/// `key_groups` if none has it.
template <class Key>
inline constexpr std::size_t group_with = []<std::size_t... Group>(std::index_sequence<Group...>) {
    std::size_t found = key_groups;
    ((found = key_group<Group>::template find<Key>() < key_group<Group>::count ? Group : found), ...);
    return found;
}(std::make_index_sequence<key_groups>{});

template <class Key>
inline constexpr bool is_compiled = group_with<Key> < key_groups;

template <class Key>
    requires is_compiled<Key>
const typename Key::table& kernels() {
    constexpr std::size_t place = key_group<group_with<Key>>::template find<Key>();
    return *static_cast<const typename Key::table*>(host::chosen_tables(group_with<Key>)[place]);
}

#else

template <class Key>
inline constexpr bool is_compiled = false;

inline const byte_kernels& chosen_byte_kernels() { return table_of<key::bytes>; }

#endif

template <class Key>
const typename Key::table& kernels() {
    return table_of<Key>;
}

template <class T>
const element_type& element_of() {
    if constexpr (is_compiled<key::element<moved_as<T>>>) {
        return host::kernels<key::element<moved_as<T>>>();
    } else {
        return element_type_of<T>;
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
