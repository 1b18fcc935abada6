#include "data/choose.h"

#include "formats/extxyz.h"
#include "support/random.h"

#include <fnmatch.h>

typedef struct {
    char key[128], relation[3];
    const char *wanted;
    double number; /* NaN unless it is one */
    size_t n_with_key;
    text_buffer value;
} filter;

static mlip_status parse_filter(const char *text, filter *f, mlip_error *err)
{
    const int key_length = (int)strcspn(text, "=!<>"),
              length = (int)strspn(text + key_length, "=!<>");
    *f = (filter){.wanted = text + key_length + length};
    snprintf(f->key, sizeof f->key, "%.*s", key_length, text);
    snprintf(f->relation, sizeof f->relation, "%.*s", length, text + key_length);
    if (!parse_number(f->wanted, &f->number))
        f->number = NAN;
    if (key_length == 0 || length > 2 ||
        !is_one_of(f->relation, "=", "==", "!=", "<", "<=", ">", ">=") ||
        (strpbrk(f->relation, "<>") && isnan(f->number)))
        return fail(err,
                    "data.filter: '%.200s' is not KEY=TEXT or KEY!=TEXT, nor a comparison such as "
                    "KEY<=NUMBER",
                    text);
    return MLIP_OK;
}

/* Patterns such as Mo*, with | between them. */
static bool matches(const char *patterns, const char *text)
{
    for (;; patterns += strcspn(patterns, "|") + 1) {
        if (fnmatch(path_from("%.*s", (int)strcspn(patterns, "|"), patterns).text, text, 0) == 0)
            return true;
        if (!strchr(patterns, '|'))
            return false;
    }
}

static bool fails_filter(void *context, size_t index, const metadata *m)
{
    (void)index;
    filter *f = context;
    if (!find_key_in(m->keys, f->key, &f->value) && same_name(f->key, "atoms"))
        text_append(&f->value, "%d", m->n_atoms);
    const bool has_key = f->value.length > 0, is_negated = *f->relation == '!';
    f->n_with_key += has_key;
    double number;
    if (!parse_number(text_of(&f->value), &number))
        number = NAN;
    if (strpbrk(f->relation, "<>"))
        return !((*f->relation == '<' ? number < f->number : number > f->number) ||
                 (f->relation[1] && number == f->number));
    return (has_key && (number == f->number || matches(f->wanted, text_of(&f->value)))) ==
           is_negated;
}

typedef struct {
    long long first, end, stride;
} slice;

static bool is_outside(void *context, size_t index, const metadata *m)
{
    (void)m;
    const slice *s = context;
    const long long i = (long long)index;
    return i < s->first || i >= s->end || (i - s->first) % s->stride != 0;
}

/* As in Python: from 0, without the end, and from the back if negative. */
static mlip_status parse_range(const char *text, long long count, slice *s, mlip_error *err)
{
    const char *colon = strchr(text, ':');
    const file_path first = path_from("%.*s", (int)strcspn(text, ":"), text);
    s->end = count;
    if (!colon || (*first.text && !parse_integer(first.text, &s->first)) ||
        (colon[1] && !parse_integer(colon + 1, &s->end)))
        return fail(err, "data.range: '%.200s' is not FIRST:END, such as 100:2000 or -500:", text);
    s->first = s->first >= 0 ? s->first : s->first < -count ? 0 : s->first + count;
    s->end += s->end < 0 ? count : 0;
    return MLIP_OK;
}

mlip_status choose_frames(dataset *set, const frame_choice *choice, mlip_error *err)
{
    const size_t before = dataset_size(set);
    const json_t *filters = choice->filters;
    for (size_t i = 0; i < json_array_size(filters) && dataset_size(set) > 0; i++) {
        filter f;
        MLIP_TRY(parse_filter(string_at(filters, i), &f, err));
        dataset_move(set, fails_filter, &f, NULL);
        text_free(&f.value);
        if (f.n_with_key == 0)
            return fail(err, "data.filter: no frame has the key '%s'", f.key);
    }
    slice s = {.stride = choice->stride};
    MLIP_TRY(parse_range(choice->range, (long long)dataset_size(set), &s, err));
    if (s.first > 0 || s.end < (long long)dataset_size(set) || s.stride > 1)
        dataset_move(set, is_outside, &s, NULL);
    if (dataset_size(set) == 0)
        return fail(err, "data.filter and data.range leave none of the %zu frames", before);
    if (dataset_size(set) < before)
        say("choosing %zu of %zu frames", dataset_size(set), before);
    return MLIP_OK;
}

/* A Feistel network permutes the numbers of an even count of bits. Going round again whenever it
 * leaves the range gives a permutation of the range. */
size_t shuffled(size_t index, size_t count, uint64_t seed)
{
    int half = 3; /* with fewer bits, some orders would be far likelier than others */
    while ((uint64_t)1 << 2 * half < count)
        half++;
    const uint64_t mask = ((uint64_t)1 << half) - 1, key = mlip_random_bits(&seed);
    do {
        for (uint64_t round = 0; round < 6; round++) {
            uint64_t state = key ^ (round << 56) ^ (index & mask);
            index = (index & mask) << half | ((index >> half ^ mlip_random_bits(&state)) & mask);
        }
    } while (index >= count);
    return index;
}
