# The HIP device without a card: against a mock of HIP, and against the real library.
find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h)
pkg_check_modules(MSGPACK IMPORTED_TARGET msgpack)
if(NOT HIP_INCLUDE_DIR OR NOT MSGPACK_FOUND)
    message(WARNING "The HIP mock and its tests need HIP's headers and msgpack-c, and are left out")
    return()
endif()

add_library(hip_headers INTERFACE)
target_include_directories(hip_headers SYSTEM INTERFACE ${HIP_INCLUDE_DIR})
target_compile_definitions(hip_headers INTERFACE __HIP_PLATFORM_AMD__)

# Building this is the test.
add_library(gpu_declarations OBJECT declarations.cpp)
target_include_directories(gpu_declarations PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(gpu_declarations PRIVATE hip_headers)
find_path(CUDA_INCLUDE_DIR cuda.h PATHS /usr/local/cuda/include)
if(CUDA_INCLUDE_DIR)
    target_include_directories(gpu_declarations SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
endif()

# LD_LIBRARY_PATH=build/tests/hip selects the mock of ROCm 7, which Weft tries first.
file(GLOB parts CONFIGURE_DEPENDS mock/*.c)
list(FILTER parts EXCLUDE REGEX "release.c$")
add_library(hip_mock OBJECT ${parts})
target_link_libraries(hip_mock PUBLIC hip_headers PkgConfig::MSGPACK)
foreach(release 5 7)
    add_library(hip_mock_${release} SHARED mock/release.c)
    target_compile_definitions(hip_mock_${release} PRIVATE ROCM=${release})
    target_link_libraries(hip_mock_${release} PRIVATE hip_mock)
    set_target_properties(hip_mock_${release} PROPERTIES OUTPUT_NAME amdhip64 SUFFIX .so.${release})
endforeach()

# Each suite links its mock, so Weft must take that copy over any other that it could find.
set(environment LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}
                WEFT_MOCK_HIP_ARCH=gfx1036,gfx942,gfx1100,gfx950,gfx90a,gfx1201)
foreach(release 5 7)
    foreach(suite calls failures)
        set(name hip_${suite}_${release})
        add_executable(test_${name} ${suite}.c)
        target_link_libraries(test_${name} PRIVATE test_support hip_mock_${release} hip_headers)
        add_test(NAME ${name} COMMAND test_${name})
        set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
    endforeach()
endforeach()

add_suite(hip_library.c)

# It is the compiler's output that counts here, which sanitizers would only slow.
if(WEFT_TOOLS AND NOT WEFT_SANITIZE)
    add_executable(test_hip_ops ops.c)
    target_link_libraries(test_hip_ops PRIVATE test_support weft_tools hip_mock_7 hip_headers)
    foreach(target gfx90a gfx942 gfx950 gfx1100 gfx1201)
        add_test(NAME hip_ops_${target} COMMAND test_hip_ops hip)
        set_tests_properties(hip_ops_${target} PROPERTIES ENVIRONMENT WEFT_MOCK_HIP_ARCH=${target})
    endforeach()
endif()
