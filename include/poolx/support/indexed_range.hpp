// Makes a C++20 view of anything that has size() and [] and is cheap to copy.
#pragma once

#include <poolx/tensor/shape.hpp>

#include <compare>
#include <iterator>
#include <span> // declares enable_view and enable_borrowed_range at a fraction of the cost of <ranges>

namespace poolx::detail {

template <class Source>
class indexed_iterator {
public:
    using value_type = decltype(std::declval<const Source&>()[0]);
    using reference = value_type;
    using difference_type = index_t;
    using iterator_concept = std::random_access_iterator_tag;
    using iterator_category = std::input_iterator_tag;

    indexed_iterator() = default;
    indexed_iterator(Source source, index_t index) : source_(std::move(source)), index_(index) {}

    value_type operator*() const { return source_[index_]; }
    value_type operator[](index_t offset) const { return source_[index_ + offset]; }

    indexed_iterator& operator+=(index_t offset) {
        index_ += offset;
        return *this;
    }
    indexed_iterator& operator-=(index_t offset) { return *this += -offset; }
    indexed_iterator& operator++() { return *this += 1; }
    indexed_iterator& operator--() { return *this -= 1; }
    indexed_iterator operator++(int) { return {source_, index_++}; }
    indexed_iterator operator--(int) { return {source_, index_--}; }

    friend indexed_iterator operator+(indexed_iterator i, index_t offset) { return i += offset; }
    friend indexed_iterator operator+(index_t offset, indexed_iterator i) { return i += offset; }
    friend indexed_iterator operator-(indexed_iterator i, index_t offset) { return i -= offset; }
    friend index_t operator-(const indexed_iterator& a, const indexed_iterator& b) { return a.index_ - b.index_; }
    friend bool operator==(const indexed_iterator& a, const indexed_iterator& b) { return a.index_ == b.index_; }
    friend auto operator<=>(const indexed_iterator& a, const indexed_iterator& b) { return a.index_ <=> b.index_; }

private:
    Source source_;
    index_t index_ = 0;
};

template <class Source>
struct indexed_range : Source {
    indexed_iterator<Source> begin() const { return {*this, 0}; }
    indexed_iterator<Source> end() const { return {*this, this->size()}; }
    bool empty() const { return this->size() == 0; }
};

} // namespace poolx::detail

template <class Source>
inline constexpr bool std::ranges::enable_view<poolx::detail::indexed_range<Source>> = true;
template <class Source>
inline constexpr bool std::ranges::enable_borrowed_range<poolx::detail::indexed_range<Source>> = true;
