/* A new model: its elements, reference energies and scales come from the training frames. */
#include "data/reference.h"
#include "data/robust.h"
#include "fit/job.h"
#include "mlip/fit.h"

#include <math.h>

double energy_scale_of(const mlip_model *model)
{
    json_auto_t *description = describe_model(model);
    return json_number_value(json_object_get(description, "energy_scale"));
}

static element_table find_elements(const job *j, const json_t *known)
{
    element_table elements = j->resumed ? reference_energies_in(j->resumed->best)
                             : known    ? table_of_energies(known)
                                        : fit_bound_references(j);
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
        elements.is_present[z] = j->train.n_of[z] > 0;
    return elements;
}

/* The size of what the network has to put out: that of the forces, or else that of the labels per
 * atom, less the reference energies. */
static double output_scale(const job *j, const element_table *elements)
{
    if (j->resumed)
        return energy_scale_of(j->resumed->best);
    double scale = j->force_scale;
    if (scale == 0) {
        weighted_sizes sizes = {0};
        for_each_metadata (s, &j->set[SPLIT_TRAIN], 1)
            weighted_sizes_add(&sizes, fabs(residual_per_atom(elements, s.metadata)), 1);
        scale = capped_rms(&sizes, is_energy(&j->target) ? 1 : 0);
        weighted_sizes_free(&sizes);
    }
    /* Another target may be in any unit. */
    return is_energy(&j->target) ? fmin(fmax(scale, 1e-2), 1e3) : fmin(fmax(scale, 1e-9), 1e9);
}

static mlip_status create_model(job *j, const element_table *elements, mlip_error *err)
{
    json_auto_t *settings = json_copy(j->options.shape);
    json_t *symbols = json_array(), *energies = json_array();
    scoped_text listed = {0};
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++) {
        if (!elements->is_present[z])
            continue;
        json_array_append_new(symbols, json_string(mlip_element_symbol(z)));
        json_array_append_new(energies, json_real(elements->energy[z]));
        text_append(&listed, " %s %.6g", mlip_element_symbol(z), elements->energy[z]);
    }
    if (j->target.kind != MLIP_TARGET_DIPOLE)
        say("reference %s:%s", is_energy(&j->target) ? "energies (eV)" : "values",
            text_of(&listed));
    json_object_set_new(settings, "elements", symbols);
    json_object_set_new(settings, "reference_energies", energies);
    scoped_char *text = json_dumps(settings, 0);
    return mlip_model_create(text, (uint64_t)j->options.seed, &j->model, err);
}

mlip_status job_design_model(job *j, const json_t *known, mlip_error *err)
{
    const double neighbours = j->train.n_edges / j->train.n_atoms;
    const bool has_lone_atoms = known && !json_is_number(j->options.reference_energies);
    const element_table elements = find_elements(j, known);
    json_t *shape = j->options.shape;
    json_object_set_new(shape, "message_norm", json_real(sqrt(fmax(neighbours, 1))));
    json_object_set_new(shape, "energy_scale", json_real(output_scale(j, &elements)));
    /* With a plain first block, the network too leaves a lone atom at its reference energy. */
    if (has_lone_atoms && json_object_get(shape, "first_block"))
        json_object_set_new(shape, "first_block", json_string("plain"));
    json_object_update(shape, j->options.given_shape);
    return create_model(j, &elements, err);
}
