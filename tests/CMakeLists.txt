add_library(poolx_test_support STATIC support/buffer.cpp support/trial_cases.cpp support/trial_checks.cpp)
target_include_directories(poolx_test_support PUBLIC .)
target_link_libraries(poolx_test_support PUBLIC poolx_developer Catch2::Catch2WithMain)

# Random cases against the reference. CI builds these again for each instruction set and sanitizer.
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cpp)
add_executable(poolx_kernel_tests ${kernel_sources})
target_link_libraries(poolx_kernel_tests PRIVATE poolx_test_support)
catch_discover_tests(poolx_kernel_tests DISCOVERY_MODE PRE_TEST)
