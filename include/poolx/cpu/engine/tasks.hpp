// Runs numbered tasks on OpenMP's threads or on a user's.
#pragma once

#include <poolx/cpu/calls.hpp>
#include <poolx/cpu/engine/float_mode.hpp>
#include <poolx/cpu/machine.hpp>
#include <poolx/eager/executor.hpp>

#include <atomic>
#include <exception>

#ifdef _OPENMP
#include <poolx/cpu/engine/forks.hpp>

#include <omp.h>
#else
#include <thread>
#endif

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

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
    if (tasks < 2 || bytes < machine::least_shared) return 1;
    double least_share = machine::least_share;
#ifdef _OPENMP
    // Its workers are started for each job.
    if (!executor.parallel_for && has_lost_team()) least_share = machine::least_share_of_new_thread;
#endif
    const double useful =
        bytes / least_share < static_cast<double>(tasks) ? bytes / least_share : static_cast<double>(tasks);
    return static_cast<int>(greater(lesser(thread_limit(executor), static_cast<index_t>(useful)), 1));
}

/// The first task of one of so many equal shares.
inline index_t first_of_share(index_t tasks, index_t shares, index_t share) {
    const index_t each = tasks / shares;
    return share * each + lesser(share, tasks - each * shares);
}

/// Each worker starts on its own share of the tasks, so that it meets the part of a tensor that its cache holds from
/// the call before. Then it helps the others.
class task_queue {
public:
    task_queue(index_t tasks, int workers) : count_(lesser(workers, most_shares)) {
        for (index_t i = 0; i < count_; ++i) {
            shares_[i].next.store(first_of_share(tasks, count_, i), std::memory_order_relaxed);
            shares_[i].end = first_of_share(tasks, count_, i + 1);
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

    struct alignas(cache_line) share {
        std::atomic<index_t> next;
        index_t end;
    };

    index_t count_;
    share shares_[most_shares];
};

/// A worker's place among the tasks. Asking for the next claims it, so a worker can prefetch for that.
class task_cursor {
public:
    task_cursor(task_queue& queue, int worker) : queue_(&queue), worker_(worker) {}
    task_cursor(index_t first, index_t end) : next_(first), end_(end) {}

    bool has_next() {
        if (next_ == end_ && (queue_ == nullptr || !queue_->take(worker_, next_, end_))) end_ = next_;
        return next_ < end_;
    }
    index_t next() const { return next_; }
    index_t take() { return next_++; }

private:
    task_queue* queue_ = nullptr;
    int worker_ = 0;
    index_t next_ = 0;
    index_t end_ = 0;
};

struct job {
    void (*work)(const void* context, task_cursor);
    const void* context;
    index_t tasks;
    /// What the workers will read of the caller's memory. They ask for all its lines at once.
    const std::byte* shared;
    const std::byte* shared_end;
};

/// Asks for all lines at once, where loads or stores would wait for one after another.
template <bool ToWrite = false>
POOLX_DETAIL_INLINE void prefetch_lines(const void* begin, const void* end) {
    for (const auto* line = static_cast<const std::byte*>(begin); line < end; line += cache_line)
        __builtin_prefetch(line, ToWrite);
}

#ifdef _OPENMP
template <class Worker>
void run_on_openmp(int workers, int threads, const job& what, const Worker& worker) {
    const auto run_team = [&](int size) {
        // Each pointer that a thread must follow is a trip to the caller's cache, so it gets these in one.
        const Worker* own = &worker;
        const std::byte* shared = what.shared;
        const std::byte* shared_end = what.shared_end;
        int count = workers;
#pragma omp parallel num_threads(size) firstprivate(own, shared, shared_end, count)
        {
            prefetch_lines(own, own + 1);
            prefetch_lines(shared, shared_end);
            for (int number = omp_get_thread_num(); number < count; number += omp_get_num_threads()) (*own)(number);
        }
    };
    // libgomp ends and recreates threads when a team shrinks and grows, so a lasting one always has one size.
    if (!has_lost_team()) return run_team(threads);
    if (call_on_new_thread([&] { run_team(workers); })) return;
    for (int number = 0; number < workers; ++number) worker(number);
}
#endif

/// Calls the job's work on each worker. The first exception ends the queue and reaches the caller.
[[gnu::noinline]] inline void run_workers(const cpu& executor, const job& what, double bytes) {
    const int workers = workers_for(executor, what.tasks, bytes);
    if (workers == 1) return what.work(what.context, {0, what.tasks});
    const bool steals = bytes > machine::least_stolen_share * workers;
    task_queue queue(what.tasks, steals ? workers : 0);
    const auto work = [what, workers, shared_queue = steals ? &queue : nullptr, mode = float_mode()](int number) {
        const borrowed_float_mode as_the_caller(mode);
        what.work(what.context, shared_queue != nullptr ? task_cursor(*shared_queue, number)
                                                        : task_cursor(first_of_share(what.tasks, workers, number),
                                                                      first_of_share(what.tasks, workers, number + 1)));
    };
#ifdef __cpp_exceptions
    std::exception_ptr failure;
    std::atomic<bool> failed{false};
    const auto worker = [work, &queue, &failed, &failure](int number) noexcept {
        try {
            work(number);
        } catch (...) {
            queue.cancel();
            if (!failed.exchange(true)) failure = std::current_exception();
        }
    };
#else
    const auto& worker = work;
#endif
    if (executor.parallel_for) {
        const auto fetch_and_work = [&](int number) {
            prefetch_lines(what.shared, what.shared_end);
            worker(number);
        };
        executor.parallel_for(workers, std::ref(fetch_and_work));
    } else {
#ifdef _OPENMP
        run_on_openmp(workers, thread_limit(executor), what, worker);
#endif
    }
    // The next call will write these lines, which the workers' caches now share.
    prefetch_lines<true>(what.shared, what.shared_end);
    prefetch_lines<true>(&worker, &worker + 1);
#ifdef __cpp_exceptions
    if (failure) std::rethrow_exception(failure);
#endif
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
