#include "zarr_additions.hpp"

#include "json_file.hpp"

namespace fs = std::filesystem;

namespace pyramid {
namespace {

bool is_zarr_node(const fs::path& folder) {
    std::error_code unreadable;
    return std::ranges::any_of(std::array{"zarr.json", ".zgroup", ".zarray", ".zattrs"},
                               [&](const char* name) { return fs::exists(folder / name, unreadable); });
}

/// Where a metadata file keeps its attributes; nowhere if it is another file.
std::optional<std::string> attributes_pointer(const std::string& name) {
    if (name.ends_with("zarr.json")) return "/attributes";
    return name.ends_with(".zattrs") ? std::optional("") : std::nullopt;
}

json& image_of(json& attributes, const std::string& group_file) {
    return group_file == "zarr.json" ? attributes["ome"] : attributes;
}

json::iterator own_multiscale(json& list) {
    return std::find_if(list.begin(), list.end(),
                        [](const json& each) { return value_at(each, "/datasets/0/path") == "0"; });
}

bool has_added_attributes(const fs::path& folder, const std::string& name) {
    const auto pointer = attributes_pointer(name);
    if (!pointer) return false;
    json attributes = value_at(read_json(folder / name), *pointer);
    if (attributes.empty() || fs::path(name).has_parent_path()) return !attributes.empty();
    try {
        json& image = image_of(attributes, name);
        json& list = image["multiscales"];
        if (const auto own = own_multiscale(list); own != list.end()) {
            for (const char* key : {"name", "axes", "datasets", "type", "version"}) own->erase(key);
            if (own->empty()) list.erase(own);
        }
        if (list.empty()) image.erase("multiscales");
        if (name == "zarr.json") {
            image.erase("version");
            if (image.empty()) attributes.erase("ome");
        }
    } catch (const json::exception&) {
        throw std::runtime_error((folder / name).string() + " no longer describes an OME-Zarr image");
    }
    return !attributes.empty();
}

} // namespace

void check_additions(const fs::path& folder, const earlier_pyramid& earlier, format written_as,
                     const std::vector<std::string>& names) {
    const auto refuse = [](const fs::path& path, const std::string& cause) {
        throw std::runtime_error(path.string() + cause + ", or name another folder with --output");
    };
    if (earlier.written_as == format::npy) {
        if (is_zarr_node(folder))
            refuse(folder, " is a Zarr group or array, and is not known as an earlier pyramid; move it");
        return;
    }
    if (fs::exists(folder / ".zmetadata") ||
        !value_at(read_json(folder / "zarr.json"), "/consolidated_metadata").is_null())
        refuse(folder, " has consolidated metadata, which would go on describing the earlier pyramid; remove that");

    const bool keeps_format = earlier.written_as == written_as;
    for (const std::string& name : earlier.names) {
        // In version 0.4 an array's attributes have a file of their own, which simply stays.
        const std::string holder = fs::is_directory(folder / name) ? name + "/.zattrs" : name;
        if (has_added_attributes(folder, holder) && !(keeps_format && std::ranges::count(names, name) > 0))
            refuse(folder / holder, " has attributes of others, which would be lost; keep the format and that level");
    }
    if (keeps_format) return;
    for (const fs::path& member : fs::directory_iterator(folder)) {
        if (!earlier.owns(member.filename().string()) && is_zarr_node(member))
            refuse(member, " was added by others, and would lose its group; keep the format");
    }
}

void keep_attributes(const fs::path& folder, const std::string& name, const fs::path& made) {
    const auto pointer = attributes_pointer(name);
    if (!pointer || !has_added_attributes(folder, name)) return;
    json attributes = value_at(read_json(folder / name), *pointer);
    json content = read_json(made);
    json& written = content[json::json_pointer(*pointer)];
    if (!fs::path(name).has_parent_path()) {
        json& image = image_of(attributes, name);
        json list = image["multiscales"].is_array() ? image["multiscales"] : json::array();
        auto own = own_multiscale(list);
        if (own == list.end()) own = list.insert(list.begin(), json::object());
        own->update(image_of(written, name)["multiscales"][0]);
        image.update(image_of(written, name));
        image["multiscales"] = list;
    }
    written = attributes;
    write_json(made, content);
}

} // namespace pyramid
