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
constexpr int narrow(index_t value) { return static_cast<int>(value); }
constexpr int groups_of(int size, int count) { return (count + size - 1) / size; }

/// Within one unit in the last place.
POOLX_DETAIL_DEVICE float reciprocal_of(int count) {
#ifdef __CUDA_ARCH__
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(static_cast<float>(count)));
    return result;
#else
    return 1 / static_cast<float>(count);
#endif
}

/// Divides numbers that are not negative with a multiplication and a shift.
class divisor {
public:
    divisor() = default;
    explicit divisor(int value) : value_(value) {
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

template <int Rank>
struct point {
    int along[Rank]{};

    POOLX_HOST_DEVICE int& operator[](int axis) { return along[axis]; }
    POOLX_HOST_DEVICE const int& operator[](int axis) const { return along[axis]; }

    /// As [], for an axis known only at run time, which would otherwise move the point out of registers.
    POOLX_DETAIL_DEVICE int pick(int axis) const {
        int value = 0;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int a = 0; a < Rank; ++a) value = a == axis ? along[a] : value;
        return value;
    }

    POOLX_DETAIL_DEVICE int dot(const point& strides) const {
        int offset = 0;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int a = 0; a < Rank; ++a) offset += along[a] * strides[a];
        return offset;
    }

    index_t volume() const {
        index_t product = 1;
        for (const int extent : along) product *= extent;
        return product;
    }

    point dense_strides() const {
        point strides;
        for (int a = Rank - 1, stride = 1; a >= 0; stride *= along[a--]) strides[a] = stride;
        return strides;
    }
};

/// Turns a row-major index into a point.
template <int Rank>
class grid {
public:
    grid() = default;
    explicit grid(const point<Rank>& extents) : size_(narrow(extents.volume())) {
        for (int a = 1; a < Rank; ++a) extents_[a] = divisor(extents[a]);
    }

    POOLX_HOST_DEVICE int size() const { return size_; }

    POOLX_DETAIL_DEVICE point<Rank> operator()(int index) const {
        point<Rank> position;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int a = Rank - 1; a > 0; --a) {
            const int rest = extents_[a].quotient(index);
            position[a] = index - rest * extents_[a].value();
            index = rest;
        }
        position[0] = index;
        return position;
    }

private:
    divisor extents_[Rank];
    int size_ = 0;
};

/// Turns a row-major index into a position inside a box.
template <std::size_t R>
class box_grid {
public:
    explicit box_grid(const box<R>& part) : origin_(part.origin) {
        point<R> extents;
        for (std::size_t a = 0; a < R; ++a) extents.along[a] = narrow(part.extents[a]);
        cells_ = grid<R>(extents);
    }

    int size() const { return cells_.size(); }

    POOLX_DETAIL_DEVICE shape<R> operator()(int index) const {
        const point<R> local = cells_(index);
        shape<R> position = origin_;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (std::size_t a = 0; a < R; ++a) position[a] += local.along[a];
        return position;
    }

private:
    shape<R> origin_;
    grid<R> cells_;
};

} // namespace poolx::detail::gpu
