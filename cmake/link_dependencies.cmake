# What the source tree and the installed package both do to find and link the library's dependencies.

# xsimd's version file accepts one major version at a time, and a miss forgets the user's xsimd_DIR.
function(poolx_find_xsimd)
    set(given "${xsimd_DIR}")
    foreach(version 14 13.2)
        if(NOT TARGET xsimd)
            find_package(xsimd ${version} CONFIG QUIET HINTS ${given} ${ARGN})
        endif()
    endforeach()
endfunction()

# Each usage requirement goes between `open` and `close`.
function(poolx_link_dependencies library xtensor_library open close)
    target_link_libraries(${library} INTERFACE "${open}xsimd${close}")

    if(NOT DEFINED POOLX_USE_OPENMP OR POOLX_USE_OPENMP)
        find_package(OpenMP QUIET COMPONENTS CXX)
        if(TARGET OpenMP::OpenMP_CXX)
            target_link_libraries(${library} INTERFACE "${open}OpenMP::OpenMP_CXX${close}")
        else()
            message(STATUS "poolx: the compiler has no OpenMP, so work stays on the caller's thread")
        endif()
    endif()

    if(NOT TARGET xtensor)
        find_package(xtensor 0.26 CONFIG QUIET)
    endif()
    target_link_libraries(${xtensor_library} INTERFACE "${open}$<TARGET_NAME_IF_EXISTS:xtensor>${close}")

    # Before 3.25.2, CMake does not know how to ask nvcc for C++20.
    if(CMAKE_VERSION VERSION_LESS 3.25.2)
        target_compile_options(${library} INTERFACE "${open}$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>${close}")
    else()
        # A feature cannot depend on a file's language, and one that the CUDA compiler lacks would stop C++ targets too.
        set(has_cxx20 "$<VERSION_GREATER_EQUAL:$<CUDA_COMPILER_VERSION>,12>")
        target_compile_features(${library} INTERFACE "${open}$<${has_cxx20}:cuda_std_20>${close}")
    endif()
endfunction()
