#include "base/communicator.h"

#include "base/launcher.h"

#include <limits.h>
#include <math.h>
#include <omp.h>
#include <unistd.h>

#if MLIP_HAS_MPI
#include <mpi.h>
#if defined(OPEN_MPI) && __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif
#endif

static struct {
    int rank, size, node_rank, node_size;
    bool is_started;
    double order;
    mlip_status failure; /* once all ranks know of it */
    mlip_error cause;
} world = {.size = 1, .node_size = 1};

int comm_rank(void)
{
    return world.rank;
}

int comm_size(void)
{
    return world.size;
}

bool comm_is_root(void)
{
    return world.rank == 0;
}

mlip_options comm_engine_options(mlip_options options)
{
    options.node_rank = world.node_rank;
    const double share = floor((double)sysconf(_SC_NPROCESSORS_ONLN) / world.node_size);
    if (options.threads == 0 && world.node_size > 1 && !getenv("OMP_NUM_THREADS"))
        options.threads = (int)fmax(fmin(omp_get_max_threads(), share), 1);
    return options;
}

void comm_order_failure(double order)
{
    world.order = order;
}

#if MLIP_HAS_MPI

static void start_mpi(void)
{
    int granted;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &granted);
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.size);
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &world.node_rank);
    MPI_Comm_size(node, &world.node_size);
    MPI_Comm_free(&node);
    world.is_started = true;
}

void comm_finalize(void)
{
    if (world.is_started)
        MPI_Finalize();
}

static void share_failure(mlip_status own, const mlip_error *err)
{
    struct {
        double order;
        int rank;
    } first = {own == MLIP_OK ? INFINITY : world.order, world.rank};
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_DOUBLE_INT, MPI_MINLOC, MPI_COMM_WORLD);
    if (isinf(first.order))
        return;
    if (first.rank == world.rank)
        world.cause = *err;
    MPI_Bcast(&world.cause, sizeof world.cause, MPI_BYTE, first.rank, MPI_COMM_WORLD);
    world.failure = MLIP_ERROR_INPUT;
}

static void allreduce(void *numbers, size_t count, bool is_double)
{
    MPI_Allreduce(MPI_IN_PLACE, numbers, (int)count, is_double ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
}

static void allgather(text_buffer *bytes)
{
    int *count = allocate(2 * (size_t)world.size, sizeof *count), *first = count + world.size;
    const int own = (int)fmin((double)bytes->length, INT_MAX);
    MPI_Allgather(&own, 1, MPI_INT, count, 1, MPI_INT, MPI_COMM_WORLD);
    text_buffer all = {0};
    for (int r = 0; r < world.size; r++) {
        first[r] = (int)all.length;
        all.length += (size_t)count[r];
        if (all.length >= INT_MAX)
            die("the ranks have over 2 GiB to tell each other at once; use fewer of them");
    }
    grow(&all.chars, all.length + 1);
    MPI_Allgatherv(text_of(bytes), own, MPI_BYTE, all.chars.at, count, first, MPI_BYTE,
                   MPI_COMM_WORLD);
    all.chars.at[all.length] = '\0';
    text_free(bytes);
    free(count);
    *bytes = all;
}

#else /* a single rank has no use for these */

#define share_failure(own, err) (void)0
#define allgather(bytes) (void)(bytes)
static void (*const allreduce)(void *, size_t, bool) = NULL;

static void start_mpi(void)
{
}

void comm_finalize(void)
{
}

#endif

mlip_status comm_init(mlip_error *err)
{
    launch told;
    MLIP_TRY(find_launch(&told, err));
    if (told.n_ranks == 1)
        return MLIP_OK;
    if (told.rank == 0)
        start_with_advice(start_mpi);
    else
        start_mpi();
    if (world.size > 1 || (told.n_ranks == 0 && told.rank == 0))
        return MLIP_OK;
    char count[32] = "several";
    if (told.n_ranks > 0)
        snprintf(count, sizeof count, "%ld", told.n_ranks);
    return fail(err, "the launcher started %s ranks, but they cannot find each other: %s. %s",
                count,
                MLIP_HAS_MPI ? "use the mpirun of the MPI that this was built with"
                             : "this was built without MPI (Debian: libopenmpi-dev)",
                HOW_TO_RUN_ALONE);
}

mlip_status comm_share_status(mlip_status own, mlip_error *err)
{
    if (world.size == 1)
        return own;
    if (world.failure == MLIP_OK)
        share_failure(own, err);
    if (world.failure != MLIP_OK)
        *err = world.cause;
    return world.failure;
}

mlip_status comm_barrier(mlip_error *err)
{
    return comm_share_status(MLIP_OK, err);
}

mlip_status comm_allreduce(double *numbers, int count, mlip_error *err)
{
    MLIP_TRY(comm_barrier(err));
    if (world.size > 1)
        allreduce(numbers, (size_t)count, true);
    return MLIP_OK;
}

mlip_status comm_allgather(text_buffer *bytes, mlip_error *err)
{
    MLIP_TRY(comm_barrier(err));
    if (world.size > 1)
        allgather(bytes);
    return MLIP_OK;
}

/* Open MPI can be asked. The others are told by these variables. */
static bool mpi_takes_cuda_memory(void)
{
#if defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT
    return MPIX_Query_cuda_support() == 1;
#else
    const char *cray = getenv("MPICH_GPU_SUPPORT_ENABLED"), *mvapich = getenv("MV2_USE_CUDA");
    return (cray && *cray == '1') || (mvapich && *mvapich == '1');
#endif
}

const mlip_reducer *comm_reducer(void)
{
    static mlip_reducer reducer;
    if (world.size > 1 && !reducer.sum)
        reducer = (mlip_reducer){allreduce, mpi_takes_cuda_memory(), world.rank, world.size};
    return reducer.sum ? &reducer : NULL;
}
