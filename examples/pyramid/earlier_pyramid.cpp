#include "earlier_pyramid.hpp"

#include "file.hpp"
#include "file_names.hpp"
#include "json_file.hpp"
#include "phantom.hpp"
#include "preview.hpp"

#include <charconv>

namespace fs = std::filesystem;

namespace pyramid {
namespace {

constexpr const char* writer = "poolx pyramid";

json describe_npy(const npy_array& array) { return {{"type", array.type.name}, {"shape", array.extents}}; }

/// A level's type, shape and chunks; null for what is no level in that format.
json describe_level(const fs::path& path, format written_as) {
    const fs::file_status status = fs::symlink_status(path);
    if (written_as == format::npy) {
        try {
            return fs::is_regular_file(status) ? describe_npy(read_npy_header(path)) : json();
        } catch (const std::runtime_error&) {
            return nullptr;
        }
    }
    if (!fs::is_directory(status)) return nullptr;
    const bool is_older = written_as == format::ome_zarr_0_4;
    const json array = read_json(path / fs::path(array_metadata_name(written_as, 0)).filename());
    const json extents = value_at(array, "/shape");
    const json chunk = value_at(array, is_older ? "/chunks" : "/chunk_grid/configuration/chunk_shape");
    const auto is_shape = [&](const json& list) {
        return list.is_array() && !list.empty() && list.size() == extents.size() &&
               std::ranges::all_of(list, [](const json& n) { return n.is_number_unsigned() && n > 0; });
    };
    if (!is_shape(extents) || !is_shape(chunk)) return nullptr;
    return {{"type", value_at(array, is_older ? "/dtype" : "/data_type")}, {"shape", extents}, {"chunks", chunk}};
}

json describe_preview(const fs::path& path) {
    return fs::is_regular_file(fs::symlink_status(path)) ? json{{"bytes", fs::file_size(path)}} : json();
}

/// The record that a pyramid without one would have, or null. Its preview must have the layout of ours, with a panel to
/// fit each level.
json infer_record(const fs::path& folder, format written_as) {
    const json preview = describe_preview(folder / "preview.png");
    if (preview.is_null()) return nullptr;
    const std::vector<preview_panel> panels = read_preview_panels(folder / "preview.png");
    if (panels.size() < 2) return nullptr;
    json parts{{"preview.png", preview}};
    json finer;
    for (std::size_t level = written_as == format::npy ? 1 : 0; level < panels.size(); ++level) {
        const json found = describe_level(folder / level_name(written_as, level), written_as);
        if (found.is_null() || !panels[level].may_show(found["shape"].get<std::vector<index_t>>())) return nullptr;
        if (!finer.is_null() && (found["type"] != finer["type"] || found["shape"].size() != finer["shape"].size()))
            return nullptr;
        parts[level_name(written_as, level)] = finer = found;
    }
    const json phantom = describe_npy(phantom_array());
    if (written_as == format::npy && panels[0].may_show(phantom_array().extents)) parts[phantom_name] = phantom;
    return {{"parts", parts}};
}

/// Adds what is the pyramid's beneath a folder of chunks, and says whether that is all that it holds.
bool find_chunks(const fs::path& folder, const fs::path& within, const json& level, std::size_t axis,
                 earlier_pyramid& found) {
    const bool holds_files = axis + 1 == level["shape"].size();
    const index_t count = ceil_divide(level["shape"][axis].get<index_t>(), level["chunks"][axis].get<index_t>());
    const bool is_above_chunks = found.written_as == format::ome_zarr && !within.has_parent_path();
    const std::size_t listed = found.removable.size();
    bool is_all = true;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder / within)) {
        const std::string name = entry.path().filename().string();
        const fs::file_status status = entry.symlink_status();
        index_t number = -1;
        std::from_chars(name.data(), name.data() + name.size(), number);
        if (is_above_chunks ? name != "c" : number < 0 || name != std::to_string(number)) {
            if (found.owns((within / name).generic_string()))
                found.removable.push_back(within / name);
            else
                is_all = false;
            continue;
        }
        // Left there, it might be read as a chunk of the new level.
        const bool is_chunk = holds_files && !is_above_chunks;
        if (number >= count || !(is_chunk ? fs::is_regular_file(status) : fs::is_directory(status)))
            throw in_the_way(entry.path());
        if (is_chunk)
            found.removable.push_back(within / name);
        else if (!find_chunks(folder, within / name, level, is_above_chunks ? axis : axis + 1, found))
            is_all = false;
    }
    if (is_all) {
        found.removable.resize(listed);
        found.removable.push_back(within);
    }
    return is_all;
}

earlier_pyramid find_in_format(const fs::path& folder, format written_as) {
    const bool is_zarr = written_as != format::npy;
    if (is_zarr && describe_level(folder / "0", written_as).is_null()) return {};
    json record = read_json(folder / record_name(written_as));
    const bool is_recorded = value_at(record, "/writer") == writer;
    if (!is_recorded) record = infer_record(folder, written_as);
    const json parts = value_at(record, "/parts");
    if (!parts.is_object()) return {};

    earlier_pyramid found{written_as, {}, {}};
    const auto is_unchanged = [&](const std::string& name, const json& now) {
        return !now.is_null() && parts.value(name, json()) == now;
    };
    const auto add_file = [&](const std::string& name) {
        if (!fs::is_regular_file(fs::symlink_status(folder / name))) return;
        found.names.push_back(name);
        if (!fs::path(name).has_parent_path()) found.removable.emplace_back(name);
    };
    if (written_as == format::ome_zarr_0_4) add_file(".zgroup");
    if (is_zarr) add_file(group_attributes_name(written_as));
    const std::string preview = is_recorded ? preview_name(written_as) : "preview.png";
    if (is_unchanged(preview, describe_preview(folder / preview))) add_file(preview);
    if (is_recorded) add_file(record_name(written_as));
    for (std::size_t level = 0; level <= most_levels; ++level) {
        const std::string name = level_name(written_as, level);
        const json now = parts.contains(name) ? describe_level(folder / name, written_as) : json();
        if (!is_unchanged(name, now)) {
            if (is_zarr && level == 0) return {};
        } else if (is_zarr) {
            found.names.insert(found.names.end(), {name, array_metadata_name(written_as, level)});
            find_chunks(folder, name, now, 0, found);
        } else {
            add_file(name);
        }
    }
    return found;
}

} // namespace

earlier_pyramid find_earlier_pyramid(const fs::path& folder) {
    for (const format written_as : {format::ome_zarr, format::ome_zarr_0_4, format::npy}) {
        if (earlier_pyramid found = find_in_format(folder, written_as); !found.names.empty()) return found;
    }
    return {};
}

void write_record(format written_as, const std::function<fs::path(const std::string&)>& path_of) {
    json parts{{preview_name(written_as), describe_preview(path_of(preview_name(written_as)))}};
    for (std::size_t level = 0; level <= most_levels; ++level) {
        const std::string name = level_name(written_as, level);
        if (const json made = describe_level(path_of(name), written_as); !made.is_null()) parts[name] = made;
    }
    write_json(path_of(record_name(written_as)), {{"writer", writer}, {"parts", parts}});
}

} // namespace pyramid
