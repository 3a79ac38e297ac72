// Builds a pyramid of ever coarser copies of a volume. docs/pyramid.md describes it.
#include "build.hpp"
#include "terminal.hpp"

#include <csignal>
#include <iostream>

int main(int argc, char** argv) {
    using namespace pyramid;
    try {
        const options settings = parse_options("pyramid", {argv + 1, argv + argc});
        if (settings.help) {
            std::cout << *settings.help;
            return 0;
        }
        defer_interrupts();
        team alone;
        print_summary(std::cout, settings, build_pyramid(settings, alone));
        return 0;
    } catch (const std::exception& error) {
        std::cerr << "pyramid: " << error.what() << '\n';
        // A shell stops its script only if the program dies of the signal.
        if (const auto* stop = dynamic_cast<const interrupted*>(&error)) {
            std::signal(stop->signal, SIG_DFL);
            std::raise(stop->signal);
        }
        return dynamic_cast<const usage_error*>(&error) != nullptr ? 2 : 1;
    }
}
