// The macros over kernel.h's functions. Include that header, not this one.
#ifndef WEFT_MACROS_H
#define WEFT_MACROS_H

// The place that a builder call reports. A library of helpers can define it as `NULL, 0` before it
// includes Weft, so that its callers' places show instead.
#ifndef WF_HERE
#define WF_HERE __FILE__, __LINE__
#endif

#define WF_JOIN_(a, b) a##b
#define WF_JOIN(a, b) WF_JOIN_(a, b)

// WF_VALUE(x) is x as a wf_value, whether it is one or a C number.
#ifdef __cplusplus
#include <type_traits>
inline wf_value wf_value_from_(wf_value value) {
    return value;
}
template <typename Number> wf_value wf_value_from_(Number number) {
    static_assert(std::is_arithmetic_v<Number> || std::is_enum_v<Number>);
    if constexpr (std::is_floating_point_v<Number>)
        return wf_float(static_cast<double>(number));
    else if constexpr (std::is_unsigned_v<Number>)
        return wf_uint(number);
    else
        return wf_int(static_cast<int64_t>(number));
}
#define WF_VALUE(x) wf_value_from_(x)
#else
static inline wf_value wf_same_(wf_value value) {
    return value;
}
#ifdef __clang__ // for which a nested temporary shadows the one that it initializes
#define WF_MAY_SHADOW_(declaration)                                                   \
    _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wshadow\"") \
        declaration _Pragma("clang diagnostic pop")
#else
#define WF_MAY_SHADOW_(declaration) declaration
#endif
// The temporary lets the macro name x once. Naming it twice would double the text at each level of
// a nested expression.
// clang-format off
#define WF_VALUE(x)                                                                   \
    __extension__({                                                                   \
        WF_MAY_SHADOW_(__auto_type wf_operand_ = (x);)                                \
        _Generic(wf_operand_, wf_value: wf_same_,                                     \
                 float: wf_float, double: wf_float, long double: wf_float,            \
                 unsigned long: wf_uint, unsigned long long: wf_uint,                 \
                 default: wf_int)(wf_operand_);                                       \
    })
// clang-format on
#endif

#define WF_V(x) wf_value_at(WF_VALUE(x), WF_HERE)
#define WF_K(k) wf_kernel_at(k, WF_HERE)

static inline wf_var wf_var_at_(wf_var variable, const char *file, int line) {
    wf_value_at(variable.cell, file, line);
    return variable;
}

// Each block is a C loop that runs once. WF_IF runs twice, for C's own `else` to take a turn.
#define WF_IF(k, condition) WF_IF_(k, condition, WF_JOIN(wf_block_, __LINE__))
#define WF_IF_(k, condition, b)                          \
    for (wf_turns_ b = {wf_if(k, condition), 2}; b.left; \
         --b.left ? wf_else(b.block) : wf_end(b.block))  \
        if (b.left == 2)

#define WF_FOR(k, i, start, end, step) WF_FOR_(k, i, start, end, step, WF_JOIN(wf_block_, __LINE__))
#define WF_FOR_(k, i, start, end, step, b)                                         \
    for (wf_value i = wf_for(k, start, end, step), b = i, *WF_JOIN(b, _open) = &b; \
         WF_JOIN(b, _open); wf_end(b), WF_JOIN(b, _open) = NULL)

#define WF_WHILE(k, condition) WF_WHILE_(k, condition, WF_JOIN(wf_block_, __LINE__))
#define WF_WHILE_(k, condition, b)                                                    \
    for (wf_turns_ b = {wf_while(k), 1}; b.left && (wf_do(b.block, condition), true); \
         b.left--, wf_end(b.block))

typedef struct wf_turns_ {
    wf_value block;
    int left;
} wf_turns_;

// WF_VALUES(a, b) is an array of up to 16 values or numbers, and its length, as in
// wf_struct(WF_VALUES(best, position)).
#ifdef __cplusplus
#include <initializer_list>
#define WF_ARRAY_(type, ...) std::initializer_list<type>{__VA_ARGS__}.begin()
#else
#define WF_ARRAY_(type, ...) ((const type[]){__VA_ARGS__})
#endif
#define WF_VALUES(...) WF_ARRAY_(wf_value, WF_EACH_(WF_V, __VA_ARGS__)), WF_COUNT_(__VA_ARGS__)

#define WF_COUNT_(...) \
    WF_PICK_(__VA_ARGS__, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define WF_PICK_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, count, ...) count

#define WF_EACH_(f, ...) WF_JOIN(WF_EACH_, WF_COUNT_(__VA_ARGS__))(f, __VA_ARGS__)
#define WF_EACH_1(f, x) f(x)
#define WF_EACH_2(f, x, ...) f(x), WF_EACH_1(f, __VA_ARGS__)
#define WF_EACH_3(f, x, ...) f(x), WF_EACH_2(f, __VA_ARGS__)
#define WF_EACH_4(f, x, ...) f(x), WF_EACH_3(f, __VA_ARGS__)
#define WF_EACH_5(f, x, ...) f(x), WF_EACH_4(f, __VA_ARGS__)
#define WF_EACH_6(f, x, ...) f(x), WF_EACH_5(f, __VA_ARGS__)
#define WF_EACH_7(f, x, ...) f(x), WF_EACH_6(f, __VA_ARGS__)
#define WF_EACH_8(f, x, ...) f(x), WF_EACH_7(f, __VA_ARGS__)
#define WF_EACH_9(f, x, ...) f(x), WF_EACH_8(f, __VA_ARGS__)
#define WF_EACH_10(f, x, ...) f(x), WF_EACH_9(f, __VA_ARGS__)
#define WF_EACH_11(f, x, ...) f(x), WF_EACH_10(f, __VA_ARGS__)
#define WF_EACH_12(f, x, ...) f(x), WF_EACH_11(f, __VA_ARGS__)
#define WF_EACH_13(f, x, ...) f(x), WF_EACH_12(f, __VA_ARGS__)
#define WF_EACH_14(f, x, ...) f(x), WF_EACH_13(f, __VA_ARGS__)
#define WF_EACH_15(f, x, ...) f(x), WF_EACH_14(f, __VA_ARGS__)
#define WF_EACH_16(f, x, ...) f(x), WF_EACH_15(f, __VA_ARGS__)
#define WF_EACH_17(f, x, ...) f(x), WF_EACH_16(f, __VA_ARGS__)

// The spare last member lets a format stand alone.
#define WF_MESSAGE_(count, format, ...) \
    format, WF_ARRAY_(wf_value, WF_EACH_(WF_V, __VA_ARGS__)), (count) - 1
#define wf_print(k, ...) \
    wf_print_values(WF_K(k), WF_MESSAGE_(WF_COUNT_(__VA_ARGS__), __VA_ARGS__, 0))
#define wf_fail(k, ...) wf_fail_values(WF_K(k), WF_MESSAGE_(WF_COUNT_(__VA_ARGS__), __VA_ARGS__, 0))

#define wf_kernel_reject(k, ...) wf_kernel_reject(WF_K(k), __VA_ARGS__)
#define wf_kernel_set_block(k, x, y, z) wf_kernel_set_block(WF_K(k), x, y, z)
#define wf_kernel_set_checked(k, checked) wf_kernel_set_checked(WF_K(k), checked)
#define wf_kernel_set_vector_width(k, lanes) wf_kernel_set_vector_width(WF_K(k), lanes)
#define wf_kernel_set_blocks_per_core(k, blocks) wf_kernel_set_blocks_per_core(WF_K(k), blocks)
#define wf_kernel_set_early_start(k, wanted) wf_kernel_set_early_start(WF_K(k), wanted)
#define wf_kernel_set_line_info(k, wanted) wf_kernel_set_line_info(WF_K(k), wanted)
#define wf_scalar(k, name, type) wf_scalar(WF_K(k), name, type)
#define wf_buffer(k, name, element, access) wf_buffer(WF_K(k), name, element, access)
#define wf_strided_buffer(k, name, element, rank, access) \
    wf_strided_buffer(WF_K(k), name, element, rank, access)
#define wf_dynamic_shared(k, name, element) wf_dynamic_shared(WF_K(k), name, element)
#define wf_global_id(k) wf_global_id(WF_K(k))
#define wf_global_size(k) wf_global_size(WF_K(k))
#define wf_thread_id(k) wf_thread_id(WF_K(k))
#define wf_block_size(k) wf_block_size(WF_K(k))
#define wf_block_id(k) wf_block_id(WF_K(k))
#define wf_block_count(k) wf_block_count(WF_K(k))
#define wf_global_id_on(k, axis) wf_global_id_on(WF_K(k), axis)
#define wf_global_size_on(k, axis) wf_global_size_on(WF_K(k), axis)
#define wf_thread_id_on(k, axis) wf_thread_id_on(WF_K(k), axis)
#define wf_block_size_on(k, axis) wf_block_size_on(WF_K(k), axis)
#define wf_block_id_on(k, axis) wf_block_id_on(WF_K(k), axis)
#define wf_block_count_on(k, axis) wf_block_count_on(WF_K(k), axis)
#define wf_thread_rank(k) wf_thread_rank(WF_K(k))
#define wf_warp_size(k) wf_warp_size(WF_K(k))
#define wf_warp_id(k) wf_warp_id(WF_K(k))
#define wf_lane_id(k) wf_lane_id(WF_K(k))
#define wf_constant(k, type, number) wf_constant(WF_K(k), type, WF_V(number))
#define wf_zero(k, type) wf_zero(WF_K(k), type)
#define wf_lowest(k, type) wf_lowest(WF_K(k), type)
#define wf_highest(k, type) wf_highest(WF_K(k), type)
#define wf_add(a, b) wf_add(WF_V(a), WF_V(b))
#define wf_sub(a, b) wf_sub(WF_V(a), WF_V(b))
#define wf_mul(a, b) wf_mul(WF_V(a), WF_V(b))
#define wf_div(a, b) wf_div(WF_V(a), WF_V(b))
#define wf_rem(a, b) wf_rem(WF_V(a), WF_V(b))
#define wf_mod(a, b) wf_mod(WF_V(a), WF_V(b))
#define wf_divmod(a, b, remainder) wf_divmod(WF_V(a), WF_V(b), remainder)
#define wf_is_multiple_of(a, b) wf_is_multiple_of(WF_V(a), WF_V(b))
#define wf_neg(a) wf_neg(WF_V(a))
#define wf_abs(a) wf_abs(WF_V(a))
#define wf_min(a, b) wf_min(WF_V(a), WF_V(b))
#define wf_max(a, b) wf_max(WF_V(a), WF_V(b))
#define wf_clamp(a, low, high) wf_clamp(WF_V(a), WF_V(low), WF_V(high))
#define wf_mul_high(a, b) wf_mul_high(WF_V(a), WF_V(b))
#define wf_add_saturating(a, b) wf_add_saturating(WF_V(a), WF_V(b))
#define wf_sub_saturating(a, b) wf_sub_saturating(WF_V(a), WF_V(b))
#define wf_shl(a, count) wf_shl(WF_V(a), WF_V(count))
#define wf_shr(a, count) wf_shr(WF_V(a), WF_V(count))
#define wf_popcount(a) wf_popcount(WF_V(a))
#define wf_leading_zeros(a) wf_leading_zeros(WF_V(a))
#define wf_trailing_zeros(a) wf_trailing_zeros(WF_V(a))
#define wf_reverse_bits(a) wf_reverse_bits(WF_V(a))
#define wf_and(a, b) wf_and(WF_V(a), WF_V(b))
#define wf_or(a, b) wf_or(WF_V(a), WF_V(b))
#define wf_xor(a, b) wf_xor(WF_V(a), WF_V(b))
#define wf_not(a) wf_not(WF_V(a))
#define wf_eq(a, b) wf_eq(WF_V(a), WF_V(b))
#define wf_ne(a, b) wf_ne(WF_V(a), WF_V(b))
#define wf_lt(a, b) wf_lt(WF_V(a), WF_V(b))
#define wf_le(a, b) wf_le(WF_V(a), WF_V(b))
#define wf_gt(a, b) wf_gt(WF_V(a), WF_V(b))
#define wf_ge(a, b) wf_ge(WF_V(a), WF_V(b))
#define wf_select(condition, a, b) wf_select(WF_V(condition), WF_V(a), WF_V(b))
#define wf_cast(a, type) wf_cast(WF_V(a), type)
#define wf_bitcast(a, type) wf_bitcast(WF_V(a), type)
#define wf_fma(a, b, c) wf_fma(WF_V(a), WF_V(b), WF_V(c))
#define wf_sqrt(a) wf_sqrt(WF_V(a))
#define wf_rsqrt(a) wf_rsqrt(WF_V(a))
#define wf_exp(a) wf_exp(WF_V(a))
#define wf_exp2(a) wf_exp2(WF_V(a))
#define wf_expm1(a) wf_expm1(WF_V(a))
#define wf_log(a) wf_log(WF_V(a))
#define wf_log2(a) wf_log2(WF_V(a))
#define wf_log1p(a) wf_log1p(WF_V(a))
#define wf_pow(a, b) wf_pow(WF_V(a), WF_V(b))
#define wf_hypot(a, b) wf_hypot(WF_V(a), WF_V(b))
#define wf_rhypot(a, b) wf_rhypot(WF_V(a), WF_V(b))
#define wf_erf(a) wf_erf(WF_V(a))
#define wf_sin(a) wf_sin(WF_V(a))
#define wf_cos(a) wf_cos(WF_V(a))
#define wf_tan(a) wf_tan(WF_V(a))
#define wf_asin(a) wf_asin(WF_V(a))
#define wf_acos(a) wf_acos(WF_V(a))
#define wf_atan(a) wf_atan(WF_V(a))
#define wf_atan2(y, x) wf_atan2(WF_V(y), WF_V(x))
#define wf_sinh(a) wf_sinh(WF_V(a))
#define wf_cosh(a) wf_cosh(WF_V(a))
#define wf_tanh(a) wf_tanh(WF_V(a))
#define wf_asinh(a) wf_asinh(WF_V(a))
#define wf_acosh(a) wf_acosh(WF_V(a))
#define wf_atanh(a) wf_atanh(WF_V(a))
#define wf_floor(a) wf_floor(WF_V(a))
#define wf_ceil(a) wf_ceil(WF_V(a))
#define wf_trunc(a) wf_trunc(WF_V(a))
#define wf_round(a) wf_round(WF_V(a))
#define wf_rint(a) wf_rint(WF_V(a))
#define wf_copysign(magnitude, sign) wf_copysign(WF_V(magnitude), WF_V(sign))
#define wf_is_nan(a) wf_is_nan(WF_V(a))
#define wf_is_inf(a) wf_is_inf(WF_V(a))
#define wf_fast(result) wf_fast(WF_V(result))
#define wf_broadcast(scalar, lanes) wf_broadcast(WF_V(scalar), lanes)
#define wf_extract(whole, position) wf_extract(WF_V(whole), WF_V(position))
#define wf_insert(whole, position, part) wf_insert(WF_V(whole), WF_V(position), WF_V(part))
#define wf_swizzle(vector, ...) wf_swizzle(WF_V(vector), __VA_ARGS__)
#define wf_reduce_lanes(combine, vector) wf_reduce_lanes(combine, WF_V(vector))
#define wf_any(bools) wf_any(WF_V(bools))
#define wf_all(bools) wf_all(WF_V(bools))
#define wf_dot(a, b) wf_dot(WF_V(a), WF_V(b))
#define wf_shared(k, name, element, length) wf_shared(WF_K(k), name, element, length)
#define wf_shared_like(example, name, length) wf_shared_like(WF_V(example), name, length)
#define wf_private(k, name, element, length) wf_private(WF_K(k), name, element, length)
#define wf_reinterpret(buffer, element) wf_reinterpret(WF_V(buffer), element)
#define wf_len(buffer) wf_len(WF_V(buffer))
#define wf_load(buffer, index) wf_load(WF_V(buffer), WF_V(index))
#define wf_store(buffer, index, value) wf_store(WF_V(buffer), WF_V(index), WF_V(value))
#define wf_extent(buffer, axis) wf_extent(WF_V(buffer), axis)
#define wf_stride(buffer, axis) wf_stride(WF_V(buffer), axis)
#define wf_offset(buffer, ...) wf_offset(WF_V(buffer), __VA_ARGS__)
#define wf_with(buffer, flags) wf_with(WF_V(buffer), flags)
#define wf_atomic_load(buffer, index) wf_atomic_load(WF_V(buffer), WF_V(index))
#define wf_atomic_store(buffer, index, value) \
    wf_atomic_store(WF_V(buffer), WF_V(index), WF_V(value))
#define wf_atomic_exchange(buffer, index, value) \
    wf_atomic_exchange(WF_V(buffer), WF_V(index), WF_V(value))
#define wf_atomic_compare_swap(buffer, index, expected, value) \
    wf_atomic_compare_swap(WF_V(buffer), WF_V(index), WF_V(expected), WF_V(value))
#define wf_atomic_add(buffer, index, value) wf_atomic_add(WF_V(buffer), WF_V(index), WF_V(value))
#define wf_atomic_min(buffer, index, value) wf_atomic_min(WF_V(buffer), WF_V(index), WF_V(value))
#define wf_atomic_max(buffer, index, value) wf_atomic_max(WF_V(buffer), WF_V(index), WF_V(value))
#define wf_atomic_and(buffer, index, value) wf_atomic_and(WF_V(buffer), WF_V(index), WF_V(value))
#define wf_atomic_or(buffer, index, value) wf_atomic_or(WF_V(buffer), WF_V(index), WF_V(value))
#define wf_atomic_xor(buffer, index, value) wf_atomic_xor(WF_V(buffer), WF_V(index), WF_V(value))
#define wf_fence(k, flags) wf_fence(WF_K(k), flags)
#define wf_var_new(k, type, first) wf_var_new(WF_K(k), type, WF_V(first))
#define wf_var_of(first) wf_var_of(WF_V(first))
#define wf_get(variable) wf_get(wf_var_at_(variable, WF_HERE))
#define wf_set(variable, value) wf_set(wf_var_at_(variable, WF_HERE), WF_V(value))
#define wf_if(k, condition) wf_if(WF_K(k), WF_V(condition))
#define wf_for(k, start, end, step) wf_for(WF_K(k), WF_V(start), WF_V(end), WF_V(step))
#define wf_while(k) wf_while(WF_K(k))
#define wf_else(block) wf_else(WF_V(block))
#define wf_end(block) wf_end(WF_V(block))
#define wf_do(block, condition) wf_do(WF_V(block), WF_V(condition))
#define wf_break(k) wf_break(WF_K(k))
#define wf_continue(k) wf_continue(WF_K(k))
#define wf_return(k) wf_return(WF_K(k))
#define wf_unroll(k, factor) wf_unroll(WF_K(k), factor)
#define wf_vectorize(k, lanes) wf_vectorize(WF_K(k), lanes)
#define wf_warp_barrier(k) wf_warp_barrier(WF_K(k))
#define wf_shuffle(value, lane) wf_shuffle(WF_V(value), WF_V(lane))
#define wf_shuffle_xor(value, mask) wf_shuffle_xor(WF_V(value), WF_V(mask))
#define wf_shuffle_up(value, distance) wf_shuffle_up(WF_V(value), WF_V(distance))
#define wf_shuffle_down(value, distance) wf_shuffle_down(WF_V(value), WF_V(distance))
#define wf_warp_broadcast(value) wf_warp_broadcast(WF_V(value))
#define wf_ballot(condition) wf_ballot(WF_V(condition))
#define wf_match(value) wf_match(WF_V(value))
#define wf_warp_any(condition) wf_warp_any(WF_V(condition))
#define wf_warp_all(condition) wf_warp_all(WF_V(condition))
#define wf_warp_reduce(combine, value) wf_warp_reduce(combine, WF_V(value))
#define wf_group_reduce(combine, value, lanes) wf_group_reduce(combine, WF_V(value), lanes)
#define wf_warp_scan(combine, value) wf_warp_scan(combine, WF_V(value))
#define wf_barrier(k) wf_barrier(WF_K(k))
#define wf_block_reduce(combine, value) wf_block_reduce(combine, WF_V(value))
#define wf_block_scan(combine, value) wf_block_scan(combine, WF_V(value))
#define wf_block_scan_exclusive(combine, value, first, total) \
    wf_block_scan_exclusive(combine, WF_V(value), WF_V(first), total)

#endif
