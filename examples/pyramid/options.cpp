#include "options.hpp"

#include <algorithm>
#include <charconv>

namespace pyramid {
namespace {

index_t parse_number(const std::string& option, const std::string& text, index_t low, index_t high) {
    index_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || *end != '\0' || value < low || value > high) {
        throw usage_error(option + " takes a whole number from " + std::to_string(low) + " to " + std::to_string(high) +
                          ", not '" + text + "'");
    }
    return value;
}

method parse_method(const std::string& text) {
    const auto* found = std::ranges::find(method_names, text);
    if (found == std::end(method_names)) throw usage_error("--method takes mean, max or mode, not '" + text + "'");
    return static_cast<method>(found - method_names);
}

} // namespace

options parse_options(std::span<const char* const> arguments) {
    options result;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        const std::string argument = arguments[i];
        const std::size_t equals = argument.find('=');
        const std::string name = argument.substr(0, equals);
        const auto value = [&] {
            std::string text = equals != std::string::npos ? argument.substr(equals + 1)
                               : ++i < arguments.size()    ? arguments[i]
                                                           : "";
            if (text.empty()) throw usage_error(name + " needs a value");
            return text;
        };
        if (argument == "-h" || argument == "--help") {
            result.help = true;
        } else if (argument == "--no-check") {
            result.check = false;
        } else if (name == "-o" || name == "--output") {
            result.output = value();
        } else if (name == "-m" || name == "--method") {
            result.how = parse_method(value());
        } else if (name == "--levels") {
            result.levels = parse_number(name, value(), 1, 64);
        } else if (name == "--threads") {
            result.threads = static_cast<int>(parse_number(name, value(), 0, 1024));
        } else if (name == "--tile-bytes") {
            result.tile_bytes = parse_number(name, value(), 64, 1 << 30);
        } else if (argument.starts_with('-')) {
            throw usage_error("unknown option " + argument);
        } else if (result.input) {
            throw usage_error("give one input, not both " + result.input->string() + " and " + argument);
        } else {
            result.input = argument;
        }
    }
    return result;
}

std::string help_text(std::string_view command) {
    return std::string("usage: ").append(command) + R"( [options] [input.npy]

Halves a 2-D or 3-D array again and again, and writes level_1.npy, level_2.npy, ...
and preview.png. It works in tiles, so the input may be larger than memory.
With no input it computes a head phantom, and writes that as phantom.npy.

The input is uint8, uint16, int16, float32 or float64, or labels of uint32 or uint64,
in C or Fortran order and either byte order.

  -o, --output FOLDER  where to write; a pyramid already there is replaced (pyramid_output)
  -m, --method NAME    mean, max or mode (mean; mode for uint32 and uint64)
  --levels N           stop after N levels (go on until one element is left)
  --threads N          threads in each process; 0 means all (0)
  --tile-bytes N       the most input to hold in memory at once (16777216)
  --no-check           skip the plain loop that checks the result
  -h, --help           show this text
)";
}

} // namespace pyramid
