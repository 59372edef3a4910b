// A run is the statements between two cuts, as a loop over the block's threads. A value that
// outlives its run is computed again if that is cheap, and otherwise kept in an array with a slot
// for each thread.
#ifndef PASSES_RUNS_H
#define PASSES_RUNS_H

#include "passes/pass.h"

typedef struct value_facts {
    uint32_t cuts_before;
    ir_value last_use;
    int cost; // of computing it from ids and parameters; 0 if that is not cheap
    bool per_thread, holds_cut;
    ir_value slots;
    uint32_t mapped_in; // the run for which its entry in the map is good
} value_facts;

typedef struct threads {
    pass *p;
    value_facts *facts;
    ir_value thread; // the index of the open run's loop, or 0
    ir_value mask;   // 0 when all take part
    uint32_t run;
} threads;

// Fills in the facts, and returns the number of cuts.
uint32_t find_cuts(const threads *t);
// Whether all threads are known to go the same way through an if or a for.
bool is_uniform_control(const threads *t, ir_value v);

ir_value index_of(const threads *t, int64_t number);
// An array with `each` elements for every thread.
ir_value new_slots(const threads *t, const char *name, wf_type type, uint64_t each);
ir_value slots_of(const threads *t, ir_value v);
ir_value load_slot(const threads *t, ir_value slots, ir_value index);
void store_slot(const threads *t, ir_value slots, ir_value index, ir_value value);

// Opens the loop, and returns its index.
ir_value loop_over_threads(const threads *t);
// Neither does anything if the run has already begun, or ended.
void begin_run(threads *t);
void end_run(threads *t);
// Copies a statement that holds no cut, for the open run's thread.
void copy_for_thread(pass *p, ir_value v);
// The same, fetching its operands and keeping its results.
void add_to_run(threads *t, ir_value statement);
// Brings a value from an earlier run into this one. Between runs, only uniform ones can come.
ir_value fetch_value(threads *t, ir_value v);
// Saves a value that was just computed, if a later run needs it.
void keep_value(threads *t, ir_value v);

#endif
