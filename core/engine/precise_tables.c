/* A derivative is a difference of near neighbours in a table, so it magnifies their rounding. An
 * imported model has several hundred knots, and a radial network in floats would then cost its
 * forces a digit. So a second engine, in double and on the host, fills such a model's tables. */
#include "engine/engine.h"

#include "support/error.h"

/* Of a channel's first row; the rows follow a lane apart. The two engines' lanes differ. */
static size_t column_start(const mlip_engine *engine, int block, int channel)
{
    const mlip_program *program = engine->program;
    const size_t slot = (size_t)mlip_channel_slot(program, &program->block[block], channel);
    const size_t lanes = (size_t)program->lanes;
    return slot / lanes * lanes * (size_t)engine->tables.n_rows + slot % lanes;
}

static mlip_status copy_table(mlip_engine *engine, int block, mlip_error *err)
{
    mlip_engine *maker = engine->tables.maker;
    const size_t n_rows = (size_t)engine->tables.n_rows;
    const size_t count = n_rows * (size_t)engine->program->block[block].width;
    float *rounded = calloc(count + 1, sizeof *rounded);
    if (!rounded)
        return mlip_out_of_memory(err);
    for (int channel = 0; channel < engine->program->block[block].channels; channel++) {
        const double *from =
            (double *)mlip_fixed_block(maker, block) + column_start(maker, block, channel);
        float *to = rounded + column_start(engine, block, channel);
        for (size_t row = 0; row < n_rows; row++)
            to[row * (size_t)engine->program->lanes] =
                (float)from[row * (size_t)maker->program->lanes];
    }
    engine->backend->upload(engine->backend, mlip_fixed_block(engine, block), rounded,
                            count * sizeof *rounded);
    free(rounded);
    return MLIP_OK;
}

mlip_status mlip_tables_refine(mlip_engine *engine, mlip_error *err)
{
    mlip_engine *maker = engine->tables.maker;
    MLIP_TRY(mlip_tables_follow(maker, &engine->tables, err));
    for (const mlip_op *op = engine->program->op; op < engine->program->op + engine->program->n_ops;
         op++)
        if (op->kind == MLIP_OP_spline)
            MLIP_TRY(copy_table(engine, op->out[0], err));
    if (engine->tables.are_whole) /* they will last */
        mlip_release(&maker->pool, &maker->worker[0].arena[MLIP_ARENA_KNOTS]);
    return MLIP_OK;
}
