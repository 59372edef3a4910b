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
             unsigned long: wf_uint_argument, unsigned long long: wf_uint_argument,   \
             default: wf_int_argument)(x)
// clang-format on
#endif

// An array of wf_argument and its length.
#define WF_ARGUMENTS(...)                                                           \
    WF_ARRAY_(wf_argument, WF_JOIN(WF_EACH_, WF_COUNT_(__VA_ARGS__))(__VA_ARGS__)), \
        WF_COUNT_(__VA_ARGS__)

#define WF_EACH_1(x) WF_ARGUMENT(x)
#define WF_EACH_2(x, ...) WF_ARGUMENT(x), WF_EACH_1(__VA_ARGS__)
#define WF_EACH_3(x, ...) WF_ARGUMENT(x), WF_EACH_2(__VA_ARGS__)
#define WF_EACH_4(x, ...) WF_ARGUMENT(x), WF_EACH_3(__VA_ARGS__)
#define WF_EACH_5(x, ...) WF_ARGUMENT(x), WF_EACH_4(__VA_ARGS__)
#define WF_EACH_6(x, ...) WF_ARGUMENT(x), WF_EACH_5(__VA_ARGS__)
#define WF_EACH_7(x, ...) WF_ARGUMENT(x), WF_EACH_6(__VA_ARGS__)
#define WF_EACH_8(x, ...) WF_ARGUMENT(x), WF_EACH_7(__VA_ARGS__)
#define WF_EACH_9(x, ...) WF_ARGUMENT(x), WF_EACH_8(__VA_ARGS__)
#define WF_EACH_10(x, ...) WF_ARGUMENT(x), WF_EACH_9(__VA_ARGS__)
#define WF_EACH_11(x, ...) WF_ARGUMENT(x), WF_EACH_10(__VA_ARGS__)
#define WF_EACH_12(x, ...) WF_ARGUMENT(x), WF_EACH_11(__VA_ARGS__)
#define WF_EACH_13(x, ...) WF_ARGUMENT(x), WF_EACH_12(__VA_ARGS__)
#define WF_EACH_14(x, ...) WF_ARGUMENT(x), WF_EACH_13(__VA_ARGS__)
#define WF_EACH_15(x, ...) WF_ARGUMENT(x), WF_EACH_14(__VA_ARGS__)
#define WF_EACH_16(x, ...) WF_ARGUMENT(x), WF_EACH_15(__VA_ARGS__)

#endif
