/* The order of a program's work for one purpose, and where each block lives meanwhile. */
#ifndef MLIP_PROGRAM_PLAN_H
#define MLIP_PROGRAM_PLAN_H

#include "program/program.h"

typedef enum {
    MLIP_RUN_PREPARE,       /* the fixed segments, after the weights change */
    MLIP_RUN_ENERGY,        /* forward */
    MLIP_RUN_FORCES,        /* forward, and backward to the edges */
    MLIP_RUN_GRADIENT,      /* forward, and backward to the weights */
    MLIP_RUN_DUAL_GRADIENT, /* the same on dual numbers, for a loss with forces or virials */
    MLIP_N_RUNS
} mlip_run;

typedef enum {
    /* On a tile. Consecutive ones of the same stage see each tile in turn. */
    MLIP_STEP_FORWARD,
    MLIP_STEP_BACKWARD,
    MLIP_STEP_CLEAR_TILE, /* an adjoint */
    /* On all of a block's rows; each is a stage of its own. */
    MLIP_STEP_CLEAR_SUMS, /* every worker's copy of an adjoint */
    MLIP_STEP_MERGE_SUMS, /* add the copies into the first */
    MLIP_STEP_TO_GHOSTS,  /* a value */
    MLIP_STEP_TO_OWNERS,  /* an adjoint */
} mlip_step_kind;

typedef struct {
    mlip_step_kind kind;
    int stage, segment;
    int target; /* the op, going forward or backward; otherwise the block */
    bool adds;  /* its result is added, since something has written there before */
} mlip_step;

typedef enum {
    MLIP_NOWHERE,
    MLIP_ARENA_ELEMENTS, /* these two hold values that last from run to run */
    MLIP_ARENA_KNOTS,
    MLIP_ARENA_ATOMS,
    MLIP_ARENA_SENDERS, /* atoms and ghosts */
    MLIP_ARENA_EDGES,
    /* Each worker has a copy of the rest. */
    MLIP_ARENA_ELEMENT_SUMS, /* adjoints */
    MLIP_ARENA_KNOT_SUMS,
    MLIP_ARENA_SENDER_SUMS,
    MLIP_ARENA_TILE,      /* one tile's atoms */
    MLIP_ARENA_EDGE_TILE, /* and their edges */
    MLIP_N_ARENAS
} mlip_arena;

static inline bool mlip_arena_is_tile(mlip_arena arena)
{
    return arena >= MLIP_ARENA_TILE;
}

/* Offsets and sizes are in reals for each of the arena's rows. */
typedef struct {
    mlip_arena arena;
    size_t offset;
    bool is_scattered; /* an adjoint that any worker may add to, at any row */
} mlip_home;

enum { MLIP_MAX_STEPS = 3 * MLIP_MAX_OPS + 5 * MLIP_MAX_PROGRAM_BLOCKS };

typedef struct {
    mlip_run run;
    int n_steps;
    mlip_step step[MLIP_MAX_STEPS];
    mlip_home value[MLIP_MAX_PROGRAM_BLOCKS], adjoint[MLIP_MAX_PROGRAM_BLOCKS];
    size_t arena_size[MLIP_N_ARENAS];
} mlip_plan;

void mlip_plan_create(const mlip_program *program, mlip_run run, mlip_plan *plan);

/* The second half of that: gives an offset to each home that has an arena, and sizes the arenas. */
void mlip_plan_place(const mlip_program *program, mlip_plan *plan);

static inline bool mlip_plan_trains(const mlip_plan *plan)
{
    return plan->run == MLIP_RUN_GRADIENT || plan->run == MLIP_RUN_DUAL_GRADIENT;
}

static inline bool mlip_backward_reads_input(const mlip_plan *plan, const mlip_op *op)
{
    if (op->saved == MLIP_SAVES_FOR_WEIGHTS)
        return mlip_plan_trains(plan) && mlip_op_learns(op);
    return op->saved == MLIP_SAVES_FOR_EDGES ? op->reads_edges : op->saved != MLIP_SAVES_NOTHING;
}

/* Fixed segments stay plain in a dual run: of their adjoints, only the tangent part is needed. */
static inline int mlip_plan_planes(const mlip_plan *plan, int segment)
{
    return plan->run == MLIP_RUN_DUAL_GRADIENT && !mlip_segment_is_fixed(segment) ? 2 : 1;
}

/* Reals in one row of a block. */
static inline int mlip_plan_stride(const mlip_plan *plan, const mlip_block *block)
{
    return (2 * block->l + 1) * mlip_plan_planes(plan, block->segment) * block->width;
}

#endif
