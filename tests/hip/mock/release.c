// The symbols that differ between releases of ROCm. Headers of one release cannot declare both.
#include "internal.h"

const int mock_release = ROCM;

hipError_t old_properties(void *properties, int device) __asm__("hipGetDeviceProperties");
hipError_t old_properties(void *properties, int device) {
    return fill_properties(properties, 792, 396, device);
}

#if ROCM >= 6
hipError_t new_properties(void *properties, int device) __asm__("hipGetDevicePropertiesR0600");
hipError_t new_properties(void *properties, int device) {
    return fill_properties(properties, 1472, 1160, device);
}
#endif
