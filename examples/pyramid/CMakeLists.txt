add_library(pyramid_parts STATIC
    build.cpp file.cpp halve.cpp npy.cpp options.cpp output_folder.cpp phantom.cpp plain_loop.cpp preview.cpp
    terminal.cpp)
target_include_directories(pyramid_parts INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(pyramid_parts PUBLIC poolx_developer PRIVATE PNG::PNG)

add_executable(pyramid main.cpp)
target_link_libraries(pyramid PRIVATE pyramid_parts)
add_test(NAME example.pyramid COMMAND pyramid)

add_custom_target(demo COMMAND pyramid --output ${PROJECT_BINARY_DIR}/pyramid_output USES_TERMINAL VERBATIM)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND AND NOT CMAKE_CROSSCOMPILING)
    add_executable(pyramid_mpi main_mpi.cpp)
    target_link_libraries(pyramid_mpi PRIVATE pyramid_parts MPI::MPI_CXX)
endif()
