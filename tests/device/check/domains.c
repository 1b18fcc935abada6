#include "check.h"

#include "engine/engine.h"

#include <pthread.h>
#include <string.h>

enum { N_SHIFTS = 5 * 5 * 5, N_ARRAYS = 6 };

typedef struct {
    domains *all;
    int32_t first;  /* its first atom in the whole */
    int32_t *owner; /* [atoms and ghosts]: the index in the whole */
    int32_t *element, *sender, *border, *image_of;
    int64_t *first_pair;
    double *position, *force, sums[7];
    mlip_system system;
    mlip_halo halo;
    mlip_result result;
    mlip_extras extras;
    mlip_engine *engine;
    mlip_rows rows; /* of the exchange under way, on the host */

    /* With on_device: the caller's own back end, whose stream is not the engine's. */
    mlip_pool pool;
    mlip_buffer array[N_ARRAYS];
} domain;

struct domains {
    layout how;
    int32_t n_atoms;
    pthread_barrier_t barrier;
    domain of[2];
};

static size_t count_rows(const domain *d)
{
    return (size_t)d->system.n_atoms + (size_t)d->system.n_ghosts;
}

static domain *home_of(domains *all, int32_t atom)
{
    return &all->of[atom >= all->of[0].system.n_atoms];
}

static size_t place_of(const mlip_rows *rows, int32_t atom, int k)
{
    const size_t row = (size_t)(rows->row ? rows->row[atom] : atom);
    return (row * rows->lines + k / rows->count) * rows->stride + k % rows->count;
}

static void transfer(const mlip_rows *to, int32_t i, const mlip_rows *from, int32_t j, bool adds)
{
    for (int k = 0; k < to->lines * to->count; k++) {
        const size_t a = place_of(to, i, k), b = place_of(from, j, k);
        if (to->is_double)
            ((double *)to->data)[a] =
                (adds ? ((double *)to->data)[a] : 0) + ((double *)from->data)[b];
        else
            ((float *)to->data)[a] = (adds ? ((float *)to->data)[a] : 0) + ((float *)from->data)[b];
    }
}

static void exchange_ghosts_of(domain *d, bool to_owners)
{
    for (int32_t g = d->system.n_atoms; g < (int32_t)count_rows(d); g++) {
        const domain *home = home_of(d->all, d->owner[g]);
        if (d->all->how.has_images && d->image_of[g] != g)
            continue;
        if (to_owners)
            transfer(&home->rows, d->owner[g] - home->first, &d->rows, g, true);
        else
            transfer(&d->rows, g, &home->rows, d->owner[g] - home->first, false);
    }
}

/* All wait, and the first does the copying for all. Rows on the device come through the host, in
 * the order of the engine's present stream. */
static void exchange(domain *self, const mlip_rows *rows, bool to_owners)
{
    domains *all = self->all;
    mlip_backend *backend = self->engine->backend;
    const size_t bytes = count_rows(self) * (size_t)rows->lines * (size_t)rows->stride *
                         (rows->is_double ? sizeof(double) : sizeof(float));
    self->rows = *rows;
    if (all->how.on_device) {
        self->rows.data = doubles(bytes / sizeof(double) + 1);
        self->rows.row = rows->row ? self->image_of : NULL;
        backend->download(backend, self->rows.data, rows->data, bytes);
        MUST(backend->finish(backend, &err));
    }
    pthread_barrier_wait(&all->barrier);
    for (int k = 0; k < all->how.n_domains && self == all->of; k++)
        exchange_ghosts_of(&all->of[k], to_owners);
    pthread_barrier_wait(&all->barrier);
    if (all->how.on_device) {
        backend->upload(backend, rows->data, self->rows.data, bytes);
        free(self->rows.data);
    }
}

static void to_ghosts(void *context, const mlip_rows *rows)
{
    exchange(context, rows, false);
}

static void to_owners(void *context, const mlip_rows *rows)
{
    exchange(context, rows, true);
}

/* [atoms][N_SHIFTS + 1]: one more than the row of each image, and then of the atom's first one. */
typedef int32_t known_rows[N_SHIFTS + 1];

/* The row of an image of an atom, which becomes a ghost if it is new. */
static int32_t row_of(domain *d, const mlip_system *whole, int32_t atom, const int32_t shift[3],
                      known_rows *known, int32_t *n_rows)
{
    int32_t *row = &known[atom][25 * shift[0] + 5 * shift[1] + shift[2] + N_SHIFTS / 2];
    if (*row)
        return *row - 1;
    const int32_t added = (*n_rows)++;
    *row = added + 1;
    known[atom][N_SHIFTS] = known[atom][N_SHIFTS] ? known[atom][N_SHIFTS] : *row;
    for (size_t x = 0; x < 3; x++)
        d->position[3 * (size_t)added + x] =
            whole->position[3 * (size_t)atom + x] + shift[x] * whole->cell[4 * x];
    d->owner[added] = atom;
    d->element[added] = whole->element[atom];
    d->image_of[added] = known[atom][N_SHIFTS] - 1;
    return added;
}

static void cut_out(domain *d, const mlip_system *whole, int32_t n_atoms)
{
    const int64_t *first_pair = whole->first_pair + d->first;
    const size_t room = (size_t)(first_pair[n_atoms] - first_pair[0] + n_atoms + 1);
    known_rows *known = calloc((size_t)whole->n_atoms, sizeof *known);
    d->owner = calloc(5 * room, sizeof *d->owner);
    d->element = d->owner + room;
    d->sender = d->element + room;
    d->border = d->sender + room;
    d->image_of = d->border + room;
    d->first_pair = calloc((size_t)n_atoms + 1, sizeof *d->first_pair);
    d->position = doubles(3 * room);
    d->force = doubles(3 * room);
    int32_t n_rows = 0;
    for (int32_t i = 0; i < n_atoms; i++) {
        row_of(d, whole, d->first + i, (const int32_t[3]){0}, known, &n_rows);
        d->first_pair[i + 1] = first_pair[i + 1] - first_pair[0];
    }
    for (int64_t pair = first_pair[0]; pair < first_pair[n_atoms]; pair++)
        d->sender[pair - first_pair[0]] =
            row_of(d, whole, whole->sender[pair], &whole->shift[3 * pair], known, &n_rows);
    free(known);
    const layout how = d->all->how;
    d->halo = (mlip_halo){d, to_ghosts, to_owners, d->border, 0};
    d->system = (mlip_system){.n_atoms = n_atoms,
                              .n_ghosts = n_rows - n_atoms,
                              .n_frames = 1,
                              .position = d->position,
                              .element = d->element,
                              .first_pair = d->first_pair,
                              .sender = d->sender,
                              .halo = how.has_images && how.n_domains == 1 ? NULL : &d->halo};
    d->result = (mlip_result){.energy = d->sums, .virial = d->sums + 1, .force = d->force};
    d->extras = (mlip_extras){.image_of = how.has_images ? d->image_of : NULL};
}

static void find_borders(domains *all)
{
    bool *is_sent = calloc((size_t)all->n_atoms, sizeof *is_sent);
    for (const domain *d = all->of; d < all->of + all->how.n_domains; d++)
        for (int32_t g = d->system.n_atoms; g < (int32_t)count_rows(d); g++)
            is_sent[d->owner[g]] |= !all->how.has_images || d->image_of[g] == g;
    for (int32_t i = 0; i < all->n_atoms; i++) {
        domain *home = home_of(all, i);
        if (is_sent[i])
            home->border[home->halo.n_border++] = i - home->first;
    }
    free(is_sent);
}

static void move_to_device(domain *d, const mlip_options *options)
{
    MUST(mlip_backend_create(options, &d->pool.backend, &err));
    const size_t rows = count_rows(d), n_atoms = (size_t)d->system.n_atoms, index = sizeof(int32_t);
    mlip_pool *pool = &d->pool;
    mlip_buffer *next = d->array;
    d->system.position = mlip_reserve_copy(pool, next++, d->position, 3 * rows * sizeof(double));
    d->system.element = mlip_reserve_copy(pool, next++, d->element, rows * index);
    d->system.first_pair =
        mlip_reserve_copy(pool, next++, d->first_pair, (n_atoms + 1) * sizeof(int64_t));
    d->system.sender =
        mlip_reserve_copy(pool, next++, d->sender, (size_t)d->first_pair[n_atoms] * index);
    d->result.force = mlip_reserve(pool, next++, 3 * rows * sizeof(double));
    if (d->extras.image_of)
        d->extras.image_of = mlip_reserve_copy(pool, next, d->image_of, rows * index);
    d->extras.on_device = true;
    d->extras.stream = pool->backend->own_stream;
    MUST(mlip_pool_check(pool, &err));
}

domains *domains_create(const mlip_model *model, const mlip_options *options, const crystal *c,
                        layout how)
{
    domains *all = calloc(1, sizeof *all);
    all->how = how;
    all->n_atoms = c->n_atoms;
    pthread_barrier_init(&all->barrier, NULL, (unsigned)how.n_domains);
    const int32_t split = how.n_domains == 1 ? c->n_atoms : c->n_atoms / 2 - 1;
    for (int k = 0; k < how.n_domains; k++) {
        domain *d = &all->of[k];
        *d = (domain){.all = all, .first = k * split};
        cut_out(d, mlip_batch_system(c->batch), k ? c->n_atoms - split : split);
        MUST(mlip_engine_create(model, options, &d->engine, &err));
        if (how.on_device) /* and not waited for: the stream has to see to that */
            move_to_device(d, options);
    }
    find_borders(all);
    return all;
}

void domains_destroy(domains *all)
{
    for (domain *d = all->of; d < all->of + all->how.n_domains; d++) {
        mlip_engine_destroy(&d->engine);
        mlip_pool_release(&d->pool);
        if (d->pool.backend)
            d->pool.backend->destroy(d->pool.backend);
        free(d->owner);
        free(d->first_pair);
        free(d->position);
        free(d->force);
    }
    pthread_barrier_destroy(&all->barrier);
    free(all);
}

static void *evaluate_domain(void *context)
{
    domain *d = context;
    MUST(mlip_evaluate_with(d->engine, &d->system, &d->result, &d->extras, &err));
    d->system.same_pairs = true;
    return NULL;
}

void domains_step(domains *all)
{
    if (all->how.n_domains == 1) {
        evaluate_domain(all->of);
        return;
    }
    pthread_t other;
    pthread_create(&other, NULL, evaluate_domain, &all->of[1]);
    evaluate_domain(all->of);
    pthread_join(other, NULL);
}

double *domains_results(const domains *all)
{
    double *found = doubles(7 + 3 * (size_t)all->n_atoms);
    for (const domain *d = all->of; d < all->of + all->how.n_domains; d++) {
        for (int i = 0; i < 7; i++)
            found[i] += d->sums[i];
        double *force = found + 7 + 3 * (size_t)d->first;
        const size_t bytes = 3 * sizeof *force * (size_t)d->system.n_atoms;
        mlip_backend *backend = d->pool.backend;
        if (backend) {
            backend->download(backend, force, d->result.force, bytes);
            MUST(backend->finish(backend, &err));
        } else {
            memcpy(force, d->force, bytes);
        }
    }
    return found;
}

mlip_engine *domains_engine(const domains *all)
{
    return all->of[0].engine;
}
