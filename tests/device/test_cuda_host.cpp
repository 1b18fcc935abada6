// What the CUDA back end asks of the runtime, as the emulator counts it.
#include "emulator/emulator.h"

#include <algorithm>
#include <cmath>
#include <numeric>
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
    int own = 0;
    cudaGetDevice(&own);
    assert_int_equal(own, 2); // going back to a GPU 0 that nobody uses would open it
    setenv("SLURM_LOCALID", "3", 1);
    assert_string_equal(chosen("auto", 0).c_str(), "cuda:3 (emulated)");
    setenv("OMPI_COMM_WORLD_LOCAL_RANK", "1", 1);
    assert_string_equal(chosen("cuda", 0).c_str(), "cuda:1 (emulated)");
    unsetenv("OMPI_COMM_WORLD_LOCAL_RANK");

    cudaSetDevice(2); // the host program's own choice of GPU survives
    chosen("cuda", 0);
    cudaGetDevice(&own);
    assert_int_equal(own, 2);
    cudaSetDevice(0);
    assert_string_equal(chosen("cuda:1", 0).c_str(), "cuda:1 (emulated)");
    cudaGetDevice(&own);
    assert_int_equal(own, 0);
    assert_true(chosen("cuda:4", 0).find("numbered from 0 to 3") != std::string::npos);

    setenv("MLIP_EMULATED_GPUS", "1", 1); // as under srun --gpus-per-task=1
    assert_string_equal(chosen("cuda", 0).c_str(), "cuda:0 (emulated)");
    setenv("MLIP_EMULATED_GPUS", "0", 1);
    assert_true(chosen(nullptr, 0).rfind("cpu-", 0) == 0);
    assert_true(chosen("cuda", 0).find("no usable GPU") != std::string::npos);
    unsetenv("MLIP_EMULATED_GPUS");
    unsetenv("SLURM_LOCALID");
}

void a_gpu_that_is_passed_over_is_named(void **state)
{
    const auto *model = static_cast<mlip_model *>(*state);
    for (const auto &[what, cause] : {std::pair{"driver", "the driver serves CUDA 12.4"},
                                      std::pair{"card", "CMAKE_CUDA_ARCHITECTURES=75"}}) {
        setenv("MLIP_EMULATED_TOO_OLD", what, 1);
        mlip_engine *engine = nullptr;
        assert_ok(mlip_engine_create(model, nullptr, &engine, &err));
        assert_contains(mlip_engine_describe(engine).backend, "cpu-");
        assert_contains(mlip_engine_describe(engine).summary, cause);
        mlip_engine_destroy(&engine);
        const std::string refusal = backend_with(model, {"cuda", nullptr, 1, 0});
        assert_contains(refusal.c_str(), cause);
    }
    unsetenv("MLIP_EMULATED_TOO_OLD");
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

// 30 atoms, two of them on the border, with three foreign ghosts and four images.
void only_the_border_and_foreign_ghosts_go_through_the_host(void **state)
{
    structure s = random_crystal(30, 3, 1);
    mlip_batch *batch = make_batch(&s, 1, 3);
    mlip_engine *engine = make_engine(static_cast<mlip_model *>(*state), "mixed", 1);
    const int32_t border[] = {4, 17};
    const auto ignore = [](void * /*context*/, const mlip_rows * /*rows*/) {};
    const mlip_halo halo{nullptr, ignore, ignore, border, 2};
    std::vector<int32_t> image_of(37);
    std::iota(image_of.begin(), image_of.begin() + 33, 0);
    mlip_system system = *mlip_batch_system(batch);
    std::copy_n(system.position, 3 * 30, s.position);
    system.position = s.position;
    system.element = s.element;
    system.n_ghosts = 7;
    system.halo = &halo;
    system.frame = nullptr;
    outcome o;
    const mlip_result result{&o.energy, o.virial, o.force, nullptr, nullptr, nullptr, nullptr};
    const mlip_extras extras{nullptr, image_of.data(), false, nullptr};
    assert_ok(mlip_evaluate_with(engine, &system, &result, &extras, &err));

    system.same_pairs = true;
    emulator::counts() = {};
    assert_ok(mlip_evaluate_with(engine, &system, &result, &extras, &err));
    const emulator::Counts step = emulator::counts();
    const size_t row = sizeof(float) * 4 * 32, vector = 3 * sizeof(double);
    const size_t faults = 4 * sizeof(int32_t), frame_sums = 11 * sizeof(double);
    assert_int_equal(step.allocations, 0);
    assert_int_equal(step.bytes_up, 37 * (vector + sizeof(int32_t)) + 3 * vector + (3 + 2) * row);
    assert_int_equal(step.bytes_down, 37 * vector + (2 + 5) * row + frame_sums + faults);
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
                    done_by_then + 30); // the dual run was still queued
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
        cmocka_unit_test_prestate(a_gpu_that_is_passed_over_is_named, model),
        cmocka_unit_test_prestate(only_the_border_and_foreign_ghosts_go_through_the_host, model),
        cmocka_unit_test_prestate(a_training_step_leaves_the_host_free_and_the_weights_in_place,
                                  model),
        cmocka_unit_test_prestate(running_out_of_memory_gives_the_size_needed, model),
    };
    const int failed = cmocka_run_group_tests(tests, nullptr, nullptr);
    mlip_model_destroy(&model);
    return failed > 0;
}
