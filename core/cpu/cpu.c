/* The CPU back end: its memory, and the choice of instruction set. */
#include "cpu/variants.h"
#include "support/error.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* MLIP_INSTRUCTION_SETS(X): X(name, vector bytes, is supported), the widest first. */
#include "generated/instruction_sets.h"

enum { MAX_THREADS = 1024, ALIGNMENT = 64, HUGE_PAGE = 2 << 20 };

typedef struct {
    mlip_cpu_launcher *plain, *dual;
    mlip_cpu_gemm *gemm;
} variant;

typedef struct {
    const char *name;
    int vector_bytes;
    bool is_supported;
    variant in_float, in_double;
} instruction_set;

#define DECLARE(name, vector_bytes, is_supported)                                                  \
    mlip_cpu_launcher mlip_##name##_float_plain, mlip_##name##_float_dual,                         \
        mlip_##name##_double_plain, mlip_##name##_double_dual;                                     \
    mlip_cpu_gemm mlip_##name##_float_gemm, mlip_##name##_double_gemm;
MLIP_INSTRUCTION_SETS(DECLARE)

#define DESCRIBE(name, vector_bytes, is_supported)                                                 \
    {#name,                                                                                        \
     vector_bytes,                                                                                 \
     is_supported,                                                                                 \
     {mlip_##name##_float_plain, mlip_##name##_float_dual, mlip_##name##_float_gemm},              \
     {mlip_##name##_double_plain, mlip_##name##_double_dual, mlip_##name##_double_gemm}},

typedef struct {
    mlip_backend table;
    variant kernels;
} cpu_backend;

/* Denormal floats arise near the cutoff and in decaying moments. They are far below rounding, but
 * a hundred times slower on some processors. The caller's setting is restored afterwards. */
enum { FLUSH_DENORMALS = 0x8040 };
#ifdef __x86_64__
#include <xmmintrin.h>
#define get_float_mode _mm_getcsr
#define set_float_mode _mm_setcsr
#else
#define get_float_mode() 0U
#define set_float_mode(mode) (void)(mode)
#endif

static void cpu_launch(mlip_backend *self, const mlip_launch *launch)
{
    const variant *kernels = &((cpu_backend *)self)->kernels;
    const unsigned before = get_float_mode();
    set_float_mode(before | FLUSH_DENORMALS);
    (launch->dual ? kernels->dual : kernels->plain)(launch);
    set_float_mode(before);
}

static void cpu_gemm(mlip_backend *self, const mlip_gemm *args)
{
    const unsigned before = get_float_mode();
    set_float_mode(before | FLUSH_DENORMALS);
    ((cpu_backend *)self)->kernels.gemm(args);
    set_float_mode(before);
}

static void *cpu_allocate(mlip_backend *self, size_t bytes)
{
    (void)self;
    const size_t alignment = bytes < HUGE_PAGE ? ALIGNMENT : HUGE_PAGE;
    void *memory = aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
#ifdef MADV_HUGEPAGE
    /* Edges read all over the tables and the senders, and would miss the address cache. It is only
     * advice. */
    if (memory && bytes >= HUGE_PAGE)
        (void)madvise(memory, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
    return memory;
}

static void cpu_release(mlip_backend *self, void *memory)
{
    (void)self;
    free(memory);
}

static void cpu_clear(mlip_backend *self, void *memory, size_t bytes)
{
    (void)self;
    memset(memory, 0, bytes);
}

static void cpu_copy(mlip_backend *self, void *to, const void *from, size_t bytes)
{
    (void)self;
    memcpy(to, from, bytes);
}

static void cpu_submit(mlip_backend *self)
{
    (void)self;
}

static void cpu_use_stream(mlip_backend *self, void *const *stream)
{
    (void)self;
    (void)stream;
}

static mlip_status cpu_finish(mlip_backend *self, mlip_error *err)
{
    (void)self;
    (void)err;
    return MLIP_OK;
}

static void cpu_destroy(mlip_backend *self)
{
    free(self);
}

static mlip_status choose_instruction_set(instruction_set *chosen, mlip_error *err)
{
    const instruction_set sets[] = {MLIP_INSTRUCTION_SETS(DESCRIBE)};
    const char *wanted = getenv("MLIP_ISA");
    char usable[64] = "";
    for (size_t i = 0; i < sizeof sets / sizeof *sets; i++) {
        if (!sets[i].is_supported)
            continue;
        if (!wanted || !*wanted || strcmp(wanted, sets[i].name) == 0) {
            *chosen = sets[i];
            return MLIP_OK;
        }
        snprintf(usable + strlen(usable), sizeof usable - strlen(usable), " %s", sets[i].name);
    }
    if (!wanted || !*usable)
        return mlip_fail(err, MLIP_ERROR_DEVICE,
                         "this build is for a newer processor; build mlip again on this machine");
    return mlip_fail(err, MLIP_ERROR_DEVICE,
                     "MLIP_ISA is '%s', but this processor and build run:%s", wanted, usable);
}

mlip_status mlip_cpu_create(const mlip_device_request *request, mlip_backend **backend,
                            mlip_error *err)
{
    const int threads = request->threads;
    if (threads < 0 || threads > MAX_THREADS)
        return mlip_fail(err, MLIP_ERROR_INPUT, "%d threads; the limit is %d", threads,
                         MAX_THREADS);
    instruction_set set;
    MLIP_TRY(choose_instruction_set(&set, err));
    cpu_backend *cpu = malloc(sizeof *cpu);
    if (!cpu)
        return mlip_out_of_memory(err);

    const size_t real_size = request->is_double ? sizeof(double) : sizeof(float);
    cpu->kernels = request->is_double ? set.in_double : set.in_float;
    cpu->table = (mlip_backend){
        .real_size = real_size,
        .lanes = set.vector_bytes / (int)real_size,
        .workers = threads ? threads : omp_get_max_threads(),
        .tile_bytes = (size_t)384 * 1024,
        .on_host = true,
        .allocate = cpu_allocate,
        .release = cpu_release,
        .clear = cpu_clear,
        .upload = cpu_copy,
        .download = cpu_copy,
        .copy = cpu_copy,
        .submit = cpu_submit,
        .use_stream = cpu_use_stream,
        .launch = cpu_launch,
        .gemm = cpu_gemm,
        .finish = cpu_finish,
        .destroy = cpu_destroy,
    };
    snprintf(cpu->table.name, sizeof cpu->table.name, "cpu-%s", set.name);
    *backend = &cpu->table;
    return MLIP_OK;
}
