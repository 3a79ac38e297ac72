// Boxes of elements in memory, and the loops that walk them.
#pragma once

#include <poolx/detail/aligned_array.hpp>
#include <poolx/detail/index_math.hpp>

#include <cstring>

/// Precedes a loop over vectors that must stay in registers.
#ifdef __CUDACC__
#define POOLX_DETAIL_UNROLL
#else
#define POOLX_DETAIL_UNROLL _Pragma("GCC unroll 16")
#endif

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

template <std::size_t Bytes, bool Signed>
using sized_integer = std::conditional_t<
    Bytes == 1, std::conditional_t<Signed, std::int8_t, std::uint8_t>,
    std::conditional_t<Bytes == 2, std::conditional_t<Signed, std::int16_t, std::uint16_t>,
                       std::conditional_t<Bytes == 4, std::conditional_t<Signed, std::int32_t, std::uint32_t>,
                                          std::conditional_t<Signed, std::int64_t, std::uint64_t>>>>;

/// In place of a count of lanes: a whole vector.
struct all_lanes {};

template <index_t Lanes>
constexpr index_t lane_count(all_lanes /*count*/) {
    return Lanes;
}
template <index_t Lanes>
constexpr index_t lane_count(index_t count) {
    return count;
}

/// Copies at most `Most` bytes, a power of two, by two moves that may overlap.
template <std::size_t Most>
POOLX_DETAIL_INLINE void move_short(void* to, const void* from, index_t bytes) {
    constexpr std::size_t piece = Most > 1 ? Most / 2 : 1;
    if (bytes >= static_cast<index_t>(piece)) {
        const index_t second = bytes - static_cast<index_t>(piece);
        std::memcpy(to, from, piece);
        std::memcpy(static_cast<std::byte*>(to) + second, static_cast<const std::byte*>(from) + second, piece);
    } else if constexpr (piece > 1) {
        host::move_short<piece>(to, from, bytes);
    }
}

/// Where the elements of a box lie. `data` is its first element; the extents travel separately.
template <class T, std::size_t R>
struct block {
    T* data = nullptr;
    shape<R> strides;

    block from(const shape<R>& position) const { return {data + detail::dot(position, strides), strides}; }
    template <std::same_as<const T> U>
        requires(!std::is_const_v<T>)
    operator block<U, R>() const {
        return {data, strides};
    }
};

/// How many elements at the end of each row lie next to each other.
template <std::size_t R>
index_t contiguous_length(const shape<R>& extents, const shape<R>& strides) {
    index_t length = 1;
    for (std::size_t axis = R; axis-- > 0 && (extents[axis] == 1 || strides[axis] == length);) length *= extents[axis];
    return length;
}

/// A worker's temporary elements. Small problems fit inside the object, and allocate nothing.
template <class T>
class scratch {
public:
    scratch() {} // NOLINT(modernize-use-equals-default): a defaulted one lets `{}` clear the storage

    /// Room for `count` elements. Growing loses the contents.
    T* reserve(index_t count) {
        const auto wanted = static_cast<std::size_t>(count);
        if constexpr (std::is_trivial_v<T>) {
            if (wanted <= sizeof local_ / sizeof(T) && heap_.size() == 0) return local_;
        }
        if (wanted > heap_.size()) grow(wanted);
        return heap_.data();
    }

    template <std::size_t R>
    block<T, R> dense(const shape<R>& extents) {
        return {reserve(detail::volume(extents)), detail::dense_strides(extents)};
    }

private:
    POOLX_DETAIL_BOOKKEEPING void grow(std::size_t wanted) {
        heap_ = {};
        heap_ = aligned_array<T>(wanted + wanted / 4);
    }

    using local_type = std::conditional_t<std::is_trivial_v<T>, T, std::byte>;
    alignas(64) alignas(local_type) local_type local_[1024 / sizeof(local_type) + 1];
    aligned_array<T> heap_;
};

/// One loop over several streams of elements at once.
template <std::size_t Streams>
struct loop {
    index_t count = 1;
    index_t step[Streams]{};
};

/// Steps nested loops, innermost first, and their streams' offsets; false after the last turn.
template <std::size_t Streams>
POOLX_DETAIL_BOOKKEEPING bool next_turn(const loop<Streams>* loops, std::size_t depth, index_t* turns,
                                        index_t* offsets) {
    for (std::size_t level = 0; level < depth; ++level) {
        const bool more = ++turns[level] < loops[level].count;
        const index_t steps = more ? 1 : 1 - std::exchange(turns[level], 0);
        for (std::size_t s = 0; s < Streams; ++s) offsets[s] += steps * loops[level].step[s];
        if (more) return true;
    }
    return false;
}

/// Nested loops, innermost first. Loop 0 is a row: its steps are fixed beforehand, and its count is 1
/// where the streams do not move so.
template <std::size_t Streams, std::size_t Most>
struct loop_nest {
    loop<Streams> loops[Most + 3];
    std::size_t depth = 1;

    loop_nest() {
        for (index_t& step : loops[0].step) step = 1;
    }

    /// Adds a loop around the others, or lengthens the outermost where it only continues that.
    void wrap(const loop<Streams>& outer) {
        if (outer.count == 1) return;
        loop<Streams>& last = loops[depth - 1];
        bool continues = true;
        for (std::size_t s = 0; s < Streams; ++s) continues = continues && outer.step[s] == last.count * last.step[s];
        if (continues) {
            last.count *= outer.count;
        } else {
            loops[depth++] = outer;
        }
    }

    /// Calls f(offsets) for each turn of all but the `inner` innermost loops.
    template <class F>
    POOLX_DETAIL_INLINE void for_each_outer(std::size_t inner, const F& f) const {
        index_t turns[Most + 3]{};
        index_t offsets[Streams]{};
        do {
            f(offsets);
        } while (inner < depth && host::next_turn(loops + inner, depth - inner, turns, offsets));
    }
};

/// The loops over a box, for streams with these strides.
template <std::size_t R, std::same_as<shape<R>>... Strides>
POOLX_DETAIL_BOOKKEEPING loop_nest<sizeof...(Strides), R> loops_over(const shape<R>& extents,
                                                                     const Strides&... strides) {
    loop_nest<sizeof...(Strides), R> nest;
    for (std::size_t axis = R; axis-- > 0;) nest.wrap({extents[axis], {strides[axis]...}});
    return nest;
}

/// Cuts a shape into boxes of equal extents, but for the last along each axis.
template <std::size_t R>
struct grid {
    shape<R> whole;
    shape<R> cell;
    shape<R> counts;

    POOLX_DETAIL_BOOKKEEPING grid(const shape<R>& whole_extents, const shape<R>& cell_extents)
        : whole(whole_extents), cell(cell_extents) {
        for (std::size_t axis = 0; axis < R; ++axis)
            counts[axis] = whole[axis] == cell[axis] ? 1 : ceil_div(whole[axis], cell[axis]);
    }

    index_t size() const { return detail::volume(counts); }

    POOLX_DETAIL_BOOKKEEPING box<R> operator[](index_t number) const {
        box<R> part{number == 0 ? shape<R>{} : detail::unflatten(number, counts), cell};
        for (std::size_t axis = 0; axis < R; ++axis) {
            part.origin[axis] *= cell[axis];
            part.extents[axis] = lesser(cell[axis], whole[axis] - part.origin[axis]);
        }
        return part;
    }
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
