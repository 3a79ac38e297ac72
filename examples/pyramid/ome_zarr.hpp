// OME-Zarr 0.5 and 0.4: one array of compressed chunks for each level, with its axes in the order t, c, z, y, x.
#pragma once

#include "tile_levels.hpp"

#include <zstd.h>

#include <memory>

namespace pyramid {

/// The names in a folder that belong to an OME-Zarr, besides the numbers of its levels.
inline constexpr const char* zarr_group_files[] = {"zarr.json", ".zgroup", ".zattrs"};

/// Gives a warning if viewers would not know the unit.
std::optional<std::string> check_unit(const std::string& unit);

/// Each metadata file's path in the folder, and its text.
std::vector<std::pair<std::string, std::string>> zarr_metadata(const plan& what, const options& settings);

/// One thread's.
class chunk_writer {
public:
    chunk_writer(const plan& what, format version) : plan_(what), version_(version) {}

    /// Writes a box of whole chunks of a level into that level's folder. A chunk of zeros needs no file.
    void write(const std::filesystem::path& folder, std::size_t number, const box& part, const std::byte* elements);

private:
    const plan& plan_;
    format version_;
    std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
    buffer chunk_;
    buffer compressed_;
};

} // namespace pyramid
