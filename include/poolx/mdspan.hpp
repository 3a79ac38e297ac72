// Views of anything shaped like std::mdspan: the standard's, Kokkos's or libcu++'s. Needs none of them.
#pragma once

#include <poolx/interop/foreign_view.hpp>
#include <poolx/poolx.hpp>

namespace poolx {
namespace detail {

template <class M>
concept mdspan_like = requires(const M& m) {
    typename M::element_type;
    typename M::reference;
    M::rank();
    m.data_handle();
    m.extent(0);
    m.stride(0);
    m.is_strided();
};

} // namespace detail

/// Borrows the elements, which are in host memory, to read or to write.
template <class L, detail::mdspan_like M>
auto view(const M& m) {
    using T = typename M::element_type;
    static_assert(M::rank() == L::rank, "poolx: the ranks of the mdspan and the layout differ");
    static_assert(std::same_as<typename M::reference, T&> && std::convertible_to<decltype(m.data_handle()), T*>,
                  "poolx: the mdspan's accessor must give plain references through a pointer");
    if (!m.is_strided()) detail::fail("view", "the mdspan's mapping is not strided");

    const auto extents = detail::shape_from<L::rank>([&](std::size_t axis) { return m.extent(axis); });
    T* first = m.data_handle();
    // A mapping may put the first element at an offset.
    if constexpr (requires { m.mapping(); }) {
        [&]<std::size_t... Axis>(std::index_sequence<Axis...>) {
            if (((extents[Axis] > 0) && ...)) first += m.mapping()(0 * Axis...);
        }(std::make_index_sequence<L::rank>{});
    }
    return poolx::view<L>(first, extents,
                          detail::shape_from<L::rank>([&](std::size_t axis) { return m.stride(axis); }));
}

} // namespace poolx
