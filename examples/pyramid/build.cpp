// Each level is made from the file of the one before it, a tile at a time.
#include "build.hpp"

#include "output_folder.hpp"
#include "phantom.hpp"
#include "plain_loop.hpp"
#include "preview.hpp"
#include "terminal.hpp"
#include "tiling.hpp"

#include <poolx/tensor.hpp>

#include <chrono>
#include <iomanip>

namespace pyramid {
namespace {

using buffer = poolx::tensor<std::byte, poolx::plain<1>>;

template <class F>
double seconds_of(F work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

summary plan(const options& settings) {
    summary result;
    result.levels = {settings.input ? read_npy_header(*settings.input) : phantom_array()};
    if (settings.input && would_replace(settings.output, *settings.input))
        throw usage_error("the output would replace the input; name another folder with --output");

    const element_type type = result.levels[0].type;
    result.how = settings.how.value_or(type.holds_only_labels() ? method::mode : method::mean);
    if (!supports(type, result.how)) {
        throw usage_error(std::string(type.name) + " is halved by " + (type.is_floating() ? "mean or max" : "mode") +
                          ", not by " + std::string(name_of(result.how)));
    }
    do {
        const npy_array& last = result.levels.back();
        result.pooled_bytes += static_cast<double>(last.data_bytes());
        std::vector<index_t> shape = last.shape;
        for (index_t& extent : shape) extent = halved(extent);
        result.levels.push_back(new_npy_array(type, shape, last.fortran_order));
    } while (std::ssize(result.levels) <= settings.levels && volume(result.levels.back().stored_shape()) > 1);
    return result;
}

/// Tiles of `halves`. They do not depend on the number of processes, and so neither do the bits of a float mean.
tiling tiles_for(const npy_array& source, const npy_array& halves, index_t tile_bytes) {
    const index_t block = volume(source_of(source.stored_shape(), {{}, {1, 1, 1}}).extents);
    return {halves.stored_shape(), tile_bytes / (block * source.type.bytes)};
}

class builder {
public:
    builder(const options& settings, team& members, summary& result)
        : settings_(settings), members_(members), result_(result), folder_(settings.output, members),
          progress_(result.pooled_bytes, members.leads()) {
        for (const npy_array& level : result.levels) slices_.emplace_back(level, preview_step(result.levels[0]));
    }

    void run() {
        if (!settings_.input && members_.leads()) write_phantom(path_of(0));
        for (std::size_t level = 1; level < result_.levels.size(); ++level) {
            members_.wait_for_all();
            write_level(level);
        }
        for (middle_slice& slice : slices_) members_.sum(slice.pixels());
        if (members_.leads()) finish();
        members_.wait_for_all();
    }

private:
    std::filesystem::path path_of(std::size_t level) const {
        return level > 0 ? folder_.staged(level_name(level)) : settings_.input.value_or(folder_.staged("phantom.npy"));
    }

    void write_level(std::size_t level) {
        const npy_array& from = result_.levels[level - 1];
        const npy_array& to = result_.levels[level];
        const auto source = members_.open(path_of(level - 1), access::read);
        const auto target = members_.open(path_of(level), access::write);

        const tiling tiles = tiles_for(from, to, settings_.tile_bytes);
        const auto bytes_of = [&](const poolx::box<3>& part) { return volume(part.extents) * from.type.bytes; };
        buffer input({bytes_of(source_of(from.stored_shape(), tiles[0]))});
        buffer output({bytes_of(tiles[0])});
        buffer expected({settings_.check ? output.size() : 0});

        for (index_t number = 0; number < tiles.size(); ++number) {
            throw_if_interrupted();
            const poolx::box<3> part = tiles[number];
            const poolx::box<3> region = source_of(from.stored_shape(), part);
            if (number % members_.size() == members_.rank()) {
                read_box(*source, from, region, input.data());
                const tile x{from.type, region.extents, input.data()};
                result_.poolx_seconds += seconds_of([&] { halve(x, result_.how, output.data(), settings_.threads); });
                if (settings_.check) check(level, x, output, expected);
                write_box(*target, to, part, output.data());
                if (level == 1) slices_[0].take(region, input.data());
                slices_[level].take(part, output.data());
            }
            progress_.advance(static_cast<double>(bytes_of(region)));
        }
        source->close();
        target->close();
    }

    void check(std::size_t level, const tile& x, const buffer& output, buffer& expected) {
        result_.plain_seconds += seconds_of([&] { halve_by_plain_loop(x, result_.how, expected.data()); });
        if (const auto position = first_difference(x, result_.how, output.data(), expected.data())) {
            throw std::logic_error("level " + std::to_string(level) + ": poolx and the plain loop differ at " +
                                   position->text() + " of a tile");
        }
    }

    // The headers come last, so that what a killed process leaves behind does not even load.
    void finish() {
        write_preview(folder_.staged("preview.png"), slices_, result_.how == method::mode);
        for (std::size_t level = settings_.input ? 1 : 0; level < result_.levels.size(); ++level)
            write_npy_header(path_of(level), result_.levels[level]);
        throw_if_interrupted();
        folder_.publish();
    }

    const options& settings_;
    team& members_;
    summary& result_;
    output_folder folder_;
    progress progress_;
    std::vector<middle_slice> slices_;
};

} // namespace

summary build_pyramid(const options& settings, team& members) {
    // The leader goes first, so that a fault that every member would meet is reported once.
    summary result;
    if (members.leads()) result = plan(settings);
    members.wait_for_all();
    if (!members.leads()) result = plan(settings);

    result.processes = members.size();
    result.total_seconds = seconds_of([&] { builder(settings, members, result).run(); });
    members.max({&result.poolx_seconds, 1});
    members.max({&result.plain_seconds, 1});
    return result;
}

void print_summary(std::ostream& out, const options& settings, const summary& result) {
    const auto row = [&](const std::string& label) -> std::ostream& {
        return out << std::left << std::setw(17) << label;
    };
    const npy_array& input = result.levels[0];
    row("input") << settings.input.value_or("a head phantom").string() << ": " << input.shape_text() << ' '
                 << input.type.name << ", halved by " << name_of(result.how) << '\n';
    for (std::size_t level = 1; level < result.levels.size(); ++level)
        row(level_name(level)) << result.levels[level].shape_text() << '\n';
    row("instruction set") << instruction_set() << '\n';
    if (result.processes > 1) row("processes") << result.processes << '\n';

    out << std::fixed << std::setprecision(1);
    row("poolx") << 1e3 * result.poolx_seconds << " ms, " << result.pooled_bytes / result.poolx_seconds / 1e9
                 << " GB/s\n";
    if (settings.check) {
        row("plain loop") << 1e3 * result.plain_seconds << " ms on one thread, "
                          << result.plain_seconds / result.poolx_seconds << " times as long; the results agree\n";
    }
    row("in all") << 1e3 * result.total_seconds << " ms, with reading and writing\n";
    row("preview") << (settings.output / "preview.png").string() << '\n';
}

} // namespace pyramid
