// The .npy parser on bytes that NumPy would not write. numpy_files.py has those that it would.
#include "io/npy.h"
#include "harness.h"
#include "io/words.h"

#include <stdlib.h>

// The copy has no slack, so that ASan sees a read past its end.
static wf_status parse_copy(const char *file, size_t size, wf_tensor *array) {
    char *copy = malloc(size ? size : 1);
    ck_assert_ptr_nonnull(copy);
    wf_status status = npy_parse(memcpy(copy, file, size), size, array);
    free(copy);
    return status;
}

static wf_status parse_header(const char *header, size_t data_bytes, wf_tensor *array) {
    char file[256] = "\x93NUMPY\1";
    file[8] = (char)strlen(header);
    strcpy(file + 10, header);
    return parse_copy(file, 10 + strlen(header) + data_bytes, array);
}

START_TEST(other_writers_spell_the_header_differently) {
    wf_tensor array;
    assert_ok(parse_header("{\"shape\":(2L,3L),\t\"fortran_order\":False,\"descr\":\"=i2\"}", 12,
                           &array));
    ck_assert(array.type == WF_I16 && array.rank == 2);
    ck_assert(array.shape[0] == 2 && array.shape[1] == 3);
    free(array.data);
}

static const struct {
    const char *header, *message;
} malformed[] = {
    {"", "expected '{' at byte 10"},
    {"{'descr': '<f4', 'shape': ()}", "no 'fortran_order'"},
    {"{'descr': '<f4", "expected a type"},
    {"{'descr': '<'}", "('<') are not supported"},
    {"{'colour': 1}", "unknown key 'colour'"},
    {"{'fortran_order': 0}", "expected True or False"},
    {"{'shape': (-1,)}", "expected an extent"},
    {"{'shape': (9223372036854775808,)}", "expected an extent"},
    {"{'descr': '<f4', 'fortran_order': False, 'shape': (4294967296, 4294967296)}", "overflows"},
    {"{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000000,)}", "too short"},
    {"{'descr': '<f4', 'fortran_order': False, 'shape': (1,)}", "too long: it has 8 bytes"},
};

START_TEST(malformed_headers_are_named) {
    wf_tensor array;
    ck_assert_int_ne(parse_header(malformed[_i].header, 8, &array), WF_OK);
    assert_contains(wf_last_error(), malformed[_i].message);
}

START_TEST(cut_and_damaged_files_are_safe) {
    char file[NPY_MAX_HEADER + 24] = {0};
    wf_tensor array = {.type = WF_F32, .rank = 2, .shape = {2, 3}};
    size_t size = npy_header(&array, file) + 24;
    for (size_t cut = 0; cut < size; cut++)
        assert_fails(parse_copy(file, cut, &array), WF_INVALID, "too short");
    for (int trial = 0; trial < 5000; trial++) {
        char *byte = &file[random_below((int64_t)size)], kept = *byte;
        *byte = (char)random_bits();
        if (parse_copy(file, size, &array) == WF_OK)
            ck_assert_uint_le((size_t)wf_tensor_count(&array) * wf_type_size(array.type), size);
        free(array.data);
        *byte = kept;
    }
}

START_TEST(the_longest_header_fits) {
    char header[NPY_MAX_HEADER];
    wf_tensor array = {.type = WF_F32, .rank = WF_MAX_RANK};
    for (int axis = 0; axis < WF_MAX_RANK; axis++)
        array.shape[axis] = INT64_MAX;
    size_t size = npy_header(&array, header);
    ck_assert(size <= NPY_MAX_HEADER && size % 64 == 0 && header[size - 1] == '\n');
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, other_writers_spell_the_header_differently);
    tcase_add_loop_test(tests, malformed_headers_are_named, 0, COUNT_OF(malformed));
    tcase_add_test(tests, cut_and_damaged_files_are_safe);
    tcase_add_test(tests, the_longest_header_fits);
}
