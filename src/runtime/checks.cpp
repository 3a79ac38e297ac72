#include "checks.hpp"

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {
namespace {

detail::listed_numbers listed(const list& values) { return {values.size(), values.data()}; }

} // namespace

const char* name_of(dtype type) {
    constexpr const char* names[]{"bool",  "int8",   "uint8",   "int16",    "uint16",  "int32",  "uint32",
                                  "int64", "uint64", "float16", "bfloat16", "float32", "float64"};
    return names[static_cast<std::size_t>(type)];
}

dtype holder_of(dtype type, std::initializer_list<dtype> choices) {
    const auto is_signed = [](dtype whole) { return static_cast<int>(whole) % 2 == 1; };
    for (const dtype choice : choices) {
        const bool is_wider = size_of(choice) > size_of(type) || type == dtype::boolean;
        if (choice == type || (is_wider && is_floating(choice) == is_floating(type) &&
                               (is_floating(type) || is_signed(choice) || !is_signed(type))))
            return choice;
    }
    return *(choices.end() - 1);
}

axes::axes(const char* op, layout given, std::size_t all)
    : arrangement(given), spatial_rank(all - (given == layout::plain ? 0 : 2)) {
    const std::size_t least = given == layout::plain ? 1 : 2;
    if (all < least || spatial_rank > most_spatial_axes)
        fail(op, "the array has ", all, " axes but its layout takes ", least, " to ",
             most_spatial_axes + 2 * (least - 1));
}

std::size_t axes::place_of(std::size_t axis) const {
    if (arrangement == layout::plain) return first_spatial() + axis;
    if (axis == 0) return 0;
    if (arrangement == layout::channels_last) return axis + 1 == rank() ? 1 : first_spatial() + axis - 1;
    return axis == 1 ? 1 : first_spatial() + axis - 2;
}

numbers axes::placed(const char* op, const char* name, const list& values, index_t otherwise) const {
    if (values.size() != rank())
        fail(op, name, " ", listed(values), " must have a number for each of the ", rank(), " axes");
    numbers all = detail::filled<widest::rank>(otherwise);
    for (std::size_t axis = 0; axis < rank(); ++axis) all[place_of(axis)] = values[axis];
    return all;
}

list axes::named(const numbers& values) const {
    list all(rank());
    for (std::size_t axis = 0; axis < rank(); ++axis) all[axis] = values[place_of(axis)];
    return all;
}

poolx::shape<most_spatial_axes> axes::spatial(const char* op, const list& values, index_t otherwise) const {
    if (values.size() > 1 && values.size() != spatial_rank)
        fail(op, "a list has ", values.size(), " values but must have 1, or one for each of the ", spatial_rank,
             " spatial axes");
    auto all = detail::filled<most_spatial_axes>(otherwise);
    for (std::size_t s = 0; s < spatial_rank && !values.empty(); ++s)
        all[most_spatial_axes - spatial_rank + s] = values[s % values.size()];
    return all;
}

void axes::require_channels(const char* op) const {
    if (arrangement == layout::plain) fail(op, "it needs a layout with a channel axis");
}

void require_floating(const char* op, const expression& x) {
    if (!is_floating(x.type()))
        fail(op, "it needs a floating-point value type, not ", name_of(x.type()), "; convert with cast");
}

void require_number(const char* op, const expression& x) {
    if (x.type() == dtype::boolean) fail(op, "the value type must not be bool; convert with cast");
}

void require_same_type(const char* op, const expression& a, const expression& b) {
    if (a.type() != b.type())
        fail(op, "the value types ", name_of(a.type()), " and ", name_of(b.type()),
             " differ, and nothing is promoted; convert one with cast");
}

void require_same_device(const char* op, int a, int b) {
    const auto name = [](int device) { return device == the_cpu ? "the CPU" : "GPU " + std::to_string(device); };
    if (a != b) fail(op, "one array is on ", name(a), " and another on ", name(b), "; copy one to the other's device");
}

void require_window_axes(const char* op, const expression& x) {
    if (x.device() != the_cpu && x.spatial_rank() > most_spatial_axes_on_gpu)
        fail(op, "on a GPU it takes at most ", most_spatial_axes_on_gpu, " spatial axes, not ", x.spatial_rank(),
             "; give a layout with a batch and channels");
}

void require_shape(const char* op, const char* name, const expression& x, const axes& named, const numbers& expected) {
    if (axes(x).rank() == named.rank() && axes(x) != named) fail(op, "the layouts differ; convert one with to_layout");
    if (axes(x) != named || internals::extents(x) != expected)
        fail(op, name, " has the shape ", listed(x.shape()), " but must have ", listed(named.named(expected)));
}

numbers checked_shape(const char* op, const list& shape, const axes& named) {
    const numbers extents = named.placed(op, "the shape", shape, 1);
    for (const index_t extent : shape) {
        if (extent < 0) fail(op, "the shape ", listed(shape), " has a negative extent");
    }
    detail::check_shape(op, extents, 1);
    return extents;
}

numbers strides_of(const char* op, const array& x, const axes& named) {
    static_cast<void>(checked_shape(op, x.shape, named));
    if (!x.strides.empty()) return named.placed(op, "the strides", x.strides, 0);
    numbers strides;
    index_t stride = 1;
    for (std::size_t axis = x.shape.size(); axis-- > 0; stride *= x.shape[axis]) strides[named.place_of(axis)] = stride;
    return strides;
}

void check_destination(const char* op, const char* name, const array& destination, const expression& e) {
    require_same_device(op, e.device(), destination.device);
    if (destination.type != e.type())
        fail(op, name, " holds ", name_of(destination.type), " but must hold ", name_of(e.type()));
    if (destination.shape != e.shape())
        fail(op, name, " has the shape ", listed(destination.shape), " but must have ", listed(e.shape()));
}

std::uint64_t element_bits(const char* op, const scalar& value, dtype type) {
    return with_any_type(type, [&]<class T>(T /*type*/) {
        const auto convert = [&]<class Scalar>(Scalar number) -> std::uint64_t {
            if constexpr (std::integral<T> && std::floating_point<Scalar>) {
                fail(op, "a floating scalar with an integer tensor would be truncated; convert the tensor with cast");
            } else {
                return std::bit_cast<detail::host::sized_integer<sizeof(T), false>>(
                    detail::scalar_as_element<T>(op, number));
            }
        };
        return std::visit(convert, value);
    });
}

geometry geometry_of(const char* op, const numbers& input, const expression& model, const window& w, takes kinds) {
    const axes named(model);
    require_window_axes(op, model);
    if (!w.bins.empty() && kinds != takes::bins && kinds != takes::all) fail(op, "it has no adaptive form");
    if (!w.mask.empty() && (kinds < takes::footprints || !w.bins.empty())) fail(op, "it takes no footprint");
    if (w.padding != valid && !(w.before.empty() && w.after.empty()))
        fail(op, "the padding is both automatic and listed");
    const auto size = named.spatial(op, w.bins.empty() ? w.size : w.bins, 0);
    const auto stride = w.stride.empty() ? size : named.spatial(op, w.stride, 1);
    const auto dilation = named.spatial(op, w.dilation, 1);
    const auto before = named.spatial(op, w.before, 0);
    const auto after = named.spatial(op, w.after, 0);
    geometry windows;
    for (std::size_t axis = 0; axis < widest::rank; ++axis) {
        detail::axis_geometry& g = windows.axes[axis] = detail::axis_geometry::untouched(input[axis]);
        if (axis < named.first_spatial()) continue;
        const std::size_t s = axis - widest::first_spatial_axis;
        const detail::axis_name name{axis - named.first_spatial(), named.spatial_rank};
        if (!w.bins.empty()) {
            detail::resolve_bins(op, name, g, size[s]);
            continue;
        }
        g = {g.input, 0, size[s], stride[s], dilation[s], before[s], after[s]};
        detail::resolve_axis(op, name, g, w.padding, w.ceil_mode);
    }
    detail::check_shape(op, windows.sizes(), 1);
    detail::check_shape(op, windows.output(), 1);
    return windows;
}

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
