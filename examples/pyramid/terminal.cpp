#include "terminal.hpp"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>

#include <unistd.h>

namespace pyramid {
namespace {

std::atomic<int> pending_signal = 0;

void note_signal(int number) { pending_signal = number; }

} // namespace

progress::progress(double total, bool wanted) : total_(total), visible_(wanted && ::isatty(STDERR_FILENO) != 0) {
    advance(0);
}

progress::~progress() {
    if (visible_) std::fprintf(stderr, "\r%16s\r", "");
}

void progress::advance(double amount) {
    const std::scoped_lock alone(drawing_);
    done_ += amount;
    const auto percent = std::min(static_cast<int>(100 * done_ / total_), 100);
    if (visible_ && percent != shown_) std::fprintf(stderr, "\rpooling: %3d%%", percent);
    shown_ = percent;
}

void defer_interrupts() {
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
        // One that is ignored, as under nohup, stays so.
        if (std::signal(number, note_signal) == SIG_IGN) std::signal(number, SIG_IGN);
    }
    std::signal(SIGXFSZ, SIG_IGN); // A limit on file size then fails a write, as a full disk does.
}

void throw_if_interrupted() {
    if (pending_signal != 0) throw interrupted(pending_signal);
}

} // namespace pyramid
