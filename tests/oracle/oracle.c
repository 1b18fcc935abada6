#include "oracle/parts.h"

#include "mlip/ranges.h"
#include "support/vector.h"

enum { IMAGES = 3 };

bool next_bond(const oracle *o, int *cursor, bond *b)
{
    const structure *s = o->atoms;
    const int side = 2 * IMAGES + 1;
    while (*cursor < s->n_atoms * side * side * side) {
        int image = (*cursor)++;
        b->j = image % s->n_atoms;
        image /= s->n_atoms;
        bool exists = true;
        for (int x = 0; x < 3; x++)
            b->d[x] = s->position[3 * b->j + x] - s->position[3 * b->i + x];
        for (int k = 0; k < 3; k++, image /= side) {
            exists = exists && (s->periodic[k] || image % side == IMAGES);
            for (int x = 0; x < 3; x++)
                b->d[x] += (image % side - IMAGES) * s->cell[k][x];
        }
        b->r = mlip_length(b->d);
        if (exists && b->r > 0 && b->r < o->set->cutoff)
            return true;
    }
    return false;
}

void enter_layer(oracle *o, int layer)
{
    snprintf(o->scope, sizeof o->scope, "layer%d.", layer);
}

const double *find_weights(const oracle *o, const char *format, ...)
{
    char name[96];
    const int length = snprintf(name, sizeof name, "%s", o->scope);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name + length, sizeof name - (size_t)length, format, arguments);
    va_end(arguments);
    for (int k = 0; k < o->model->program->n_parameters; k++)
        if (strcmp(o->model->program->parameter[k].name, name) == 0)
            return o->model->weight + o->model->program->parameter[k].offset;
    return NULL;
}

void dense(const double *w, const double *x, int inputs, int outputs, double factor, double *y)
{
    if (!w)
        stop_test("the model lacks weights that its definition has");
    for (int i = 0; i < inputs; i++)
        for (int j = 0; j < outputs; j++)
            y[j] += x[i] * w[i * outputs + j] / sqrt(inputs) * factor;
}

void apply(const oracle *o, const char *name, const double *x, int inputs, int outputs, double *y)
{
    const double *bias = find_weights(o, "%s.bias", name);
    dense(find_weights(o, "%s.0e", name), x, inputs, outputs, 1, y);
    for (int j = 0; j < outputs && bias; j++)
        y[j] += bias[j] / sqrt(inputs);
}

double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

void activate(double *x, int count)
{
    for (int i = 0; i < count; i++)
        x[i] *= 1.6791767924 * sigmoid(x[i]);
}

void embed_atom(const oracle *o, int atom, int width, double *y)
{
    double one_hot[MLIP_MAX_ATOMIC_NUMBER] = {0};
    one_hot[o->atoms->element[atom]] = 1;
    apply(o, "embedding", one_hot, o->set->n_elements, width, y);
}

double read_out(const oracle *o, const double *h, int width)
{
    double output = 0, hidden[MAX_WIDTH] = {0};
    if (o->set->readout_width > 0) {
        apply(o, "hidden", h, width, o->set->readout_width, hidden);
        h = hidden;
        width = o->set->readout_width;
        activate(hidden, width);
    }
    apply(o, "readout", h, width, 1, &output);
    return output;
}

void add_path(const int l[3], const features *sent, const bond *b, const double *radial,
              int channels, int first_channel, features *sum)
{
    const dense_coupling *k = coupling_by_integral(l[0], l[1], l[2]);
    for (int m2 = 0; m2 <= 2 * l[1]; m2++) {
        const double y = sphere_harmonic(l[1], m2, b->d);
        for (int m1 = 0; m1 <= 2 * l[0]; m1++)
            for (int m3 = 0; m3 <= 2 * l[2]; m3++)
                for (int c = 0; c < channels; c++)
                    sum->x[l[2] * l[2] + m3][first_channel + c] +=
                        k->c[m1][m2][m3] * radial[c] * sent->x[l[0] * l[0] + m1][c] * y;
    }
}

/* With the usual constants and reach; the imported models' tests have the others. */
static double core_repulsion(const oracle *o, int i)
{
    double energy = 0;
    bond b = {.i = i};
    for (int cursor = 0; o->set->zbl && next_bond(o, &cursor, &b);) {
        const int zi = o->set->atomic_number[o->atoms->element[i]];
        const int zj = o->set->atomic_number[o->atoms->element[b.j]];
        const double t = b.r * (pow(zi, 0.3) + pow(zj, 0.3)) / (0.4543 * 0.529);
        const double screening = 0.1818 * exp(-3.2 * t) + 0.5099 * exp(-0.9423 * t) +
                                 0.2802 * exp(-0.4028 * t) + 0.02817 * exp(-0.2016 * t);
        const double reach =
            fmin(mlip_covalent_radius(zi) + mlip_covalent_radius(zj), o->set->cutoff);
        if (b.r < reach)
            energy += 14.3996 / 2 * zi * zj / b.r * screening *
                      polynomial_cutoff(b.r / reach, o->set->envelope_power);
    }
    return energy;
}

double oracle_energy(const mlip_model *model, const structure *s, bool exact_radial,
                     double *atom_energy)
{
    static oracle_network *const networks[] = {oracle_mace, oracle_nequip, oracle_painn,
                                               oracle_m3gnet};
    oracle o = {.model = model, .set = &model->settings, .atoms = s, .exact_radial = exact_radial};
    assert_true(o.set->channels <= MAX_CHANNELS);
    memset(atom_energy, 0, (size_t)s->n_atoms * sizeof *atom_energy);
    networks[o.set->architecture](&o, atom_energy);
    double energy = 0;
    for (int i = 0; i < s->n_atoms; i++) {
        atom_energy[i] =
            o.set->reference_energy[s->element[i]] +
            with_wall(&o, i, core_repulsion(&o, i) + o.set->energy_scale * atom_energy[i]);
        energy += atom_energy[i];
    }
    return energy;
}
