// Pooling, its linear transpose, and the channel sum.
#pragma once

#include <poolx/detail/cpu/long_windows.hpp>
#include <poolx/detail/cpu/map_evaluators.hpp>
#include <poolx/detail/cpu/transpose.hpp>
#include <poolx/detail/ops/channel_ops.hpp>
#include <poolx/detail/ops/transposed_ops.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

template <class List>
struct algebra_pair;
template <class Only>
struct algebra_pair<algebra_list<Only>> {
    using fastest = Only;
    using widest = Only;
};
template <class Narrow, class Wide>
struct algebra_pair<algebra_list<Narrow, Wide>> {
    using fastest = Narrow;
    using widest = Wide;
};

template <class Reducer>
using fastest_algebra = typename algebra_pair<typename algebras_for<Reducer>::type>::fastest;
template <class Reducer>
using widest_algebra = typename algebra_pair<typename algebras_for<Reducer>::type>::widest;

template <class Reducer, class L>
struct chunking<pool_op<Reducer, L>> {
    static bool applies(const pool_op<Reducer, L>& op) {
        return host::has_long_windows(op.windows, widest_algebra<Reducer>::capacity);
    }
};
template <class T, class L>
struct chunking<channel_sum_op<T, L>> {
    static bool applies(const channel_sum_op<T, L>& /*op*/) { return true; }
};

template <class Reducer, class L, class X>
class pool_evaluator {
    static constexpr std::size_t R = L::rank;
    using fastest = fastest_algebra<Reducer>;
    using widest = widest_algebra<Reducer>;
    static constexpr bool has_choice = !std::same_as<fastest, widest>;

    struct unused {
        unused(const fastest& /*algebra*/, traffic& /*ahead*/) {}
    };

public:
    pool_evaluator(const expression<pool_op<Reducer, L>, X>& e, worker& owner)
        : op_(e.op), x_(detail::get<0>(e.operands)), owner_(owner), source_(x_, owner),
          wide_(widest{op_.reducer}, owner.ahead), narrow_(fastest{op_.reducer}, owner.ahead),
          job_{op_.windows,
               {op_.windows, kernels().traits, plan_use::pooling},
               false,
               widest::traits.counts,
               op_.count_padding},
          passes_(job_, kernels()), in_chunks_(host::reduces_in_chunks(op_)) {}

    POOLX_DETAIL_BOOKKEEPING void fill(const box<R>& part, const block<typename Reducer::result, R>& target) {
        if (in_chunks_) {
            return long_window_pooler<Reducer, widest, X>(op_.reducer, wide_.algebra(), op_.windows, x_, part)
                .fill(target, op_.count_padding, owner_);
        }
        const box<R> region = op_.windows.input_region(part);
        const source_of<X> source = source_.read(region);
        passes_.make(source.data, source.strides, region, target.data, target.strides, part);
    }

    const pool_job<R>& job() const { return job_; }

private:
    pool_kernels& kernels() {
        if constexpr (has_choice) {
            if (op_.windows.tap_count() <= fastest::capacity) return narrow_;
        }
        return wide_;
    }

    const pool_op<Reducer, L>& op_;
    const X& x_;
    worker& owner_;
    reader<X> source_;
    typed_pool_kernels<widest> wide_;
    std::conditional_t<has_choice, typed_pool_kernels<fastest>, unused> narrow_;
    pool_job<R> job_;
    pool_passes<R> passes_;
    bool in_chunks_;
};

template <class Reducer, class L, class X>
class evaluator<expression<pool_op<Reducer, L>, X>> : public pool_evaluator<Reducer, L, X> {
public:
    using pool_evaluator<Reducer, L, X>::pool_evaluator;
};

template <class T>
struct share_fn {
    index_t count;

    T operator()(const T& value) const {
        return detail::convert<T>(detail::divide_by_count(detail::convert<accumulator_t<T>>(value), count));
    }
};

template <class T, class L, class Dy>
class evaluator<expression<spread_op<T, L>, Dy>> : public node_evaluator<expression<spread_op<T, L>, Dy>> {
    static constexpr std::size_t R = L::rank;
    using algebra = widest_algebra<shares_sum_reducer<T>>;

public:
    evaluator(const expression<spread_op<T, L>, Dy>& e, worker& owner)
        : evaluator::node_evaluator(e, owner), kernels_(algebra{shares_sum_reducer<T>{}}, owner.ahead),
          job_{e.op.windows, {e.op.windows, algebra::traits, plan_use::spreading}, true, e.op.mean, e.op.count_padding},
          passes_(job_, kernels_) {}

    POOLX_DETAIL_BOOKKEEPING void fill(const box<R>& part, const block<T, R>& target) {
        const box<R> region = job_.windows.output_region(part);
        if (detail::volume(region.extents) == 0) return host::fill_block(part.extents, target, T{});
        const source_of<Dy> dy = this->template read_box<0>(region);
        if (!repeat_shares(dy, region, target, part))
            passes_.make(dy.data, dy.strides, region, target.data, target.strides, part);
    }

private:
    /// Where whole windows tile the box, or one holds it, each share is only repeated. False elsewhere.
    POOLX_DETAIL_BOOKKEEPING bool repeat_shares(const source_of<Dy>& dy, const box<R>& region,
                                                const block<T, R>& target, const box<R>& part) {
        const shape<R> dense = detail::dense_strides(region.extents);
        copy_loop axes[2 * R];
        for (std::size_t axis = 0; axis < R; ++axis) {
            const axis_geometry& g = job_.windows[axis];
            const index_t windows = region.extents[axis];
            const index_t first = g.start(region.origin[axis]);
            const bool holds =
                windows == 1 && first <= part.origin[axis] && part.origin[axis] + part.extents[axis] <= first + g.size;
            const bool tiles =
                g.size == g.stride && first == part.origin[axis] && windows * g.size == part.extents[axis];
            if (g.adaptive || g.dilation > 1 || !(holds || tiles)) return false;
            const index_t cells = part.extents[axis] / windows;
            axes[2 * axis] = {windows, {dense[axis], cells * target.strides[axis]}};
            axes[2 * axis + 1] = {cells, {0, target.strides[axis]}};
        }
        const index_t count = job_.divides ? job_.windows.divisor(region.origin, job_.count_padding) : 1;
        const block<T, R> shares = shares_.dense(region.extents);
        host::map_blocks<false, T>(share_fn<T>{count}, no_step{}, region.extents, this->owner().ahead, shares, dy);
        host::copy_axes(shares.data, target.data, axes, this->owner().ahead);
        return true;
    }

    scratch<T> shares_;
    typed_pool_kernels<algebra, widest_algebra<share_reducer<T>>> kernels_;
    pool_job<R> job_;
    pool_passes<R> passes_;
};

/// One window over every axis but the channel.
template <class T, class L, class Dy>
class evaluator<expression<channel_sum_op<T, L>, Dy>> {
    static constexpr std::size_t R = L::rank;
    using algebra = widest_algebra<sum_reducer<T>>;

public:
    evaluator(const expression<channel_sum_op<T, L>, Dy>& e, worker& owner)
        : dy_(detail::get<0>(e.operands)), owner_(owner) {
        for (std::size_t axis = 0; axis < R; ++axis) {
            const index_t extent = e.op.input[axis];
            windows_.axes[axis] =
                axis == L::channel_axis ? axis_geometry::untouched(extent) : axis_geometry{extent, 1, extent, extent};
        }
    }

    POOLX_DETAIL_BOOKKEEPING void fill(const box<1>& part, const block<T, 1>& target) {
        if (dy_.size() == 0) return host::fill_block(part.extents, target, T{});
        box<R> channels = detail::whole(filled<R>(1));
        channels.origin[L::channel_axis] = part.origin[0];
        channels.extents[L::channel_axis] = part.extents[0];
        const channel_reducer<T> reducer{};
        const algebra sums{sum_reducer<T>{}};
        long_window_pooler<channel_reducer<T>, algebra, Dy>(reducer, sums, windows_, dy_, channels)
            .fill({target.data, filled<R>(target.strides[0])}, false, owner_);
    }

private:
    const Dy& dy_;
    worker& owner_;
    geometry<R> windows_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
