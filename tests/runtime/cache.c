// The kernel cache in memory and on disk, and kernel folders.
#include "harness.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char root[64], folder[96];

static void use_disk(size_t bytes) {
    assert_ok(wf_cache_configure(
        &(wf_cache_options){.folder = folder, .disk_bytes = bytes, .no_memory = true}));
}

static void make_root(void) {
    snprintf(root, sizeof root, "/tmp/weft-cache-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(root));
    snprintf(folder, sizeof folder, "%s/deep/cache", root);
    use_disk(0);
}

static void remove_root(void) {
    wf_cache_configure(NULL);
    remove_tree(root);
}

static wf_kernel *build_root(int amount) {
    wf_kernel *k = wf_kernel_new("root");
    wf_value x = wf_buffer(k, "x", WF_F32, WF_READ_WRITE);
    wf_store(x, 0, wf_rint(wf_pow(wf_add(wf_load(x, 0), amount * amount), 0.5)));
    return k;
}

// Builds, runs and frees a kernel, and returns whether its result was right.
static bool run_fresh(wf_stream *on, int amount) {
    float number = 0;
    wf_kernel *k = build_root(amount);
    wf_tensor x;
    bool ran = !wf_tensor_new(on, WF_F32, WF_SHAPE(1), &x) && !wf_tensor_write(on, &x, &number) &&
               !wf_launch(on, k, 1, &x) && !wf_tensor_read(on, &x, &number);
    wf_tensor_free(on, &x);
    wf_kernel_free(k);
    return ran && number == (float)amount;
}

// Runs a fresh kernel and says where its code came from.
static const char *source_of(int amount) {
    wf_cache_counters before = wf_cache_count();
    ck_assert_msg(run_fresh(stream, amount), "%s", wf_last_error());
    wf_cache_counters after = wf_cache_count();
    return after.compiles > before.compiles         ? "compiled"
           : after.disk_hits > before.disk_hits     ? "disk"
           : after.folder_hits > before.folder_hits ? "folder"
           : after.memory_hits > before.memory_hits ? "memory"
                                                    : "nowhere";
}

static glob_t entries_in(const char *path) {
    char pattern[128];
    glob_t found = {0};
    snprintf(pattern, sizeof pattern, "%s/*", path);
    glob(pattern, 0, NULL, &found);
    return found;
}

static const char *only_entry(const char *path) {
    glob_t found = entries_in(path);
    ck_assert_uint_eq(found.gl_pathc, 1);
    char *name = host_memory(256);
    snprintf(name, 256, "%s", found.gl_pathv[0]);
    globfree(&found);
    return name;
}

static struct stat facts_of(const char *path) {
    struct stat facts;
    ck_assert_int_eq(stat(path, &facts), 0);
    return facts;
}

START_TEST(an_equal_kernel_is_found_in_memory_and_then_on_disk) {
    assert_ok(wf_cache_configure(&(wf_cache_options){.folder = folder}));
    ck_assert_str_eq(source_of(1), "compiled");
    ck_assert_str_eq(source_of(1), "memory");
    use_disk(0);
    ck_assert_str_eq(source_of(1), "disk");
    ck_assert_uint_eq(facts_of(folder).st_mode & 0777, 0700);
    ck_assert_uint_eq(facts_of(only_entry(folder)).st_mode & 0777, 0600);
    ck_assert_str_eq(source_of(2), "compiled");
}

static uint64_t compiles_for(const char *text, int offset) {
    uint64_t before = wf_cache_count().compiles;
    wf_tensor x = device_tensor(WF_F32, WF_SHAPE(8), NULL);
    assert_ok(wf_launch(stream, parsed_kernel(text), 1, wf_memory((float *)x.data + offset, 16)));
    return wf_cache_count().compiles - before;
}

#define KERNEL(head, body) "kernel " head " {\n%x: f32 = buffer [read, write]\n" body "\n}"
#define LOADS "%a = load %x, 0\n%b = load %x, 1\n"

START_TEST(the_key_covers_meaning_but_not_the_order_of_reads) {
    static const char *const distinct[] = {
        KERNEL("k", LOADS "%c = sub %a, %b\nstore %x, 0, %c"),
        KERNEL("k", LOADS "%c = sub %b, %a\nstore %x, 0, %c"),
        KERNEL("j", LOADS "%c = sub %a, %b\nstore %x, 0, %c"),
        KERNEL("k [unchecked]", LOADS "%c = sub %a, %b\nstore %x, 0, %c"),
        KERNEL("k [block=64]", LOADS "%c = sub %a, %b\nstore %x, 0, %c"),
        KERNEL("k", "%a = load %x, 0\nstore %x, 0, 0.0\nstore %x, 1, %a"),
        KERNEL("k", "%a = load %x, 0\nstore %x, 0, -0.0\nstore %x, 1, %a"),
        KERNEL("k", "store %x, 0, 0.0\n%a = load %x, 0\nstore %x, 1, %a"),
        KERNEL("k", "store %x, 0, 0.0\n%a = load %x, 0\n%unused = load %x, 3\nstore %x, 1, %a"),
    };
    for (size_t i = 0; i < sizeof distinct / sizeof *distinct; i++)
        ck_assert_msg(compiles_for(distinct[i], 0) == 1, "%s", distinct[i]);
    ck_assert_uint_eq(compiles_for(distinct[0], 1), 1);
    ck_assert_uint_eq(
        compiles_for(
            KERNEL("k", "%q = load %x, 1\n%p = load %x, 0\n%r = sub %p, %q\nstore %x, 0, %r"), 0),
        0);
}

static void flip_byte(const char *path, off_t offset) {
    int file = open(path, O_RDWR);
    char byte = 0;
    ck_assert_int_eq(pread(file, &byte, 1, offset), 1);
    byte ^= 0x10;
    ck_assert_int_eq(pwrite(file, &byte, 1, offset), 1);
    close(file);
}

START_TEST(a_cut_damaged_or_open_entry_is_compiled_again) {
    source_of(3);
    const char *entry = only_entry(folder);
    off_t size = facts_of(entry).st_size, places[] = {0, 12, 17, 30, 40, 200, size - 1};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        flip_byte(entry, places[i]);
        ck_assert_str_eq(source_of(3), "compiled");
        ck_assert_int_eq(truncate(entry, places[i]), 0);
        ck_assert_str_eq(source_of(3), "compiled");
    }
    chmod(entry, 0666);
    ck_assert_str_eq(source_of(3), "compiled");
    ck_assert_str_eq(source_of(3), "disk");
}

START_TEST(an_unwritable_folder_costs_only_time) {
    snprintf(folder, sizeof folder, "/dev/null/cache");
    use_disk(0);
    ck_assert_str_eq(source_of(4), "compiled");
    ck_assert_str_eq(source_of(4), "compiled");
}

START_TEST(the_folder_is_bounded_and_other_files_stay) {
    source_of(5);
    size_t limit = 8 * (size_t)facts_of(only_entry(folder)).st_size, total = 0;
    char other[128];
    snprintf(other, sizeof other, "%s/notes.kernel", folder);
    close(creat(other, 0600));
    use_disk(limit);
    for (int amount = 10; amount < 30; amount++)
        source_of(amount);
    glob_t found = entries_in(folder);
    for (size_t i = 0; i < found.gl_pathc; i++)
        total += (size_t)facts_of(found.gl_pathv[i]).st_size;
    globfree(&found);
    ck_assert_uint_le(total, limit);
    ck_assert_int_eq(access(other, F_OK), 0);
    ck_assert_str_eq(source_of(29), "disk");
}

START_TEST(what_was_prepared_compiles_no_more) {
    wf_device *own = wf_stream_device(stream);
    wf_kernel *k = build_root(6);
    wf_tensor x = device_tensor(WF_F32, WF_SHAPE(50, 70), NULL),
              sums = device_tensor(WF_F32, WF_SHAPE(50), NULL);
    wf_stream *preparing = wf_stream_preparing(own);
    uint64_t start = wf_cache_count().compiles;
    assert_ok(wf_prepare(own, k));
    assert_ok(wf_launch(preparing, k, 1, &x));
    assert_ok(wf_op_sum(preparing, &sums, &x, WF_AXES(1)));
    wf_stream_free(preparing);
    uint64_t prepared = wf_cache_count().compiles;
    ck_assert_uint_ge(prepared, start + 2);
    assert_ok(wf_launch(stream, k, 1, &x));
    assert_ok(wf_op_sum(stream, &sums, &x, WF_AXES(1)));
    ck_assert_float_eq(*(float *)read_back(&sums), 6);
    ck_assert_uint_eq(wf_cache_count().compiles, prepared);
    wf_kernel_free(k);
}

typedef struct roots {
    wf_kernel *kernels[3];
    wf_tensor x;
    int *calls;
} roots;

static wf_status launch_roots(wf_stream *on, const void *context) {
    const roots *r = context;
    wf_status status = WF_OK;
    ++*r->calls;
    for (int i = 0; i < 4 && !status; i++)
        status = wf_launch(on, r->kernels[i % 3], 1, &r->x);
    return status;
}

START_TEST(launches_together_are_rehearsed_once_and_run_once) {
    roots r = {{build_root(12), build_root(16), build_root(21)}, .calls = &(int){0}};
    assert_ok(wf_tensor_new(stream, WF_F32, WF_SHAPE(1), &r.x));
    uint64_t start = wf_cache_count().compiles;
    for (int round = 0; round < 2; round++) {
        assert_ok(wf_tensor_write(stream, &r.x, &(float){1e8F}));
        assert_ok(wf_launch_together(stream, launch_roots, &r));
        ck_assert_float_eq(*(float *)read_back(&r.x), 13); // by 10000, 101 and 23
        ck_assert_int_eq(*r.calls, 2 + round);
        ck_assert_uint_eq(wf_cache_count().compiles, start + 3);
    }
    wf_tensor_free(stream, &r.x);
    for (int i = 0; i < 3; i++)
        wf_kernel_free(r.kernels[i]);
}

START_TEST(a_kernel_folder_serves_launches_and_names_its_damage) {
    char shipped[128];
    snprintf(shipped, sizeof shipped, "%s/shipped", root);
    assert_ok(wf_cache_configure(&(wf_cache_options){.folder = "", .no_memory = true}));
    wf_kernel *k = build_root(7);
    // Older PTX serves a newer card.
    assert_ok(wf_export(wf_stream_handle(stream) && !on_hip() ? wf_device_get("sm_70")
                                                              : wf_stream_device(stream),
                        k, shipped));
    wf_kernel_free(k);
    assert_fails(wf_use_kernel_folder(only_entry(shipped)), WF_INVALID, "Not a directory");
    assert_ok(wf_use_kernel_folder(shipped));
    ck_assert_str_eq(source_of(7), "folder");
    ck_assert_str_eq(source_of(8), "compiled");
    flip_byte(only_entry(shipped), 12);
    ck_assert(!run_fresh(stream, 7));
    assert_contains(wf_last_error(), "is from a newer Weft");
    flip_byte(only_entry(shipped), 12);
    flip_byte(only_entry(shipped), 100);
    ck_assert(!run_fresh(stream, 7));
    assert_contains(wf_last_error(), "is damaged");
}

enum { PROCESSES = 8, KERNELS = 6 };

// A child is a fresh process, since a GPU's driver does not survive a fork.
__attribute__((constructor)) static void serve_as_child(void) {
    const char *cache = getenv("WEFT_TEST_CHILD_CACHE"), *name = getenv("WEFT_TEST_CHILD_DEVICE");
    if (!cache)
        return;
    // Entries are trimmed as fast as they come, so there is always one being written.
    wf_cache_configure(
        &(wf_cache_options){.folder = cache, .disk_bytes = 40000, .no_memory = true});
    wf_stream *own = wf_stream_new(wf_device_get(name));
    for (int turn = 0; own && run_fresh(own, 40 + turn % KERNELS); turn++)
        if (turn == 0 && write(STDOUT_FILENO, "", 1) != 1)
            break;
    _exit(EXIT_FAILURE);
}

static pid_t start_child(int ready) {
    pid_t child = fork();
    if (child)
        return child;
    dup2(ready, STDOUT_FILENO);
    setenv("WEFT_TEST_CHILD_CACHE", folder, 1);
    setenv("WEFT_TEST_CHILD_DEVICE", device->name, 1);
    execl("/proc/self/exe", "child", NULL);
    _exit(EXIT_FAILURE);
}

static void kill_a_round(void) {
    int ready[2];
    pid_t children[PROCESSES];
    ck_assert_int_eq(pipe(ready), 0);
    for (int i = 0; i < PROCESSES; i++)
        children[i] = start_child(ready[1]);
    close(ready[1]);
    ck_assert_int_eq(read(ready[0], &(char){0}, 1), 1);
    for (int i = 0; i < PROCESSES; i++) {
        int status = 0;
        usleep((useconds_t)random_below(30000));
        kill(children[i], SIGKILL);
        waitpid(children[i], &status, 0);
        ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL,
                      "a child failed by itself");
    }
    close(ready[0]);
}

START_TEST(processes_killed_while_filling_one_cache_leave_it_sound) {
    const char *asked = getenv("WEFT_TEST_KILL_ROUNDS");
    for (long round = asked ? strtol(asked, NULL, 10) : 1; round > 0; round--) {
        kill_a_round();
        for (int i = 0; i < KERNELS; i++)
            ck_assert_str_ne(source_of(40 + i), "nowhere");
    }
}

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, make_root, remove_root);
    tcase_add_test(tests, an_equal_kernel_is_found_in_memory_and_then_on_disk);
    tcase_add_test(tests, the_key_covers_meaning_but_not_the_order_of_reads);
    tcase_add_test(tests, a_cut_damaged_or_open_entry_is_compiled_again);
    tcase_add_test(tests, an_unwritable_folder_costs_only_time);
    tcase_add_test(tests, the_folder_is_bounded_and_other_files_stay);
    tcase_add_test(tests, what_was_prepared_compiles_no_more);
    tcase_add_test(tests, launches_together_are_rehearsed_once_and_run_once);
    tcase_add_test(tests, a_kernel_folder_serves_launches_and_names_its_damage);
    tcase_add_test(tests, processes_killed_while_filling_one_cache_leave_it_sound);
}
