// Runs numbered tasks on OpenMP's threads or on a user's.
#pragma once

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

/// How many workers are worth waking for work that moves so many bytes.
inline int workers_for(const cpu& executor, index_t tasks, double bytes) {
    constexpr double least_share = 96 * 1024;
    if (tasks < 2 || bytes < 2 * least_share) return 1;
    const double useful =
        bytes / least_share < static_cast<double>(tasks) ? bytes / least_share : static_cast<double>(tasks);
    return static_cast<int>(greater(lesser(thread_limit(executor), static_cast<index_t>(useful)), 1));
}

/// Hands out stretches of tasks, shorter towards the end so that the workers finish together.
class task_queue {
public:
    task_queue(index_t tasks, int workers) : tasks_(tasks), shares_(workers == 1 ? 1 : 2 * index_t{workers}) {}

    bool take(index_t& first, index_t& end) {
        first = next_.load(std::memory_order_relaxed);
        do {
            if (first >= tasks_) return false;
            end = first + ceil_div(tasks_ - first, shares_);
        } while (!next_.compare_exchange_weak(first, end, std::memory_order_relaxed));
        return true;
    }

    void cancel() { next_.store(tasks_, std::memory_order_relaxed); }

private:
    index_t tasks_;
    index_t shares_;
    std::atomic<index_t> next_{0};
};

/// A worker's place in the queue. Asking for the next task claims it, so a worker can prefetch for that.
class task_cursor {
public:
    explicit task_cursor(task_queue& queue) : queue_(queue) {}

    bool has_next() {
        if (next_ == end_ && !queue_.take(next_, end_)) end_ = next_;
        return next_ < end_;
    }

    index_t next() const { return next_; }
    index_t take() { return next_++; }

private:
    task_queue& queue_;
    index_t next_ = 0;
    index_t end_ = 0;
};

/// Calls work(context, queue) on each worker. The first exception ends the queue and reaches the caller.
POOLX_DETAIL_BOOKKEEPING inline void run_workers(const cpu& executor, int workers, index_t tasks,
                                                 void (*work)(const void*, task_queue&), const void* context) {
    task_queue queue(tasks, workers);
    if (workers == 1) return work(context, queue);
#ifdef __cpp_exceptions
    std::exception_ptr failure;
    std::atomic<bool> failed{false};
    const auto worker = [&](int /*number*/) noexcept {
        try {
            work(context, queue);
        } catch (...) {
            queue.cancel();
            if (!failed.exchange(true)) failure = std::current_exception();
        }
    };
#else
    const auto worker = [&](int /*number*/) { work(context, queue); };
#endif
    if (executor.parallel_for) {
        executor.parallel_for(workers, std::ref(worker));
    } else {
#ifdef _OPENMP
#pragma omp parallel num_threads(workers)
#endif
        worker(0);
    }
#ifdef __cpp_exceptions
    if (failure) std::rethrow_exception(failure);
#endif
}

template <class Work>
void run_workers(const cpu& executor, int workers, index_t tasks, const Work& work) {
    host::run_workers(
        executor, workers, tasks,
        [](const void* context, task_queue& queue) { (*static_cast<const Work*>(context))(queue); }, &work);
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
