add_library(poolx_test_support STATIC support/buffer.cpp support/trial_cases.cpp support/trial_checks.cpp)
target_include_directories(poolx_test_support PUBLIC .)
target_link_libraries(poolx_test_support PUBLIC poolx_strict poolx::poolx Catch2::Catch2WithMain)

# Random cases against the reference. CI runs these on each instruction set.
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cpp)
list(FILTER kernel_sources EXCLUDE REGEX "contraction|sliding_chains")
add_executable(poolx_kernel_tests ${kernel_sources})
target_link_libraries(poolx_kernel_tests PRIVATE poolx_test_support poolx_developer)
catch_discover_tests(poolx_kernel_tests DISCOVERY_MODE PRE_TEST)

# Only with headers alone is a chain one loop, which a pool may join, and in which the optimiser might fuse a product
# with a sum.
add_executable(poolx_chain_tests kernels/contraction.cpp kernels/sliding_chains.cpp)
set_target_properties(poolx_chain_tests PROPERTIES UNITY_BUILD ${POOLX_UNITY_TESTS})
target_link_libraries(poolx_chain_tests PRIVATE poolx_test_support poolx_headers_alone)
target_compile_options(poolx_chain_tests PRIVATE -O3)
catch_discover_tests(poolx_chain_tests DISCOVERY_MODE PRE_TEST)

add_executable(poolx_fork_test portability/fork.cpp)
target_link_libraries(poolx_fork_test PRIVATE poolx_developer)
add_test(NAME "a forked child finishes" COMMAND poolx_fork_test)

# With headers alone, plugins share the engine's variables but not its code.
add_library(poolx_plugin OBJECT portability/plugin.cpp)
set_target_properties(poolx_plugin PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(poolx_plugin PUBLIC poolx_headers_alone)
target_compile_definitions(poolx_plugin PRIVATE POOLX_NO_SIMD)
target_compile_options(poolx_plugin PRIVATE -O0)
add_executable(poolx_plugin_test portability/plugin_host.cpp)
target_link_libraries(poolx_plugin_test PRIVATE poolx_headers_alone ${CMAKE_DL_LIBS})
foreach(plugin poolx_first_plugin poolx_second_plugin)
    add_library(${plugin} MODULE)
    target_link_libraries(${plugin} PRIVATE poolx_plugin)
    add_dependencies(poolx_plugin_test ${plugin})
endforeach()
add_test(NAME "plugins come and go"
    COMMAND poolx_plugin_test $<TARGET_FILE:poolx_first_plugin> $<TARGET_FILE:poolx_second_plugin>)

# The files of a folder share most of their kernels, so they build several times faster as one. Their local names must
# differ.
find_package(Threads REQUIRED)
foreach(folder library graph)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    add_executable(poolx_${folder}_tests ${sources})
    target_link_libraries(poolx_${folder}_tests PRIVATE poolx_test_support poolx_developer Threads::Threads)
    catch_discover_tests(poolx_${folder}_tests DISCOVERY_MODE PRE_TEST)
    set_target_properties(poolx_${folder}_tests PROPERTIES UNITY_BUILD ${POOLX_UNITY_TESTS} UNITY_BUILD_BATCH_SIZE 0)
endforeach()

add_executable(poolx_plan_tests plan/programs.cpp plan/store.cpp)
target_link_libraries(poolx_plan_tests PRIVATE poolx_developer Catch2::Catch2WithMain)
catch_discover_tests(poolx_plan_tests DISCOVERY_MODE PRE_TEST)

add_executable(poolx_memory_tests memory/scratch.cpp)
target_link_libraries(poolx_memory_tests PRIVATE poolx_test_support poolx_developer Threads::Threads)
catch_discover_tests(poolx_memory_tests DISCOVERY_MODE PRE_TEST)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS misuse/cases.cpp)
file(READ misuse/cases.cpp misuse_source)
string(REGEX MATCHALL "CASE_[A-Z_]+" misuse_cases "${misuse_source}")
list(TRANSFORM misuse_cases REPLACE "^CASE_" "")
# Most of each case's time would go to the headers.
set(prelude ${CMAKE_CURRENT_BINARY_DIR}/misuse_prelude.hpp)
set(misuse_flags -std=c++20 -DPOOLX_NO_SIMD -I${PROJECT_SOURCE_DIR}/include)
file(CONFIGURE OUTPUT ${prelude} CONTENT "#include <poolx/poolx.hpp>\n#include <complex>\n")
add_test(NAME "the headers precompile" COMMAND ${CMAKE_CXX_COMPILER} ${misuse_flags} -x c++-header ${prelude} -o ${prelude}.gch)
set_tests_properties("the headers precompile" PROPERTIES FIXTURES_SETUP prelude)
foreach(case "" ${misuse_cases})
    string(TOLOWER "misuse: ${case}" name)
    if(NOT case)
        string(APPEND name none)
    endif()
    add_test(NAME "${name}" COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER} -DCASE=${case}
        "-DFLAGS=${misuse_flags};-include;${prelude}" -P ${CMAKE_CURRENT_SOURCE_DIR}/misuse/expect_error.cmake)
    set_tests_properties("${name}" PROPERTIES FIXTURES_REQUIRED prelude)
endforeach()
