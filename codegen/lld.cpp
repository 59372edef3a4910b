// LLD has no C API.
#include "codegen/lld.h"

#include <lld/Common/Driver.h>
#include <mutex>

LLD_HAS_DRIVER(elf)

wf_status link_shared_object(const char *object_path, bytes *out) {
    static std::mutex mutex; // LLD keeps its state in globals
    std::lock_guard<std::mutex> lock(mutex);
    std::string linked, log;
    llvm::raw_string_ostream linked_stream(linked), log_stream(log);
    lld::Result result =
        lld::lldMain({"ld.lld", "-shared", "--no-undefined", "--threads=1", object_path, "-o", "-"},
                     linked_stream, log_stream, {{lld::Gnu, &lld::elf::link}});
    return result.retCode ? wf_error(WF_DEVICE_ERROR, "LLD failed: %s", log.c_str())
                          : copy_bytes(out, linked.data(), linked.size());
}
