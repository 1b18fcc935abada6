// What a steady step asks of a GPU, as the emulator counts it. Short cutoffs keep that quick, and
// change none of these counts.
#include "emulator/emulator.h"

#include <cmath>
#include <vector>

extern "C" {
#include "check/check.h"
#include "mlip/profile.h"
#include "support/check.h"
}

namespace
{

const mlip_options on_gpu{"cuda", "mixed", 1, 0};

emulator::Counts steady_step(const mlip_model *model, int side, double reach, bool on_device,
                             int steps = 4)
{
    const int cells[] = {side, side, side};
    crystal c = make_crystal(cells, 1, reach);
    domains *all = domains_create(model, &on_gpu, &c, {1, true, on_device});
    for (int step = 0; step < steps; step++) {
        emulator::counts() = {};
        domains_step(all);
    }
    const emulator::Counts last = emulator::counts();
    domains_destroy(all);
    free_crystal(&c);
    return last;
}

void a_step_is_one_graph_and_one_wait(void ** /*state*/)
{
    mlip_model *model = make_preset("mace-128", 1, 2.8);
    for (const bool has_wall : {false, true}) {
        if (has_wall)
            give_wall(model, 10);
        const emulator::Counts step = steady_step(model, 2, 3, false);
        print_message("%zu launches\n", step.launches);
        assert_in_range(step.launches, 1, 45);
        assert_int_equal(step.launches_in_graphs, step.launches);
        assert_int_equal(step.graphs, 1);
        assert_int_equal(step.waits, 1);
        assert_int_equal(step.allocations, 0);
    }
    mlip_model_destroy(&model);
}

// The ghosts are those of mace-128 with a skin of 2 angstrom. No copy depends on the model.
void only_positions_elements_and_forces_are_copied(void ** /*state*/)
{
    mlip_model *model = make_preset("mace-32", 1, 2);
    const emulator::Counts step = steady_step(model, 9, 8, false, 2);
    print_message("%zu bytes for an atom\n", (step.bytes_up + step.bytes_down) / 5832);
    assert_in_range(step.bytes_up + step.bytes_down, 52 * 5832, 150 * 5832);
    assert_int_equal(step.waits, 1);

    const emulator::Counts resident = steady_step(model, 2, 3, true);
    assert_int_equal(resident.bytes_up, 0);
    assert_in_range(resident.bytes_down, 1, 128); // the energy, the virial and any fault
    assert_int_equal(resident.waits, 1);
    assert_int_equal(resident.graphs, 1);
    mlip_model_destroy(&model);
}

// Going from 4 to 16 neighbours changes the other kernels' atomic adds by none.
void an_edge_takes_few_shuffles_and_atomic_adds(void ** /*state*/)
{
    emulator::Counts with[2];
    for (int k = 0; k < 2; k++) {
        mlip_model *model = make_preset("mace-128", 1, k ? 4.2 : 2.8);
        with[k] = steady_step(model, 1, 4.2, false, 2);
        mlip_model_destroy(&model);
    }
    const size_t edges_and_warps = size_t{8} * (16 - 4) * (128 / 32);
    const size_t shuffles = (with[1].shuffles - with[0].shuffles) / edges_and_warps;
    const size_t atomics = (with[1].atomics - with[0].atomics) / edges_and_warps;
    print_message("%zu shuffles and %zu atomic adds\n", shuffles, atomics);
    assert_in_range(shuffles, 61, 80); // there are 61 sums
    assert_in_range(atomics, 19, 30);  // and 19 adjoints of features
}

void large_products_go_to_the_library_even_by_element(void ** /*state*/)
{
    mlip_model *model = make_preset("mace-32", 2, 2.8);
    assert_int_equal(steady_step(model, 1, 3, false, 2).library_products, 0);
    setenv("MLIP_CUBLAS_MFLOP", "0", 1);
    const size_t with_one = steady_step(model, 1, 3, false, 2).library_products;
    const int cells[] = {1, 1, 1};
    crystal alloy = make_crystal(cells, 2, 3);
    domains *all = domains_create(model, &on_gpu, &alloy, {1, true, false});
    unsetenv("MLIP_CUBLAS_MFLOP");
    domains_step(all);
    emulator::counts() = {};
    domains_step(all);
    assert_int_equal(with_one, emulator::counts().library_products + 2); // the skip, both ways
    domains_destroy(all);
    free_crystal(&alloy);
    mlip_model_destroy(&model);
}

void the_profile_has_the_emulators_counts(void ** /*state*/)
{
    mlip_model *model = make_preset("mace-32", 1, 2.8);
    const int cells[] = {1, 1, 1};
    crystal c = make_crystal(cells, 1, 3);
    mlip_engine *engine = nullptr;
    assert_ok(mlip_engine_create(model, &on_gpu, &engine, &err));
    mlip_system system = *mlip_batch_system(c.batch);
    system.same_pairs = true;
    double force[24];
    mlip_result result{};
    result.force = force;
    for (int step = 0; step < 4; step++) {
        emulator::counts() = {};
        assert_ok(mlip_evaluate(engine, &system, &result, &err));
    }
    const emulator::Counts step = emulator::counts();
    mlip_profile profile;
    assert_ok(mlip_engine_profile(engine, &system, &result, 1, &profile, &err));
    assert_int_equal(profile.traffic.launches, step.launches);
    assert_int_equal(profile.traffic.graphs, step.graphs);
    assert_int_equal(profile.traffic.waits, step.waits);
    assert_int_equal(profile.traffic.bytes_copied, step.bytes_up + step.bytes_down);
    mlip_engine_destroy(&engine);
    free_crystal(&c);
    mlip_model_destroy(&model);
}

// Steps 6 and 7 of SOAP are one without the moments' update and one with it; neither turns.
void a_training_step_has_few_launches(void ** /*state*/)
{
    mlip_model *model = make_preset("mace-64", 1, 2.8);
    const int cells[] = {1, 1, 1};
    crystal c = make_crystal(cells, 1, 2.8);
    mlip_fit *fit = nullptr;
    const auto leave = [](int n, double *vectors) {
        for (int i = 0; i < n * n; i++)
            vectors[i] = i % (n + 1) == 0;
    };
    assert_ok(mlip_fit_create_soap(model, &on_gpu, leave, &fit, &err));
    const double zeros[24] = {0}, weight[] = {1, 1, 1};
    mlip_labels labels{};
    labels.energy = labels.force = labels.virial = zeros;
    labels.weight = weight;
    for (int step = 1; step <= 7; step++) {
        double squared_error[MLIP_N_LABELS], norm = 0;
        emulator::counts() = {};
        assert_ok(
            mlip_fit_start_gradient(fit, mlip_batch_system(c.batch), &labels, squared_error, &err));
        assert_ok(mlip_fit_finish_gradient(fit, nullptr, &norm, &err));
        const mlip_update update{1e-4, 0.9, 0.99, 0, 0, 0.9, step, 0};
        assert_ok(mlip_fit_update(fit, &update, &err));
        if (step < 6)
            continue;
        print_message("%zu launches\n", emulator::counts().launches);
        assert_in_range(emulator::counts().launches, 1, 160);
    }
    mlip_fit_destroy(&fit);
    free_crystal(&c);
    mlip_model_destroy(&model);
}

} // namespace

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_is_one_graph_and_one_wait),
        cmocka_unit_test(only_positions_elements_and_forces_are_copied),
        cmocka_unit_test(an_edge_takes_few_shuffles_and_atomic_adds),
        cmocka_unit_test(large_products_go_to_the_library_even_by_element),
        cmocka_unit_test(the_profile_has_the_emulators_counts),
        cmocka_unit_test(a_training_step_has_few_launches),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr) > 0;
}
