// A pass reads one level in tiles, and makes as many of the next levels as a tile allows. Threads take whole tiles, so
// that one's reading or writing overlaps another's work.
#include "build.hpp"

#include "file_names.hpp"
#include "ome_zarr.hpp"
#include "output_folder.hpp"
#include "phantom.hpp"
#include "pooling.hpp"
#include "preview.hpp"
#include "tally.hpp"
#include "terminal.hpp"
#include "tiling.hpp"

#include <atomic>
#include <future>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <thread>

namespace pyramid {
namespace {

/// A tile of this size stays in the cache, and runs of this length are worth a system call.
constexpr index_t cached_tile_bytes = 2 << 20;
constexpr index_t long_run_bytes = 16 << 10;

class builder {
public:
    builder(const options& settings, team& members, const plan& what)
        : settings_(settings), members_(members), plan_(what), folder_(settings, what.levels.size() - 1, members),
          progress_(static_cast<double>(what.input().data_bytes()), members.leads()),
          is_zarr_(settings.written_as != format::npy) {
        for (const level& each : what.levels) slices_.emplace_back(what, each.array);
    }

    timings run() {
        if (!settings_.input && members_.leads()) write_phantom(path_of(0));
        std::size_t made = make_levels_after(0);
        while (made + 1 < plan_.levels.size())
            made = plan_.from_source ? tally_level(made + 1) : make_levels_after(made);
        for (std::size_t number = has_input_chunks_ ? 1 : 0; is_zarr_ && number < plan_.levels.size(); ++number)
            write_chunks(number);
        // Each wrote its chunks without MPI, so they may still be in the memory of another machine than the leader's.
        if (is_zarr_ && !members_.leads()) flush_to_disk(settings_.output);
        for (middle_slice& slice : slices_) members_.sum(slice.pixels());
        for (double* seconds : {&spent_.poolx, &spent_.first_by_poolx, &spent_.first_by_plain_loop})
            members_.sum({seconds, 1});
        if (members_.leads()) finish();
        members_.wait_for_all();
        return spent_;
    }

private:
    struct worker {
        tile_levels levels;
        chunk_writer chunks;
        buffer input;
    };

    /// With OME-Zarr, these files only last until their chunks are written.
    std::filesystem::path path_of(std::size_t number) const {
        return number == 0 && settings_.input ? *settings_.input : folder_.staged(level_name(format::npy, number));
    }

    /// The sums that a pass hands on lie behind the elements of their level, until the file is finished.
    npy_array sums_of(std::size_t number) const {
        const npy_array& array = plan_.levels[number].array;
        return {sums, array.extents, array.fortran_order, false, array.data_offset + array.data_bytes()};
    }

    std::unique_ptr<file> open(std::size_t number, access mode) {
        members_.wait_for_all();
        return members_.open(path_of(number), mode);
    }

    /// Tiles depend on neither the threads nor the processes, and so neither do the bits of a float mean.
    tiling tiles_of(const npy_array& array, const shape& grain, bool may_grow) const {
        for (index_t bytes = std::min(settings_.tile_bytes / 8, cached_tile_bytes);; bytes *= 2) {
            const tiling tiles(array.stored_shape(), grain, bytes / array.type.bytes);
            if (!may_grow || tiles.run() * array.type.bytes >= long_run_bytes || 4 * bytes > settings_.tile_bytes)
                return tiles;
        }
    }

    /// Calls work(worker, number) for this process's share of the tasks, on as many threads as may hold a tile.
    void share(index_t tasks, index_t tile_bytes, const std::function<void(worker&, index_t)>& work) {
        const index_t threads =
            settings_.threads > 0 ? settings_.threads : static_cast<int>(std::thread::hardware_concurrency());
        std::atomic<index_t> taken = 0;
        const auto take_tasks = [&] {
            worker mine{{plan_, settings_.check}, {plan_, settings_.written_as}, {}};
            try {
                for (index_t number = 0; (number = taken++ * members_.size() + members_.rank()) < tasks;) {
                    throw_if_interrupted();
                    work(mine, number);
                }
            } catch (...) {
                taken = tasks;
                throw;
            }
            return mine.levels.spent;
        };
        std::vector<std::future<timings>> running;
        do {
            running.push_back(std::async(std::launch::async, take_tasks));
        } while (std::ssize(running) < std::min({threads, tasks, settings_.tile_bytes / tile_bytes}));
        for (std::future<timings>& each : running) {
            const timings more = each.get();
            spent_ = {spent_.poolx + more.poolx, spent_.first_by_poolx + more.first_by_poolx,
                      spent_.first_by_plain_loop + more.first_by_plain_loop};
        }
    }

    void for_each_tile(file& source, const npy_array& array, const tiling& tiles,
                       const std::function<void(worker&, const box&, const std::byte*)>& work) {
        const index_t bytes = volume(tiles.largest()) * array.type.bytes;
        share(tiles.size(), bytes, [&](worker& mine, index_t number) {
            std::byte* elements = mine.input.reserve(bytes);
            read_box(source, array, tiles[number], elements);
            work(mine, tiles[number], elements);
        });
    }

    /// Gives the last level that the pass makes.
    std::size_t make_levels_after(std::size_t first) {
        const npy_array from = first > 0 && plan_.by.how == method::mean ? sums_of(first) : plan_.levels[first].array;
        const auto grain_for = [&](std::size_t last, bool with_chunks) {
            const shape block = plan_.block_between(first, last);
            return with_chunks ? each_axis([&](std::size_t a) { return std::lcm(block[a], plan_.levels[0].chunk[a]); })
                               : block;
        };
        const auto bytes_of = [&](const shape& grain) {
            return volume(clipped(grain, from.stored_shape())) * from.type.bytes;
        };
        const bool with_chunks = first == 0 && is_zarr_ && 2 * bytes_of(grain_for(1, true)) <= settings_.tile_bytes;
        const auto tiles_for = [&](std::size_t last) {
            return tiles_of(from, grain_for(last, with_chunks), with_chunks);
        };
        const tiling least = tiles_for(first + 1);
        const auto suits = [&](const tiling& tiles) {
            return volume(tiles.largest()) <= 2 * volume(least.largest()) &&
                   2 * bytes_of(tiles.largest()) <= settings_.tile_bytes &&
                   tiles.run() >= std::min(least.run(), long_run_bytes / from.type.bytes);
        };
        std::size_t last = first + 1;
        while (last + 1 < plan_.levels.size() && suits(tiles_for(last + 1))) ++last;

        const auto source = open(first, access::read);
        std::vector<std::unique_ptr<file>> targets;
        for (std::size_t number = first + 1; number <= last; ++number) targets.push_back(open(number, access::write));
        const auto take = [&](std::size_t number, const box& part, const tile& made) {
            const auto* elements = static_cast<const std::byte*>(made.elements);
            write_box(*targets[number - first - 1], made.type == sums ? sums_of(number) : plan_.levels[number].array,
                      part, elements);
            if (made.type != sums) slices_[number].take(part, elements);
        };
        for_each_tile(*source, from, tiles_for(last), [&](worker& mine, const box& part, const std::byte* elements) {
            mine.levels.make(first, last, part, {from.type, part.extents, elements}, take);
            if (first > 0) return;
            if (with_chunks) mine.chunks.write(folder_.staged("0"), 0, part, elements);
            slices_[0].take(part, elements);
            progress_.advance(static_cast<double>(bytes_of(part.extents) * members_.size()));
        });
        source->close();
        for (const auto& target : targets) target->close();
        has_input_chunks_ = has_input_chunks_ || with_chunks;
        return last;
    }

    /// Reads the whole input again, block by block.
    std::size_t tally_level(std::size_t number) {
        const npy_array& input = plan_.input();
        const tiling blocks(input.stored_shape(), plan_.levels[number].block, 1);
        const index_t budget = std::min(settings_.tile_bytes / 8, cached_tile_bytes);
        const auto source = open(0, access::read);
        const auto target = open(number, access::write);
        share(blocks.size(), budget, [&](worker& mine, index_t task) {
            const box block = blocks[task];
            const tiling pieces(block.extents, ones, budget / input.type.bytes);
            std::byte* elements = mine.input.reserve(budget);
            const auto read = [&](const piece_sink& take) {
                for (index_t i = 0; i < pieces.size(); ++i) {
                    throw_if_interrupted();
                    const box piece{each_axis([&](std::size_t a) { return block.origin[a] + pieces[i].origin[a]; }),
                                    pieces[i].extents};
                    read_box(*source, input, piece, elements);
                    take(piece, elements);
                }
            };
            tally({input.type, input.stored_shape(), volume(block.extents), read}, plan_.by, settings_.tile_bytes,
                  elements);
            const box cell{blocks_in(block.origin, plan_.levels[number].block), ones};
            write_box(*target, plan_.levels[number].array, cell, elements);
            slices_[number].take(cell, elements);
        });
        source->close();
        target->close();
        return number;
    }

    void write_chunks(std::size_t number) {
        const npy_array& array = plan_.levels[number].array;
        const auto source = open(number, access::read);
        for_each_tile(*source, array, tiles_of(array, plan_.levels[number].chunk, true),
                      [&](worker& mine, const box& part, const std::byte* elements) {
                          mine.chunks.write(folder_.staged(std::to_string(number)), number, part, elements);
                      });
        source->close();
    }

    // Headers and metadata come last, so that what a killed process leaves behind does not even load.
    void finish() {
        for (std::size_t number = settings_.input ? 1 : 0; number < plan_.levels.size(); ++number) {
            if (is_zarr_) {
                std::filesystem::remove(path_of(number));
                continue;
            }
            std::filesystem::resize_file(path_of(number), static_cast<std::uintmax_t>(sums_of(number).data_offset));
            write_npy_header(path_of(number), plan_.levels[number].array);
        }
        if (is_zarr_)
            write_zarr_metadata(plan_, settings_, [&](const std::string& name) { return folder_.staged(name); });
        write_preview(folder_.staged(preview_name(settings_.written_as)), slices_, plan_.by.how == method::mode);
        folder_.publish();
    }

    const options& settings_;
    team& members_;
    const plan& plan_;
    output_folder folder_;
    progress progress_;
    bool is_zarr_;
    bool has_input_chunks_ = false;
    std::vector<middle_slice> slices_;
    timings spent_;
};

plan checked_plan(const options& settings) {
    plan made = make_plan(settings, settings.input ? read_npy_header(*settings.input) : phantom_array());
    std::ranges::copy(unfinished_runs(settings.output), std::back_inserter(made.warnings));
    if (const auto warning = check_unit(settings.unit)) made.warnings.push_back(*warning);
    return made;
}

} // namespace

summary build_pyramid(const options& settings, team& members) {
    // The leader goes first, so that a fault that every member would meet is reported once.
    summary result;
    if (members.leads()) result.made = checked_plan(settings);
    for (const std::string& warning : result.made.warnings) std::cerr << "pyramid: warning: " << warning << '\n';
    members.wait_for_all();
    if (!members.leads()) result.made = checked_plan(settings);

    result.processes = members.size();
    result.total_seconds = seconds_of([&] { result.spent = builder(settings, members, result.made).run(); });
    return result;
}

void print_summary(std::ostream& out, const options& settings, const summary& result) {
    const auto row = [&](const std::string& label) -> std::ostream& {
        return out << std::left << std::setw(17) << label;
    };
    const plan& made = result.made;
    row("input") << settings.input.value_or("a head phantom").string() << ": " << made.input().shape_text() << ' '
                 << made.input().type.name << ", axes " << made.axes << ", pooled by " << name_of(made.by.how) << '\n';
    for (std::size_t number = 1; number < made.levels.size(); ++number) {
        row(settings.written_as == format::npy ? level_name(format::npy, number) : "level " + std::to_string(number))
            << made.levels[number].array.shape_text() << '\n';
    }
    row("instruction set") << instruction_set() << '\n';
    if (result.processes > 1) row("processes") << result.processes << '\n';

    const timings& spent = result.spent;
    out << std::fixed << std::setprecision(1);
    row("poolx") << 1e3 * spent.poolx << " ms of one thread, "
                 << static_cast<double>(made.input().data_bytes()) / spent.poolx / 1e9 << " GB/s\n";
    if (settings.check)
        row("plain loop") << spent.first_by_plain_loop / spent.first_by_poolx
                          << " times as long for level 1; the results agree\n";
    row("in all") << 1e3 * result.total_seconds << " ms, with reading and writing\n";
    row("preview") << (settings.output / preview_name(settings.written_as)).string() << '\n';
}

} // namespace pyramid
