// Sizes are launch arguments, so a new shape seldom needs a new kernel.
#include "harness.h"

#include <stdio.h>

enum { SHAPES = 1000, MOST_KERNELS = 40, MOST_BITS = 28 };

typedef struct instances {
    int count;
    wf_instance seen[4 * SHAPES];
} instances;

static wf_status note(const wf_instance *instance, void *context) {
    instances *all = context;
    for (int i = 0; i < all->count; i++)
        if (all->seen[i].kernel == instance->kernel &&
            wf_variants_equal(all->seen[i].variant, instance->variant))
            return WF_OK;
    all->seen[all->count++] = *instance;
    return WF_OK;
}

// Of rank 1 to 4, with extents of every magnitude, a third of them powers of two.
static void sum_a_random_shape(wf_stream *rehearsal) {
    int rank = 1 + (int)random_below(4), axes[WF_MAX_RANK], axis_count = 0;
    int64_t shape[WF_MAX_RANK], kept[WF_MAX_RANK], room = MOST_BITS;
    int64_t mask = 1 + random_below((1 << rank) - 1), first = random_below(rank);
    for (int i = 0; i < rank; i++) {
        int64_t bits = random_below(room + 1), most = INT64_C(1) << bits;
        shape[(first + i) % rank] = random_below(3) ? most - random_below((most + 1) / 2) : most;
        room -= bits;
    }
    for (int axis = 0; axis < rank; axis++) {
        kept[axis] = mask >> axis & 1 ? 1 : shape[axis];
        if (mask >> axis & 1)
            axes[axis_count++] = axis;
    }
    wf_tensor x, out;
    assert_ok(wf_tensor_new(rehearsal, WF_F32, rank, shape, &x));
    assert_ok(wf_tensor_new(rehearsal, WF_F32, rank, kept, &out));
    assert_ok(wf_op_sum(rehearsal, &out, &x, axes, axis_count));
    wf_tensor_free(rehearsal, &x);
    wf_tensor_free(rehearsal, &out);
}

START_TEST(a_thousand_shapes_of_a_sum_need_few_kernels) {
    instances *all = host_memory(sizeof *all);
    wf_stream *rehearsal = wf_stream_rehearsal(wf_device_get("sm_90"), note, all);
    for (int shape = 0; shape < SHAPES; shape++)
        sum_a_random_shape(rehearsal);
    wf_stream_free(rehearsal);
    printf("%d shapes need %d kernels\n", SHAPES, all->count);
    ck_assert_int_gt(all->count, 0);
    ck_assert_int_le(all->count, MOST_KERNELS);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_thousand_shapes_of_a_sum_need_few_kernels);
}
