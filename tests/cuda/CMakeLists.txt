find_package(CUDAToolkit REQUIRED)
# For the scripts that build with the host compiler alone.
find_path(POOLX_THRUST_INCLUDE_DIR thrust/for_each.h HINTS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES cccl REQUIRED)

# C++ by name, so that clang-tidy reads them.
set(sources chains.cpp device_trial.cpp filters.cpp functions.cpp gradients.cpp graphs.cpp interface.cpp pooling.cpp
    ranges.cpp statistics.cpp)
# By hand, as CMake before 3.31 has no unity builds for CUDA.
list(TRANSFORM sources REPLACE ".+" "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\0\"\n" OUTPUT_VARIABLE includes)
string(JOIN "" includes ${includes})
set(unity ${CMAKE_CURRENT_BINARY_DIR}/unity)
file(CONFIGURE OUTPUT ${unity}.cpp CONTENT "${includes}")
file(CONFIGURE OUTPUT ${unity}.cu CONTENT "${includes}")
set_source_files_properties(${sources} PROPERTIES LANGUAGE CUDA)
if(POOLX_UNITY_TESTS)
    set(sources ${unity}.cu)
endif()

# The kernels on Thrust's host back end.
function(poolx_add_host_tests name)
    add_executable(poolx_cuda_${name}_tests ${ARGN})
    target_link_libraries(poolx_cuda_${name}_tests PRIVATE poolx_test_support poolx::cuda)
    target_compile_definitions(poolx_cuda_${name}_tests PRIVATE
        THRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP POOLX_DETAIL_KERNELS_ON_HOST)
    foreach(shard 0 1 2 3)
        add_test(NAME cuda.${name}.${shard}
            COMMAND poolx_cuda_${name}_tests ~[large] --order decl --shard-count 4 --shard-index ${shard})
    endforeach()
endfunction()

# The sanitizers stand in for a GPU's checks of bounds and alignment.
poolx_add_host_tests(host ${unity}.cpp)
set(sanitizers -fsanitize=address,alignment,signed-integer-overflow,bounds)
target_include_directories(poolx_cuda_host_tests SYSTEM PRIVATE ${POOLX_THRUST_INCLUDE_DIR})
target_compile_definitions(poolx_cuda_host_tests PRIVATE POOLX_NO_SIMD)
target_compile_options(poolx_cuda_host_tests PRIVATE ${sanitizers} -fno-sanitize-recover=all)
target_link_options(poolx_cuda_host_tests PRIVATE ${sanitizers})

# nvcc rewrites host code, and has been seen to change its meaning.
poolx_add_host_tests(rewritten ${sources})

add_executable(poolx_cuda_gpu_tests ${sources})
target_link_libraries(poolx_cuda_gpu_tests PRIVATE poolx_test_support poolx::cuda)
add_test(NAME cuda.gpu COMMAND poolx_cuda_gpu_tests)

# Apart, so that the other tests show that poolx does not need the flag.
add_executable(poolx_cuda_lambda_test lambdas.cu)
target_link_libraries(poolx_cuda_lambda_test PRIVATE poolx_strict poolx::cuda Catch2::Catch2WithMain)
target_compile_options(poolx_cuda_lambda_test PRIVATE --extended-lambda)
add_test(NAME cuda.lambdas COMMAND poolx_cuda_lambda_test)
set_tests_properties(cuda.lambdas PROPERTIES SKIP_REGULAR_EXPRESSION "no GPU: ")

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
poolx_expect_refusal(HOST_CONVERSION "calling a __host__ function..host_only_conversion::operator ")
poolx_expect_refusal(LONG_DOUBLE "a GPU has no long double")
poolx_expect_refusal(HOST_FUNCTION "give map a functor")
poolx_expect_refusal(OWNING_FUNCTOR "it cannot own memory")

foreach(program poolx_cuda_gpu_tests poolx_cuda_lambda_test poolx_cuda_link_test ${page_programs})
    target_compile_options(${program} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endforeach()
add_custom_target(poolx_cuda_quick_tests)
add_dependencies(poolx_cuda_quick_tests poolx_cuda_host_tests poolx_cuda_lambda_test poolx_cuda_link_test ${page_programs})
