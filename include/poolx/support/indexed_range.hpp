// Makes a C++20 view of anything that has size() and [] and is cheap to copy.
#pragma once

#include <poolx/tensor/shape.hpp>

#include <iterator>
#include <span> // declares enable_view and enable_borrowed_range at a fraction of the cost of <ranges>

namespace poolx::detail {

template <class Source>
class indexed_iterator {
public:
    using value_type = decltype(std::declval<const Source&>()[0]);
    using reference = value_type;
    using pointer = void;
    using difference_type = index_t;
    using iterator_concept = std::random_access_iterator_tag;
    /// Thrust needs this one, and does not mind that elements are given by value.
    using iterator_category = std::random_access_iterator_tag;

    indexed_iterator() = default;
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE indexed_iterator(const Source& source, index_t index) : source_(source), index_(index) {}

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE value_type operator[](index_t offset) const { return source_[index_ + offset]; }
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE value_type operator*() const { return source_[index_]; }

    POOLX_HOST_DEVICE indexed_iterator& operator+=(index_t offset) {
        index_ += offset;
        return *this;
    }
    POOLX_HOST_DEVICE indexed_iterator& operator-=(index_t offset) { return *this += -offset; }
    POOLX_HOST_DEVICE indexed_iterator& operator++() { return *this += 1; }
    POOLX_HOST_DEVICE indexed_iterator& operator--() { return *this -= 1; }
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE indexed_iterator operator++(int) { return {source_, index_++}; }
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE indexed_iterator operator--(int) { return {source_, index_--}; }
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE indexed_iterator operator+(index_t offset) const { return {source_, index_ + offset}; }
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE indexed_iterator operator-(index_t offset) const { return {source_, index_ - offset}; }
    friend indexed_iterator operator+(index_t offset, const indexed_iterator& i) { return i + offset; }

    // Spelled out, as the GPU cannot use the result of <=>.
    POOLX_HOST_DEVICE index_t operator-(const indexed_iterator& other) const { return index_ - other.index_; }
    POOLX_HOST_DEVICE bool operator==(const indexed_iterator& other) const { return index_ == other.index_; }
    POOLX_HOST_DEVICE bool operator<(const indexed_iterator& other) const { return index_ < other.index_; }
    POOLX_HOST_DEVICE bool operator>(const indexed_iterator& other) const { return index_ > other.index_; }
    POOLX_HOST_DEVICE bool operator<=(const indexed_iterator& other) const { return index_ <= other.index_; }
    POOLX_HOST_DEVICE bool operator>=(const indexed_iterator& other) const { return index_ >= other.index_; }

private:
    Source source_;
    index_t index_ = 0;
};

template <class Source>
struct indexed_range : Source {
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE indexed_iterator<Source> begin() const { return {*this, 0}; }
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE indexed_iterator<Source> end() const { return {*this, this->size()}; }
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE bool empty() const { return this->size() == 0; }
};

} // namespace poolx::detail

template <class Source>
inline constexpr bool std::ranges::enable_view<poolx::detail::indexed_range<Source>> = true;
template <class Source>
inline constexpr bool std::ranges::enable_borrowed_range<poolx::detail::indexed_range<Source>> = true;
