/* Cuts each matrix of weights into tiles, so that SOAP's memory and time grow only as the weights
 * do. The cuts count real rows and columns, so the state suits every back end, whatever it pads. */
#include "train/soap.h"

#include <stdlib.h>

typedef struct {
    MLIP_ARRAY(int32_t) slot;
    size_t n_slots;
} slot_table;

/* Where each row of one of the parameter's matrices starts, and then each column within a row. */
static bool add_slots(const mlip_program *program, const mlip_parameter *p, slot_table *table)
{
    if (!mlip_grow(&table->slot, table->n_slots + (size_t)p->rows + (size_t)p->columns) ||
        !table->slot.at)
        return false;
    for (int row = 0; row < p->rows; row++)
        table->slot.at[table->n_slots++] = mlip_row_slot(program, p, row) * p->padded_columns;
    for (int column = 0; column < p->columns; column++)
        table->slot.at[table->n_slots++] = mlip_column_slot(program, p, column);
    return true;
}

static bool add_tile(mlip_soap *soap, mlip_soap_tile tile)
{
    if (!mlip_grow(&soap->tiles, soap->n_tiles + 1))
        return false;
    for (int matrix = 0; matrix < MLIP_SOAP_TURN; matrix++) {
        const bool is_square = matrix >= MLIP_SOAP_MOMENT;
        const int rows = tile.size[is_square ? matrix % 2 : LEFT];
        const int columns = tile.size[is_square ? matrix % 2 : RIGHT];
        tile.state[matrix] = (int64_t)soap->n_state;
        soap->n_state += (size_t)rows * MLIP_SOAP_PADDED(columns);
    }
    soap->tiles.at[soap->n_tiles++] = tile;
    return true;
}

/* Part `index` of the fewest equal parts that fit a tile; its count is 0 after the last. */
static mlip_span cut(int length, int index)
{
    const int n_parts = length > MLIP_SOAP_SIDE ? 1 + (length - 1) / MLIP_SOAP_SIDE : 1;
    const int first = length * index / n_parts;
    return (mlip_span){first, index < n_parts ? length * (index + 1) / n_parts - first : 0};
}

static bool add_parameter(mlip_soap *soap, const mlip_program *program, int index,
                          slot_table *table)
{
    const mlip_parameter *p = &program->parameter[index];
    const int64_t first_slot = (int64_t)table->n_slots;
    bool fits = add_slots(program, p, table);
    for (int matrix = 0; matrix < p->stack; matrix++)
        for (int i = 0; cut(p->rows, i).count; i++)
            for (int j = 0; fits && cut(p->columns, j).count; j++) {
                const mlip_span rows = cut(p->rows, i), columns = cut(p->columns, j);
                const size_t before = (size_t)matrix * p->padded_rows * p->padded_columns;
                fits = add_tile(
                    soap, (mlip_soap_tile){.weight = (int64_t)(p->offset + before),
                                           .first_slot = {first_slot + rows.first,
                                                          first_slot + p->rows + columns.first},
                                           .size = {(int32_t)rows.count, (int32_t)columns.count},
                                           .parameter = index,
                                           .counter = p->by_element ? 1 + matrix : 0});
            }
    return fits;
}

static mlip_status start_bases(mlip_fit *fit, mlip_error *err)
{
    const mlip_soap *soap = fit->soap;
    mlip_backend *backend = fit->engine->backend;
    void *state = calloc(soap->n_state, backend->real_size);
    if (!state)
        return mlip_out_of_memory(err);
    for (const mlip_soap_tile *t = soap->tiles.at; t < soap->tiles.at + soap->n_tiles; t++)
        for (int matrix = MLIP_SOAP_BASIS; matrix < MLIP_SOAP_TURN; matrix++)
            for (int64_t i = 0, n = t->size[matrix % 2]; i < n; i++)
                mlip_set_real(fit->engine, state,
                              (size_t)(t->state[matrix] + i * (MLIP_SOAP_PADDED(n) + 1)), 1);
    backend->upload(backend, soap->state, state, soap->n_state * backend->real_size);
    free(state);
    return MLIP_OK;
}

mlip_status mlip_soap_add_tiles(mlip_fit *fit, mlip_error *err)
{
    mlip_soap *soap = fit->soap;
    mlip_engine *engine = fit->engine;
    slot_table table = {0};
    bool fits = true;
    for (int k = 0; fits && k < engine->program->n_parameters; k++)
        fits = add_parameter(soap, engine->program, k, &table);
    if (fits)
        mlip_reserve_copy(&engine->pool, &soap->slot, table.slot.at,
                          table.n_slots * sizeof *table.slot.at);
    free(table.slot.at);
    if (!fits || !mlip_grow(&soap->moving, soap->n_tiles) ||
        !mlip_grow(&soap->turning, soap->n_tiles))
        return mlip_out_of_memory(err);
    MLIP_TRY(mlip_state_add(fit, "tiles", MLIP_STATE_REALS, soap->n_state, err));
    soap->state = mlip_state_data(fit, "tiles");
    return start_bases(fit, err);
}
