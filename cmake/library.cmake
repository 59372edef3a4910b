# libweft, and weft_internal: the same code with its private symbols in reach of the tests.

find_program(LLVM_CONFIG NAMES llvm-config-22 REQUIRED)
foreach(part bindir includedir libdir)
    execute_process(COMMAND ${LLVM_CONFIG} --${part} OUTPUT_VARIABLE llvm_${part}
                    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
find_library(LLVM_LIBRARY LLVM-22 PATHS ${llvm_libdir} REQUIRED)
foreach(library lldELF lldCommon)
    find_library(${library}_LIBRARY ${library} PATHS ${llvm_libdir} NO_DEFAULT_PATH REQUIRED)
endforeach()
find_path(LIBCLC_DIRECTORY nvptx64--.bc PATHS /usr/lib/clc /usr/share/clc /usr/lib64/clc REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(COMPRESSION REQUIRED IMPORTED_TARGET zlib libzstd) # for LLD

# GPU math is the part of libclc that the IR has ops for, cut out here and embedded.
set(math_symbols "")
foreach(name exp exp2 expm1 log log2 log1p erf sin cos tan asin acos atan sinh cosh tanh asinh acosh
             atanh pow:2 hypot:2 atan2:2 fmod:2)
    string(REPLACE ":2" "" function ${name})
    string(LENGTH ${function} length)
    if(name STREQUAL function)
        string(APPEND math_symbols "_Z${length}${function}f,_Z${length}${function}d,")
    else()
        string(APPEND math_symbols "_Z${length}${function}ff,_Z${length}${function}dd,")
    endif()
endforeach()

function(embed_math backend library)
    set(bitcode ${PROJECT_BINARY_DIR}/${backend}.bc)
    add_custom_command(
        OUTPUT ${bitcode} DEPENDS ${LIBCLC_DIRECTORY}/${library} VERBATIM
        COMMAND ${llvm_bindir}/opt "-passes=internalize,globaldce,default<O2>"
                -internalize-public-api-list=${math_symbols} ${LIBCLC_DIRECTORY}/${library} -o ${bitcode})
    set_source_files_properties(codegen/${backend}.c PROPERTIES OBJECT_DEPENDS ${bitcode}
                                COMPILE_DEFINITIONS MATH_DIRECTORY="${PROJECT_BINARY_DIR}")
endfunction()
embed_math(nvptx nvptx64--.bc)
embed_math(amdgpu amdgcn-amd-amdhsa.bc)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ir/*.c frontend/*.c passes/*.c codegen/*.c codegen/*.cpp runtime/*.c)
add_library(weft_objects OBJECT ${sources})
target_include_directories(weft_objects PUBLIC include .)
target_include_directories(weft_objects SYSTEM PRIVATE ${llvm_includedir})
# A mistake inside a library routine is reported at its caller's line.
target_compile_definitions(weft_objects PRIVATE "WF_HERE=NULL,0")
target_link_libraries(weft_objects PUBLIC ${lldELF_LIBRARY} ${lldCommon_LIBRARY} ${LLVM_LIBRARY}
                      PkgConfig::COMPRESSION PkgConfig::XXHASH OpenMP::OpenMP_C Threads::Threads m ${CMAKE_DL_LIBS})

# The tests share one library, which keeps them small.
add_library(weft_internal SHARED)
target_link_libraries(weft_internal PRIVATE weft_objects)
target_include_directories(weft_internal PUBLIC include .)
target_link_libraries(weft_internal INTERFACE m Threads::Threads)
set_target_properties(weft_internal PROPERTIES EXCLUDE_FROM_ALL ON)

add_library(weft SHARED)
target_link_libraries(weft PRIVATE weft_objects)
target_include_directories(weft PUBLIC include)
target_link_options(weft PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(weft PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_compile_options(weft_objects PRIVATE -fno-semantic-interposition)
foreach(library weft weft_internal)
    target_link_options(${library} PRIVATE -Wl,--exclude-libs,ALL -Wl,--gc-sections -Wl,-Bsymbolic-functions)
endforeach()
