#pragma once

// NOLINTBEGIN(modernize-macro-to-enum): for use in #if, and read by CMakeLists.txt
#define POOLX_VERSION_MAJOR 0
#define POOLX_VERSION_MINOR 2
#define POOLX_VERSION_PATCH 0
// NOLINTEND(modernize-macro-to-enum)

#define POOLX_VERSION (POOLX_VERSION_MAJOR * 10000 + POOLX_VERSION_MINOR * 100 + POOLX_VERSION_PATCH)
