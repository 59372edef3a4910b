# The tutorial's C blocks, in order, are one program, and its text blocks are what that prints.
set(page ${PROJECT_SOURCE_DIR}/docs/tutorial.md)
foreach(language c text)
    add_custom_command(OUTPUT tutorial.${language} DEPENDS ${page} VERBATIM
                       COMMAND sed -n "/^```${language}\$/,/^```\$/{/^```/!p}" ${page} > tutorial.${language})
endforeach()
add_executable(tutorial tutorial.c tutorial.text)
target_link_libraries(tutorial PRIVATE weft)
foreach(device cpu interp cuda)
    add_test(NAME tutorial@${device}
             COMMAND ${PROJECT_SOURCE_DIR}/tests/support/on-device ${device} sh -c
                     "./tutorial \"$0\" >\"$0.out\" && diff tutorial.text \"$0.out\"")
    set_tests_properties(tutorial@${device} PROPERTIES SKIP_RETURN_CODE 77
                         ENVIRONMENT WEFT=${PROJECT_BINARY_DIR}/weft)
endforeach()
