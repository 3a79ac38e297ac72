// The functions that hold no kernel.
#include "checks.hpp"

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

} // namespace

expression internals::blank(const char* op, const axes& named, int device, bool has_inner_channels) {
    if (device != the_cpu && !has_cuda())
        fail(op, "the array is on a GPU, but poolx was built without CUDA; build it where nvcc is found");
    if (device != the_cpu && named.rank() > most_spatial_axes_on_gpu + 2)
        fail(op, "the array has ", named.rank(), " axes but on a GPU may have at most ", most_spatial_axes_on_gpu + 2);
    expression made;
    made.layout_ = named.arrangement;
    made.spatial_rank_ = named.spatial_rank;
    made.device_ = device;
    made.has_inner_channels_ = has_inner_channels && device != the_cpu && named.arrangement != layout::plain;
    return made;
}

expression internals::like(const expression& model, detail::shared_handle node, const numbers& extents, dtype type,
                           bool has_variable) {
    expression made = model;
    made.node_ = std::move(node);
    made.extents_ = extents;
    made.type_ = type;
    made.has_variable_ = has_variable;
    made.is_variable_ = false;
    return made;
}

list expression::shape() const { return axes(*this).named(extents_); }

expression placeholder(dtype type, const list& whole, layout arrangement) {
    const list none(whole.size());
    return placed(input({nullptr, type, none}, arrangement), none, whole);
}

expression to_layout(const expression& x, layout arrangement) {
    if ((arrangement == layout::plain) != (x.layout() == layout::plain))
        fail("to_layout", "it converts between channel layouts");
    expression same = x;
    internals::layout(same) = arrangement;
    internals::is_variable(same) = false;
    return same;
}

expression median_pool(const expression& x, const window& w) {
    static_cast<void>(geometry_of("median_pool", x, w, takes::footprints));
    return quantile_pool(x, w, 0.5, quantile_method::lower);
}

expression grad(const expression& y, const expression& v, const expression& dy) {
    if (!internals::is_variable(v)) fail("grad", "its second argument must come from variable(x)");
    require_same_device("grad", y.device(), v.device());
    require_same_type("grad", y, dy);
    require_shape("grad", "dy", dy, y, internals::extents(y));
    auto fresh = std::make_unique<gradient>(y, v, beside("grad", y, dy));
    fresh->record = record_gradient;
    fresh->zeros = constant(0.0, v.type(), v.shape(), v.layout(), &v);
    const gradient& own = *fresh;
    expression dv =
        internals::like(v, detail::shared_expression::own(fresh.release()), internals::extents(v), v.type(), true);
    // Mistakes show now, as they do for any other op.
    detail::graph trial;
    own.record_hidden(trial);
    return dv;
}

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
