#pragma once

#include <cstdio>
#include <cstdlib>

#include <sys/wait.h>
#include <unistd.h>

/// Whether a forked child passes a check and exits cleanly. If it hangs, the alarm ends it.
template <class Check>
bool passes_in_child(const char* name, const Check& check) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        std::exit(check() ? 0 : 1);
    }
    int status = 1;
    waitpid(child, &status, 0);
    if (status != 0) std::fprintf(stderr, "failed with status %d: %s\n", status, name);
    return status == 0;
}

/// Starts OpenMP's threads as a program's own code would. Gives their number.
inline int start_own_team() {
    int threads = 0;
#ifdef _OPENMP
#pragma omp parallel num_threads(2) reduction(+ : threads)
#endif
    ++threads;
    return threads;
}
