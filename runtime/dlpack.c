// Tensors to and from DLPack.
#include "runtime/gpu/api.h"

#include <dlpack/dlpack.h>

// Codes that came after the oldest dlpack.h that Weft builds with.
enum { DL_CUDA_MANAGED = 13, DL_BOOL = 6, DL_FLOAT8_E4M3FN = 10, DL_FLOAT8_E5M2 = 12 };

static DLDataType dlpack_type(wf_type type) {
    uint8_t code = type == WF_BOOL           ? DL_BOOL
                   : type == WF_F8E4M3       ? DL_FLOAT8_E4M3FN
                   : type == WF_F8E5M2       ? DL_FLOAT8_E5M2
                   : type == WF_BF16         ? kDLBfloat
                   : wf_type_is_float(type)  ? kDLFloat
                   : wf_type_is_signed(type) ? kDLInt
                                             : kDLUInt;
    return (DLDataType){code, (uint8_t)(8 * wf_type_size(type)), 1};
}

static wf_type weft_type(DLDataType given) {
    for (wf_type type = WF_BOOL; type <= WF_F64; type++) {
        DLDataType own = dlpack_type(type);
        if (own.code == given.code && own.bits == given.bits && given.lanes == 1)
            return type;
    }
    return WF_VOID;
}

static wf_device *weft_device(DLDevice given) {
    char name[32];
    snprintf(name, sizeof name, "%s:%d", given.device_type == kDLROCM ? hip.kind : cuda.kind,
             given.device_id);
    switch ((int)given.device_type) {
    case kDLCPU:
    case kDLROCMHost:
    case kDLCUDAHost: return wf_device_get("cpu");
    case kDLROCM:
    case kDLCUDA:
    case DL_CUDA_MANAGED: return wf_device_get(name);
    default:
        wf_error(WF_UNSUPPORTED, "DLPack: Weft has no device of type %d", given.device_type);
        return NULL;
    }
}

wf_status wf_tensor_from_dlpack(const void *dl_tensor, wf_tensor *tensor) {
    const DLTensor *given = dl_tensor;
    if (!given)
        return wf_error(WF_INVALID, "the DLPack tensor is NULL");
    wf_tensor made = {.data = given->data ? (char *)given->data + given->byte_offset : NULL,
                      .type = weft_type(given->dtype),
                      .rank = given->ndim,
                      .strided = given->strides};
    if (!made.type)
        return wf_error(WF_UNSUPPORTED,
                        "DLPack: Weft has no type of code %d with %d bits and %d lanes",
                        given->dtype.code, given->dtype.bits, given->dtype.lanes);
    for (int axis = 0; axis < made.rank && axis < WF_MAX_RANK; axis++) {
        made.shape[axis] = given->shape[axis];
        made.strides[axis] = given->strides ? given->strides[axis] : 0;
    }
    if (check_geometry(&made, "the DLPack tensor") || !(made.device = weft_device(given->device)))
        return wf_last_status();
    *tensor = made;
    return WF_OK;
}

typedef struct exported {
    DLManagedTensor managed;
    wf_tensor tensor; // holds the shape and the strides
    void (*release)(void *context);
} exported;

static void delete_exported(DLManagedTensor *managed) {
    exported *whole = (exported *)managed;
    if (whole->release)
        whole->release(managed->manager_ctx);
    free(whole);
}

static wf_status check_exportable(const wf_tensor *tensor) {
    if (!tensor || !tensor->device || !tensor->device->driver)
        return wf_error(WF_INVALID, "a tensor must name its device to become DLPack");
    return check_geometry(tensor, "the tensor");
}

DLManagedTensor *wf_tensor_to_dlpack(const wf_tensor *tensor, void (*release)(void *context),
                                     void *context) {
    if (check_exportable(tensor))
        return NULL;
    exported *whole = malloc(sizeof *whole);
    if (!whole) {
        out_of_host_memory();
        return NULL;
    }
    *whole = (exported){{.manager_ctx = context, .deleter = delete_exported}, *tensor, release};
    for (int axis = 0; axis < tensor->rank; axis++)
        whole->tensor.strides[axis] = wf_tensor_stride(tensor, axis);
    const gpu_api *api = tensor->device->api;
    whole->managed.dl_tensor = (DLTensor){
        .data = tensor->data,
        .device = {api ? (DLDeviceType)api->dlpack_device : kDLCPU, tensor->device->ordinal},
        .ndim = tensor->rank,
        .dtype = dlpack_type(tensor->type),
        .shape = whole->tensor.shape,
        .strides = whole->tensor.strides,
    };
    return &whole->managed;
}
