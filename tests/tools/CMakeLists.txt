# Tests of the weft command and the examples.
set(support ${PROJECT_SOURCE_DIR}/tests/support)

foreach(suite bench cli layout_facts npy)
    add_suite(${suite}.c)
    target_link_libraries(test_${suite} PRIVATE weft_tools)
endforeach()

function(add_command_test name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77
                                            ENVIRONMENT WEFT=${PROJECT_BINARY_DIR}/weft)
endfunction()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
add_command_test(numpy_files ${support}/with-numpy ${here}/numpy_files.py)
add_command_test(numpy_layouts ${support}/with-numpy ${here}/numpy_layouts.py)
add_command_test(compare ${support}/with-numpy ${here}/compare_table.py)
add_command_test(numpy_peer ${support}/with-numpy ${here}/numpy_peer_cases.py)
add_command_test(ptxas ${here}/assemble-ptx ${PROJECT_SOURCE_DIR})

file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c)
foreach(device cpu cuda hip)
    set(on_device ${support}/on-device ${device})
    foreach(source ${examples})
        get_filename_component(name ${source} NAME_WE)
        add_command_test(example_${name}@${device} ${on_device} $<TARGET_FILE:${name}>)
    endforeach()
    add_command_test(torch_models@${device} ${on_device} ${support}/with-torch ${here}/torch_models.py
                     ${PROJECT_BINARY_DIR}/examples)
    add_command_test(embeddings@${device} ${on_device} ${support}/with-numpy ${here}/embeddings.py)
    add_command_test(onnx_cases@${device} ${on_device} ${support}/with-onnx ${here}/onnx_cases.py)
    add_command_test(small_cases@${device} ${on_device} $<TARGET_FILE:weft_cli> bench
                     ${PROJECT_SOURCE_DIR}/tools/bench/small.tsv --device)
endforeach()

if(TARGET cuda_graph_example)
    add_command_test(example_cuda_graph@cuda ${PROJECT_BINARY_DIR}/examples/cuda_graph)
endif()
if(NOT WEFT_SANITIZE)
    add_command_test(example_pytorch ${support}/with-torch ${PROJECT_SOURCE_DIR}/examples/pytorch.py
                     $<TARGET_FILE:weft>)
    add_command_test(torch_errors ${support}/with-torch ${here}/torch_errors.py $<TARGET_FILE:weft>)
endif()
