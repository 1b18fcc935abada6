/* Greedy: each pick has the largest product of its doubt and its distance from the earlier
 * picks. The distance is between fingerprints, which are smeared histograms of bond lengths: those
 * of the whole frame, and those of its most uncertain atom. */
#include "predict/select.h"

#include "support/vector.h"

/* Pairs of elements share the histograms by a hash, so that any number of elements fits. */
enum { N_BINS = 24, N_KINDS = 4, HALF = N_BINS * N_KINDS, FINGERPRINT = 2 * HALF };

/* The first picks are compared with every candidate. By then picks lie close together, so later
 * ones are compared only within their cell, which keeps the time linear. */
enum { FAR_REACHING = 500, CELL_SIZE = 1000 };

typedef struct {
    size_t index;
    double doubt, distance; /* to the nearest pick */
    double coordinate;      /* that it is being sorted by */
    float fingerprint[FINGERPRINT];
} candidate;

typedef struct {
    committee *committee;
    double max_deviation;
    LIST(candidate) candidates;
    size_t room, n_unphysical;
} selection;

static void add_bonds(const graph *g, const frame *f, int32_t i, double weight, double *histogram)
{
    const mlip_system *s = graph_system(g);
    for (int64_t pair = s->first_pair[i]; pair < s->first_pair[i + 1]; pair++) {
        double vector[3];
        pair_vector(g, i, pair, vector);
        const int pair_of[] = {f->atoms.at[i].atomic_number,
                               f->atoms.at[s->sender[pair]].atomic_number};
        const uint64_t hash = hash_bytes(0, pair_of, sizeof pair_of);
        const double reach = fmin(mlip_length(vector) / g->cutoff, 0.999),
                     place = reach * (N_BINS - 1);
        for (int kind = 0; kind < N_KINDS; kind++) {
            double *bin = histogram + kind * N_BINS + (int)place;
            const double size =
                weight * (1 - reach) * ((double)(hash >> 16 * kind & 0xffff) / 0x8000 - 1);
            bin[0] += size * (1 - (place - floor(place)));
            bin[1] += size * (place - floor(place));
        }
    }
}

/* A committee's deviation, or else the one model's grade; NULL with neither. */
static const double *doubt_of_atoms(const prediction *p)
{
    return p->force_deviation ? p->force_deviation : p->grade;
}

/* Each frame's numbers: its largest doubt, and its fingerprint. Grades grow without bound, but a
 * frame that is ten times as far outside does not teach ten times as much. */
static mlip_status study_frames(void *context, frame *frames, size_t count, text_buffer *numbers,
                                mlip_error *err)
{
    committee *c = ((selection *)context)->committee;
    graph *g = &c->members.at[0].graph;
    const bool doubts = c->count > 1 || c->members.at[0].has_grade;
    scoped_text packed = {0};
    mlip_status status = doubts ? pack_predictions(c, frames, count, &packed, err) : MLIP_OK;
    const double *next = (const void *)packed.chars.at;
    for (const frame *f = frames; f < frames + count && status == MLIP_OK; f++) {
        const prediction p = doubts ? unpack_prediction(c, f, &next) : (prediction){0};
        const double *doubt = doubt_of_atoms(&p);
        double found[1 + FINGERPRINT] = {p.force_deviation ? p.largest_deviation
                                         : p.grade         ? log1p(pow(p.largest_grade, 2))
                                                           : 1};
        status = graph_of_frames(g, f, 1, err);
        int32_t worst = 0;
        for (int32_t i = 0; i < f->n_atoms && status == MLIP_OK; i++) {
            add_bonds(g, f, i, 1.0 / f->n_atoms, found + 1);
            worst = doubt && doubt[i] > doubt[worst] ? i : worst;
        }
        if (doubt && status == MLIP_OK)
            add_bonds(g, f, worst, 1, found + 1 + HALF);
        add_numbers(numbers, found, COUNT_OF(found));
    }
    return status;
}

/* Ties, as with one model that has no grade, fall at random. */
static int by_falling_doubt(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->doubt != b->doubt)
        return ascending_doubles(&b->doubt, &a->doubt);
    return ORDER(hash_bytes(0, &a->index, sizeof a->index),
                 hash_bytes(0, &b->index, sizeof b->index));
}

static void keep_most_uncertain(selection *s)
{
    if (s->candidates.count > 0)
        qsort(s->candidates.at, s->candidates.count, sizeof(candidate), by_falling_doubt);
    s->candidates.count = s->candidates.count < s->room ? s->candidates.count : s->room;
}

static mlip_status add_candidate(void *context, size_t index, frame *f, const double **numbers,
                                 mlip_error *err)
{
    (void)f, (void)err;
    selection *s = context;
    candidate c = {.index = index, .doubt = *(*numbers)++, .distance = INFINITY};
    for (int k = 0; k < FINGERPRINT; k++)
        c.fingerprint[k] = (float)*(*numbers)++;
    if (s->committee->count > 1 && c.doubt > s->max_deviation) {
        s->n_unphysical++;
        return MLIP_OK;
    }
    push(&s->candidates, c);
    if (s->candidates.count == 2 * s->room)
        keep_most_uncertain(s);
    return MLIP_OK;
}

/* A leaf of a vantage-point tree of the fingerprints. Its picks gather at its front. */
typedef struct {
    candidate *first, *unpicked, *end, *best;
} cell;

typedef LIST(cell) cell_list;

static int by_coordinate(const void *left, const void *right)
{
    return ascending_doubles(&((const candidate *)left)->coordinate,
                             &((const candidate *)right)->coordinate);
}

static double distance_between(const candidate *a, const candidate *b)
{
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int k = 0; k < FINGERPRINT; k++)
        squares +=
            (a->fingerprint[k] - b->fingerprint[k]) * (a->fingerprint[k] - b->fingerprint[k]);
    return sqrtf(squares);
}

/* Gives each its distance from `origin` as its coordinate, and returns the farthest. */
static const candidate *measure_from(const candidate *origin, candidate *first,
                                     const candidate *end)
{
    const candidate *farthest = first;
    for (candidate *c = first; c < end; c++) {
        c->coordinate = distance_between(c, origin);
        farthest = c->coordinate > farthest->coordinate ? c : farthest;
    }
    return farthest;
}

static void divide(candidate *first, candidate *end, cell_list *list)
{
    if (end - first <= CELL_SIZE) {
        push(list, (cell){first, first, end, NULL});
        return;
    }
    measure_from(measure_from(first, first, end), first, end);
    qsort(first, (size_t)(end - first), sizeof *first, by_coordinate);
    divide(first, first + (end - first) / 2, list);
    divide(first + (end - first) / 2, end, list);
}

/* The floor lets distance decide where the models agree exactly. */
static bool is_better(const candidate *c, const candidate *best)
{
    return c &&
           (!best || (c->doubt + 1e-12) * c->distance > (best->doubt + 1e-12) * best->distance);
}

static void compare_with_pick(cell *near, const candidate *picked)
{
    near->best = NULL;
    for (candidate *c = near->unpicked; c < near->end; c++) {
        c->distance = fmin(c->distance, distance_between(c, picked));
        near->best = is_better(c, near->best) ? c : near->best;
    }
}

/* Takes the best of all cells, and brings the distances up to date. */
static void pick_next(const cell_list *list, bool reaches_all)
{
    cell *cells = list->at, *own = cells;
    for (cell *c = cells; c < cells + list->count; c++)
        own = is_better(c->best, own->best) ? c : own;
    if (!own->best) /* all are picked */
        return;
    const candidate picked = *own->best;
    *own->best = *own->unpicked;
    *own->unpicked++ = picked;
    for (cell *c = cells; c < cells + list->count; c++)
        if (reaches_all || c == own)
            compare_with_pick(c, &picked);
}

/* The first candidate is the first pick. Moves the picks to the front. */
static void pick(candidate *all, size_t n_candidates, size_t count)
{
    if (count < 2)
        return;
    cell_list list = {0};
    divide(all + 1, all + n_candidates, &list);
    for (size_t k = 0; k < list.count; k++)
        compare_with_pick(&list.at[k], all);
    for (size_t done = 1; done < count; done++)
        pick_next(&list, done < FAR_REACHING);
    candidate *next = all + 1;
    for (const cell *c = list.at; c < list.at + list.count; c++)
        for (const candidate *picked = c->first; picked < c->unpicked; picked++)
            *next++ = *picked;
    free(list.at);
}

static int by_index(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    return ORDER(a->index, b->index);
}

mlip_status select_frames(committee *c, dataset *set, size_t count, double max_deviation,
                          mlip_error *err)
{
    selection s = {.committee = c, .max_deviation = max_deviation, .room = 20000 + 4 * count};
    const mlip_status status =
        work_in_rounds(set, (round_work){study_frames, add_candidate, &s, "evaluating"}, err);
    keep_most_uncertain(&s);
    if (s.n_unphysical > 0)
        say("%zu frames deviate by more than %g eV/A, and are left out", s.n_unphysical,
            max_deviation);
    if (status == MLIP_OK && s.candidates.count < count)
        say("warning: there are only %zu frames to pick from", s.candidates.count);
    count = count < s.candidates.count ? count : s.candidates.count;
    set->list.count = count;
    pick(s.candidates.at, s.candidates.count, count);
    if (count > 0)
        qsort(s.candidates.at, count, sizeof(candidate), by_index);
    for (size_t k = 0; k < count; k++)
        set->list.at[k] = set->list.at[s.candidates.at[k].index];
    free(s.candidates.at);
    return status;
}
