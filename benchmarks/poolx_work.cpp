#include "contest.hpp"
#include "element_types.hpp"

#include <poolx/poolx.hpp>

namespace bench {
namespace {

namespace px = poolx;

/// Every row runs in three spatial axes, the missing ones of extent 1, so that each op is compiled once per layout.
std::array<index, 3> in_3d(const extents& values, index missing) {
    std::array<index, 3> result{missing, missing, missing};
    for (std::size_t a = 0; a < values.size(); ++a) result.at(3 - values.size() + a) = values[a];
    return result;
}

template <class L>
px::shape<5> shape_in(index batch, index channels, const extents& spatial) {
    const auto [d, h, w] = in_3d(spatial, 1);
    return std::same_as<L, px::ndhwc> ? px::shape<5>{batch, d, h, w, channels} : px::shape<5>{batch, channels, d, h, w};
}

template <class T, class L>
work work_in(const row& r, const operands& data) {
    const px::shape<5> x_shape = shape_in<L>(r.batch, r.channels, r.spatial);
    const px::shape<5> y_shape = shape_in<L>(r.batch, r.channels, r.pooled);
    const auto x = px::view<L>(data.x.data<const T>(), x_shape);
    const auto window = in_3d(r.window, 1);
    const px::window<3> w{
        .size = window, .stride = in_3d(r.stride, 1), .padding = px::pad(in_3d(r.before, 0), in_3d(r.after, 0))};
    // Building the expression is part of the timed work.
    const auto into = [](const buffer& target, auto build) -> work {
        return [=] {
            const auto e = build();
            px::assign(px::view<typename decltype(e)::layout_type>(target.data<T>(), e.shape()), e);
        };
    };

    if constexpr (sizeof(T) >= 4 && std::is_integral_v<T>) {
        if (r.op == "mode") return into(data.y, [=] { return px::mode_pool(x, w); });
    } else {
        if (r.op == "max") return into(data.y, [=] { return px::max_pool(x, w); });
        if (r.op == "avg") return into(data.y, [=] { return px::avg_pool(x, w); });
    }
    if constexpr (!std::is_integral_v<T>) {
        const auto dy = px::view<L>(data.dy.data<const T>(), y_shape);
        if (r.op == "max_train") {
            return [=] {
                const auto winners = px::view<L>(data.winners.data<std::uint8_t>(), y_shape);
                px::max_pool_with_winners(px::view<L>(data.y.data<T>(), y_shape), winners, x, w);
                px::assign(px::view<L>(data.dx.data<T>(), x_shape),
                           px::max_pool_grad_from_winners(x_shape, winners, dy, w));
            };
        }
        if (r.op == "avg_grad") return into(data.dx, [=] { return px::avg_pool_grad(x_shape, dy, w); });
    }
    if constexpr (std::same_as<T, float>) {
        const auto v = px::view<L>(data.v.data<const T>(), x_shape);
        const auto b = px::view<px::plain<1>>(data.bias.data<const T>(), {r.channels});
        if (r.op == "max_grad_grad") return into(data.y, [=] { return px::max_pool_grad_grad(x, v, w); });
        if (r.op == "bias_add") return into(data.y, [=] { return px::bias_add(x, b); });
        if (r.op == "bias_grad") return into(data.y, [=] { return px::bias_add_grad(x); });
        if (r.op == "space_to_depth") return into(data.y, [=] { return px::space_to_depth(x, window); });
        if (r.op == "bias_relu_max") return into(data.y, [=] { return px::max_pool(px::relu(px::bias_add(x, b)), w); });
        if (r.op == "bias_relu_avg") return into(data.y, [=] { return px::avg_pool(px::relu(px::bias_add(x, b)), w); });
        if (r.op == "global_avg") return into(data.y, [=] { return px::global_avg_pool(x); });
        if (r.op == "global_max") return into(data.y, [=] { return px::global_max_pool(x); });
        if (r.op == "adaptive_avg") return into(data.y, [=] { return px::adaptive_avg_pool(x, window); });
        if (r.op == "adaptive_max") return into(data.y, [=] { return px::adaptive_max_pool(x, window); });
        if (r.op == "l2") return into(data.y, [=] { return px::lp_pool(x, w, 2); });
    }
    throw std::runtime_error(r.label() + ": the benchmark has no such op for " + r.dtype);
}

} // namespace

work poolx_work(const row& r, const operands& data) {
    work result;
    with_element_type(r, [&]<class T>(T /*tag*/) {
        result = r.channels_last ? work_in<T, px::ndhwc>(r, data) : work_in<T, px::ncdhw>(r, data);
    });
    return result;
}

} // namespace bench
