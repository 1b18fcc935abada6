/* Places blocks in arenas, so that those which are never needed at the same time share memory. */
#include "engine/plan.h"

#include <limits.h>

enum { MAX_TENANTS = 2 * MLIP_MAX_PROGRAM_BLOCKS };

/* Time runs in steps in the tile arena. Elsewhere it runs in stages, since all of a stage's steps
 * come round again for the next tile. */
typedef struct {
    mlip_home *home;
    size_t size;
    int first, last; /* last is -1 if it is never used */
} tenant;

static void use(tenant *t, const mlip_plan *plan, int step)
{
    const int time = t->home->arena == MLIP_ARENA_TILE ? step : plan->step[step].stage;
    t->first = time < t->first ? time : t->first;
    t->last = time > t->last ? time : t->last;
}

static void find_lifetimes(const mlip_program *program, const mlip_plan *plan, tenant *value,
                           tenant *adjoint)
{
    for (int s = 0; s < plan->n_steps; s++) {
        const mlip_step *step = &plan->step[s];
        if (step->kind != MLIP_STEP_FORWARD && step->kind != MLIP_STEP_BACKWARD) {
            use(&(step->kind == MLIP_STEP_TO_GHOSTS ? value : adjoint)[step->target], plan, s);
            continue;
        }
        const mlip_op *op = &program->op[step->target];
        const bool backward = step->kind == MLIP_STEP_BACKWARD;
        for (int i = 0; i < op->n_in; i++) {
            if (!backward || mlip_backward_reads_input(plan, op))
                use(&value[op->in[i]], plan, s);
            if (backward)
                use(&adjoint[op->in[i]], plan, s);
        }
        for (int i = 0; i < op->n_out; i++)
            use(&(backward ? adjoint : value)[op->out[i]], plan, s);
    }
}

static bool collide(const tenant *a, const tenant *b)
{
    return a->home->arena == b->home->arena && a->first <= b->last && b->first <= a->last &&
           a->home->offset < b->home->offset + b->size &&
           b->home->offset < a->home->offset + a->size;
}

/* Takes the lowest offset that is free of the tenants before it. */
static void settle(const tenant *tenants, int index, mlip_plan *plan)
{
    const tenant *t = &tenants[index];
    for (int i = 0; i < index; i++)
        if (collide(t, &tenants[i])) {
            t->home->offset = tenants[i].home->offset + tenants[i].size;
            i = -1;
        }
    size_t *size = &plan->arena_size[t->home->arena];
    if (t->home->offset + t->size > *size)
        *size = t->home->offset + t->size;
}

void mlip_plan_place(const mlip_program *program, mlip_plan *plan)
{
    tenant tenants[MAX_TENANTS], *value = tenants, *adjoint = tenants + MLIP_MAX_PROGRAM_BLOCKS;
    for (int b = 0; b < MLIP_MAX_PROGRAM_BLOCKS; b++) { /* those not in use have no arena */
        const mlip_block *block = &program->block[b];
        const size_t pitch = (size_t)mlip_plan_pitch(plan, block);
        value[b] = (tenant){&plan->value[b], pitch, INT_MAX, -1};
        adjoint[b] = (tenant){&plan->adjoint[b], pitch, INT_MAX, -1};
        if (mlip_segment_is_fixed(block->segment)) {
            /* Living for ever gives a fixed value the same place in every plan. */
            adjoint[b].size *= (size_t)mlip_fixed_rows(program, plan, block->segment);
            value[b] = (tenant){&plan->value[b], adjoint[b].size, 0, INT_MAX};
        }
    }
    find_lifetimes(program, plan, value, adjoint);
    for (int i = 0; i < MAX_TENANTS; i++)
        if (tenants[i].last < 0)
            tenants[i].home->arena = MLIP_NOWHERE;
        else if (tenants[i].home->arena != MLIP_NOWHERE)
            settle(tenants, i, plan);
}
