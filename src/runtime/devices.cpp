// Sends each call to the code that was compiled for its operands' device.
#include "devices.hpp"

#ifdef POOLX_WITH_GPU
using gpu_space = poolx::detail::device_space;
#else
using gpu_space = poolx::detail::host_space;
#endif

#define ON(device, name, ...)                                                                                          \
    ((device) == the_cpu ? name<detail::host_space>(__VA_ARGS__) : name<gpu_space>(__VA_ARGS__))

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {

bool has_cuda() { return !std::same_as<gpu_space, detail::host_space>; }

expression beside(const char* op, const expression& model, const expression& x) {
    require_same_device(op, model.device(), x.device());
    if (internals::has_inner_channels(model) == internals::has_inner_channels(x)) return x;
    return with_channels_turned<gpu_space>(x);
}

expression constant(scalar value, dtype type, const list& shape, layout arrangement, const expression* beside) {
    return ON(beside == nullptr ? the_cpu : beside->device(), constant, value, type, shape, arrangement, beside);
}

expression map(binary function, const argument& a, const argument& b) {
    const expression* model = std::get_if<expression>(a.value.index() == 0 ? &a.value : &b.value);
    return ON(model == nullptr ? the_cpu : model->device(), map, function, a, b);
}

expression concat_channels(const std::vector<expression>& parts) {
    if (parts.empty()) fail("concat_channels", "it needs at least one operand");
    return ON(parts[0].device(), concat_channels, parts);
}

expression input(const array& x, layout arrangement, std::shared_ptr<const void> owner) {
    return ON(x.device, input, x, arrangement, std::move(owner));
}

void assign(const array& destination, const expression& e, const executor& on) {
    return ON(e.device(), assign, destination, e, on);
}

std::string explain(const expression& e, const executor& on) { return ON(e.device(), explain, e, on); }

expression variable(const expression& x) { return ON(x.device(), variable, x); }

expression slice(const expression& e, const region& part) { return ON(e.device(), slice, e, part); }

expression placed(const expression& tile, const list& origin, const list& whole) {
    return ON(tile.device(), placed, tile, origin, whole);
}

region input_region(const expression& e, const region& part) { return ON(e.device(), input_region, e, part); }

expression max_pool(const expression& x, const window& w) { return ON(x.device(), max_pool, x, w); }

expression min_pool(const expression& x, const window& w) { return ON(x.device(), min_pool, x, w); }

expression avg_pool(const expression& x, const window& w, const avg_options& options) {
    return ON(x.device(), avg_pool, x, w, options);
}

expression sum_pool(const expression& x, const window& w) { return ON(x.device(), sum_pool, x, w); }

expression channel_pool(const expression& x, reduction how, std::optional<index_t> size) {
    return ON(x.device(), channel_pool, x, how, size);
}

expression nan_max_pool(const expression& x, const window& w) { return ON(x.device(), nan_max_pool, x, w); }

expression nan_min_pool(const expression& x, const window& w) { return ON(x.device(), nan_min_pool, x, w); }

expression nan_avg_pool(const expression& x, const window& w) { return ON(x.device(), nan_avg_pool, x, w); }

expression lp_pool(const expression& x, const window& w, double p) { return ON(x.device(), lp_pool, x, w, p); }

expression var_pool(const expression& x, const window& w, const var_options& options) {
    return ON(x.device(), var_pool, x, w, options);
}

expression std_pool(const expression& x, const window& w, const var_options& options) {
    return ON(x.device(), std_pool, x, w, options);
}

expression mode_pool(const expression& x, const window& w, std::optional<scalar> ignore, ties winner) {
    return ON(x.device(), mode_pool, x, w, ignore, winner);
}

expression quantile_pool(const expression& x, const window& w, double q, quantile_method method) {
    return ON(x.device(), quantile_pool, x, w, q, method);
}

expression weighted_avg_pool(const expression& x, const window& w, const weights& lists) {
    return ON(x.device(), weighted_avg_pool, x, w, lists);
}

expression correlate(const expression& x, const window& w, const weights& lists) {
    return ON(x.device(), correlate, x, w, lists);
}

expression winners(const expression& x, const window& w) { return ON(x.device(), winners, x, w); }

void max_pool_with_winners(const array& y, const array& taps, const expression& x, const window& w,
                           const executor& on) {
    return ON(x.device(), max_pool_with_winners, y, taps, x, w, on);
}

expression indices_of_winners(const list& x_shape, const expression& taps, const window& w) {
    return ON(taps.device(), indices_of_winners, x_shape, taps, w);
}

expression at_winners(const expression& v, const expression& taps, const window& w) {
    return ON(v.device(), at_winners, v, taps, w);
}

expression max_pool_grad_from_winners(const list& x_shape, const expression& taps, const expression& dy,
                                      const window& w) {
    return ON(dy.device(), max_pool_grad_from_winners, x_shape, taps, dy, w);
}

expression max_pool_grad(const expression& x, const expression& dy, const window& w, all_ties rule) {
    return ON(x.device(), max_pool_grad, x, dy, w, rule);
}

expression max_unpool(const expression& y, const expression& indices, const list& x_shape, const window& w) {
    return ON(y.device(), max_unpool, y, indices, x_shape, w);
}

expression indices_are_taps(const expression& indices, const list& x_shape, const window& w) {
    return ON(indices.device(), indices_are_taps, indices, x_shape, w);
}

expression cast(const expression& x, dtype type) { return ON(x.device(), cast, x, type); }

expression map(unary function, const expression& x) { return ON(x.device(), map, function, x); }

expression where(const expression& condition, const argument& a, const argument& b) {
    return ON(condition.device(), where, condition, a, b);
}

expression resize(const expression& x, const list& extents, const resize_options& options,
                  const scaled_positions& positions) {
    return ON(x.device(), resize, x, extents, options, positions);
}

expression extend(const expression& x, const list& before, const list& after, std::variant<border, scalar> filling) {
    return ON(x.device(), extend, x, before, after, filling);
}

expression space_to_depth(const expression& x, const list& block, depth_order order) {
    return ON(x.device(), space_to_depth, x, block, order);
}

expression depth_to_space(const expression& x, const list& block, depth_order order) {
    return ON(x.device(), depth_to_space, x, block, order);
}

expression with_layout(const expression& x, layout arrangement) { return ON(x.device(), with_layout, x, arrangement); }

expression broadcast(const expression& x, const list& shape) { return ON(x.device(), broadcast, x, shape); }

expression per_channel(const expression& b, const expression& x) { return ON(b.device(), per_channel, b, x); }

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
