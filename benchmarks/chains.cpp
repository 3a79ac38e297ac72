// Times fragments of well-known models, each beside its pool alone and the floor for its bytes. Prints milliseconds as
// a table.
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

} // namespace

int main(int argc, char** argv) try {
    const contest rows(argc > 1 ? argv[1] : "");
    std::puts("row\tpoolx\tcompared\tfloor");
    fragments<px::nhwc>(rows, "/large/last", 16, 112);
    fragments<px::nchw>(rows, "/large/first", 16, 112);
    fragments<px::nhwc>(rows, "/small/last", 1, 28);
    fragments<px::nchw>(rows, "/small/first", 1, 28);
} catch (const std::exception& failure) {
    std::fprintf(stderr, "poolx_chains: %s\n", failure.what());
    return 1;
}
