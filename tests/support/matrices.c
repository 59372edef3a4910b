#include "matrices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool reaches_device(case_reach reach) {
    if (on_interpreter())
        return reach != LARGE;
    return reach == EVERYWHERE || getenv("WEFT_TEST_FULL") || strncmp(device->name, "cpu", 3) != 0;
}

wf_tensor shape_named(const char *text) {
    wf_tensor shape = {0};
    for (char *end; *text; text = end + (*end == 'x'))
        shape.shape[shape.rank++] = strtoll(text, &end, 10);
    return shape;
}

// The axis that is stored so many from the innermost.
static int stored_axis(int rank, int back, placement how) {
    int swapped = how == TRANSPOSED ? 0 : how == INTERLEAVED ? 1 : rank;
    if (swapped + 1 < rank && (back == swapped || back == swapped + 1))
        back = 2 * swapped + 1 - back;
    return rank - 1 - back;
}

static void set_strides(wf_tensor *t, placement how) {
    int64_t room = how == BACKWARDS ? -2 : 1;
    for (int back = 0; back < t->rank; back++) {
        int axis = stored_axis(t->rank, back, how);
        t->strides[axis] = how == BACKWARDS && t->shape[axis] == 1 ? INT64_MAX : room;
        room *= how == SLIDING ? 1 : how == REPEATED ? 0 : t->shape[axis];
        if (back == 0 && (how == PADDED || how == SHIFTED))
            room += 16 - room % 16 + (how == SHIFTED);
    }
}

static void step_coordinate(const wf_tensor *shape, int64_t *coordinate) {
    for (int axis = shape->rank - 1; axis >= 0 && ++coordinate[axis] == shape->shape[axis]; axis--)
        coordinate[axis] = 0;
}

#define EACH_ELEMENT(shape, at, coordinate)                                              \
    for (int64_t at = 0, coordinate[WF_MAX_RANK] = {0}, count_ = wf_tensor_count(shape); \
         (at) < count_; (at)++, step_coordinate(shape, coordinate))

mirrored placed_tensor(wf_type type, wf_tensor shape, placement how, double (*draw)(void)) {
    set_strides(&shape, how);
    int64_t origin = how == SHIFTED, above = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.shape[axis] > 1)
            *(how == BACKWARDS ? &origin : &above) +=
                llabs(shape.strides[axis]) * (shape.shape[axis] - 1);
    int64_t count = origin + above + 1;
    size_t size = wf_type_size(type);
    mirrored m = {.memory = device_tensor(type, 1, &count, NULL),
                  .host = host_memory((size_t)count * size)};
    m.view = view_of(&m.memory, origin, shape.rank, shape.shape, shape.strides);
    memset(m.host, type == WF_BOOL ? 1 : 0xFF, (size_t)count * size);
    EACH_ELEMENT(&shape, at, coordinate) {
        if (draw)
            wf_convert(mirror_at(&m, shape.rank, coordinate), type, &(double){draw()}, WF_F64, 1);
    }
    assert_ok(wf_tensor_write(stream, &m.memory, m.host));
    assert_ok(wf_wait(stream));
    return m;
}

double *mirrored_numbers(const mirrored *m, const wf_tensor *shape) {
    double *numbers = host_memory((size_t)wf_tensor_count(shape) * sizeof *numbers);
    EACH_ELEMENT(shape, at, coordinate) {
        wf_convert(numbers + at, WF_F64, mirror_at(m, shape->rank, coordinate), m->view.type, 1);
    }
    return numbers;
}

void assert_placed(const mirrored *out, const double *expected, const double *slacks) {
    const char *memory = read_back(&out->memory);
    wf_type type = out->view.type;
    EACH_ELEMENT(&out->view, at, coordinate) {
        char *element = mirror_at(out, out->view.rank, coordinate);
        double got, wanted = expected[at];
        if (!slacks) {
            wf_convert(element, type, &wanted, WF_F64, 1);
            wf_convert(&wanted, WF_F64, element, type, 1);
        }
        memcpy(element, memory + (element - out->host), wf_type_size(type));
        wf_convert(&got, WF_F64, element, type, 1);
        if (got != wanted && !(slacks && fabs(got - wanted) <= slacks[at]))
            ck_abort_msg("element %lld is %.9g, not %.9g", (long long)at, got, wanted);
    }
    assert_mirrored(out, out);
}
