// Uses each kind of macro, as C and as C++, and checks the result on the CPU.
#include <stdio.h>
#include <weft/weft.h>

// If a macro named its argument twice, this would expand to 2^32 copies.
#define ADD_1(x) wf_add(x, 1)
#define ADD_4(x) ADD_1(ADD_1(ADD_1(ADD_1(x))))
#define ADD_32(x) ADD_4(ADD_4(ADD_4(ADD_4(ADD_4(ADD_4(ADD_4(ADD_4(x))))))))

enum { TWO = 2 };

static wf_kernel *build(int *evaluations) {
    wf_kernel *k = wf_kernel_new("usage");
    wf_value scale = wf_scalar(k, "scale", WF_F32);
    wf_value out = wf_strided_buffer(k, "out", WF_F32, 2, WF_WRITE);
    wf_var sum = wf_var_new(k, WF_F32, ++*evaluations);
    WF_FOR(k, i, 0U, (size_t)4, (char)1) {
        WF_IF(k, wf_lt(i, TWO))
            wf_set(sum, wf_add(wf_get(sum), 0.5F));
        else
            wf_set(sum, wf_mul(wf_get(sum), scale));
    }
    WF_WHILE(k, wf_lt(wf_get(sum), 100LL))
        wf_set(sum, wf_mul(wf_get(sum), 2));
    WF_IF(k, false) {
        wf_print(k, "never\n");
        wf_fail(k, "%d %f", 1, scale);
    }
    wf_value pair = wf_struct(WF_VALUES(scale, ADD_32(wf_get(sum))));
    wf_store(out, wf_offset(out, WF_VALUES(0, 0)), wf_extract(pair, 1));
    // The plain functions, as another language would call them.
    (wf_store)(out, wf_int(1), (wf_mul)(scale, wf_float(0.5)));
    return k;
}

int main(void) {
    int evaluations = 0;
    float result[2] = {0, 0};
    wf_kernel *k = build(&evaluations);
    wf_stream *stream = wf_stream_new(wf_device_get("cpu"));
    wf_tensor out;
    if (wf_tensor_new(stream, WF_F32, WF_SHAPE(1, 2), &out) || wf_launch(stream, k, 1, 3.0, &out) ||
        wf_tensor_read(stream, &out, result)) {
        fprintf(stderr, "%s\n", wf_last_error());
        return 1;
    }
    wf_tensor_free(stream, &out);
    wf_kernel_free(k);
    wf_stream_free(stream);
    return evaluations != 1 || result[0] != 144 + 32 || result[1] != 1.5F;
}
