// Scans: their arguments, and how the work is shared out.
#include "runtime/ops/axes.h"
#include "runtime/ops/reduce/reduce.h"
#include "runtime/ops/scan/scan.h"
#include "runtime/ops/staging.h"

#include <stdlib.h>

enum {
    NARROWEST_BYTES = 128, // of a strip that could be wider
    WALKS_PER_CORE = 2,    // that strips are narrowed for
    ROUNDS = 2,            // of resident blocks, when segments are cut
    UNCUT_TILES = 4,       // a walk this short is over before a second launch could start
    // For each thread of a tile.
    ELEMENTS_ALONG = 16,
    FEWEST_TURNS_ALONG = 4,
    ELEMENTS_ACROSS = 32,
    CPU_ROWS = 4,
    CPU_LONG_SEGMENT = 32, // rows that pay for a walk of their own
    CPU_GROUP_ELEMENTS = 4096,
};

typedef struct request {
    const wf_reducer *reducer;
    int axis;
} request;

typedef struct plan {
    scan_key key;
    const wf_device_info *device;
    int64_t segments, length, columns; // the last in vectors, once those are chosen
    int64_t width, strips;
    int64_t group_rows, parts, part_rows;
} plan;

static int64_t tile_rows(const plan *p) {
    return p->key.warp / p->width * p->key.depth * p->key.turns * p->key.team;
}

static void choose_vectors(plan *p) {
    scan_key *key = &p->key;
    int lanes =
        (int)ops_min(ops_widest_lanes(p->device, key->from), ops_widest_lanes(p->device, key->to));
    key->unbroken = !p->device->is_gpu && p->length >= CPU_LONG_SEGMENT;
    key->along = !key->unbroken && p->columns == 1 && p->segments * p->length >= lanes;
    key->depth = key->along ? lanes : 1;
    key->breadth = ops_power_dividing(p->columns, lanes);
    p->columns /= key->breadth;
}

// A thread keeps several loads in flight. Taking neighbouring rows spares it shuffles, but only
// pays if each row of the strip fills a sector.
static void choose_turns(plan *p) {
    scan_key *key = &p->key;
    if (key->along) {
        bool wide = ops_bytes(key->from, key->depth) >= OPS_WIDE_BYTES;
        int turns = (int)ops_max(FEWEST_TURNS_ALONG, wide ? 0 : ELEMENTS_ALONG / key->depth);
        key->turns = p->device->is_gpu ? turns : 1;
        return;
    }
    int loads = p->device->is_gpu ? ELEMENTS_ACROSS / key->breadth : CPU_ROWS;
    if (!p->device->is_gpu || ops_bytes(key->to, p->width * key->breadth) >= OPS_SECTOR_BYTES)
        key->depth = (int)ops_min(loads, SCAN_MAX_DEPTH);
    key->turns = (int)ops_min(loads / key->depth, SCAN_MAX_TURNS);
}

// Strips are as wide as a warp, unless it takes narrower ones to give every core some.
static void choose_strips(plan *p) {
    scan_key *key = &p->key;
    int64_t narrowest = ops_max(NARROWEST_BYTES / (int64_t)ops_bytes(key->to, key->breadth), 1);
    p->width = key->warp;
    while (p->width > narrowest && p->segments * ops_divide_up(p->columns, p->width) <
                                       (int64_t)p->device->cores * WALKS_PER_CORE)
        p->width /= 2;
    p->width = ops_min(p->width, p->columns);
    p->strips = ops_divide_up(p->columns, p->width);
    key->shuffles = ops_bit_width(2 * (key->warp / p->width) - 1) - 1;
}

// A warp works alone on a strip if it is short, or if there are enough to fill the device.
static void choose_team(plan *p) {
    scan_key *key = &p->key;
    key->team = scan_block_threads(key) / key->warp;
    bool is_crowded = p->segments * p->strips * key->warp >= ops_resident_threads(p->device);
    if (!key->along && (p->length < tile_rows(p) || is_crowded))
        key->team = 1;
}

// Short segments are grouped to fill tiles. Cutting long ones means reading them twice, so that is
// kept for when some cores would idle.
static void choose_walks(plan *p) {
    int64_t tile = tile_rows(p), walks = p->segments * p->strips;
    int alignment = scan_alignment(&p->key);
    int64_t slack = p->length % alignment ? alignment - 1 : 0;
    int64_t room = p->device->is_gpu ? tile : CPU_GROUP_ELEMENTS / p->columns;
    p->group_rows = (p->key.unbroken ? 1 : ops_max((room - slack) / p->length, 1)) * p->length;
    bool is_cut = walks < p->device->cores && p->length > ops_max(UNCUT_TILES * tile, room);
    int64_t parts =
        is_cut ? (int64_t)p->device->cores * scan_blocks_per_core(&p->key) * ROUNDS / walks : 1;
    p->part_rows = ops_round_up(ops_divide_up(p->group_rows + slack, ops_max(parts, 1)), tile);
    p->parts = ops_divide_up(p->group_rows + slack, p->part_rows);
}

static wf_kernel *kernel_for(const plan *p, scan_pass pass) {
    scan_key key = p->key;
    key.pass = pass;
    return wf_kernel_cached(scan_build, &key, sizeof key);
}

static wf_status launch(wf_stream *stream, const plan *p, scan_pass pass,
                        const ops_arguments *arguments) {
    int64_t teams = ops_divide_up(p->segments * p->length, p->group_rows) * p->parts * p->strips;
    return wf_launch_with(stream, kernel_for(p, pass),
                          (wf_size){teams * p->key.team * p->key.warp, 1, 1}, arguments->at,
                          arguments->count);
}

static wf_status launch_in_parts(wf_stream *stream, const plan *p, ops_arguments *arguments) {
    wf_kernel *kernel = kernel_for(p, SCAN_TOTALS);
    if (!kernel || wf_kernel_error(kernel))
        return launch(stream, p, SCAN_TOTALS, arguments); // which says why
    int fields = wf_parameter_count(kernel) - arguments->count;
    int64_t totals = p->segments * p->parts * p->columns * p->key.breadth;
    wf_scratch scratch;
    OPS_TRY(wf_scratch_begin(stream, (size_t)fields * ops_room(WF_U64, totals), &scratch));
    char *memory = scratch.memory;
    for (int field = 0; field < fields; field++)
        arguments->at[arguments->count++] = ops_take(&memory, WF_U64, totals);
    wf_status status = launch(stream, p, SCAN_TOTALS, arguments);
    if (status == WF_OK)
        status = launch(stream, p, SCAN_PARTS, arguments);
    wf_scratch_end(stream, &scratch);
    return status;
}

static wf_status scan_contiguous(wf_stream *stream, const wf_tensor *const *operands,
                                 const void *context) {
    const request *r = context;
    const wf_tensor *out = operands[0], *x = operands[1];
    plan p = {.device = ops_device(stream), .length = x->shape[r->axis], .columns = 1};
    for (int axis = r->axis + 1; axis < x->rank; axis++)
        p.columns *= x->shape[axis];
    p.segments = wf_tensor_count(x) / p.length / p.columns;
    p.key = (scan_key){.reducer = r->reducer,
                       .from = x->type,
                       .to = out->type,
                       .element = ops_element_type(r->reducer, x->type, out->type),
                       .warp = p.device->is_gpu ? p.device->warp_size : 1};
    choose_vectors(&p);
    choose_strips(&p);
    choose_turns(&p);
    choose_team(&p);
    choose_walks(&p);

    int heads = 0;
    for (int64_t lane = 0; lane < p.key.depth; lane += p.length)
        heads |= 1 << lane;
    ops_arguments arguments = {0};
    ops_pass(&arguments,
             WF_ARGUMENTS(ops_memory(x), ops_memory(out), p.segments * p.length, p.length, heads,
                          p.columns, p.width, p.strips, p.parts, p.part_rows, p.group_rows));
    return p.parts > 1 ? launch_in_parts(stream, &p, &arguments)
                       : launch(stream, &p, SCAN_WHOLE, &arguments);
}

// Puts the axes in the order of the output's memory, so that tensors which are permuted alike need
// no copy. Returns where `scanned` went.
static int sort_axes(const wf_tensor *out, int scanned, int order[WF_MAX_RANK]) {
    int moved = 0;
    for (int axis = 0; axis < out->rank; axis++) {
        int place = 0;
        for (int other = 0; other < out->rank; other++) {
            int64_t lead = llabs(wf_tensor_stride(out, other)) - llabs(wf_tensor_stride(out, axis));
            place += lead > 0 || (lead == 0 && other < axis);
        }
        order[place] = axis;
        moved = axis == scanned ? place : moved;
    }
    return moved;
}

wf_status wf_op_scan(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis,
                     const wf_reducer *reducer) {
    OPS_TRY(wf_tensor_check(stream, x, "x"));
    OPS_TRY(ops_check_output(stream, out, "out"));
    OPS_TRY(ops_check_axis(x, &axis, "axis"));
    OPS_TRY(ops_check_shape(out, x, "out"));
    if (!reducer || !reducer->start || !reducer->step || !reducer->merge)
        return wf_error(WF_INVALID, "reducer needs a start, a step and a merge");
    if (wf_tensor_count(x) == 0)
        return WF_OK;

    int order[WF_MAX_RANK];
    request r = {reducer, sort_axes(out, axis, order)};
    wf_tensor sorted_out, sorted_x;
    OPS_TRY(wf_tensor_permute(&sorted_out, out, order, x->rank));
    OPS_TRY(wf_tensor_permute(&sorted_x, x, order, x->rank));
    return ops_run_staged(stream, (ops_operands){.at = {&sorted_out, &sorted_x}}, scan_contiguous,
                          &r);
}

wf_status wf_op_cumsum(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis) {
    return wf_op_scan(stream, out, x, axis, wf_reducer_named("sum"));
}

wf_status wf_op_cumprod(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis) {
    return wf_op_scan(stream, out, x, axis, wf_reducer_named("prod"));
}

wf_status wf_op_cummin(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis) {
    return wf_op_scan(stream, out, x, axis, wf_reducer_named("min"));
}

wf_status wf_op_cummax(wf_stream *stream, const wf_tensor *out, const wf_tensor *x, int axis) {
    return wf_op_scan(stream, out, x, axis, wf_reducer_named("max"));
}
