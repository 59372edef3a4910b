// matmul and attention use each target's matrix instructions, which no result can show.
#include "samples.h"

#include <stdlib.h>
#include <string.h>

typedef enum workload { PRODUCT, TF32_PRODUCT, FEW_ROWS, ATTENTION } workload;

// clang-format off
static const struct {
    const char *target;
    workload work;
    wf_type type;
    const char *wanted[6], *unwanted;
} expectations[] = {
    {"sm_90",   PRODUCT,      WF_BF16, {".target sm_90a", "wgmma.mma_async", "cp.async.bulk.tensor.4d.shared",
                                        "cp.async.bulk.tensor.4d.global", "mbarrier.try_wait"}, "mma.sync"},
    {"sm_90",   ATTENTION,    WF_F16,  {"wgmma.mma_async", "setmaxnreg.inc", "setmaxnreg.dec", "ex2.approx"}, ".local"},
    {"sm_89",   FEW_ROWS,     WF_BF16, {"m16n8k16.row.col.f32.bf16", "ldmatrix", "cp.async.cg"}, "wgmma"},
    {"sm_90",   FEW_ROWS,     WF_F32,  {"fma.rn.f32"}, "tf32"},
    {"sm_80",   ATTENTION,    WF_F16,  {"m16n8k16.row.col.f32.f16", "x4.trans.shared", "cp.async.wait_group"}, ".local"},
    {"sm_80",   TF32_PRODUCT, WF_F32,  {"row.col.f32.tf32"}, "fma.rn.f32"},
    {"sm_120",  FEW_ROWS,     WF_I8,   {"row.col.s32.s8"}, "wgmma"},
    {"sm_75",   FEW_ROWS,     WF_F16,  {"ldmatrix", "fma.rn.f32"}, "cp.async"},
    {"gfx942",  FEW_ROWS,     WF_BF16, {"v_mfma_f32_16x16x16_bf16"}, "v_fma"},
    {"gfx942",  FEW_ROWS,     WF_F32,  {"v_mfma_f32_16x16x4_f32"}, "xf32"},
    {"gfx90a",  FEW_ROWS,     WF_I8,   {"v_mfma_i32_16x16x16i8"}, "v_wmma"},
    {"gfx1100", FEW_ROWS,     WF_F16,  {"v_wmma_f32_16x16x16_f16", "v_permlanex16"}, "v_mfma"},
    {"gfx1201", FEW_ROWS,     WF_I8,   {"v_wmma_i32_16x16x16_iu8"}, "v_permlanex16"},
};
// clang-format on

static wf_status keep_first(const wf_instance *instance, void *context) {
    wf_instance *first = context;
    *first = first->kernel ? *first : *instance;
    return WF_OK;
}

static wf_status run(wf_stream *on, workload work, wf_type type) {
    wf_tensor x[4];
    for (int i = 0; i < 4; i++)
        x[i] = unbacked_tensor(i, type,
                               WF_SHAPE(1, work == ATTENTION ? 64 : 1,
                                        work == FEW_ROWS && i < 2 ? 8 : 4096,
                                        work == ATTENTION ? 32 : 4096));
    return work == ATTENTION
               ? wf_op_attention(on, &x[0], &x[1], &x[2], &x[3], NULL)
               : wf_op_matmul(on, &x[0], &x[1], &x[2], &(wf_matmul){.tf32 = work == TF32_PRODUCT});
}

START_TEST(an_op_uses_the_instructions_of_its_target) {
    const char *target = expectations[_i].target, *unwanted = expectations[_i].unwanted;
    wf_instance first = {0};
    wf_stream *rehearsal = wf_stream_rehearsal(wf_device_get(target), keep_first, &first);
    assert_ok(run(rehearsal, expectations[_i].work, expectations[_i].type));
    wf_stream_free(rehearsal);
    wf_dump_options options = {.emit = WF_EMIT_ASSEMBLY, .target = target};
    char *assembly = wf_dump(&first, 1, &options, NULL);
    for (const char *const *wanted = expectations[_i].wanted; *wanted; wanted++)
        assert_contains(assembly, *wanted);
    ck_assert_msg(!strstr(assembly, unwanted), "%s has %s", target, unwanted);
    free(assembly);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, an_op_uses_the_instructions_of_its_target, 0, LENGTH(expectations));
}
