// poolx's side of the GPU benchmark, as a C function for compare.py. It is built once for each spatial rank.
#include <poolx/cuda/cuda.hpp>

#include <string>
#include <string_view>

namespace px = poolx;

#ifndef RANK
#define RANK 3
#endif

/// Mirrored by `Call` in problems.py.
struct call {
    const char* op;
    const char* dtype;
    std::int64_t channels_last;
    /// In the layout's order. The lists end early for a lower rank.
    std::int64_t shape[5];
    std::int64_t size[3];
    std::int64_t stride[3];
    std::int64_t before[3];
    std::int64_t after[3];
    void* x;
    /// The bias, dy, or v.
    void* second;
    void* result;
    /// For max_train, whose result is dx.
    void* y;
    void* winners;
};

namespace {

template <std::size_t N>
std::array<std::int64_t, N> first(const std::int64_t* list) {
    std::array<std::int64_t, N> found{};
    std::copy_n(list, N, found.begin());
    return found;
}

template <class L>
class row {
public:
    explicit row(const call& c)
        : c_(c), op_(c.op), shape_(first<L::rank>(c.shape)),
          w_{.size = first<RANK>(c.size),
             .stride = first<RANK>(c.stride),
             .padding = px::pad(first<RANK>(c.before), first<RANK>(c.after))} {}

    bool run() const {
        const std::string_view dtype = c_.dtype;
        if (dtype == "f32") return run_float();
        if (op_ == "max" && dtype == "u8") return write(px::max_pool(input<std::uint8_t>(), w_));
        if (op_ == "max" && dtype == "bf16") return write(px::max_pool(input<px::bfloat16>(), w_));
        if (op_ == "avg" && dtype == "u8") return write(px::avg_pool(input<std::uint8_t>(), w_));
        if (op_ == "avg" && dtype == "f16") return write(px::avg_pool(input<px::half>(), w_));
        return false;
    }

private:
    template <class T>
    static auto view(void* data, const px::shape<L::rank>& shape) {
        return px::cuda::view<L>(static_cast<T*>(data), shape);
    }
    template <class T>
    auto input() const {
        return view<T>(c_.x, shape_);
    }

    template <class E>
    bool write(const E& e) const {
        px::assign(px::cuda::view<typename E::layout_type>(static_cast<typename E::value_type*>(c_.result), e.shape()),
                   e);
        return true;
    }

    bool run_float() const {
        const auto x = input<float>();
        const auto pooled = px::max_pool(x, w_).shape();
        const auto biased = [&] {
            return px::bias_add(
                x, px::cuda::view<px::plain<1>>(static_cast<float*>(c_.second), {shape_[L::channel_axis]}));
        };
        if (op_ == "max") return write(px::max_pool(x, w_));
        if (op_ == "avg") return write(px::avg_pool(x, w_));
        if (op_ == "max_grad_grad") return write(px::max_pool_grad_grad(x, view<float>(c_.second, shape_), w_));
        if (op_ == "avg_grad") return write(px::avg_pool_grad(shape_, view<float>(c_.second, pooled), w_));
        if (op_ == "bias_add") return write(biased());
        if (op_ == "bias_grad") return write(px::bias_add_grad(x));
        if (op_ == "bias_relu_max") return write(px::max_pool(px::relu(biased()), w_));
        if (op_ == "bias_relu_avg") return write(px::avg_pool(px::relu(biased()), w_));
        if (op_ == "space_to_depth") {
            // The order that each layout's frameworks use.
            const auto order = c_.channels_last != 0 ? px::depth_order::dcr : px::depth_order::crd;
            return write(px::space_to_depth(x, w_.size, order));
        }
        if (op_ != "max_train") return false;
        const auto winners = view<std::uint8_t>(c_.winners, pooled);
        px::max_pool_with_winners(view<float>(c_.y, pooled), winners, x, w_);
        return write(px::max_pool_grad_from_winners(shape_, winners, view<float>(c_.second, pooled), w_));
    }

    const call& c_;
    std::string_view op_;
    px::shape<L::rank> shape_;
    px::window<RANK> w_;
};

} // namespace

/// Queues one row on the default stream. Returns null, or what went wrong.
extern "C" const char* poolx_run(const call* c) {
    static std::string problem;
    try {
        const bool known =
            c->channels_last != 0 ? row<px::channels_last<RANK>>(*c).run() : row<px::channels_first<RANK>>(*c).run();
        return known ? nullptr : "this op and type are not built into the benchmark";
    } catch (const std::exception& failure) {
        problem = failure.what();
        return problem.c_str();
    }
}
