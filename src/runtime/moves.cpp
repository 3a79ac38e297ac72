// The ops that move elements.
#include "typed.hpp"

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {
namespace {

/// Checks it by the names of x's own axes.
poolx::shape<most_spatial_axes> block_of(const char* op, const expression& x, const list& block, bool must_divide) {
    const axes named(x);
    named.require_channels(op);
    if (block.empty()) fail(op, "the block has no size");
    const auto sizes = named.spatial(op, block, 1);
    for (std::size_t s = 0; s < named.spatial_rank; ++s) {
        const std::size_t axis = named.first_spatial() + s;
        detail::check_block(op, {s, named.spatial_rank}, sizes[axis - L::first_spatial_axis],
                            must_divide ? internals::extents(x)[axis] : 0);
    }
    return sizes;
}

/// x's axes, in order, at these places among the axes of another tensor.
expression rearranged(const expression& x, const axes& named, const list& places) {
    numbers extents = detail::filled<L::rank>(1);
    numbers follows = detail::filled<L::rank>(detail::no_axis);
    for (std::size_t axis = 0; axis < places.size(); ++axis) {
        const std::size_t from = axes(x).place_of(axis);
        follows[from] = places[axis];
        extents[static_cast<std::size_t>(places[axis])] = internals::extents(x)[from];
    }
    const expression turned = moved(
        [&](const auto& values) {
            return detail::reindex<detail::reindexing::permutation, L>(values, extents, follows);
        },
        x);
    return internals::make(internals::node(turned), extents, x.type(), named, internals::has_variable(x));
}

} // namespace

expression resize(const expression& x, const list& extents, const resize_options& options,
                  const scaled_positions& positions) {
    const axes named(x);
    const auto wanted = named.spatial("resize", extents, 0);
    const bool is_linear = options.method == interpolation::linear;
    if (is_linear) require_floating("resize", x);
    if (!positions.steps.empty() && positions.steps.size() != named.spatial_rank)
        fail("resize", "there must be a step for each spatial axis");
    detail::resampling<L::rank> grid;
    for (std::size_t axis = 0; axis < L::rank; ++axis) {
        const index_t from = internals::extents(x)[axis];
        detail::resampled_axis& along = grid.axes[axis] = detail::resample(from, from, {}, false);
        if (axis < named.first_spatial()) continue;
        const detail::axis_name name{axis - named.first_spatial(), named.spatial_rank};
        along = detail::checked_resample(name, from, wanted[axis - L::first_spatial_axis], options);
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
            return detail::make_expression(detail::resize_op<detail::value_of<X>, L, blend>{{}, grid}, values);
        });
    }
    return moved(
        [&]<class X>(const X& values) {
            return detail::make_expression(detail::resize_op<detail::value_of<X>, L, copy>{{}, grid}, values);
        },
        x);
}

expression extend(const expression& x, const list& before, const list& after, std::variant<border, scalar> filling) {
    const axes named(x);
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
            return detail::make_extension(inner, amounts, kind, value != nullptr,
                                          value == nullptr ? T{} : element_as<T>("extend", *value, x.type()));
        },
        x);
}

expression space_to_depth(const expression& x, const list& block, depth_order order) {
    const auto sizes = block_of("space_to_depth", x, block, true);
    return moved([&](const auto& values) { return poolx::space_to_depth(values, sizes, order); }, x);
}

expression depth_to_space(const expression& x, const list& block, depth_order order) {
    const auto sizes = block_of("depth_to_space", x, block, false);
    return moved([&](const auto& values) { return poolx::depth_to_space(values, sizes, order); }, x);
}

expression to_layout(const expression& x, layout arrangement) {
    if ((arrangement == layout::plain) != (x.layout() == layout::plain))
        fail("to_layout", "it converts between channel layouts");
    expression same = x;
    internals::layout(same) = arrangement;
    internals::is_variable(same) = false;
    return same;
}

expression with_layout(const expression& x, layout arrangement) {
    const axes named("with_layout", arrangement, axes(x).rank());
    return named == axes(x) ? x : rearranged(x, named, named.named(detail::same_axes<L::rank>()));
}

expression concat_channels(const std::vector<expression>& parts) {
    constexpr const char* op = "concat_channels";
    if (parts.empty()) fail(op, "it needs at least one operand");
    axes(parts[0]).require_channels(op);
    for (const expression& part : parts) {
        numbers expected = internals::extents(parts[0]);
        expected[L::channel_axis] = internals::extents(part)[L::channel_axis];
        require_same_type(op, parts[0], part);
        require_shape(op, "an operand", part, parts[0], expected);
    }
    if (parts.size() == 1) return parts[0];
    const auto middle = parts.begin() + std::ssize(parts) / 2;
    return moved([](const auto& a, const auto& b) { return poolx::concat_channels(a, b); },
                 concat_channels({parts.begin(), middle}), concat_channels({middle, parts.end()}));
}

expression broadcast(const expression& x, const list& shape) {
    const numbers extents = checked_shape("broadcast", shape, x);
    const list own = x.shape();
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
        if (own[axis] != 1 && own[axis] != shape[axis])
            fail("broadcast", "axis ", axis, ": the extent ", own[axis], " cannot become ", shape[axis],
                 ", as only an extent of 1 is repeated");
    }
    return moved([&](const auto& values) { return detail::repeat_to(extents, values); }, x);
}

expression per_channel(const expression& b, const expression& x) {
    axes(x).require_channels("per_channel");
    const numbers& extents = internals::extents(x);
    if (b.shape() != list{extents[L::channel_axis]})
        fail("per_channel", "axis C: the values must be a list with one for each of the ", extents[L::channel_axis],
             " channels");
    return broadcast(rearranged(b, x, {L::channel_axis}), x.shape());
}

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
