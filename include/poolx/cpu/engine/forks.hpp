// OpenMP's threads do not survive a fork, and libgomp would wait for them for ever, whoever started them.
#pragma once

#include <poolx/support/config.hpp>

#include <cstdio>
#include <cstring>

#include <pthread.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// A child inherits the answer.
inline bool may_have_had_threads() {
#if __has_include(<sys/single_threaded.h>)
    return __libc_single_threaded == 0;
#else
    return true;
#endif
}

/// Whether this process may be a child that has not called exec.
inline bool may_be_forked() {
#ifdef __linux__
    char status[512]{};
    if (std::FILE* file = std::fopen("/proc/self/stat", "re")) {
        status[std::fread(status, 1, sizeof status - 1, file)] = '\0';
        std::fclose(file);
    }
    constexpr unsigned forked_without_exec = 0x40;
    unsigned flags = 0;
    const char* end_of_name = std::strrchr(status, ')');
    return end_of_name == nullptr || std::sscanf(end_of_name, ") %*c %*d %*d %*d %*d %*d %u", &flags) != 1 ||
           (flags & forked_without_exec) != 0;
#else
    return false;
#endif
}

/// Hidden, so that each shared object has its own: a handler goes when the one that registered it is unloaded.
[[gnu::visibility("hidden")]] inline bool is_child_of_threads() {
    static bool is_child = may_have_had_threads() && may_be_forked();
    [[maybe_unused]] static const int status =
        pthread_atfork(nullptr, nullptr, [] { is_child = is_child || may_have_had_threads(); });
    return is_child;
}

/// Watches from the start, as the fork may come before the first call.
[[gnu::visibility("hidden")]] inline const bool was_loaded_in_child = is_child_of_threads();

/// Each thread has a team of its own, so only the one that forked has lost any.
inline bool has_lost_team() {
#ifdef __linux__
    return is_child_of_threads() && syscall(SYS_gettid) == getpid();
#else
    return is_child_of_threads();
#endif
}

/// Waits for f to end. False if no thread could be started.
template <class F>
bool call_on_new_thread(F f) {
    const auto call = [](void* function) -> void* { return (*static_cast<F*>(function))(), nullptr; };
    pthread_t thread;
    return pthread_create(&thread, nullptr, call, &f) == 0 && pthread_join(thread, nullptr) == 0;
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
