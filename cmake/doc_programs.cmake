# Turns the code blocks of a Markdown page into programs.
#
#   a plain block               statements. A page's blocks run in order, and each sees the variables of those before it
#   one marked `declarations`   goes to namespace scope
#   one marked `compiled`       statements that are left out without poolx::compiled
#   one with `int main(`        is a program of its own, exactly as it stands

# poolx_add_page_programs(<page> LANGUAGE cpp|cuda TARGETS <variable>), with the page relative to the top directory.
function(poolx_add_page_programs page)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "LANGUAGE;TARGETS" "")
    set(path "${PROJECT_SOURCE_DIR}/${page}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    cmake_path(GET page STEM stem)
    string(TOLOWER "docs_${stem}_${arg_LANGUAGE}" name)
    set(targets "")
    foreach(part includes declarations statements closing)
        set(${part} "")
    endforeach()

    file(READ "${path}" rest)
    set(line 1)
    set(marks declarations)
    if(POOLX_BUILD_COMPILED)
        string(APPEND marks "|compiled")
    endif()
    while(rest MATCHES "```${arg_LANGUAGE}( (${marks}))?\n")
        set(fence "${CMAKE_MATCH_0}")
        set(mark "${CMAKE_MATCH_2}")
        string(FIND "${rest}" "${fence}" start)
        string(LENGTH "${fence}" length)
        math(EXPR start "${start} + ${length}")
        string(SUBSTRING "${rest}" 0 ${start} before)
        string(SUBSTRING "${rest}" ${start} -1 rest)
        string(FIND "${rest}" "```" length)
        string(SUBSTRING "${rest}" 0 ${length} code)
        string(REGEX MATCHALL "\n" breaks "${before}")
        list(LENGTH breaks count)
        math(EXPR line "${line} + ${count}")
        set(origin "#line ${line} \"${path}\"\n")

        if(code MATCHES "int main\\(")
            poolx_add_doc_program(${name}_line_${line} ${arg_LANGUAGE} "${origin}${code}")
            list(APPEND targets ${name}_line_${line})
            continue()
        endif()
        string(REGEX MATCHALL "#include <[^>]+>" wanted "${code}")
        list(APPEND includes ${wanted})
        string(REGEX REPLACE "#include <[^>]+>" "" code "${code}")
        if(mark STREQUAL "declarations")
            string(APPEND declarations "${origin}${code}")
        else()
            string(APPEND statements "{\n${origin}${code}")
            string(APPEND closing "}")
        endif()
    endwhile()

    if(NOT "${declarations}${statements}" STREQUAL "")
        list(PREPEND includes "#include <poolx/poolx.hpp>" "#include <cassert>" "#include <cstdint>"
            "#include <iostream>" "#include <vector>")
        list(JOIN includes "\n" includes)
        poolx_add_doc_program(${name} ${arg_LANGUAGE}
            "${includes}\nnamespace px = poolx;\n${declarations}int main() {\n${statements}${closing}}\n")
        list(APPEND targets ${name})
    endif()
    set(${arg_TARGETS} ${targets} PARENT_SCOPE)
endfunction()

function(poolx_add_doc_program target language code)
    string(REPLACE cuda cu extension ${language})
    set(source "${CMAKE_CURRENT_BINARY_DIR}/${target}.${extension}")
    # Rewritten only on a change, so that configuring again rebuilds nothing.
    file(WRITE "${source}.new" "#undef NDEBUG\n${code}")
    file(COPY_FILE "${source}.new" "${source}" ONLY_IF_DIFFERENT)
    add_executable(${target} "${source}")
    target_link_libraries(${target} PRIVATE poolx_developer poolx::xtensor poolx_dlpack_headers)
    target_compile_options(${target} PRIVATE -O0)
    # Prose may name a value only to show its type, and may use a name again.
    set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS
        "$<$<COMPILE_LANGUAGE:CXX>:-Wno-unused-variable$<SEMICOLON>-Wno-unused-but-set-variable$<SEMICOLON>-Wno-shadow>")
endfunction()
