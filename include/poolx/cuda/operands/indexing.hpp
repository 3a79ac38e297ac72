// 32-bit index arithmetic. The host cuts the work so that every index of one launch fits.
#pragma once

#include <poolx/cuda/runtime/runtime.hpp>
#include <poolx/tensor/index_math.hpp>

#include <bit>

namespace poolx::detail::gpu {

/// The most elements that one launch addresses. The sum of two such indices still fits an int.
inline constexpr index_t index_limit = (index_t{1} << 30) - 1024;

/// So many threads fill a large GPU.
inline constexpr index_t busy_threads = index_t{1} << 18;

POOLX_HOST_DEVICE constexpr int least(int a, int b) { return b < a ? b : a; }
POOLX_HOST_DEVICE constexpr int most(int a, int b) { return a < b ? b : a; }
POOLX_HOST_DEVICE constexpr int clamped(int value, int low, int high) { return most(least(value, high), low); }
POOLX_HOST_DEVICE constexpr bool is_within(int value, int extent) {
    return static_cast<unsigned>(value) < static_cast<unsigned>(extent);
}
constexpr int narrow(index_t value) { return static_cast<int>(value); }
POOLX_HOST_DEVICE constexpr int groups_of(int size, int count) { return (count + size - 1) / size; }

/// Divides numbers that are not negative with a multiplication and a shift.
class divisor {
public:
    divisor() = default;
    explicit divisor(int value) : value_(value) {
        if (value == 1) return;
        const auto wide = static_cast<std::uint64_t>(value);
        shift_ = static_cast<std::uint32_t>(std::bit_width(wide - 1));
        multiplier_ = static_cast<std::uint32_t>((((std::uint64_t{1} << shift_) - wide) << 32) / wide + 1);
    }

    POOLX_HOST_DEVICE int value() const { return value_; }

    POOLX_HOST_DEVICE int quotient(int number) const {
        const auto n = static_cast<std::uint32_t>(number);
        return static_cast<int>((static_cast<std::uint32_t>(std::uint64_t{n} * multiplier_ >> 32) + n) >> shift_);
    }
    POOLX_HOST_DEVICE int quotient_up(int number) const { return quotient(number + (value_ - 1)); }
    POOLX_HOST_DEVICE int remainder(int number) const { return number - quotient(number) * value_; }

private:
    int value_ = 1;
    std::uint32_t multiplier_ = 1;
    std::uint32_t shift_ = 0;
};

template <std::size_t R>
struct point {
    int along[R]{};

    POOLX_HOST_DEVICE int& operator[](std::size_t axis) { return along[axis]; }
    POOLX_HOST_DEVICE const int& operator[](std::size_t axis) const { return along[axis]; }

    // An axis that is known only at run time would move the point out of registers if it were an index.
    POOLX_DETAIL_DEVICE int pick(unsigned axis) const {
        int value = 0;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (unsigned a = 0; a < R; ++a) value = a == axis ? along[a] : value;
        return value;
    }
    POOLX_DETAIL_DEVICE point with(unsigned axis, int value) const {
        point changed;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (unsigned a = 0; a < R; ++a) changed[a] = a == axis ? value : along[a];
        return changed;
    }

    POOLX_DETAIL_DEVICE int dot(const point& strides) const {
        int offset = 0;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (unsigned a = 0; a < R; ++a) offset += along[a] * strides[a];
        return offset;
    }

    index_t volume() const {
        index_t product = 1;
        for (const int extent : along) product *= extent;
        return product;
    }

    point dense_strides() const {
        point strides;
        int stride = 1;
        for (std::size_t a = R; a-- > 0; stride *= along[a]) strides[a] = stride;
        return strides;
    }
};

template <std::size_t R>
point<R> narrow(const shape<R>& numbers) {
    point<R> narrowed;
    for (std::size_t a = 0; a < R; ++a) narrowed[a] = narrow(numbers[a]);
    return narrowed;
}

/// M positions that differ along one axis. Kernels read and write so many at once, which lets their loads overlap.
template <std::size_t R, int M>
struct cells {
    /// 0 along the axis.
    point<R> base;
    unsigned axis;
    int along[M];

    POOLX_DETAIL_DEVICE point<R> operator[](int cell) const { return base.with(axis, along[cell]); }
};

/// The positions first, first + step, ... along an axis. Those outside [0, extent) become the nearest inside.
template <int M, std::size_t R>
POOLX_DETAIL_DEVICE cells<R, M> cells_from(const point<R>& base, unsigned axis, int first, int step, int extent) {
    cells<R, M> found{base.with(axis, 0), axis, {}};
    POOLX_DETAIL_DEVICE_UNROLL()
    for (int m = 0; m < M; ++m) found.along[m] = clamped(first + m * step, 0, extent - 1);
    return found;
}

template <std::size_t R>
POOLX_DETAIL_DEVICE cells<R, 1> cell_at(const point<R>& position) {
    return {position.with(R - 1, 0), R - 1, {position[R - 1]}};
}

/// Turns a row-major index into a point.
template <std::size_t R>
class grid {
public:
    grid() = default;
    explicit grid(const point<R>& extents) : size_(narrow(extents.volume())) {
        for (std::size_t a = 1; a < R; ++a) extents_[a] = divisor(extents[a]);
    }

    POOLX_HOST_DEVICE int size() const { return size_; }

    POOLX_DETAIL_DEVICE point<R> operator()(int index) const {
        point<R> position;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (std::size_t a = R - 1; a > 0; --a) {
            const int rest = extents_[a].quotient(index);
            position[a] = index - rest * extents_[a].value();
            index = rest;
        }
        position[0] = index;
        return position;
    }

private:
    divisor extents_[R];
    int size_ = 0;
};

/// A position inside a box, counted from the whole tensor's origin.
template <std::size_t R>
POOLX_DETAIL_DEVICE shape<R> in_whole(const point<R>& position, shape<R> origin) {
    POOLX_DETAIL_DEVICE_UNROLL()
    for (std::size_t a = 0; a < R; ++a) origin[a] += position[a];
    return origin;
}

} // namespace poolx::detail::gpu
