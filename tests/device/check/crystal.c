#include "check.h"

#include "model/model.h"
#include "support/random.h"

double *doubles(size_t count)
{
    double *array = calloc(count + 1, sizeof *array);
    if (!array)
        abort();
    return array;
}

crystal make_crystal(const int cells[3], int n_elements, double cutoff)
{
    static const int quarters[8][3] = {{0, 0, 0}, {0, 2, 2}, {2, 0, 2}, {2, 2, 0},
                                       {1, 1, 1}, {1, 3, 3}, {3, 1, 3}, {3, 3, 1}};
    const double a = 5.43;
    crystal c = {.n_atoms = 8 * cells[0] * cells[1] * cells[2]};
    c.position = doubles(3 * (size_t)c.n_atoms);
    c.element = calloc((size_t)c.n_atoms, sizeof *c.element);
    uint64_t seed = 1;
    for (int32_t i = 0; i < c.n_atoms; i++) {
        const int cell[3] = {i / 8 / (cells[2] * cells[1]), i / 8 / cells[2] % cells[1],
                             i / 8 % cells[2]};
        for (int x = 0; x < 3; x++)
            c.position[3 * i + x] =
                a * (cell[x] + quarters[i % 8][x] / 4.0) + 0.05 * mlip_random_normal(&seed);
        c.element[i] = i % n_elements;
    }
    const mlip_frame frame = {c.n_atoms,
                              c.position,
                              c.element,
                              {{a * cells[0], 0, 0}, {0, a * cells[1], 0}, {0, 0, a * cells[2]}},
                              {true, true, true}};
    MUST(mlip_batch_create(cutoff, &c.batch, &err));
    MUST(mlip_batch_add(c.batch, &frame, &err));
    return c;
}

void free_crystal(crystal *c)
{
    free(c->position);
    free(c->element);
    mlip_batch_destroy(&c->batch);
}

mlip_model *make_preset(const char *name, int n_elements, double cutoff)
{
    mlip_settings settings;
    if (!mlip_find_preset(name, &settings))
        abort();
    settings.cutoff = cutoff > 0 ? cutoff : settings.cutoff;
    settings.message_norm = 6; /* as the trainer would choose it */
    settings.zbl = n_elements > 1;
    settings.n_elements = n_elements;
    for (int i = 0; i < n_elements; i++)
        settings.atomic_number[i] = 14 + 18 * i;
    mlip_model *model = NULL;
    MUST(mlip_model_draw(&settings, 1, &model, &err));
    return model;
}

void give_wall(mlip_model *model, double most_crowding)
{
    const size_t n = (size_t)model->settings.n_elements, d = (size_t)mlip_model_features(model);
    model->settings.wall = true;
    for (size_t z = 0; z < n; z++) {
        model->range[z].most_crowding = most_crowding;
        model->range[z].least_energy = 1;
    }
    double *map = doubles(n * (d + 1) * d);
    uint64_t seed = 1;
    for (size_t i = 0; i < n * (d + 1) * d; i++)
        map[i] = i % ((d + 1) * d) == d * d ? 3 : 0.01 * mlip_random_normal(&seed);
    MUST(mlip_model_set_grade(model, map, &err));
    free(map);
}
