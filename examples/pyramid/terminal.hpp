// Progress and interrupts.
#pragma once

#include <mutex>
#include <stdexcept>

namespace pyramid {

/// Shows a percentage on standard error, if that is a terminal, and wipes it at the end.
class progress {
public:
    progress(double total, bool wanted);
    progress(const progress&) = delete;
    progress& operator=(const progress&) = delete;
    ~progress();

    /// Any thread may call this.
    void advance(double amount);

private:
    std::mutex drawing_;
    double total_;
    double done_ = 0;
    int shown_ = -1;
    bool visible_;
};

struct interrupted : std::runtime_error {
    explicit interrupted(int number) : std::runtime_error("interrupted; nothing was written"), signal(number) {}
    int signal;
};

/// From now on a signal to stop waits for `throw_if_interrupted`, so that the stack unwinds and cleans up.
void defer_interrupts();
void throw_if_interrupted();

} // namespace pyramid
