# poolx::compiled. It is built only for those who link it, or with POOLX_BUILD_COMPILED.

# The project's own flags must not reach the kernels' results, nor decide where they run.
set(own_flags -O2 -ftree-vectorize -fno-fast-math -fno-lto -fexceptions)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    list(APPEND own_flags -march=x86-64)
    set(instruction_sets sse2 avx2 avx512)
    set(avx2_flags -mavx2 -mfma -mf16c)
    set(avx512_flags ${avx2_flags} -mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl)
else()
    set(instruction_sets neon)
endif()

set(typed_sources statistics pools winners maps moves evaluation)
list(TRANSFORM typed_sources REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/runtime/typed/\\0.cpp")
add_library(poolx_compiled src/engine.cpp src/runtime/checks.cpp src/runtime/devices.cpp src/runtime/expression.cpp
    ${typed_sources})
add_library(poolx::compiled ALIAS poolx_compiled)
target_link_libraries(poolx_compiled PUBLIC poolx)
target_compile_definitions(poolx_compiled PUBLIC POOLX_COMPILED)
set(parts poolx_compiled)

foreach(name IN LISTS instruction_sets)
    foreach(group RANGE 3)
        set(tables poolx_${name}_${group})
        add_library(${tables} OBJECT EXCLUDE_FROM_ALL src/kernels.cpp)
        target_link_libraries(${tables} PRIVATE poolx)
        target_compile_definitions(${tables} PRIVATE POOLX_COMPILED POOLX_TABLES=${tables} POOLX_GROUP=${group})
        target_compile_options(${tables} PRIVATE ${${name}_flags} $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
        list(APPEND parts ${tables})
        if(name STREQUAL "neon")
            target_sources(poolx_compiled PRIVATE $<TARGET_OBJECTS:${tables}>)
            continue()
        endif()
        # The linker keeps any one body of an inline function, which might be the one with wide instructions.
        set(sealed ${CMAKE_CURRENT_BINARY_DIR}/${tables}.o)
        add_custom_command(OUTPUT ${sealed} DEPENDS ${tables} $<TARGET_OBJECTS:${tables}> VERBATIM
            COMMAND ${CMAKE_OBJCOPY} --keep-global-symbol=${tables} --remove-section=.group
                    $<TARGET_OBJECTS:${tables}> ${sealed})
        target_sources(poolx_compiled PRIVATE ${sealed})
    endforeach()
endforeach()

foreach(part IN LISTS parts)
    target_compile_options(${part} PRIVATE ${own_flags})
endforeach()
set_target_properties(${parts} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
    INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF)
set_target_properties(poolx_compiled PROPERTIES EXPORT_NAME compiled OUTPUT_NAME poolx
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION} EXCLUDE_FROM_ALL $<NOT:$<BOOL:${POOLX_BUILD_COMPILED}>>)
set(poolx_compiled_parts ${parts})

include(${CMAKE_CURRENT_LIST_DIR}/runtime_cuda.cmake)
