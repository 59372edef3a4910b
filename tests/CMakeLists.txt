find_package(PkgConfig REQUIRED)
pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support OBJECT ${support})
target_include_directories(test_support PUBLIC support)
target_compile_definitions(test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                               BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(test_support PUBLIC weft_internal PkgConfig::CHECK)

# Each file is one Check suite. Those in host/ need no device; those in device/ run on each of these.
set(devices cpu cpu:gfx942 interp cuda hip)

function(add_suite source)
    get_filename_component(name ${source} NAME_WE)
    add_executable(test_${name} ${source})
    target_link_libraries(test_${name} PRIVATE test_support)
    if(NOT ARGN)
        add_test(NAME ${name} COMMAND test_${name})
    endif()
    foreach(device ${ARGN})
        add_test(NAME ${name}@${device} COMMAND test_${name} ${device})
        set_tests_properties(${name}@${device} PROPERTIES SKIP_RETURN_CODE 77)
    endforeach()
endfunction()

file(GLOB host_suites CONFIGURE_DEPENDS host/*.c)
foreach(source ${host_suites})
    add_suite(${source})
endforeach()
file(GLOB device_suites CONFIGURE_DEPENDS device/*.c)
foreach(source ${device_suites})
    add_suite(${source} ${devices})
endforeach()
# One of its tests fills the GPU for a moment, when no other process could open it.
set_tests_properties(embedding@cuda embedding@hip PROPERTIES RUN_SERIAL ON)
add_suite(runtime/cache.c cpu cuda hip)
add_suite(runtime/contexts.c cuda)

if(WEFT_TOOLS)
    add_subdirectory(tools)
endif()

add_test(NAME text_with_decimal_comma
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/text/in-locale ./locales $<TARGET_FILE:test_text>)
set_tests_properties(text_with_decimal_comma PROPERTIES SKIP_RETURN_CODE 77)

# Only the package check builds these. This gives the linter their compile commands.
add_library(linted_only OBJECT EXCLUDE_FROM_ALL ../codegen/absent.c package/user.c)
target_link_libraries(linted_only PRIVATE weft_internal)

add_subdirectory(hip)
add_subdirectory(headers)
add_subdirectory(docs)
if(WEFT_TOOLS)
    add_subdirectory(fuzz)
endif()

file(GLOB generator CONFIGURE_DEPENDS random/*.c)
target_sources(test_random PRIVATE ${generator})
