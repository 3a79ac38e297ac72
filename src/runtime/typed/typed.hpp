// Between run-time expressions and typed ones. The files of this folder are compiled once for each memory space.
//
// On the CPU all have one typed layout, with the most axes. The engine sorts axes by stride, so that costs no speed.
// The GPU's kernels know their layout, so there a node has its channels where its input's memory has them.
//
// An op is compiled for few element types: the others are converted to one that gives the same values.
#pragma once

#include "../devices.hpp"

#ifdef POOLX_FOR_GPU
#include <poolx/cuda/back_end.hpp>
#define POOLX_DETAIL_SPACE for_gpu
#else
#define POOLX_DETAIL_SPACE for_cpu
#endif

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {
inline namespace POOLX_DETAIL_SPACE {

#ifdef POOLX_FOR_GPU
using space = detail::device_space;
using outer_channels = channels_first<most_spatial_axes_on_gpu>;
using inner_channels = channels_last<most_spatial_axes_on_gpu>;

inline poolx::cuda::executor own_part(const executor& on) { return {static_cast<detail::gpu::stream_t>(on.stream)}; }
using detail::gpu::device_scope;
#else
using space = detail::host_space;
using outer_channels = widest;
using inner_channels = widest;

inline const cpu& own_part(const executor& on) { return on.cpu; }
struct device_scope {
    explicit device_scope(int /*device*/) {}
};
#endif

inline constexpr bool is_for_gpu = std::is_same_v<space, detail::device_space>;
inline constexpr std::size_t typed_rank = outer_channels::rank;
inline constexpr std::size_t typed_spatial_rank = outer_channels::spatial_rank;
using typed_numbers = poolx::shape<typed_rank>;
using typed_geometry = detail::geometry<typed_rank>;

/// Where the axes of an expression's node are among those of `widest`.
class typed_axes {
public:
    explicit typed_axes(const expression& x) {
        constexpr std::size_t spare = widest::rank - typed_rank;
        for (std::size_t axis = 0; axis < typed_rank; ++axis)
            places_[axis] = axis < 2 && x.layout() != layout::plain ? axis : axis + spare;
        if (internals::has_inner_channels(x)) std::rotate(places_ + 1, places_ + 2, places_ + typed_rank);
    }

    std::size_t place_of(std::size_t axis) const { return places_[axis]; }
    std::size_t axis_at(std::size_t place) const {
        return static_cast<std::size_t>(std::find(places_, places_ + typed_rank, place) - places_);
    }

    typed_numbers of(const numbers& values) const {
        typed_numbers own;
        for (std::size_t axis = 0; axis < typed_rank; ++axis) own[axis] = values[places_[axis]];
        return own;
    }
    box<typed_rank> of(const box<widest::rank>& part) const { return {of(part.origin), of(part.extents)}; }
    typed_geometry of(const geometry& windows) const {
        typed_geometry own;
        for (std::size_t axis = 0; axis < typed_rank; ++axis) own.axes[axis] = windows[places_[axis]];
        return own;
    }

    numbers widened(const typed_numbers& values, index_t otherwise) const {
        numbers all = detail::filled<widest::rank>(otherwise);
        for (std::size_t axis = 0; axis < typed_rank; ++axis) all[places_[axis]] = values[axis];
        return all;
    }

private:
    std::size_t places_[typed_rank];
};

/// Of a number for each of the most spatial axes, those that a node has.
inline poolx::shape<typed_spatial_rank> typed_spatial(const poolx::shape<most_spatial_axes>& values) {
    return detail::shape_at<typed_spatial_rank>(values.begin() + (most_spatial_axes - typed_spatial_rank));
}

/// An op that gives its axes no roles takes any node in the default layout.
template <class T, class L = outer_channels>
detail::expression<detail::shared_op<T, L, space, void>> as_typed(const expression& x) {
    return {{{{}, typed_axes(x).of(internals::extents(x))}, internals::node(x)}, {}};
}

/// Gives f of the layout of x's node.
template <class F>
auto with_layout_of([[maybe_unused]] const expression& x, const F& f) {
    if constexpr (is_for_gpu) {
        if (internals::has_inner_channels(x)) return f(inner_channels{});
    }
    return f(outer_channels{});
}

/// e, which is made of these operands and has the first one's axes. Gradients are compiled for float and double.
template <bool HasGradients = true, class E, class... More>
[[gnu::noinline]] expression erased(E e, const expression& first, const More&... rest) {
    using T = detail::value_of<E>;
    const numbers extents = typed_axes(first).widened(e.shape(), 1);
    auto* fresh = new detail::shared_value<E>(std::move(e));
    fresh->record = [](detail::graph& nodes, const detail::shared_expression& hidden) -> detail::node& {
        using wanted = detail::any_variable<HasGradients && std::is_floating_point_v<T> ? 1 : 0>;
        return detail::recorder<wanted>{nodes}.record(static_cast<const detail::shared_value<E>&>(hidden).value);
    };
    return internals::like(first, detail::shared_expression::own(fresh), extents, dtype_of<T>,
                           (internals::has_variable(first) || ... || internals::has_variable(rest)));
}

/// f of the typed operands, which hold T and are `beside` each other.
template <class T, bool HasGradients = true, class F, class... More>
expression applied(const F& f, const expression& x, const More&... more) {
    return runtime::with_layout_of(x, [&]<class L>(L /*layout*/) {
        return runtime::erased<HasGradients>(f(as_typed<T, L>(x), as_typed<T, L>(more)...), x, more...);
    });
}

/// f of x as the first of these types that holds it.
template <class... T, class F>
expression widened(const expression& x, const F& f) {
    const expression wide = cast(x, holder_of(x.type(), {dtype_of<T>...}));
    return runtime::with_type<T...>(wide.type(), [&]<class U>(U /*type*/) { return runtime::applied<U>(f, wide); });
}

/// The same, converted back.
template <class... T, class F>
expression through(const expression& x, const F& f) {
    return cast(runtime::widened<T...>(x, f), x.type());
}

/// For an op that only moves the elements of its operands, which have one type.
template <class F, class... More>
expression moved(const F& f, const expression& x, const More&... more) {
    if (!(varies(x) || ... || varies(more))) {
        const auto on_bits = [&]<class T>(T /*type*/) { return runtime::applied<T>(f, x, more...); };
        return retyped(runtime::with_bits(x.type(), on_bits), x.type());
    }
    const dtype real = x.type() == dtype::float64 ? dtype::float64 : dtype::float32;
    const auto on_reals = [&]<class T>(T /*type*/) {
        return runtime::applied<T>(f, cast(x, real), cast(more, real)...);
    };
    return cast(runtime::with_type<float, double>(real, on_reals), x.type());
}

/// With the axes of model's node.
template <class T, class L = outer_channels>
tensor_view<T, L, space> view_of(const char* op, const array& x, const expression& model) {
    if (reinterpret_cast<std::uintptr_t>(x.data) % sizeof(T) != 0)
        fail(op, "the elements are not aligned to ", sizeof(T), " bytes");
    const typed_axes own(model);
    return {static_cast<T*>(x.data), own.of(checked_shape(op, x.shape, model)), own.of(strides_of(op, x, model))};
}

// Windows, as the typed ops take them.
inline typed_geometry windows_of(const char* op, const expression& x, const window& w, takes kinds = takes::boxes) {
    return typed_axes(x).of(geometry_of(op, x, w, kinds));
}

inline poolx::window<typed_spatial_rank> box_of(const char* op, const expression& x, const window& w,
                                                takes kinds = takes::boxes) {
    expression outer = x;
    internals::has_inner_channels(outer) = false;
    return detail::window_of<outer_channels>(windows_of(op, outer, w, kinds));
}

inline footprint<typed_spatial_rank> footprint_of(const char* op, const expression& x, const window& w) {
    poolx::window<typed_spatial_rank> placement = box_of(op, x, w, takes::footprints);
    placement.size = {};
    return footprint(poolx::view<plain<typed_spatial_rank>>(w.mask, typed_spatial(axes(x).spatial(op, w.size, 1))),
                     placement);
}

} // namespace POOLX_DETAIL_SPACE
} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
