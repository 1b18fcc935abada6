#include "data/split.h"

#include "data/choose.h"
#include "data/kinds.h"
#include "formats/extxyz.h"
#include "support/random.h"

#include <math.h>

/* ---- By groups, over the whole set ---- */

/* Frames that belong together fall into one random bucket, and the first buckets are set aside. */
enum { N_BUCKETS = 1 << 20 };

typedef struct {
    uint64_t seed;
    const char *key; /* or NULL, to go by blocks */
    size_t block_frames;
    text_buffer value;
    uint32_t *count;                              /* [N_BUCKETS]; later 0 unless it is set aside */
    size_t last_with[MLIP_MAX_ATOMIC_NUMBER + 1]; /* 1 + the last bucket that has the element */
} splitter;

/* N_BUCKETS if the frame lacks the key. */
static size_t bucket_of(splitter *s, size_t index, const metadata *m)
{
    const size_t block = index / s->block_frames;
    if (!s->key)
        return hash_bytes(s->seed, &block, sizeof block) % N_BUCKETS;
    const char *value = find_key_in(m->keys, s->key, &s->value);
    return value ? hash_bytes(s->seed, value, strlen(value)) % N_BUCKETS : N_BUCKETS;
}

static mlip_status count_frames(splitter *s, const dataset *set, mlip_error *err)
{
    for_each_metadata (each, set, 1) {
        const metadata *m = each.metadata;
        const size_t bucket = bucket_of(s, each.index, m);
        if (bucket == N_BUCKETS)
            return fail_at(err, m->path, m->line,
                           "data.split_by is '%.80s', but this frame has no such key", s->key);
        s->count[bucket]++;
        for (int k = 0; k < m->n_elements; k++)
            if (s->last_with[m->element[k].atomic_number] <= bucket)
                s->last_with[m->element[k].atomic_number] = bucket + 1;
    }
    return MLIP_OK;
}

static bool is_set_aside(void *context, size_t index, const metadata *m)
{
    splitter *s = context;
    return s->count[bucket_of(s, index, m)] > 0;
}

static mlip_status split_by_groups(dataset *train, dataset *valid, const split_options *options,
                                   double wanted, uint64_t seed, mlip_error *err)
{
    const char *way = options->by;
    const bool by_block = same_name(way, "block"), by_key = !by_block && !same_name(way, "random");
    const double block_frames = (double)options->block_frames;
    splitter s = {
        .seed = mlip_random_bits(&seed),
        .key = by_key ? way : NULL,
        .block_frames =
            !by_block ? 1 : (size_t)(block_frames > 0 ? block_frames : fmax(ceil(wanted / 4), 1)),
        .count = allocate(N_BUCKETS, sizeof *s.count)};
    const mlip_status status = count_frames(&s, train, err);
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
        if (s.last_with[z])
            s.count[s.last_with[z] - 1] = 0;
    for (size_t bucket = 0, taken = 0; bucket < N_BUCKETS; bucket++)
        if ((double)taken < wanted)
            taken += s.count[bucket];
        else if (s.count[bucket])
            s.count[bucket] = 0;
    if (status == MLIP_OK) {
        dataset_move(train, is_set_aside, &s, valid);
        say("valid: %zu of the training frames, set aside %s %s", dataset_size(valid),
            by_block || by_key ? "by" : "at", way);
    }
    free(s.count);
    text_free(&s.value);
    return status;
}

/* ---- Within each kind ---- */

enum { COMPARED_PAIRS = 32 };

typedef struct {
    size_t n_seen, previous; /* in the present scan: its frames so far, and the last one's index */
    size_t n_compared, n_alike;                 /* pairs of successive frames */
    size_t block_frames, n_blocks, n_set_aside; /* the last counts blocks */
    size_t closest; /* the frame with the shortest distance, which bounds what the model knows */
    double shortest;
} kind_split;

typedef struct {
    frame_kinds kinds;
    kind_split *of; /* [kinds] */
    uint64_t seed;
    double n_left[MLIP_MAX_ATOMIC_NUMBER + 1]; /* training frames with each element */
} kind_splitter;

/* The same atoms, which have moved less than they do between independent thermal snapshots. */
static bool are_nearly_alike(const frame *a, const frame *b)
{
    const double near = 0.1; /* angstrom, as the root mean square */
    if (a->n_atoms != b->n_atoms)
        return false;
    double reciprocal[3][3] = {0}, squares = 0;
    for (int k = 0; k < 9; k++)
        if (b->periodic[k / 3] && fabs(a->cell[k / 3][k % 3] - b->cell[k / 3][k % 3]) > 2 * near)
            return false;
    if (frame_volume(b) > 0)
        reciprocal_cell(b, reciprocal);
    for (const atom *x = a->atoms.at, *y = b->atoms.at; x < a->atoms.at + a->n_atoms; x++, y++) {
        if (x->atomic_number != y->atomic_number)
            return false;
        double moved[3], cells[3] = {0}, wrapped[3];
        for (int k = 0; k < 3; k++)
            moved[k] = y->position[k] - x->position[k];
        for (int k = 0; k < 3; k++)
            if (b->periodic[k])
                cells[k] = round(reciprocal[k][0] * moved[0] + reciprocal[k][1] * moved[1] +
                                 reciprocal[k][2] * moved[2]);
        from_fractions(b, cells, wrapped);
        for (int k = 0; k < 3; k++)
            squares += pow(moved[k] - wrapped[k], 2);
    }
    return squares < near * near * a->n_atoms;
}

/* Compares a few evenly spread frames of each kind with the ones before them. */
static void survey(kind_splitter *s, const dataset *set)
{
    scoped_reader reader = {.set = set};
    scoped_frame before = {0}, after = {0};
    for_each_metadata (each, set, 1) {
        const metadata *m = each.metadata;
        const size_t kind = kind_of(&s->kinds, m->keys, m->path);
        kind_split *own = &s->of[kind];
        if (own->n_seen++ % (s->kinds.n_frames[kind] / COMPARED_PAIRS + 2) == 1) {
            read_frame_at(&reader, own->previous, &before);
            read_frame_at(&reader, each.index, &after);
            own->n_compared++;
            own->n_alike += are_nearly_alike(&before, &after);
        }
        own->previous = each.index;
        if (own->n_seen == 1 || m->shortest < own->shortest) {
            own->closest = each.index;
            own->shortest = m->shortest;
        }
        for (int k = 0; k < m->n_elements; k++)
            s->n_left[m->element[k].atomic_number]++;
    }
}

/* Returns whether it goes by blocks. */
static bool plan_kind(kind_split *own, double n_frames, double wanted, double block_frames)
{
    const bool by_block = 2 * own->n_alike > own->n_compared && wanted > 1;
    const double usual = ceil(wanted / (wanted < 40 ? 2 : 4)); /* few, so that they are long */
    const double length = !by_block ? 1 : block_frames > 0 ? block_frames : usual;
    *own = (kind_split){.block_frames = (size_t)length,
                        .closest = own->closest,
                        .n_blocks = (size_t)ceil(fmax(n_frames - 1, 0) / length),
                        .n_set_aside = (size_t)ceil(wanted / length)};
    return by_block;
}

static bool is_set_aside_in_kind(void *context, size_t index, const metadata *m)
{
    kind_splitter *s = context;
    const size_t kind = kind_of(&s->kinds, m->keys, m->path);
    kind_split *own = &s->of[kind];
    if (index == own->closest)
        return false;
    const size_t block = own->n_seen++ / own->block_frames;
    bool is_taken =
        shuffled(block, own->n_blocks, hash_bytes(s->seed, &kind, sizeof kind)) < own->n_set_aside;
    for (int k = 0; k < m->n_elements; k++)
        is_taken &= s->n_left[m->element[k].atomic_number] > 1;
    for (int k = 0; k < m->n_elements; k++)
        s->n_left[m->element[k].atomic_number] -= is_taken;
    return is_taken;
}

/* Each kind gives its share, and if it can at least one frame: the rare kinds have the largest
 * errors. */
static void split_by_kinds(dataset *train, dataset *valid, const split_options *options,
                           double wanted, uint64_t seed)
{
    kind_splitter s = {.kinds = find_kinds(train), .seed = mlip_random_bits(&seed)};
    const size_t n_kinds = s.kinds.count;
    s.of = allocate(n_kinds, sizeof *s.of);
    survey(&s, train);
    size_t n_by_block = 0, n_giving = 0;
    double due = 0; /* so that the shares of many small kinds do not all round to nothing */
    for (size_t kind = 0; kind < n_kinds; kind++) {
        const double n_frames = (double)s.kinds.n_frames[kind], before = round(due);
        due += wanted * n_frames / (double)dataset_size(train);
        const bool must_give = n_frames >= FEWEST_IN_KIND && (double)n_kinds <= 2 * wanted;
        const double own = fmax(round(due) - before, must_give);
        n_by_block += plan_kind(&s.of[kind], n_frames, own, (double)options->block_frames);
        n_giving += own > 0;
    }
    dataset_move(train, is_set_aside_in_kind, &s, valid);
    scoped_text how = {0};
    if (n_giving > 1)
        text_append(&how, " within each of %zu kinds", n_giving);
    if (n_giving > 1 && n_by_block > 0)
        text_append(&how, ", and by block in the %zu whose successive frames are nearly alike",
                    n_by_block);
    else if (n_giving <= 1)
        text_append(&how, n_by_block ? " by block, since successive ones are nearly alike"
                                     : " at random");
    say("valid: %zu of the training frames, set aside%s", dataset_size(valid), text_of(&how));
    free(s.of);
    frame_kinds_free(&s.kinds);
}

mlip_status set_aside(dataset *train, dataset *valid, const split_options *options, uint64_t seed,
                      mlip_error *err)
{
    const double wanted =
        fmin(ceil(options->fraction * (double)dataset_size(train)), (double)options->max_frames);
    if (same_name(options->by, "auto"))
        split_by_kinds(train, valid, options, wanted, seed);
    else
        MLIP_TRY(split_by_groups(train, valid, options, wanted, seed, err));
    if (wanted > 0 && dataset_size(valid) == 0)
        say("warning: nothing can be spared for validation, so the last model counts as the best");
    return MLIP_OK;
}
