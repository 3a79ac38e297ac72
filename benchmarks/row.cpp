#include "row.hpp"

#include <algorithm>
#include <fstream>
#include <functional>
#include <numeric>
#include <sstream>
#include <stdexcept>

namespace bench {
namespace {

extents parse_extents(std::string text) {
    std::replace(text.begin(), text.end(), 'x', ' ');
    std::istringstream numbers(text);
    extents result;
    for (index value = 0; numbers >> value;) result.push_back(value);
    return result;
}

void resolve_windows(row& r, const std::string& padding) {
    const std::size_t axes = r.spatial.size();
    r.before = r.after = extents(axes, 0);
    if (r.stride.empty()) {
        r.pooled = r.op.starts_with("adaptive") ? r.window : r.op.starts_with("global") ? extents(axes, 1) : r.spatial;
        return;
    }
    if (padding != "valid" && padding != "same") r.before = r.after = parse_extents(padding);
    if (r.window.size() != axes || r.stride.size() != axes || r.before.size() != axes)
        throw std::runtime_error(r.name + ": the window, stride and padding need one number for each axis");
    for (std::size_t a = 0; a < axes; ++a) {
        if (padding == "same") {
            const index all =
                std::max<index>(0, (r.spatial[a] - 1) / r.stride[a] * r.stride[a] + r.window[a] - r.spatial[a]);
            r.before[a] = all / 2;
            r.after[a] = all - all / 2;
        }
        r.pooled.push_back((r.spatial[a] + r.before[a] + r.after[a] - r.window[a]) / r.stride[a] + 1);
    }
}

} // namespace

index product(const extents& values) {
    return std::accumulate(values.begin(), values.end(), index{1}, std::multiplies{});
}

index row::element_size() const { return std::stoi(dtype.substr(dtype.find_first_of("123456789"))) / 8; }
index row::input_size() const { return batch * channels * product(spatial); }
index row::pooled_size() const { return op == "bias_grad" ? channels : batch * channels * product(pooled); }
bool row::overlaps() const { return !stride.empty() && !std::ranges::equal(window, stride, std::less_equal{}); }

std::vector<row> read_rows(const std::string& path) {
    std::ifstream file(path);
    std::string line;
    if (!std::getline(file, line)) throw std::runtime_error("cannot read " + path);
    std::vector<row> rows;
    while (std::getline(file, line)) {
        std::istringstream fields(line);
        row r;
        std::string layout;
        std::string spatial;
        std::string window;
        std::string stride;
        std::string padding;
        if (!(fields >> r.name >> r.op >> r.dtype >> layout >> r.batch >> r.channels >> spatial >> window >> stride >>
              padding))
            throw std::runtime_error("a row needs ten fields: " + line);
        r.channels_last = layout == "last";
        r.spatial = parse_extents(spatial);
        r.window = parse_extents(window);
        r.stride = parse_extents(stride);
        resolve_windows(r, padding);
        rows.push_back(r);
    }
    return rows;
}

} // namespace bench
