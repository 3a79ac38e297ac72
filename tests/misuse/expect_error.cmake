# Compiles cases.cpp with CASE defined. It must fail with a few errors, of which the first holds the case's text.
# With an empty CASE it must compile.
set(source "${CMAKE_CURRENT_LIST_DIR}/cases.cpp")
execute_process(
    COMMAND ${COMPILER} -std=c++20 -fsyntax-only -DPOOLX_NO_SIMD -DCASE_${CASE} -I${INCLUDE} ${source}
    RESULT_VARIABLE status ERROR_VARIABLE output)
if(NOT CASE)
    if(NOT status EQUAL 0)
        message(FATAL_ERROR "${output}")
    endif()
    return()
endif()

file(READ "${source}" cases)
string(REGEX MATCH "defined\\(CASE_${CASE}\\) +// ([^\n]+)" matched "${cases}")
set(text "${CMAKE_MATCH_1}")
# GCC explains a failed call in the notes after the error, so the first error reaches up to the second.
string(REGEX MATCHALL " error: " errors "${output}")
list(LENGTH errors count)
string(FIND "${output}" " error: " first_error)
if(status EQUAL 0 OR first_error EQUAL -1)
    message(FATAL_ERROR "It compiled")
endif()
math(EXPR first_error "${first_error} + 1")
string(SUBSTRING "${output}" ${first_error} -1 first)
string(FIND "${first}" " error: " second_error)
string(SUBSTRING "${first}" 0 ${second_error} first)
string(FIND "${first}" "${text}" found)
if(NOT matched OR found EQUAL -1)
    message(FATAL_ERROR "The first error lacks \"${text}\":\n${output}")
elseif(count GREATER 3)
    message(FATAL_ERROR "${count} errors bury the cause:\n${output}")
endif()
