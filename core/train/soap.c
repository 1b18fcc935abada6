/* SOAP (Vyas et al., arXiv:2409.11321) is Adam in the eigenbases of a weight matrix's second
 * moments, the running means of G G^T and G^T G. docs/internals.md has the equations.
 *
 * The moments and Adam's state are all kept in the present bases, where small eigenvalues keep
 * their digits, and are turned along with them. */
#include "train/soap.h"

#include <math.h>
#include <stdlib.h>

enum { ROOM = MLIP_SOAP_SIDE * MLIP_SOAP_SIDE };
/* After the first steps, the moments take in only every other gradient and the bases seldom turn.
 * That keeps the optimiser to a small share of a step. */
enum { FIRST_STEPS = 4, MOMENT_STEPS = 2, TURN_STEPS = 20 };

static const double moment_decay = 0.9;
static const double whitening_floor = 1e-6; /* of the largest eigenvalue */
/* Adam's epsilon, as a share of the gradient's RMS. Without it, directions that only rounding
 * reaches would take full steps. */
static const double gradient_floor = 1e-5;

enum { GRADIENT = MLIP_SOAP_WORK, HALF_WAY, WHITENED };

/* Some tiles, and the memory that they work in. */
typedef struct {
    mlip_fit *fit;
    const mlip_update *update;
    double gradient_scale;
    mlip_soap_args memory;
    int64_t n_tiles;
} batch;

static void launch(const batch *b, mlip_kernel kernel, mlip_soap_args args)
{
    const bool by_patch = kernel == MLIP_KERNEL_soap_product || kernel == MLIP_KERNEL_soap_adam;
    args.tile = b->memory.tile;
    args.slot = b->memory.slot;
    args.state = b->memory.state;
    args.turn = b->memory.turn;
    args.work = b->memory.work;
    mlip_backend *backend = b->fit->engine->backend;
    backend->launch(backend, &(mlip_launch){.kernel = kernel,
                                            .args = &args,
                                            .count = b->n_tiles * (by_patch ? MLIP_SOAP_PATCHES
                                                                            : MLIP_SOAP_SIDE),
                                            .width = MLIP_SOAP_SIDE});
}

/* x = left^T x right, where x's rows and columns are those of the given sides. */
static void transform(const batch *b, int x, int left, int right, int rows, int columns,
                      bool squares)
{
    launch(b, MLIP_KERNEL_soap_product,
           (mlip_soap_args){.out = HALF_WAY,
                            .in = x,
                            .other = left,
                            .rows = columns,
                            .depth = rows,
                            .columns = rows,
                            .squares = squares});
    launch(b, MLIP_KERNEL_soap_product,
           (mlip_soap_args){.out = x,
                            .in = HALF_WAY,
                            .other = right,
                            .rows = rows,
                            .depth = columns,
                            .columns = columns,
                            .squares = squares});
}

static void transform_tile(const batch *b, int x, int pair, bool squares)
{
    transform(b, x, pair + LEFT, pair + RIGHT, LEFT, RIGHT, squares);
}

/* The gradient is first whitened on its other side, as in KL-Shampoo (Lin et al.,
 * arXiv:2509.03378). Otherwise that side's few largest directions would be all that counts. */
static void add_to_moment(const batch *b, int side)
{
    const int other = 1 - side;
    launch(b, MLIP_KERNEL_soap_copy,
           (mlip_soap_args){.out = WHITENED,
                            .in = GRADIENT,
                            .other = MLIP_SOAP_MOMENT + other,
                            .rows = other,
                            .columns = side,
                            .transposes = side == LEFT,
                            .whitens = true,
                            .factor = whitening_floor});
    launch(b, MLIP_KERNEL_soap_product,
           (mlip_soap_args){.out = MLIP_SOAP_MOMENT + side,
                            .in = WHITENED,
                            .other = WHITENED,
                            .rows = side,
                            .depth = other,
                            .columns = side,
                            .keep = moment_decay});
}

static void move_weights(const batch *b)
{
    const mlip_engine *engine = b->fit->engine;
    const mlip_update *update = b->update;
    launch(b, MLIP_KERNEL_soap_gather,
           (mlip_soap_args){.out = GRADIENT,
                            .weight = engine->weights.value.data,
                            .keep = update->ridge,
                            .gradient = engine->worker[0].weight_gradient.data,
                            .factor = b->gradient_scale});
    transform_tile(b, GRADIENT, MLIP_SOAP_BASIS, false);
    if (update->step <= FIRST_STEPS || update->step % MOMENT_STEPS == 0) {
        add_to_moment(b, LEFT);
        add_to_moment(b, RIGHT);
    }
    launch(b, MLIP_KERNEL_soap_adam,
           (mlip_soap_args){.in = GRADIENT, .beta1 = update->beta1, .beta2 = update->beta2});
    transform_tile(b, GRADIENT, MLIP_SOAP_INVERSE, false);
    launch(b, MLIP_KERNEL_soap_scatter,
           (mlip_soap_args){.in = GRADIENT,
                            .weight = engine->weights.value.data,
                            .keep = 1 - update->rate * update->weight_decay});
}

static void copy_moments(const batch *b)
{
    for (int side = LEFT; side <= RIGHT; side++)
        launch(b, MLIP_KERNEL_soap_copy,
               (mlip_soap_args){.out = MLIP_SOAP_TURN + side,
                                .in = MLIP_SOAP_MOMENT + side,
                                .rows = side,
                                .columns = side});
}

/* Variances add as those of independent numbers do, with the squares of the turns. */
static void turn_state(const batch *b)
{
    transform_tile(b, MLIP_SOAP_MEAN, MLIP_SOAP_TURN, false);
    transform_tile(b, MLIP_SOAP_VARIANCE, MLIP_SOAP_TURN, true);
    for (int side = LEFT; side <= RIGHT; side++) {
        const int turn = MLIP_SOAP_TURN + side;
        const int basis = MLIP_SOAP_BASIS + side, inverse = MLIP_SOAP_INVERSE + side;
        transform(b, MLIP_SOAP_MOMENT + side, turn, turn, side, side, false);
        launch(b, MLIP_KERNEL_soap_product,
               (mlip_soap_args){.out = basis,
                                .in = inverse,
                                .other = turn,
                                .rows = side,
                                .depth = side,
                                .columns = side});
        launch(b, MLIP_KERNEL_soap_copy,
               (mlip_soap_args){
                   .out = inverse, .in = basis, .rows = side, .columns = side, .transposes = true});
    }
}

typedef struct {
    batch all;
    void (*run)(const batch *b);
} stage;

/* A CPU's thread takes one tile through the whole stage, while that is in its cache. */
static void run_share(mlip_engine *engine, int worker, const void *context)
{
    const stage *s = context;
    batch one = s->all;
    one.n_tiles = 1;
    one.memory.work =
        mlip_reals_after(engine, one.memory.work, (size_t)worker * MLIP_SOAP_N_WORK * ROOM);
    for (int64_t tile = worker; tile < s->all.n_tiles; tile += engine->backend->workers) {
        one.memory.tile = s->all.memory.tile + tile;
        one.memory.turn = mlip_reals_after(engine, s->all.memory.turn, 2 * (size_t)tile * ROOM);
        s->run(&one);
    }
}

static void run_stage(batch all, void (*run)(const batch *b))
{
    mlip_engine *engine = all.fit->engine;
    if (engine->backend->on_host)
        mlip_on_each_worker(engine, run_share, &(stage){all, run});
    else
        run(&all);
}

static batch with_tiles(batch b, const mlip_soap_tile *tiles, size_t count)
{
    mlip_soap *soap = b.fit->soap;
    b.n_tiles = (int64_t)count;
    b.memory.tile =
        mlip_stage(&b.fit->engine->pool, &soap->list, tiles, count * sizeof *tiles, false);
    return b;
}

/* A failing device is reported later, since the other ranks are waiting for this one's turns. */
static void turn_bases(batch b)
{
    mlip_soap *soap = b.fit->soap;
    mlip_backend *backend = b.fit->engine->backend;
    const size_t bytes = 2 * soap->n_turning * ROOM * backend->real_size;
    b = with_tiles(b, soap->turning.at, soap->n_turning);
    b.memory.turn = soap->turn.data;
    run_stage(b, copy_moments);
    backend->download(backend, soap->host_turn.at, soap->turn.data, bytes);
    mlip_wait(backend);
    mlip_soap_find_turns(b.fit);
    backend->upload(backend, soap->turn.data, soap->host_turn.at, bytes);
    run_stage(b, turn_state);
}

/* An element's own weights move only in steps whose frames have it, and count only those steps. */
static void list_tiles(mlip_fit *fit, const mlip_update *update, double epsilon)
{
    mlip_soap *soap = fit->soap;
    const mlip_program *program = fit->engine->program;
    float moves[1 + MLIP_MAX_ATOMIC_NUMBER] = {1};
    for (int z = 0; z < program->n_elements; z++)
        moves[1 + z] = program->n_elements == 1 || fit->has_element[z];
    if (fit->reducer.sum && program->n_elements > 1)
        fit->reducer.sum(moves, 1 + (size_t)program->n_elements, false);
    for (int counter = 0; counter <= program->n_elements; counter++)
        soap->n_steps[counter] += moves[counter] > 0;

    soap->n_moving = 0;
    soap->n_turning = 0;
    for (size_t i = 0; i < soap->n_tiles; i++) {
        mlip_soap_tile tile = soap->tiles.at[i];
        if (moves[tile.counter] == 0 || program->parameter[tile.parameter].is_frozen)
            continue;
        const double n = soap->n_steps[tile.counter];
        const double root_correction = sqrt(1 - pow(update->beta2, n));
        tile.step = update->rate * root_correction / (1 - pow(update->beta1, n));
        tile.epsilon = epsilon * root_correction;
        soap->moving.at[soap->n_moving++] = tile;
        if (n <= FIRST_STEPS || fmod(n, TURN_STEPS) == 0)
            soap->turning.at[soap->n_turning++] = tile;
    }
}

static mlip_status reserve(mlip_fit *fit, mlip_error *err)
{
    mlip_soap *soap = fit->soap;
    mlip_pool *pool = &fit->engine->pool;
    const mlip_backend *backend = fit->engine->backend;
    const size_t room = ROOM * backend->real_size;
    const size_t at_once = backend->on_host ? (size_t)backend->workers : soap->n_moving;
    mlip_reserve(pool, &soap->work, at_once * MLIP_SOAP_N_WORK * room);
    mlip_reserve(pool, &soap->turn, 2 * soap->n_turning * room);
    mlip_reserve(pool, &soap->list, soap->n_tiles * sizeof(mlip_soap_tile));
    MLIP_TRY(mlip_pool_check(pool, err));
    return mlip_grow(&soap->host_turn, 2 * soap->n_turning * room + 1) ? MLIP_OK
                                                                       : mlip_out_of_memory(err);
}

static mlip_status step(mlip_fit *fit, const mlip_update *update, double gradient_scale,
                        mlip_error *err)
{
    mlip_soap *soap = fit->soap;
    const double usual_gradient =
        gradient_scale * fit->gradient_norm / sqrt((double)fit->engine->program->n_real_weights);
    list_tiles(fit, update, gradient_floor * usual_gradient + 1e-18);
    MLIP_TRY(reserve(fit, err));
    const batch b = {
        .fit = fit,
        .update = update,
        .gradient_scale = gradient_scale,
        .memory = {.slot = soap->slot.data, .state = soap->state, .work = soap->work.data}};
    if (soap->n_moving > 0)
        run_stage(with_tiles(b, soap->moving.at, soap->n_moving), move_weights);
    if (soap->n_turning > 0)
        turn_bases(b);
    return MLIP_OK;
}

static mlip_status add_state(mlip_fit *fit, mlip_error *err)
{
    fit->soap = calloc(1, sizeof *fit->soap);
    if (!fit->soap)
        return mlip_out_of_memory(err);
    const size_t n_counters = 1 + (size_t)fit->engine->program->n_elements;
    MLIP_TRY(mlip_state_add(fit, "steps", MLIP_STATE_ON_HOST, n_counters, err));
    fit->soap->n_steps = mlip_state_data(fit, "steps");
    return mlip_soap_add_tiles(fit, err);
}

/* The engine's pool holds the buffers. */
static void destroy(mlip_fit *fit)
{
    mlip_soap *soap = fit->soap;
    if (!soap)
        return;
    free(soap->tiles.at);
    free(soap->moving.at);
    free(soap->turning.at);
    free(soap->host_turn.at);
    free(soap);
}

mlip_status mlip_fit_create_soap(const mlip_model *start, const mlip_options *options,
                                 mlip_orthonormaliser *orthonormalise, mlip_fit **fit,
                                 mlip_error *err)
{
    static const mlip_optimiser soap = {"soap", add_state, step, destroy};
    MLIP_TRY(mlip_fit_create_with(&soap, start, options, fit, err));
    (*fit)->soap->orthonormalise = orthonormalise;
    return MLIP_OK;
}
