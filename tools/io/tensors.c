#include "io/tensors.h"

#include "io/fail.h"
#include "io/files.h"
#include "io/npy.h"

#include <stdlib.h>
#include <unistd.h>

size_t tensor_bytes(const wf_tensor *tensor) {
    int64_t size = (int64_t)wf_type_size(tensor->type);
    for (int axis = 0; axis < tensor->rank; axis++)
        if (__builtin_mul_overflow(size, tensor->shape[axis], &size))
            fail("the size of a tensor overflows at axis %d", axis);
    return (size_t)size;
}

wf_tensor host_like(const wf_tensor *tensor) {
    wf_tensor host = *tensor;
    host.data = allocate(tensor_bytes(tensor), 1);
    host.device = NULL;
    return host;
}

wf_tensor device_like(wf_stream *stream, const wf_tensor *tensor) {
    wf_tensor made;
    require(wf_tensor_new(stream, tensor->type, tensor->rank, tensor->shape, &made));
    return made;
}

wf_tensor upload(wf_stream *stream, const wf_tensor *host) {
    wf_tensor tensor = device_like(stream, host);
    require(wf_tensor_write(stream, &tensor, host->data));
    require(wf_wait(stream));
    return tensor;
}

wf_tensor load_tensor(wf_stream *stream, const char *path) {
    // The file and the array made from it are in memory together.
    size_t half_of_memory = (size_t)(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / 2, size;
    char *file = read_file(path, half_of_memory, &size);
    wf_tensor host;
    if (npy_parse(file, size, &host) != WF_OK)
        fail("%s: %s", path, wf_last_error());
    free(file);
    wf_tensor tensor = upload(stream, &host);
    free(host.data);
    return tensor;
}

void save_tensor(wf_stream *stream, const wf_tensor *tensor, const char *path) {
    char header[NPY_MAX_HEADER];
    size_t header_size = npy_header(tensor, header);
    if (!header_size)
        fail("%s: .npy files cannot hold %s", path, wf_type_name(tensor->type));
    wf_tensor host = host_like(tensor);
    require(wf_tensor_read(stream, tensor, host.data));
    write_file(path, (file_part[]){{header, header_size}, {host.data, tensor_bytes(&host)}}, 2);
    free(host.data);
}
