// Inputs, evaluation, gradients and tiles.
#include "typed.hpp"

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {
namespace {

/// The gradient of y by one variable.
struct gradient final : detail::shared_expression {
    gradient(const expression& y, const expression& v, const expression& dy)
        : operands{internals::node(y), internals::node(v), internals::node(dy)} {
        for (const detail::shared_handle& operand : operands)
            note_read(static_cast<const shared_expression*>(operand.get()));
    }

    detail::node& node_of(detail::graph& nodes, std::size_t operand) const {
        return static_cast<const shared_expression*>(operands[operand].get())->record_hidden(nodes);
    }

    detail::shared_handle operands[3];
    /// Of the variable's type and shape.
    std::optional<expression> zeros;
};

detail::node& record_gradient(detail::graph& nodes, const detail::shared_expression& hidden) {
    const auto& own = static_cast<const gradient&>(hidden);
    const detail::node* const wanted = &own.node_of(nodes, 1);
    detail::node& y = own.node_of(nodes, 0);
    for (const auto& [variable, found] : detail::differentiate(nodes, y, own.node_of(nodes, 2), std::nullopt)) {
        if (variable == wanted && found != nullptr) return *found;
    }
    return static_cast<const detail::shared_expression*>(internals::node(own.zeros.value()).get())
        ->record_hidden(nodes);
}

/// Stands for an operand that has these axes.
expression blank(const axes& named) { return internals::make({}, {}, dtype::boolean, named, false); }

box<L::rank> inside(const char* op, const region& part, const axes& named, const numbers& whole) {
    const box<L::rank> found{named.placed(op, "the origin", part.origin, 0),
                             named.placed(op, "the extents", part.extents, 1)};
    if (!detail::contains(detail::whole(whole), found)) {
        fail(op, "the box at ", detail::listed_numbers{named.rank(), part.origin.data()}, " with extents ",
             detail::listed_numbers{named.rank(), part.extents.data()}, " is not inside the shape ",
             detail::listed_numbers{named.rank(), named.named(whole).data()});
    }
    return found;
}

} // namespace

expression internals::make(detail::shared_handle node, const numbers& extents, dtype type, const axes& named,
                           bool has_variable) {
    expression made;
    made.node_ = std::move(node);
    made.extents_ = extents;
    made.type_ = type;
    made.layout_ = named.arrangement;
    made.spatial_rank_ = named.spatial_rank;
    made.has_variable_ = has_variable;
    return made;
}

list expression::shape() const { return axes(*this).named(extents_); }

expression input(const array& x, layout arrangement, std::shared_ptr<const void> owner) {
    const axes named("input", arrangement, x.shape.size());
    return retyped(with_bits(x.type,
                             [&]<class T>(T /*type*/) {
                                 const detail::input_op<T, L, detail::host_space> op{
                                     {}, view_of<const T>("input", x, named), detail::shared_handle(std::move(owner))};
                                 return erased(detail::make_expression(op), blank(named));
                             }),
                   x.type);
}

expression constant(scalar value, dtype type, const list& shape, layout arrangement) {
    const axes named("constant", arrangement, shape.size());
    return retyped(with_bits(type,
                             [&]<class T>(T /*type*/) {
                                 return erased(detail::constant_like<typed<T>>(checked_shape("constant", shape, named),
                                                                               element_as<T>("constant", value, type)),
                                               blank(named));
                             }),
                   type);
}

void assign(const array& destination, const expression& e, const cpu& executor) {
    check_destination("assign", "the destination", destination, e);
    with_bits(e.type(), [&]<class T>(T /*type*/) {
        poolx::assign(view_of<T>("assign", destination, e), as_typed<T>(e), executor);
    });
}

std::string explain(const expression& e, const cpu& executor) {
    return with_bits(e.type(), [&]<class T>(T /*type*/) { return poolx::explain(as_typed<T>(e), executor); });
}

expression variable(const expression& x) {
    require_floating("variable", x);
    expression v = with_type<half, poolx::bfloat16, float, double>(
        x.type(), [&]<class T>(T /*type*/) { return erased(poolx::variable<0>(as_typed<T>(x)), x); });
    internals::has_variable(v) = internals::is_variable(v) = true;
    return v;
}

expression grad(const expression& y, const expression& v, const expression& dy) {
    if (!internals::is_variable(v)) fail("grad", "its second argument must come from variable(x)");
    require_same_type("grad", y, dy);
    require_shape("grad", "dy", dy, y, internals::extents(y));
    auto fresh = std::make_unique<gradient>(y, v, dy);
    fresh->record = record_gradient;
    fresh->zeros = constant(0.0, v.type(), v.shape(), v.layout());
    const gradient& own = *fresh;
    expression dv =
        internals::make(detail::shared_expression::own(fresh.release()), internals::extents(v), v.type(), v, true);
    // Mistakes show now, as they do for any other op.
    detail::graph trial;
    own.record_hidden(trial);
    return dv;
}

expression slice(const expression& e, const region& part) {
    const box<L::rank> wanted = inside("slice", part, e, internals::extents(e));
    return moved([&](const auto& x) { return poolx::slice(x, wanted); }, e);
}

expression placed(const expression& tile, const list& origin, const list& whole) {
    const numbers extents = checked_shape("placed", whole, tile);
    const box<L::rank> held = inside("placed", {origin, tile.shape()}, tile, extents);
    return moved([&](const auto& x) { return poolx::placed(x, held.origin, extents); }, tile);
}

expression placeholder(dtype type, const list& whole, layout arrangement) {
    const list none(whole.size());
    return placed(input({nullptr, type, none}, arrangement), none, whole);
}

region input_region(const expression& e, const region& part) {
    const axes named(e);
    const box<L::rank> wanted = inside("input_region", part, named, internals::extents(e));
    const box<L::rank> read =
        with_bits(e.type(), [&]<class T>(T /*type*/) { return poolx::input_region(as_typed<T>(e), wanted); });
    return {named.named(read.origin), named.named(read.extents)};
}

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
