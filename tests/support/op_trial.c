#include "op_trial.h"

#include "ir/number.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NO_SUCH_COMMAND = 127, ITEMS_PER_BLOCK = 64 };

bool whole_matrix(void) {
    return getenv("WEFT_TEST_FULL");
}

static bool is_in_this_part(long position) {
    char *text = getenv("WEFT_TEST_PART");
    long part = text ? strtol(text, &text, 10) : 0;
    long parts = text && *text == '/' ? strtol(text + 1, NULL, 10) : 1;
    return parts < 1 || position % parts == part;
}

void add_for_types(TCase *tests, const TTest *test, bool (*wanted)(wf_type), int most_lanes) {
    static const int quick_lanes[WF_STRUCT] = {
        [WF_BOOL] = 5, [WF_I8] = 4,  [WF_U8] = 16,    [WF_I16] = 2,    [WF_U16] = 7,
        [WF_I32] = 3,  [WF_U32] = 8, [WF_I64] = 2,    [WF_U64] = 3,    [WF_F16] = 2,
        [WF_BF16] = 3, [WF_F32] = 4, [WF_F8E4M3] = 4, [WF_F8E5M2] = 9, [WF_F64] = 2};
    static long position;
    for (wf_type scalar = WF_BOOL; scalar < WF_STRUCT; scalar++) {
        for (int lanes = 1; lanes <= most_lanes; lanes++) {
            int type = (int)wf_vector(scalar, lanes);
            bool due = whole_matrix() || lanes == 1 || lanes == quick_lanes[scalar];
            // Skipping a place for each scalar spreads the wide vectors over the parts.
            if (due && (wanted ? wanted((wf_type)type) : scalar != WF_INDEX) &&
                is_in_this_part(position++ + (most_lanes > 1 ? scalar : 0)))
                tcase_add_loop_test(tests, test, type, type + 1);
        }
    }
}

bool is_number_type(wf_type type) {
    return wf_type_scalar(type) != WF_INDEX && op_named("add", type);
}

static char *dumped(wf_kernel *k, const char *target, wf_emit emit, size_t *size) {
    char *code = wf_kernel_dump(k, &(wf_dump_options){.emit = emit, .target = target}, size);
    ck_assert_msg(code, "%s for %s: %s", wf_kernel_name(k), target, wf_last_error());
    char *kept = memcpy(host_memory(*size), code, *size);
    free(code);
    return kept;
}

const char *assembly_for(wf_kernel *k, const char *target) {
    size_t size;
    return dumped(k, target, WF_EMIT_ASSEMBLY, &size);
}

static bool ptxas_accepts(const char *ptx, size_t size, const char *target) {
    int in = memfd_create("ptx", 0), out = memfd_create("cubin", 0);
    ck_assert(write(in, ptx, size) == (ssize_t)size);
    char command[128];
    // CUDA 13 dropped sm_70, but still takes its PTX. Warpgroups need the "a" of sm_90a.
    target = strcmp(target, "sm_70") == 0   ? "sm_75"
             : strcmp(target, "sm_90") == 0 ? "sm_90a"
                                            : target;
    snprintf(command, sizeof command, "ptxas -O0 -arch=%s /proc/self/fd/%d -o /proc/self/fd/%d",
             target, in, out);
    int status = system(command); // NOLINT(bugprone-command-processor)
    close(in);
    close(out);
    return status == 0 || WEXITSTATUS(status) == NO_SUCH_COMMAND;
}

static const char *undefined_symbol(const char *object) {
    const Elf64_Ehdr *header = (const void *)object;
    const Elf64_Shdr *sections = (const void *)(object + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        const Elf64_Sym *symbols = (const void *)(object + table->sh_offset);
        for (size_t i = 1; table->sh_type == SHT_DYNSYM && i < table->sh_size / sizeof *symbols;
             i++)
            if (symbols[i].st_shndx == SHN_UNDEF)
                return object + sections[table->sh_link].sh_offset + symbols[i].st_name;
    }
    return NULL;
}

void assert_compiles_for(wf_kernel *k, const char *target) {
    size_t size;
    const char *code = dumped(k, target, WF_EMIT_BINARY, &size);
    bool is_ptx = strncmp(target, "sm_", 3) == 0;
    const char *missing = is_ptx ? strstr(code, ".extern .func") : undefined_symbol(code);
    ck_assert_msg(!missing, "%s for %s needs %.80s", wf_kernel_name(k), target, missing);
    ck_assert_msg(!is_ptx || ptxas_accepts(code, size, target), "ptxas refuses %s for %s",
                  wf_kernel_name(k), target);
}

void assert_portable(wf_kernel *k) {
    enum { QUICK_STRIDE = 47 }; // a prime, so that each target has its turn
    static int position;
    const char *named = getenv("WEFT_TEST_TARGETS"), *target;
    for (int i = 1; on_interpreter() && (target = wf_target_name(i)); i++)
        if (named ? strstr(named, target) != NULL
                  : whole_matrix() || position++ % QUICK_STRIDE == 0)
            assert_compiles_for(k, target);
}

op_cases blank_cases(int count) {
    return (op_cases){count, host_memory((size_t)count * sizeof(uint64_t[3]))};
}

// Memory cannot hold an index, which is an i32 in launches as small as these.
static wf_type stored(wf_type type) {
    return wf_type_scalar(type) == WF_INDEX ? ir_with_scalar(type, WF_I32) : type;
}

op_cases edge_cases(wf_type type, int randoms) {
    uint64_t edges[MOST_EDGES];
    int count = edge_values(stored(type), edges);
    op_cases cases = blank_cases(count * count + randoms);
    for (int i = 0; i < cases.count; i++) {
        const int64_t picks[] = {i % count, i / count, random_below(count)};
        for (int j = 0; j < 3; j++)
            cases.operands[i][j] =
                i < count * count ? edges[picks[j]] : random_operand(stored(type));
    }
    return cases;
}

const uint64_t *case_at(const op_trial *t, int lane) {
    return t->cases.operands[lane % t->cases.count];
}

static wf_tensor upload_operands(const op_trial *t) {
    size_t size = wf_type_size(wf_type_scalar(t->type));
    int count = 3 * t->items * t->lanes;
    char *data = host_memory((size_t)count * size);
    for (int i = 0; i < count; i++)
        memcpy(data + (size_t)i * size, &case_at(t, i % (count / 3))[i / (count / 3)], size);
    return device_tensor(wf_type_scalar(t->type), WF_SHAPE(count), data);
}

op_trial *begin_trial(wf_type type, op_cases cases) {
    op_trial *t = host_memory(sizeof *t);
    t->k = new_kernel(wf_type_name(type));
    t->type = stored(type);
    t->cases = cases;
    t->lanes = wf_type_lanes(type);
    t->items = ((cases.count - 1) / (t->lanes * ITEMS_PER_BLOCK) + 1) * ITEMS_PER_BLOCK;
    t->operands = upload_operands(t);
    wf_kernel_set_block(t->k, ITEMS_PER_BLOCK, 1, 1);
    wf_kernel_set_vector_width(t->k, 1);
    t->in = wf_with(wf_buffer(t->k, "in", t->type, WF_READ), WF_UNCHECKED);
    t->out = wf_with(wf_buffer(t->k, "out", WF_U8, WF_READ_WRITE), WF_UNCHECKED);
    t->item = wf_global_id(t->k);
    for (int i = 0; i < 3; i++)
        t->x[i] = wf_cast(wf_load(t->in, wf_add(t->item, i * t->items)), type);
    return t;
}

wf_value result_memory(op_trial *t, wf_type type, wf_value *index) {
    ck_assert_msg(type, "%s", wf_kernel_error(t->k));
    ck_assert_int_lt(t->result_count, MOST_RESULTS);
    size_t size = wf_type_size(type), first = (t->bytes + size - 1) / size;
    t->results[t->result_count].type = type;
    t->results[t->result_count++].first = first;
    t->bytes = (first + (size_t)t->items) * size;
    *index = wf_add(t->item, first);
    return wf_reinterpret(t->out, type);
}

void keep_result(op_trial *t, wf_value result) {
    wf_type type = stored(wf_type_of(result));
    wf_value index, memory = result_memory(t, type, &index);
    wf_store(memory, index, wf_cast(result, type));
}

void run_trial(op_trial *t, const wf_argument *extra) {
    if (!t->data) {
        assert_portable(t->k);
        t->output = device_tensor(WF_U8, WF_SHAPE((int64_t)t->bytes), NULL);
    }
    wf_argument arguments[] = {wf_tensor_argument(&t->operands), wf_tensor_argument(&t->output),
                               extra ? *extra : wf_int_argument(0)};
    assert_ok(wf_launch_with(stream, t->k, (wf_size){t->items, 1, 1}, arguments, extra ? 3 : 2));
    t->data = read_back(&t->output);
    t->read_count = 0;
}

wf_type next_result(op_trial *t) {
    ck_assert_int_lt(t->read_count, t->result_count);
    return t->results[t->read_count++].type;
}

uint64_t result_at(const op_trial *t, int lane) {
    wf_type type = t->results[t->read_count - 1].type;
    size_t size = wf_type_size(wf_type_scalar(type));
    const char *first = t->data + t->results[t->read_count - 1].first * wf_type_size(type);
    uint64_t bits = 0;
    memcpy(&bits, first + (size_t)lane * size, size);
    return bits;
}

// Check records each assertion that passes, which millions of lanes cannot afford.
void assert_result(const op_trial *t, const char *what, int lane, uint64_t expected) {
    wf_type type = t->results[t->read_count - 1].type;
    const uint64_t *x = case_at(t, lane);
    if (!alike_bits(type, result_at(t, lane), expected))
        ck_abort_msg("%s of %s (%#" PRIx64 ", %#" PRIx64 ", %#" PRIx64 ") is %s %#" PRIx64
                     ", not %#" PRIx64 " (result %d, lane %d)",
                     what, wf_kernel_name(t->k), x[0], x[1], x[2], wf_type_name(type),
                     result_at(t, lane), expected, t->read_count - 1, lane);
}

void assert_op_result(op_trial *t, const op_reference *op, const uint64_t *right) {
    wf_type to = next_result(t);
    for (int lane = 0; lane < t->cases.count; lane++) {
        const uint64_t *given = case_at(t, lane);
        const uint64_t x[] = {given[0], right ? *right : given[1], given[2]};
        assert_result(t, op->name, lane, expected_bits(op, to, t->type, x));
    }
}

wf_value constant_with_bits(wf_kernel *k, wf_type type, uint64_t bits) {
    return type == WF_BOOL ? wf_constant(k, type, bits)
                           : wf_bitcast(wf_constant(k, ir_unsigned_of(type), bits), type);
}
