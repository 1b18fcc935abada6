#include "support/structure.h"

#include "mlip/ranges.h"
#include "support/random.h"
#include "support/vector.h"

#include <jansson.h>

static bool is_crowded(const structure *s, size_t atom)
{
    for (size_t other = 0; other < atom; other++)
        for (int image = 0; image < 27; image++) {
            const int shift[3] = {image % 3 - 1, image / 3 % 3 - 1, image / 9 - 1};
            double d[3];
            for (size_t x = 0; x < 3; x++)
                d[x] = s->position[3 * other + x] - s->position[3 * atom + x] +
                       shift[0] * s->cell[0][x] + shift[1] * s->cell[1][x] +
                       shift[2] * s->cell[2][x];
            if (mlip_length(d) < 1.2)
                return true;
        }
    return false;
}

structure random_crystal(int n_atoms, int n_elements, uint64_t seed)
{
    const double a = cbrt(13.0 * n_atoms);
    structure s = {.n_atoms = n_atoms,
                   .cell = {{1.1 * a, 0, 0}, {0.2 * a, a, 0}, {-0.15 * a, 0.25 * a, 0.9 * a}},
                   .periodic = {true, true, true}};
    for (size_t i = 0; i < (size_t)n_atoms; i++) {
        s.element[i] = (int32_t)i % n_elements;
        do {
            double u[3];
            for (int k = 0; k < 3; k++)
                u[k] = mlip_random_uniform(&seed);
            for (size_t x = 0; x < 3; x++)
                s.position[3 * i + x] =
                    u[0] * s.cell[0][x] + u[1] * s.cell[1][x] + u[2] * s.cell[2][x];
        } while (is_crowded(&s, i));
    }
    return s;
}

structure supercell(const structure *s, int na, int nb, int nc)
{
    const int repeats[3] = {na, nb, nc};
    structure big = *s;
    big.n_atoms = s->n_atoms * na * nb * nc;
    assert_true(big.n_atoms <= MAX_ATOMS);
    for (int i = 0; i < big.n_atoms; i++) {
        const int copy = i / s->n_atoms, own = i % s->n_atoms;
        const int shift[3] = {copy % na, copy / na % nb, copy / (na * nb)};
        big.element[i] = s->element[own];
        for (int x = 0; x < 3; x++)
            big.position[3 * i + x] = s->position[3 * own + x] + shift[0] * s->cell[0][x] +
                                      shift[1] * s->cell[1][x] + shift[2] * s->cell[2][x];
    }
    for (int k = 0; k < 3; k++)
        for (int x = 0; x < 3; x++)
            big.cell[k][x] *= repeats[k];
    return big;
}

structure transformed(const structure *s, double matrix[3][3])
{
    structure moved = *s;
    for (size_t x = 0; x < 3; x++) {
        for (size_t i = 0; i < (size_t)s->n_atoms; i++)
            moved.position[3 * i + x] = mlip_dot(matrix[x], &s->position[3 * i]);
        for (int k = 0; k < 3; k++)
            moved.cell[k][x] = mlip_dot(matrix[x], s->cell[k]);
    }
    return moved;
}

mlip_frame frame_view(const structure *s)
{
    mlip_frame view = {.n_atoms = s->n_atoms, .position = s->position, .element = s->element};
    memcpy(view.cell, s->cell, sizeof s->cell);
    memcpy(view.periodic, s->periodic, sizeof s->periodic);
    return view;
}

static void give_narrow_ranges(mlip_model *model)
{
    const mlip_ranges ranges = mlip_model_ranges(model);
    for (int i = 0; i < ranges.n_elements; i++) {
        ranges.element[i] = (mlip_element_range){.frames = 990,
                                                 .least_coordination = 5 + i,
                                                 .usual_coordination = 8 + i,
                                                 .usual_crowding = 0.3,
                                                 .most_crowding = 0.4,
                                                 .usual_energy = 0.2 * i - 0.1,
                                                 .least_energy = 2 - i,
                                                 .lone_energy = 3 - i,
                                                 .least_residual = -0.3,
                                                 .most_residual = -0.2};
        for (int j = 0; j < ranges.n_elements; j++)
            ranges.shortest[i * ranges.n_elements + j] = i == 2 && j == 2 ? 0.5
                                                         : i + j == 3     ? 0.95
                                                                          : 2.5;
    }
}

void give_random_grade(mlip_model *model, double offset, double size)
{
    const size_t d = (size_t)mlip_model_features(model);
    const size_t count = (size_t)mlip_model_ranges(model).n_elements * (d + 1) * d;
    double *map = calloc(count, sizeof *map);
    uint64_t seed = 1;
    for (size_t i = 0; i < count; i++)
        map[i] = size * mlip_random_normal(&seed);
    for (size_t first = 0; first < count; first += (d + 1) * d)
        map[first + d * d] += offset;
    assert_ok(mlip_model_set_grade(model, map, &err));
    free(map);
}

mlip_model *make_model(const char *shape, uint64_t seed)
{
    /* A later key wins. A small norm lets the cubic terms matter as much as the linear ones. */
    char text[4000];
    snprintf(text, sizeof text,
             "{'elements': ['Si', 'O', 'H'], 'cutoff': 4, 'radial_width': 12, 'message_norm': 3, "
             "'energy_scale': 0.7, 'table_intervals': 40, %s}",
             shape);
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    json_t *object = json_loads(text, 0, NULL);
    if (strstr(shape, "painn") || strstr(shape, "m3gnet"))
        json_object_del(object, "radial_width");
    char *settings = json_dumps(object, 0);
    mlip_model *model = NULL;
    assert_ok(mlip_model_create(settings, seed, &model, &err));
    if (json_is_true(json_object_get(object, "wall"))) {
        give_narrow_ranges(model);
        give_random_grade(model, 3, 0.1);
    }
    free(settings);
    json_decref(object);
    return model;
}

mlip_options test_options(const char *precision, int threads)
{
    const char *device = getenv("MLIP_TEST_DEVICE");
    return (mlip_options){
        .device = device ? device : "cpu", .precision = precision, .threads = threads};
}

mlip_engine *make_engine(const mlip_model *model, const char *precision, int threads)
{
    const mlip_options options = test_options(precision, threads);
    mlip_engine *engine = NULL;
    assert_ok(mlip_engine_create(model, &options, &engine, &err));
    return engine;
}

mlip_batch *make_batch(const structure *s, int count, double cutoff)
{
    mlip_batch *batch = NULL;
    assert_ok(mlip_batch_create(cutoff, &batch, &err));
    for (int i = 0; i < count; i++) {
        const mlip_frame view = frame_view(&s[i]);
        assert_ok(mlip_batch_add(batch, &view, &err));
    }
    return batch;
}

outcome evaluate_system(mlip_engine *engine, const mlip_system *system)
{
    outcome o;
    memset(&o, 0xff, sizeof o); /* NaN: a number that is not written must not pass as zero */
    double *force = calloc(3 * (size_t)(system->n_atoms + system->n_ghosts) + 1, sizeof *force);
    const mlip_result result = {
        .energy = &o.energy, .virial = o.virial, .force = force, .atom_energy = o.atom_energy};
    assert_ok(evaluate_as_set(engine, system, &result, NULL, &err));
    memcpy(o.force, force, 3 * (size_t)system->n_atoms * sizeof *force);
    free(force);
    return o;
}

mlip_engine *make_cpu_engine(const mlip_model *model, const char *precision, int threads)
{
    const mlip_options options = {.device = "cpu", .precision = precision, .threads = threads};
    mlip_engine *engine = NULL;
    assert_ok(mlip_engine_create(model, &options, &engine, &err));
    return engine;
}

/* Destroys the engine. */
static outcome evaluate_once(mlip_engine *engine, const mlip_model *model, const structure *s)
{
    mlip_batch *batch = make_batch(s, 1, mlip_model_cutoff(model));
    const outcome o = evaluate_system(engine, mlip_batch_system(batch));
    mlip_batch_destroy(&batch);
    mlip_engine_destroy(&engine);
    return o;
}

outcome evaluate(const mlip_model *model, const structure *s)
{
    return evaluate_once(make_engine(model, "double", 1), model, s);
}

outcome evaluate_on_cpu(const mlip_model *model, const structure *s)
{
    return evaluate_once(make_cpu_engine(model, "double", 1), model, s);
}

void assert_same_outcome(const outcome *found, const outcome *expected, int n_atoms,
                         double relative)
{
    const size_t n = (size_t)n_atoms;
    assert_all_near(found->atom_energy, expected->atom_energy, n, relative);
    assert_near(found->energy, expected->energy,
                relative * n_atoms * largest_of(expected->atom_energy, n));
    assert_all_near(found->force, expected->force, 3 * n, relative);
    assert_all_near(found->virial, expected->virial, 6, relative);
}
