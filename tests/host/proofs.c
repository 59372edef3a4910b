// Which launches prove their accesses in range. The random kernels check that no proof is false.
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct attempt {
    const char *body;
    int size, length, n;
    bool holds;
} attempt;

#define TILES "for %i = 0 to %n step 32 {\n%t = thread_id\n%j = add %i, %t\nstore %x, %j, 1\n}"
#define NEIGHBOUR "%i = global_id\n%j = sub %i, 1\n%c = gt %i, 0\nif %c {\nstore %x, %j, 1\n}"
#define RETURNS "%i = global_id\n%c = ge %i, %n\nif %c {\nreturn\n}\nstore %x, %i, 1"
#define SCALED "%i = global_id\n%j = mul %i, %n\nstore %x, %j, 1"
#define WARPS                                                                                   \
    "%t = thread_rank\n%w = warp_size\n%b = block_id\n%r = div %t, %w\n%j = add %b, %r\nstore " \
    "%x, %j, 1"
#define QUADS "%v: i32x4 = reinterpret %x\n%i = global_id\nstore %v, %i, 1"

static const attempt attempts[] = {
    {TILES, 32, 64, 64, true},       {TILES, 32, 65, 65, false},
    {TILES, 32, 0, 0, true},         {NEIGHBOUR, 11, 10, 0, true},
    {NEIGHBOUR, 12, 10, 0, false},   {RETURNS, 1000, 10, 10, true},
    {RETURNS, 1000, 10, 11, false},  {SCALED, 10, 28, 3, true},
    {SCALED, 10, 27, 3, false},      {SCALED, 10, 28, -1, false},
    {SCALED, 5, 28, 1 << 30, false}, {WARPS, 64, 2, 0, true},
    {WARPS, 65, 2, 0, false},        {QUADS, 3, 12, 0, true},
    {QUADS, 3, 11, 0, false},        {"%i = load %x, 0\nstore %x, %i, 1", 1, 1, 0, true},
};

static wf_status note(const wf_instance *instance, void *context) {
    *(wf_instance *)context = *instance;
    return WF_OK;
}

START_TEST(a_launch_proves_what_its_numbers_allow) {
    const attempt *a = &attempts[_i];
    char *text = host_memory(1000);
    snprintf(text, 1000,
             "kernel k [block=32] {\n%%x: i32 = buffer [read, write]\n%%n: index = scalar\n%s\n}",
             a->body);
    wf_instance seen = {0};
    wf_stream *rehearsal = wf_stream_rehearsal(wf_device_get("sm_90"), note, &seen);
    wf_argument x = wf_memory(wf_allocate(rehearsal, 1000), sizeof(int) * (size_t)a->length);
    assert_ok(wf_launch(rehearsal, parsed_kernel(text), a->size, x, a->n));
    wf_stream_free(rehearsal);
    ck_assert_int_eq(seen.variant.in_range, a->holds);
    char *lowered = wf_dump(&seen, 1, &(wf_dump_options){.after = "bounds"}, NULL);
    bool reads_its_index = strstr(a->body, "load");
    ck_assert_int_eq(strstr(lowered, "fail ") != NULL, !a->holds || reads_its_index);
    free(lowered);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_launch_proves_what_its_numbers_allow, 0,
                        sizeof attempts / sizeof *attempts);
}
