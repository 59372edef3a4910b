// One step of a small transformer with random weights: it predicts what follows each token.
// Usage: transformer [DEVICE]
#include "model.h"

enum { TOKENS = 12, VOCABULARY = 100, HEADS = 4, WIDTH = 64, HIDDEN = 4 * WIDTH };

static wf_tensor weights(int64_t rows, int64_t columns) {
    return noise(WF_F32, -0.25, 0.25, WF_SHAPE(rows, columns));
}

// Epilogues run inside the matmul's kernel. They get its sum, then an element of each input.
static wf_value add_residual(const wf_value *elements, const wf_value *numbers) {
    (void)numbers;
    return wf_add(elements[0], elements[1]);
}

static wf_value gelu(const wf_value *elements, const wf_value *numbers) {
    (void)numbers;
    wf_value x = elements[0];
    return wf_mul(wf_mul(x, 0.5), wf_add(wf_erf(wf_mul(x, 0.70710678118654752)), 1));
}

static wf_tensor normalized(const wf_tensor *x) {
    wf_tensor gain = noise(WF_F32, 0.5, 1.5, WF_SHAPE(WIDTH));
    wf_tensor out = empty(WF_F32, WF_SHAPE(TOKENS, WIDTH));
    check(wf_op_rms_norm(stream, &out, x, -1, &gain, NULL, 1e-5));
    return out;
}

// Sees WIDTH columns of x, from `first` on, as [batch, heads, tokens, size]. Nothing is copied.
static wf_tensor by_head(wf_tensor x, int64_t first) {
    check(wf_tensor_slice(&x, &x, 1, (wf_range){first, first + WIDTH, 1}));
    check(wf_tensor_reshape(&x, &x, WF_SHAPE(1, TOKENS, HEADS, -1)));
    check(wf_tensor_permute(&x, &x, WF_AXES(0, 2, 1, 3)));
    return x;
}

// x += from @ weights
static void add_projection(const wf_tensor *x, const wf_tensor *from) {
    wf_tensor projection = weights(from->shape[1], WIDTH);
    wf_matmul how = {.epilogue.build = add_residual, .inputs = x, .input_count = 1};
    check(wf_op_matmul(stream, x, from, &projection, &how));
}

static void attend(const wf_tensor *x) {
    wf_tensor input = normalized(x);
    wf_tensor projection = weights(WIDTH, 3 * WIDTH);
    wf_tensor qkv = empty(WF_F32, WF_SHAPE(TOKENS, 3 * WIDTH));
    check(wf_op_matmul(stream, &qkv, &input, &projection, NULL));

    wf_tensor mixed = empty(WF_F32, WF_SHAPE(TOKENS, WIDTH)), out = by_head(mixed, 0);
    wf_tensor q = by_head(qkv, 0), k = by_head(qkv, WIDTH), v = by_head(qkv, 2 * WIDTH);
    check(wf_op_attention(stream, &out, &q, &k, &v, &(wf_attention){.causal = WF_CAUSAL}));
    add_projection(x, &mixed);
}

static void feed_forward(const wf_tensor *x) {
    wf_tensor input = normalized(x);
    wf_tensor projection = weights(WIDTH, HIDDEN);
    wf_tensor hidden = empty(WF_F32, WF_SHAPE(TOKENS, HIDDEN));
    check(wf_op_matmul(stream, &hidden, &input, &projection, &(wf_matmul){.epilogue.build = gelu}));
    add_projection(x, &hidden);
}

int main(int count, char **arguments) {
    start(count > 1 ? arguments[1] : NULL);
    wf_tensor prompt = noise(WF_I32, 0, VOCABULARY, WF_SHAPE(TOKENS));
    wf_tensor table = weights(VOCABULARY, WIDTH);
    wf_tensor x = empty(WF_F32, WF_SHAPE(TOKENS, WIDTH));
    check(wf_op_select(stream, &x, &table, 0, &prompt));
    attend(&x);
    feed_forward(&x);

    // The embeddings, transposed, also score the next token.
    wf_tensor last = normalized(&x), logits = empty(WF_F32, WF_SHAPE(TOKENS, VOCABULARY));
    wf_tensor next = empty(WF_I32, WF_SHAPE(TOKENS)), best = empty(WF_F32, WF_SHAPE(TOKENS));
    check(wf_tensor_permute(&table, &table, WF_AXES(1, 0)));
    check(wf_op_matmul(stream, &logits, &last, &table, NULL));
    check(wf_op_argmax(stream, &next, &logits, WF_AXES(-1)));
    check(wf_op_max(stream, &best, &logits, WF_AXES(-1)));

    show("transformer: next tokens", &next,
         (double[]){49, 49, 79, 49, 37, 79, 79, 12, 1, 29, 21, 49});
    show("transformer: their logits", &best,
         (double[]){3.46, 3.4729, 3.9083, 3.2177, 3.5724, 3.5607, 3.0066, 2.3458, 2.5516, 2.6044,
                    2.2753, 2.4267});
    finish();
}
