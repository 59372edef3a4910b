#include "mirrored.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int random_cases(int usual) {
    return getenv("WEFT_TEST_FULL") ? 20 * usual : usual;
}

wf_type random_type(void) {
    wf_type type = WF_BOOL + (wf_type)random_below(WF_F64 - WF_BOOL);
    return type < WF_INDEX ? type : type + 1;
}

static void shuffle(int *order, int count) {
    for (int at = 0; at < count; at++) {
        int other = (int)random_below(at + 1);
        order[at] = other == at ? at : order[other];
        order[other] = at;
    }
}

wf_tensor random_shape(int rank, int64_t most) {
    wf_tensor shape = {.rank = rank};
    int order[WF_MAX_RANK];
    shuffle(order, rank);
    for (int left = rank; left > 0; left--) {
        int64_t share = (int64_t)1 << ((63 - __builtin_clzll((uint64_t)most)) / left);
        int64_t choices[] = {1 + random_below(4), share, share + random_below(share), share + 1};
        int64_t extent = left == 1 ? most - random_below(most / 2 + 1) : choices[random_below(4)];
        extent = extent > most ? most : extent < 1 ? 1 : extent;
        extent -= extent > 16 && random_below(3) == 0 ? extent % 16 : 0;
        shape.shape[order[left - 1]] = random_below(100) ? extent : 0;
        most /= extent;
    }
    return shape;
}

wf_tensor random_broadcastable(wf_tensor shape) {
    int dropped = random_below(4) ? 0 : (int)random_below(shape.rank + 1);
    shape.rank -= dropped;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.shape[axis] = random_below(6) ? shape.shape[axis + dropped] : 1;
    return shape;
}

static int64_t random_stride(int64_t extent, view_kind kind, int64_t *room) {
    if (kind != VIEW_DENSE && extent <= 1)
        return (int64_t)random_bits();
    int64_t stride = *room, sign = kind == VIEW_DENSE || random_below(4) ? 1 : -1;
    if (kind == VIEW_ANY && random_below(5) == 0)
        return sign * random_below(4);
    if (kind != VIEW_DENSE && random_below(4) == 0)
        stride += 1 + random_below(3);
    *room = stride * extent;
    return sign * stride;
}

mirrored random_view(wf_type type, wf_tensor shape, view_kind kind) {
    int order[WF_MAX_RANK];
    shuffle(order, shape.rank);
    bool row_major = random_below(3) == 0;
    int64_t room = 1, origin = random_below(2) ? 0 : random_below(16), above = 0;
    for (int at = 0; at < shape.rank; at++) {
        int axis = row_major ? shape.rank - 1 - at : order[at];
        int64_t stride = shape.strides[axis] = random_stride(shape.shape[axis], kind, &room);
        if (shape.shape[axis] > 1)
            *(stride < 0 ? &origin : &above) += llabs(stride) * (shape.shape[axis] - 1);
    }
    int64_t count = origin + above + 1;
    char *host = host_memory((size_t)count * wf_type_size(type));
    for (size_t at = 0; at < (size_t)count; at++)
        wf_convert(host + at * wf_type_size(type), type,
                   &(double){(double)(random_below(801) - 400) / 4}, WF_F64, 1);
    wf_tensor memory = device_tensor(type, 1, &count, host);
    assert_ok(wf_wait(stream));
    return (mirrored){view_of(&memory, origin, shape.rank, shape.shape, shape.strides), memory,
                      host};
}

void scramble(const mirrored *m) {
    size_t bytes = (size_t)m->memory.shape[0] * wf_type_size(m->memory.type);
    for (size_t at = 0; at < bytes; at++)
        m->host[at] = (char)random_below(m->memory.type == WF_BOOL ? 2 : 256);
    assert_ok(wf_tensor_write(stream, &m->memory, m->host));
    assert_ok(wf_wait(stream));
}

void find_coordinate(const wf_tensor *tensor, int64_t position, int64_t *coordinate) {
    for (int axis = tensor->rank - 1; axis >= 0; position /= tensor->shape[axis--])
        coordinate[axis] = position % tensor->shape[axis];
}

char *mirror_at(const mirrored *m, int rank, const int64_t *coordinate) {
    int64_t offset = 0;
    for (int axis = 0; axis < m->view.rank; axis++)
        if (m->view.shape[axis] > 1)
            offset += coordinate[rank - m->view.rank + axis] * wf_tensor_stride(&m->view, axis);
    return m->host + ((char *)m->view.data - (char *)m->memory.data) +
           offset * (int64_t)wf_type_size(m->view.type);
}

static char *described(const mirrored *m) {
    char *text = host_memory(500), *end = text;
    end += sprintf(end, "%s at byte %td,", wf_type_name(m->view.type),
                   (char *)m->view.data - (char *)m->memory.data);
    for (int axis = 0; axis < m->view.rank; axis++)
        end += sprintf(end, " %lld:%lld", (long long)m->view.shape[axis],
                       (long long)wf_tensor_stride(&m->view, axis));
    return text;
}

void assert_mirrored(const mirrored *out, const mirrored *x) {
    const char *got = read_back(&out->memory);
    size_t bytes = (size_t)out->memory.shape[0] * wf_type_size(out->memory.type), at = 0;
    while (at < bytes && got[at] == out->host[at])
        at++;
    if (at < bytes)
        ck_abort_msg("byte %zu of %zu is %d, not %d; out is %s; x is %s", at, bytes, got[at],
                     out->host[at], described(out), described(x));
}
