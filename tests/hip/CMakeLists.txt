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
