// The run-time interface, as the module poolx._core. The package's own modules make it pleasant.
#include <poolx/runtime/ops.hpp>
#include <poolx/version.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;
namespace px = poolx;
namespace rt = poolx::runtime;

using namespace nb::literals;

namespace {

/// Whole numbers come first, or they would be taken as floating ones.
using number = std::variant<std::int64_t, std::uint64_t, double>;
using operand = std::variant<rt::expression, std::int64_t, std::uint64_t, double>;
using readable = nb::ndarray<nb::ro>;

rt::scalar scalar_from(const number& value) {
    return std::visit([](auto held) { return rt::scalar(held); }, value);
}

rt::argument argument_from(const operand& value) {
    return std::visit([](const auto& held) { return rt::argument(held); }, value);
}

rt::dtype type_of(const nb::dlpack::dtype& given) {
    using enum nb::dlpack::dtype_code;
    constexpr std::pair<nb::dlpack::dtype_code, int> known[]{
        {Bool, 8}, {Int, 8},   {UInt, 8},   {Int, 16},    {UInt, 16},  {Int, 32},  {UInt, 32},
        {Int, 64}, {UInt, 64}, {Float, 16}, {Bfloat, 16}, {Float, 32}, {Float, 64}};
    for (const auto& type : known) {
        if (given.code == static_cast<std::uint8_t>(type.first) && given.bits == type.second && given.lanes == 1)
            return static_cast<rt::dtype>(&type - known);
    }
    throw nb::type_error("poolx takes arrays of bool, of integers and of floating-point numbers of up to 64 bits");
}

template <class Array>
int device_of(const Array& x) {
    const int type = x.device_type();
    if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value) return x.device_id();
    if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return rt::the_cpu;
    throw nb::type_error("poolx takes arrays on the CPU or on a CUDA device");
}

template <class Array>
rt::array elements_of(const Array& x) {
    return {const_cast<void*>(x.data()), type_of(x.dtype()), rt::list(x.shape_ptr(), x.shape_ptr() + x.ndim()),
            rt::list(x.stride_ptr(), x.stride_ptr() + x.ndim()), device_of(x)};
}

rt::array at_address(std::uintptr_t address, rt::dtype type, rt::list shape, rt::list strides, int device) {
    return {reinterpret_cast<void*>(address), type, std::move(shape), std::move(strides), device};
}

rt::executor on(int threads, std::uintptr_t stream) { return {{.threads = threads}, reinterpret_cast<void*>(stream)}; }

void bind_enums(nb::module_& m) {
    nb::enum_<rt::dtype> types(m, "DType");
    for (int type = 0; type <= static_cast<int>(rt::dtype::float64); ++type)
        types.value(rt::name_of(static_cast<rt::dtype>(type)), static_cast<rt::dtype>(type));
    // Each lists its names in the order of its values.
    const auto bind = [&]<class Enum>(Enum /*type*/, const char* name, std::initializer_list<const char*> values) {
        nb::enum_<Enum> bound(m, name);
        for (const char* const& value : values) bound.value(value, static_cast<Enum>(&value - values.begin()));
    };
    bind(rt::layout{}, "Layout", {"plain", "channels_last", "channels_first"});
    bind(px::valid, "Padding", {"valid", "same", "same_lower"});
    bind(px::rounding{}, "Rounding", {"nearest_even", "nearest_away", "toward_zero"});
    bind(px::ties{}, "Ties", {"smallest", "first"});
    bind(px::quantile_method{}, "QuantileMethod", {"nearest", "lower", "higher", "linear"});
    bind(px::interpolation{}, "Interpolation", {"nearest", "nearest_exact", "linear"});
    bind(px::border{}, "Border", {"edge", "reflect", "symmetric", "wrap"});
    bind(px::depth_order{}, "DepthOrder", {"dcr", "crd"});
    bind(rt::reduction{}, "Reduction", {"max", "mean", "sum"});
    bind(rt::unary{}, "Unary",
         {"negate", "relu", "abs", "round", "sqrt", "exp", "log", "tanh", "sigmoid", "silu", "logical_not"});
    bind(rt::binary{}, "Binary",
         {"add", "subtract", "multiply", "divide", "minimum", "maximum", "pow", "equal", "less", "less_equal",
          "logical_and", "logical_or"});
}

void bind_evaluation(nb::module_& m) {
    nb::class_<rt::expression>(m, "Expression")
        .def_prop_ro("dtype", &rt::expression::type)
        .def_prop_ro("layout", &rt::expression::layout)
        .def_prop_ro("is_on_gpu", [](const rt::expression& e) { return e.device() != rt::the_cpu; })
        .def_prop_ro("shape", &rt::expression::shape)
        .def_prop_ro("spatial_rank", &rt::expression::spatial_rank);
    // For PyTorch, whose export by DLPack takes longer than a small pool. The caller keeps the elements alive.
    nb::class_<rt::array>(m, "Memory").def(nb::new_(&at_address));
    m.def(
        "input",
        [](const readable& x, rt::layout arrangement) {
            return rt::input(elements_of(x), arrangement, std::make_shared<readable>(x));
        },
        "x"_a.noconvert(), "layout"_a, nb::sig("def input(x: object, layout: Layout) -> Expression"));
    m.def("borrow", [](const rt::array& x, rt::layout arrangement) { return rt::input(x, arrangement); });
    m.def(
        "assign",
        [](const nb::ndarray<>& y, const rt::expression& e, std::uintptr_t stream) {
            const rt::array destination = elements_of(y);
            const nb::gil_scoped_release meanwhile;
            rt::assign(destination, e, on(0, stream));
        },
        "y"_a.noconvert(), "e"_a, "stream"_a = 0,
        nb::sig("def assign(y: object, e: Expression, stream: int = 0) -> None"));
    const nb::call_guard<nb::gil_scoped_release> without_lock;
    m.def(
        "assign_memory",
        [](const rt::array& y, const rt::expression& e, int threads, std::uintptr_t stream) {
            rt::assign(y, e, on(threads, stream));
        },
        without_lock);
    m.def(
        "max_pool_with_winners",
        [](const rt::array& y, const rt::array& taps, const rt::expression& x, const rt::window& w, int threads,
           std::uintptr_t stream) { rt::max_pool_with_winners(y, taps, x, w, on(threads, stream)); },
        without_lock);
    m.def("explain", [](const rt::expression& e) { return rt::explain(e); });
    m.def("variable", rt::variable);
    m.def("grad", rt::grad);
    m.def("slice", [](const rt::expression& e, rt::list origin, rt::list extents) {
        return rt::slice(e, {std::move(origin), std::move(extents)});
    });
    m.def("placed", rt::placed);
    m.def("placeholder", rt::placeholder);
    m.def("input_region", [](const rt::expression& e, rt::list origin, rt::list extents) {
        const rt::region read = rt::input_region(e, {std::move(origin), std::move(extents)});
        return std::pair(read.origin, read.extents);
    });
}

void bind_pools(nb::module_& m) {
    using rt::expression, rt::list, rt::window;
    nb::class_<window>(m, "Window")
        .def(nb::init<list, list, list, px::detail::padding_mode, list, list, bool, std::vector<std::uint8_t>>())
        .def_static("bins", [](list extents) { return window{.bins = std::move(extents)}; });
    m.def("max_pool", rt::max_pool);
    m.def("min_pool", rt::min_pool);
    m.def("sum_pool", rt::sum_pool);
    m.def("avg_pool", [](const expression& x, const window& w, bool count_padding, px::rounding how) {
        return rt::avg_pool(x, w, {count_padding, how});
    });
    m.def("channel_pool", rt::channel_pool, "x"_a, "how"_a, "size"_a.none());
    m.def("nan_max_pool", rt::nan_max_pool);
    m.def("nan_min_pool", rt::nan_min_pool);
    m.def("nan_avg_pool", rt::nan_avg_pool);
    m.def("lp_pool", rt::lp_pool);
    m.def("var_pool",
          [](const expression& x, const window& w, px::index_t ddof) { return rt::var_pool(x, w, {ddof}); });
    m.def("std_pool",
          [](const expression& x, const window& w, px::index_t ddof) { return rt::std_pool(x, w, {ddof}); });
    m.def(
        "mode_pool",
        [](const expression& x, const window& w, std::optional<number> ignore, px::ties winner) {
            return rt::mode_pool(x, w, ignore ? std::optional(scalar_from(*ignore)) : std::nullopt, winner);
        },
        "x"_a, "w"_a, "ignore"_a.none(), "ties"_a);
    m.def("median_pool", rt::median_pool);
    m.def("quantile_pool", rt::quantile_pool);
    m.def("weighted_avg_pool", rt::weighted_avg_pool);
    m.def("correlate", rt::correlate);
    m.def("winners", rt::winners);
    m.def("indices_of_winners", rt::indices_of_winners);
    m.def("at_winners", rt::at_winners);
    m.def("max_pool_grad_from_winners", rt::max_pool_grad_from_winners);
    m.def("max_pool_grad_to_ties", [](const expression& x, const expression& dy, const window& w, double tolerance) {
        return rt::max_pool_grad(x, dy, w, {tolerance});
    });
    m.def("max_unpool", rt::max_unpool);
    m.def("indices_are_taps", rt::indices_are_taps);
}

void bind_moves_and_maps(nb::module_& m) {
    using rt::expression, rt::list;
    m.def("resize", [](const expression& x, const list& extents, px::interpolation method, bool align_corners,
                       std::vector<double> steps, bool are_coarse) {
        return rt::resize(x, extents, {method, align_corners}, {std::move(steps), are_coarse});
    });
    m.def("extend", [](const expression& x, const list& before, const list& after, px::border kind) {
        return rt::extend(x, before, after, kind);
    });
    m.def("extend_by_value", [](const expression& x, const list& before, const list& after, const number& value) {
        return rt::extend(x, before, after, scalar_from(value));
    });
    m.def("space_to_depth", rt::space_to_depth);
    m.def("depth_to_space", rt::depth_to_space);
    m.def("to_layout", rt::to_layout);
    m.def("with_layout", rt::with_layout);
    m.def("concat_channels", rt::concat_channels);
    m.def("broadcast", rt::broadcast);
    m.def("per_channel", rt::per_channel);
    m.def("constant",
          [](const number& value, rt::dtype type, const list& shape, rt::layout arrangement, const expression& beside) {
              return rt::constant(scalar_from(value), type, shape, arrangement, &beside);
          });
    m.def("cast", rt::cast);
    m.def("unary", [](rt::unary function, const expression& x) { return rt::map(function, x); });
    m.def("binary", [](rt::binary function, const operand& a, const operand& b) {
        return rt::map(function, argument_from(a), argument_from(b));
    });
    m.def("where", [](const expression& condition, const operand& a, const operand& b) {
        return rt::where(condition, argument_from(a), argument_from(b));
    });
}

} // namespace

NB_MODULE(_core, m) {
    // Expressions in a user's module may well outlive this one.
    nb::set_leak_warnings(false);
    m.attr("version") = POOLX_DETAIL_STRING(POOLX_VERSION_MAJOR.POOLX_VERSION_MINOR.POOLX_VERSION_PATCH);
    m.def("has_cuda", rt::has_cuda);
    bind_enums(m);
    bind_evaluation(m);
    bind_pools(m);
    bind_moves_and_maps(m);
}
