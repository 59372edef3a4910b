#include "harness.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_SKIPPED = 77, SENTINEL = 0xA5, MARGIN = 256 };

wf_stream *stream;
const wf_device_info *device;

typedef struct owned {
    struct owned *next;
    wf_kernel *kernel;
    void *host;
    char *allocation; // on the device: a margin, `bytes` of data and another margin
    size_t bytes;
} owned;

static owned *belongings;
static uint64_t random_state;

static owned *own(owned item) {
    owned *kept = malloc(sizeof *kept);
    ck_assert_ptr_nonnull(kept);
    item.next = belongings;
    *kept = item;
    return belongings = kept;
}

bool on_interpreter(void) {
    return strncmp(device->name, "interp", 6) == 0;
}

bool on_hip(void) {
    return strncmp(device->name, "hip", 3) == 0;
}

void assert_contains_at(const char *text, const char *part, const char *file, int line) {
    ck_assert_msg(text && strstr(text, part), "%s:%d: no '%s' in '%.2000s'", file, line, part,
                  text ? text : "(null)");
}

wf_kernel *new_kernel(const char *name) {
    return own((owned){.kernel = wf_kernel_new(name)})->kernel;
}

wf_kernel *parsed_kernel(const char *text) {
    wf_kernel *kernel = wf_kernel_parse(text, strlen(text), "test.weft");
    ck_assert_msg(kernel, "%s", wf_last_error());
    return own((owned){.kernel = kernel})->kernel;
}

void *host_memory(size_t bytes) {
    void *memory = calloc(bytes + 1, 1);
    ck_assert_ptr_nonnull(memory);
    return own((owned){.host = memory})->host;
}

wf_tensor device_tensor(wf_type type, int rank, const int64_t *shape, const void *host) {
    wf_tensor tensor = {.type = type, .rank = rank};
    for (int axis = 0; axis < rank; axis++)
        tensor.shape[axis] = shape[axis];
    size_t bytes = (size_t)wf_tensor_count(&tensor) * wf_type_size(type);
    size_t whole = MARGIN + bytes + MARGIN;
    char *allocation = wf_allocate(stream, whole);
    ck_assert_msg(allocation, "%s", wf_last_error());
    own((owned){.allocation = allocation, .bytes = bytes});
    tensor.data = allocation + MARGIN;
    assert_ok(wf_memset(stream, allocation, SENTINEL, whole));
    assert_ok(host ? wf_copy(stream, tensor.data, host, bytes)
                   : wf_memset(stream, tensor.data, 0, bytes));
    return tensor;
}

void *read_back(const wf_tensor *tensor) {
    void *host = host_memory((size_t)wf_tensor_count(tensor) * wf_type_size(tensor->type));
    assert_ok(wf_tensor_read(stream, tensor, host));
    return host;
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

void remove_tree(const char *path) {
    nftw(path, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

void seed_random(uint64_t seed) {
    random_state = seed;
}

// SplitMix64, which gives the same numbers with every C library.
uint64_t random_bits(void) {
    uint64_t bits = random_state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

int64_t random_below(int64_t limit) {
    return (int64_t)(random_bits() % (uint64_t)limit);
}

double random_real(void) {
    return (double)(random_bits() >> 11) * 0x1p-52 - 1;
}

static bool sentinels_are_intact(const owned *item) {
    unsigned char margins[2 * MARGIN];
    wf_copy(stream, margins, item->allocation, MARGIN);
    wf_copy(stream, margins + MARGIN, item->allocation + MARGIN + item->bytes, MARGIN);
    return wf_wait(stream) == WF_OK && margins[0] == SENTINEL &&
           memcmp(margins, margins + 1, sizeof margins - 1) == 0;
}

static void start_test(void) {
    seed_random(1);
    if (stream)
        wf_wait(stream); // a test that failed midway may have left an error behind
}

static void end_test(void) {
    if (stream)
        assert_ok(wf_wait(stream));
    bool intact = true;
    while (belongings) {
        owned *item = belongings;
        belongings = item->next;
        if (item->allocation) {
            intact &= sentinels_are_intact(item);
            wf_free(stream, item->allocation);
        }
        wf_kernel_free(item->kernel);
        free(item->host);
        free(item);
    }
    ck_assert_msg(intact, "memory beside a tensor was overwritten");
}

int main(int count, char **arguments) {
    setenv("WEFT_CACHE_DIR", "", 1); // so that tests compile, and leave the user's cache alone
    if (count > 1) {
        wf_device *wanted = wf_device_get(arguments[1]);
        stream = wf_stream_new(wanted);
        if (!stream) {
            puts(wf_last_error());
            return !wanted && wf_last_status() == WF_UNSUPPORTED ? EXIT_SKIPPED : EXIT_FAILURE;
        }
        device = wf_device_describe(wanted);
    }
    TCase *tests = tcase_create(count > 1 ? arguments[1] : "host");
    tcase_add_checked_fixture(tests, start_test, end_test);
    add_tests(tests);
    Suite *suite = suite_create(basename(arguments[0]));
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_NOFORK); // a GPU driver does not survive a fork
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    wf_stream_free(stream);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
