// Seeded random cases, checked against the reference. A failure prints the whole case.
//
//   POOLX_TEST_SEED=n     other cases
//   POOLX_TEST_EFFORT=n   n times as many, with large ones for every op; 0 keeps to one medium case, and no pairs
//   POOLX_TEST_TRIAL=n    only the case with that number
#pragma once

#include "buffer.hpp"
#include "reference.hpp"
#include "sliding.hpp"

#include <poolx/poolx.hpp>

#include <catch2/catch_test_macros.hpp>

namespace test {

/// What the inputs hold. Floating-point values lie within [-8, 8], unless they are not finite.
enum class content : std::uint8_t {
    /// Small integers: ties are common and sums are exact.
    small,
    /// Also NaN and infinities; for integers, the type's limits.
    special,
    /// Every bit is used, so that the order of a sum shows.
    noise
};

enum class sizes : std::uint8_t {
    modest,
    /// Also cases of a few MiB, which span many tiles and are run on 1, 2, 3 and 7 threads.
    also_large,
    /// Every two kinds of window on the last two axes. Axes share passes, and chance seldom brings a given two
    /// together.
    every_pair,
    /// Short square windows on long rows or many channels, which slide.
    small_squares,
    /// Windows of up to 90 taps along an axis, at small strides.
    long_overlaps
};

template <class T, class L>
struct input {
    buffer memory;
    px::tensor_view<T, L> view;
    reference::array<wide<T>> values;
};

class trial {
public:
    trial(const std::string& op, const element_type& type, layout arrangement, int number, index_t elements,
          int style_number);

    /// N, C, spatial...
    extents shape;
    /// Fits `shape`.
    sliding window;
    content kind = content::small;
    /// Every buffer is dense and starts on a page.
    bool is_packed = false;

    index_t between(index_t low, index_t high);
    bool one_in(index_t n) { return between(1, n) == 1; }
    index_t one_of(const extents& choices);

    /// Another window, for the next link of a chain.
    sliding window_on(const extents& input_shape);
    /// Replaces the shape and the window with those of one case of `sizes::every_pair`; false after the last.
    bool take_pair(std::size_t number);
    void take_small_square();
    void take_long_overlap();
    /// Adds to what a failure prints.
    void note(const std::string& what, const extents& values);
    const std::string& description() const { return description_; }

    template <class T, class L>
    input<T, L> make(const extents& size) {
        return make<T, L>(random_values<wide<T>>(type_of<T>(), size));
    }

    template <class T, class L>
    input<T, L> make(const reference::array<wide<T>>& values) {
        buffer memory = allocate(type_of<T>(), layout_of<L>(), values.shape, "input");
        memory.store(values);
        return {memory, memory.view<T, L>(), memory.load<wide<T>>()};
    }

    /// At random strides, which for an "input" may be zero.
    buffer allocate(const element_type& type, layout arrangement, const extents& size, const std::string& role);

    /// Assigns e and compares. With a `magnitude`, a bound on the summed absolute values, a
    /// floating-point result may differ by rounding; without, it is the reference's, rounded once.
    template <class E, class Wide>
    void expect(const E& e, const reference::array<Wide>& expected, double magnitude = 0) {
        using T = typename E::value_type;
        using L = typename E::layout_type;
        static_assert(std::is_same_v<Wide, wide<T>>);
        buffer result = allocate(type_of<T>(), layout_of<L>(), expected.shape, "output");
        run({&result}, [&](const px::cpu& executor) { px::assign(result.view<T, L>(), e, executor); });
        compare(result, expected, magnitude);
        if (e.size() == 0) return;

        // Small cases are one tile, so make a random box again as a tile. That needs no new kernels, unlike a slice.
        px::box<L::rank> part;
        for (std::size_t axis = 0; axis < L::rank; ++axis) {
            part.origin[axis] = between(0, e.shape()[axis] - 1);
            part.extents[axis] = between(1, e.shape()[axis] - part.origin[axis]);
        }
        px::tensor<T, L> tile(part.extents);
        px::detail::evaluate_box("tile", tile.view(), e, part.origin, {.threads = 1});
        paste(tile, result.view<T, L>(), part.origin);
        compare(result, expected, magnitude);
    }

    /// Calls `evaluate`, for larger cases with several thread counts, which must give the same bits.
    void run(const std::vector<buffer*>& results, const std::function<void(const px::cpu&)>& evaluate);

    template <class Wide>
    void compare(const buffer& result, const reference::array<Wide>& expected, double magnitude = 0) const;

    /// The `magnitude` of a sum of so many inputs: 0 where the sum is exact.
    double sum_of(index_t terms) const { return kind == content::noise ? 8 * static_cast<double>(terms) : 0; }

private:
    template <class T, class L>
    void paste(const px::tensor<T, L>& tile, const px::tensor_view<T, L>& whole, const px::shape<L::rank>& origin) {
        description_ += "\nagain, the tile at " + origin.text() + " with extents " + tile.shape().text();
        const auto target = px::view<L>(&whole[origin], tile.shape(), whole.strides());
        px::shape<L::rank> position;
        do {
            target[position] = tile[position];
        } while (px::detail::advance(position, tile.shape()));
    }

    template <class Wide>
    reference::array<Wide> random_values(const element_type& type, const extents& size);
    std::uint64_t random_bits();
    extents random_shape();
    reference::window random_window(const extents& input_shape);
    std::optional<sliding> try_window(const extents& input_shape);
    void describe(const sliding& w);
    bool try_replacing();

    std::uint64_t state_ = 0;
    layout layout_;
    int number_;
    int style_number_;
    index_t elements_;
    std::string description_;
};

/// The values as T holds them.
template <class T>
reference::array<wide<T>> rounded(const reference::array<wide<T>>& values) {
    return reference::map([](wide<T> value) { return static_cast<wide<T>>(static_cast<T>(value)); }, values);
}

void run_trials(const std::string& op, const element_type& type, layout arrangement, sizes reach,
                const std::function<void(trial&)>& body);

template <class T, class L>
void for_trials(const std::string& op, sizes reach, const std::function<void(trial&)>& body) {
    run_trials(op, type_of<T>(), layout_of<L>(), reach, body);
}

} // namespace test
