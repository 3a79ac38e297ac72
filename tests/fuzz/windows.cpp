// libFuzzer: any shape, strides and window give either a px::error or the reference's result.
#include "support/reference.hpp"
#include "support/sliding.hpp"

#include <poolx/poolx.hpp>

#include <fuzzer/FuzzedDataProvider.h>

#include <cstdio>

namespace px = poolx;
using px::index_t;
using reference::extents;

namespace {

void require(bool condition, const char* what) {
    if (condition) return;
    std::fprintf(stderr, "wrong: %s\n", what);
    std::abort();
}

/// Mostly small, now and then negative or near a power of two up to the largest.
index_t number(FuzzedDataProvider& data, index_t small, bool& extreme) {
    const int choice = data.ConsumeIntegral<std::uint8_t>();
    if (choice < 240) return choice % (small + 1);
    if (choice < 244) return 239 - choice;
    extreme = true;
    const std::uint64_t power = std::uint64_t{1} << data.ConsumeIntegralInRange(20, 63);
    return static_cast<index_t>(power + data.ConsumeIntegralInRange<std::uint64_t>(0, 2) - 1);
}

/// A strided view of exactly the memory that it spans, so that AddressSanitizer sees any overrun.
template <class T, class L>
struct strided {
    std::vector<T> cells;
    px::tensor_view<T, L> view;

    strided(FuzzedDataProvider& data, const px::shape<4>& shape) {
        px::shape<4> strides = px::tensor<char, L>(shape).strides();
        if (data.ConsumeBool()) {
            for (std::size_t axis = 0; axis < 4; ++axis)
                strides[axis] = strides[axis] * data.ConsumeIntegralInRange(-2, 2) + data.ConsumeIntegralInRange(0, 3);
        }
        index_t below = 0;
        index_t span = 1;
        for (std::size_t axis = 0; axis < 4; ++axis) {
            const index_t reach = std::abs(strides[axis]) * std::max<index_t>(shape[axis] - 1, 0);
            span += reach;
            below += strides[axis] < 0 ? reach : 0;
        }
        cells.resize(static_cast<std::size_t>(span));
        for (std::size_t i = 0; i < cells.size(); ++i)
            cells[i] = static_cast<T>(static_cast<int>(i * 2654435761U % 251 % 17) - 8);
        view = px::view<L>(cells.data() + below, shape, strides);
    }
};

/// In the reference's axis order.
template <class View>
reference::array<double> read(const View& x) {
    const auto first = px::to_layout<px::nchw>(x);
    const auto shape = first.shape();
    reference::array<double> result(extents(shape.begin(), shape.end()));
    extents p(4);
    for (index_t i = 0; i < result.size(); ++i, reference::next(p, result.shape))
        result[i] = static_cast<double>(first(p[0], p[1], p[2], p[3]));
    return result;
}

template <class E>
void compare(FuzzedDataProvider& data, const E& e, const reference::array<double>& expected, const char* op) {
    const strided<typename E::value_type, typename E::layout_type> result(data, e.shape());
    try {
        px::assign(result.view, e, {.threads = 1});
    } catch (const px::error& refusal) {
        return require(std::string_view(refusal.what()).find("overlaps itself") != std::string_view::npos,
                       refusal.what());
    }
    const auto got = read(result.view);
    require(got.shape == expected.shape, op);
    for (index_t i = 0; i < got.size(); ++i) require(std::abs(got[i] - expected[i]) <= 1e-3, op);
}

/// The reference walks every tap, so a window with extreme numbers is compared with the element-wise path.
template <class X>
void check_extreme(FuzzedDataProvider& data, const X& x, const px::window<2>& w) {
    const auto maxima = px::max_pool(x, w);
    if (maxima.shape()[1] > 99 || maxima.shape()[2] > 99 || maxima.shape()[3] > 99) return;
    compare(data, maxima, read(maxima), "max_pool");
    const auto means = px::avg_pool(x, w, {.count_padding = data.ConsumeBool()});
    compare(data, means, read(means), "avg_pool");
}

template <class L>
void check(FuzzedDataProvider& data) {
    const extents size{data.ConsumeIntegralInRange(0, 2), data.ConsumeIntegralInRange(1, 18),
                       data.ConsumeIntegralInRange(0, 9), data.ConsumeIntegralInRange(0, 36)};
    const bool last = std::is_same_v<L, px::nhwc>;
    const strided<float, L> x(data, last ? px::shape<4>{size[0], size[2], size[3], size[1]}
                                         : px::shape<4>{size[0], size[1], size[2], size[3]});

    bool extreme = false;
    test::sliding w{{{}, static_cast<reference::padding>(data.ConsumeIntegralInRange(0, 2)), data.ConsumeBool()}};
    for (int axis = 0; axis < 2; ++axis) {
        w.spec.axes.push_back({number(data, 12, extreme), number(data, 6, extreme), number(data, 4, extreme)});
        if (w.spec.mode != reference::padding::listed) continue;
        w.spec.axes.back().before = number(data, 9, extreme);
        w.spec.axes.back().after = number(data, 9, extreme);
    }
    bool refused = false;
    try {
        (void)px::max_pool(x.view, w);
    } catch (const px::error&) {
        refused = true;
    }
    if (extreme) return refused ? void() : check_extreme(data, x.view, w);
    const auto plan = reference::place(w.spec, size);
    require(refused == !plan, "the window is an error for only one of the library and the reference");
    if (refused) return;

    const auto values = read(x.view);
    const strided<float, L> dy(data, px::max_pool(x.view, w).shape());
    const bool count_padding = data.ConsumeBool();
    switch (data.ConsumeIntegralInRange(0, 3)) {
    case 0:
        return compare(data, px::max_pool(x.view, w), reference::max_pool(values, *plan), "max_pool");
    case 1:
        return compare(data, px::avg_pool(x.view, w, {count_padding}),
                       reference::avg_pool(values, *plan, count_padding), "avg_pool");
    case 2:
        return compare(data, px::max_pool_grad(x.view, dy.view, w),
                       reference::max_pool_grad(values, read(dy.view), *plan), "max_pool_grad");
    default:
        return compare(data, px::avg_pool_grad(x.view.shape(), dy.view, w, {count_padding}),
                       reference::avg_pool_grad(read(dy.view), *plan, count_padding), "avg_pool_grad");
    }
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
    FuzzedDataProvider data(bytes, size);
    data.ConsumeBool() ? check<px::nhwc>(data) : check<px::nchw>(data);
    return 0;
}
