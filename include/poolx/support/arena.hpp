// Memory that lasts for one call. Each thread keeps its blocks, so a repeated call allocates nothing.
#pragma once

#include <poolx/support/aligned_array.hpp>
#include <poolx/tensor/index_math.hpp>

#include <new>
#include <span>
#include <utility>

namespace poolx::detail {

inline constexpr index_t cache_line = 64;

inline std::byte* aligned(std::byte* from, index_t alignment) {
    return from + (-reinterpret_cast<std::uintptr_t>(from) & static_cast<std::uintptr_t>(alignment - 1));
}

/// What it takes to keep elements of some type in raw memory.
struct element_storage {
    index_t size;
    index_t alignment;
    /// Null where bytes will do.
    void (*construct)(void* first, index_t count) = nullptr;
    void (*destroy)(void* first, index_t count) = nullptr;
};

/// A thread's idle blocks. A call takes blocks off the list, so a functor that calls poolx again finds others.
class spare_blocks {
public:
    struct alignas(cache_line) block {
        block* next;
        std::size_t bytes;
    };

    static spare_blocks& of_this_thread() {
        thread_local spare_blocks blocks;
        return blocks;
    }

    /// The smallest that is large enough.
    block* take(std::size_t bytes) {
        for (block** link = &smallest_; *link != nullptr; link = &(*link)->next) {
            if ((*link)->bytes >= bytes) return std::exchange(*link, (*link)->next);
        }
        thread_local const releaser until_exit;
        free_all();
        void* memory = ::operator new(sizeof(block) + bytes, alignment);
        detail::ask_for_huge_pages(memory, bytes);
        return new (memory) block{nullptr, bytes};
    }

    void give_back(block* used) {
        block** link = &smallest_;
        while (*link != nullptr && (*link)->bytes < used->bytes) link = &(*link)->next;
        used->next = std::exchange(*link, used);
    }

    void free_all() {
        while (smallest_ != nullptr) ::operator delete(std::exchange(smallest_, smallest_->next), alignment);
    }

private:
    static constexpr std::align_val_t alignment{cache_line};

    /// The list itself has no destructor, so that one that runs later may still call poolx.
    struct releaser {
        ~releaser() { of_this_thread().free_all(); }
    };

    block* smallest_ = nullptr;
};

class arena {
public:
    /// Starts on memory that the caller owns, so that small calls need no other.
    arena(std::byte* local, std::size_t bytes)
        : local_(local), local_end_(local + bytes), next_(local_), end_(local_end_) {}
    arena(const arena&) = delete;
    arena& operator=(const arena&) = delete;
    ~arena() {
        if (living_ != nullptr || blocks_ != nullptr) clear();
    }

    [[gnu::noinline]] void clear() {
        for (; living_ != nullptr; living_ = living_->next) living_->destroy(living_->first, living_->count);
        while (blocks_ != nullptr) spare_blocks::of_this_thread().give_back(std::exchange(blocks_, blocks_->next));
        next_ = local_;
        end_ = local_end_;
    }

    /// What has been taken of the memory that it started on.
    const std::byte* local_begin() const { return local_; }
    const std::byte* local_used() const { return blocks_ == nullptr ? next_ : local_end_; }

    void leave_local(index_t bytes) {
        if (blocks_ == nullptr) add_block(bytes);
    }

    /// Blocks double, so it then holds some megabytes.
    bool has_grown() const {
        return blocks_ != nullptr && blocks_->next != nullptr && blocks_->bytes >= (std::size_t{4} << 20);
    }

    void* take(index_t bytes, index_t alignment) {
        if (bytes + alignment > end_ - next_) add_block(bytes + alignment);
        std::byte* first = aligned(next_, alignment);
        next_ = first + bytes;
        return first;
    }

    /// Uninitialised.
    template <class T>
    T* list(index_t count) {
        static_assert(std::is_trivially_destructible_v<T>);
        return static_cast<T*>(take(count * static_cast<index_t>(sizeof(T)), alignof(T)));
    }

    /// Value-initialised.
    template <class T>
    std::span<T> array(std::size_t count) {
        T* first = list<T>(static_cast<index_t>(count));
        for (std::size_t i = 0; i < count; ++i) new (first + i) T();
        return {first, count};
    }

    /// It is destroyed with the arena.
    template <class T, class... Arguments>
    T& make(Arguments&&... arguments) {
        void* place = take(sizeof(T), alignof(T));
        if constexpr (std::is_trivially_destructible_v<T>) {
            return *new (place) T(std::forward<Arguments>(arguments)...);
        } else {
            living& object =
                make<living>(living{nullptr, [](void* t, index_t) { static_cast<T*>(t)->~T(); }, place, 1});
            T& made = *new (place) T(std::forward<Arguments>(arguments)...);
            object.next = std::exchange(living_, &object);
            return made;
        }
    }

    /// Default-initialised, and on a cache line.
    [[gnu::noinline]] std::byte* elements(const element_storage& type, index_t count) {
        void* first = take(count * type.size, greater(type.alignment, cache_line));
        if (type.construct != nullptr) {
            living& objects = make<living>(living{living_, type.destroy, first, count});
            type.construct(first, count);
            living_ = &objects;
        }
        return static_cast<std::byte*>(first);
    }

private:
    [[gnu::noinline]] void add_block(index_t bytes) {
        const index_t last = blocks_ == nullptr ? 0 : static_cast<index_t>(blocks_->bytes);
        const index_t size = greater(bytes, lesser(2 * last + 64 * 1024, index_t{4} << 20));
        spare_blocks::block* fresh = spare_blocks::of_this_thread().take(static_cast<std::size_t>(size));
        fresh->next = std::exchange(blocks_, fresh);
        next_ = reinterpret_cast<std::byte*>(fresh + 1);
        end_ = next_ + fresh->bytes;
    }

    struct living {
        const living* next;
        void (*destroy)(void* first, index_t count);
        void* first;
        index_t count;
    };

    std::byte* local_;
    std::byte* local_end_;
    std::byte* next_;
    std::byte* end_;
    spare_blocks::block* blocks_ = nullptr;
    const living* living_ = nullptr;
};

template <std::size_t Bytes>
class local_arena : public arena {
public:
    local_arena() : arena(bytes_, Bytes) {}

private:
    alignas(cache_line) std::byte bytes_[Bytes];
};

/// A list that grows in an arena.
template <class T>
class arena_list {
public:
    explicit arena_list(arena& home) : home_(home) {}

    T& push_back(const T& item) {
        if (size_ == capacity_) grow();
        return *new (first_ + size_++) T(item);
    }
    void pop_back() { --size_; }
    void clear() { size_ = 0; }

    bool empty() const { return size_ == 0; }
    std::size_t size() const { return size_; }
    T& operator[](std::size_t i) const { return first_[i]; }
    T& back() const { return first_[size_ - 1]; }
    std::span<T> all() const { return {first_, size_}; }

private:
    POOLX_DETAIL_BOOKKEEPING void grow() {
        T* longer = home_.list<T>(static_cast<index_t>(capacity_ = 2 * capacity_ + 8));
        for (std::size_t i = 0; i < size_; ++i) new (longer + i) T(first_[i]);
        first_ = longer;
    }

    arena& home_;
    T* first_ = nullptr;
    std::size_t size_ = 0;
    std::size_t capacity_ = 0;
};

/// Elements that are used again and again. Growing loses them.
class room {
public:
    std::byte* reserve(arena& memory, const element_storage& type, index_t count) {
        if (count > count_) {
            const index_t grown = greater(count, count_ + count_ / 2);
            first_ = memory.elements(type, grown);
            count_ = grown;
        }
        return first_;
    }

private:
    std::byte* first_ = nullptr;
    index_t count_ = 0;
};

} // namespace poolx::detail
