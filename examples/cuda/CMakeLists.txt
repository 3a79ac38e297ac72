add_executable(cuda_stem stem.cu)
target_link_libraries(cuda_stem PRIVATE poolx::cuda)
