// Runs numbered tasks on OpenMP's threads or on a user's.
#pragma once

#include <poolx/detail/index_math.hpp>
#include <poolx/executor.hpp>

#include <atomic>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#else
#include <thread>
#endif

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

inline int thread_limit(const cpu& executor) {
#ifdef _OPENMP
    return executor.threads > 0 ? executor.threads : omp_get_max_threads();
#else
    if (!executor.parallel_for) return 1;
    return executor.threads > 0 ? executor.threads : static_cast<int>(std::thread::hardware_concurrency());
#endif
}

/// How many workers are worth waking for work that is like moving so many bytes.
inline int workers_for(const cpu& executor, index_t tasks, double bytes) {
    constexpr double least_share = 64 * 1024;
    if (tasks < 2 || bytes < 2 * least_share) return 1;
    const double useful =
        bytes / least_share < static_cast<double>(tasks) ? bytes / least_share : static_cast<double>(tasks);
    return static_cast<int>(greater(lesser(thread_limit(executor), static_cast<index_t>(useful)), 1));
}

/// Each worker starts on its own share of the tasks, so that it meets the part of a tensor that its cache holds from
/// the call before. Then it helps the others.
class task_queue {
public:
    task_queue(index_t tasks, int workers) : count_(lesser(workers, most_shares)) {
        for (index_t i = 0; i < count_; ++i) {
            const index_t first = i == 0 ? 0 : shares_[i - 1].end;
            shares_[i].next.store(first, std::memory_order_relaxed);
            shares_[i].end = first + tasks / count_ + (i < tasks % count_ ? 1 : 0);
        }
    }

    /// Hands out stretches of a share, shorter towards its end so that the workers finish together.
    POOLX_DETAIL_BOOKKEEPING bool take(int worker, index_t& first, index_t& end) {
        for (index_t i = 0; i < count_; ++i) {
            share& from = shares_[(worker + i) % count_];
            for (first = from.next.load(std::memory_order_relaxed); first < from.end;) {
                end = first + ceil_div(from.end - first, 4);
                if (from.next.compare_exchange_weak(first, end, std::memory_order_relaxed)) return true;
            }
        }
        return false;
    }

    void cancel() {
        for (index_t i = 0; i < count_; ++i) shares_[i].next.store(shares_[i].end, std::memory_order_relaxed);
    }

private:
    static constexpr index_t most_shares = 64;

    struct alignas(64) share {
        std::atomic<index_t> next;
        index_t end;
    };

    index_t count_;
    share shares_[most_shares];
};

/// A worker's place in the queue. Asking for the next task claims it, so a worker can prefetch for that.
class task_cursor {
public:
    task_cursor(task_queue& queue, int worker) : queue_(queue), worker_(worker) {}

    bool has_next() {
        if (next_ == end_ && !queue_.take(worker_, next_, end_)) end_ = next_;
        return next_ < end_;
    }

    index_t next() const { return next_; }
    index_t take() { return next_++; }

private:
    task_queue& queue_;
    int worker_;
    index_t next_ = 0;
    index_t end_ = 0;
};

/// Calls work(context, cursor) on each worker. The first exception ends the queue and reaches the caller.
POOLX_DETAIL_BOOKKEEPING inline void run_workers(const cpu& executor, int workers, index_t tasks,
                                                 void (*work)(const void*, task_cursor), const void* context) {
    task_queue queue(tasks, workers);
    if (workers == 1) return work(context, {queue, 0});
#ifdef __cpp_exceptions
    std::exception_ptr failure;
    std::atomic<bool> failed{false};
    const auto worker = [&](int number) noexcept {
        try {
            work(context, {queue, number});
        } catch (...) {
            queue.cancel();
            if (!failed.exchange(true)) failure = std::current_exception();
        }
    };
#else
    const auto worker = [&](int number) { work(context, {queue, number}); };
#endif
    if (executor.parallel_for) {
        executor.parallel_for(workers, std::ref(worker));
    } else {
#ifdef _OPENMP
        // libgomp ends and recreates threads when a team shrinks and grows, so it always has one size.
#pragma omp parallel num_threads(thread_limit(executor))
        if (omp_get_thread_num() < workers) worker(omp_get_thread_num());
#else
        worker(0);
#endif
    }
#ifdef __cpp_exceptions
    if (failure) std::rethrow_exception(failure);
#endif
}

template <class Work>
void run_workers(const cpu& executor, int workers, index_t tasks, const Work& work) {
    host::run_workers(
        executor, workers, tasks,
        [](const void* context, task_cursor mine) { (*static_cast<const Work*>(context))(mine); }, &work);
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
