/* The engine's state, and the calls between its files. */
#ifndef MLIP_ENGINE_ENGINE_H
#define MLIP_ENGINE_ENGINE_H

#include "engine/memory.h"
#include "mlip/profile.h"
#include "mlip/ranges.h"
#include "program/plan.h"
#include "support/array.h"

#include <math.h>

typedef struct {
    int64_t first, count;
} mlip_span;

/* Each worker adds into buffers of its own. They are merged into the first worker's in a fixed
 * order, so the same number of workers gives the same bits. */
typedef struct {
    int32_t first_atom, end_atom;
    mlip_buffer arena[MLIP_N_ARENAS]; /* the first worker also holds those that are shared */
    mlip_buffer sums;                 /* doubles: [frames][MLIP_FRAME_SUMS], then the forces */
    mlip_buffer weight_gradient;
} mlip_worker;

/* The rows that a device sends through the host for the halo: the border's, then those of the
 * ghosts that are no images. */
typedef struct {
    int32_t n_border, n_rows;
    MLIP_ARRAY(int32_t) sent, row; /* the second is as in mlip_rows */
    MLIP_ARRAY(char) host;
    mlip_buffer index, packed;
} mlip_halo_stage;

/* The rows of the radial tables that are there now. */
typedef struct {
    int32_t n_rows;
    bool are_stale; /* the weights or the rows have changed since they were filled */
    bool are_whole; /* they serve any pair of the elements in use, at any length */
    bool are_many;  /* they overflow the cache, as those of several pairs do, so a CPU orders its
                       work by them */
    bool is_in_use[MLIP_MAX_ATOMIC_NUMBER];
    mlip_grid grid; /* its arrays are the back end's */
    MLIP_ARRAY(int32_t) pair_number, row, is_live;
    MLIP_ARRAY(int32_t) marks; /* laid out as `row`: whether each interval is in use */
    MLIP_ARRAY(mlip_sample) sample;
    MLIP_ARRAY(double) scratch;
    mlip_buffer device_pair_number, device_row, device_is_live, device_marks;
    const int32_t *live_rows; /* is_live, where kernels can read it */
    mlip_engine *maker;       /* see precise_tables.c; may be NULL */
} mlip_tables;

/* What the back end holds of the model. */
typedef struct {
    size_t count; /* program->n_weights, rounded up to whole MLIP_NORM_CHUNKs */
    mlip_buffer value;
    mlip_buffer transposed;  /* each linear op's matrices, at the same offset */
    mlip_buffer matrix_rows; /* of those, as mlip_matrix_row */
    int64_t n_matrix_rows;
    mlip_buffer op, species, each_element; /* two arrays of the program, and 0, 1, 2 ... */
} mlip_engine_weights;

/* The host's copies of the arrays that a caller keeps on the device. */
typedef struct {
    MLIP_ARRAY(int64_t) first_pair;
    MLIP_ARRAY(int32_t) element, frame, image_of;
} mlip_host_copies;

/* The system of the present call, and its edges. */
typedef struct {
    /* As the caller gave them, but the host can read first_pair, element, frame and image_of. */
    mlip_system system;
    const int32_t *image_of;
    bool on_device;
    mlip_host_copies copies;
    int32_t n_rows; /* of the senders' features and forces: no ghosts without a halo */
    bool is_present[MLIP_MAX_ATOMIC_NUMBER];
    int32_t only_element;  /* -1 unless exactly one is present */
    bool has_pairs;        /* its pairs are checked and staged */
    mlip_graph_args args;  /* as kernels see it */
    const double *centred; /* see mlip_op_args; only if the program has_moments */
    void *features;        /* likewise; only if this call needs them */
    MLIP_ARRAY(double) host_centred, host_sums;

    /* Numbering the edges without gaps makes the host wait. So on a device they keep the places of
     * their pairs, unless the program has blocks on edges. */
    bool is_gapless;
    MLIP_ARRAY(mlip_edge_span) host_edges_of; /* [atoms + 1], if is_gapless */
    int64_t n_edge_rows, max_edges;           /* with the gaps; of any one atom, if is_gapless */
    int64_t n_edges;                          /* at the end of the last call */

    mlip_buffer position, element, frame, first_pair, sender, shift, cell, centred_copy, atom_seed;
    mlip_buffer image_of_copy, faults, kept_pair, edges_of, edge, edge_adjoint;
    mlip_buffer atom_output[MLIP_N_OUTPUTS], atom_virial;
    mlip_halo_stage halo_stage;
} mlip_graph;

/* The wall and the grade. An engine that trains has neither. */
typedef struct {
    mlip_wall wall; /* its arrays are the back end's copies of these two */
    MLIP_ARRAY(mlip_wall_element) host_element;
    MLIP_ARRAY(mlip_wall_pair) host_pair;
    MLIP_ARRAY(double) host_copy;
    mlip_buffer element, pair, blend;
    mlip_buffer map, features, grade; /* the map is empty if the model has no grade */
    bool has_floor;                   /* the energy depends on the grade */
} mlip_beyond;

typedef struct {
    mlip_profile *profile; /* NULL unless one is being taken */
    double clock;          /* at its last entry */
    mlip_buffer peak_sums;
} mlip_profiler;

/* An engine that trains has new weights at each call, so its tables never last. */
typedef enum { MLIP_EVALUATES, MLIP_TRAINS } mlip_mode;

struct mlip_engine {
    mlip_mode mode;
    mlip_settings settings;
    mlip_backend *backend;
    char summary[800];
    mlip_pool pool;
    mlip_program *program;
    mlip_plan plan[MLIP_N_RUNS];
    mlip_worker *worker; /* [backend->workers] */

    mlip_engine_weights weights;
    mlip_graph graph;
    mlip_tables tables;
    mlip_beyond beyond;
    mlip_profiler profiler;
};

/* mlip_engine_create is this, with MLIP_EVALUATES. */
mlip_status mlip_engine_create_for(mlip_mode mode, const mlip_model *model,
                                   const mlip_options *options, mlip_engine **engine,
                                   mlip_error *err);

/* ---- workers.c ---- */

typedef void mlip_job(mlip_engine *engine, int worker, const void *context);

void mlip_on_each_worker(mlip_engine *engine, mlip_job *job, const void *context);
void mlip_share_atoms(mlip_engine *engine);
mlip_span mlip_even_share(const mlip_engine *engine, int worker, int64_t count);
/* Shares a launch's rows evenly among the workers. */
void mlip_launch_shared(mlip_engine *engine, mlip_launch launch);

typedef struct {
    size_t member;  /* offsetof(mlip_worker, the buffer) */
    size_t offset;  /* in numbers */
    size_t count;   /* likewise */
    bool is_double; /* otherwise the back end's real */
} mlip_sums;

void mlip_clear_sums(mlip_engine *engine, mlip_sums sums);
void mlip_merge_sums(mlip_engine *engine, mlip_sums sums);

/* ---- system.c ---- */

/* Checks the caller's system, and puts it where kernels can read it. */
mlip_status mlip_system_take(mlip_engine *engine, const mlip_system *system,
                             const mlip_extras *extras, mlip_error *err);
bool mlip_has_shifts(const mlip_system *system); /* any but zeros */

/* Whether it is one rank's part of a simulation, whose atoms come and go. */
static inline bool mlip_is_domain(const mlip_graph *g)
{
    return g->system.halo || g->image_of;
}

/* ---- graph.c ---- */

/* Chooses the pairs that are edges. */
mlip_status mlip_graph_select(mlip_engine *engine, mlip_error *err);
/* Waits for the back end, and reports what the kernels have found wrong. Two atoms on one spot have
 * to wait for that until the halo's calls are done. */
mlip_status mlip_graph_finish(mlip_engine *engine, mlip_error *err);
/* Launches a kernel over each worker's atoms, with that worker's sums. */
void mlip_graph_launch(mlip_engine *engine, mlip_kernel kernel, mlip_seeds seeds);

/* ---- tables.c, precise_tables.c ---- */

/* Makes the tables serve the selected edges, with the present weights. */
mlip_status mlip_tables_update(mlip_engine *engine, mlip_error *err);
/* Gives the engine's tables the rows of another's, and fills them. */
mlip_status mlip_tables_follow(mlip_engine *engine, const mlip_tables *other, mlip_error *err);
/* Overwrites the tables, which have just been filled, with those of the table maker. */
mlip_status mlip_tables_refine(mlip_engine *engine, mlip_error *err);

/* ---- halo.c ---- */

/* Sets up the stage for a new list of pairs. */
mlip_status mlip_halo_prepare(mlip_engine *engine, mlip_error *err);
void mlip_halo_exchange(mlip_engine *engine, const mlip_block *block, void *data, bool to_owners);

/* ---- run.c, ops.c ---- */

/* A run cannot fail, once its memory is reserved. */
mlip_status mlip_engine_reserve(mlip_engine *engine, mlip_run run, mlip_error *err);
void mlip_engine_run(mlip_engine *engine, mlip_run run, mlip_seeds seeds);

typedef struct {
    mlip_engine *engine;
    const mlip_plan *plan;
    const mlip_seeds *seeds;
    int worker, segment;
    mlip_span rows, edges;           /* of the segment, and those that its atoms receive */
    int64_t capacity, edge_capacity; /* rows in the tile arenas */
} mlip_tile;

static inline mlip_span mlip_tile_span(const mlip_tile *tile, int block)
{
    return tile->engine->program->block[block].on_edges ? tile->edges : tile->rows;
}

mlip_view mlip_tile_view(const mlip_tile *tile, int block, bool is_adjoint);
void *mlip_fixed_block(mlip_engine *engine, int block); /* of a fixed segment */
void mlip_tile_run(const mlip_tile *tile, const mlip_step *step);

/* ---- weights.c ---- */

/* Uploads the model's weights and constants, and prepares what follows from them. */
mlip_status mlip_weights_load(mlip_engine *engine, const mlip_model *model, mlip_error *err);
/* Rebuilds the transposes, and has the tables follow, after the weights change on the device. */
void mlip_weights_changed(mlip_engine *engine);
/* Fills the blocks of one fixed segment that no op writes. */
mlip_status mlip_upload_sources(mlip_engine *engine, int segment, mlip_error *err);
/* Between a model's weights and a device array laid out like the engine's. */
mlip_status mlip_weights_upload(mlip_engine *engine, const mlip_model *model, void *to,
                                mlip_error *err);
mlip_status mlip_weights_download(mlip_engine *engine, const void *from, mlip_model *model,
                                  mlip_error *err);

/* ---- beyond.c ---- */

mlip_status mlip_beyond_load(mlip_engine *engine, const mlip_model *model, mlip_error *err);
void mlip_beyond_reserve(mlip_engine *engine, const mlip_findings *wanted); /* before a run */
bool mlip_beyond_records(const mlip_engine *engine, bool backward); /* whether that op runs */
/* After it. The first leaves the grades in their buffer, and the second hands over the rest. */
void mlip_beyond_grade(mlip_engine *engine, const mlip_findings *wanted);
mlip_status mlip_beyond_report(mlip_engine *engine, const mlip_findings *wanted, mlip_error *err);

/* ---- evaluate.c, centroid.c ---- */

/* All zeros asks for nothing. */
typedef struct {
    mlip_result result;
    mlip_findings findings;
    mlip_extras extras;      /* its grade is among the findings */
    const double *atom_seed; /* as in mlip_seeds, but on the host */
} mlip_request;

/* Leaves the outputs, and forces and virials if the run finds them, in the first worker's sums.
 * mlip_graph_finish has to follow. */
mlip_status mlip_predict(mlip_engine *engine, const mlip_system *system, mlip_run run,
                         const mlip_request *request, mlip_error *err);

/* mlip_evaluate, without the centroid virial and with it. */
mlip_status mlip_evaluate_once(mlip_engine *engine, const mlip_system *system,
                               const mlip_request *request, mlip_error *err);
mlip_status mlip_evaluate_centroid(mlip_engine *engine, const mlip_system *system,
                                   const mlip_request *request, mlip_error *err);

/* ---- profile.c ---- */

/* Each enters the time since the last entry. The first does nothing unless there is a profile. */
void mlip_profile_mark(mlip_engine *engine, const char *name, bool is_backward);
void mlip_profile_step(const mlip_tile *tile, const mlip_step *step);

static inline bool mlip_all_finite(const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}

/* Reads a host array of the back end's reals. */
static inline double mlip_real_at(const mlip_engine *engine, const void *array, size_t index)
{
    if (engine->backend->real_size == sizeof(float))
        return ((const float *)array)[index];
    return ((const double *)array)[index];
}

static inline void mlip_set_real(const mlip_engine *engine, void *array, size_t index, double value)
{
    if (engine->backend->real_size == sizeof(float))
        ((float *)array)[index] = (float)value;
    else
        ((double *)array)[index] = value;
}

/* NULL stays NULL. */
static inline void *mlip_reals_after(const mlip_engine *engine, const void *array, size_t count)
{
    return array ? (char *)array + count * engine->backend->real_size : NULL;
}

#endif
