// The macros behind wf_launch. Include runtime.h, not this header.
#ifndef WEFT_ARGUMENTS_H
#define WEFT_ARGUMENTS_H

static inline wf_size wf_size_(int64_t x, int64_t y, int64_t z) {
    wf_size size = {x, y, z};
    return size;
}

static inline wf_argument wf_same_argument_(wf_argument argument) {
    return argument;
}

#ifdef __cplusplus
template <typename Given> wf_argument wf_argument_from_(Given given) {
    if constexpr (std::is_same_v<Given, wf_argument>)
        return given;
    else if constexpr (std::is_pointer_v<Given>)
        return wf_tensor_argument(given);
    else if constexpr (std::is_floating_point_v<Given>)
        return wf_float_argument(static_cast<double>(given));
    else if constexpr (std::is_unsigned_v<Given>)
        return wf_uint_argument(given);
    else
        return wf_int_argument(static_cast<int64_t>(given));
}
#define WF_ARGUMENT(x) wf_argument_from_(x)
#else
// clang-format off
#define WF_ARGUMENT(x)                                                                \
    _Generic((x), wf_argument: wf_same_argument_,                                     \
             wf_tensor *: wf_tensor_argument, const wf_tensor *: wf_tensor_argument,  \
             float: wf_float_argument, double: wf_float_argument,                     \
             long double: wf_float_argument,                                          \
             unsigned long: wf_uint_argument, unsigned long long: wf_uint_argument,   \
             default: wf_int_argument)(x)
// clang-format on
#endif

// An array of wf_argument and its length.
#define WF_ARGUMENTS(...) \
    WF_ARRAY_(wf_argument, WF_EACH_(WF_ARGUMENT, __VA_ARGS__)), WF_COUNT_(__VA_ARGS__)

#endif
