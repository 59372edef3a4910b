// Choosing among tiles. A large job's are compared by a model of their cost. That takes as long as
// moving tens of megabytes, so each thread remembers its last few answers.
#include "runtime/ops/layout/tiles.h"

#include <string.h>

enum {
    SMALLEST_JOB = 32768, // bytes; below it, a launch costs more than any order of access
    WORTH_A_SEARCH = 1 << 23,
    SMALLEST_TILE = 4096,
    USUAL_TILE = 32768,
    REMEMBERED = 8,
};

// The time over that of a copy, less a constant, with weights fitted to times on an H100. Each
// block that no longer fits on a core adds to it.
static double cost_of(const wf_device_info *device, const map_job *job, const tile_plan *plan) {
    const tile_key *key = &plan->key;
    double rows = (double)ops_axes_count(&plan->rows), lines = (double)ops_axes_count(&plan->lines);
    double read = rows * (double)ops_bytes(key->from, plan->row_chunks * key->chunk);
    double passes = lines * (double)(ops_axes_count(&plan->line) * ops_max(plan->conflicts - 1, 1));
    // The lines that start and end inside a sector, or worse, inside a vector.
    double cut = !plan->sector ? 0 : lines / (double)(plan->handover ? plan->grid.at[0].extent : 1);
    double tile = 0.2 * read + 0.12 * passes + 15 * rows + (plan->ragged ? 100 : 36) * cut;
    int64_t blocks = (int64_t)(device->shared_bytes / (tile_shared_bytes(plan) + 1024));
    return tile * (double)ops_axes_count(&plan->grid) /
               (double)ops_bytes(key->from, map_count(job)) +
           0.12 * (double)ops_max(key->blocks_per_core - blocks, 0);
}

// The largest tile of at most the wished size that fits.
static bool plan_fitting(const wf_device_info *device, const map_job *job, tile_wish wish,
                         tile_plan *plan) {
    for (; wish.bytes >= SMALLEST_TILE; wish.bytes /= 2)
        if (plan_tile(device, job, wish, plan))
            return true;
    return false;
}

static double cost_of_wish(const wf_device_info *device, const map_job *job, tile_wish wish,
                           tile_plan *plan) {
    return plan_tile(device, job, wish, plan) ? cost_of(device, job, plan) : __builtin_inf();
}

// The usual tile is hard to beat, and the model is rough, so another must win by this much.
#define MARGIN 0.03

static bool search(const wf_device_info *device, const map_job *job, tile_wish usual,
                   tile_plan *plan) {
    static const int shares[] = {EQUAL_SHARE, EQUAL_SHARE / 2, 2 * EQUAL_SHARE, 4 * EQUAL_SHARE,
                                 8 * EQUAL_SHARE};
    enum { SHARES = sizeof shares / sizeof *shares };
    tile_wish best = usual;
    double least = __builtin_inf();
    for (int turn = 0; turn < 4 * SHARES; turn++) {
        tile_wish wish = {.bytes = turn < 2 * SHARES ? usual.bytes : usual.bytes * 3 / 2,
                          .line_share = shares[turn % SHARES],
                          .overlaps = turn / SHARES % 2 == 0};
        if (cost_of_wish(device, job, wish, plan) >= least - MARGIN)
            continue;
        wish.tries_paddings = true;
        double cost = cost_of_wish(device, job, wish, plan);
        if (cost < least - MARGIN) {
            least = cost;
            best = wish;
        }
    }
    return plan_fitting(device, job, best, plan);
}

// All that a plan depends on. It has no padding.
typedef struct question {
    const wf_device_info *device;
    wf_type types[2];
    int64_t origins[2], axes[WF_MAX_RANK][3];
} question;

static bool recall_or_search(const wf_device_info *device, const map_job *job, tile_wish usual,
                             tile_plan *plan) {
    static _Thread_local struct answer {
        question asked;
        tile_plan plan;
    } answers[REMEMBERED];
    static _Thread_local unsigned given;
    question asked = {device,
                      {job->types[0], job->types[1]},
                      {map_span_of(job, 0).origin, map_span_of(job, 1).origin},
                      {{0}}};
    for (int axis = 0; axis < job->rank; axis++) {
        asked.axes[axis][0] = job->axes[axis].extent;
        memcpy(&asked.axes[axis][1], job->axes[axis].strides, sizeof(int64_t[2]));
    }
    for (const struct answer *old = answers; old < answers + REMEMBERED; old++) {
        if (memcmp(&old->asked, &asked, sizeof asked) == 0) {
            *plan = old->plan;
            return true;
        }
    }
    if (!search(device, job, usual, plan))
        return false;
    answers[given++ % REMEMBERED] = (struct answer){asked, *plan};
    return true;
}

bool plan_tiles(const wf_device_info *device, const map_job *job, tile_plan *plan) {
    int64_t bytes = (int64_t)ops_bytes(job->types[1], map_count(job));
    if (bytes < SMALLEST_JOB || !suits_tiles(job))
        return false;
    // Small jobs get small tiles, so that every core has some.
    int64_t size = ops_power_below(ops_max(bytes / (4 * (int64_t)device->cores), SMALLEST_TILE));
    tile_wish usual = {ops_min(size, USUAL_TILE), EQUAL_SHARE, .overlaps = true};
    bool searches = device->is_gpu && bytes >= WORTH_A_SEARCH;
    return (searches ? recall_or_search : plan_fitting)(device, job, usual, plan);
}
