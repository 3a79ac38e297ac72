// Tells a tape whether poolx has written to the memory that it reads, through whichever view.
#pragma once

#include <poolx/graph/node.hpp>

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <vector>

namespace poolx::detail {

class write_watch {
public:
    write_watch() = default;
    write_watch(const write_watch&) = delete;
    write_watch& operator=(const write_watch&) = delete;
    ~write_watch() { stop(); }

    /// Watches the inputs among the nodes, and no others.
    POOLX_DETAIL_BOOKKEEPING void start(node_list order) {
        // A child must not inherit the lock from a thread that it does not have.
        [[maybe_unused]] static const int status =
            pthread_atfork([] { all().lock.lock(); }, [] { all().lock.unlock(); }, [] { all().lock.unlock(); });
        stop();
        arrays_.clear();
        numbers_.clear();
        for (const node* n : order) {
            if (n->facts.role != node_role::input) continue;
            arrays_.push_back({n->memory, n->element.size, n->rank, numbers_.size()});
            for (const index_t* list : {n->extents, n->strides}) {
                for (std::size_t axis = 0; axis < n->rank; ++axis) numbers_.push_back(list[axis]);
            }
        }
        const std::lock_guard guard(all().lock);
        is_intact_ = true;
        next_ = all().first.exchange(this, std::memory_order_relaxed);
        if (next_ != nullptr) next_->previous_ = this;
    }

    bool is_intact() const {
        const std::lock_guard guard(all().lock);
        return is_intact_;
    }

    static void note_write(const address_set& written) {
        if (all().first.load(std::memory_order_relaxed) != nullptr) spoil_watches(written);
    }

private:
    struct watches {
        std::mutex lock;
        std::atomic<write_watch*> first;
    };

    struct array {
        const void* first;
        index_t element_size;
        std::size_t rank;
        /// Where its extents start in `numbers_`. Its strides follow.
        std::size_t numbers;
    };

    [[gnu::visibility("default")]] static watches& all() {
        static watches intact{};
        return intact;
    }

    POOLX_DETAIL_BOOKKEEPING static void spoil_watches(const address_set& written) {
        const std::lock_guard guard(all().lock);
        for (write_watch* next = all().first.load(std::memory_order_relaxed); next != nullptr;) {
            write_watch& watch = *std::exchange(next, next->next_);
            for (const array& a : watch.arrays_) {
                const index_t* extents = watch.numbers_.data() + a.numbers;
                if (address_set(a.first, a.element_size, a.rank, extents, extents + a.rank).meets(written))
                    watch.unlink();
            }
        }
    }

    void stop() {
        const std::lock_guard guard(all().lock);
        unlink();
    }

    void unlink() {
        if (!std::exchange(is_intact_, false)) return;
        if (next_ != nullptr) next_->previous_ = previous_;
        if (previous_ != nullptr) previous_->next_ = next_;
        if (previous_ == nullptr) all().first.store(next_, std::memory_order_relaxed);
        previous_ = nullptr;
    }

    std::vector<array> arrays_;
    std::vector<index_t> numbers_;
    /// Only those that are intact are in the list.
    bool is_intact_ = false;
    write_watch* previous_ = nullptr;
    write_watch* next_ = nullptr;
};

} // namespace poolx::detail
