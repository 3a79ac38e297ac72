add_executable(poolx_pyramid_tests npy.cpp parts.cpp)
target_link_libraries(poolx_pyramid_tests PRIVATE pyramid_parts Catch2::Catch2WithMain)
catch_discover_tests(poolx_pyramid_tests TEST_PREFIX pyramid.)
