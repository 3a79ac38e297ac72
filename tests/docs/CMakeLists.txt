file(GLOB pages CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
    "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
foreach(page IN LISTS pages)
    poolx_add_page_programs(${page} LANGUAGE cpp TARGETS programs)
    foreach(program IN LISTS programs)
        string(REGEX REPLACE "^docs_(.*)_cpp" "docs.\\1" test ${program})
        add_test(NAME ${test} COMMAND ${program})
    endforeach()
endforeach()
