/* With v the volume per atom, and e and s the labels less the model's energy per atom and mean
 * normal stress, labels that agree have de / d(ln v) = s v. The offset is what they miss that by.
 */
#include "fit/pressure.h"

#include "data/choose.h"
#include "data/robust.h"
#include "formats/extxyz.h"

#include <math.h>

enum { MAX_CANDIDATES = 2000, MAX_POINTS = 200, FEWEST_DEGREES = 8 };
static const double max_atoms = 8000, max_candidate_atoms = 200000;
/* Of ln v within a group. Less is noise; more is another phase, or vacuum. */
static const double least_range = 0.005, farthest = 0.15;
/* A smaller offset, in GPa, is within what labels from well-converged calculations differ by. */
static const double negligible = 0.2;

enum { LOG_VOLUME, HEAT, ENERGY, N_VARIABLES };

typedef struct {
    size_t index;
    uint64_t group;                 /* frames with the same atoms and config_type */
    double n_atoms, volume, virial; /* the last two per atom; the virial is s v */
    double value[N_VARIABLES];      /* ln v, the mean squared force, and e */
} point;

typedef LIST(point) point_list;

static int by_group_and_volume(const void *left, const void *right)
{
    const point *a = left, *b = right;
    return a->group != b->group     ? ORDER(a->group, b->group)
           : a->volume != b->volume ? ORDER(a->volume, b->volume)
                                    : ORDER(a->index, b->index);
}

static size_t end_of_group(const point_list *list, size_t first)
{
    size_t end = first;
    while (end < list->count && list->at[end].group == list->at[first].group)
        end++;
    return end;
}

static void find_candidates(const dataset *set, point_list *found)
{
    scoped_reader reader = {.set = set};
    scoped_frame f = {0};
    scoped_text value = {0};
    double n_atoms = 0;
    for (size_t k = 0; k < dataset_size(set) && k < MAX_CANDIDATES && n_atoms < max_candidate_atoms;
         k++) {
        const size_t index = shuffled(k, dataset_size(set), 1);
        const metadata *m = read_metadata(&reader, index);
        if (!m->has_energy || !m->has_stress)
            continue;
        const char *type = find_key_in(m->keys, "config_type", &value);
        point p = {.index = index,
                   .group = hash_bytes(0, m->element, m->n_elements * sizeof *m->element),
                   .n_atoms = m->n_atoms};
        p.group = type ? hash_bytes(p.group, type, strlen(type)) : p.group;
        p.value[HEAT] = m->force_squares / m->n_atoms;
        read_frame_at(&reader, index, &f);
        p.volume = frame_volume(&f) / p.n_atoms;
        p.value[LOG_VOLUME] = log(p.volume);
        if (f.periodic[0] && f.periodic[1] && f.periodic[2])
            push(found, p);
        n_atoms += p.n_atoms;
    }
    if (found->count > 0)
        qsort(found->at, found->count, sizeof(point), by_group_and_volume);
}

/* Keeps the frames near the middle of each group, if their volumes vary. */
static void keep_varying(point_list *list)
{
    size_t n_kept = 0;
    for (size_t start = 0, end; start < list->count; start = end) {
        end = end_of_group(list, start);
        const point *low = &list->at[start], *high = &list->at[end - 1];
        const double middle = list->at[(start + end) / 2].value[LOG_VOLUME];
        while (low->value[LOG_VOLUME] < middle - farthest)
            low++;
        while (high->value[LOG_VOLUME] > middle + farthest)
            high--;
        if (high->value[LOG_VOLUME] - low->value[LOG_VOLUME] < least_range)
            continue;
        for (; low <= high; low++)
            list->at[n_kept++] = *low;
    }
    list->count = n_kept;
}

/* An even sample of the first groups, as long as the work allows. */
static void thin_out(point_list *list)
{
    const size_t most_in_group = 40;
    size_t n_kept = 0;
    double n_atoms = 0;
    for (size_t start = 0, end; start < list->count; start = end) {
        if (n_kept >= MAX_POINTS || (n_atoms > max_atoms && n_kept >= most_in_group))
            break;
        end = end_of_group(list, start);
        for (size_t k = start; k < end; k += 1 + (end - start - 1) / most_in_group) {
            n_atoms += list->at[k].n_atoms;
            list->at[n_kept++] = list->at[k];
        }
    }
    list->count = n_kept;
}

static mlip_status take_prediction(void *context, size_t k, frame *f, const prediction *predicted,
                                   mlip_error *err)
{
    (void)err;
    point *p = &((point_list *)context)->at[k];
    p->value[ENERGY] = (f->energy - predicted->energy) / p->n_atoms;
    for (int x = 0; x < 3; x++)
        p->virial += (f->stress[x] - predicted->stress[x]) / 3 * p->volume;
    return MLIP_OK;
}

/* Each group has an energy of its own. Returns the degrees of freedom that this leaves. */
static double centre_groups(point_list *list)
{
    double n_degrees = (double)list->count;
    for (size_t start = 0, end; start < list->count; start = end, n_degrees--) {
        end = end_of_group(list, start);
        for (int v = 0; v < N_VARIABLES; v++) {
            double mean = 0;
            for (size_t k = start; k < end; k++)
                mean += list->at[k].value[v] / (double)(end - start);
            for (size_t k = start; k < end; k++)
                list->at[k].value[v] -= mean;
        }
    }
    return n_degrees;
}

static double inner(const point_list *list, int first, int second)
{
    double sum = 0;
    for (const point *p = list->at; p < list->at + list->count; p++)
        sum += p->value[first] * p->value[second];
    return sum;
}

/* Takes the least-squares line in `cause` out of `effect`, and returns its slope. */
static double take_out(point_list *list, int cause, int effect)
{
    const double squares = inner(list, cause, cause);
    const double slope = squares > 0 ? inner(list, cause, effect) / squares : 0;
    for (point *p = list->at; p < list->at + list->count; p++)
        p->value[effect] -= slope * p->value[cause];
    return slope;
}

/* Frames that expand as they warm say nothing: a model's error may follow either. And a model's
 * errors are systematic, so many frames do not average them away: the offset has to stand
 * out from all else that the model misses, in the energies and in the pressures. */
static pressure_offset regress(point_list *list)
{
    const double n_degrees = centre_groups(list) - 2;
    take_out(list, HEAT, LOG_VOLUME);
    take_out(list, HEAT, ENERGY);
    const double slope = take_out(list, LOG_VOLUME, ENERGY);
    const double spread = inner(list, LOG_VOLUME, LOG_VOLUME);
    if (n_degrees < FEWEST_DEGREES || spread < pow(least_range / 4, 2) * n_degrees)
        return (pressure_offset){0};
    double virial = 0, volume = 0;
    for (const point *p = list->at; p < list->at + list->count; p++) {
        virial += p->virial / (double)list->count;
        volume += p->volume / (double)list->count;
    }
    const pressure_offset found = {virial - slope, (virial - slope) / volume * GPA_PER_EV_A3};
    double scatter = 0;
    for (const point *p = list->at; p < list->at + list->count; p++)
        scatter += pow(p->virial - virial, 2) / (double)list->count;
    const double uncertainty = sqrt(inner(list, ENERGY, ENERGY) / spread + scatter);
    return fabs(found.per_atom) > 1.5 * uncertainty && fabs(found.gpa) > negligible
               ? found
               : (pressure_offset){0};
}

mlip_status find_pressure_offset(committee *model, const dataset *set, pressure_offset *offset,
                                 mlip_error *err)
{
    point_list points = {0};
    find_candidates(set, &points);
    keep_varying(&points);
    thin_out(&points);
    size_t *index = allocate(points.count + 1, sizeof *index);
    for (size_t k = 0; k < points.count; k++)
        index[k] = points.at[k].index;
    dataset sample = dataset_subset(set, index, points.count);
    const mlip_status status = predict_dataset(model, &sample, NULL, take_prediction, &points, err);
    if (status == MLIP_OK)
        *offset = regress(&points);
    dataset_free(&sample);
    free(index);
    free(points.at);
    return status;
}

void add_pressure_offset(pressure_offset offset, frame *f)
{
    if (!f->has_stress || offset.per_atom == 0)
        return;
    for (int x = 0; x < 3; x++)
        f->stress[x] -= offset.per_atom * f->n_atoms / frame_volume(f);
}
