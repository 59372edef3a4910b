// What every suite shares. A suite defines add_tests; the harness has main, which takes the device
// to test as its argument and exits with 77 if that device is absent.
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include <check.h>
#include <weft/weft.h>

void add_tests(TCase *tests);

// On the device under test; NULL in a suite that needs none.
extern wf_stream *stream;
extern const wf_device_info *device;

// The interpreter is a thousand times slower than the rest, so big cases shrink or skip on it.
bool on_interpreter(void);
bool on_hip(void);

#define assert_ok(call) ck_assert_msg((call) == WF_OK, "%s", wf_last_error())
#define assert_contains(text, part) assert_contains_at(text, part, __FILE__, __LINE__)
#define assert_fails(call, status, part)        \
    do {                                        \
        ck_assert_int_eq((call), status);       \
        assert_contains(wf_last_error(), part); \
    } while (0)
void assert_contains_at(const char *text, const char *part, const char *file, int line);

// The harness frees what these return when the test ends.
wf_kernel *new_kernel(const char *name);
wf_kernel *parsed_kernel(const char *text);
void *host_memory(size_t bytes); // zeroed
// Filled from `host`, or zeroed. Sentinels lie on both sides, and are checked when the test ends.
wf_tensor device_tensor(wf_type type, int rank, const int64_t *shape, const void *host);
// Waits, and fails the test if the wait does.
void *read_back(const wf_tensor *tensor);

void remove_tree(const char *path);

// Each test starts from the same seed.
void seed_random(uint64_t seed);
uint64_t random_bits(void);
int64_t random_below(int64_t limit);
double random_real(void); // in [-1, 1)

#endif
