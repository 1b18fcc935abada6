/* The matrix product. Its operands are a tile of atoms and a small weight matrix, both already in
 * the cache and padded to whole lanes, so nothing is packed. */
#include "cpu/lanes.h"
#include "cpu/variants.h"

/* A patch of C that fills the registers: 16 of them, or 32 with AVX-512. */
enum { PATCH_ROWS = 6, PATCH_LANES = MLIP_VECTOR_BYTES == 64 ? 4 : 2 };

KERNEL_INLINE void multiply_patch(const mlip_product *p, int64_t row, int column, const int rows,
                                  const int lanes)
{
    const int64_t a_row = p->transpose_a ? 1 : p->a_pitch, a_step = p->transpose_a ? p->a_pitch : 1;
    const int64_t b_pitch = p->b_pitch, c_pitch = p->c_pitch;
    const real *a = (const real *)p->a + row * a_row, *b = (const real *)p->b + column;
    lane sum[PATCH_ROWS][PATCH_LANES] = {0};
    for (int64_t k = p->k; k > 0; k--, a += a_step, b += b_pitch) {
        UNROLL
        for (int i = 0; i < rows; i++) {
            UNROLL
            for (int64_t j = 0; j < lanes; j++)
                sum[i][j] += a[i * a_row] * lane_load(b + j * LANES);
        }
    }

    const real scale = (real)p->scale;
    const bool adds = p->adds;
    real *c = (real *)p->c + row * c_pitch + column;
    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int64_t j = 0; j < lanes; j++) {
            real *at = c + i * c_pitch + j * LANES;
            lane_store(at, adds ? lane_load(at) + scale * sum[i][j] : scale * sum[i][j]);
        }
    }
}

KERNEL_INLINE void multiply_columns(const mlip_product *p, int column, const int lanes)
{
    int64_t row = 0;
    for (; row + PATCH_ROWS <= p->m; row += PATCH_ROWS)
        multiply_patch(p, row, column, PATCH_ROWS, lanes);
    if (row + 4 <= p->m) {
        multiply_patch(p, row, column, 4, lanes);
        row += 4;
    }
    if (row + 2 <= p->m) {
        multiply_patch(p, row, column, 2, lanes);
        row += 2;
    }
    if (row < p->m)
        multiply_patch(p, row, column, 1, lanes);
}

static void multiply(const mlip_product *p)
{
    int column = 0;
    for (; column + PATCH_LANES * LANES <= p->n; column += PATCH_LANES * LANES)
        multiply_columns(p, column, PATCH_LANES);
    for (; PATCH_LANES > 2 && column + 2 * LANES <= p->n; column += 2 * LANES)
        multiply_columns(p, column, 2);
    if (column < p->n)
        multiply_columns(p, column, 1);
}

/* The part of a product by element that concerns `count` atoms of one element, from `first` on. */
static void multiply_run(const mlip_product *p, int64_t first, int64_t count)
{
    const int64_t element = p->element[first] < 0 ? 0 : p->element[first];
    const int64_t row = first * p->rows_per_atom;
    mlip_product run = *p;
    run.a = (const real *)p->a + row * p->a_pitch;
    if (p->transpose_a) {
        run.k = count * p->rows_per_atom;
        run.b = (const real *)p->b + row * p->b_pitch;
        run.c = (real *)p->c + element * p->m * p->n;
    } else {
        run.m = count * p->rows_per_atom;
        run.b = (const real *)p->b + element * p->k * p->n;
        run.c = (real *)p->c + row * p->c_pitch;
    }
    multiply(&run);
}

mlip_cpu_multiplier MLIP_ENTRY;

void MLIP_ENTRY(const mlip_product *product)
{
    if (!product->element) {
        multiply(product);
        return;
    }
    const int64_t n_atoms =
        (product->transpose_a ? product->k : product->m) / product->rows_per_atom;
    for (int64_t first = 0, end = 0; first < n_atoms; first = end) {
        while (end < n_atoms && product->element[end] == product->element[first])
            end++;
        multiply_run(product, first, end - first);
    }
}
