// Checks a sample of each result against the definitions, with none of the library's code.
#include "contest.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <stdexcept>

namespace bench {
namespace {

index flatten(const extents& position, const extents& shape) {
    index flat = 0;
    for (std::size_t a = 0; a < shape.size(); ++a) flat = flat * shape[a] + position[a];
    return flat;
}

extents unflatten(index flat, const extents& shape) {
    extents position(shape.size());
    for (std::size_t a = shape.size(); a-- > 0; flat /= shape[a]) position[a] = flat % shape[a];
    return position;
}

/// One batch item and channel of a row's tensors. Cells are spatial positions in row-major order.
struct channel_checker {
    const row& r;
    const operands& data;
    index item;
    index channel;

    double at(const buffer& tensor, index cell, index cells, index c, index channels) const {
        return element(r, tensor,
                       r.channels_last ? (item * cells + cell) * channels + c : (item * channels + c) * cells + cell);
    }
    double input(const buffer& tensor, index cell) const {
        return at(tensor, cell, product(r.spatial), channel, r.channels);
    }
    double output(const buffer& tensor, index cell) const {
        return at(tensor, cell, product(r.pooled), channel, r.channels);
    }

    double x(index cell) const {
        const double value = input(data.x, cell) + (data.bias.size() > 0 ? element(r, data.bias, channel) : 0);
        return r.op.starts_with("bias_relu") ? std::max(value, 0.0) : value;
    }

    extents window(index o) const {
        const extents position = unflatten(o, r.pooled);
        extents cells{0};
        for (std::size_t a = 0; a < position.size(); ++a) {
            const index size = r.spatial[a];
            const bool bins = r.stride.empty();
            const index first = bins ? position[a] * size / r.pooled[a] : position[a] * r.stride[a] - r.before[a];
            const index end = bins ? ((position[a] + 1) * size + r.pooled[a] - 1) / r.pooled[a] : first + r.window[a];
            extents longer;
            for (const index cell : cells) {
                for (index i = std::max<index>(first, 0); i < std::min(end, size); ++i)
                    longer.push_back(cell * size + i);
            }
            cells = longer;
        }
        return cells;
    }

    index winner(const extents& cells) const {
        return *std::ranges::max_element(cells, {}, [&](index cell) { return x(cell); });
    }

    double pooled(index o) const {
        const extents cells = window(o);
        if (r.op == "max_grad_grad") return input(data.v, winner(cells));
        if (r.op.find("max") != std::string::npos) return x(winner(cells));
        double sum = 0;
        std::map<double, int> counts;
        for (const index cell : cells) {
            sum += r.op == "l2" ? x(cell) * x(cell) : x(cell);
            if (r.op == "mode") ++counts[x(cell)];
        }
        if (r.op == "mode")
            return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
        if (r.op == "l2") return std::sqrt(sum);
        const double mean = sum / static_cast<double>(cells.size());
        return r.dtype[0] == 'u' ? std::nearbyint(mean) : mean;
    }

    void expect(double found, double expected, double scale = 1) const {
        if (std::abs(found - expected) <= (r.element_size() == 2 ? 8e-3 : 1e-5) * std::max(scale, std::abs(expected)))
            return;
        throw std::runtime_error(r.label() + ": found " + std::to_string(found) + " but expected " +
                                 std::to_string(expected));
    }

    void check_gradient() const {
        std::vector<double> dx(static_cast<std::size_t>(product(r.spatial)));
        for (index o = 0; o < product(r.pooled); ++o) {
            const extents cells = r.op == "max_train" ? extents{winner(window(o))} : window(o);
            for (const index cell : cells) dx.data()[cell] += output(data.dy, o) / static_cast<double>(cells.size());
        }
        for (index cell = 0; cell < product(r.spatial); ++cell) expect(input(data.dx, cell), dx.data()[cell]);
    }

    void check_channel_sum() const {
        double sum = 0;
        for (index n = 0; n < r.batch; ++n) {
            for (index cell = 0; cell < product(r.spatial); ++cell) sum += channel_checker{r, data, n, channel}.x(cell);
        }
        expect(element(r, data.y, channel), sum, std::sqrt(static_cast<double>(r.input_size())));
    }

    void check_space_to_depth(index cell) const {
        extents block = unflatten(cell, r.spatial);
        extents within = block;
        extents blocks = r.spatial;
        for (std::size_t a = 0; a < block.size(); ++a) {
            block[a] /= r.window[a];
            within[a] %= r.window[a];
            blocks[a] /= r.window[a];
        }
        const index deep = flatten(within, r.window) * r.channels + channel;
        expect(at(data.y, flatten(block, blocks), product(blocks), deep, r.channels * product(r.window)), x(cell));
    }

    void check_cell(index cell) const {
        if (r.op == "space_to_depth") return check_space_to_depth(cell);
        expect(output(data.y, cell), r.op == "bias_add" ? x(cell) : pooled(cell));
    }
};

} // namespace

void check_result(const row& r, const operands& data) {
    std::minstd_rand random(1);
    const auto below = [&](index end) { return std::uniform_int_distribution<index>(0, end - 1)(random); };
    const index cells = product(r.pooled);
    for (int sample = 0; sample < 8; ++sample) {
        const channel_checker checker{r, data, sample == 0 ? r.batch - 1 : below(r.batch),
                                      sample == 0 ? r.channels - 1 : below(r.channels)};
        if (data.dx.size() > 0) checker.check_gradient();
        if (r.op == "bias_grad") checker.check_channel_sum();
        if (r.op == "bias_grad" || r.op == "avg_grad") continue;
        checker.check_cell(0);
        checker.check_cell(cells - 1);
        for (index i = 0; i < std::min<index>(cells, 200); ++i) checker.check_cell(below(cells));
    }
}

} // namespace bench
