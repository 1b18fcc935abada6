/* The GEMM. Its operands are a tile of atoms and a small weight matrix, both already in
 * the cache and padded to whole lanes, so nothing is packed. */
#include "cpu/lanes.h"
#include "cpu/variants.h"

/* A patch of C that fills the registers: 16 of them, or 32 with AVX-512. */
enum { PATCH_ROWS = 6, PATCH_LANES = MLIP_VECTOR_BYTES == 64 ? 4 : 2 };

KERNEL_INLINE void gemm_patch(const mlip_gemm *p, int64_t row, int column, const int rows,
                              const int lanes)
{
    const int64_t a_row = p->transpose_a ? 1 : p->lda, a_step = p->transpose_a ? p->lda : 1;
    const int64_t ldb = p->ldb, ldc = p->ldc;
    const real *a = (const real *)p->a + row * a_row, *b = (const real *)p->b + column;
    lane sum[PATCH_ROWS][PATCH_LANES] = {0};
    for (int64_t k = p->k; k > 0; k--, a += a_step, b += ldb) {
        UNROLL
        for (int i = 0; i < rows; i++) {
            UNROLL
            for (int64_t j = 0; j < lanes; j++)
                sum[i][j] += a[i * a_row] * lane_load(b + j * LANES);
        }
    }

    const real scale = (real)p->scale;
    const bool adds = p->adds;
    real *c = (real *)p->c + row * ldc + column;
    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int64_t j = 0; j < lanes; j++) {
            real *at = c + i * ldc + j * LANES;
            lane_store(at, adds ? lane_load(at) + scale * sum[i][j] : scale * sum[i][j]);
        }
    }
}

KERNEL_INLINE void gemm_columns(const mlip_gemm *p, int column, const int lanes)
{
    int64_t row = 0;
    for (; row + PATCH_ROWS <= p->m; row += PATCH_ROWS)
        gemm_patch(p, row, column, PATCH_ROWS, lanes);
    if (row + 4 <= p->m) {
        gemm_patch(p, row, column, 4, lanes);
        row += 4;
    }
    if (row + 2 <= p->m) {
        gemm_patch(p, row, column, 2, lanes);
        row += 2;
    }
    if (row < p->m)
        gemm_patch(p, row, column, 1, lanes);
}

/* The rows of a wide B fall into few sets of the first-level cache, and push one another out. So a
 * panel of it that many patches will read is copied, a part of its depth at a time. */
static void gemm_packed_columns(const mlip_gemm *p, int column)
{
    enum { WIDTH = PATCH_LANES * LANES, DEPTH = 24 * 1024 / (WIDTH * sizeof(real)) };
    lane panel[DEPTH][PATCH_LANES];
    const int64_t n_parts = (p->k + DEPTH - 1) / DEPTH, depth = (p->k + n_parts - 1) / n_parts;
    for (int64_t first = 0; first < p->k; first += depth) {
        mlip_gemm part = *p;
        part.k = p->k - first < depth ? p->k - first : depth;
        for (int64_t k = 0; k < part.k; k++)
            __builtin_memcpy(panel[k], (const real *)p->b + (first + k) * p->ldb + column,
                             sizeof *panel);
        part.a = (const real *)p->a + first * (p->transpose_a ? p->lda : 1);
        part.b = panel;
        part.ldb = WIDTH;
        part.c = (real *)p->c + column;
        part.adds |= first > 0;
        gemm_columns(&part, 0, PATCH_LANES);
    }
}

static void gemm(const mlip_gemm *p)
{
    const bool packs = p->m >= 4 * PATCH_ROWS && p->k * p->ldb * sizeof(real) > 32 * 1024;
    int column = 0;
    for (; column + PATCH_LANES * LANES <= p->n; column += PATCH_LANES * LANES)
        if (packs)
            gemm_packed_columns(p, column);
        else
            gemm_columns(p, column, PATCH_LANES);
    if (PATCH_LANES > 2 && column + 2 * LANES <= p->n) {
        gemm_columns(p, column, 2);
        column += 2 * LANES;
    }
    if (column < p->n)
        gemm_columns(p, column, 1);
}

/* The part of a GEMM by element that concerns `count` atoms of one element, from `first` on. */
static void gemm_run(const mlip_gemm *p, int64_t first, int64_t count)
{
    const int64_t element = p->element[first] < 0 ? 0 : p->element[first];
    const int64_t row = first * p->rows_per_atom;
    mlip_gemm run = *p;
    run.a = (const real *)p->a + row * p->lda;
    if (p->transpose_a) {
        run.k = count * p->rows_per_atom;
        run.b = (const real *)p->b + row * p->ldb;
        run.c = (real *)p->c + element * p->m * p->n;
    } else {
        run.m = count * p->rows_per_atom;
        run.b = (const real *)p->b + element * p->k * p->n;
        run.c = (real *)p->c + row * p->ldc;
    }
    gemm(&run);
}

mlip_cpu_gemm MLIP_ENTRY;

void MLIP_ENTRY(const mlip_gemm *p)
{
    if (!p->element) {
        gemm(p);
        return;
    }
    const int64_t n_atoms = (p->transpose_a ? p->k : p->m) / p->rows_per_atom;
    for (int64_t first = 0, end = 0; first < n_atoms; first = end) {
        while (end < n_atoms && p->element[end] == p->element[first])
            end++;
        gemm_run(p, first, end - first);
    }
}
