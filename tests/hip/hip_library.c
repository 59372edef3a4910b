// The real libamdhip64, with or without a card.
#include "harness.h"
#include "runtime/gpu/api.h"

#include <dlfcn.h>

START_TEST(every_symbol_resolves) {
    gpu_start(&hip);
#define F(field, symbol, ...) ck_assert_msg(hip.field, "no " #symbol ": %s", hip.absence);
#define TWIN(field, cuda_symbol, ...) F(field, __VA_ARGS__)
    TWIN_CALLS(TWIN)
    HIP_CALLS(F)
    ck_assert_ptr_null(strstr(hip.absence, "symbol"));
    Dl_info place;
    ck_assert(dladdr(*(void **)&hip.init, &place));
    ck_assert_ptr_null(dlsym(dlopen(place.dli_fname, RTLD_NOW), "mock_release"));
}

START_TEST(a_missing_card_is_reported_and_leaves_the_others) {
    ck_assert_ptr_null(wf_device_get("hip:999"));
    assert_fails(wf_last_status(), WF_UNSUPPORTED, "there is no HIP device");
    ck_assert_ptr_nonnull(wf_device_get(NULL));
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, every_symbol_resolves);
    tcase_add_test(tests, a_missing_card_is_reported_and_leaves_the_others);
}
