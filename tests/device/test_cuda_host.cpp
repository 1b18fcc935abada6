// What the CUDA back end asks of the runtime, as the emulator counts it.
#include "emulator/emulator.h"

#include <cmath>
#include <string>
#include <vector>

extern "C" {
#include "support/structure.h"
}

namespace
{

const char *const preset_shape = "'channels': 32, 'cutoff': 3";

std::string backend_with(const mlip_model *model, mlip_options options)
{
    mlip_engine *engine = nullptr;
    mlip_error cause;
    if (mlip_engine_create(model, &options, &engine, &cause) != MLIP_OK)
        return cause.message;
    const structure s = random_crystal(2, 2, 1);
    mlip_batch *batch = make_batch(&s, 1, 3);
    evaluate_system(engine, mlip_batch_system(batch));
    std::string name = mlip_engine_describe(engine).backend;
    mlip_batch_destroy(&batch);
    mlip_engine_destroy(&engine);
    return name;
}

void ranks_share_out_the_gpus(void **state)
{
    const auto *model = static_cast<mlip_model *>(*state);
    const auto chosen = [&](const char *device, int rank) {
        return backend_with(model, {device, nullptr, 1, rank});
    };
    setenv("MLIP_EMULATED_GPUS", "4", 1);
    assert_string_equal(chosen(nullptr, 6).c_str(), "cuda:2 (emulated)");
    setenv("SLURM_LOCALID", "3", 1);
    assert_string_equal(chosen("auto", 0).c_str(), "cuda:3 (emulated)");
    setenv("OMPI_COMM_WORLD_LOCAL_RANK", "1", 1);
    assert_string_equal(chosen("cuda", 0).c_str(), "cuda:1 (emulated)");
    unsetenv("OMPI_COMM_WORLD_LOCAL_RANK");

    int own = 0; // the host program's own choice of GPU survives
    cudaSetDevice(2);
    chosen("cuda", 0);
    cudaGetDevice(&own);
    assert_int_equal(own, 2);
    cudaSetDevice(0);

    setenv("MLIP_EMULATED_GPUS", "1", 1); // as under srun --gpus-per-task=1
    assert_string_equal(chosen("cuda", 0).c_str(), "cuda:0 (emulated)");
    setenv("MLIP_EMULATED_GPUS", "0", 1);
    assert_true(chosen(nullptr, 0).rfind("cpu-", 0) == 0);
    assert_true(chosen("cuda", 0).find("no usable GPU") != std::string::npos);
    unsetenv("MLIP_EMULATED_GPUS");
    unsetenv("SLURM_LOCALID");
}

void tf32_only_when_asked(void **state)
{
    const auto *model = static_cast<mlip_model *>(*state);
    assert_int_equal(emulator::counts().tf32_requests, 0);
    setenv("MLIP_TF32", "1", 1);
    assert_string_equal(backend_with(model, {"cuda", "mixed", 1, 0}).c_str(),
                        "cuda:0 (emulated, TF32)");
    unsetenv("MLIP_TF32");
    assert_int_equal(emulator::counts().tf32_requests, 1);
}

void a_steady_step_moves_only_positions_forces_and_halo_rows(void **state)
{
    const structure s = random_crystal(30, 3, 1);
    mlip_batch *batch = make_batch(&s, 1, 3);
    mlip_engine *engine = make_engine(static_cast<mlip_model *>(*state), "mixed", 1);
    const int32_t border[] = {4, 17};
    const auto ignore = [](void * /*context*/, const mlip_rows * /*rows*/) {};
    const mlip_halo halo{nullptr, ignore, ignore, border, 2};
    mlip_system system = *mlip_batch_system(batch);
    system.halo = &halo;
    system.frame = nullptr;
    outcome o;
    const mlip_result result{&o.energy, o.virial, o.force, nullptr, nullptr, nullptr, nullptr};
    assert_ok(mlip_evaluate(engine, &system, &result, &err));

    system.same_pairs = true;
    emulator::counts() = {};
    assert_ok(mlip_evaluate(engine, &system, &result, &err));
    const emulator::Counts step = emulator::counts();
    const size_t border_bytes = sizeof(float) * 2 * 4 * 32, vector = 3 * sizeof(double);
    const size_t edge_counts = 30 * sizeof(int32_t), overlaps = 3 * sizeof(int32_t);
    const size_t frame_sums = 10 * sizeof(double); // energy, virial and dipole
    assert_int_equal(step.allocations, 0);
    assert_int_equal(step.bytes_up, 30 * (vector + sizeof(int32_t)) + 3 * vector + border_bytes +
                                        edge_counts + sizeof(int32_t));
    assert_int_equal(step.bytes_down,
                     30 * vector + 2 * border_bytes + frame_sums + edge_counts + overlaps);
    print_message("%zu launches and %zu waits in a step\n", step.launches, step.waits);
    assert_in_range(step.launches, 1, 80); // at some 4 us each, 200 atoms at 1.5 us still pay
    mlip_engine_destroy(&engine);
    mlip_batch_destroy(&batch);
}

void a_training_step_leaves_the_host_free_and_the_weights_in_place(void **state)
{
    const structure s = random_crystal(5, 3, 1);
    mlip_batch *batch = make_batch(&s, 1, 3);
    const mlip_options options = test_options("mixed", 1);
    mlip_fit *fit = nullptr;
    assert_ok(mlip_fit_create(static_cast<mlip_model *>(*state), &options, &fit, &err));
    const outcome zeros{};
    const double weight[] = {1, 1, 1};
    mlip_labels labels{};
    labels.energy = &zeros.energy;
    labels.force = zeros.force;
    labels.virial = zeros.virial;
    labels.weight = weight;
    const mlip_update update{0.01, 0.9, 0.99, 0, 0, 0.9, 1, 0};
    for (int step = 0; step < 2; step++) {
        double squared_error[MLIP_N_LABELS], norm = 0;
        emulator::counts() = {};
        assert_ok(
            mlip_fit_start_gradient(fit, mlip_batch_system(batch), &labels, squared_error, &err));
        const size_t done_by_then = emulator::counts().launches;
        assert_ok(mlip_fit_finish_gradient(fit, nullptr, &norm, &err));
        assert_true(emulator::counts().launches >
                    done_by_then + 50); // the dual run was still queued
        assert_ok(mlip_fit_update(fit, &update, &err));
    }
    const emulator::Counts step = emulator::counts();
    print_message("%zu launches and %zu waits in a step\n", step.launches, step.waits);
    assert_int_equal(step.allocations, 0);
    assert_in_range(step.bytes_up + step.bytes_down, 1, 4096); // the weights are fifty times that
    mlip_fit_destroy(&fit);
    mlip_batch_destroy(&batch);
}

// The emulated card has 64 MiB.
void running_out_of_memory_gives_the_size_needed(void **state)
{
    mlip_engine *engine = make_engine(static_cast<mlip_model *>(*state), "double", 1);
    const std::vector<structure> many(2000, random_crystal(6, 3, 1));
    mlip_batch *batch = make_batch(many.data(), 2000, 3);
    std::vector<double> virial(6 * many.size());
    const mlip_result result{nullptr, virial.data(), nullptr, nullptr, nullptr, nullptr, nullptr};
    mlip_error cause;
    assert_int_equal(mlip_evaluate(engine, mlip_batch_system(batch), &result, &cause),
                     MLIP_ERROR_MEMORY);
    const char *lead = "out of memory on cuda:0 (emulated): this needs at least ";
    assert_contains(cause.message, lead);
    assert_true(strtod(cause.message + strlen(lead), nullptr) > 64);
    mlip_batch_destroy(&batch);
    mlip_engine_destroy(&engine);
}

} // namespace

int main()
{
    mlip_model *model = make_model(preset_shape, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(ranks_share_out_the_gpus, model),
        cmocka_unit_test_prestate(tf32_only_when_asked, model),
        cmocka_unit_test_prestate(a_steady_step_moves_only_positions_forces_and_halo_rows, model),
        cmocka_unit_test_prestate(a_training_step_leaves_the_host_free_and_the_weights_in_place,
                                  model),
        cmocka_unit_test_prestate(running_out_of_memory_gives_the_size_needed, model),
    };
    const int failed = cmocka_run_group_tests(tests, nullptr, nullptr);
    mlip_model_destroy(&model);
    return failed > 0;
}
