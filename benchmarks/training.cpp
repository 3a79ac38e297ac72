// Times gradients and training steps, each beside the same work done by hand, one op at a time. Prints milliseconds as
// a table.
#include "../examples/skeleton.hpp"
#include "expression_rows.hpp"

namespace {

using namespace bench;

constexpr auto relu_first = [](const auto& x, const px::window<3>& w) { return px::max_pool(px::relu(x), w); };
constexpr auto pool_first = [](const auto& x, const px::window<3>& w) { return px::relu(px::max_pool(x, w)); };

template <class L>
void stem(const contest& rows, const std::string& label, const auto& relu_and_pool) {
    if (!rows.wants(label)) return;
    const auto x =
        noise<float, L>(std::same_as<L, px::ndhwc> ? px::shape<5>{2, 32, 64, 64, 32} : px::shape<5>{2, 32, 32, 64, 64});
    const auto b = noise<float, px::plain<1>>({32});
    const px::window<3> w{.size = 3, .stride = 2, .padding = px::same};
    const auto vx = px::variable<0>(x);
    const auto vb = px::variable<1>(b);
    const auto e = relu_and_pool(px::bias_add(vx, vb), w);
    const auto dy = noise<float, L>(e.shape());
    auto y = dy;
    auto passed = dy;
    auto dx = x;
    auto db = b;
    px::tensor<std::uint8_t, L> winners(e.shape());
    auto tape = px::forward(y, e);
    const work taped = [&] {
        px::forward(tape, y, e);
        px::backward(tape, dy, px::into(vx, dx), px::into(vb, db));
    };
    const work by_hand = [&] {
        px::max_pool_with_winners(y, winners, px::relu(px::bias_add(x, b)), w);
        px::assign(passed, px::where(px::less(0, y), dy, 0));
        px::assign(dx, px::max_pool_grad_from_winners(x.shape(), winners, passed, w));
        px::assign(db, px::bias_add_grad(passed));
    };
    rows.row(label, [&] { return std::vector{taped, by_hand}; });
}

template <int Depth, class X, class Window>
auto maxima(const X& x, const Window& w) {
    if constexpr (Depth == 1) {
        return px::max_pool(x, w);
    } else {
        return px::max_pool(maxima<Depth - 1>(x, w), w);
    }
}

/// The lazy gradient, and the tape's, of so many maxima at stride 1.
template <int Depth>
void deep_gradient(const contest& rows) {
    const std::string depth = std::to_string(Depth);
    if (!rows.wants("grad_" + depth) && !rows.wants("tape_" + depth)) return;
    const auto x = noise<float, px::ndhwc>({1, 64, 64, 64, 32});
    const px::window<3> w{.size = 3, .stride = 1, .padding = px::same};
    const auto v = px::variable<0>(x);
    std::vector levels(Depth + 1, x);
    auto dx = x;
    auto other = x;
    const work by_steps = [&] {
        for (std::size_t i = 1; i < Depth; ++i) px::assign(levels[i], px::max_pool(levels[i - 1], w));
        for (std::size_t i = Depth; i-- > 0; std::swap(dx, other))
            px::assign(other, px::max_pool_grad(levels[i], i + 1 == Depth ? x : dx, w));
    };
    rows.row("grad_" + depth,
             [&] { return std::vector<work>{[&] { px::assign(dx, px::grad(maxima<Depth>(v, w), v, x)); }, by_steps}; });
    auto tape = px::forward(levels[Depth], maxima<Depth>(v, w));
    const work taped = [&] {
        px::forward(tape, levels[Depth], maxima<Depth>(v, w));
        px::backward(tape, x, px::into(v, dx));
    };
    rows.row("tape_" + depth, [&] { return std::vector{taped, by_steps}; });
}

void volumes(const contest& rows) {
    const auto x = noise<float, px::plain<3>>({128, 128, 128});
    std::vector<px::tensor<float, px::plain<3>>> t(6, x);
    const px::window<3> wide{.size = 15, .stride = 1, .padding = px::same};
    const px::window<3> w{.size = 3, .stride = 1, .padding = px::same};
    const auto v = px::variable<0>(x);
    const work four_steps = [&] {
        for (std::size_t i = 0; i < 4; ++i) px::assign(t[i + 1], px::max_pool(t[i], wide));
    };
    rows.row("four_wide_maxima",
             [&] { return std::vector{assigning([&] { return maxima<4>(x, wide); }), four_steps}; });

    const auto u = px::variable<1>(x);
    const work skeleton_steps = [&] {
        px::assign(t[0], px::min_pool(x, w));
        px::assign(t[1], px::max_pool(t[0], w));
        px::assign(t[2], px::where(px::less(t[1], x), x, 0));
        px::assign(t[3], px::max_pool_grad(t[0], t[2], w));
        px::assign(t[4], px::grad(px::min_pool(u, w), u, t[3]));
        px::assign(t[5], t[2] - t[4]);
    };
    rows.row("skeleton_grad", [&] {
        return std::vector{assigning([&] { return px::grad(px::relu(v - px::max_pool(px::min_pool(v, w), w)), v, x); }),
                           skeleton_steps};
    });
}

/// Instance norm and LeakyReLU, forwards and backwards.
template <class L>
void instance_norm(const contest& rows, const std::string& label) {
    if (!rows.wants(label)) return;
    const auto x =
        noise<float, L>(std::same_as<L, px::ndhwc> ? px::shape<5>{2, 64, 64, 64, 32} : px::shape<5>{2, 32, 64, 64, 64});
    const auto dy = px::eval(x * x);
    auto y = x;
    auto dx = x;
    const auto all = [&](const auto& e) { return px::broadcast(e, x.shape()); };
    const auto leaky = [](const auto& sign, const auto& e) { return px::where(px::less(sign, 0), e * 0.01F, e); };

    const auto v = px::variable<0>(x);
    const auto centred = v - all(px::global_avg_pool(v));
    const auto normal = centred / all(px::sqrt(px::global_avg_pool(centred * centred) + 1e-5F));
    const auto e = leaky(normal, normal);
    auto tape = px::forward(y, e);
    const work taped = [&] {
        px::forward(tape, y, e);
        px::backward(tape, dy, px::into(v, dx));
    };

    std::vector t(4, px::eval(px::global_avg_pool(x)));
    const work by_hand = [&] {
        px::assign(t[0], px::global_avg_pool(x));
        const auto d = x - all(t[0]);
        px::assign(t[1], 1 / px::sqrt(px::global_avg_pool(d * d) + 1e-5F));
        const auto n = d * all(t[1]);
        px::assign(y, leaky(d, n));
        const auto g = leaky(d, dy);
        px::assign(t[2], px::global_avg_pool(g));
        px::assign(t[3], px::global_avg_pool(g * n));
        px::assign(dx, (g - all(t[2]) - n * all(t[3])) * all(t[1]));
    };
    rows.row(label, [&] { return std::vector{taped, by_hand}; });
}

/// Building the loop, its tape and its gradient, beside its values alone.
void skeleton(const contest& rows, int rounds) {
    const std::string label = "skeleton_" + std::to_string(rounds);
    if (!rows.wants(label)) return;
    const auto x = px::eval(noise<float, px::ncdhw>({2, 1, 64, 64, 64}) / 4 + 0.5F);
    const auto v = px::variable<0>(x);
    auto y = x;
    auto dx = x;
    auto tape = px::forward(y, soft_skeleton(v, rounds));
    const work taped = [&] {
        px::forward(tape, y, soft_skeleton(v, rounds));
        px::backward(tape, x, px::into(v, dx));
    };
    rows.row(label, [&] { return std::vector<work>{taped, [&] { px::assign(y, soft_skeleton(x, rounds)); }}; });
}

} // namespace

int main(int argc, char** argv) try {
    const contest rows(argc > 1 ? argv[1] : "");
    std::puts("row\tpoolx\tcompared\tfloor");
    stem<px::ndhwc>(rows, "stem/last", relu_first);
    stem<px::ncdhw>(rows, "stem/first", relu_first);
    stem<px::ndhwc>(rows, "stem_swapped/last", pool_first);
    stem<px::ncdhw>(rows, "stem_swapped/first", pool_first);
    instance_norm<px::ndhwc>(rows, "norm/last");
    instance_norm<px::ncdhw>(rows, "norm/first");
    for (const int rounds : {10, 25, 50, 100}) skeleton(rows, rounds);
    deep_gradient<2>(rows);
    deep_gradient<4>(rows);
    deep_gradient<8>(rows);
    volumes(rows);
} catch (const std::exception& failure) {
    std::fprintf(stderr, "poolx_training: %s\n", failure.what());
    return 1;
}
