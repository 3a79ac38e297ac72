// Resizing, and its transpose as a gather. A thread makes one packet of channels, or one element.
#pragma once

#include <poolx/cuda/operands/sinks.hpp>
#include <poolx/functors/functions.hpp>
#include <poolx/window/resampled_axis.hpp>

#include <optional>

namespace poolx::detail::gpu {

/// A `resampled_axis` in 32 bits, for one launch.
struct local_resampling {
    int first_target;
    int first_source;
    int input;
    int output;
    int step;
    int offset;
    divisor unit;
    /// The step, or 1 if that is 0.
    divisor reader_unit;
    bool is_untouched;
    bool is_linear;

    static std::optional<local_resampling> from(const resampled_axis& along, index_t first_target,
                                                index_t first_source) {
        if (along.is_untouched()) return local_resampling{0, 0, 1, 1, 1, 0, {}, {}, true, false};
        if (along.scale != 0 || (along.input + 1) * (along.output + 1) > index_limit / 2) return std::nullopt;
        return local_resampling{narrow(first_target),
                                narrow(first_source),
                                narrow(along.input),
                                narrow(along.output),
                                narrow(along.step),
                                narrow(along.offset),
                                divisor(narrow(along.unit)),
                                divisor(narrow(greater(along.step, 1))),
                                false,
                                along.is_linear};
    }

    /// Gives output o's first input, and sets the share of the next in units.
    POOLX_DETAIL_DEVICE int source(int o, int& share) const {
        const int place = most(o * step + offset, 0);
        const int first = unit.quotient(place);
        share = is_linear && first + 1 < input ? place - first * unit.value() : 0;
        return least(first, input - 1);
    }

    /// The first output whose first source is i or later.
    POOLX_DETAIL_DEVICE int first_from(int i) const {
        if (i <= 0) return 0;
        return i >= input || step == 0 ? output
                                       : least(reader_unit.quotient_up(most(i * unit.value() - offset, 0)), output);
    }
};

template <int Lanes, class L, combining How, class Source, class Sink>
struct resize_kernel {
    static constexpr const char* name = "resize";
    static constexpr std::size_t R = L::rank;
    using T = value_of<Source>;
    using real = std::conditional_t<How == combining::copy, T, accumulator_t<T>>;

    Source source;
    Sink sink;
    grid<R> threads;
    local_resampling axes[R];

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        point<R> position = threads(thread);
        position[R - 1] *= Lanes;
        gpu::write_at(sink, position,
                      gpu::each_lane([](const real& value) { return static_cast<T>(value); },
                                     from<L::first_spatial_axis>(position)));
    }

    /// The position is the target's from `Axis` on, and the source's before.
    template <unsigned Axis>
    POOLX_DETAIL_DEVICE packet<real, Lanes> from(const point<R>& position) const {
        if constexpr (Axis == L::first_spatial_axis + L::spatial_rank) {
            return gpu::each_lane([](const T& value) { return static_cast<real>(value); },
                                  source.template read<Lanes>(gpu::cell_at(position)));
        } else {
            const local_resampling& along = axes[Axis];
            const int own = position[Axis] + along.first_target;
            const auto at = [&](int index) { return from<Axis + 1>(position.with(Axis, index - along.first_source)); };
            int share = 0;
            if constexpr (How == combining::sum) {
                auto sums = gpu::repeated<Lanes>(real{});
                const int end = along.is_untouched ? own + 1 : along.first_from(own + 1);
                for (int o = along.is_untouched ? own : along.first_from(along.is_linear ? own - 1 : own); o < end;
                     ++o) {
                    const bool is_first = along.is_untouched || along.source(o, share) == own;
                    if (!is_first && share == 0) continue;
                    const real weight = static_cast<real>(is_first ? along.unit.value() - share : share) /
                                        static_cast<real>(along.unit.value());
                    sums = gpu::each_lane([&](const real& sum, const real& value) { return sum + weight * value; },
                                          sums, at(o));
                }
                return sums;
            } else {
                const int first = along.is_untouched ? own : along.source(own, share);
                packet<real, Lanes> values = at(first);
                if constexpr (How == combining::blend) {
                    const real weight = static_cast<real>(share) / static_cast<real>(along.unit.value());
                    values = gpu::each_lane([&](const real& a, const real& b) { return blend_fn{}(a, b, weight); },
                                            values, at(first + (share > 0 ? 1 : 0)));
                }
                return values;
            }
        }
    }
};

} // namespace poolx::detail::gpu
