// LLD has no C API.
#include "codegen/lld.h"

#include <lld/Common/Driver.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/MemoryBuffer.h>
#include <mutex>

LLD_HAS_DRIVER(elf)

wf_status link_shared_object(bytes *code, bool self_contained) {
    static std::mutex mutex; // LLD keeps its state in globals
    std::lock_guard<std::mutex> lock(mutex);
    // LLD works only on files. It replaces its output whole, so one path serves both ways.
    llvm::SmallString<128> path;
    int file;
    if (std::error_code error = llvm::sys::fs::createTemporaryFile("weft", "o", file, path))
        return wf_error(WF_DEVICE_ERROR, "no temporary file for LLD: %s", error.message().c_str());
    llvm::FileRemover remover(path);
    llvm::raw_fd_ostream object(file, true);
    object.write(code->data, code->size);
    object.close();
    object.clear_error(); // LLD will report the short file
    std::string log;
    llvm::raw_string_ostream log_stream(log);
    lld::Result result = lld::lldMain({"ld.lld", "-shared", self_contained ? "-zdefs" : "-zundefs",
                                       "--threads=1", path.c_str(), "-o", path.c_str()},
                                      log_stream, log_stream, {{lld::Gnu, &lld::elf::link}});
    auto linked = llvm::MemoryBuffer::getFile(path);
    if (result.retCode || !linked)
        return wf_error(WF_DEVICE_ERROR, "LLD failed: %s", log.c_str());
    return copy_bytes(code, (*linked)->getBufferStart(), (*linked)->getBufferSize());
}
