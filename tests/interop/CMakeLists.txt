add_executable(poolx_interop_tests dlpack.cpp mdspan.cpp xtensor.cpp)
target_link_libraries(poolx_interop_tests PRIVATE
    poolx_developer poolx::xtensor poolx_dlpack_headers Catch2::Catch2WithMain)
catch_discover_tests(poolx_interop_tests TEST_PREFIX interop.)
