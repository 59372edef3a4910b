// weft layout: one operation of the layout algebra.
#include "cli/commands.h"
#include "cli/grid.h"
#include "io/fail.h"
#include "io/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t integer(const char *word) {
    int64_t value;
    if (parse_integers(word, ',', &value, 1) < 0)
        refuse("expected an integer, not '%s'", word);
    return value;
}

// Reads up to `limit` ints and returns how many, or -1.
static int small_integers(const char *word, char separator, int *numbers, int limit) {
    int64_t wide[WF_MAX_DEPTH];
    int count = parse_integers(word, separator, wide, limit);
    for (int at = 0; at < count; at++)
        if (__builtin_add_overflow(wide[at], 0, &numbers[at]))
            return -1;
    return count;
}

static int mode_number(const char *word) {
    int mode = 0;
    if (small_integers(word, '.', &mode, 1) < 0)
        refuse("expected a mode, not '%s'", word);
    return mode;
}

// As in CuTe, a shape without strides cuts mode by mode.
static wf_layout tiler(const char *word) {
    return word && strpbrk(word, ":<+") ? wf_layout_parse(word)
                                        : wf_layout_tiler_of(wf_tuple_parse(word));
}

// The operations whose words need more than one parser. An absent word is NULL.

static wf_layout get(wf_layout layout, char **words) {
    int path[WF_MAX_DEPTH],
        length = words[0] ? small_integers(words[0], '.', path, WF_MAX_DEPTH) : 0;
    if (length < 0)
        refuse("expected a mode, or modes joined by dots, not '%s'", words[0]);
    return words[0] ? wf_layout_get(layout, length, path) : layout;
}

static wf_layout coalesce(wf_layout layout, char **words) {
    return words[0] ? wf_layout_coalesce_modes(layout, wf_tuple_parse(words[0]))
                    : wf_layout_coalesce(layout);
}

static wf_layout complement(wf_layout layout, char **words) {
    return wf_layout_complement(layout, words[0] ? integer(words[0]) : wf_layout_cosize(layout));
}

static wf_layout unmerge(wf_layout layout, char **words) {
    return wf_layout_unmerge(layout, mode_number(words[0]), wf_tuple_parse(words[1]));
}

static wf_layout narrow(wf_layout layout, char **words) {
    int64_t range[2];
    if (parse_integers(words[1], ':', range, 2) != 2)
        refuse("expected START:END, not '%s'", words[1]);
    return wf_layout_narrow(layout, mode_number(words[0]), range[0], range[1]);
}

static wf_layout tile(wf_layout layout, char **words) {
    return wf_layout_tile(layout, wf_tuple_parse(words[0]), wf_tuple_parse(words[1]));
}

// An offset is the base of the layout 1:0.
static wf_layout point(wf_layout layout, char **words) {
    wf_layout result = wf_layout_parse("1:0");
    require(wf_layout_offset_at(layout, wf_tuple_parse(words[0]), &result.base));
    return result;
}

static int64_t rank(wf_layout layout) {
    return wf_layout_rank(layout);
}

static int64_t depth(wf_layout layout) {
    return wf_layout_depth(layout);
}

static wf_tuple shape(wf_layout layout, char **words) {
    return wf_layout_shape(get(layout, words));
}

static wf_tuple coordinate(wf_layout layout, char **words) {
    return wf_layout_coordinate(layout, integer(words[0]));
}

typedef struct operation {
    const char *name;
    const char *words; // after the layout, each behind a space; [optional]
    // One of these makes a layout...
    wf_layout (*alone)(wf_layout);
    wf_layout (*with_tiler)(wf_layout, wf_layout);
    wf_layout (*with_tuple)(wf_layout, wf_tuple);
    wf_layout (*with_thread)(wf_layout, wf_layout, int64_t);
    wf_layout (*with_words)(wf_layout, char **);
    // ...and one of these may say something about it instead.
    int64_t (*number)(wf_layout);
    wf_tuple (*tuple)(wf_layout, char **);
} operation;

static const operation operations[] = {
    {"show", "", .alone = wf_layout_check},
    {"offset", " COORDINATE", .with_words = point, .number = wf_layout_lowest},
    {"coordinate", " INDEX", .alone = wf_layout_check, .tuple = coordinate},
    {"get", " PATH", .with_words = get},
    {"shape", " [PATH]", .alone = wf_layout_check, .tuple = shape},
    {"size", " [PATH]", .with_words = get, .number = wf_layout_size},
    {"cosize", " [PATH]", .with_words = get, .number = wf_layout_cosize},
    {"rank", " [PATH]", .with_words = get, .number = rank},
    {"depth", " [PATH]", .with_words = get, .number = depth},
    {"flatten", "", .alone = wf_layout_flatten},
    {"coalesce", " [PROFILE]", .with_words = coalesce},
    {"compose", " LAYOUT", .with_tiler = wf_layout_compose},
    {"complement", " [SIZE]", .with_words = complement},
    {"logical_divide", " TILE", .with_tiler = wf_layout_logical_divide},
    {"zipped_divide", " TILE", .with_tiler = wf_layout_zipped_divide},
    {"logical_product", " COPIES", .with_tiler = wf_layout_logical_product},
    {"zipped_product", " COPIES", .with_tiler = wf_layout_zipped_product},
    {"right_inverse", "", .alone = wf_layout_right_inverse},
    {"left_inverse", "", .alone = wf_layout_left_inverse},
    {"slice", " COORDINATE", .with_tuple = wf_layout_slice},
    {"narrow", " MODE START:END", .with_words = narrow},
    {"pad", " MULTIPLES", .with_tuple = wf_layout_pad},
    {"unmerge", " MODE FACTORS", .with_words = unmerge},
    {"tile", " SHAPE COORDINATE", .with_words = tile},
    {"partition_interleaved", " THREADS THREAD", .with_thread = wf_layout_partition_interleaved},
    {"partition_blocked", " THREADS THREAD", .with_thread = wf_layout_partition_blocked},
};

const char *layout_operation_name(int position) {
    return position < COUNT_OF(operations) ? operations[position].name : NULL;
}

static const operation *named_operation(const char *name, int word_count) {
    const operation *o = operations;
    while (strcmp(o->name, name) != 0)
        if (++o == operations + COUNT_OF(operations))
            refuse("unknown layout operation '%s'; try 'weft --help'", name);
    int most = 0;
    for (const char *at = o->words; *at; at++)
        most += *at == ' ';
    if (word_count > most || word_count < most - (strchr(o->words, '[') != NULL))
        refuse("usage: weft layout %s LAYOUT%s", name, o->words);
    return o;
}

static wf_layout evaluate(const operation *o, wf_layout layout, char **words) {
    if (o->with_tiler)
        return o->with_tiler(layout, tiler(words[0]));
    if (o->with_tuple)
        return o->with_tuple(layout, wf_tuple_parse(words[0]));
    if (o->with_thread)
        return o->with_thread(layout, wf_layout_parse(words[0]), integer(words[1]));
    return o->with_words ? o->with_words(layout, words) : o->alone(layout);
}

static wf_layout_swizzle parse_swizzle(const char *word) {
    int fields[3] = {0};
    if (word && small_integers(word, ',', fields, 3) != 3)
        refuse("--swizzle %s: expected BITS,BASE,SHIFT", word);
    return (wf_layout_swizzle){fields[0], fields[1], fields[2]};
}

static void present(const request *r, wf_layout layout, wf_layout_swizzle swizzle, bool shows) {
    wf_layout_text text = wf_layout_print(layout);
    char title[sizeof text + 64];
    snprintf(title, sizeof title, swizzle.bits ? "%s, swizzle %d,%d,%d" : "%s", text.text,
             swizzle.bits, swizzle.base, swizzle.shift);
    grid g = shows || r->svg ? grid_of(layout, swizzle) : (grid){0};
    if (r->svg)
        draw_grid(&g, title, r->svg);
    puts(text.text);
    if (shows)
        print_grid(&g);
    free(g.offsets);
}

int layout_command(const request *r) {
    const operation *o = named_operation(r->words[0], r->word_count - 2);
    bool shows = o == operations;
    if (r->svg && (o->number || o->tuple))
        refuse("weft layout %s gives no layout to draw", o->name);
    if (r->swizzle && !shows && !r->svg && o->with_words != point)
        refuse("--swizzle applies to show, offset and --svg");
    wf_layout_swizzle swizzle = parse_swizzle(r->swizzle);
    char *words[2] = {0};
    memcpy(words, r->words + 2, (size_t)(r->word_count - 2) * sizeof *words);

    wf_layout layout = wf_layout_parse(r->words[1]);
    require(layout.status);
    layout = evaluate(o, layout, words);
    require(layout.status);
    if (o->number) {
        int64_t number = o->number(layout);
        require(wf_layout_swizzle_apply(swizzle, &number));
        printf("%jd\n", number);
    } else if (o->tuple) {
        wf_tuple tuple = o->tuple(layout, words);
        require(tuple.status);
        puts(wf_tuple_print(tuple).text);
    } else {
        present(r, layout, swizzle, shows);
    }
    return EXIT_SUCCESS;
}
