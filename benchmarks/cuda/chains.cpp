// poolx's side of the benchmark of chains, as a C function for compare_chains.py. It is built once for each type and
// layout, with no setting that a user would not make.
#include <poolx/cuda/cuda.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace px = poolx;

#ifndef ELEMENT
#define ELEMENT float
#define LAYOUT px::nhwc
#endif
using T = ELEMENT;
using L = LAYOUT;

/// Mirrored by `Call` in compare_chains.py.
struct call {
    const char* op;
    /// In the layout's order.
    std::int64_t shape[4];
    std::int64_t size;
    std::int64_t stride;
    std::int64_t padding;
    T* x;
    T* scale;
    T* bias;
    T* dy;
    T* y;
    T* dx;
    T* dbias;
};

namespace {

std::vector<float> binomial_weights(std::int64_t size) {
    std::vector<float> weights{1};
    for (std::int64_t k = 1; k < size; ++k)
        weights.push_back(weights.back() * static_cast<float>(size - k) / static_cast<float>(k));
    return weights;
}

class row {
public:
    explicit row(const call& c)
        : c_(c), x_(px::cuda::view<L>(c.x, px::shape<4>(std::to_array(c.shape)))), channels_(c.shape[L::channel_axis]),
          w_{.size = c.size, .stride = c.stride, .padding = px::pad(c.padding)} {}

    void run() const {
        const std::string_view op = c_.op;
        const auto normed = x_ * px::per_channel(vector(c_.scale)) + px::per_channel(vector(c_.bias));
        if (op == "max") return write(px::max_pool(x_, w_));
        if (op == "avg") return write(px::avg_pool(x_, w_));
        if (op == "global_avg") return write(px::global_avg_pool(x_));
        if (op == "adaptive_avg") return write(px::adaptive_avg_pool(x_, c_.size));
        if (op == "channel_max") return write(px::channel_max_pool(x_));
        if (op == "norm_relu_max") return write(px::max_pool(px::relu(normed), w_));
        if (op == "norm_silu_max") return write(px::max_pool(px::silu(normed), w_));
        if (op == "poolformer") return write(px::avg_pool(x_, w_) - x_);
        if (op == "peaks") return write(px::where(px::equal(x_, px::max_pool(x_, w_)), x_, 0));
        if (op == "excite") return write(x_ * px::broadcast(px::sigmoid(px::global_avg_pool(x_)), x_.shape()));
        if (op == "gem") return write(px::pow(px::global_avg_pool(px::pow(px::maximum(x_, 0.125F), 3)), 1.0 / 3));
        if (op == "opening") return write(px::max_pool(px::min_pool(x_, w_), w_));
        if (op == "median") return write(px::median_pool(x_, w_));
        if (op == "var") return write(px::var_pool(x_, w_));
        if (op == "blur") {
            return write(px::weighted_avg_pool(px::extend(x_, px::pad(c_.padding), px::border::reflect),
                                               {.size = c_.size, .stride = c_.stride}, binomial_weights(c_.size)));
        }
        if (op == "quartile") return write(px::quantile_pool(x_, w_, 0.25));
        if (op == "disk") return write(px::max_pool(x_, px::footprint<2>::ball(static_cast<double>(c_.padding))));
        if (op == "sobel") return write(px::correlate(x_, w_, {1, 2, 1}, {-1, 0, 1}));
        if (op == "nearest") return write(px::resize(x_, c_.size));
        if (op == "linear") return write(px::resize(x_, c_.size, {.method = px::interpolation::linear}));
        if (op == "sppf") return sppf();
        if (op == "train_stem") return train_stem();
        throw px::error("no such op");
    }

private:
    px::cuda::tensor_view<T, px::plain<1>> vector(T* data) const {
        return px::cuda::view<px::plain<1>>(data, {channels_});
    }

    template <class E>
    void write(const E& e) const {
        px::assign(px::cuda::view<L>(c_.y, e.shape()), e);
    }

    void sppf() const {
        const auto once = px::max_pool(x_, w_);
        const auto twice = px::max_pool(once, w_);
        write(px::concat_channels(once, twice, px::max_pool(twice, w_)));
    }

    void train_stem() const {
        const auto x = px::variable<0>(x_);
        const auto bias = px::variable<1>(vector(c_.bias));
        const auto e = px::max_pool(px::relu(px::bias_add(x, bias)), w_);
        const auto y = px::cuda::view<L>(c_.y, e.shape());
        static auto tape = px::forward(y, e);
        px::forward(tape, y, e);
        px::backward(tape, px::cuda::view<L>(c_.dy, e.shape()), px::into(x, px::cuda::view<L>(c_.dx, x.shape())),
                     px::into(bias, vector(c_.dbias)));
    }

    const call& c_;
    px::cuda::tensor_view<T, L> x_;
    std::int64_t channels_;
    px::window<2> w_;
};

} // namespace

/// Queues one row on the default stream. Returns null, or what went wrong.
extern "C" const char* poolx_run(const call* c) {
    static std::string problem;
    try {
        row(*c).run();
        return nullptr;
    } catch (const std::exception& failure) {
        problem = failure.what();
        return problem.c_str();
    }
}
