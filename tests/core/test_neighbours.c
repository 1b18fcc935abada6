/* The neighbour search, judged by trying every image. */
#include "support/random.h"
#include "support/structure.h"
#include "support/vector.h"

static const double cutoff = 4.5;

/* Does not depend on the order of the pairs, and changes if any one does. */
typedef struct {
    long count;
    double sum;
} fingerprint;

static void add_pair(fingerprint *f, const structure *s, int i, int j, const int32_t shift[3])
{
    double d[3];
    for (int x = 0; x < 3; x++) {
        d[x] = s->position[3 * j + x] - s->position[3 * i + x];
        for (int k = 0; k < 3; k++)
            d[x] += shift[k] ? shift[k] * s->cell[k][x] : 0;
    }
    if (mlip_length(d) > 0 && mlip_length(d) < cutoff) {
        f->count++;
        f->sum += sin(1.1 * i + 2.3 * j + 0.7 * d[0] + 1.3 * d[1] + 1.9 * d[2]);
    }
}

static fingerprint by_every_image(const structure *s)
{
    fingerprint f = {0};
    const int reach[3] = {7 * s->periodic[0], 7 * s->periodic[1], 7 * s->periodic[2]};
    int32_t shift[3];
    for (int pair = 0; pair < s->n_atoms * s->n_atoms; pair++)
        for (shift[0] = -reach[0]; shift[0] <= reach[0]; shift[0]++)
            for (shift[1] = -reach[1]; shift[1] <= reach[1]; shift[1]++)
                for (shift[2] = -reach[2]; shift[2] <= reach[2]; shift[2]++)
                    add_pair(&f, s, pair / s->n_atoms, pair % s->n_atoms, shift);
    return f;
}

/* `plain` is the same arrangement, in a cell that trying images can cope with. Positions 1e5
 * angstrom away carry 1e-11, which thousands of pairs sum. */
static void assert_same_pairs(const structure *awkward, const structure *plain)
{
    mlip_batch *batch = make_batch(awkward, 1, cutoff);
    const mlip_system *system = mlip_batch_system(batch);
    fingerprint found = {0};
    for (int i = 0; i < system->n_atoms; i++)
        for (int64_t pair = system->first_pair[i]; pair < system->first_pair[i + 1]; pair++)
            add_pair(&found, awkward, i, system->sender[pair], &system->shift[3 * pair]);
    const fingerprint expected = by_every_image(plain);
    assert_int_equal(system->first_pair[system->n_atoms], expected.count);
    assert_int_equal(found.count, expected.count);
    assert_near(found.sum, expected.sum, 1e-6);
    mlip_batch_destroy(&batch);
}

static int random_below(uint64_t *seed, int limit)
{
    return (int)(mlip_random_bits(seed) % (uint64_t)limit);
}

/* The same lattice and atoms: skewed, perhaps left-handed, with atoms far outside, and with
 * nonsense along the open directions. */
static structure disguise(const structure *plain, uint64_t *seed)
{
    structure s = *plain;
    for (int round = 0; round < 4; round++) {
        const int to = random_below(seed, 3), from = (to + 1 + random_below(seed, 2)) % 3;
        const int times = random_below(seed, 9) - 4, sign = random_below(seed, 2) ? 1 : -1;
        for (int x = 0; x < 3 && s.periodic[to] && s.periodic[from]; x++)
            s.cell[to][x] = sign * s.cell[to][x] + times * s.cell[from][x];
    }
    for (int k = 0; k < 3; k++) {
        for (int i = 0; i < s.n_atoms && s.periodic[k]; i++) {
            const int cells = random_below(seed, 1001) - 500;
            for (int x = 0; x < 3; x++)
                s.position[3 * i + x] += cells * plain->cell[k][x];
        }
        for (int x = 0; x < 3 && !s.periodic[k]; x++)
            s.cell[k][x] = random_below(seed, 2) ? 0 : NAN;
    }
    return s;
}

static void any_cell_gives_every_pair(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < 160; trial++) {
        structure plain = random_crystal(1 + random_below(&seed, trial % 5 ? 6 : 30), 1, seed);
        const double squeeze = 0.45 + 1.5 * mlip_random_uniform(&seed);
        double matrix[3][3] = {
            {0.6 * squeeze, 0.8, 0}, {-0.8 * squeeze, 0.6, 0}, {0, 0, trial % 3 + 1}};
        plain = transformed(&plain, matrix);
        for (int k = 0; k < 3; k++)
            plain.periodic[k] = trial >= 120 || (trial >> k & 1);
        assert_same_pairs(&plain, &plain);
        const structure awkward = disguise(&plain, &seed);
        assert_same_pairs(&awkward, &plain);
    }
}

static void vacuum_costs_nothing(void **state)
{
    (void)state;
    structure molecule = random_crystal(6, 1, 2), boxed = molecule;
    memset(molecule.periodic, 0, sizeof molecule.periodic);
    memset(boxed.cell, 0, sizeof boxed.cell);
    for (int k = 0; k < 3; k++)
        boxed.cell[k][k] = 1e8; /* 1e22 bins, were they stored */
    for (int i = 0; i < 3 * boxed.n_atoms; i++)
        boxed.position[i] -= 2; /* across the corner */
    assert_same_pairs(&boxed, &molecule);
    molecule.position[0] = 1e8;
    assert_same_pairs(&molecule, &molecule);
}

static void atoms_on_the_faces_are_found_once(void **state)
{
    (void)state;
    const structure cube = {
        2, {0, 0, 0, -1e-17, 1.5, 3}, {0}, {{3, 0, 0}, {0, 3, 0}, {0, 0, 3}}, {1, 1, 1}};
    structure big = supercell(&cube, 3, 3, 4);
    big.cell[0][0] += 0.01; /* keeps pairs off the cutoff itself */
    double matrix[3][3] = {{1.001, 0, 0}, {0, 1.001, 0}, {0, 0, 1.001}};
    big = transformed(&big, matrix);
    assert_same_pairs(&big, &big);
}

static mlip_error refusal(const structure *s, mlip_status expected)
{
    const structure good = random_crystal(3, 1, 1);
    mlip_batch *batch = make_batch(&good, 1, cutoff);
    const mlip_frame view = frame_view(s);
    mlip_error cause;
    assert_int_equal(mlip_batch_add(batch, &view, &cause), expected);
    assert_int_equal(mlip_batch_system(batch)->n_atoms, 3);
    mlip_batch_destroy(&batch);
    return cause;
}

static void refuses_what_is_no_structure(void **state)
{
    (void)state;
    const structure good = random_crystal(4, 1, 3);
    structure s = good;
    for (int x = 0; x < 3; x++)
        s.position[9 + x] = s.position[3 + x] - s.cell[2][x];
    const mlip_error overlap = refusal(&s, MLIP_ERROR_OVERLAP);
    assert_true(overlap.atom[0] == 1 && overlap.atom[1] == 3);

    s = good;
    s.position[7] = INFINITY;
    assert_int_equal(refusal(&s, MLIP_ERROR_NOT_FINITE).atom[0], 2);

    s = good;
    for (int x = 0; x < 3; x++)
        s.cell[2][x] = s.cell[0][x] + s.cell[1][x];
    const mlip_error singular = refusal(&s, MLIP_ERROR_INPUT);
    assert_contains(singular.message, "singular");

    double tiny[3][3] = {{0.01, 0, 0}, {0, 0.01, 0}, {0, 0, 0.01}};
    s = transformed(&good, tiny);
    const mlip_error dense = refusal(&s, MLIP_ERROR_INPUT);
    assert_contains(dense.message, "angstrom");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_cell_gives_every_pair),
        cmocka_unit_test(vacuum_costs_nothing),
        cmocka_unit_test(atoms_on_the_faces_are_found_once),
        cmocka_unit_test(refuses_what_is_no_structure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) > 0;
}
