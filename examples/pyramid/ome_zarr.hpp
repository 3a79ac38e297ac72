// OME-Zarr 0.5 and 0.4: one array of compressed chunks for each level, with its axes in the order t, c, z, y, x.
#pragma once

#include "tile_levels.hpp"

#include <zstd.h>

#include <memory>

namespace pyramid {

/// Gives a warning if viewers would not know the unit.
std::optional<std::string> check_unit(const std::string& unit);

/// `path_of` says where a name lies for now.
void write_zarr_metadata(const plan& what, const options& settings,
                         const std::function<std::filesystem::path(const std::string&)>& path_of);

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
