add_executable(poolx_bench main.cpp row.cpp operands.cpp poolx_work.cpp check.cpp floor.cpp onednn.cpp)
target_link_libraries(poolx_bench PRIVATE poolx_developer)

find_package(dnnl CONFIG QUIET)
if(dnnl_FOUND)
    target_link_libraries(poolx_bench PRIVATE DNNL::dnnl)
    # conda-forge's build needs the newer libstdc++ that lies beside it.
    target_link_directories(poolx_bench PRIVATE $<TARGET_FILE_DIR:DNNL::dnnl>)
    target_compile_definitions(poolx_bench PRIVATE POOLX_BENCH_ONEDNN)
endif()

# The same calls against an earlier commit's headers, under other names.
set(POOLX_BASELINE "" CACHE STRING "A commit to time beside this one")
if(POOLX_BASELINE)
    set(baseline ${CMAKE_CURRENT_BINARY_DIR}/${POOLX_BASELINE})
    if(NOT EXISTS ${baseline})
        execute_process(COMMAND git archive --output ${baseline}.tar ${POOLX_BASELINE} include
            WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
        file(ARCHIVE_EXTRACT INPUT ${baseline}.tar DESTINATION ${baseline})
    endif()
    add_library(poolx_baseline OBJECT poolx_work.cpp)
    target_link_libraries(poolx_baseline PRIVATE poolx_developer)
    target_include_directories(poolx_baseline BEFORE PRIVATE ${baseline}/include)
    target_compile_definitions(poolx_baseline PRIVATE poolx=poolx_baseline poolx_work=baseline_work)
    target_link_libraries(poolx_bench PRIVATE poolx_baseline)
    target_compile_definitions(poolx_bench PRIVATE POOLX_BENCH_BASELINE)
endif()

foreach(name chains sweep)
    add_executable(poolx_${name} ${name}.cpp)
    target_link_libraries(poolx_${name} PRIVATE poolx_developer)
endforeach()

add_custom_target(poolx_benchmarks DEPENDS poolx_bench poolx_chains poolx_sweep)

find_package(benchmark CONFIG QUIET)
if(benchmark_FOUND)
    add_executable(poolx_kernels kernels.cpp)
    target_link_libraries(poolx_kernels PRIVATE poolx_developer benchmark::benchmark_main)
    add_dependencies(poolx_benchmarks poolx_kernels)
endif()
