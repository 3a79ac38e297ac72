// oneDNN on the row's own layout, and through its blocked layouts with the reorders timed.
#include "contest.hpp"

#ifdef POOLX_BENCH_ONEDNN
#include <oneapi/dnnl/dnnl.hpp>

#include <array>
#include <map>
#include <utility>

namespace bench {
namespace {

using dnnl::algorithm;
using dnnl::memory;
using dnnl::prop_kind;
using tag = memory::format_tag;

/// Records the primitives of one route.
class route {
public:
    /// `block` is 0 for the row's own layout, else the channels in a block, or 1 for channels last.
    route(const row& r, const operands& data, int block) : r_(r), data_(data), block_(block) {}

    work build() {
        if (r_.op == "bias_add") {
            add_bias(input(data_.x, r_.spatial), output(data_.y, r_.spatial), false);
        } else if (r_.op == "bias_grad") {
            sum_channels();
        } else if (r_.op == "space_to_depth") {
            space_to_depth();
        } else {
            pool();
        }
        steps_.insert(steps_.end(), final_steps_.begin(), final_steps_.end());
        return [steps = steps_, engine = engine_, stream = dnnl::stream(engine_)]() mutable {
            for (const auto& [primitive, arguments] : steps) primitive.execute(stream, arguments);
            stream.wait();
        };
    }

private:
    using step = std::pair<dnnl::primitive, std::unordered_map<int, memory>>;

    memory::desc describe(const extents& spatial, int block, index batch) const {
        const std::map<std::string, memory::data_type> types{{"f32", memory::data_type::f32},
                                                             {"f16", memory::data_type::f16},
                                                             {"bf16", memory::data_type::bf16},
                                                             {"u8", memory::data_type::u8}};
        const std::map<int, std::array<tag, 3>> tags{{0, {tag::ncw, tag::nchw, tag::ncdhw}},
                                                     {1, {tag::nwc, tag::nhwc, tag::ndhwc}},
                                                     {8, {tag::nCw8c, tag::nChw8c, tag::nCdhw8c}},
                                                     {16, {tag::nCw16c, tag::nChw16c, tag::nCdhw16c}}};
        memory::dims dims{batch, r_.channels};
        dims.insert(dims.end(), spatial.begin(), spatial.end());
        return {dims, types.at(r_.dtype), tags.at(block == 0 && r_.channels_last ? 1 : block).at(spatial.size() - 1)};
    }

    memory::desc working(const extents& spatial) const { return describe(spatial, block_, r_.batch); }
    memory per_channel(const buffer& values) const {
        return {describe(extents(r_.spatial.size(), 1), 0, 1), engine_, values.data()};
    }
    static step reorder(const memory& from, const memory& to) {
        return {dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
    }

    memory operand(const buffer& tensor, const extents& spatial, bool is_input) {
        memory own(describe(spatial, 0, r_.batch), engine_, tensor.data());
        if (block_ == 0) return own;
        memory staged(working(spatial), engine_);
        (is_input ? steps_ : final_steps_).push_back(is_input ? reorder(own, staged) : reorder(staged, own));
        return staged;
    }
    memory input(const buffer& tensor, const extents& spatial) { return operand(tensor, spatial, true); }
    memory output(const buffer& tensor, const extents& spatial) { return operand(tensor, spatial, false); }

    void add_bias(const memory& x, const memory& y, bool relu) {
        dnnl::post_ops after;
        if (relu) after.append_eltwise(algorithm::eltwise_relu, 0, 0);
        dnnl::primitive_attr attributes;
        attributes.set_post_ops(after);
        const memory bias = per_channel(data_.bias);
        const dnnl::binary add(
            {engine_, algorithm::binary_add, x.get_desc(), bias.get_desc(), y.get_desc(), attributes});
        steps_.push_back({add, {{DNNL_ARG_SRC_0, x}, {DNNL_ARG_SRC_1, bias}, {DNNL_ARG_DST, y}}});
    }

    void sum_channels() {
        const memory x = input(data_.x, r_.spatial);
        const memory y = per_channel(data_.y);
        const dnnl::reduction sum({engine_, algorithm::reduction_sum, x.get_desc(), y.get_desc(), 0, 0});
        steps_.push_back({sum, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}});
    }

    /// A reorder between two sets of strides on the axes N, C, and each spatial axis's blocks and cells.
    void space_to_depth() {
        const index cells = product(r_.spatial);
        const index blocks = cells / product(r_.window);
        const bool last = r_.channels_last;
        memory::dims dims{r_.batch, r_.channels};
        memory::dims from{cells * r_.channels, last ? 1 : cells};
        memory::dims to{cells * r_.channels, last ? 1 : blocks};
        index from_step = last ? r_.channels : 1;
        index block_step = last ? r_.channels * product(r_.window) : 1;
        index cell_step = r_.channels * (last ? 1 : blocks);
        for (std::size_t a = r_.spatial.size(); a-- > 0;) {
            dims.insert(dims.begin() + 2, {r_.spatial[a] / r_.window[a], r_.window[a]});
            from.insert(from.begin() + 2, {from_step * r_.window[a], from_step});
            to.insert(to.begin() + 2, {block_step, cell_step});
            from_step *= r_.spatial[a];
            block_step *= r_.spatial[a] / r_.window[a];
            cell_step *= r_.window[a];
        }
        steps_.push_back(reorder({{dims, memory::data_type::f32, from}, engine_, data_.x.data()},
                                 {{dims, memory::data_type::f32, to}, engine_, data_.y.data()}));
    }

    void pool() {
        const bool backward = data_.dx.size() > 0;
        const algorithm kind =
            r_.op.find("max") != std::string::npos ? algorithm::pooling_max : algorithm::pooling_avg_exclude_padding;
        const extents dilation(r_.spatial.size(), 0);
        const extents& window = r_.window.empty() ? r_.spatial : r_.window;
        const extents& stride = r_.window.empty() ? r_.spatial : r_.stride;
        const dnnl::pooling_forward::primitive_desc forward(
            engine_, backward ? prop_kind::forward_training : prop_kind::forward_inference, kind, working(r_.spatial),
            working(r_.pooled), stride, window, dilation, r_.before, r_.after);
        const memory winners(forward.workspace_desc(), engine_);
        if (r_.op != "avg_grad") {
            memory x = input(data_.x, r_.spatial);
            if (data_.bias.size() > 0) {
                const memory activated(working(r_.spatial), engine_);
                add_bias(std::exchange(x, activated), activated, true);
            }
            steps_.push_back(
                {dnnl::pooling_forward(forward),
                 {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, output(data_.y, r_.pooled)}, {DNNL_ARG_WORKSPACE, winners}}});
        }
        if (!backward) return;
        const dnnl::pooling_backward gradient({engine_, kind, working(r_.spatial), working(r_.pooled), stride, window,
                                               dilation, r_.before, r_.after, forward});
        const memory dy = input(data_.dy, r_.pooled);
        steps_.push_back({gradient,
                          {{DNNL_ARG_DIFF_DST, dy},
                           {DNNL_ARG_DIFF_SRC, output(data_.dx, r_.spatial)},
                           {DNNL_ARG_WORKSPACE, winners}}});
    }

    const row& r_;
    const operands& data_;
    int block_;
    dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
    std::vector<step> steps_;
    std::vector<step> final_steps_;
};

} // namespace

std::vector<work> onednn_routes(const row& r, const operands& data) {
    if (r.op == "max_grad_grad" || r.op == "l2" || r.op == "mode" || r.op.starts_with("adaptive")) return {};
    std::vector<int> blocks{0};
    if (!r.channels_last && r.op != "space_to_depth") blocks = {0, 1, 8, 16};
    std::vector<work> routes;
    for (const int block : blocks) {
        try {
            routes.push_back(route(r, data, block).build());
        } catch (const dnnl::error& failure) {
            if (failure.status != dnnl_unimplemented) throw;
        }
    }
    return routes;
}

} // namespace bench

#else

std::vector<bench::work> bench::onednn_routes(const row& /*r*/, const operands& /*data*/) { return {}; }

#endif
