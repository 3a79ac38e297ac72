// What others have added to a pyramid's OME-Zarr, which must outlast it.
#pragma once

#include "earlier_pyramid.hpp"

namespace pyramid {

/// Throws if the folder is a Zarr node of others, or if a new pyramid of these names would lose or spoil an addition.
void check_additions(const std::filesystem::path& folder, const earlier_pyramid& earlier, format written_as,
                     const std::vector<std::string>& names);

/// Copies the added attributes, if any, from the earlier file of that name into the new one.
void keep_attributes(const std::filesystem::path& folder, const std::string& name, const std::filesystem::path& made);

} // namespace pyramid
