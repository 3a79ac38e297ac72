#include "device_trial.hpp"

using namespace test;

namespace {

template <class L>
void check_fused_stem() {
    on_device<float, L>("fused stem", [](trial& t) {
        t.kind = content::small;
        const auto x = make<float, L>(t, t.shape);
        const auto b = make<float, px::plain<1>>(t, {1, 1, t.shape[1]});
        const auto activations = px::relu(px::bias_add(x.view, b.view));
        const auto expected = reference::relu(reference::bias_add(x.values, b.values));
        expect(t, activations, expected);
        expect(t, px::max_pool(activations, t.window), reference::max_pool(expected, t.window.plan));
    });
}

template <class T, class L, class Other>
void check_remaps() {
    on_device<T, L>("remaps", [](trial& t) {
        extents block;
        for (std::size_t axis = 2; axis < t.shape.size(); ++axis) {
            block.push_back(t.one_of({1, 2, 2, 3, 4}));
            t.shape[axis] = (t.shape[axis] + block.back() - 1) / block.back() * block.back();
        }
        const bool crd = t.one_in(2);
        t.note(crd ? "crd block" : "dcr block", block);
        const auto order = crd ? px::depth_order::crd : px::depth_order::dcr;
        const auto sides = to_shape<L::spatial_rank>(block);
        const auto x = make<T, L>(t, t.shape);
        const auto deep = make<T, L>(t, reference::depth_shape(t.shape, block));
        expect(t, px::space_to_depth(x.view, sides, order), reference::space_to_depth(x.values, block, crd));
        expect(t, px::depth_to_space(deep.view, sides, order), reference::depth_to_space(deep.values, block, crd));
        expect(t, px::to_layout<Other>(px::space_to_depth(x.view, sides, order)),
               reference::space_to_depth(x.values, block, crd));
    });
}

/// Composes the maps t -> a t + b modulo 2^16, so that any change of order shows.
struct composer {
    struct affine {
        std::uint16_t a;
        std::uint16_t b;
    };

    POOLX_HOST_DEVICE affine lift(std::uint32_t x) const { return {3, static_cast<std::uint16_t>(x)}; }
    POOLX_HOST_DEVICE affine merge(affine f, affine g) const {
        return {static_cast<std::uint16_t>(unsigned{f.a} * g.a), static_cast<std::uint16_t>(unsigned{f.b} * g.a + g.b)};
    }
    POOLX_HOST_DEVICE std::uint32_t finish(affine f, index_t count) const {
        return f.b + static_cast<std::uint32_t>(count);
    }
};

template <class L>
void check_own_reducer() {
    on_device<std::uint32_t, L>("own reducer", [](trial& t) {
        const auto x = make<std::uint32_t, L>(t, t.shape);
        const auto horner = [](const std::vector<integer>& values, const reference::placed_window& /*window*/) {
            integer sum = 0;
            for (const integer value : values) sum = (3 * sum + value) % 65536;
            return sum + std::ssize(values);
        };
        expect(t, px::pool(x.view, t.window, composer{}), reference::reduce(x.values, t.window.plan, horner));
    });
}

/// Twelve bytes, which fill no packet.
struct record {
    float key;
    float payload;
    float spare;

    POOLX_HOST_DEVICE bool operator<(const record& other) const { return key < other.key; }
};

struct make_record {
    POOLX_HOST_DEVICE record operator()(float key, float payload) const { return {key, payload, 0}; }
};

struct payload_of {
    POOLX_HOST_DEVICE float operator()(const record& r) const { return r.payload; }
};

using L = px::nhwc;

} // namespace

TEST_CASE("element-wise ops, alone and under a window") {
    check_fused_stem<px::nhwc>();
    check_fused_stem<px::nchw>();
    on_device<std::int16_t, L>("arithmetic", [](trial& t) {
        const auto a = make<std::int16_t, L>(t, t.shape);
        const auto b = make<std::int16_t, L>(t, t.shape);
        const auto formula = [](integer p, integer q) {
            return static_cast<double>(static_cast<std::int16_t>(p * q + 3)) / 2;
        };
        expect(t, px::cast<double>(a.view * b.view + 3) / 2.0, reference::map(formula, a.values, b.values));
    });
}

TEST_CASE("each channel has its own bias where a plane has one position") {
    on_device<float, px::nchw>("bias on points", [](trial& t) {
        t.kind = content::small;
        const auto x = make<float, px::nchw>(t, {t.shape[0], t.shape[1], 1, 1});
        const auto b = make<float, px::plain<1>>(t, {1, 1, t.shape[1]});
        expect(t, px::relu(px::bias_add(x.view, b.view)), reference::relu(reference::bias_add(x.values, b.values)));
    });
}

TEST_CASE("a chain after a window op runs in its kernel") {
    const auto check = []<class Layout>(Layout /*layout*/, const std::string& packets) {
        const auto body = [](trial& t) {
            t.kind = content::small;
            const auto x = make<float, Layout>(t, t.shape);
            const auto other = make<float, Layout>(t, t.window.pooled(t.shape));
            const auto b = make<float, px::plain<1>>(t, {1, 1, t.shape[1]});
            const auto difference =
                reference::map(std::minus<>{}, reference::max_pool(x.values, t.window.plan), other.values);
            const auto e = px::bias_add(px::max_pool(x.view, t.window) - other.view, b.view);
            expect(t, e, reference::bias_add(difference, b.values));
            CHECK(std::ranges::count(launches_in(px::explain(e)), "map") == 0);
        };
        on_device<float, Layout>("chain after", body, {packets, "blocks", "reduce"});
    };
    check(px::nhwc{}, "tiles of channel packets");
    check(px::ncdhw{}, "tiles of row packets");
}

TEST_CASE("each node of a chain of 16-bit floats rounds once") {
    const auto check = []<class T>(T /*type*/) {
        on_device<T, L>("pairs", [](trial& t) {
            const auto a = make<T, L>(t, t.shape);
            const auto b = make<T, L>(t, t.shape);
            const auto formula = [](double p, double q) {
                const auto node = [](double value) { return static_cast<double>(static_cast<T>(value)); };
                const double sum = node(node(node(p * q) + q) - p);
                return sum < 0 ? 0 : sum > 6 ? 6 : sum;
            };
            expect(t, px::minimum(px::relu(a.view * b.view + b.view - a.view), 6),
                   reference::map(formula, a.values, b.values));
        });
    };
    check(px::bfloat16{});
    check(px::half{});
}

TEST_CASE("remaps") {
    check_remaps<float, px::nhwc, px::nchw>();
    check_remaps<std::uint8_t, px::ncdhw, px::ndhwc>();
}

TEST_CASE("a slice of a pool of a pool") {
    on_device<float, L>("slice", [](trial& t) {
        const auto x = make<float, L>(t, t.shape);
        const sliding second = t.window_on(t.window.pooled(t.shape));
        const auto whole = reference::max_pool(reference::max_pool(x.values, t.window.plan), second.plan);
        extents origin;
        extents size;
        for (const index_t extent : whole.shape) {
            origin.push_back(t.one_in(2) ? 0 : t.between(0, extent / 2));
            size.push_back(extent - origin.back() - (t.one_in(2) ? 0 : t.between(0, extent / 3)));
        }
        t.note("origin", origin);
        expect(
            t,
            px::slice(px::max_pool(px::max_pool(x.view, t.window), second), {shape_in<L>(origin), shape_in<L>(size)}),
            reference::slice(whole, origin, size));
    });
}

TEST_CASE("the gradient of a chain by its bias") {
    on_device<float, L>("bias gradient", [](trial& t) {
        t.kind = content::small;
        const auto x = make<float, L>(t, t.shape);
        const auto b = make<float, px::plain<1>>(t, {1, 1, t.shape[1]});
        const auto dy = make<float, L>(t, t.window.pooled(t.shape));
        const auto v = px::variable<0>(b.view);
        const auto biased = reference::bias_add(x.values, b.values);
        const auto routed = reference::max_pool_grad(reference::relu(biased), dy.values, t.window.plan);
        expect(t, px::grad(px::max_pool(px::relu(px::bias_add(x.view, v)), t.window), v, dy.view),
               reference::bias_add_grad(
                   reference::map([](double g, double at) { return at > 0 ? g : 0; }, routed, biased)));
    });
}

TEST_CASE("the wider family") {
    on_device<float, L>("family", [](trial& t) {
        const auto& plan = t.window.plan;
        const auto x = make<float, L>(t, t.shape);
        expect(t, px::nan_max_pool(x.view, t.window), reference::nan_max_pool(x.values, plan));
        expect(t, px::nan_avg_pool(x.view, t.window), reference::nan_avg_pool(x.values, plan), 8);
        expect(t, px::lp_pool(x.view, t.window, 1.5), reference::lp_pool(x.values, plan, 1.5),
               8 * static_cast<double>(t.window.taps()));
    });
}

TEST_CASE("a user's reducer sees its taps in row-major order") {
    check_own_reducer<px::nhwc>();
    check_own_reducer<px::plain<3>>();
}

TEST_CASE("a user's type keeps the first of equal maxima") {
    on_device<float, L>("own type", [](trial& t) {
        t.kind = content::small;
        const auto keys = make<float, L>(t, t.shape);
        const auto payloads = make<float, L>(t, t.shape);
        expect(t, px::map(payload_of{}, px::max_pool(px::map(make_record{}, keys.view, payloads.view), t.window)),
               reference::max_pool_grad_grad(keys.values, payloads.values, t.window.plan));
    });
}
