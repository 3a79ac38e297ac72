#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <utility>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace poolx::detail {

/// Touching a large new tensor page by page takes several times as long as pooling into it. Only a hint.
inline void ask_for_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
    constexpr std::size_t huge_page = std::size_t{2} << 20;
    if (bytes >= 2 * huge_page && std::align(huge_page, huge_page, memory, bytes) != nullptr)
        madvise(memory, bytes / huge_page * huge_page, MADV_HUGEPAGE);
#endif
}

/// Owns default-initialised elements that start on a cache line.
template <class T>
class aligned_array {
public:
    explicit aligned_array(std::size_t size)
        : memory_(size == 0 ? nullptr : static_cast<T*>(::operator new(size * sizeof(T), alignment))), size_(size) {
        detail::ask_for_huge_pages(data(), size * sizeof(T));
        std::uninitialized_default_construct_n(data(), size);
    }

    aligned_array(const aligned_array&) = delete;
    aligned_array& operator=(const aligned_array&) = delete;
    ~aligned_array() { std::destroy_n(data(), size_); }

    T* data() const { return memory_.get(); }

private:
    static constexpr std::align_val_t alignment{alignof(T) > 64 ? alignof(T) : 64};

    struct release {
        void operator()(T* memory) const { ::operator delete(memory, alignment); }
    };

    std::unique_ptr<T, release> memory_;
    std::size_t size_ = 0;
};

} // namespace poolx::detail
