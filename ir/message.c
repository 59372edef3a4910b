// The formats of print and fail: printf's, less whatever could read or write memory.
#include "ir/ir.h"

#include <string.h>

enum { MAX_FLAGS = 5, MAX_DIGITS = 3 };

typedef struct conversion {
    int prefix; // the length of "%-8.3" and the like
    char letter;
    const char *rest;
} conversion;

static const char *skip(const char *text, const char *set, size_t most) {
    size_t length = strspn(text, set);
    return text + (length < most ? length : most);
}

static conversion read_conversion(const char *percent) {
    const char *end = skip(skip(percent + 1, "-+ #0", MAX_FLAGS), "0123456789", MAX_DIGITS);
    if (*end == '.')
        end = skip(end + 1, "0123456789", MAX_DIGITS);
    const char *letter = skip(end, "hlzjt", 2); // each value's own type says how long it is
    return (conversion){(int)(end - percent), *letter, letter + (*letter != '\0')};
}

static bool is_among(char letter, const char *set) {
    return letter && strchr(set, letter);
}

const char *ir_check_format(const char *format, const wf_type *types, int count) {
    int used = 0;
    while ((format = strchr(format, '%'))) {
        conversion next = read_conversion(format);
        format = next.rest;
        if (next.letter == '%')
            continue;
        if (!is_among(next.letter, "diuoxXcfFeEgGaA"))
            return "the format has an unknown conversion; use %d, %u, %x, %o, %c, %f, %e, %g or %a";
        if (used == count)
            return "the format needs more values";
        wf_type type = types[used++];
        if (wf_type_lanes(type) > 1)
            return "a vector must be taken apart first";
        if (wf_type_is_float(type) != is_among(next.letter, "fFeEgGaA"))
            return "a conversion does not suit its value's type";
    }
    return used < count ? "the format has too few conversions" : NULL;
}

static void write_value(FILE *out, const char *percent, conversion how, wf_type type,
                        uint64_t bits) {
    bool decimal = is_among(how.letter, "di"),
         is_long = !wf_type_is_float(type) && how.letter != 'c';
    char format[32];
    snprintf(format, sizeof format, "%.*s%s%c", how.prefix, percent, is_long ? "ll" : "",
             decimal && type == WF_U64 ? 'u' : how.letter);
    if (wf_type_is_float(type))
        fprintf(out, format, ir_to_double(type, bits));
    else if (is_long)
        fprintf(out, format, decimal ? (long long)ir_to_int(type, bits) : (long long)bits);
    else
        fprintf(out, format, (int)bits);
}

void ir_write_message(FILE *out, const char *format, const wf_type *types, const uint64_t *values,
                      int count) {
    int used = 0;
    for (const char *percent; (percent = strchr(format, '%'));) {
        fwrite(format, 1, (size_t)(percent - format), out);
        conversion next = read_conversion(percent);
        format = next.rest;
        if (next.letter == '%') {
            fputc('%', out);
        } else if (used < count) {
            write_value(out, percent, next, types[used], values[used]);
            used++;
        }
    }
    fputs(format, out);
}

void ir_write_place(FILE *out, ir_place place) {
    if (place.file && place.column)
        fprintf(out, "%s:%d:%d: ", place.file, place.line, place.column);
    else if (place.file)
        fprintf(out, "%s:%d: ", place.file, place.line);
}
