// LLD has no C API.
#include "codegen/lld.h"

#include <lld/Common/Driver.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/MemoryBuffer.h>
#include <mutex>

LLD_HAS_DRIVER(elf)

wf_status link_shared_object(const char *object_path, bytes *out) {
    static std::mutex mutex; // LLD keeps its state in globals
    std::lock_guard<std::mutex> lock(mutex);
    // LLD writes only to a path that it can make files beside; "-" is the process's own output.
    llvm::SmallString<128> path;
    if (std::error_code error = llvm::sys::fs::createTemporaryFile("weft", "hsaco", path))
        return wf_error(WF_DEVICE_ERROR, "no temporary file for LLD: %s", error.message().c_str());
    llvm::FileRemover remover(path);
    std::string log;
    llvm::raw_string_ostream log_stream(log);
    lld::Result result = lld::lldMain(
        {"ld.lld", "-shared", "--no-undefined", "--threads=1", object_path, "-o", path.c_str()},
        log_stream, log_stream, {{lld::Gnu, &lld::elf::link}});
    auto linked = llvm::MemoryBuffer::getFile(path);
    if (result.retCode || !linked)
        return wf_error(WF_DEVICE_ERROR, "LLD failed: %s", log.c_str());
    return copy_bytes(out, (*linked)->getBufferStart(), (*linked)->getBufferSize());
}
