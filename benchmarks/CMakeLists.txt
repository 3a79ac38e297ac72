add_executable(poolx_bench main.cpp row.cpp operands.cpp poolx_work.cpp check.cpp floor.cpp onednn.cpp)
target_link_libraries(poolx_bench PRIVATE poolx_developer)

find_package(dnnl CONFIG QUIET)
if(dnnl_FOUND)
    target_link_libraries(poolx_bench PRIVATE DNNL::dnnl)
    # conda-forge's build needs the newer libstdc++ that lies beside it.
    target_link_directories(poolx_bench PRIVATE $<TARGET_FILE_DIR:DNNL::dnnl>)
    target_compile_definitions(poolx_bench PRIVATE POOLX_BENCH_ONEDNN)
endif()

add_custom_target(poolx_benchmarks DEPENDS poolx_bench)
