// Windows of any shape.
#pragma once

#include <poolx/tensor/layout.hpp>
#include <poolx/window/make_geometry.hpp>

#include <memory>
#include <vector>

namespace poolx {

/// A window of which only some taps count.
template <std::size_t S>
class footprint {
public:
    static constexpr window<S> centred{.stride = 1, .padding = same};

    /// The taps at which a `plain<S>` operand in host memory is not 0. It is read at once, and gives the window's size.
    template <class Mask>
        requires std::same_as<typename Mask::layout_type, plain<S>>
    explicit footprint(const Mask& mask, const window<S>& placement = centred)
        : footprint(mask.shape(), placement,
                    [&](const shape<S>& tap) { return !(mask[tap] == typename Mask::value_type{}); }) {}

    /// The taps within a distance of the middle one: a disk if S is 2.
    static footprint ball(double radius, const window<S>& placement = centred) {
        if (!(radius >= 0 && radius < 1 << 20))
            detail::fail("footprint", "the radius is ", radius, " but must be 0 or more, and below 2^20");
        const shape<S> middle = detail::filled<S>(static_cast<index_t>(radius));
        return footprint(detail::filled<S>(2 * middle[0] + 1), placement, [&](const shape<S>& tap) {
            const shape<S> offset = detail::minus(tap, middle);
            return static_cast<double>(detail::dot(offset, offset)) <= radius * radius;
        });
    }

    /// The box around it.
    const window<S>& bounds() const { return bounds_; }

    /// For each row of adjacent taps, in row-major order: the first one's S numbers, and how many they are.
    const std::shared_ptr<const std::vector<index_t>>& runs() const { return runs_; }

private:
    template <class Has>
    footprint(const shape<S>& size, const window<S>& placement, const Has& has) : bounds_(placement) {
        for (std::size_t axis = 0; axis < S; ++axis) {
            if (placement.size[axis] != 0 && placement.size[axis] != size[axis])
                detail::fail("footprint", detail::axis_name{axis, S}, ": the window size is ", placement.size[axis],
                             " but the mask has ", size[axis]);
        }
        detail::check_shape("footprint", size, 1);
        bounds_.size = size;
        std::vector<index_t> found;
        shape<S> tap;
        bool is_in_run = false;
        for (bool more = detail::volume(size) > 0; more; more = detail::advance(tap, size)) {
            const bool continues = std::exchange(is_in_run, has(tap)) && tap[S - 1] > 0;
            if (!is_in_run) continue;
            for (std::size_t i = 0; i <= S && !continues; ++i) found.push_back(i < S ? tap[i] : 0);
            ++found.back();
        }
        if (found.empty()) detail::fail("footprint", "the mask is empty: it needs at least one tap");
        runs_ = std::make_shared<const std::vector<index_t>>(std::move(found));
    }

    window<S> bounds_;
    std::shared_ptr<const std::vector<index_t>> runs_;
};

template <class Mask>
footprint(const Mask&) -> footprint<Mask::layout_type::rank>;
template <class Mask>
footprint(const Mask&, const window<Mask::layout_type::rank>&) -> footprint<Mask::layout_type::rank>;

namespace detail {

template <class W>
inline constexpr bool is_footprint = false;
template <std::size_t S>
inline constexpr bool is_footprint<footprint<S>> = true;

} // namespace detail
} // namespace poolx
