#include "plan.hpp"

#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

namespace pyramid {
namespace {

constexpr std::string_view letters = "tczyx";
/// A longer axis, of three, is taken to be spatial.
constexpr index_t most_channels = 8;

/// As in 64^3 or 512^2.
constexpr index_t chunk_cells = 1 << 18;
/// Viewers show one time and channel at once, so a chunk takes in several only to be worth a file.
constexpr index_t small_chunk_cells = 1 << 14;
/// A chunk is read at one go, and MPI counts the bytes in an int.
constexpr index_t most_chunk_bytes = 1 << 30;

bool is_spatial(char letter) { return letters.find(letter) >= 2; }

void name_axes(plan& result, const std::string& given) {
    const std::vector<index_t>& extents = result.input().extents;
    result.axes = given.empty() ? letters.substr(axis_count - extents.size()) : given;
    if (result.axes.size() != extents.size())
        throw usage_error("--axes names " + std::to_string(given.size()) + " axes, but the array is " +
                          result.input().shape_text());
    for (const char letter : result.axes) {
        if (letters.find(letter) == std::string_view::npos || std::ranges::count(result.axes, letter) > 1)
            throw usage_error("--axes takes the letters t, c, z, y and x, each at most once, not '" + given + "'");
    }
    if (std::ranges::none_of(result.axes, is_spatial)) throw usage_error("--axes names none of z, y and x");
}

/// Throws where the array does not tell what it holds, and a wrong guess would spoil it.
void refuse_to_guess(const options& settings, const npy_array& input) {
    if (!settings.input) return;
    std::string missing;
    if (!settings.how && !input.type.is_floating() && input.type != boolean) {
        missing = std::string(input.type.name) + " may hold intensities or labels: choose --method mean for " +
                  "intensities, or --method mode for labels and masks";
    }
    const std::size_t rank = input.extents.size();
    if (settings.axes.empty() && (rank > 3 || (rank == 3 && std::ranges::min(input.extents) <= most_channels))) {
        constexpr const char* examples[] = {"zyx for a volume, cyx or yxc for channels, or tyx for time",
                                            "czyx or zyxc for channels, or tzyx or xyzt for time", "tczyx or xyztc"};
        missing += std::string(missing.empty() ? "" : "; and ") + "an axis of " + input.shape_text() +
                   " may hold channels or time, which must not be pooled: name each in order, as in --axes " +
                   examples[rank - 3];
    }
    if (!missing.empty()) throw usage_error(missing);
}

/// Gives each stored axis its value from a list for all spatial axes, for each of them, or for every axis.
template <class T>
std::array<T, axis_count> spread(const plan& p, const std::string& option, const std::vector<T>& list, T otherwise) {
    const auto spatial = static_cast<std::size_t>(std::ranges::count_if(p.axes, is_spatial));
    if (list.size() > 1 && list.size() != spatial && list.size() != p.axes.size()) {
        throw usage_error(option + " has " + std::to_string(list.size()) + " values, but the axes " + p.axes +
                          " need 1 or " + std::to_string(spatial));
    }
    std::array<T, axis_count> values{1, 1, 1, 1, 1};
    std::size_t next = 0;
    for (std::size_t axis = 0; axis < p.axes.size(); ++axis) {
        if (is_spatial(p.axes[axis])) {
            values[p.input().stored_axis(axis)] = list.empty() ? otherwise : list[next++ % list.size()];
        } else if (list.size() == p.axes.size() && list[next++] != 1) {
            throw usage_error(option + " must be 1 for the axis " + p.axes[axis] + ", which is not pooled");
        }
    }
    return values;
}

rule choose_rule(const options& settings, const npy_array& input) {
    const element_type type = input.type;
    const rule by{settings.how.value_or(type == boolean ? method::mode : method::mean), settings.ignore,
                  settings.first_wins.value_or(true), input.fortran_order};
    if (type == boolean && by.how == method::mean)
        throw usage_error("bool is pooled by max, min, mode or median, not by mean");
    if ((settings.ignore || settings.first_wins) && by.how != method::mode)
        throw usage_error("--ignore and --ties need --method mode, not " + std::string(name_of(by.how)));
    const bool holds_ignored = !by.ignore || with_type(type, [value = *by.ignore]<class T>(T /*zero*/) {
        using limits = std::numeric_limits<T>;
        if (!std::isfinite(value)) return !limits::is_integer;
        return value >= +limits::lowest() && value <= +limits::max() &&
               (!limits::is_integer || value == std::floor(value));
    });
    if (!holds_ignored) throw usage_error("the value of --ignore is not one of " + std::string(type.name));
    return by;
}

/// Halving an axis brings its voxels closer to the finest size only while they are within root 2 of it.
shape finer_axes_only(const plan& p, const shape& factors) {
    const auto size = [&](std::size_t a) { return p.voxel_size[a] * static_cast<double>(p.levels.back().block[a]); };
    double finest = std::numeric_limits<double>::infinity();
    for (std::size_t a = 0; a < axis_count; ++a) finest = factors[a] > 1 ? std::min(finest, size(a)) : finest;
    return each_axis([&](std::size_t a) { return size(a) < std::numbers::sqrt2 * finest ? factors[a] : 1; });
}

/// As near to a cube as the extents allow.
shape suitable_chunk(const plan& p, const shape& extents) {
    shape chunk = ones;
    const auto grow = [&](std::string_view axes, index_t most_cells) {
        for (shape before; std::exchange(before, chunk) != chunk;) {
            for (const char letter : axes) {
                shape larger = chunk;
                if (const auto a = p.axis(letter)) larger[*a] = std::min(2 * chunk[*a], extents[*a]);
                if (volume(larger) <= most_cells) chunk = larger;
            }
        }
    };
    grow("xyz", chunk_cells);
    grow("t", small_chunk_cells);
    grow("c", small_chunk_cells);
    return chunk;
}

void choose_chunks(plan& p, const std::vector<index_t>& given) {
    shape chosen = ones;
    if (given.size() == p.axes.size()) {
        for (std::size_t axis = 0; axis < given.size(); ++axis) chosen[p.input().stored_axis(axis)] = given[axis];
    } else {
        chosen = each_axis([spatial = spread<index_t>(p, "--chunks", given, 1)](std::size_t a) { return spatial[a]; });
    }
    for (level& each : p.levels) {
        const shape extents = each.array.stored_shape();
        each.chunk = given.empty() ? suitable_chunk(p, extents) : clipped(chosen, extents);
    }
    if (volume(p.levels[0].chunk) * p.input().type.bytes > most_chunk_bytes)
        throw usage_error("--chunks asks for chunks of more than 1 GiB");
}

} // namespace

std::optional<std::size_t> plan::axis(char letter) const {
    const std::size_t place = axes.find(letter);
    return place == std::string::npos ? std::nullopt : std::optional(input().stored_axis(place));
}

shape plan::block_between(std::size_t fine, std::size_t coarse) const {
    return blocks_in(levels[coarse].block, levels[fine].block);
}

plan make_plan(const options& settings, const npy_array& input) {
    refuse_to_guess(settings, input);
    plan result;
    result.levels = {{input}};
    result.by = choose_rule(settings, input);
    result.from_source = settings.from_source && (result.by.how == method::mode || result.by.how == method::median);
    name_axes(result, settings.axes);
    if (settings.written_as != format::npy && std::ranges::count_if(result.axes, is_spatial) < 2)
        throw usage_error("OME-Zarr needs two or three of the axes z, y and x, but the array has " + result.axes);
    std::ranges::copy(spread(result, "--voxel-size", settings.voxel_size, 1.0), result.voxel_size);
    const auto wanted = spread<index_t>(result, "--factor", settings.factors, 2);
    if (std::ranges::max(wanted) == 1) throw usage_error("--factor is 1 on every axis");

    while (std::ssize(result.levels) <= settings.levels) {
        level next = result.levels.back();
        shape factors =
            each_axis([&, last = next.array.stored_shape()](std::size_t a) { return last[a] > 1 ? wanted[a] : 1; });
        if (factors == ones && result.levels.size() > 1) break;
        if (settings.factors.empty()) factors = finer_axes_only(result, factors);
        for (std::size_t axis = 0; axis < input.extents.size(); ++axis) {
            const std::size_t a = input.stored_axis(axis);
            next.array.extents[axis] = ceil_divide(next.array.extents[axis], factors[a]);
            next.block[a] *= factors[a];
        }
        result.levels.push_back({new_npy_array(input.type, next.array.extents, input.fortran_order), next.block});
    }
    if (settings.written_as == format::npy && !settings.chunks.empty())
        throw usage_error("--chunks needs --format ome-zarr or ome-zarr-0.4");
    choose_chunks(result, settings.chunks);
    return result;
}

} // namespace pyramid
