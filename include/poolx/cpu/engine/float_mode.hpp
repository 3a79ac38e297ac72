// The rounding direction, flush-to-zero and traps belong to a thread, so a worker borrows the caller's.
#pragma once

#include <poolx/support/config.hpp>

#include <cfenv>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// That of the thread which makes it.
class float_mode {
public:
#ifdef FE_DFL_MODE
    // Cheaper than the whole environment.
    float_mode() { ::fegetmode(&mode_); }
    void apply() const { ::fesetmode(&mode_); }

private:
    ::femode_t mode_;
#else
    float_mode() { std::fegetenv(&mode_); }
    void apply() const {
        std::fexcept_t flags;
        std::fegetexceptflag(&flags, FE_ALL_EXCEPT);
        std::fesetenv(&mode_);
        std::fesetexceptflag(&flags, FE_ALL_EXCEPT);
    }

private:
    std::fenv_t mode_;
#endif
};

class borrowed_float_mode {
public:
    explicit borrowed_float_mode(const float_mode& mode) { mode.apply(); }
    borrowed_float_mode(const borrowed_float_mode&) = delete;
    borrowed_float_mode& operator=(const borrowed_float_mode&) = delete;
    ~borrowed_float_mode() { own_.apply(); }

private:
    float_mode own_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
