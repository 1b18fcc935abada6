/* The centroid virial, W_j = sum over i of (r_i - r_j) (x) dU_i/dr_j.
 *
 * The forces of sum_i x_i U_i, with the x_i held still, give its first term for one axis. The catch
 * is that a ghost is not where its owner is. So whatever the halo sends to the owners travels as a
 * moment about its own row's position, which any image agrees on: x times the ordinary run's number
 * is taken off before the sum, and the owner's x times the ordinary sum is put back after it. */
#include "engine/engine.h"

#include "support/error.h"

typedef struct {
    const mlip_system *system;
    int axis;      /* -1 in the ordinary run */
    double *x;     /* [atoms and ghosts]: the place along that axis, from the atoms' centre */
    double *force; /* [2][atoms and ghosts][3]: of the ordinary run, and of the present one */
    MLIP_ARRAY(double) ordinary; /* what that run sent and received, in the order of its calls */
    size_t n_passed;
    bool lacks_memory;
} moments;

/* The ordinary run records the rows; the others add sign * x * that record to them. */
static void pass_rows(moments *m, const mlip_rows *rows, int32_t n_rows, double sign)
{
    const size_t count = (size_t)n_rows * (size_t)rows->lines * (size_t)rows->count;
    m->lacks_memory |= !mlip_grow(&m->ordinary, m->n_passed + count);
    if (m->lacks_memory)
        return;
    for (int32_t i = 0; i < n_rows; i++) {
        const int64_t row = rows->row ? rows->row[i] : i;
        if (row < 0)
            continue;
        for (int k = 0; k < rows->lines * rows->count; k++) {
            const int64_t at =
                (row * rows->lines + k / rows->count) * rows->stride + k % rows->count;
            double *wide = rows->data, *record = &m->ordinary.at[m->n_passed++];
            float *narrow = rows->data;
            if (m->axis < 0)
                *record = rows->is_double ? wide[at] : narrow[at];
            else if (rows->is_double)
                wide[at] += sign * m->x[i] * *record;
            else
                narrow[at] = (float)(narrow[at] + sign * m->x[i] * *record);
        }
    }
}

static void moments_to_owners(void *context, const mlip_rows *rows)
{
    moments *m = context;
    pass_rows(m, rows, m->system->n_atoms + m->system->n_ghosts, -1);
    m->system->halo->to_owners(m->system->halo->context, rows);
    pass_rows(m, rows, m->system->n_atoms, 1);
}

static void values_to_ghosts(void *context, const mlip_rows *rows)
{
    const mlip_halo *halo = ((moments *)context)->system->halo;
    halo->to_ghosts(halo->context, rows);
}

/* Any origin gives the same result, but a near one loses the fewest digits. */
static void set_axis(moments *m, int axis)
{
    const mlip_system *s = m->system;
    double centre = 0;
    for (int64_t i = 0; i < s->n_atoms; i++)
        centre += s->position[3 * i + axis] / s->n_atoms;
    for (int64_t i = 0; i < (int64_t)s->n_atoms + s->n_ghosts; i++)
        m->x[i] = s->position[3 * i + axis] - centre;
    m->axis = axis;
    m->n_passed = 0;
}

/* These leave the results filled, so the other ranks can count on this one's further calls. */
static bool can_go_on(mlip_status status)
{
    return status == MLIP_OK || status == MLIP_ERROR_OVERLAP || status == MLIP_ERROR_NOT_FINITE;
}

static mlip_status run_four_times(mlip_engine *engine, moments *m, const mlip_system *system,
                                  mlip_request request, mlip_error *err)
{
    mlip_result *result = &request.result;
    double *moment = m->force + 3 * ((size_t)system->n_atoms + (size_t)system->n_ghosts);
    result->force = result->force ? result->force : m->force;
    const mlip_status status = mlip_evaluate_once(engine, system, &request, err);
    if (m->lacks_memory)
        return mlip_out_of_memory(err);
    if (!can_go_on(status))
        return status;
    mlip_system again = *system;
    again.same_pairs = true;
    for (int axis = 0; axis < 3; axis++) {
        set_axis(m, axis);
        mlip_error cause;
        const mlip_status later = mlip_evaluate_once(
            engine, &again, &(mlip_request){.result.force = moment, .atom_seed = m->x}, &cause);
        if (!can_go_on(later))
            return mlip_fail(err, later, "%s", cause.message);
        for (int64_t k = 0; k < 3 * (int64_t)system->n_atoms; k++)
            result->centroid_virial[9 * (k / 3) + 3 * axis + k % 3] =
                m->x[k / 3] * result->force[k] - moment[k];
    }
    return status;
}

mlip_status mlip_evaluate_centroid(mlip_engine *engine, const mlip_system *system,
                                   const mlip_request *request, mlip_error *err)
{
    if (request->extras.image_of || request->extras.on_device)
        return mlip_fail(err, MLIP_ERROR_INPUT,
                         "the centroid virial needs arrays on the host, and a halo for all ghosts");
    if (system->n_atoms < 0 || system->n_ghosts < 0 || !system->first_pair)
        return mlip_evaluate_once(engine, system, request, err); /* which says what is wrong */
    if (mlip_has_shifts(system))
        return mlip_fail(err, MLIP_ERROR_INPUT,
                         "the centroid virial needs periodic images as ghosts, not as shifts");
    const size_t n_rows = (size_t)system->n_atoms + (size_t)system->n_ghosts + 1;
    moments m = {.system = system,
                 .axis = -1,
                 .x = calloc(n_rows, sizeof(double)),
                 .force = malloc(6 * n_rows * sizeof(double))};
    mlip_system wrapped = *system;
    mlip_halo halo;
    if (system->halo) {
        halo = (mlip_halo){&m, values_to_ghosts, moments_to_owners, system->halo->border,
                           system->halo->n_border};
        wrapped.halo = &halo;
    }
    const mlip_status status = m.x && m.force ? run_four_times(engine, &m, &wrapped, *request, err)
                                              : mlip_out_of_memory(err);
    free(m.x);
    free(m.force);
    free(m.ordinary.at);
    return status;
}
