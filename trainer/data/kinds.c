#include "data/kinds.h"

#include "formats/extxyz.h"

/* Where there are more, they are names of frames and not kinds, and would only fill the memory. */
enum { MAX_TYPES = 10000 };

static const char *name_of_kind(const char *keys, const char *path, text_buffer *value)
{
    const char *type = find_key_in(keys, "config_type", value);
    return type ? type : path;
}

/* A name -> its frames, in the order in which they first occur. */
static json_t *count_types(const dataset *set)
{
    json_t *counts = json_object();
    scoped_text value = {0};
    for_each_metadata (s, set, 1) {
        const char *type = name_of_kind(s.metadata->keys, s.metadata->path, &value);
        json_t *count = json_object_get(counts, type);
        if (count)
            json_integer_set(count, json_integer_value(count) + 1);
        else if (json_object_size(counts) < MAX_TYPES)
            json_object_set_new_nocheck(counts, type, json_integer(1));
    }
    return counts;
}

frame_kinds find_kinds(const dataset *set)
{
    json_auto_t *counts = count_types(set);
    frame_kinds kinds = {.number_of = json_object(),
                         .count = 1,
                         .n_frames = allocate(1 + json_object_size(counts), sizeof(size_t))};
    kinds.n_frames[0] = dataset_size(set);
    const char *type;
    json_t *count;
    json_object_foreach (counts, type, count) {
        if (json_integer_value(count) < FEWEST_IN_KIND)
            continue;
        json_object_set_new_nocheck(kinds.number_of, type, json_integer((json_int_t)kinds.count));
        kinds.n_frames[kinds.count++] = (size_t)json_integer_value(count);
        kinds.n_frames[0] -= (size_t)json_integer_value(count);
    }
    const size_t n_filled = kinds.count - (kinds.n_frames[0] == 0);
    kinds.mean_frames = (double)dataset_size(set) / (double)(n_filled ? n_filled : 1);
    return kinds;
}

void frame_kinds_free(frame_kinds *kinds)
{
    json_decref(kinds->number_of);
    free(kinds->n_frames);
    *kinds = (frame_kinds){0};
}

size_t kind_of(const frame_kinds *kinds, const char *keys, const char *path)
{
    scoped_text value = {0};
    return (size_t)json_integer_value(
        json_object_get(kinds->number_of, name_of_kind(keys, path, &value)));
}
