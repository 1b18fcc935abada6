/* AdamW (Loshchilov and Hutter, arXiv:1711.05101). kernels/optimiser.h has the equations. */
#include "train/fit.h"

#include <math.h>

static mlip_status add_moments(mlip_fit *fit, mlip_error *err)
{
    const size_t count = fit->engine->weights.count;
    MLIP_TRY(mlip_state_add(fit, "mean", MLIP_STATE_LIKE_WEIGHTS, count, err));
    return mlip_state_add(fit, "variance", MLIP_STATE_LIKE_WEIGHTS, count, err);
}

static mlip_status step(mlip_fit *fit, const mlip_update *update, double gradient_scale,
                        mlip_error *err)
{
    (void)err;
    const double n = (double)update->step;
    const double root_correction = sqrt(1 - pow(update->beta2, n));
    const mlip_adam_args args = {
        .weight = fit->engine->weights.value.data,
        .mean = mlip_state_data(fit, "mean"),
        .variance = mlip_state_data(fit, "variance"),
        .gradient = fit->engine->worker[0].weight_gradient.data,
        .gradient_scale = gradient_scale,
        .beta1 = update->beta1,
        .beta2 = update->beta2,
        .shrink = 1 - update->rate * update->weight_decay,
        .step = update->rate * root_correction / (1 - pow(update->beta1, n)),
        .epsilon = 1e-8 * root_correction,
    };
    mlip_launch_on_unfrozen(fit, MLIP_KERNEL_adam, &args);
    return MLIP_OK;
}

const mlip_optimiser mlip_adamw = {"adamw", add_moments, step, NULL};
