/* Turns a program into steps. A block that only its own segment reads lives for one tile, and the
 * backward pass computes it again if it needs it. The last segment goes forward and backward on
 * each tile in turn, so it keeps nothing. */
#include "program/plan.h"

typedef bool block_set[MLIP_MAX_PROGRAM_BLOCKS];

typedef struct {
    const mlip_program *program;
    mlip_plan *plan;
    int stage, last_segment;
    block_set crosses;       /* read by a later segment */
    block_set is_gathered;   /* read at rows other than the reader's own */
    block_set is_kept;       /* for all rows, not just a tile */
    block_set needs_adjoint; /* some op that varies writes it */
    block_set has_adjoint;   /* some step has written it */
} planner;

static bool any_of(const block_set set, const int *blocks, int count)
{
    for (int i = 0; i < count; i++)
        if (set[blocks[i]])
            return true;
    return false;
}

/* Whether the op's result depends on what this run differentiates by: the weights, or the edges. */
static bool varies(const planner *p, const mlip_op *op)
{
    if (op->kind == MLIP_OP_record && mlip_plan_trains(p->plan))
        return false;
    if (any_of(p->needs_adjoint, op->in, op->n_in))
        return true;
    if (mlip_plan_trains(p->plan))
        return mlip_op_learns(op);
    return p->plan->run == MLIP_RUN_FORCES && op->reads_edges;
}

static void study_blocks(planner *p)
{
    for (const mlip_op *op = p->program->op; op < p->program->op + p->program->n_ops; op++) {
        for (int i = 0; i < op->n_in; i++) {
            const int b = op->in[i], made_in = p->program->block[b].segment;
            p->crosses[b] |= made_in != op->segment;
            p->is_gathered[b] |= i < op->n_gathered;
            p->is_kept[b] |= op->saved == MLIP_STORES_INPUTS && made_in != p->last_segment &&
                             p->plan->run != MLIP_RUN_ENERGY;
        }
        for (int i = 0; i < op->n_out; i++)
            p->needs_adjoint[op->out[i]] |= varies(p, op);
    }
}

static void choose_arenas(planner *p)
{
    for (int b = 0; b < p->program->n_blocks; b++) {
        const mlip_block *block = &p->program->block[b];
        mlip_home *value = &p->plan->value[b], *adjoint = &p->plan->adjoint[b];
        if (block->segment == MLIP_SEGMENT_ELEMENTS) {
            value->arena = MLIP_ARENA_ELEMENTS;
            adjoint->arena = MLIP_ARENA_ELEMENT_SUMS;
        } else if (mlip_segment_is_fixed(block->segment)) {
            value->arena = MLIP_ARENA_KNOTS;
            adjoint->arena = MLIP_ARENA_KNOT_SUMS;
        } else if (p->is_gathered[b]) {
            value->arena = MLIP_ARENA_SENDERS;
            adjoint->arena = MLIP_ARENA_SENDER_SUMS;
        } else {
            const mlip_arena whole = block->on_edges ? MLIP_ARENA_EDGES : MLIP_ARENA_ATOMS;
            const mlip_arena tile = block->on_edges ? MLIP_ARENA_EDGE_TILE : MLIP_ARENA_TILE;
            value->arena = p->crosses[b] || p->is_kept[b] ? whole : tile;
            adjoint->arena = p->crosses[b] ? whole : tile;
        }
        p->is_kept[b] = !mlip_arena_is_tile(value->arena);
        adjoint->is_scattered = p->is_gathered[b];
        if (!p->needs_adjoint[b])
            *adjoint = (mlip_home){0};
    }
}

static void add_step(planner *p, mlip_step_kind kind, int segment, int target, bool adds)
{
    p->plan->step[p->plan->n_steps++] = (mlip_step){kind, p->stage, segment, target, adds};
}

static void add_whole_step(planner *p, mlip_step_kind kind, int block)
{
    add_step(p, kind, p->program->block[block].segment, block, false);
    p->stage++;
}

/* Runs the segment's ops that lead to the wanted blocks, or to the program's `outputs`. Going over
 * a segment `again`, its kept blocks are there already. */
static void add_forward(planner *p, int segment, block_set wanted, bool outputs, bool again)
{
    bool runs[MLIP_MAX_OPS] = {false};
    for (int b = 0; b < p->program->n_blocks; b++)
        wanted[b] &= !(again && p->is_kept[b]);
    for (int k = p->program->n_ops - 1; k >= 0; k--) {
        const mlip_op *op = &p->program->op[k];
        runs[k] = op->segment == segment &&
                  (op->n_out == 0 ? outputs : any_of(wanted, op->out, op->n_out));
        for (int i = 0; i < op->n_in; i++)
            wanted[op->in[i]] |= runs[k] && !(again && p->is_kept[op->in[i]]);
    }

    block_set written = {false};
    for (int k = 0; k < p->program->n_ops; k++) {
        const mlip_op *op = &p->program->op[k];
        if (runs[k])
            add_step(p, MLIP_STEP_FORWARD, segment, k, any_of(written, op->out, op->n_out));
        for (int i = 0; i < op->n_out; i++)
            written[op->out[i]] |= runs[k];
    }
}

static void plan_forward(planner *p, int segment)
{
    block_set wanted;
    for (int b = 0; b < MLIP_MAX_PROGRAM_BLOCKS; b++)
        wanted[b] = p->is_kept[b];
    add_forward(p, segment, wanted, !mlip_plan_trains(p->plan), false);
    p->stage++;
    if (mlip_plan_trains(p->plan)) /* it has no ghosts */
        return;
    for (int b = 0; b < p->program->n_blocks; b++)
        if (p->program->block[b].segment == segment && p->program->block[b].has_halo)
            add_whole_step(p, MLIP_STEP_TO_GHOSTS, b);
}

/* Clears an adjoint before its first use, with a step of the kind that suits it. */
static void start_adjoint(planner *p, mlip_step_kind kind, int segment, int block)
{
    const bool is_scattered = kind == MLIP_STEP_CLEAR_SUMS;
    if (!p->needs_adjoint[block] || p->has_adjoint[block] || p->is_gathered[block] != is_scattered)
        return;
    p->has_adjoint[block] = true;
    if (is_scattered)
        add_whole_step(p, kind, block);
    else
        add_step(p, kind, segment, block, false);
}

/* Every kernel adds to its inputs' adjoints. A few can overwrite them instead, which spares a
 * clear. */
static void add_backward(planner *p, int k)
{
    const mlip_op *op = &p->program->op[k];
    for (int i = 0; i < op->n_out; i++)
        start_adjoint(p, MLIP_STEP_CLEAR_TILE, op->segment, op->out[i]);
    const bool can_overwrite =
        op->kind == MLIP_OP_linear || op->kind == MLIP_OP_contract || op->kind == MLIP_OP_output;
    const bool adds = !can_overwrite || any_of(p->has_adjoint, op->in, op->n_in);
    for (int i = 0; i < op->n_in; i++)
        p->has_adjoint[op->in[i]] |= !adds;
    for (int i = 0; i < op->n_in; i++)
        start_adjoint(p, MLIP_STEP_CLEAR_TILE, op->segment, op->in[i]);
    add_step(p, MLIP_STEP_BACKWARD, op->segment, k, adds);
}

static void plan_backward(planner *p, int segment)
{
    const bool trains = mlip_plan_trains(p->plan);
    for (int b = 0; b < p->program->n_blocks; b++) {
        if (p->program->block[b].segment != segment || !p->plan->adjoint[b].is_scattered)
            continue;
        add_whole_step(p, MLIP_STEP_MERGE_SUMS, b);
        if (p->program->block[b].has_halo && !trains)
            add_whole_step(p, MLIP_STEP_TO_OWNERS, b);
    }

    block_set wanted = {false};
    for (const mlip_op *op = p->program->op; op < p->program->op + p->program->n_ops; op++)
        if (op->segment == segment && varies(p, op))
            for (int i = 0; i < op->n_in; i++) {
                start_adjoint(p, MLIP_STEP_CLEAR_SUMS, segment, op->in[i]);
                wanted[op->in[i]] |= mlip_backward_reads_input(p->plan, op);
            }
    add_forward(p, segment, wanted, segment == p->last_segment && !trains, true);
    for (int k = p->program->n_ops - 1; k >= 0; k--)
        if (p->program->op[k].segment == segment && varies(p, &p->program->op[k]))
            add_backward(p, k);
    p->stage++;
}

void mlip_plan_create(const mlip_program *program, mlip_run run, mlip_plan *plan)
{
    *plan = (mlip_plan){.run = run};
    planner p = {.program = program, .plan = plan, .last_segment = program->n_segments - 1};
    study_blocks(&p);
    choose_arenas(&p);

    const bool goes_back = run != MLIP_RUN_PREPARE && run != MLIP_RUN_ENERGY;
    for (int segment = 0; segment < program->n_segments; segment++)
        if (mlip_segment_is_fixed(segment) == (run == MLIP_RUN_PREPARE) &&
            !(goes_back && segment == p.last_segment))
            plan_forward(&p, segment);
    if (goes_back)
        for (int segment = p.last_segment; segment >= 0; segment--)
            plan_backward(&p, segment);
    mlip_plan_place(program, plan);
}
