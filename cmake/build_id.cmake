# Writes OUT, a header with a hash of FILES.
foreach(file ${FILES})
    file(SHA256 ${file} hash)
    string(SHA256 all "${all}${hash}")
endforeach()
file(WRITE ${OUT} "#define BUILD_ID \"${all}\"\n")
