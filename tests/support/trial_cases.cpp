// Draws the shapes, windows, strides and values of a trial.
#include "trial.hpp"

#include <numeric>

namespace test {
namespace {

enum class style : std::uint8_t { usual, irregular, long_window, whole_axis, far_padding };

style style_of(int number) {
    constexpr style cycle[] = {style::usual,      style::irregular, style::long_window, style::usual,
                               style::whole_axis, style::irregular, style::usual,       style::far_padding};
    return cycle[number % 8];
}

/// How many elements the reference reads.
double work(const sliding& w, const extents& shape) {
    auto total = static_cast<double>(shape[0] * shape[1]);
    for (const auto& windows : w.plan.axes) {
        double taps = 0;
        for (const auto& placed : windows) taps += static_cast<double>(placed.taps.size());
        total *= taps;
    }
    return total;
}

} // namespace

trial::trial(const std::string& op, const element_type& type, layout arrangement, int number, index_t elements,
             int style_number)
    : layout_(arrangement), number_(number), style_number_(style_number), elements_(elements) {
    const char* seed = std::getenv("POOLX_TEST_SEED");
    description_ = op + ", " + type.name + ", " + arrangement.name() + ", trial " + std::to_string(number) + ", seed " +
                   (seed != nullptr ? seed : "0");
    for (const char letter : description_) state_ = random_bits() + static_cast<std::uint64_t>(letter);

    kind = static_cast<content>(between(0, 2));
    if (elements > 0 && !one_in(4)) kind = content::noise;
    description_ += std::array{", small values", ", special values", ", noise"}[static_cast<std::size_t>(kind)];
    std::optional<sliding> found;
    while (!found) {
        shape = random_shape();
        found = try_window(shape);
    }
    window = *found;
    note("shape", layout_.arrange(shape));
    describe(window);
}

std::uint64_t trial::random_bits() {
    // The standard distributions differ between libraries, and a case must be the same everywhere.
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    const std::uint64_t mixed = (state_ ^ (state_ >> 32)) * 0xd6e8feb86659fd93U;
    return mixed ^ (mixed >> 32);
}

index_t trial::between(index_t low, index_t high) {
    return low + static_cast<index_t>(random_bits() % static_cast<std::uint64_t>(high - low + 1));
}

index_t trial::one_of(const extents& choices) { return choices[random_bits() % choices.size()]; }

extents trial::random_shape() {
    const bool plain = layout_.kind == layout::family::plain;
    for (;;) {
        extents result{1, 1};
        if (!plain) {
            result[0] = one_of({1, 1, 2, 3});
            result[1] =
                one_in(2) ? one_of({1, 3, 8, 16, 64}) : one_of({2, 4, 5, 7, 9, 15, 17, 31, 32, 33, 65, 130, 300});
        }
        for (std::size_t axis = 0; axis < layout_.spatial_rank; ++axis) {
            const bool last = axis + 1 == layout_.spatial_rank;
            const bool wide_axis = last ? !one_in(3) : one_in(6);
            result.push_back(wide_axis ? one_of({8, 16, 32, 48, 64, 128, 256}) + between(-1, 2) : between(1, 14));
        }
        if (elements_ == 0) {
            if (reference::product(result) > 12000) continue;
            if (number_ == 13) result[static_cast<std::size_t>(between(plain ? 2 : 0, std::ssize(result) - 1))] = 0;
            return result;
        }
        // Growing one axis alone gives long rows, deep stacks or big batches.
        const bool one_axis = one_in(3);
        index_t axis = -1;
        while (reference::product(result) < elements_) {
            if (axis < 0 || !one_axis)
                axis = plain || (layout_.spatial_rank > 0 && !one_in(4)) ? between(2, std::ssize(result) - 1)
                                                                         : between(0, 1);
            index_t& extent = result[static_cast<std::size_t>(axis)];
            extent += extent / 4 + 1;
        }
        if (reference::product(result) <= 2 * elements_) return result;
    }
}

reference::window trial::random_window(const extents& input_shape) {
    const style manner = style_of(style_number_);
    reference::window w;
    if (manner != style::whole_axis && manner != style::far_padding) {
        w.mode = static_cast<reference::padding>(one_of({0, 0, 0, 1, 1, 2}));
    }
    w.ceil_mode = one_in(4);
    const index_t usual_size = one_of({2, 2, 2, 3, 3, 3, 4, 5});
    const reference::window_axis usual{usual_size, one_of({1, 2, 2, usual_size})};
    const index_t usual_padding = one_in(2) ? 0 : (usual_size - 1) / 2;
    for (const index_t input_extent : reference::spatial(input_shape)) {
        const index_t extent = std::max<index_t>(input_extent, 1);
        reference::window_axis axis{between(1, 5), between(1, 4), one_of({1, 1, 2, 3})};
        if (manner == style::usual) {
            axis = {usual.size, usual.stride, 1, usual_padding, usual_padding};
            if (w.axes.empty() && layout_.spatial_rank > 2 && one_in(4)) axis = {};
        } else if (manner == style::whole_axis) {
            if (!one_in(5)) axis = {one_in(4) ? 1 : extent, one_in(2) ? 1 : extent};
        } else if (manner == style::far_padding && one_in(2)) {
            axis.size = between(extent, extent + 300);
            axis.dilation = one_of({1, 1, 1, 2, 7});
            axis.stride = between(1, axis.size / 2 + 1);
            axis.before = between(0, (axis.size - 1) * axis.dilation);
            axis.after = between(0, (axis.size - 1) * axis.dilation);
        } else {
            if (manner == style::long_window && extent > 5) {
                axis.size = between(6, std::min<index_t>(extent, one_in(4) ? 600 : 40));
                axis.stride = one_of({1, 1, 2, axis.size, between(1, axis.size + 2)});
                axis.dilation = one_of({1, 1, 1, 2});
            }
            if (one_in(2)) axis.before = between(0, axis.size - 1);
            if (one_in(2)) axis.after = between(0, axis.size - 1);
        }
        if (w.mode != reference::padding::listed) axis.before = axis.after = 0;
        w.axes.push_back(axis);
    }
    return w;
}

std::optional<sliding> trial::try_window(const extents& input_shape) {
    const double budget = std::max(150000.0, 10.0 * static_cast<double>(elements_));
    for (int attempt = 0; attempt < 4; ++attempt) {
        sliding w{random_window(input_shape)};
        double taps = 1;
        bool affordable = true;
        for (std::size_t axis = 0; axis < w.spec.axes.size(); ++axis) {
            const auto& along = w.spec.axes[axis];
            taps *= static_cast<double>(along.size);
            const index_t placed_taps = (input_shape[axis + 2] / along.stride + 1) * along.size;
            affordable = affordable && static_cast<double>(placed_taps) <= budget;
        }
        if (!affordable || taps > 1e9) continue;
        auto plan = reference::place(w.spec, input_shape);
        if (!plan) continue;
        w.plan = std::move(*plan);
        if (work(w, input_shape) <= budget) return w;
    }
    return std::nullopt;
}

sliding trial::window_on(const extents& input_shape) {
    std::optional<sliding> found;
    while (!found) {
        style_number_ = static_cast<int>(between(0, 7));
        found = try_window(input_shape);
    }
    describe(*found);
    return *found;
}

bool trial::take_pair(std::size_t number) {
    // Size, stride and dilation: those with kernels of their own, and those that leave gaps.
    const reference::window_axis kinds[] = {{1, 1}, {1, 2}, {2, 1}, {2, 2},    {2, 3},    {3, 1}, {3, 2},
                                            {3, 4}, {4, 4}, {5, 1}, {3, 1, 2}, {2, 2, 2}, {17, 1}};
    constexpr std::size_t count = std::size(kinds);
    const std::size_t pair = number / 2;
    if (pair >= count * count) return false;
    const bool fills_vectors = number % 2 == 1;
    const bool channels_last = layout_.kind == layout::family::channels_last;

    shape = {1, fills_vectors && channels_last ? one_of({16, 17, 40}) : between(1, 3)};
    window = {};
    window.spec.axes.assign(layout_.spatial_rank - 2, kinds[between(0, 7)]);
    window.spec.axes.push_back(kinds[pair / count]);
    window.spec.axes.push_back(kinds[pair % count]);
    for (auto& axis : window.spec.axes) {
        if (one_in(2)) axis.before = axis.after = axis.size / 2;
        shape.push_back((axis.size - 1) * axis.dilation + 1 + between(axis.stride, 8));
    }
    if (fills_vectors && !channels_last) shape.back() += between(16, 40);
    REQUIRE(try_replacing());
    return true;
}

void trial::take_small_square() {
    const bool channels_last = layout_.kind == layout::family::channels_last;
    do {
        const index_t size = channels_last && one_in(3) ? between(4, 7) : one_of({2, 2, 3, 3, 3, 5});
        const index_t stride = size > 3 && channels_last ? between(1, 4) : size == 5 ? 1 : between(1, 2);
        shape = {1, 1};
        if (layout_.kind != layout::family::plain)
            shape = {between(1, 2), channels_last ? one_of({17, 24, 27, 40, 70, 100, 200}) : between(1, 9)};
        window = {{{}, static_cast<reference::padding>(one_of({0, 0, 1, 2})), one_in(3)}};
        for (std::size_t left = layout_.spatial_rank; left > 0; --left) {
            reference::window_axis axis{left > 2 ? between(1, 3) : size, stride};
            if (window.spec.mode == reference::padding::listed)
                axis.before = between(0, axis.size / 2), axis.after = between(0, axis.size / 2);
            window.spec.axes.push_back(axis);
            const bool is_long = !channels_last && left < 3 && one_in(left == 1 ? 2 : 5);
            shape.push_back(left > 2  ? between(1, 4)
                            : is_long ? between(18, 140)
                                      : between(1, channels_last ? 10 : 18));
        }
    } while (reference::product(shape) > 20'000 || !try_replacing());
}

void trial::take_long_overlap() {
    index_t taps = 0;
    do {
        shape = {1, layout_.kind == layout::family::plain ? 1 : one_of({1, 2, 9, 17})};
        window = {{{}, static_cast<reference::padding>(one_of({0, 1, 1})), one_in(3)}};
        for (std::size_t axis = 0; axis < layout_.spatial_rank; ++axis) {
            const index_t size = one_of({between(1, 3), between(5, 8), between(9, 20), between(64, 90)});
            window.spec.axes.push_back({size, one_of({1, 1, 1, 2, 3})});
            shape.push_back(between(size - size / 4, 2 * size + 20));
        }
        taps = std::accumulate(window.spec.axes.begin(), window.spec.axes.end(), index_t{1},
                               [](index_t all, const auto& axis) { return all * axis.size; });
    } while (reference::product(shape) * taps > 4'000'000 || !try_replacing());
}

/// False if the window does not fit the shape.
bool trial::try_replacing() {
    auto plan = reference::place(window.spec, shape);
    if (!plan) return false;
    window.plan = std::move(*plan);
    note("replaced by shape", layout_.arrange(shape));
    describe(window);
    return true;
}

void trial::note(const std::string& what, const extents& values) {
    description_.append("\n").append(what).append(" ").append(text(values));
}

void trial::describe(const sliding& w) {
    const auto each = [&](index_t reference::window_axis::* member) {
        extents values;
        for (const auto& axis : w.spec.axes) values.push_back(axis.*member);
        return text(values);
    };
    using axis = reference::window_axis;
    const std::string padding[] = {"pad(" + each(&axis::before) + ", " + each(&axis::after) + ")", "same",
                                   "same_lower"};
    description_ += "\nwindow {.size = " + each(&axis::size) + ", .stride = " + each(&axis::stride) +
                    ", .dilation = " + each(&axis::dilation) +
                    ", .padding = " + padding[static_cast<int>(w.spec.mode)] +
                    (w.spec.ceil_mode ? ", .ceil_mode = true}" : "}");
}

buffer trial::allocate(const element_type& type, layout arrangement, const extents& size, const std::string& role) {
    extents axes(size.size());
    std::iota(axes.begin(), axes.end(), 0);
    axes = arrangement.arrange(axes);
    const index_t oddness = !is_packed && one_in(3) ? between(1, 3) : 0;
    // In some trials all buffers have their axes in one other order, as a framework's tensors do.
    const bool shares_order = !is_packed && number_ % 5 == 4;
    for (std::size_t i = 1; i < axes.size() && (oddness == 3 || shares_order); ++i) {
        const index_t other = oddness == 3 ? between(0, static_cast<index_t>(i))
                                           : (number_ / 5 * 7 + number_ / 10) % static_cast<index_t>(i + 1);
        std::swap(axes[i], axes[static_cast<std::size_t>(other)]);
    }
    extents strides(size.size());
    index_t stride = oddness >= 2 && one_in(3) ? between(2, 3) : 1;
    for (auto place = axes.rbegin(); place != axes.rend(); ++place) {
        const auto axis = static_cast<std::size_t>(*place);
        strides[axis] = oddness >= 2 && one_in(3) ? -stride : stride;
        if (oddness >= 2 && role == "input" && one_in(12)) strides[axis] = 0;
        stride = stride * std::max<index_t>(size[axis], 1) + (oddness >= 1 && one_in(2) ? between(1, 3) : 0);
    }
    const bool guard_the_end = !is_packed && !one_in(3);
    note(role + " " + type.name + " " + text(arrangement.arrange(size)) +
             (guard_the_end ? ", guard after" : ", guard before") +
             (oddness == 0 && !shares_order ? ", dense" : ", strides"),
         arrangement.arrange(strides));
    return {type, size, strides, guard_the_end};
}

template <>
reference::array<double> trial::random_values(const element_type& /*type*/, const extents& size) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    constexpr double odd[] = {std::numeric_limits<double>::quiet_NaN(), -infinity, infinity, -0.0};
    const index_t rarity = one_of({1, 2, 10, 100, 1000});
    const index_t only = between(-2, 1);
    // With no positive values, padding that acts as zero would win.
    const index_t highest = one_in(4) ? -1 : 8;
    reference::array<double> result(size);
    for (double& value : result.values) {
        value = kind == content::noise ? static_cast<double>(random_bits() >> 11) * 0x1p-49 - 8
                                       : static_cast<double>(between(-8, highest));
        if (kind == content::special && one_in(rarity)) value = odd[only < 0 ? between(0, 3) : only];
    }
    return result;
}

template <>
reference::array<integer> trial::random_values(const element_type& type, const extents& size) {
    const index_t only = between(-1, 1);
    const index_t rarity = one_of({1, 2, 10});
    reference::array<integer> result(size);
    for (integer& value : result.values) {
        value = std::min<integer>(between(type.lowest < 0 ? -4 : 0, 4), type.highest);
        if (type.highest == 1) value = one_in(4 * rarity) == (only == 0) ? 1 : 0;
        if (kind == content::noise) value = type.lowest + (random_bits() & (type.highest - type.lowest));
        if (kind == content::special && one_in(rarity)) {
            value = (only < 0 ? one_in(2) : only == 0) ? type.lowest : type.highest;
        }
    }
    return result;
}

} // namespace test
