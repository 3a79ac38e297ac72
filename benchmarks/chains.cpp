// Times fragments of well-known models, and gradients of chains. Prints milliseconds as a table.
//
// Each row has something to compare with: the fragment's pool alone and the floor for its bytes, or for a training row
// the same work done one op at a time.
#include "expression_rows.hpp"

namespace {

using namespace bench;

/// Reads some tensors and writes one of their size, or none.
work floor_of(std::vector<const float*> inputs, float* output, index_t size) {
    return [=] {
        constexpr index_t slice = 512;
#pragma omp parallel for schedule(static)
        for (index_t first = 0; first < size / slice * slice; first += slice) {
            float seen[slice];
            for (index_t i = 0; i < slice; ++i)
                seen[i] = inputs[0][first + i] + (inputs.size() > 1 ? inputs[1][first + i] : 0);
            if (output != nullptr) std::copy_n(seen, slice, output + first);
            asm volatile("" : : "r"(seen) : "memory");
        }
    };
}

template <class L>
px::shape<4> image(index_t batch, index_t channels, index_t side) {
    return std::same_as<L, px::nhwc> ? px::shape<4>{batch, side, side, channels}
                                     : px::shape<4>{batch, channels, side, side};
}

const px::window<2> halving{.size = 3, .stride = 2, .padding = px::same};
const px::window<2> sliding{.size = 3, .stride = 1, .padding = px::same};

template <class L>
void fragments(const contest& rows, const std::string& suffix, index_t batch, index_t side) {
    const auto x = noise<float, L>(image<L>(batch, 64, side));
    const auto y = noise<float, L>(x.shape());
    auto full = noise<float, L>(x.shape());
    const auto s = noise<float, px::plain<1>>({64});
    const auto b = noise<float, px::plain<1>>({64});
    const auto gate = noise<float, L>(image<L>(batch, 1, side));
    const auto bytes = noise<std::uint8_t, L>(x.shape());
    const auto normalised = [&] { return x * px::per_channel(s) + px::per_channel(b); };
    const auto max_alone = [&] { return px::max_pool(x, halving); };
    const auto global_alone = [&] { return px::global_avg_pool(x); };
    const work copying = floor_of({x.data()}, full.data(), x.size());
    const auto add = [&](const std::string& name, const auto& fragment, const auto& alone, const work& floor = {}) {
        rows.row(name + suffix, [&] {
            std::vector<work> all{assigning(fragment), assigning(alone)};
            if (floor) all.push_back(floor);
            return all;
        });
    };

    add("relu6_max", [&] { return px::max_pool(px::clamp(normalised(), 0, 6), halving); }, max_alone);
    add("silu_max", [&] { return px::max_pool(px::silu(normalised()), halving); }, max_alone);
    add(
        "residual_head", [&] { return px::global_avg_pool(px::relu(x + y)); }, global_alone,
        floor_of({x.data(), y.data()}, nullptr, x.size()));
    add(
        "squeeze_excite", [&] { return x * px::broadcast(px::sigmoid(px::global_avg_pool(x)), x.shape()); },
        global_alone, copying);
    add("cbam_pool", [&] { return px::channel_max_pool(x); }, global_alone);
    add("cbam_gate", [&] { return x * px::broadcast(gate, x.shape()); }, global_alone, copying);
    add(
        "peaks", [&] { return px::where(px::equal(x, px::max_pool(x, sliding)), x, 0); },
        [&] { return px::max_pool(x, sliding); }, copying);
    add("poolformer", [&] { return px::avg_pool(x, sliding) - x; }, [&] { return px::avg_pool(x, sliding); }, copying);
    for (const auto& [name, p] : {std::pair{"gem_3", 3.0}, {"gem_2.7", 2.7}})
        add(
            name,
            [&, power = p] { return px::pow(px::global_avg_pool(px::pow(px::maximum(x, 1e-6), power)), 1 / power); },
            global_alone);
    add(
        "masked_mean",
        [&] {
            return px::global_avg_pool(x * px::broadcast(gate, x.shape())) /
                   px::broadcast(px::global_avg_pool(gate), image<L>(batch, 64, 1));
        },
        global_alone);
    add(
        "requantised",
        [&] { return px::cast<std::uint8_t>(px::round(px::avg_pool(px::cast<float>(bytes), sliding) * 0.7 + 3)); },
        [&] { return px::avg_pool(bytes, sliding); });

    rows.row("sppf" + suffix, [&] {
        const px::window<2> w{.size = 5, .stride = 1, .padding = px::same};
        const index_t pooled_side = batch == 1 ? 20 : 40;
        const auto all = std::make_shared<px::tensor<float, L>>(noise<float, L>(image<L>(batch, 1024, pooled_side)));
        const auto apart =
            std::make_shared<std::vector<px::tensor<float, L>>>(4, noise<float, L>(image<L>(batch, 256, pooled_side)));
        return std::vector<work>{[=] {
                                     for (index_t i = 0; i < 3; ++i)
                                         px::assign(px::channels(*all, 256 * (i + 1), 256),
                                                    px::max_pool(px::channels(*all, 256 * i, 256), w));
                                 },
                                 [=] {
                                     for (std::size_t i = 0; i < 3; ++i)
                                         px::assign((*apart)[i + 1], px::max_pool((*apart)[i], w));
                                 }};
    });
}

template <class L>
void stem(const contest& rows, const std::string& label) {
    if (!rows.wants(label)) return;
    const auto x =
        noise<float, L>(std::same_as<L, px::ndhwc> ? px::shape<5>{2, 32, 64, 64, 32} : px::shape<5>{2, 32, 32, 64, 64});
    const auto b = noise<float, px::plain<1>>({32});
    const px::window<3> w{.size = 3, .stride = 2, .padding = px::same};
    const auto vx = px::variable<0>(x);
    const auto vb = px::variable<1>(b);
    const auto e = px::max_pool(px::relu(px::bias_add(vx, vb)), w);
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

} // namespace

int main(int argc, char** argv) try {
    const contest rows(argc > 1 ? argv[1] : "");
    std::puts("row\tpoolx\tcompared\tfloor");
    fragments<px::nhwc>(rows, "/large/last", 16, 112);
    fragments<px::nchw>(rows, "/large/first", 16, 112);
    fragments<px::nhwc>(rows, "/small/last", 1, 28);
    fragments<px::nchw>(rows, "/small/first", 1, 28);
    stem<px::ndhwc>(rows, "stem/last");
    stem<px::ncdhw>(rows, "stem/first");
    deep_gradient<2>(rows);
    deep_gradient<4>(rows);
    deep_gradient<8>(rows);
    volumes(rows);
} catch (const std::exception& failure) {
    std::fprintf(stderr, "poolx_chains: %s\n", failure.what());
    return 1;
}
