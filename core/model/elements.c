/* A model for other elements than its own. */
#include "model/model.h"

#include "mlip/fit.h"
#include "mlip/ranges.h"
#include "support/error.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of the periodic table, from 1 to 18. The f block counts as 3. */
static int group_of(int z)
{
    static const int ends[] = {0, 2, 10, 18, 36, 54, 86, 118};
    int period = 1;
    while (z > ends[period])
        period++;
    const int from_left = z - ends[period - 1], from_right = 18 - (ends[period] - z);
    if (z == 2)
        return 18;
    return from_left <= 2 ? from_left : from_right < 3 ? 3 : from_right;
}

/* A group weighs as much as a quarter of an angstrom, about the step from one period to the next.
 */
static double unlikeness(int z, int other)
{
    return abs(group_of(z) - group_of(other)) +
           4 * fabs(mlip_covalent_radius(z) - mlip_covalent_radius(other)) + 0.01 * abs(z - other);
}

int mlip_model_likest_element(const mlip_model *model, int atomic_number)
{
    const int *own = model->settings.atomic_number;
    int likest = own[0];
    for (int i = 1; i < model->settings.n_elements; i++)
        if (unlikeness(atomic_number, own[i]) < unlikeness(atomic_number, likest))
            likest = own[i];
    return likest;
}

/* The maps' factors go with the number of elements, so the weights make up for them. */
static void copy_weights(const mlip_model *from, const int *source, mlip_model *to)
{
    for (int k = 0; k < to->program->n_parameters; k++) {
        const mlip_parameter *old = &from->program->parameter[k], *p = &to->program->parameter[k];
        const double factor = from->program->op[old->op].scale / to->program->op[p->op].scale;
        const bool goes_by_element = p->by_element || p->has_row_for_each_element;
        const size_t size = mlip_parameter_size(p);
        const size_t each = goes_by_element ? size / (size_t)to->settings.n_elements : size;
        for (size_t i = 0; i < size; i++) {
            const size_t first = goes_by_element ? (size_t)source[i / each] * each : 0;
            to->weight[p->offset + i] = factor * from->weight[old->offset + first + i % each];
        }
    }
}

/* A new element has only its energies from the one that it is like, since no frame speaks for it.
 */
static void copy_ranges(const mlip_model *from, const int *source, mlip_model *to)
{
    const int n = to->settings.n_elements, *z = to->settings.atomic_number;
    for (int i = 0; i < n; i++) {
        const mlip_element_range *old = &from->range[source[i]];
        if (mlip_model_element(from, z[i]) < 0) {
            to->range[i].usual_energy = old->usual_energy;
            if (!isnan(old->lone_energy))
                to->range[i].lone_energy = old->usual_energy + mlip_cohesive_energy(z[i]);
            continue;
        }
        to->range[i] = *old;
        for (int j = 0; j < n; j++)
            if (mlip_model_element(from, z[j]) >= 0)
                to->shortest[i * n + j] =
                    from->shortest[source[i] * from->settings.n_elements + source[j]];
    }
}

/* No frame speaks for a new element, so its grade is a constant that is far outside. */
static mlip_status copy_grade(const mlip_model *from, const int *source, mlip_model *to,
                              mlip_error *err)
{
    if (!from->grade)
        return MLIP_OK;
    const size_t d = (size_t)to->program->n_features, each = (d + 1) * d;
    to->grade = calloc(mlip_grade_size(to), sizeof *to->grade);
    if (!to->grade)
        return mlip_out_of_memory(err);
    for (size_t i = 0; i < (size_t)to->settings.n_elements; i++)
        if (mlip_model_element(from, to->settings.atomic_number[i]) >= 0)
            memcpy(to->grade + i * each, from->grade + (size_t)source[i] * each,
                   each * sizeof(double));
        else
            to->grade[i * each + d * d] = MLIP_UNKNOWN_GRADE;
    return MLIP_OK;
}

mlip_status mlip_model_for_elements(const mlip_model *model, const int *atomic_numbers, int count,
                                    mlip_model **copy, mlip_error *err)
{
    *copy = NULL;
    bool is_seen[MLIP_MAX_ATOMIC_NUMBER + 1] = {false};
    int source[MLIP_MAX_ATOMIC_NUMBER] = {0};
    mlip_settings s = model->settings;
    if (count < 1)
        return mlip_fail(err, MLIP_ERROR_INPUT, "a model needs at least one element");
    for (int i = 0; i < count; i++) {
        const int z = atomic_numbers[i];
        if (!mlip_element_symbol(z) || is_seen[z])
            return mlip_fail(err, MLIP_ERROR_INPUT, "the atomic number %d is unknown or repeated",
                             z);
        is_seen[z] = true;
        source[i] = mlip_model_element(model, mlip_model_likest_element(model, z));
        s.atomic_number[i] = z;
        s.reference_energy[i] = model->settings.reference_energy[source[i]];
        s.covalent_radii.at[i] = mlip_model_element(model, z) < 0
                                     ? mlip_covalent_radius(z)
                                     : mlip_element_radius(&model->settings, source[i]);
    }
    s.n_elements = count;
    s.covalent_radii.count = s.covalent_radii.count ? count : 0;
    MLIP_TRY(mlip_model_blank(&s, model->provenance, copy, err));
    copy_weights(model, source, *copy);
    copy_ranges(model, source, *copy);
    const mlip_status status = copy_grade(model, source, *copy, err);
    if (status != MLIP_OK)
        mlip_model_destroy(copy);
    return status;
}
