file(GLOB examples CONFIGURE_DEPENDS *.c)
foreach(source ${examples})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE weft m)
endforeach()

# Only this example needs the CUDA toolkit.
find_program(NVCC nvcc)
if(NVCC AND NOT WEFT_SANITIZE)
    add_custom_command(
        OUTPUT cuda_graph DEPENDS cuda_graph.cu weft VERBATIM
        COMMAND ${NVCC} -std=c++17 -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/cuda_graph.cu
                -L$<TARGET_FILE_DIR:weft> -lweft -Xlinker -rpath=$<TARGET_FILE_DIR:weft> -o cuda_graph)
    add_custom_target(cuda_graph_example ALL DEPENDS cuda_graph)
endif()
