/* The schedule follows the rules of docs/configuration.md. */
#include "fit/schedule.h"
#include "support/check.h"

/* A peak rate of 0.1 with a warm-up of a fifth, and a decay of 0.3 that takes ten epochs. */
static const schedule example = {.warmup = 0.2,
                                 .rate_steps = 100,
                                 .decay_epochs = 10,
                                 .energy_growth = 256,
                                 .gradient_clip = 2,
                                 .first_weights.of = {3, 1, 5},
                                 .peak = {.rate = 0.1, .weight_decay = 0.3, .average_decay = 0.9}};

static mlip_update update_at(double progress, long step, long epoch)
{
    return schedule_next_update(
        &example, &(run_state){.progress = progress, .n_steps = step - 1, .epoch = epoch}, 1);
}

static void the_rate_rises_falls_and_suits_the_length(void **state)
{
    (void)state;
    assert_near(update_at(0.1, 5, 1).rate, 0.05, 1e-15);
    assert_near(update_at(0.2, 10, 1).rate, 0.1, 1e-15);
    assert_near(update_at(0.6, 30, 1).rate, 0.05, 1e-15);
    assert_near(update_at(0.2, 500, 1).rate, 0.1 / 5, 1e-15); /* 2,500 steps in all */
}

static void decay_and_energy_weight_come_late(void **state)
{
    (void)state;
    assert_near(update_at(0.5, 10, 2).weight_decay, 0.06, 1e-15);
    assert_near(update_at(0.5, 10, 40).weight_decay, 0.3, 0);
    schedule s = example;
    s.decay_error = 0.05;
    run_state state_now = {.progress = 0.5, .epoch = 40, .relative_error = 0.01};
    assert_near(schedule_next_update(&s, &state_now, 1).weight_decay, 0.3 / 5, 1e-15);
    assert_near(schedule_weights(&s, 0.5).of[MLIP_ENERGY], 3 * 2, 1e-14);
    assert_near(schedule_weights(&s, 1).of[MLIP_ENERGY], 3 * 256, 0);
    assert_near(schedule_weights(&s, 1).of[MLIP_VIRIAL], 5, 0);
    s.late_stage = 0.75;
    assert_near(schedule_weights(&s, 0.74).of[MLIP_ENERGY], 3, 0);
    assert_near(schedule_weights(&s, 0.75).of[MLIP_ENERGY], 3 * 256, 0);
}

static void one_outlier_does_not_lift_the_clip(void **state)
{
    (void)state;
    run_state s = {.progress = 0.5};
    schedule_next_update(&example, &s, 10);
    assert_near(schedule_next_update(&example, &s, 1e9).max_norm, 20, 0);
    assert_near(schedule_next_update(&example, &s, 10).max_norm, 20, 2);
}

static void cosines_plateaus_and_patience(void **state)
{
    (void)state;
    schedule s = example;
    s.shape = COSINE;
    run_state now = {.progress = 0.2 + 0.8 / 3, .plateau_share = 1, .best_loss = INFINITY};
    assert_near(schedule_next_update(&s, &now, 1).rate, 0.075, 1e-15);
    s.shape = PLATEAU;
    s.plateau_patience = 2;
    s.plateau_factor = 0.5;
    s.patience = 4;
    static const double losses[] = {5, 6, 4, 4, 7, 5, 5},
                        rates[] = {0.1, 0.1, 0.1, 0.1, 0.05, 0.05, 0.025};
    for (size_t i = 0; i < LENGTH(losses); i++) {
        assert_true(now.progress < 1);
        assert_int_equal(schedule_count_validation(&s, &now, losses[i]), i == 0 || i == 2);
        assert_near(schedule_next_update(&s, &now, 1).rate, rates[i], 1e-15);
    }
    assert_near(now.progress, 1, 0);
}

static double ridge_after(run_state *now, mlip_loss_form form, double valid_error)
{
    schedule s = example;
    s.ridge = 2;
    schedule_adjust_ridge(now, form, valid_error * valid_error);
    return schedule_next_update(&s, now, 1).ridge;
}

static void the_ridge_rises_while_the_error_is_above_its_lowest(void **state)
{
    (void)state;
    run_state now = {.progress = 0.5, .usual_ridge = 8};
    static const double errors[] = {90, 70, 70.6, 70.8, 71, 70.5, 60, 60},
                        ridges[] = {16, 16, 16, 20, 25, 20, 16, 16};
    for (size_t i = 0; i < LENGTH(errors); i++)
        assert_near(ridge_after(&now, MLIP_SQUARED, errors[i]), ridges[i], 1e-14);
    for (int i = 0; i < 30; i++)
        ridge_after(&now, MLIP_SQUARED, 65);
    assert_near(ridge_after(&now, MLIP_SQUARED, 65), 16 * pow(1.25, 12), 1e-12);
    now.n_ridge_rises = 0;
    assert_near(ridge_after(&now, MLIP_NORM, 65), 16, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rate_rises_falls_and_suits_the_length),
        cmocka_unit_test(decay_and_energy_weight_come_late),
        cmocka_unit_test(one_outlier_does_not_lift_the_clip),
        cmocka_unit_test(cosines_plateaus_and_patience),
        cmocka_unit_test(the_ridge_rises_while_the_error_is_above_its_lowest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) > 0;
}
