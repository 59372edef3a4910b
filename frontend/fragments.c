// Fragments: their places, their products, their rows, and moving them through views.
#include "frontend/tiles.h"
#include "frontend/view.h"

static wf_value ask(wf_kernel *k, ir_op op, wf_type type) {
    return build(k, (ir_instruction){.op = op, .type = type}, NULL, 0);
}

wf_value(wf_fragment_fill)(wf_kernel *k, wf_type scalar, wf_value value) {
    return wf_constant(k, wf_vector(scalar, WF_FRAGMENT_LANES), value);
}

wf_value(wf_fragment_rows)(wf_kernel *k) {
    return ask(k, IR_FRAGMENT_ROWS, wf_vector(WF_INDEX, WF_FRAGMENT_LANES));
}

wf_value(wf_fragment_columns)(wf_kernel *k) {
    return ask(k, IR_FRAGMENT_COLUMNS, wf_vector(WF_INDEX, WF_FRAGMENT_LANES));
}

wf_value(wf_fragment_length)(wf_kernel *k) {
    return wf_div(WF_FRAGMENT * WF_FRAGMENT, wf_warp_size(k));
}

static wf_value multiply(wf_value a, wf_value b, wf_value sum, unsigned flags) {
    ir_instruction in = {.op = IR_MULTIPLY_FRAGMENTS, .type = wf_type_of(sum), .flags = flags};
    return build(kernel_among(WF_VALUES(a, b, sum)), in, WF_VALUES(a, b, sum));
}

wf_value(wf_fragment_multiply)(wf_value a, wf_value b, wf_value sum) {
    return multiply(a, b, sum, 0);
}

wf_value(wf_fragment_multiply_tf32)(wf_value a, wf_value b, wf_value sum) {
    return multiply(a, b, sum, IR_FAST);
}

size_t wf_fragment_room(wf_type scalar) {
    return (size_t)2 * WF_FRAGMENT * IR_PRODUCT_PITCH * wf_type_size(ir_product_type(scalar));
}

// Rows. In every layout, the lanes of a fragment alternate in twos between those of a pair.

static wf_value with_lanes(wf_value v, int lanes, const char *name) {
    if (wf_type_lanes(wf_type_of(v)) != lanes)
        wf_kernel_reject(v.kernel, "a %s has %d lanes, and %s has not", name, lanes,
                         wf_type_name(wf_type_of(v)));
    return v;
}

wf_value(wf_fragment_fold_rows)(wf_combine combine, wf_value fragment) {
    combine = given_combine(with_lanes(fragment, WF_FRAGMENT_LANES, "fragment"), combine);
    wf_value halves[2];
    for (int half = 0, lane = 0; half < 2; half++, lane += 4)
        halves[half] = combine(wf_swizzle(fragment, (int[]){lane, lane + 2}, 2),
                               wf_swizzle(fragment, (int[]){lane + 1, lane + 3}, 2));
    return wf_select(wf_eq(wf_fragment_length(fragment.kernel), WF_FRAGMENT_LANES),
                     combine(halves[0], halves[1]), halves[0]);
}

wf_value(wf_fragment_join_rows)(wf_combine combine, wf_value pair) {
    wf_kernel *k = pair.kernel;
    combine = given_combine(with_lanes(pair, 2, "pair"), combine);
    wf_value stride = ask(k, IR_FRAGMENT_STRIDE, WF_VOID), further = wf_mul(stride, 2);
    // Only where neighbouring threads share a row does each have two.
    pair = wf_select(wf_eq(stride, 1), pair, combine(pair, wf_swizzle(pair, (int[]){1, 0}, 2)));
    pair = combine(pair, wf_shuffle_xor(pair, stride));
    return wf_select(wf_lt(further, wf_warp_size(k)), combine(pair, wf_shuffle_xor(pair, further)),
                     pair);
}

wf_value(wf_fragment_spread_rows)(wf_value pair) {
    return wf_swizzle(with_lanes(pair, 2, "pair"), (int[]){0, 0, 1, 1, 0, 0, 1, 1},
                      WF_FRAGMENT_LANES);
}

// Moving

wf_value move_fragment(const fragment_mover *mover, wf_value row, wf_value column, wf_value given) {
    wf_kernel *k = given.kernel;
    wf_value rows = wf_fragment_rows(k), columns = wf_fragment_columns(k);
    wf_value in_pairs = wf_and(wf_gt(ask(k, IR_FRAGMENT_RUN, WF_VOID), 1), mover->has_pairs);
    wf_var fragment = wf_var_of(with_lanes(given, WF_FRAGMENT_LANES, "fragment"));
    for (int width = 1; width <= 2; width++) {
        WF_IF(k, wf_eq(in_pairs, width == 2)) {
            wf_value lanes[WF_FRAGMENT_LANES];
            for (int lane = 0; lane < WF_FRAGMENT_LANES; lane += width) {
                // Lanes that repeat others are read again, but written only once.
                wf_var part = wf_var_of(wf_swizzle(given, (int[]){lane, lane + 1}, width));
                WF_IF(k, wf_or(wf_lt(lane, wf_fragment_length(k)), !mover->writes))
                    wf_set(
                        part,
                        mover->move(mover, wf_add(wf_mul(row, WF_FRAGMENT), wf_extract(rows, lane)),
                                    wf_add(wf_mul(column, WF_FRAGMENT), wf_extract(columns, lane)),
                                    wf_get(part)));
                for (int i = 0; i < width; i++)
                    lanes[lane + i] = wf_extract(wf_get(part), i);
            }
            wf_set(fragment, wf_construct(lanes, WF_FRAGMENT_LANES));
        }
    }
    return wf_get(fragment);
}

static wf_value move_through_view(const fragment_mover *mover, wf_value row, wf_value column,
                                  wf_value part) {
    int width = wf_type_lanes(wf_type_of(part));
    wf_view view = ((const wf_view *)mover->subject)[width - 1];
    wf_indices at = WF_AT(row, wf_shr(column, width - 1));
    if (!mover->writes)
        return wf_view_read_masked(view, at, part);
    wf_view_write_masked(view, at, part);
    return part;
}

static wf_value move_view(wf_view view, wf_value row, wf_value column, wf_value given,
                          bool writes) {
    const wf_view views[] = {view, wf_view_vector(view, 2)};
    return move_fragment(&(fragment_mover){move_through_view, views, writes, true}, row, column,
                         given);
}

wf_value(wf_fragment_load)(wf_view view, wf_value row, wf_value column) {
    if (!is_usable(view))
        return value_in(view.kernel, 0);
    return move_view(view, row, column, wf_fragment_fill(view.kernel, wf_view_type(view), 0),
                     false);
}

void(wf_fragment_store)(wf_view view, wf_value row, wf_value column, wf_value fragment) {
    if (is_usable(view))
        move_view(view, row, column, wf_fragment_fill(view.kernel, wf_view_type(view), fragment),
                  true);
}
