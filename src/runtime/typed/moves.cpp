// The ops that move elements.
#include "typed.hpp"

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {
namespace {

/// Checks it by the names of x's own axes.
poolx::shape<typed_spatial_rank> block_of(const char* op, const expression& x, const list& block, bool must_divide) {
    const axes named(x);
    named.require_channels(op);
    if (block.empty()) fail(op, "the block has no size");
    const auto sizes = named.spatial(op, block, 1);
    for (std::size_t s = 0; s < named.spatial_rank; ++s) {
        const std::size_t axis = named.first_spatial() + s;
        detail::check_block(op, {s, named.spatial_rank}, sizes[axis - widest::first_spatial_axis],
                            must_divide ? internals::extents(x)[axis] : 0);
    }
    return typed_spatial(sizes);
}

/// x with the axes of `model`. Its own, in order, go to these places among those of `widest`.
expression rearranged(const expression& x, const expression& model, const list& places) {
    numbers extents = detail::filled<widest::rank>(1);
    typed_numbers follows = detail::filled<typed_rank>(detail::no_axis);
    for (std::size_t axis = 0; axis < places.size(); ++axis) {
        const std::size_t from = axes(x).place_of(axis);
        const auto to = static_cast<std::size_t>(places[axis]);
        follows[typed_axes(x).axis_at(from)] = static_cast<index_t>(typed_axes(model).axis_at(to));
        extents[to] = internals::extents(x)[from];
    }
    const auto turn = [&]<class X>(const X& values) {
        return detail::reindex<detail::reindexing::permutation, detail::layout_of<X>>(
            values, typed_axes(model).of(extents), follows);
    };
    const expression turned = moved(turn, x);
    return internals::like(model, internals::node(turned), extents, x.type(), internals::has_variable(x));
}

list places_of(const axes& named) { return named.named(detail::same_axes<widest::rank>()); }

} // namespace

template <>
expression resize<space>(const expression& x, const list& extents, const resize_options& options,
                         const scaled_positions& positions) {
    const axes named(x);
    require_window_axes("resize", x);
    const auto wanted = named.spatial("resize", extents, 0);
    const bool is_linear = options.method == interpolation::linear;
    if (is_linear) require_floating("resize", x);
    if (!positions.steps.empty() && positions.steps.size() != named.spatial_rank)
        fail("resize", "there must be a step for each spatial axis");
    detail::resampling<typed_rank> grid;
    for (std::size_t own = 0; own < typed_rank; ++own) {
        const std::size_t axis = typed_axes(x).place_of(own);
        const index_t from = internals::extents(x)[axis];
        detail::resampled_axis& along = grid.axes[own] = detail::resample(from, from, {}, false);
        if (axis < named.first_spatial()) continue;
        const detail::axis_name name{axis - named.first_spatial(), named.spatial_rank};
        along = detail::checked_resample(name, from, wanted[axis - widest::first_spatial_axis], options);
        const double step = positions.steps.empty() ? 0 : positions.steps[name.axis];
        if (!(step >= 0 && step < 0x1p60))
            fail("resize", name, ": the step is ", step, " but must be finite and not negative");
        if (step == 0 || (step == 1 && along.is_untouched())) continue;
        along.is_linear = is_linear;
        along.scale = step;
        along.centre = options.method == interpolation::nearest || options.align_corners ? 0 : 0.5;
        along.is_coarse = positions.are_coarse;
    }
    detail::check_shape("resize", grid.each(&detail::resampled_axis::output), 1);
    using enum detail::combining;
    if (is_linear) {
        return through<float, double>(x, [&]<class X>(const X& values) {
            return detail::make_expression(
                detail::resize_op<detail::value_of<X>, detail::layout_of<X>, blend>{{}, grid}, values);
        });
    }
    return moved(
        [&]<class X>(const X& values) {
            return detail::make_expression(detail::resize_op<detail::value_of<X>, detail::layout_of<X>, copy>{{}, grid},
                                           values);
        },
        x);
}

template <>
expression extend<space>(const expression& x, const list& before, const list& after,
                         std::variant<border, scalar> filling) {
    const axes named(x);
    require_window_axes("extend", x);
    const auto amounts = poolx::pad(named.spatial("extend", before, 0), named.spatial("extend", after, 0));
    const scalar* const value = std::get_if<scalar>(&filling);
    const border kind = value == nullptr ? std::get<border>(filling) : border::edge;
    for (std::size_t s = 0; s < named.spatial_rank; ++s) {
        const std::size_t axis = named.first_spatial() + s;
        detail::check_border({s, named.spatial_rank}, {internals::extents(x)[axis], amounts.before[axis - 2],
                                                       amounts.after[axis - 2], kind, value != nullptr});
    }
    return moved(
        [&]<class X>(const X& inner) {
            using T = detail::value_of<X>;
            return detail::make_extension(
                inner, poolx::pad(typed_spatial(amounts.before), typed_spatial(amounts.after)), kind, value != nullptr,
                value == nullptr ? T{} : element_as<T>("extend", *value, x.type()));
        },
        x);
}

template <>
expression space_to_depth<space>(const expression& x, const list& block, depth_order order) {
    const auto sizes = block_of("space_to_depth", x, block, true);
    return moved([&](const auto& values) { return poolx::space_to_depth(values, sizes, order); }, x);
}

template <>
expression depth_to_space<space>(const expression& x, const list& block, depth_order order) {
    const auto sizes = block_of("depth_to_space", x, block, false);
    return moved([&](const auto& values) { return poolx::depth_to_space(values, sizes, order); }, x);
}

template <>
expression with_layout<space>(const expression& x, layout arrangement) {
    const axes named("with_layout", arrangement, axes(x).rank());
    if (named == axes(x)) return x;
    const expression model = internals::blank("with_layout", named, x.device(), arrangement == layout::channels_last);
    return rearranged(x, model, places_of(named));
}

template <>
expression with_channels_turned<space>(const expression& x) {
    expression model = x;
    internals::has_inner_channels(model) = !internals::has_inner_channels(x);
    return rearranged(x, model, places_of(x));
}

template <>
expression concat_channels<space>(const std::vector<expression>& parts) {
    constexpr const char* op = "concat_channels";
    axes(parts[0]).require_channels(op);
    for (const expression& part : parts) {
        numbers expected = internals::extents(parts[0]);
        expected[widest::channel_axis] = internals::extents(part)[widest::channel_axis];
        require_same_type(op, parts[0], part);
        require_shape(op, "an operand", part, parts[0], expected);
    }
    if (parts.size() == 1) return parts[0];
    const auto middle = parts.begin() + std::ssize(parts) / 2;
    const expression first = concat_channels({parts.begin(), middle});
    return moved([](const auto& a, const auto& b) { return poolx::concat_channels(a, b); }, first,
                 beside(op, first, concat_channels({middle, parts.end()})));
}

template <>
expression broadcast<space>(const expression& x, const list& shape) {
    const numbers extents = checked_shape("broadcast", shape, x);
    const list own = x.shape();
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
        if (own[axis] != 1 && own[axis] != shape[axis])
            fail("broadcast", "axis ", axis, ": the extent ", own[axis], " cannot become ", shape[axis],
                 ", as only an extent of 1 is repeated");
    }
    return moved([&](const auto& values) { return detail::repeat_to(typed_axes(x).of(extents), values); }, x);
}

template <>
expression per_channel<space>(const expression& b, const expression& x) {
    axes(x).require_channels("per_channel");
    require_same_device("per_channel", x.device(), b.device());
    const numbers& extents = internals::extents(x);
    if (b.shape() != list{extents[widest::channel_axis]})
        fail("per_channel", "axis C: the values must be a list with one for each of the ",
             extents[widest::channel_axis], " channels");
    return broadcast(rearranged(b, x, {widest::channel_axis}), x.shape());
}

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
