find_package(Threads REQUIRED)
add_library(pyramid_parts STATIC
    pooling_wide.cpp pooling_narrow.cpp options.cpp ome_zarr.cpp build.cpp earlier_pyramid.cpp file.cpp json_file.cpp
    npy.cpp output_folder.cpp phantom.cpp plain_loop.cpp plan.cpp preview.cpp tally.cpp terminal.cpp tile_levels.cpp
    zarr_additions.cpp)
target_include_directories(pyramid_parts INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(pyramid_parts PUBLIC poolx_developer
    PRIVATE PNG::PNG poolx_zstd nlohmann_json::nlohmann_json CLI11::CLI11 Threads::Threads)
# These only run once, and their libraries are slow to optimise.
set_source_files_properties(
    earlier_pyramid.cpp json_file.cpp ome_zarr.cpp options.cpp output_folder.cpp plan.cpp zarr_additions.cpp
    PROPERTIES COMPILE_OPTIONS -O0)

add_executable(pyramid main.cpp)
target_link_libraries(pyramid PRIVATE pyramid_parts)
add_test(NAME example.pyramid COMMAND pyramid --overwrite)

add_custom_target(demo COMMAND pyramid --overwrite --output ${PROJECT_BINARY_DIR}/pyramid_output USES_TERMINAL VERBATIM)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND AND NOT CMAKE_CROSSCOMPILING)
    add_executable(pyramid_mpi main_mpi.cpp)
    target_link_libraries(pyramid_mpi PRIVATE pyramid_parts MPI::MPI_CXX)
endif()
