// Fragments, tiles, asynchronous copies and warpgroups in kernels of a user's. Each kernel goes
// through its text form before it runs.
#include "matrices.h"
#include "op_trial.h"

#include <math.h>
#include <stdlib.h>

static wf_kernel *kernel_of_warps(const char *name, int warps) {
    wf_kernel *k = new_kernel(name);
    wf_kernel_set_block(k, warps * device->warp_size, 1, 1);
    return k;
}

static wf_view matrix_parameter(wf_kernel *k, const char *name, wf_type type, unsigned access) {
    return wf_view_of(wf_strided_buffer(k, name, type, 2, access));
}

static wf_kernel *through_text(wf_kernel *k) {
    char *text = wf_kernel_dump(k, NULL, NULL);
    ck_assert_msg(text, "%s", wf_last_error());
    wf_kernel *parsed = parsed_kernel(text);
    char *again = wf_kernel_dump(parsed, NULL, NULL);
    ck_assert_str_eq(again, text);
    free(text);
    free(again);
    return parsed;
}

static double small_number(void) {
    return (double)(random_below(15) - 7);
}

// Runs a kernel of one block that is to give out = a * transpose(b).
static void assert_multiplies(wf_kernel *k, int threads, const wf_type types[2],
                              const int64_t sizes[3], placement a_placed, placement b_placed) {
    int64_t rows = sizes[0], columns = sizes[1], depth = sizes[2];
    wf_tensor shapes[] = {{.rank = 2, .shape = {rows, depth}},
                          {.rank = 2, .shape = {columns, depth}},
                          {.rank = 2, .shape = {rows, columns}}};
    mirrored a = placed_tensor(types[0], shapes[0], a_placed, small_number),
             b = placed_tensor(types[0], shapes[1], b_placed, small_number),
             out = placed_tensor(types[1], shapes[2], PADDED, NULL);
    const double *left = mirrored_numbers(&a, &shapes[0]),
                 *right = mirrored_numbers(&b, &shapes[1]);
    double *sums = host_memory((size_t)(rows * columns) * sizeof *sums);
    for (int64_t at = 0; at < rows * columns; at++)
        for (int64_t deep = 0; deep < depth; deep++)
            sums[at] += left[at / columns * depth + deep] * right[at % columns * depth + deep];
    assert_ok(wf_launch(stream, through_text(k), threads, &out.view, &a.view, &b.view));
    assert_placed(&out, sums, NULL);
}

static const struct {
    case_reach reach;
    wf_type types[2]; // of the factors and of the sums
    bool tf32;
} products[] = {
    {EVERYWHERE, {WF_F16, WF_F32}, false},  {INTERPRETED, {WF_BF16, WF_F32}, false},
    {INTERPRETED, {WF_F32, WF_F32}, false}, {INTERPRETED, {WF_F32, WF_F32}, true},
    {INTERPRETED, {WF_I8, WF_I32}, false},  {INTERPRETED, {WF_F64, WF_F64}, false},
};

START_TEST(fragments_of_views_multiply_up_to_their_edges) {
    const wf_type *types = products[_i].types;
    wf_kernel *k = kernel_of_warps("product", 2);
    wf_view out = matrix_parameter(k, "out", types[1], WF_WRITE);
    wf_view a = matrix_parameter(k, "a", types[0], WF_READ);
    wf_view b = matrix_parameter(k, "b", types[0], WF_READ);
    wf_unroll(k, 1);
    WF_FOR(k, column, 0, 2, 1) {
        wf_var sum = wf_var_of(wf_fragment_fill(k, types[1], 5));
        wf_unroll(k, 1);
        WF_FOR(k, deep, 0, 3, 1)
            wf_set(sum, (products[_i].tf32 ? wf_fragment_multiply_tf32 : wf_fragment_multiply)(
                            wf_fragment_load(a, wf_warp_id(k), deep),
                            wf_fragment_load(b, column, deep), wf_get(sum)));
        wf_fragment_store(out, wf_warp_id(k), column, wf_sub(wf_get(sum), 5));
    }
    assert_multiplies(k, 2 * device->warp_size, types, (int64_t[]){21, 19, 37}, PADDED, SHIFTED);
}

static const struct {
    case_reach reach;
    wf_type types[2];
    bool checked;
    placement placed[2]; // a factor that is transposed gets such a tile
} tilings[] = {
    {EVERYWHERE, {WF_BF16, WF_F32}, false, {PADDED, TRANSPOSED}},
    {INTERPRETED, {WF_F16, WF_F32}, false, {TRANSPOSED, SHIFTED}},
    {INTERPRETED, {WF_F16, WF_F32}, true, {PADDED, TRANSPOSED}},
    {INTERPRETED, {WF_F32, WF_F32}, false, {BACKWARDS, TRANSPOSED}},
    {INTERPRETED, {WF_I8, WF_I32}, false, {PADDED, TRANSPOSED}},
};

// The second of two, and wider than a panel.
static wf_tile fetched_tile(wf_kernel *k, const char *name, wf_type type, bool transposed) {
    wf_tile tile = transposed ? wf_tile_transpose(wf_shared_tiles(k, "tiles", type, 2, 80, 32))
                              : wf_shared_tiles(k, "tiles", type, 2, 32, 80);
    tile = wf_tile_next(tile, 1);
    wf_tile_fetch(tile, matrix_parameter(k, name, type, WF_READ), 0, 0);
    return tile;
}

// Each warp makes a column of the result's fragments as their transposes, and stores a row.
START_TEST(tiles_hold_factors_and_results_either_way_round) {
    const wf_type *types = tilings[_i].types;
    const placement *placed = tilings[_i].placed;
    wf_kernel *k = kernel_of_warps("tiled", 2);
    wf_kernel_set_checked(k, tilings[_i].checked);
    wf_view out = matrix_parameter(k, "out", types[1], WF_WRITE);
    wf_tile a = fetched_tile(k, "a", types[0], placed[0] == TRANSPOSED);
    wf_tile b = fetched_tile(k, "b", types[0], placed[1] == TRANSPOSED);
    wf_tile results = wf_shared_tiles(k, "results", types[1], 1, 32, 32);
    wf_commit_copies(k);
    wf_wait_copies(k, 0);
    wf_barrier(k);
    wf_unroll(k, 1);
    WF_FOR(k, row, 0, 2, 1) {
        wf_var sum = wf_var_of(wf_fragment_fill(k, types[1], 0));
        wf_unroll(k, 1);
        WF_FOR(k, deep, 0, 5, 1)
            wf_set(sum, wf_fragment_multiply(wf_tile_load(b, wf_warp_id(k), deep),
                                             wf_tile_load(a, row, deep), wf_get(sum)));
        wf_tile_store(wf_tile_transpose(results), wf_warp_id(k), row, wf_get(sum));
    }
    wf_barrier(k);
    wf_unroll(k, 1);
    WF_FOR(k, column, 0, 2, 1)
        wf_fragment_store(out, wf_warp_id(k), column, wf_tile_load(results, wf_warp_id(k), column));
    assert_multiplies(k, 2 * device->warp_size, types, (int64_t[]){21, 24, 75}, placed[0],
                      placed[1]);
}

static wf_value over_rows(wf_combine combine, wf_value fragment) {
    return wf_fragment_spread_rows(
        wf_fragment_join_rows(combine, wf_fragment_fold_rows(combine, fragment)));
}

START_TEST(elements_know_their_places_and_rows_reduce) {
    enum { SIDE = WF_FRAGMENT, AREA = SIDE * SIDE };
    wf_kernel *k = kernel_of_warps("rows", 1);
    wf_view out = matrix_parameter(k, "out", WF_F32, WF_WRITE);
    wf_value x = wf_fragment_load(matrix_parameter(k, "x", WF_F32, WF_READ), 0, 0);
    wf_value places = wf_add(wf_mul(wf_fragment_rows(k), SIDE), wf_fragment_columns(k));
    wf_fragment_store(out, 0, 0, wf_cast(places, WF_F32));
    wf_fragment_store(out, 1, 0, over_rows(WF_SUM, x));
    wf_fragment_store(out, 2, 0, over_rows(WF_MAX, x));
    wf_fragment_store(out, 3, 0,
                      wf_fragment_fill(k, WF_F32, wf_cast(wf_fragment_length(k), WF_F32)));
    double numbers[AREA], expected[4 * AREA] = {0};
    for (int at = 0; at < AREA; at++)
        numbers[at] = (double)random_below(1000);
    for (int at = 0; at < AREA; at++) {
        expected[at] = at;
        for (int other = at - at % SIDE; other < at - at % SIDE + SIDE; other++) {
            expected[AREA + at] += numbers[other];
            expected[2 * AREA + at] = fmax(expected[2 * AREA + at], numbers[other]);
        }
        expected[3 * AREA + at] = (double)AREA / device->warp_size;
    }
    wf_tensor given = tensor_of(WF_F32, WF_SHAPE(SIDE, SIDE), numbers),
              results = device_tensor(WF_F32, WF_SHAPE(4L * SIDE, SIDE), NULL);
    assert_ok(wf_launch(stream, through_text(k), device->warp_size, &results, &given));
    assert_numbers(&results, expected, 0);
}

// Two groups are in flight, and each is read in reverse once it has come.
START_TEST(copies_arrive_group_by_group) {
    enum { THREADS = 64 };
    int lanes = 1 << _i / 2;
    wf_type type = wf_vector(WF_F32, lanes);
    wf_kernel *k = new_kernel("staged");
    wf_kernel_set_block(k, THREADS, 1, 1);
    wf_kernel_set_checked(k, _i % 2);
    wf_value out = wf_buffer(k, "out", type, WF_WRITE), x = wf_buffer(k, "x", type, WF_READ);
    wf_value stages = wf_shared(k, "stages", type, 2L * THREADS), thread = wf_thread_id(k);
    for (int first = 0; first <= THREADS; first += THREADS) {
        wf_copy_async(stages, wf_sub(first + THREADS - 1, thread), x, wf_add(thread, first));
        wf_commit_copies(k);
    }
    for (int first = 0; first <= THREADS; first += THREADS) {
        wf_wait_copies(k, first == 0);
        wf_barrier(k);
        wf_store(out, wf_add(thread, first), wf_load(stages, wf_add(thread, first)));
    }
    wf_tensor given = real_tensor(WF_F32, WF_SHAPE(2, THREADS, lanes)),
              results = device_tensor(WF_F32, WF_SHAPE(2, THREADS, lanes), NULL);
    size_t bytes = wf_type_size(type) * 2 * THREADS;
    assert_ok(wf_launch(stream, through_text(k), THREADS, wf_memory(results.data, bytes),
                        wf_memory(given.data, bytes)));
    assert_ok(wf_tensor_flip(&given, &given, 1));
    assert_numbers(&results, numbers_of(&given), 0);
}

// One warpgroup multiplies up to 64 x 64 by 48 x 64, with `a` in a tile or in fragments.
static wf_kernel *warpgroup_product(bool from_fragments) {
    enum { COLUMNS = 48, DEPTH = 64, WARPS = 4 };
    wf_kernel *k = new_kernel("by_warpgroup");
    wf_kernel_set_block(k, WF_WARPGROUP, 1, 1);
    wf_kernel_set_checked(k, false);
    wf_value out = wf_strided_buffer(k, "out", WF_F32, 2, WF_WRITE);
    wf_value a = wf_strided_buffer(k, "a", WF_F16, 2, WF_READ);
    wf_value b = wf_strided_buffer(k, "b", WF_F16, 2, WF_READ);
    wf_tile a_tile = wf_shared_tiles(k, "a_tile", WF_F16, 1, WF_WARPGROUP_ROWS, DEPTH);
    wf_tile b_tile = wf_shared_tiles(k, "b_tile", WF_F16, 1, COLUMNS, DEPTH);
    wf_tile results = wf_shared_tiles(k, "results", WF_F32, WARPS, WF_FRAGMENT, COLUMNS);
    wf_value sums =
        wf_private(k, "sums", wf_vector(WF_F32, WF_FRAGMENT_LANES), COLUMNS / WF_FRAGMENT);
    wf_ring ring = wf_ring_new(k, 1, WARPS);
    wf_barrier(k);
    WF_IF(k, wf_eq(wf_thread_id(k), 0)) {
        wf_ring_claim(ring, 0);
        wf_ring_expect(ring, 0, wf_tile_bytes(WF_F16, WF_WARPGROUP_ROWS + COLUMNS, DEPTH));
        wf_bulk_fetch(a_tile, a, WF_AT(0, 0), ring, 0);
        wf_bulk_fetch(b_tile, b, WF_AT(0, 0), ring, 0);
    }
    wf_ring_await(ring, 0);
    wf_warp_barrier(k);
    if (from_fragments) {
        wf_value own =
            wf_private(k, "own", wf_vector(WF_F16, WF_FRAGMENT_LANES), DEPTH / WF_FRAGMENT);
        for (int i = 0; i < DEPTH / WF_FRAGMENT; i++)
            wf_store(own, i, wf_tile_load(a_tile, wf_warp_id(k), i));
        wf_warpgroup_multiply_fragments(sums, own, b_tile, false);
    } else {
        wf_warpgroup_multiply(sums, a_tile, 0, b_tile, false);
    }
    wf_warpgroup_wait(k, 0);
    wf_warpgroup_collect(sums);
    wf_ring_release(ring, 0);
    results = wf_tile_next(results, wf_warp_id(k));
    for (int i = 0; i < COLUMNS / WF_FRAGMENT; i++)
        wf_tile_store(results, 0, i, wf_load(sums, i));
    wf_bulk_store(results, out, WF_AT(wf_mul(wf_warp_id(k), WF_FRAGMENT), 0));
    wf_wait_bulk_stores(k, 0);
    return k;
}

START_TEST(a_warpgroup_multiplies_or_is_refused) {
    wf_kernel *k = warpgroup_product(_i);
    if (device->has_warpgroups) {
        assert_multiplies(k, WF_WARPGROUP, (wf_type[]){WF_F16, WF_F32}, (int64_t[]){50, 40, 56},
                          PADDED, ROW_MAJOR);
        return;
    }
    wf_tensor x = device_tensor(WF_F16, WF_SHAPE(16, 16), NULL),
              out = device_tensor(WF_F32, WF_SHAPE(16, 16), NULL);
    ck_assert(wf_launch(stream, through_text(k), WF_WARPGROUP, &out, &x, &x));
    assert_contains(wf_last_error(), "this target lacks mbarrier_init, which needs sm_90");
    if (on_interpreter())
        assert_compiles_for(k, "sm_90");
}

// clang-format off
#define MISUSE(name, ...) static void name(wf_kernel *k) { __VA_ARGS__; }
#define FILLED(type) wf_fragment_fill(k, type, 1)
#define TILE(rows, columns) wf_shared_tiles(k, "tile", WF_F16, 1, rows, columns)
#define SUMS wf_private(k, "sums", wf_vector(WF_F32, WF_FRAGMENT_LANES), 1)

MISUSE(wrong_factor, wf_fragment_multiply(FILLED(WF_I32), FILLED(WF_I32), FILLED(WF_I32)))
MISUSE(wrong_sum,    wf_fragment_multiply(FILLED(WF_F16), FILLED(WF_F16), FILLED(WF_F16)))
MISUSE(no_fragment,  wf_fragment_fold_rows(WF_SUM, wf_zero(k, WF_F32)))
MISUSE(no_pair,      wf_fragment_spread_rows(FILLED(WF_F32)))
MISUSE(odd_tile,     TILE(16, 20))
MISUSE(index_tile,   wf_shared_tiles(k, "tile", WF_INDEX, 1, 16, 16))
MISUSE(long_wait,    wf_wait_copies(k, 8))
MISUSE(half_warp,    wf_kernel_set_block(k, 48, 1, 1); wf_tile_store(TILE(16, 16), 0, 0, FILLED(WF_F16)))
MISUSE(checked_ring, wf_ring_new(k, 1, 1))
MISUSE(odd_depth,    wf_warpgroup_multiply(SUMS, TILE(64, 32), 0, TILE(16, 64), false))
MISUSE(odd_count,    wf_warpgroup_registers(k, 100))
MISUSE(plain_source, wf_bulk_store(TILE(16, 64), wf_buffer(k, "x", WF_F16, WF_WRITE), WF_AT(0, 0)))

static const struct {
    void (*build)(wf_kernel *k);
    const char *message;
} misuses[] = {
    {wrong_factor, "takes 8 lanes of f16, bf16, f32, f64 or i8, not i32x8"},
    {wrong_sum,    "products of f16x8 are summed in f32x8"},
    {no_fragment,  "a fragment has 8 lanes, and f32 has not"},
    {no_pair,      "a pair has 2 lanes, and f32x8 has not"},
    {odd_tile,     "a tile's extents are multiples of 16 up to 4096, not 16 x 20"},
    {index_tile,   "a tile cannot hold index"},
    {long_wait,    "wait_copies takes a constant from 0 to 7"},
    {half_warp,    "fragments need whole warps, but this block has 48 threads"},
    {checked_ring, "has no bounds check, so its kernel must be unchecked"},
    {odd_depth,    "a product of depth 32 with 1 fragments of sums cannot take a tile of 16 x 64"},
    {odd_count,    "set_registers takes a constant from 24 to 256 in steps of 8"},
    {plain_source, "strided buffer"},
};
// clang-format on

START_TEST(misuse_is_named) {
    wf_kernel *k = new_kernel("misused");
    misuses[_i].build(k);
    wf_dump_options options = {.emit = WF_EMIT_ASSEMBLY, .target = "sm_90"};
    ck_assert_ptr_null(wf_kernel_dump(k, &options, NULL));
    assert_contains(wf_last_error(), misuses[_i].message);
}

void add_tests(TCase *tests) {
    for (int i = 0; i < LENGTH(products); i++)
        if (reaches_device(products[i].reach))
            tcase_add_loop_test(tests, fragments_of_views_multiply_up_to_their_edges, i, i + 1);
    for (int i = 0; i < LENGTH(tilings); i++)
        if (reaches_device(tilings[i].reach))
            tcase_add_loop_test(tests, tiles_hold_factors_and_results_either_way_round, i, i + 1);
    tcase_add_test(tests, elements_know_their_places_and_rows_reduce);
    tcase_add_loop_test(tests, copies_arrive_group_by_group, reaches_device(INTERPRETED) ? 0 : 4,
                        6);
    tcase_add_loop_test(tests, misuse_is_named, 0, LENGTH(misuses));
    tcase_add_loop_test(tests, a_warpgroup_multiplies_or_is_refused, 0, 2);
}
