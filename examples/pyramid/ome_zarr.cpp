#include "ome_zarr.hpp"

#include "file.hpp"
#include "file_names.hpp"
#include "json_file.hpp"
#include "pooling.hpp"

#include <bit>
#include <cstring>

namespace pyramid {
namespace {

constexpr int compression_level = 1;
constexpr bool is_little_endian = std::endian::native == std::endian::little;

struct zarr_axis {
    char letter;
    std::size_t stored;
};

std::vector<zarr_axis> axes_of(const plan& what) {
    std::vector<zarr_axis> axes;
    for (const char letter : std::string_view("tczyx")) {
        if (const auto stored = what.axis(letter)) axes.push_back({letter, *stored});
    }
    return axes;
}

template <class F>
json list_axes(const plan& what, F f) {
    json list = json::array();
    for (const zarr_axis& axis : axes_of(what)) list.push_back(f(axis));
    return list;
}

std::string full_unit(const std::string& unit) {
    constexpr std::pair<const char*, const char*> short_names[] = {{"nm", "nanometer"},
                                                                   {"um", "micrometer"},
                                                                   {"\u00b5m", "micrometer"},
                                                                   {"\u03bcm", "micrometer"},
                                                                   {"mm", "millimeter"},
                                                                   {"cm", "centimeter"},
                                                                   {"m", "meter"}};
    for (const auto& [brief, full] : short_names) {
        if (unit == brief) return full;
    }
    return unit;
}

json array_metadata(const plan& what, std::size_t number, format version) {
    const npy_array& array = what.levels[number].array;
    const json extents = list_axes(what, [&](zarr_axis axis) { return array.stored_shape()[axis.stored]; });
    const json chunk = list_axes(what, [&](zarr_axis axis) { return what.levels[number].chunk[axis.stored]; });
    const json zero = array.type == boolean ? json(false) : json(0);
    if (version == format::ome_zarr_0_4) {
        const std::string order = array.type.bytes == 1 ? "|" : is_little_endian ? "<" : ">";
        return {{"zarr_format", 2},
                {"shape", extents},
                {"chunks", chunk},
                {"dtype", order + array.type.kind + std::to_string(array.type.bytes)},
                {"compressor", {{"id", "zstd"}, {"level", compression_level}}},
                {"fill_value", zero},
                {"order", "C"},
                {"filters", nullptr},
                {"dimension_separator", "/"}};
    }
    const auto named = [](const char* name, const json& configuration) {
        return json{{"name", name}, {"configuration", configuration}};
    };
    return {{"zarr_format", 3},
            {"node_type", "array"},
            {"shape", extents},
            {"data_type", array.type.name},
            {"chunk_grid", named("regular", {{"chunk_shape", chunk}})},
            {"chunk_key_encoding", named("default", {{"separator", "/"}})},
            {"fill_value", zero},
            {"codecs",
             {named("bytes", {{"endian", is_little_endian ? "little" : "big"}}),
              named("zstd", {{"level", compression_level}, {"checksum", false}})}},
            {"dimension_names", list_axes(what, [](zarr_axis axis) { return std::string(1, axis.letter); })}};
}

/// A cell's position is that of its centre, so a block's lies half of its other cells further on.
json multiscale(const plan& what, const options& settings) {
    json datasets = json::array();
    for (const level& each : what.levels) {
        const auto size = [&](zarr_axis axis) {
            return what.voxel_size[axis.stored] * static_cast<double>(each.block[axis.stored]);
        };
        const auto shift = [&](zarr_axis axis) { return (size(axis) - what.voxel_size[axis.stored]) / 2; };
        datasets.push_back({{"path", std::to_string(datasets.size())},
                            {"coordinateTransformations",
                             {{{"type", "scale"}, {"scale", list_axes(what, size)}},
                              {{"type", "translation"}, {"translation", list_axes(what, shift)}}}}});
    }
    const json axes = list_axes(what, [&](zarr_axis axis) {
        json described{{"name", std::string(1, axis.letter)},
                       {"type", axis.letter == 't'   ? "time"
                                : axis.letter == 'c' ? "channel"
                                                     : "space"}};
        if (described["type"] == "space" && !settings.unit.empty()) described["unit"] = full_unit(settings.unit);
        return described;
    });
    return {{"name", settings.input.value_or("phantom").stem().string()},
            {"axes", axes},
            {"datasets", datasets},
            {"type", name_of(what.by.how)}};
}

} // namespace

std::optional<std::string> check_unit(const std::string& unit) {
    constexpr std::string_view others[] = {"", "angstrom", "foot", "inch", "mile", "parsec", "yard"};
    if (full_unit(unit).ends_with("meter") || std::ranges::count(others, unit) > 0) return std::nullopt;
    return "viewers may not know the unit '" + unit + "'; OME-Zarr has names such as micrometer";
}

void write_zarr_metadata(const plan& what, const options& settings,
                         const std::function<std::filesystem::path(const std::string&)>& path_of) {
    const format version = settings.written_as;
    for (std::size_t number = 0; number < what.levels.size(); ++number)
        write_json(path_of(array_metadata_name(version, number)), array_metadata(what, number, version));
    json image = multiscale(what, settings);
    if (version == format::ome_zarr_0_4) {
        image["version"] = "0.4";
        write_json(path_of(".zgroup"), {{"zarr_format", 2}});
        write_json(path_of(".zattrs"), {{"multiscales", json::array({image})}});
    } else {
        write_json(path_of("zarr.json"),
                   {{"zarr_format", 3},
                    {"node_type", "group"},
                    {"attributes", {{"ome", {{"version", "0.5"}, {"multiscales", json::array({image})}}}}}});
    }
}

void chunk_writer::write(const std::filesystem::path& folder, std::size_t number, const box& part,
                         const std::byte* elements) {
    const element_type type = plan_.input().type;
    const std::vector<zarr_axis> axes = axes_of(plan_);
    const shape chunk = plan_.levels[number].chunk;
    shape chunk_strides;
    index_t count = 1;
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis)
        chunk_strides[axis->stored] = std::exchange(count, count * chunk[axis->stored]);
    const auto size = static_cast<std::size_t>(count * type.bytes);
    const std::size_t room = ZSTD_compressBound(size);
    std::byte* plain = chunk_.reserve(static_cast<index_t>(size));
    std::byte* packed = compressed_.reserve(static_cast<index_t>(room));
    const shape strides = row_major_strides(part.extents);
    shape place;
    do {
        const shape corner = each_axis([&](std::size_t a) { return place[a] * chunk[a]; });
        const shape extents = each_axis([&](std::size_t a) { return std::min(chunk[a], part.extents[a] - corner[a]); });
        if (extents != chunk) std::memset(plain, 0, size);
        with_type(type, [&]<class T>(T /*zero*/) {
            pooling<T>::copy(extents, reinterpret_cast<const T*>(elements) + offset_of(corner, strides), strides,
                             reinterpret_cast<T*>(plain), chunk_strides);
        });
        if (plain[0] == std::byte{0} && std::memcmp(plain, plain + 1, size - 1) == 0) continue;
        const std::size_t length = ZSTD_compressCCtx(context_.get(), packed, room, plain, size, compression_level);
        if (ZSTD_isError(length) != 0)
            throw std::runtime_error(std::string("cannot compress a chunk: ") + ZSTD_getErrorName(length));
        std::filesystem::path path = version_ == format::ome_zarr ? folder / "c" : folder;
        for (const zarr_axis& axis : axes)
            path /= std::to_string(part.origin[axis.stored] / chunk[axis.stored] + place[axis.stored]);
        std::filesystem::create_directories(path.parent_path());
        write_file(path, {packed, length});
    } while (advance(place, blocks_in(part.extents, chunk)));
}

} // namespace pyramid
