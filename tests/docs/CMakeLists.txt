# The tutorial's C blocks, in order, are one program, and its text blocks are what that prints.
set(page ${PROJECT_SOURCE_DIR}/docs/tutorial.md)
set(blocks "/^```LANGUAGE\$/,/^```\$/{/^```/!p}")
string(REPLACE LANGUAGE c code ${blocks})
string(REPLACE LANGUAGE text output ${blocks})
add_custom_command(OUTPUT tutorial.c DEPENDS ${page} VERBATIM COMMAND sed -n ${code} ${page} > tutorial.c)
add_executable(tutorial tutorial.c)
target_link_libraries(tutorial PRIVATE weft)
foreach(device cpu interp cuda hip)
    add_test(NAME tutorial@${device}
             COMMAND ${PROJECT_SOURCE_DIR}/tests/support/on-device ${device} bash -c
                     "diff <(sed -n '${output}' '${page}') <(./tutorial \"$0\" || echo failed)")
    set_tests_properties(tutorial@${device} PROPERTIES SKIP_RETURN_CODE 77
                         ENVIRONMENT WEFT=${PROJECT_BINARY_DIR}/weft)
endforeach()
