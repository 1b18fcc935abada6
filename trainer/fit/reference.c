#include "fit/reference.h"

#include <math.h>

enum { N = MLIP_MAX_ATOMIC_NUMBER };

/* Solves matrix x = x in place, by elimination. A positive definite matrix needs no pivoting. */
static void solve(int n, double matrix[N][N], double x[N])
{
    for (int k = 0; k < n; k++)
        for (int i = k + 1; i < n; i++) {
            const double factor = matrix[i][k] / matrix[k][k];
            for (int j = k; j < n; j++)
                matrix[i][j] -= factor * matrix[k][j];
            x[i] -= factor * x[k];
        }
    for (int k = n - 1; k >= 0; k--) {
        for (int j = k + 1; j < n; j++)
            x[k] -= matrix[k][j] * x[j];
        x[k] /= matrix[k][k];
    }
}

static double mean_energy(const dataset *set)
{
    double sum = 0, count = 0;
    for (const frame *f = set->frames.at; f < set->frames.at + set->count; f++) {
        sum += f->has_energy ? f->energy / f->n_atoms : 0;
        count += f->has_energy;
    }
    return count > 0 ? sum / count : 0;
}

void fit_reference_energies(const dataset *set, element_table *elements)
{
    const int n = elements->count;
    const double mean = mean_energy(set);
    double(*matrix)[N] = allocate(N, sizeof *matrix), offset[N] = {0}, trace = 0;
    for (const frame *f = set->frames.at; f < set->frames.at + set->count; f++) {
        double share[N + 1] = {0};
        for (int32_t i = 0; i < f->n_atoms && f->has_energy; i++)
            share[f->atoms.at[i].atomic_number] += 1.0 / f->n_atoms;
        for (int i = 0; i < n; i++) {
            const double own = share[elements->atomic_number[i]];
            offset[i] += own * (f->energy / f->n_atoms - mean);
            trace += own * own;
            for (int j = 0; j < n && own > 0; j++)
                matrix[i][j] += own * share[elements->atomic_number[j]];
        }
    }
    /* Far above the matrix's rounding, and far below anything that the data does determine. */
    for (int i = 0; i < n; i++)
        matrix[i][i] += 1e-12 * (trace + 1);
    solve(n, matrix, offset);
    for (int i = 0; i < n; i++)
        elements->energy[elements->atomic_number[i]] = mean + offset[i];
    free(matrix);
}

double residual_energy_rms(const dataset *set, const element_table *elements)
{
    double squares = 0, count = 0;
    for (const frame *f = set->frames.at; f < set->frames.at + set->count; f++) {
        if (!f->has_energy)
            continue;
        double rest = f->energy;
        for (int32_t i = 0; i < f->n_atoms; i++)
            rest -= elements->energy[f->atoms.at[i].atomic_number];
        squares += pow(rest / f->n_atoms, 2);
        count++;
    }
    return count > 0 ? sqrt(squares / count) : 0;
}
