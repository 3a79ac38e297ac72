// A shared library with one C function, which bridge.py calls on NumPy arrays and PyTorch tensors.
#include <poolx/dlpack.hpp>

#include <string_view>

namespace px = poolx;

/// Each list has a value for each spatial axis. `Request` in bridge.py has the same members.
struct request {
    const char* op;
    px::index_t size[3];
    px::index_t stride[3];
    px::index_t dilation[3];
    px::index_t padding[3];
    bool ceil_mode;
    bool count_padding;
};

namespace {

template <std::size_t S>
DLManagedTensorVersioned* pool(const DLManagedTensorVersioned& input, const request& r) {
    const auto per_axis = [](const px::index_t* values) {
        std::array<px::index_t, S> result{};
        std::copy_n(values, S, result.begin());
        return result;
    };
    const px::window<S> w{.size = per_axis(r.size),
                          .stride = per_axis(r.stride),
                          .dilation = per_axis(r.dilation),
                          .padding = px::pad(per_axis(r.padding)),
                          .ceil_mode = r.ceil_mode};

    const auto x = px::from_dlpack<const float, px::channels_first<S>>(input);
    const std::string_view op = r.op;
    if (op == "max") return px::to_dlpack(px::eval(px::max_pool(x, w)));
    if (op == "argmax") return px::to_dlpack(px::eval(px::argmax_pool(x, w)));
    if (op == "avg") return px::to_dlpack(px::eval(px::avg_pool(x, w, {.count_padding = r.count_padding})));
    throw px::error("the op is not max, argmax or avg");
}

} // namespace

/// Borrows the input, and gives the caller the result. On failure: null, and a message in `error`.
extern "C" DLManagedTensorVersioned* poolx_pool(const DLManagedTensorVersioned* input, const request* r, char* error,
                                                std::size_t error_size) {
    try {
        const int rank = input->dl_tensor.ndim;
        if (rank == 3) return pool<1>(*input, *r);
        if (rank == 4) return pool<2>(*input, *r);
        if (rank == 5) return pool<3>(*input, *r);
        throw px::error("the array must have a batch axis, a channel axis and 1 to 3 spatial axes");
    } catch (const std::exception& failure) {
        std::snprintf(error, error_size, "%s", failure.what());
        return nullptr;
    }
}
