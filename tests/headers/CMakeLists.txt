# Gives usage.c its compile command for the linter.
add_executable(header_usage EXCLUDE_FROM_ALL usage.c)
target_link_libraries(header_usage PRIVATE weft)

function(add_header_test compiler)
    add_test(NAME headers_${compiler}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${PROJECT_BINARY_DIR} ${compiler} ${ARGN})
    set_tests_properties(headers_${compiler} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)
endfunction()

# A library with sanitizers links only with the compiler that built it.
if(NOT WEFT_SANITIZE)
    add_header_test(gcc -x c -std=c11)
    add_header_test(clang-22 -x c -std=c11)
    add_header_test(g++ -x c++ -std=c++17)
    add_header_test(clang++-22 -x c++ -std=c++17)
endif()
