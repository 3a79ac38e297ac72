cmake_minimum_required(VERSION 3.25)

file(READ include/poolx/version.hpp version_header)
string(REGEX MATCH "MAJOR ([0-9]+).*MINOR ([0-9]+).*PATCH ([0-9]+)" matched "${version_header}")
project(poolx
    VERSION ${CMAKE_MATCH_1}.${CMAKE_MATCH_2}.${CMAKE_MATCH_3}
    DESCRIPTION "Lazy, fused pooling for tensors in C++20"
    LANGUAGES CXX)

option(POOLX_USE_OPENMP "Run on OpenMP threads where the compiler has them" ON)
option(POOLX_BUILD_COMPILED "Build and install poolx::compiled even if nothing links it" OFF)
option(POOLX_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})

include(cmake/dependencies.cmake)
if(PROJECT_IS_TOP_LEVEL)
    include(cmake/developer.cmake)
else()
    poolx_require(xsimd)
endif()

add_library(poolx INTERFACE)
add_library(poolx::poolx ALIAS poolx)
target_include_directories(poolx INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(poolx INTERFACE cxx_std_20)

add_library(poolx_xtensor INTERFACE)
add_library(poolx::xtensor ALIAS poolx_xtensor)
target_link_libraries(poolx_xtensor INTERFACE poolx)

add_library(poolx_cuda INTERFACE)
add_library(poolx::cuda ALIAS poolx_cuda)
target_link_libraries(poolx_cuda INTERFACE poolx)

# The installed package makes these links anew, from what the consumer's machine has.
poolx_link_dependencies(poolx poolx_xtensor "$<BUILD_INTERFACE:" ">")

include(cmake/compiled.cmake)

if(POOLX_INSTALL)
    include(cmake/install.cmake)
endif()
if(PROJECT_IS_TOP_LEVEL)
    poolx_add_own_programs()
endif()
