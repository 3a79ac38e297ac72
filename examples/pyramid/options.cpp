#include "options.hpp"

#include <CLI/CLI.hpp>

#include <cmath>

namespace pyramid {
namespace {

constexpr const char* description = R"(
Makes ever coarser copies of an array, as level_1.npy, level_2.npy, ... or as OME-Zarr,
and preview.png. It works in tiles, so the input may be larger than memory.
With no input it computes a head phantom.

The input has 1 to 5 axes of bool, integers or floats, in C or Fortran order and either byte order.
)";

/// An option whose value is one of some names, and gives its place among them.
template <class Store>
void add_choice(CLI::App& app, const std::string& flags, const std::vector<std::string>& names, const std::string& help,
                Store store) {
    const auto take = [names, store](const std::string& given) {
        store(std::ranges::find(names, given) - names.begin());
    };
    app.add_option_function<std::string>(flags, take, help)->check(CLI::IsMember(names));
}

} // namespace

options parse_options(const std::string& command, std::span<const char* const> arguments) {
    options result;
    std::string input;
    std::string output = result.output.string();
    const CLI::Validator not_empty([](const std::string& text) { return text.empty() ? "needs a value" : ""; }, "");
    CLI::App app(description, command);
    app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    const auto* given_input = app.add_option("input", input, "An .npy file")->check(not_empty);
    app.add_option("-o,--output", output, "A new or empty folder (pyramid_output)")->check(not_empty);
    app.add_flag("--overwrite", result.overwrite,
                 "Use a folder that is not empty, and replace an earlier pyramid's own files");
    add_choice(app, "--format", {"npy", "ome-zarr", "ome-zarr-0.4"}, "ome-zarr is version 0.5 (npy)",
               [&](auto place) { result.written_as = static_cast<format>(place); });
    add_choice(app, "-m,--method", {std::begin(method_names), std::end(method_names)},
               "Integers need it: mean for intensities, mode for labels (mean for floats, mode for bool)",
               [&](auto place) { result.how = static_cast<method>(place); });
    app.add_option_function<long double>(
        "--ignore", [&](long double value) { result.ignore = value; },
        "A label that wins a mode only where there is no other");
    add_choice(app, "--ties", {"smallest", "first"}, "Which label wins a tie in the mode (first)",
               [&](auto place) { result.first_wins = place == 1; });
    app.add_flag("--from-source", result.from_source, "Take each mode or median of the input, not of the level before");
    app.add_option("--axes", result.axes,
                   "One of t, c, z, y and x for each axis. Needed for 4 or 5, or for 3 if one has at most 8 cells (the "
                   "end of zyx)")
        ->check(not_empty);
    const auto add_list = [&](const char* flags, auto& values, const char* help) {
        return app.add_option(flags, values, help)
            ->delimiter(',')
            ->allow_extra_args(false)
            ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    };
    add_list("--factor", result.factors, "For all of z, y and x, or for each, as in 1,2,2 (2)")
        ->check(CLI::Range(1, 64));
    add_list("--voxel-size", result.voxel_size, "Likewise. With no --factor, the finer axes are halved first");
    add_list("--chunks", result.chunks, "Likewise, or for every axis: the chunks of an OME-Zarr (to suit the shape)")
        ->check(CLI::Range(1, 1 << 30));
    app.add_option("--unit", result.unit, "That of the voxel size, such as micrometer")->check(not_empty);
    app.add_option("--levels", result.levels, "Stop after so many (go on until nothing is left to pool)")
        ->check(CLI::Range(1, most_levels));
    app.add_option("--threads", result.threads, "In each process; 0 means all (0)")->check(CLI::Range(0, 1024));
    app.add_option("--tile-bytes", result.tile_bytes, "The most input to hold in memory at once (16777216)")
        ->check(CLI::Range(64, 1 << 30));
    const auto* given_check =
        app.add_flag("--check,!--no-check", result.check, "Compare with a plain loop (only for the phantom)");

    // CLI11 takes the arguments last first, and would keep the = of -m=max.
    std::vector<std::string> reversed(arguments.rbegin(), arguments.rend());
    for (std::string& argument : reversed) {
        if (argument.starts_with("-m=")) argument.replace(0, 2, "--method");
        if (argument.starts_with("-o=")) argument.replace(0, 2, "--output");
        if (argument.starts_with("--") && argument.find('=') == argument.size() - 1)
            throw usage_error(argument + " needs a value");
    }
    try {
        app.parse(reversed);
    } catch (const CLI::CallForHelp&) {
        result.help = "usage: " + command + " [options] [input.npy]\n" + app.help();
    } catch (const CLI::ParseError& error) {
        throw usage_error(error.what());
    }
    for (const double size : result.voxel_size) {
        if (!(size >= 1e-100 && size <= 1e100))
            throw usage_error("--voxel-size takes positive numbers from 1e-100 to 1e100");
    }
    if (given_input->count() > 0) result.input = input;
    if (given_check->count() == 0) result.check = !result.input;
    result.output = output;
    return result;
}

} // namespace pyramid
