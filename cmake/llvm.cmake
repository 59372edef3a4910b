# The compiler: LLVM, LLD and libclc. Adds to `sources` and `dependencies`.

enable_language(CXX)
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
pkg_check_modules(COMPRESSION REQUIRED zlib libzstd) # for LLD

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
    set(embedded_math ${embedded_math} ${bitcode} PARENT_SCOPE)
endfunction()
embed_math(nvptx nvptx64--.bc)
embed_math(amdgpu amdgcn-amd-amdhsa.bc)

file(GLOB compiler CONFIGURE_DEPENDS codegen/*.c codegen/*.cpp)
list(FILTER compiler EXCLUDE REGEX "/absent.c$")
list(APPEND sources ${compiler})
list(APPEND dependencies ${lldELF_LIBRARY} ${lldCommon_LIBRARY} ${LLVM_LIBRARY}
                         ${COMPRESSION_LINK_LIBRARIES} -lstdc++)
