# Each short example checks its own result, and so is a test as well.
function(poolx_add_example name)
    add_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE poolx_developer ${ARGN})
    add_test(NAME example.${name} COMMAND ${name})
endfunction()

poolx_add_example(dual_number)
poolx_add_example(fixed_point)
poolx_add_example(fused_chain)
poolx_add_example(learn_bias)
poolx_add_example(own_type)
poolx_add_example(skeleton)
poolx_add_example(unet)
poolx_add_example(with_xtensor poolx::xtensor)
# At -O3, GCC 12 warns falsely about the strings in xtensor's printing.
target_compile_options(with_xtensor PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

add_executable(sauvola sauvola.cpp)
target_link_libraries(sauvola PRIVATE poolx_developer PNG::PNG)
add_test(NAME example.sauvola COMMAND sauvola ${CMAKE_CURRENT_SOURCE_DIR}/handwriting.png thresholded.png)
# The same formula on SciPy's uniform_filter marks 11.3%.
set_tests_properties(example.sauvola PROPERTIES PASS_REGULAR_EXPRESSION "^11% of the pixels are ink")

if(POOLX_BUILD_COMPILED)
    add_executable(onnx_node onnx_node/main.cpp onnx_node/node.cpp)
    target_link_libraries(onnx_node PRIVATE poolx_developer poolx_dlpack_headers nlohmann_json::nlohmann_json)
    set_source_files_properties(onnx_node/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()

find_package(TBB CONFIG QUIET)
if(TBB_FOUND)
    poolx_add_example(with_tbb TBB::tbb)
endif()

add_subdirectory(pyramid)
