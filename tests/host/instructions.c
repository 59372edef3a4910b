// What ops become in PTX and AMD assembly, where no result can show it.
#include "op_trial.h"

#include <stdlib.h>
#include <string.h>

typedef void body(wf_value memory, wf_value index, wf_value value);

// clang-format off
#define BODY(name, statement) \
    static void name(wf_value memory, wf_value i, wf_value x) { \
        (void)memory, (void)i, (void)x; statement; \
    }
#define KEEP(result) wf_store(memory, wf_add(i, 1), result)

BODY(add,        wf_atomic_add(memory, i, x))
BODY(least,      wf_atomic_min(memory, i, x))
BODY(exchange,   KEEP(wf_atomic_exchange(memory, i, x)))
BODY(swap,       wf_atomic_compare_swap(memory, i, 1, x))
BODY(observe,    KEEP(wf_atomic_load(memory, i)))
BODY(publish,    wf_atomic_store(memory, i, x))
BODY(move,       KEEP(wf_load(memory, i)))
BODY(fence,      wf_fence(wf_kernel_of(x), 0))
BODY(unfused,    KEEP(wf_add(wf_mul(x, x), x)))
BODY(divide,     KEEP(wf_div(wf_sqrt(x), x)))
BODY(power,      KEEP(wf_exp(x)))
BODY(doubling,   KEEP(wf_exp2(x)))
BODY(fast_tanh,  KEEP(wf_fast(wf_tanh(x))))
BODY(fast_div,   KEEP(wf_fast(wf_div(3, x))))
BODY(match,      KEEP(wf_cast(wf_match(x), wf_type_of(x))))
BODY(butterfly,  KEEP(wf_shuffle_xor(x, 4)))
BODY(neighbour,  KEEP(wf_shuffle_xor(x, 1)))
BODY(shift_by,   KEEP(wf_shl(x, wf_and(wf_cast(wf_shuffle_xor(i, 1), WF_U64), 63))))
BODY(scale_by,   KEEP(wf_add(wf_mul(wf_shuffle_xor(x, 1), x), 5)))
BODY(widened,    KEEP(wf_cast(wf_add(wf_cast(wf_shuffle_xor(x, 1), WF_F64), 0.1), wf_type_of(x))))
BODY(total,      KEEP(wf_warp_reduce(WF_SUM, x)))
BODY(meet,       wf_store(memory, i, x); wf_barrier(wf_kernel_of(x)); KEEP(wf_load(memory, 0)))
BODY(narrow,     KEEP(wf_cast(wf_mul(wf_cast(x, WF_F32), 0.1), WF_F16)))
BODY(one_lane,   wf_value zeros = wf_constant(wf_kernel_of(x), wf_vector(WF_F16, 3), 0);
                 wf_value wide = wf_cast(wf_insert(zeros, 0, wf_load(memory, 0)), WF_U32);
                 KEEP(wf_cast(wf_extract(wide, 0), WF_F16)))
BODY(unequal,    KEEP(wf_cast(wf_ballot(wf_or(wf_lt(x, 0), wf_gt(x, 0))), wf_type_of(x))))
BODY(any_lane,   KEEP(wf_insert(x, wf_shr(i, 4), wf_extract(x, wf_and(i, 15)))))

enum { SHARED = 1 << 16, ACQ_REL = WF_ACQUIRE | WF_RELEASE };

static const struct {
    const char *target, *type;
    body *build;
    unsigned flags;
    const char *wanted, *unwanted;
} expectations[] = {
    {"sm_90",   "i32",    add,      0,               "atom.relaxed.gpu.global.add.u32", "fence"},
    {"sm_90",   "i64",    least,    WF_ACQUIRE,      "atom.acquire.gpu.global.min.s64", "fence"},
    {"sm_70",   "u32",    least,    WF_RELEASE | WF_SYSTEM_SCOPE, "atom.release.sys.global.min.u32", NULL},
    {"sm_90",   "f64",    add,      ACQ_REL | WF_BLOCK_SCOPE | SHARED, "atom.acq_rel.cta.shared.add.f64", NULL},
    {"sm_90",   "f32",    exchange, WF_SEQUENTIAL,   "fence.sc.gpu", "cas"},
    {"sm_90",   "i16",    add,      0,               "atom.relaxed.gpu.global.cas.b16", "cas.b32"},
    {"sm_70",   "f16",    exchange, WF_ACQUIRE,      "atom.acquire.gpu.global.cas.b16", "cas.b32"},
    {"sm_80",   "bf16",   add,      SHARED,          "shared.cas.b16", "cas.b32"},
    {"sm_90",   "u16",    swap,     WF_SYSTEM_SCOPE, "atom.relaxed.sys.global.cas.b16", "cas.b32"},
    {"sm_90",   "u8",     add,      WF_SYSTEM_SCOPE | WF_RELEASE, "fence.acq_rel.sys", NULL},
    {"sm_90",   "u8",     add,      WF_SYSTEM_SCOPE, "atom.relaxed.sys.global.cas.b32", "fence"},
    {"sm_70",   "f16",    add,      0,               "add.noftz.f16 ", "cas"},
    {"sm_90",   "bf16",   add,      0,               "add.noftz.bf16 ", "cas"},
    {"sm_75",   "f16x8",  add,      SHARED,          "shared.add.noftz.f16x2", "cas"},
    {"sm_90",   "bf16x2", add,      ACQ_REL,         "atom.acq_rel.gpu.global.add.noftz.bf16x2", "cas"},
    {"sm_90",   "f32x2",  add,      0,               "global.add.v2.f32", "cas"},
    {"sm_120",  "f32x8",  add,      0,               "global.add.v4.f32", "cas"},
    {"sm_80",   "f32x4",  add,      0,               "global.add.f32", "cas"},
    {"sm_90",   "i32",    observe,  WF_ACQUIRE,      "ld.acquire.gpu.global", NULL},
    {"sm_90",   "u8",     observe,  WF_BLOCK_SCOPE,  "ld.relaxed.cta.global", NULL},
    {"sm_90",   "f16",    publish,  WF_RELEASE | WF_SYSTEM_SCOPE, "st.release.sys.global", NULL},
    {"sm_90",   "i64",    publish,  WF_SEQUENTIAL,   "fence.sc.gpu", NULL},
    {"sm_70",   "i32",    fence,    0,               "fence.acq_rel.gpu", NULL},
    {"sm_90",   "f32x4",  move,     WF_STREAMING,    "ld.global.cs.v4.b32", NULL},
    {"sm_90",   "u8",     move,     WF_BYPASS_L1,    "st.global.cg.b8", NULL},
    {"sm_90",   "f32",    unfused,  0,               "mul.rn.f32", "fma"},
    {"sm_90",   "f16x2",  unfused,  0,               "mul.rn.f16x2", "fma"},
    {"sm_90",   "bf16x2", unfused,  0,               "cvt.rn.bf16x2.f32", "fma"},
    {"sm_90",   "f32",    divide,   0,               "div.rn.f32", "approx"},
    {"sm_90",   "f32",    power,    0,               "ex2.approx", "div"},
    {"sm_90",   "f32",    doubling, 0,               "ex2.approx.f32", "ftz"},
    {"sm_75",   "f32",    fast_tanh, 0,              "tanh.approx.f32", NULL},
    {"sm_90",   "f32",    fast_div, 0,               "rcp.approx", "div.rn"},
    {"sm_90",   "f64",    match,    0,               "match.any.sync.b64", NULL},
    {"sm_90",   "f16x2",  butterfly, 0,              "shfl.sync.bfly.b32", "shfl.sync.idx"},
    {"sm_90",   "f32x16", any_lane, 0,               "selp", ".local"},
    {"sm_90",   "u8x16",  any_lane, 0,               "selp", ".local"},
    {"gfx942",  "f32x16", any_lane, 0,               "private_segment_fixed_size 0", NULL},
    {"gfx1100", "f64x16", any_lane, 0,               "private_segment_fixed_size 0", NULL},
    {"gfx90a",  "f32",    add,      0,               "global_atomic_add_f32", "cmpswap"},
    {"gfx942",  "f64",    add,      0,               "global_atomic_add_f64", "cmpswap"},
    {"gfx1100", "f32",    add,      SHARED,          "ds_add_f32", "cmpst"},
    {"gfx90a",  "f16x2",  add,      0,               "global_atomic_pk_add_f16", "cmpswap"},
    {"gfx942",  "bf16x4", add,      0,               "global_atomic_pk_add_bf16", "cmpswap"},
    {"gfx1201", "f16x2",  add,      SHARED,          "ds_pk_add_f16", "cmpst"},
    {"gfx950",  "i64",    least,    0,               "global_atomic_smin_x2", "buffer_inv"},
    {"gfx942",  "i32",    add,      WF_ACQUIRE,      "buffer_inv sc1", "buffer_wbl2"},
    {"gfx942",  "i32",    publish,  WF_RELEASE | WF_SYSTEM_SCOPE, "buffer_wbl2 sc0 sc1", "buffer_inv"},
    {"gfx1201", "i32",    observe,  WF_ACQUIRE,      "global_inv scope:SCOPE_DEV", NULL},
    {"gfx942",  "i32",    fence,    0,               "buffer_wbl2 sc1", NULL},
    {"gfx942",  "f32x4",  move,     WF_STREAMING,    " nt", NULL},
    {"gfx942",  "f16x2",  unfused,  0,               "v_pk_mul_f16", "v_pk_fma"},
    {"gfx90a",  "f16x5",  narrow,   0,               "global_store", NULL},
    {"gfx942",  "f16",    one_lane, 0,               "v_cvt_f32_f16", NULL},
    {"gfx942",  "f32",    unequal,  0,               "v_cmp_lg_f32", "v_cmp_neq"},
    {"gfx1100", "f16",    unequal,  0,               "v_cmp_lg_f16", "v_cmp_neq"},
    {"gfx942",  "f32",    divide,   0,               "v_div_fixup_f32", NULL},
    {"gfx90a",  "f32x4",  move,     0,               "global_load_dwordx4", "global_load_dword "},
    {"gfx1201", "f16x8",  move,     SHARED,          "ds_store_b128", "ds_store_b16"},
    {"gfx90a",  "i32",    neighbour, 0,              "quad_perm:[1,0,3,2]", "ds_"},
    {"gfx942",  "f32",    butterfly, 0,              "swizzle(SWAP,4)", "bpermute"},
    {"gfx950",  "f32",    total,    0,               "row_ror:8", NULL},
    {"gfx1100", "f32",    total,    0,               "row_xmask:4", "bpermute"},
    {"gfx1201", "f32",    total,    0,               "v_readlane_b32", "bpermute"},
    {"gfx1100", "u64",    shift_by, 0,               "v_lshlrev_b64 ", "e64_dpp"},
    {"gfx1201", "u64",    shift_by, 0,               "v_mov_b32_dpp", "b64_dpp"},
    {"gfx1201", "u32",    scale_by, 0,               "v_mov_b32_dpp", "e64_dpp"},
    {"gfx1201", "f32",    widened,  0,               "v_mov_b32_dpp", "f64_f32_dpp"},
    {"gfx942",  "f32",    widened,  0,               "v_mov_b32_dpp", "f64_f32_dpp"},
    {"gfx1100", "f32",    meet,     0,               "buffer_gl0_inv", NULL},
    {"gfx942",  "f32",    power,    0,               "v_exp_f32", "v_rcp"},
};
// clang-format on

static wf_kernel *kernel_with(body *build, wf_type type, unsigned flags) {
    wf_kernel *k = new_kernel("probe");
    wf_kernel_set_vector_width(k, 1);
    wf_kernel_set_checked(k, false);
    wf_value given = wf_buffer(k, "given", type, WF_READ_WRITE), i = wf_thread_id(k);
    wf_value memory = flags & SHARED ? wf_dynamic_shared(k, "memory", type)
                                     : wf_buffer(k, "memory", type, WF_READ_WRITE);
    build(wf_with(memory, flags & ~(unsigned)SHARED), i, wf_load(given, i));
    return k;
}

START_TEST(an_op_becomes_its_instruction) {
    const char *target = expectations[_i].target, *unwanted = expectations[_i].unwanted;
    wf_kernel *k = kernel_with(expectations[_i].build, wf_type_parse(expectations[_i].type),
                               expectations[_i].flags);
    const char *assembly = assembly_for(k, target);
    assert_contains(assembly, expectations[_i].wanted);
    ck_assert_msg(!unwanted || !strstr(assembly, unwanted), "%s in %.2000s", unwanted, assembly);
    assert_compiles_for(k, target);
}

START_TEST(amd_reads_uniform_values_by_scalar_loads_and_fences_only_what_changes) {
    wf_kernel *k = new_kernel("staged");
    wf_kernel_set_checked(k, false);
    wf_value x = wf_buffer(k, "x", WF_F64, WF_READ), y = wf_buffer(k, "y", WF_F64, WF_WRITE);
    wf_value tile = wf_shared(k, "tile", WF_F64, 256), i = wf_thread_id(k);
    wf_store(tile, i, wf_mul(wf_cast(i, WF_F64), wf_load(x, wf_block_id(k))));
    wf_barrier(k);
    wf_store(y, i, wf_load(tile, wf_xor(i, 255)));
    const char *assembly = assembly_for(k, "gfx1100");
    assert_contains(assembly, "s_barrier");
    ck_assert_ptr_null(strstr(assembly, "global_load"));
    ck_assert_ptr_null(strstr(assembly, "buffer_gl0_inv"));
}

// A read-only load could pass the wait.
START_TEST(a_kernel_that_starts_early_waits_before_it_reads) {
    wf_kernel *k = new_kernel("early");
    wf_kernel_set_early_start(k, true);
    wf_value x = wf_buffer(k, "x", WF_F32, WF_READ), y = wf_buffer(k, "y", WF_F32, WF_WRITE);
    wf_value i = wf_global_id(k);
    wf_store(y, i, wf_add(wf_load(x, i), wf_load(wf_with(x, WF_STREAMING), wf_xor(i, 64))));
    const char *ptx = assembly_for(k, "sm_90"), *wait = strstr(ptx, "griddepcontrol.wait");
    ck_assert(wait && wait < strstr(ptx, "ld.global"));
    ck_assert_ptr_null(strstr(ptx, ".nc"));
    ptx = assembly_for(k, "sm_80");
    assert_contains(ptx, ".nc");
    ck_assert_ptr_null(strstr(ptx, "griddepcontrol"));
}

START_TEST(no_nan_can_index_a_table_of_the_math_library) {
    wf_kernel *k = new_kernel("tables");
    wf_value x = wf_buffer(k, "x", WF_F64, WF_READ_WRITE);
    wf_store(x, 0, wf_sinh(wf_cosh(wf_load(x, 0))));
    char *text =
        wf_kernel_dump(k, &(wf_dump_options){.emit = WF_EMIT_LLVM, .target = "sm_90"}, NULL);
    assert_contains(text, "fptosi.sat");
    ck_assert_ptr_null(strstr(text, " fptosi "));
    free(text);
}

static wf_kernel *kernel_from(const char *file, bool line_info) {
    wf_kernel *k = new_kernel("lines");
    wf_kernel_set_line_info(k, line_info);
    wf_value x = wf_buffer(k, "x", WF_F32, WF_READ_WRITE), i = wf_global_id(k);
    wf_value sine = wf_sin(wf_load(x, i));
    (wf_store)(wf_value_at(x, file, 4321), i, sine);
    return k;
}

static const char *const files[][2] = {{"model/layer.c", "layer.c"},
                                       {"a \"quoted\" \\ %s $0 {name}.c\\", "%s $0 {name}.c"},
                                       {"two\n.lines\t//.c", "two"},
                                       {"gr\xC3\xBC\xC3\x9F\xFF.c", "gr"}};

START_TEST(a_line_and_its_file_reach_the_code) {
    wf_kernel *k = kernel_from(files[_i][0], true);
    const char *ptx = assembly_for(k, "sm_90");
    assert_contains(ptx, " 4321 0");
    assert_contains(ptx, files[_i][1]);
    ck_assert_ptr_null(strstr(ptx, "\n.lines"));
    ck_assert_ptr_null(strstr(ptx, ", debug")); // which would turn the driver's optimizer off
    assert_compiles_for(k, "sm_90");
    assert_contains(assembly_for(k, "gfx942"), " 4321 0");
    size_t size;
    char *object =
        wf_kernel_dump(k, &(wf_dump_options){.emit = WF_EMIT_BINARY, .target = "gfx942"}, &size);
    ck_assert(object && memmem(object, size, files[_i][1], strlen(files[_i][1])));
    free(object);
    ck_assert_ptr_null(strstr(assembly_for(kernel_from(files[_i][0], false), "sm_90"), ".loc\t"));
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, an_op_becomes_its_instruction, 0,
                        sizeof expectations / sizeof *expectations);
    tcase_add_test(tests, amd_reads_uniform_values_by_scalar_loads_and_fences_only_what_changes);
    tcase_add_test(tests, a_kernel_that_starts_early_waits_before_it_reads);
    tcase_add_test(tests, no_nan_can_index_a_table_of_the_math_library);
    tcase_add_loop_test(tests, a_line_and_its_file_reach_the_code, 0, sizeof files / sizeof *files);
}
