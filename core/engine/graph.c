/* From the system's pairs to its edges. */
#include "engine/engine.h"

#include "geometry/overlap.h"
#include "support/error.h"

#include <sys/param.h>

static mlip_status close_gaps(mlip_graph *g, mlip_backend *backend, mlip_error *err)
{
    const size_t n_atoms = (size_t)g->system.n_atoms;
    if (!mlip_grow(&g->host_edges_of, n_atoms + 1))
        return mlip_out_of_memory(err);
    mlip_edge_span *of = g->host_edges_of.at;
    backend->download(backend, of, g->args.edges_of, n_atoms * sizeof *of);
    MLIP_TRY(backend->finish(backend, err));
    g->max_edges = 0;
    of[0].first = 0;
    for (size_t i = 0; i < n_atoms; i++) {
        g->max_edges = MAX(g->max_edges, of[i].count);
        of[i + 1].first = of[i].first + of[i].count;
    }
    backend->upload(backend, g->args.edges_of, of, n_atoms * sizeof *of);
    g->n_edge_rows = of[n_atoms].first;
    return MLIP_OK;
}

mlip_status mlip_graph_select(mlip_engine *engine, mlip_error *err)
{
    mlip_graph *g = &engine->graph;
    engine->backend->clear(engine->backend, g->args.faults, sizeof(mlip_faults));
    mlip_graph_launch(engine, MLIP_KERNEL_select_edges, (mlip_seeds){0});
    g->n_edge_rows = g->system.first_pair[g->system.n_atoms];
    return g->is_gapless ? close_gaps(g, engine->backend, err) : MLIP_OK;
}

/* Edges are refused when they are too short, and when they have no length at all. */
static mlip_status report_bad_pair(mlip_engine *engine, const int32_t pair[2], mlip_error *err)
{
    double position[2][3];
    for (int i = 0; i < 2; i++)
        engine->backend->download(engine->backend, position[i],
                                  engine->graph.args.position + 3 * (size_t)pair[i],
                                  sizeof *position);
    MLIP_TRY(engine->backend->finish(engine->backend, err));
    for (int i = 0; i < 2; i++)
        if (!mlip_all_finite(position[i], 3)) {
            (void)mlip_fail(err, 0, "a position is not finite");
            err->atom[0] = pair[i];
            return MLIP_ERROR_NOT_FINITE;
        }
    (void)mlip_fail(err, 0, "two atoms overlap: they are within %g angstrom", MLIP_OVERLAP);
    memcpy(err->atom, pair, sizeof err->atom);
    return MLIP_ERROR_OVERLAP;
}

mlip_status mlip_graph_finish(mlip_engine *engine, mlip_error *err)
{
    mlip_faults found;
    engine->backend->download(engine->backend, &found, engine->graph.args.faults, sizeof found);
    MLIP_TRY(engine->backend->finish(engine->backend, err));
    if (found.n_strays > 0)
        return mlip_fail(err, MLIP_ERROR_INPUT,
                         "bad system: a sender is neither an atom nor a ghost");
    return found.n_overlaps > 0 ? report_bad_pair(engine, found.atom, err) : MLIP_OK;
}

static void launch_on_atoms(mlip_engine *engine, int worker, const void *context)
{
    const mlip_worker *w = &engine->worker[worker];
    mlip_launch launch = *(const mlip_launch *)context;
    mlip_graph_args args = *(const mlip_graph_args *)launch.args;
    args.frame_sum = w->sums.data;
    if (args.force)
        args.force = args.frame_sum + (size_t)engine->graph.system.n_frames * MLIP_FRAME_SUMS;
    launch.args = &args;
    launch.first = w->first_atom;
    launch.count = w->end_atom - w->first_atom;
    engine->backend->launch(engine->backend, &launch);
}

void mlip_graph_launch(mlip_engine *engine, mlip_kernel kernel, mlip_seeds seeds)
{
    mlip_graph_args args = engine->graph.args;
    args.seeds = seeds;
    mlip_on_each_worker(engine, launch_on_atoms, &(mlip_launch){.kernel = kernel, .args = &args});
}
