#include "buffer.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace test {
namespace {

constexpr char pattern = 0x5a;

} // namespace

extents layout::arrange(const extents& values) const {
    if (kind == family::plain) return reference::spatial(values);
    extents result = values;
    if (kind == family::channels_last) std::rotate(result.begin() + 1, result.begin() + 2, result.end());
    return result;
}

std::string layout::name() const {
    const char* names[] = {"channels_last<", "channels_first<", "plain<"};
    return names[static_cast<int>(kind)] + std::to_string(spatial_rank) + ">";
}

std::string text(const extents& values) {
    std::string result;
    for (const index_t value : values) result.append(result.empty() ? "" : ", ").append(std::to_string(value));
    return std::string("{").append(result).append("}");
}

buffer::buffer(element_type type, const extents& shape, const extents& strides, bool guard_the_end)
    : type_(std::move(type)), shape_(shape), strides_(strides) {
    if (reference::product(shape) == 0) return;
    const auto element = static_cast<index_t>(type_.size);
    index_t below = 0;
    index_t span = element;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const index_t reach = std::abs(strides[axis]) * (shape[axis] - 1) * element;
        span += reach;
        if (strides[axis] < 0) below += reach;
    }
    const index_t page = sysconf(_SC_PAGESIZE);
    const index_t usable = (span + page - 1) / page * page;
    const auto total = static_cast<std::size_t>(usable + 2 * page);
    void* pages = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    mapping_.reset(static_cast<char*>(pages), [total](char* start) { munmap(start, total); });
    begin_ = mapping_.get() + page;
    end_ = begin_ + usable;
    if (mprotect(begin_, static_cast<std::size_t>(usable), PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    origin_ = (guard_the_end ? end_ - span : begin_) + below;
    scrub();
}

template <class F>
void buffer::for_each_cell(F f) const {
    const index_t count = reference::product(shape_);
    const auto element = static_cast<index_t>(type_.size);
    const extents rows(shape_.begin(), shape_.end() - 1);
    extents position(rows.size());
    for (index_t flat = 0; flat < count; reference::next(position, rows)) {
        index_t offset = 0;
        for (std::size_t axis = 0; axis < rows.size(); ++axis) offset += position[axis] * strides_[axis];
        for (index_t i = 0; i < shape_.back(); ++i) f(flat++, origin_ + (offset + i * strides_.back()) * element);
    }
}

template <class Wide>
void buffer::store(const reference::array<Wide>& values) {
    for_each_cell([&](index_t flat, char* cell) { type_.store(cell, &values[flat]); });
}

template <class Wide>
reference::array<Wide> buffer::load() const {
    reference::array<Wide> values(shape_);
    for_each_cell([&](index_t flat, char* cell) { type_.load(cell, &values[flat]); });
    return values;
}

template void buffer::store(const reference::array<double>&);
template void buffer::store(const reference::array<integer>&);
template reference::array<double> buffer::load() const;
template reference::array<integer> buffer::load() const;

std::string buffer::bytes() const { return {begin_, end_}; }

void buffer::scrub() { std::fill(begin_, end_, pattern); }

bool buffer::gaps_are_untouched() const {
    std::string copy = bytes();
    for_each_cell([&](index_t, char* cell) { std::memset(copy.data() + (cell - begin_), pattern, type_.size); });
    return copy.find_first_not_of(pattern) == std::string::npos;
}

} // namespace test
