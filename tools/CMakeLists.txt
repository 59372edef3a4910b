find_package(OpenMP REQUIRED COMPONENTS C)

# All but main, so that tests can call the parts.
file(GLOB parts CONFIGURE_DEPENDS bench/*.c io/*.c ops/*.c)
list(FILTER parts EXCLUDE REGEX "bench/(first_calls|passes).c$")
add_library(weft_tools STATIC ${parts})
target_include_directories(weft_tools PUBLIC . PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(weft_tools PRIVATE OpenMP::OpenMP_C m)

file(GLOB commands CONFIGURE_DEPENDS cli/*.c)
add_executable(weft_cli ${commands})
target_link_libraries(weft_cli PRIVATE weft_tools weft)
set_target_properties(weft_cli PROPERTIES OUTPUT_NAME weft
                                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# These call the CUDA driver themselves, through the library's private table of it.
foreach(name kernels latency)
    add_executable(bench_${name} bench/cuda/${name}.c)
    target_link_libraries(bench_${name} PRIVATE weft_tools weft_internal)
endforeach()

add_executable(bench_first_calls bench/first_calls.c)
target_link_libraries(bench_first_calls PRIVATE weft_tools weft)

add_executable(bench_passes bench/passes.c)
target_link_libraries(bench_passes PRIVATE weft_internal)
