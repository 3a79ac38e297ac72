// A child that is forked after a threaded call finishes its own. If it hangs, the alarm ends it.
#include <poolx/poolx.hpp>

#include <sys/wait.h>
#include <unistd.h>

int main() {
    poolx::tensor<float, poolx::plain<2>> x({1000, 1000});
    x(999, 999) = 7;
    const auto last_maximum = [&] {
        return poolx::eval(poolx::max_pool(x, {.size = 2}), poolx::cpu{.threads = 2})(499, 499);
    };
    if (last_maximum() != 7) return 1;
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        _exit(last_maximum() == 7 ? 0 : 1);
    }
    int status = 1;
    waitpid(child, &status, 0);
    return status == 0 && last_maximum() == 7 ? 0 : 1;
}
