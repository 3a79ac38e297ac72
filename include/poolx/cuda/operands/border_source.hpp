// An operand with a border, read in place, and the transpose of that.
#pragma once

#include <poolx/cuda/operands/sources.hpp>
#include <poolx/kinds/extend.hpp>

namespace poolx::detail::gpu {

/// Takes a box's positions along one axis to the cells of the operand that they repeat, without a branch.
class border_axis {
public:
    /// The most cells, so that a period and a position add up to an int.
    static constexpr index_t most_cells = index_limit / 2;

    border_axis() = default;

    /// `read` is all that the positions from `first` on repeat. They turn at its ends only where the input ends too.
    border_axis(const extended_axis& along, index_t first, const progression& read) : cells_(narrow(read.count)) {
        if (along.is_constant || along.border == border::edge || cells_ == 1) {
            shift_ = narrow(lesser(greater(first - along.before - read.first, -index_limit), index_limit));
            low_ = 0;
            high_ = cells_ - 1;
            return;
        }
        const int period =
            along.border == border::wrap ? cells_ : 2 * cells_ - (along.border == border::reflect ? 2 : 0);
        period_ = divisor(period);
        mirror_ = along.border == border::symmetric ? period - 1 : period;
        const progression start = along.run(first);
        shift_ = narrow(start.step < 0 ? mirror_ - (start.first - read.first) : start.first - read.first);
    }

    POOLX_DETAIL_DEVICE int source(int position) const {
        const int phase = period_.remainder(clamped(position + shift_, low_, high_));
        return phase < cells_ ? phase : mirror_ - phase;
    }

    /// For a constant border.
    POOLX_DETAIL_DEVICE bool is_inside(int position) const { return gpu::is_within(position + shift_, cells_); }

private:
    static constexpr int never = std::numeric_limits<int>::max();

    int cells_ = 1;
    int shift_ = 0;
    int low_ = 0;
    int high_ = never;
    divisor period_{never};
    int mirror_ = 0;
};

template <class Source, std::size_t R>
struct border_source {
    using value_type = value_of<Source>;

    Source source;
    border_axis axes[R];
    value_type value;
    bool is_constant;
    /// The box lies wholly in a constant border.
    bool reads_nothing;

    template <int N, int M, class Made = nothing>
    POOLX_DETAIL_DEVICE packet<value_type, N * M> read(const cells<R, M>& at, const Made& /*made*/ = {}) const {
        if (reads_nothing) return gpu::repeated<N * M>(value);
        cells<R, M> repeated_cells = at;
        bool is_inside = true;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (unsigned a = 0; a < R; ++a) {
            repeated_cells.base[a] = a == at.axis ? 0 : axes[a].source(at.base[a]);
            is_inside = is_inside && (a == at.axis || axes[a].is_inside(at.base[a]));
        }
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int m = 0; m < M; ++m) repeated_cells.along[m] = axes[at.axis].source(at.along[m]);
        auto values = source.template read<N>(repeated_cells);
        if (!is_constant) return values;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N * M; ++l) {
            if (!is_inside || !axes[at.axis].is_inside(at.along[l / N])) values.lane[l] = value;
        }
        return values;
    }
};

/// Most inputs have one position, whose element is theirs. Only those that a border repeats take the op's own sum.
template <class Op, class Source, std::size_t R>
struct retracted_source {
    using value_type = value_of<Source>;

    Op op;
    Source source;
    shape<R> origin;
    shape<R> source_origin;
    point<R> shift;
    // The box of the inputs that have one position.
    point<R> first_alone;
    point<R> alone;

    /// As the op reads its operand.
    POOLX_DETAIL_DEVICE value_type operator[](const shape<R>& in_whole) const {
        point<R> position;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (unsigned a = 0; a < R; ++a) position[a] = static_cast<int>(in_whole[a] - source_origin[a]);
        return source.template read<1>(gpu::cell_at(position)).lane[0];
    }

    template <int N, int M>
    POOLX_DETAIL_DEVICE packet<value_type, N * M> read(const cells<R, M>& at) const {
        cells<R, M> shifted = at;
        bool are_alone = true;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (unsigned a = 0; a < R; ++a) {
            if (a == at.axis) continue;
            shifted.base[a] += shift[a];
            are_alone &= gpu::is_within(at.base[a] - first_alone[a], alone[a]);
        }
        packet<int, M> along;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int m = 0; m < M; ++m) {
            shifted.along[m] += shift[at.axis];
            along.lane[m] = at.along[m];
            are_alone &= gpu::is_within(at.along[m] - first_alone[at.axis], alone[at.axis]);
        }
        auto values = source.template read<N>(shifted);
        if (are_alone) return values;
        gpu::replace_in_turn(values, [&](int lane, const value_type& /*own*/) {
            point<R> position = at.base.with(at.axis, gpu::pick(along, lane / N));
            position[R - 1] += lane % N;
            return op.at(gpu::in_whole(position, origin), *this);
        });
        return values;
    }
};

template <class Source, std::size_t R>
inline constexpr bool is_chain<border_source<Source, R>> = is_chain<Source>;
template <class Source, std::size_t R>
inline constexpr bool is_costly<border_source<Source, R>> = is_costly<Source>;

} // namespace poolx::detail::gpu
