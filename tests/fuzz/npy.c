// Any bytes give an error, or an array that can be written and read back unchanged.
#include "io/npy.h"

#include <stdlib.h>
#include <string.h>

static bool round_trips(const wf_tensor *array) {
    size_t bytes = (size_t)wf_tensor_count(array) * wf_type_size(array->type);
    char *file = malloc(NPY_MAX_HEADER + bytes);
    size_t header = npy_header(array, file);
    memcpy(file + header, array->data, bytes);
    wf_tensor again = {0};
    bool same = npy_parse(file, header + bytes, &again) == WF_OK && again.type == array->type &&
                again.rank == array->rank &&
                memcmp(again.shape, array->shape, (size_t)array->rank * sizeof(int64_t)) == 0 &&
                memcmp(again.data, array->data, bytes) == 0;
    free(again.data);
    free(file);
    return same;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    wf_tensor array;
    if (npy_parse(data, size, &array))
        return 0;
    if (!round_trips(&array))
        abort();
    free(array.data);
    return 0;
}
