// A bitonic network whose comparisons all point one way, so that it needs no padding.
#include "runtime/ops/sort.h"

typedef struct network {
    wf_kernel *k;
    wf_value array, count;
    int threads;
    wf_combine precedes;
} network;

static void compare_pairs(const network *n, wf_value distance, wf_value mirror) {
    wf_kernel *k = n->k;
    wf_unroll(k, 1);
    WF_FOR(k, pair, wf_thread_id(k), wf_shr(wf_add(n->count, distance), 1), n->threads) {
        wf_value low = wf_add(pair, wf_and(pair, wf_neg(distance))), high = wf_xor(low, mirror);
        WF_IF(k, wf_lt(high, n->count)) {
            wf_value a = wf_load(n->array, low), b = wf_load(n->array, high);
            WF_IF(k, n->precedes(b, a)) {
                wf_store(n->array, low, b);
                wf_store(n->array, high, a);
            }
        }
    }
    wf_barrier(k);
}

void ops_sort(wf_value array, wf_value count, int threads, wf_combine precedes) {
    const network *n = &(network){wf_kernel_of(count), array, count, threads, precedes};
    wf_var sorted = wf_var_new(n->k, WF_INDEX, 1);
    WF_WHILE(n->k, wf_lt(wf_get(sorted), n->count)) {
        wf_var distance = wf_var_of(wf_get(sorted));
        wf_var mirror = wf_var_of(wf_sub(wf_mul(wf_get(sorted), 2), 1));
        WF_WHILE(n->k, wf_gt(wf_get(distance), 0)) {
            compare_pairs(n, wf_get(distance), wf_get(mirror));
            wf_set(distance, wf_shr(wf_get(distance), 1));
            wf_set(mirror, wf_get(distance));
        }
        wf_set(sorted, wf_mul(wf_get(sorted), 2));
    }
}
