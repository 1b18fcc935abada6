/* SOAP's next bases, on the host: one step of orthogonal iteration on each second moment. */
#include "train/soap.h"

#include <math.h>
#include <string.h>

enum { ROOM = MLIP_SOAP_SIDE * MLIP_SOAP_SIDE };

/* Added to the diagonal, as a share of its largest entry. Directions that the gradients have barely
 * touched then stay where they are, and do not follow the rounding. */
static const double shift = 1e-7;

static void order_by_size(const double *diagonal, int n, int *order)
{
    for (int i = 0; i < n; i++) {
        int place = i;
        for (; place > 0 && diagonal[order[place - 1]] < diagonal[i]; place--)
            order[place] = order[place - 1];
        order[place] = i;
    }
}

/* The moment is written in the present basis, so its own columns are the next iterates. */
static void find_turn(const mlip_fit *fit, int n, void *matrix)
{
    const mlip_engine *engine = fit->engine;
    const size_t padded = MLIP_SOAP_PADDED(n);
    double diagonal[MLIP_SOAP_SIDE], vectors[ROOM];
    int order[MLIP_SOAP_SIDE] = {0};
    for (int i = 0; i < n; i++)
        diagonal[i] = mlip_real_at(engine, matrix, i * (padded + 1));
    order_by_size(diagonal, n, order);
    const double largest = mlip_real_at(engine, matrix, order[0] * (padded + 1));
    const double scale = largest > 0 ? 1 / largest : 0;
    /* Rows and columns are both in order, so that the reflections leave exact zeros as they are. */
    for (int v = 0; v < n; v++)
        for (int i = 0; i < n; i++)
            vectors[v * n + i] =
                scale * mlip_real_at(engine, matrix, order[v] * padded + order[i]) +
                (i == v ? shift : 0);
    fit->soap->orthonormalise(n, vectors);
    for (int v = 0; v < n; v++)
        for (int i = 0; i < n; i++)
            mlip_set_real(engine, matrix, order[i] * padded + v, vectors[v * n + i]);
}

static void find_share(mlip_engine *engine, int worker, const void *context)
{
    const mlip_fit *fit = context;
    const mlip_soap *soap = fit->soap;
    const size_t n_ranks = fit->reducer.n_ranks > 1 ? (size_t)fit->reducer.n_ranks : 1;
    for (size_t tile = 0; tile < soap->n_turning; tile++) {
        if (tile / n_ranks % (size_t)engine->backend->workers != (size_t)worker)
            continue;
        for (size_t side = LEFT; side <= RIGHT; side++) {
            void *matrix = mlip_reals_after(engine, soap->host_turn.at, (2 * tile + side) * ROOM);
            const int n = soap->turning.at[tile].size[side];
            const bool is_ours = tile % n_ranks == (size_t)fit->reducer.rank;
            const size_t used = is_ours ? (size_t)n * MLIP_SOAP_PADDED(n) : 0;
            if (is_ours)
                find_turn(fit, n, matrix);
            memset(mlip_reals_after(engine, matrix, used), 0,
                   (ROOM - used) * engine->backend->real_size);
        }
    }
}

/* One rank finds each turn and the others add zeros to it. So all have the same bits, even where
 * their LAPACKs round differently. */
void mlip_soap_find_turns(mlip_fit *fit)
{
    mlip_on_each_worker(fit->engine, find_share, fit);
    if (fit->reducer.n_ranks > 1)
        fit->reducer.sum(fit->soap->host_turn.at, 2 * fit->soap->n_turning * ROOM,
                         fit->engine->backend->real_size == sizeof(double));
}
