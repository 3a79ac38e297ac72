// Inputs, evaluation and tiles.
#include "typed.hpp"

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {
namespace {

/// Whether the channels lie closer together than a row's cells. Where the strides do not tell, the layout does.
bool has_inner_channels(const char* op, const array& x, const axes& named) {
    if (!is_for_gpu || named.arrangement == layout::plain) return false;
    const numbers strides = strides_of(op, x, named);
    const index_t channel = std::abs(strides[widest::channel_axis]);
    const index_t cell = std::abs(strides[widest::rank - 1]);
    if (checked_shape(op, x.shape, named)[widest::channel_axis] == 1) return false;
    return channel == cell || channel == 0 || cell == 0 ? named.arrangement == layout::channels_last : channel < cell;
}

box<typed_rank> inside(const char* op, const region& part, const expression& model, const numbers& whole) {
    const axes named(model);
    const box<widest::rank> found{named.placed(op, "the origin", part.origin, 0),
                                  named.placed(op, "the extents", part.extents, 1)};
    if (!detail::contains(detail::whole(whole), found)) {
        fail(op, "the box at ", detail::listed_numbers{named.rank(), part.origin.data()}, " with extents ",
             detail::listed_numbers{named.rank(), part.extents.data()}, " is not inside the shape ",
             detail::listed_numbers{named.rank(), named.named(whole).data()});
    }
    return typed_axes(model).of(found);
}

} // namespace

template <>
expression input<space>(const array& x, layout arrangement, std::shared_ptr<const void> owner) {
    const axes named("input", arrangement, x.shape.size());
    const expression model = internals::blank("input", named, x.device, has_inner_channels("input", x, named));
    const auto read = [&]<class T>(T /*type*/) {
        const detail::input_op<T, outer_channels, space> op{
            {}, view_of<const T>("input", x, model), detail::shared_handle(std::move(owner))};
        return erased(detail::make_expression(op), model);
    };
    return retyped(with_bits(x.type, read), x.type);
}

template <>
expression constant<space>(scalar value, dtype type, const list& shape, layout arrangement, const expression* beside) {
    constexpr const char* op = "constant";
    const expression model =
        internals::blank(op, axes(op, arrangement, shape.size()), beside == nullptr ? the_cpu : beside->device(),
                         beside != nullptr && internals::has_inner_channels(*beside));
    const typed_numbers extents = typed_axes(model).of(checked_shape(op, shape, model));
    const auto fill = [&]<class T>(T /*type*/) {
        return erased(detail::constant_like<decltype(as_typed<T>(model))>(extents, element_as<T>(op, value, type)),
                      model);
    };
    return retyped(with_bits(type, fill), type);
}

template <>
void assign<space>(const array& destination, const expression& e, const executor& on) {
    constexpr const char* op = "assign";
    check_destination(op, "the destination", destination, e);
    // A transposing copy is quicker than a kernel whose writes lie far apart.
    const expression written =
        beside(op, internals::blank(op, e, e.device(), has_inner_channels(op, destination, e)), e);
    const device_scope current(e.device());
    with_bits(e.type(), [&]<class T>(T /*type*/) {
        with_layout_of(written, [&]<class L>(L /*layout*/) {
            poolx::assign(view_of<T, L>(op, destination, written), as_typed<T, L>(written), own_part(on));
        });
    });
}

template <>
std::string explain<space>(const expression& e, const executor& on) {
    return with_bits(e.type(), [&]<class T>(T /*type*/) {
        return with_layout_of(e,
                              [&]<class L>(L /*layout*/) { return poolx::explain(as_typed<T, L>(e), own_part(on)); });
    });
}

template <>
expression variable<space>(const expression& x) {
    require_floating("variable", x);
    expression v = with_type<half, poolx::bfloat16, float, double>(
        x.type(), [&]<class T>(T /*type*/) { return erased(poolx::variable<0>(as_typed<T>(x)), x); });
    internals::has_variable(v) = internals::is_variable(v) = true;
    return v;
}

template <>
expression slice<space>(const expression& e, const region& part) {
    const box<typed_rank> wanted = inside("slice", part, e, internals::extents(e));
    return moved([&](const auto& x) { return poolx::slice(x, wanted); }, e);
}

template <>
expression placed<space>(const expression& tile, const list& origin, const list& whole) {
    const numbers extents = checked_shape("placed", whole, tile);
    const box<typed_rank> held = inside("placed", {origin, tile.shape()}, tile, extents);
    return moved([&](const auto& x) { return poolx::placed(x, held.origin, typed_axes(tile).of(extents)); }, tile);
}

template <>
region input_region<space>(const expression& e, const region& part) {
    if (is_for_gpu) fail("input_region", "it takes an expression for the CPU, such as one of a placeholder");
    const box<typed_rank> wanted = inside("input_region", part, e, internals::extents(e));
    const box<typed_rank> read =
        with_bits(e.type(), [&]<class T>(T /*type*/) { return poolx::input_region(as_typed<T>(e), wanted); });
    return {axes(e).named(typed_axes(e).widened(read.origin, 0)),
            axes(e).named(typed_axes(e).widened(read.extents, 1))};
}

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
