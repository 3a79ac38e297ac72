include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_directory ${CMAKE_INSTALL_DATADIR}/cmake/poolx)
set_target_properties(poolx_xtensor PROPERTIES EXPORT_NAME xtensor)
set_target_properties(poolx_cuda PROPERTIES EXPORT_NAME cuda)
install(DIRECTORY include/poolx TYPE INCLUDE)
install(TARGETS poolx poolx_xtensor poolx_cuda EXPORT poolx INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT poolx NAMESPACE poolx:: FILE poolx-targets.cmake DESTINATION ${package_directory})

if(POOLX_BUILD_COMPILED)
    install(TARGETS poolx_compiled EXPORT poolx_compiled)
    install(EXPORT poolx_compiled NAMESPACE poolx:: FILE poolx-compiled.cmake DESTINATION ${package_directory})
endif()

configure_package_config_file(cmake/poolx-config.cmake.in package/poolx-config.cmake
    INSTALL_DESTINATION ${package_directory} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(package/poolx-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES
    cmake/link_dependencies.cmake
    ${PROJECT_BINARY_DIR}/package/poolx-config.cmake
    ${PROJECT_BINARY_DIR}/package/poolx-config-version.cmake
    DESTINATION ${package_directory})

# An xsimd that lives only in the build folder goes along, or the package would be of no use.
set(pc_requires "xsimd >= 13.2")
if(poolx_xsimd_sources)
    file(READ "${poolx_xsimd_sources}/include/xsimd/config/xsimd_config.hpp" xsimd_header)
    string(REGEX MATCH "MAJOR ([0-9]+).*MINOR ([0-9]+).*PATCH ([0-9]+)" matched "${xsimd_header}")
    write_basic_package_version_file(package/xsimdConfigVersion.cmake
        VERSION ${CMAKE_MATCH_1}.${CMAKE_MATCH_2}.${CMAKE_MATCH_3} COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
    install(DIRECTORY "${poolx_xsimd_sources}/include/xsimd" TYPE INCLUDE)
    install(TARGETS xsimd EXPORT xsimd INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(EXPORT xsimd FILE xsimdConfig.cmake DESTINATION share/cmake/xsimd)
    install(FILES ${PROJECT_BINARY_DIR}/package/xsimdConfigVersion.cmake DESTINATION share/cmake/xsimd)
    install(FILES "${poolx_xsimd_sources}/LICENSE" DESTINATION share/licenses/xsimd)
    set(pc_requires "")
elseif(PROJECT_IS_TOP_LEVEL)
    cmake_path(IS_PREFIX POOLX_CONDA_PREFIX "${xsimd_DIR}" NORMALIZE xsimd_is_from_conda)
    if(xsimd_is_from_conda)
        install(DIRECTORY "${POOLX_CONDA_PREFIX}/include/xsimd" DESTINATION include)
        install(DIRECTORY "${xsimd_DIR}" DESTINATION share/cmake)
        # Its licence must go along too, and conda keeps that in its package cache.
        file(GLOB xsimd_record "${POOLX_CONDA_PREFIX}/conda-meta/xsimd-*.json")
        file(READ "${xsimd_record}" xsimd_record)
        string(JSON xsimd_package ERROR_VARIABLE no_cache GET "${xsimd_record}" extracted_package_dir)
        install(FILES "${xsimd_package}/info/licenses/LICENSE" DESTINATION share/licenses/xsimd OPTIONAL)
        set(pc_requires "")
    endif()
endif()

# Relative to the .pc file, so that an unpacked archive works wherever it lies.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
    BASE_DIRECTORY "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" OUTPUT_VARIABLE pc_include_directory)
if(TARGET OpenMP::OpenMP_CXX AND POOLX_USE_OPENMP)
    set(pc_openmp -fopenmp)
endif()
configure_file(cmake/poolx.pc.in package/poolx.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/poolx.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
if(POOLX_BUILD_COMPILED)
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR
        BASE_DIRECTORY "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" OUTPUT_VARIABLE pc_library_directory)
    if(poolx_links_cuda)
        set(pc_cuda " -L${CUDAToolkit_LIBRARY_DIR} -lcudart_static -ldl -lrt")
    endif()
    configure_file(cmake/poolx-compiled.pc.in package/poolx-compiled.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/package/poolx-compiled.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
endif()

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR TGZ)
    set(CPACK_PACKAGE_FILE_NAME poolx-${PROJECT_VERSION})
    set(CPACK_PACKAGE_VENDOR poolx)
    set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git/" "${PROJECT_SOURCE_DIR}/build/")
    include(CPack)
endif()
