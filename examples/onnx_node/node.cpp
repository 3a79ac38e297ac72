// ONNX's operators as run-time expressions. No type or rank is spelled here, and no kernel is compiled.
#include "node.hpp"

#include <functional>
#include <numeric>

namespace onnx {
namespace {

namespace px = poolx;
using px::index_t;

[[noreturn]] void refuse(const node& n, const std::string& what) {
    throw std::invalid_argument(n.op + ": " + what + " is not supported");
}

template <class T>
T attribute(const node& n, const std::string& name, const T& otherwise) {
    const auto found = n.attributes.find(name);
    return found == n.attributes.end() ? otherwise : std::get<T>(found->second);
}

rt::list numbers(const node& n, const std::string& name, const rt::list& otherwise = {}) {
    return attribute(n, name, otherwise);
}
index_t number(const node& n, const std::string& name, index_t otherwise = 0) {
    return numbers(n, name, {otherwise}).at(0);
}
std::string text(const node& n, const std::string& name, const std::string& otherwise) {
    return attribute(n, name, otherwise);
}

index_t product(auto first, auto last) { return std::accumulate(first, last, index_t{1}, std::multiplies{}); }

std::size_t axis_among(const node& n, index_t axis, const rt::list& shape) {
    if (axis < -std::ssize(shape) || axis >= std::ssize(shape)) refuse(n, "the axis " + std::to_string(axis));
    return static_cast<std::size_t>(axis < 0 ? axis + std::ssize(shape) : axis);
}

rt::window window_of(const node& n) {
    const rt::list pads = numbers(n, "pads");
    const auto middle = pads.begin() + std::ssize(pads) / 2;
    const std::string padding = text(n, "auto_pad", "NOTSET");
    return {.size = numbers(n, "kernel_shape"),
            .stride = numbers(n, "strides", {1}),
            .dilation = numbers(n, "dilations"),
            .padding = padding == "SAME_UPPER"   ? px::same
                       : padding == "SAME_LOWER" ? px::same_lower
                                                 : px::valid,
            .before{pads.begin(), middle},
            .after{middle, pads.end()},
            .ceil_mode = number(n, "ceil_mode") != 0};
}

/// Unlike PyTorch, ONNX counts the cells that `ceil_mode` adds as padding.
rt::expression averages(const node& n, const rt::expression& x) {
    rt::window w = window_of(n);
    const rt::expression means = rt::avg_pool(x, w);
    if (number(n, "count_include_pad") == 0) return means;
    if (w.ceil_mode && w.padding == px::valid) {
        const std::size_t axes = x.spatial_rank();
        w = {.size = w.size, .stride = w.stride, .dilation = w.dilation, .before = w.before};
        w.size.resize(axes, w.size.at(0));
        w.stride.resize(axes, w.stride.at(0));
        w.dilation.resize(axes, 1);
        w.before.resize(axes, 0);
        for (std::size_t i = 0; i < axes; ++i) {
            const index_t reach = (means.shape()[i + 2] - 1) * w.stride[i] + (w.size[i] - 1) * w.dilation[i] + 1;
            w.after.push_back(std::max<index_t>(reach - w.before[i] - x.shape()[i + 2], 0));
        }
    }
    return rt::avg_pool(x, w, {.count_padding = true});
}

/// ONNX counts positions over the whole tensor, and each plane's by columns if `storage_order` says so.
rt::expression indices_of_maxima(const node& n, const rt::expression& x) {
    const rt::list shape = x.shape();
    const index_t plane = product(shape.begin() + 2, shape.end());
    rt::expression index = rt::argmax_pool(x, window_of(n));
    if (number(n, "storage_order") != 0) {
        rt::expression by_columns = index * 0;
        for (std::size_t axis = shape.size(); axis-- > 2;) {
            const rt::expression outer = index / shape[axis];
            by_columns = by_columns * shape[axis] + (index - outer * shape[axis]);
            index = outer;
        }
        index = by_columns;
    }
    const auto planes = std::make_shared<rt::list>(shape[0] * shape[1]);
    std::iota(planes->begin(), planes->end(), 0);
    rt::array numbered{planes->data(), rt::dtype::int64, {shape[0], shape[1]}};
    numbered.shape.resize(shape.size(), 1);
    return index + rt::broadcast(rt::input(numbered, x.layout(), planes) * plane, index.shape());
}

/// Any axis is the channels of a tensor with three.
output concatenated(const node& n) {
    rt::list shape = n.inputs.at(0).shape;
    const std::size_t axis = axis_among(n, number(n, "axis"), shape);
    const auto place = shape.begin() + static_cast<std::ptrdiff_t>(axis);
    std::vector<rt::expression> parts;
    for (const rt::array& x : n.inputs) {
        *place = x.shape.at(axis);
        if (x.shape != shape) throw std::invalid_argument("Concat: the inputs' other axes differ");
        parts.push_back(
            rt::input({x.data, x.type, {product(shape.begin(), place), *place, product(place + 1, shape.end())}},
                      rt::layout::channels_first));
    }
    const rt::expression all = rt::concat_channels(parts);
    *place = all.shape()[1];
    return {all, shape};
}

px::interpolation interpolation_of(const node& n, const std::string& placing) {
    const std::string mode = text(n, "mode", "nearest");
    const std::string rounding = text(n, "nearest_mode", "round_prefer_floor");
    if (number(n, "antialias") != 0) refuse(n, "antialias");
    if (text(n, "keep_aspect_ratio_policy", "stretch") != "stretch") refuse(n, "keep_aspect_ratio_policy");
    if (mode == "linear" && (placing == "half_pixel" || placing == "align_corners")) return px::interpolation::linear;
    if (mode == "nearest" && placing == "asymmetric" && rounding == "floor") return px::interpolation::nearest;
    if (mode == "nearest" && placing == "half_pixel" && rounding.starts_with("round"))
        return px::interpolation::nearest_exact;
    refuse(n, (mode == "nearest" ? rounding : mode) + " with " + placing);
}

rt::expression resized(const node& n) {
    const rt::array& x = n.inputs.at(0);
    const std::string placing = text(n, "coordinate_transformation_mode", "half_pixel");
    const px::resize_options options{.method = interpolation_of(n, placing),
                                     .align_corners = placing == "align_corners"};

    rt::list all(x.shape.size());
    std::iota(all.begin(), all.end(), 0);
    const rt::list axes = numbers(n, "axes", all);
    std::vector<double> given(axes.size());
    const bool has_sizes = n.inputs.size() > 3;
    rt::assign({given.data(), rt::dtype::float64, {std::ssize(given)}},
               rt::cast(rt::input(n.inputs.at(has_sizes ? 3 : 2), rt::layout::plain), rt::dtype::float64));

    // A position between two cells goes to the earlier one if the step is a hair shorter.
    const bool prefers_floor =
        options.method == px::interpolation::nearest_exact && text(n, "nearest_mode", "") != "round_prefer_ceil";
    rt::list extents = x.shape;
    std::vector<double> steps(extents.size(), 1);
    for (std::size_t i = 0; i < axes.size(); ++i) {
        const std::size_t axis = axis_among(n, axes[i], x.shape);
        const auto cells = static_cast<double>(x.shape[axis]);
        const double wanted = has_sizes ? given[i] : given[i] * cells;
        if (!(wanted >= 1 && wanted < 0x1p40)) refuse(n, "an extent of " + std::to_string(wanted));
        extents[axis] = static_cast<index_t>(wanted);
        // A step of 0 asks for the exact positions.
        steps[axis] = options.align_corners ? 0 : cells / wanted * (prefers_floor ? 1 - 0x1p-48 : 1);
    }
    return rt::resize(rt::input(x, rt::layout::plain), extents, options, {.steps = steps});
}

} // namespace

std::vector<output> outputs_of(const node& n) {
    if (n.op == "Concat") return {concatenated(n)};
    if (n.op == "Resize") return {{resized(n)}};

    const rt::expression x = rt::input(n.inputs.at(0), rt::layout::channels_first);
    const auto p = static_cast<double>(number(n, "p", 2));
    const rt::window whole{.size{n.inputs[0].shape.begin() + 2, n.inputs[0].shape.end()}};
    const px::depth_order order = text(n, "mode", "DCR") == "DCR" ? px::depth_order::dcr : px::depth_order::crd;
    if (n.op == "MaxPool") return {{rt::max_pool(x, window_of(n))}, {indices_of_maxima(n, x)}};
    if (n.op == "AveragePool") return {{averages(n, x)}};
    if (n.op == "LpPool") return {{rt::lp_pool(x, window_of(n), p)}};
    if (n.op == "GlobalMaxPool") return {{rt::max_pool(x, whole)}};
    if (n.op == "GlobalAveragePool") return {{rt::avg_pool(x, whole)}};
    if (n.op == "GlobalLpPool") return {{rt::lp_pool(x, whole, p)}};
    if (n.op == "SpaceToDepth") return {{rt::space_to_depth(x, numbers(n, "blocksize"), order)}};
    if (n.op == "DepthToSpace") return {{rt::depth_to_space(x, numbers(n, "blocksize"), order)}};
    refuse(n, "the operator");
}

} // namespace onnx
