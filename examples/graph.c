// Message passing on a random graph. Each node takes a smooth maximum of its own features and its
// neighbours', by a combiner that Weft does not have built in.
// Usage: graph [DEVICE]
#include "model.h"

enum { NODES = 500, EDGES = 4000, FEATURES = 8, ROUNDS = 2 };

// log(exp(a) + exp(b)). A combiner must be associative, and needs no identity.
static wf_value smooth_max(wf_value a, wf_value b) {
    return wf_add(wf_max(a, b), wf_log1p(wf_exp(wf_neg(wf_abs(wf_sub(a, b))))));
}

static wf_value multiply(const wf_value *elements, const wf_value *numbers) {
    (void)numbers;
    return wf_mul(elements[0], elements[1]);
}

int main(int count, char **arguments) {
    start(count > 1 ? arguments[1] : NULL);
    wf_tensor sources = noise(WF_I32, 0, NODES, WF_SHAPE(EDGES));
    wf_tensor targets = noise(WF_I32, 0, NODES, WF_SHAPE(EDGES));
    wf_tensor strengths = noise(WF_F32, 0, 1, WF_SHAPE(EDGES, 1));
    wf_tensor nodes = noise(WF_F32, -1, 1, WF_SHAPE(NODES, FEATURES));
    wf_tensor messages = empty(WF_F32, WF_SHAPE(EDGES, FEATURES));

    // The edges stay the same, so they are sorted once for all rounds.
    wf_grouping *by_target;
    check(wf_grouping_new(stream, &targets, NODES, &by_target));
    wf_update how = {.combine = smooth_max, .grouping = by_target};
    for (int round = 0; round < ROUNDS; round++) {
        wf_tensor weights = noise(WF_F32, -1, 1, WF_SHAPE(FEATURES, FEATURES));
        check(wf_op_matmul(stream, &nodes, &nodes, &weights, NULL));
        check(wf_op_select(stream, &messages, &nodes, 0, &sources));
        check(wf_op_map(stream, &messages, (wf_tensor[]){messages, strengths}, 2,
                        (wf_function){.build = multiply}));
        check(wf_op_select_assign(stream, &nodes, 0, &targets, &messages, &how));
    }
    wf_grouping_free(stream, by_target);

    wf_tensor means = empty(WF_F32, WF_SHAPE(FEATURES)), first;
    check(wf_op_mean(stream, &means, &nodes, WF_AXES(0)));
    check(wf_tensor_slice(&first, &nodes, 1, (wf_range){0, 1, 1}));
    check(wf_tensor_slice(&first, &first, 0, (wf_range){0, INT64_MAX, 50}));
    show("graph: each feature's mean", &means,
         (double[]){2.5065, 5.9499, 8.1603, 2.4818, 2.5734, 4.3524, 2.4199, 4.3297});
    show("graph: the first feature of every 50th node", &first,
         (double[]){2.4415, 2.4317, 2.5568, 2.2766, 2.5249, 2.602, 1.9351, 2.2855, 2.8072, 2.173});
    finish();
}
