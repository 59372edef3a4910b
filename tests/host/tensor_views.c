// Views of tensors, which need no device: only addresses are compared.
#include "mirrored.h"

static char memory[1 << 16];

static wf_tensor bytes_shaped(int rank, const int64_t *shape) {
    return view_of(&(wf_tensor){.data = memory, .type = WF_U8}, 1000, rank, shape, NULL);
}

static int64_t offset_at(const wf_tensor *x, int64_t position) {
    int64_t coordinate[WF_MAX_RANK], offset = (char *)x->data - memory - 1000;
    find_coordinate(x, position, coordinate);
    for (int axis = 0; axis < x->rank; axis++)
        offset += coordinate[axis] * wf_tensor_stride(x, axis);
    return offset;
}

static void assert_offsets(const wf_tensor *x, int count, const int64_t *offsets) {
    ck_assert_int_eq(wf_tensor_count(x), count);
    for (int at = 0; at < count; at++)
        ck_assert_int_eq(offset_at(x, at), offsets[at]);
}

// What Python makes of range(5).
static const struct {
    wf_range range;
    int count;
    int64_t offsets[5];
} slices[] = {
    {{1, -1, 1}, 3, {1, 2, 3}},
    {{-99, 99, 2}, 3, {0, 2, 4}},
    {{99, 0, -3}, 2, {4, 1}},
    {{-2, INT64_MIN, -1}, 4, {3, 2, 1, 0}},
    {{3, 3, 1}, 0, {0}},
    {{1, 4, -1}, 0, {0}},
    {{-99, -99, -1}, 0, {0}},
    {{INT64_MIN, INT64_MAX, INT64_MAX}, 1, {0}},
    {{INT64_MAX, INT64_MIN, INT64_MIN}, 1, {4}},
};

START_TEST(slices_follow_python) {
    wf_tensor x = bytes_shaped(WF_SHAPE(5));
    assert_ok(wf_tensor_slice(&x, &x, -1, slices[_i].range));
    assert_offsets(&x, slices[_i].count, slices[_i].offsets);
}

START_TEST(views_chain) {
    wf_tensor x = bytes_shaped(WF_SHAPE(4, 2));
    assert_ok(wf_tensor_permute(&x, &x, WF_AXES(-1, 0)));
    assert_ok(wf_tensor_flip(&x, &x, 0));
    assert_offsets(&x, WF_SHAPE(1, 3, 5, 7, 0, 2, 4, 6));
    assert_ok(wf_tensor_unmerge(&x, &x, 1, WF_SHAPE(2, 1, -1)));
    assert_ok(wf_tensor_slice(&x, &x, 1, (wf_range){1, 2, 1}));
    assert_ok(wf_tensor_broadcast(&x, &x, WF_SHAPE(1, 2, 1, 2, 2)));
    assert_offsets(&x, WF_SHAPE(5, 7, 5, 7, 4, 6, 4, 6));
}

// Deals the factors 2, 2, 2 and 3 to axes.
static wf_tensor random_shape_of_24(void) {
    wf_tensor x = bytes_shaped(1 + (int)random_below(4), (int64_t[]){1, 1, 1, 1});
    for (int factor = 0; factor < 4; factor++)
        x.shape[random_below(x.rank)] *= factor ? 2 : 3;
    return x;
}

// The only strides that could serve are the first steps along each new axis.
START_TEST(reshape_succeeds_exactly_where_strides_exist) {
    for (int turn = 0; turn < 5000; turn++) {
        wf_tensor x = random_shape_of_24(), wanted = random_shape_of_24(), view;
        for (int axis = 0; axis < x.rank; axis++)
            x.strides[axis] = random_below(4) ? wf_tensor_stride(&x, axis) : random_below(9) - 4;
        for (int axis = 0; axis < wanted.rank; axis++)
            wanted.strides[axis] = wf_tensor_stride(&wanted, axis);
        x.strided = wanted.strided = true;
        for (int axis = 0; axis < wanted.rank; axis++)
            wanted.strides[axis] = offset_at(&x, wanted.strides[axis]);
        bool possible = true, right = true;
        wf_status status = wf_tensor_reshape(&view, &x, wanted.rank, wanted.shape);
        for (int at = 0; at < 24; at++) {
            possible &= offset_at(&wanted, at) == offset_at(&x, at);
            right &= status || offset_at(&view, at) == offset_at(&x, at);
        }
        ck_assert(right && status == (possible ? WF_OK : WF_UNSUPPORTED));
    }
}

START_TEST(errors_name_the_cause_and_leave_the_view) {
    wf_tensor x = bytes_shaped(WF_SHAPE(2, 3)), *v = &x;
    assert_fails(wf_tensor_permute(v, v, WF_AXES(0)), WF_INVALID, "order has 1 axes");
    assert_fails(wf_tensor_permute(v, v, WF_AXES(1, -1)), WF_INVALID, "axis 1 twice");
    assert_fails(wf_tensor_flip(v, v, 2), WF_INVALID, "no axis 2");
    assert_fails(wf_tensor_flip(v, NULL, 0), WF_INVALID, "x is NULL");
    assert_fails(wf_tensor_broadcast(v, v, WF_SHAPE(4, 3)), WF_INVALID, "cannot broadcast to 4");
    assert_fails(wf_tensor_broadcast(v, v, WF_SHAPE(INT64_MAX, 2, 3)), WF_INVALID, "overflows");
    assert_fails(wf_tensor_reshape(v, v, WF_SHAPE(7)), WF_INVALID, "x has 6 elements");
    assert_fails(wf_tensor_reshape(v, v, WF_SHAPE(-1, -1)), WF_INVALID, "negative extent");
    assert_fails(wf_tensor_unmerge(v, v, 1, WF_SHAPE(2, 2)), WF_INVALID, "the factors make 4");
    assert_fails(wf_tensor_unmerge(v, v, 1, WF_SHAPE(1, 1, 1, 1, 1, 1, 1, 3)), WF_INVALID,
                 "its rank is 9");
    assert_offsets(v, WF_SHAPE(0, 1, 2, 3, 4, 5));
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, slices_follow_python, 0, LENGTH(slices));
    tcase_add_test(tests, views_chain);
    tcase_add_test(tests, reshape_succeeds_exactly_where_strides_exist);
    tcase_add_test(tests, errors_name_the_cause_and_leave_the_view);
}
