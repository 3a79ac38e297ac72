find_package(CUDAToolkit REQUIRED)
find_path(POOLX_THRUST_INCLUDE_DIR thrust/for_each.h HINTS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES cccl REQUIRED)

set(sources chains.cpp device_trial.cpp gradients.cpp interface.cpp pooling.cpp)

# The kernels on Thrust's host back end. The sanitizers stand in for a GPU's checks of bounds and alignment.
set(sanitizers -fsanitize=address,alignment,signed-integer-overflow,bounds -fno-sanitize-recover=all)
add_executable(poolx_cuda_host_tests ${sources})
target_link_libraries(poolx_cuda_host_tests PRIVATE poolx_test_support poolx::cuda)
target_include_directories(poolx_cuda_host_tests SYSTEM PRIVATE ${POOLX_THRUST_INCLUDE_DIR})
target_compile_definitions(poolx_cuda_host_tests PRIVATE THRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP POOLX_NO_SIMD)
target_compile_options(poolx_cuda_host_tests PRIVATE -O0 ${sanitizers})
# The bounds check covers local arrays, at far less cost than guarding every stack frame.
target_compile_options(poolx_cuda_host_tests PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=asan-stack=0>)
target_link_options(poolx_cuda_host_tests PRIVATE ${sanitizers})
foreach(shard 0 1 2 3)
    add_test(NAME cuda.host.${shard}
        COMMAND poolx_cuda_host_tests ~[large] --order decl --shard-count 4 --shard-index ${shard})
endforeach()

# The same files for a GPU. A source has one language in CMake, so each gets a .cu that includes it.
set(wrappers "")
foreach(source IN LISTS sources)
    file(CONFIGURE OUTPUT ${source}.cu CONTENT "#include \"${CMAKE_CURRENT_SOURCE_DIR}/${source}\"\n")
    list(APPEND wrappers ${CMAKE_CURRENT_BINARY_DIR}/${source}.cu)
endforeach()
add_executable(poolx_cuda_gpu_tests ${wrappers})
target_link_libraries(poolx_cuda_gpu_tests PRIVATE poolx_test_support poolx::cuda)
add_test(NAME cuda.gpu COMMAND poolx_cuda_gpu_tests)

add_executable(poolx_cuda_link_test link.cu link_cpu.cpp)
target_link_libraries(poolx_cuda_link_test PRIVATE poolx_developer poolx::cuda Catch2::Catch2WithMain)
add_test(NAME cuda.link COMMAND poolx_cuda_link_test)
set_tests_properties(cuda.link PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)

poolx_add_page_programs(docs/cuda.md LANGUAGE cuda TARGETS page_programs)
foreach(program IN LISTS page_programs)
    # Started indirectly, because CTest calls an uncaught exception a failure whatever it prints.
    add_test(NAME cuda.${program} COMMAND ${CMAKE_COMMAND} -E env $<TARGET_FILE:${program}>)
    set_tests_properties(cuda.${program} PROPERTIES
        SKIP_REGULAR_EXPRESSION "cudaErrorNoDevice;cudaErrorInsufficientDriver;cudaErrorStubLibrary")
endforeach()
set_tests_properties(cuda.gpu PROPERTIES SKIP_REGULAR_EXPRESSION "no GPU: ")

function(poolx_expect_refusal mistake message)
    if(CMAKE_CUDA_HOST_COMPILER)
        set(host_compiler -ccbin ${CMAKE_CUDA_HOST_COMPILER})
    endif()
    add_test(NAME cuda.refuses.${mistake} COMMAND ${CMAKE_CUDA_COMPILER} ${host_compiler} -std=c++20 -ptx -D${mistake}
        -I ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/refused.cu -o ${mistake}.ptx)
    set_tests_properties(cuda.refuses.${mistake} PROPERTIES PASS_REGULAR_EXPRESSION "error: [^\n]*${message}")
endfunction()
poolx_expect_refusal(MIXED_SPACES "different memory spaces")
poolx_expect_refusal(HOST_REDUCER "calling a __host__ function..host_only_reducer::merge")
poolx_expect_refusal(HOST_OPERATOR "calling a __host__ function..host_only_type::operator <")

foreach(program poolx_cuda_gpu_tests poolx_cuda_link_test ${page_programs})
    target_compile_options(${program} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endforeach()
add_custom_target(poolx_cuda_tests)
add_dependencies(poolx_cuda_tests poolx_cuda_host_tests poolx_cuda_gpu_tests poolx_cuda_link_test ${page_programs})
