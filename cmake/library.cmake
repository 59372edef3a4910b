# libweft, shared and static, and weft_internal: the same code with its private symbols in reach of
# the tests.

find_package(OpenMP REQUIRED COMPONENTS C)
find_package(PkgConfig REQUIRED)
pkg_check_modules(XXHASH REQUIRED libxxhash)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ir/*.c frontend/*.c passes/*.c runtime/*.c)
# Plain paths and flags, so that the static library's users need no find modules.
set(dependencies ${XXHASH_LINK_LIBRARIES} ${OpenMP_C_LIBRARIES} -lm)
if(WEFT_LLVM)
    include(cmake/llvm.cmake)
else()
    list(APPEND sources codegen/absent.c codegen/target.c)
endif()

# The kernel cache tells builds apart by a hash of the sources that shape compiled code.
file(GLOB shaping CONFIGURE_DEPENDS ir/* passes/* codegen/*)
list(APPEND shaping ${embedded_math})
add_custom_command(
    OUTPUT generated/build_id.h DEPENDS ${shaping} VERBATIM
    COMMAND ${CMAKE_COMMAND} "-DFILES=${shaping}" -DOUT=generated/build_id.h
            -P ${PROJECT_SOURCE_DIR}/cmake/build_id.cmake)

add_library(weft_objects OBJECT ${sources} generated/build_id.h)
target_include_directories(weft_objects PRIVATE include . ${PROJECT_BINARY_DIR}/generated)
target_include_directories(weft_objects SYSTEM PRIVATE ${llvm_includedir} ${DLPACK_INCLUDE_DIR}
                                                       ${XXHASH_INCLUDE_DIRS})
# A mistake inside a library routine is reported at its caller's line.
target_compile_definitions(weft_objects PRIVATE "WF_HERE=NULL,0")
target_compile_options(weft_objects PRIVATE -fno-semantic-interposition)
target_link_libraries(weft_objects PRIVATE OpenMP::OpenMP_C)

foreach(library weft weft_internal)
    add_library(${library} SHARED $<TARGET_OBJECTS:weft_objects>)
    target_link_libraries(${library} PRIVATE ${dependencies})
    target_link_options(${library} PRIVATE LINKER:--exclude-libs,ALL,--gc-sections,-Bsymbolic-functions)
endforeach()
target_link_options(weft PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(weft PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

# The tests share one library, which keeps them small.
target_include_directories(weft_internal INTERFACE include .)
target_link_libraries(weft_internal INTERFACE m ${XXHASH_LINK_LIBRARIES})
set_target_properties(weft_internal PROPERTIES EXCLUDE_FROM_ALL ON)

# The archive holds one object, so that everything but the wf_ names can be local to it.
add_custom_command(
    OUTPUT generated/weft.o DEPENDS weft_objects $<TARGET_OBJECTS:weft_objects> COMMAND_EXPAND_LISTS VERBATIM
    COMMAND ld -r --force-group-allocation $<TARGET_OBJECTS:weft_objects> -o generated/weft.o
    COMMAND objcopy --wildcard --keep-global-symbol=wf_* generated/weft.o)
add_library(weft_static STATIC generated/weft.o)
target_link_libraries(weft_static INTERFACE ${dependencies})
set_target_properties(weft_static PROPERTIES OUTPUT_NAME weft LINKER_LANGUAGE C)

foreach(library weft weft_static)
    target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    add_library(Weft::${library} ALIAS ${library})
endforeach()
