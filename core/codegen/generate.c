/* Prints the sparse, unrolled arithmetic that the kernels include.
 *
 *   generate couplings|terms|term_list OUTPUT */
#include "contraction.h"

#include <stdio.h>
#include <string.h>

static void print_coupling(int l1, int l2, int l3, bool backward)
{
    static coupling k;
    coupling_compute(l1, l2, l3, &k);
    printf("    if (l1 == %d && l2 == %d && l3 == %d) {\n", l1, l2, l3);
    for (int a = 0; a <= 2 * l1; a++)
        for (int b = 0; b <= 2 * l2; b++)
            for (int c = 0; c <= 2 * l3; c++) {
                const int pair = a * (2 * l2 + 1) + b;
                const int to = backward ? pair : c, from = backward ? c : pair;
                if (!is_zero(k.c[a][b][c]))
                    printf("        to[%d] = num_axpy((real)%.17g, from[%d], to[%d]);\n", to,
                           k.c[a][b][c], from, to);
            }
    printf("        return;\n    }\n");
}

static void print_couplings(bool backward)
{
    printf("\n/* Adds %s. */\n", backward ? "the transpose of the coupling: [m3] to [m1][m2]"
                                          : "the coupling of an outer product: [m1][m2] to [m3]");
    printf("KERNEL_INLINE void couple%s(int l1, int l2, int l3, const num *from, num *to)\n{\n",
           backward ? "_backward" : "");
    for (int l1 = 0; l1 <= MAX_L; l1++)
        for (int l2 = 0; l2 <= MAX_L; l2++)
            for (int l3 = 0; l3 <= MAX_L; l3++)
                if (couples(l1, l2, l3))
                    print_coupling(l1, l2, l3, backward);
    printf("}\n");
}

/* Component m of a term is evaluated as the sum over a of x[a] * s1, where s1 sums x[b] * s2 over b
 * and s2 sums u * x[c] over c. Backward, g1 and g2 are the adjoints of s1 and s2. */

static bool any_nonzero(const double *u, int count)
{
    for (int i = 0; i < count; i++)
        if (!is_zero(u[i]))
            return true;
    return false;
}

/* Prints sum += u * x[input], and its adjoint. `sum` starts afresh unless *started. */
static void print_innermost(double u, int input, const char *sum, const char *adjoint,
                            bool *started)
{
    if (*started)
        printf("    %s = num_axpy((real)%.17g, x[%d], %s);\n", sum, u, input, sum);
    else
        printf("    %s = num_times((real)%.17g, x[%d]);\n", sum, u, input);
    *started = true;
    if (adjoint)
        printf("    x_adj[%d] = num_axpy((real)%.17g, %s, x_adj[%d]);\n", input, u, adjoint, input);
}

/* Prints sum += x[input] * factor, and the adjoint of x[input]. */
static void print_product(int input, const char *factor, const char *sum, const char *adjoint,
                          bool *started)
{
    if (*started)
        printf("    %s = num_fma(x[%d], %s, %s);\n", sum, input, factor, sum);
    else
        printf("    %s = num_mul(x[%d], %s);\n", sum, input, factor);
    *started = true;
    if (adjoint)
        printf("    x_adj[%d] = num_fma(%s, %s, x_adj[%d]);\n", input, adjoint, factor, input);
}

static void print_s2(const double u[N_FACTORS], bool backward)
{
    bool started = false;
    for (int c = 0; c < N_INPUTS; c++)
        if (!is_zero(u[c]))
            print_innermost(u[c], c, "s2", backward ? "g2" : NULL, &started);
}

static void print_s1(const term *t, int m, int a, bool backward)
{
    const char *adjoint = backward ? "g1" : NULL;
    bool started = false;
    for (int b = 0; b < N_INPUTS; b++) {
        const double *u = t->u[m][a][b];
        if (!any_nonzero(u, N_FACTORS))
            continue;
        if (t->degree == 2) {
            print_innermost(u[ONE], b, "s1", adjoint, &started);
            continue;
        }
        if (backward)
            printf("    g2 = num_mul(g1, x[%d]);\n", b);
        print_s2(u, backward);
        print_product(b, "s2", "s1", adjoint, &started);
    }
}

static void print_component(const term *t, int m, bool backward)
{
    char sum[32], seed[32];
    snprintf(sum, sizeof sum, "p[%d]", m);
    snprintf(seed, sizeof seed, "p_adj[%d]", m);
    const char *adjoint = backward ? seed : NULL;
    bool started = false;
    for (int a = 0; a < N_INPUTS; a++) {
        bool used = false;
        for (int b = 0; b < N_FACTORS; b++)
            used = used || any_nonzero(t->u[m][a][b], N_FACTORS);
        if (!used)
            continue;
        if (t->degree == 1) {
            print_innermost(t->u[m][a][ONE][ONE], a, sum, adjoint, &started);
            continue;
        }
        if (backward)
            printf("    g1 = num_mul(%s, x[%d]);\n", seed, a);
        print_s1(t, m, a, backward);
        print_product(a, "s1", sum, adjoint, &started);
    }
}

static void print_term(const term *t, int index, bool backward)
{
    printf("\n/* Degree %d in l = (%d, %d -> %d, %d) -> %d. */\n", t->degree, t->l[0], t->l[1],
           t->middle_l, t->l[2], t->out_l);
    printf("KERNEL_INLINE void term_%d%s(const num *x, num *p%s)\n{\n", index,
           backward ? "_backward" : "", backward ? ", const num *p_adj, num *x_adj" : "");
    for (int level = 1; level < t->degree; level++) {
        printf("    num s%d;\n", level);
        if (backward)
            printf("    num g%d;\n", level);
    }
    for (int m = 0; m <= 2 * t->out_l; m++)
        print_component(t, m, backward);
    printf("}\n");
}

/* In the forward pass: one for each coefficient, and for each factor of the sums around it. */
static int count_products(const term *t)
{
    int count = 0;
    for (int m = 0; m <= 2 * t->out_l; m++)
        for (int a = 0; a < N_INPUTS; a++) {
            bool used = false;
            for (int b = 0; b < N_FACTORS; b++) {
                for (int c = 0; c < N_FACTORS; c++)
                    count += !is_zero(t->u[m][a][b][c]);
                count += t->degree == 3 && any_nonzero(t->u[m][a][b], N_FACTORS);
                used = used || any_nonzero(t->u[m][a][b], N_FACTORS);
            }
            count += t->degree > 1 && used;
        }
    return count;
}

static void print_term_list(const term *terms, int count)
{
    for (int out_l = 0; out_l <= MAX_OUT_L; out_l++) {
        printf("\n/* X(index, output l, degree, highest input l, products) */\n#define "
               "MLIP_TERMS_%d(X)",
               out_l);
        for (int i = 0; i < count; i++)
            if (terms[i].out_l == out_l)
                printf(" \\\n    X(%d, %d, %d, %d, %d)", i, out_l, terms[i].degree,
                       terms[i].l[terms[i].degree - 1], count_products(&terms[i]));
        printf("\n");
    }
}

int main(int argc, char **argv)
{
    static term terms[MAX_TERMS];
    if (argc != 3 || !freopen(argv[2], "w", stdout))
        return 1;
    printf("/* Generated by core/codegen/generate.c. */\n");
    const int count = contraction_basis(terms);
    if (strcmp(argv[1], "term_list") == 0)
        print_term_list(terms, count);
    for (int backward = 0; backward < 2; backward++) {
        if (strcmp(argv[1], "couplings") == 0)
            print_couplings(backward);
        if (strcmp(argv[1], "terms") == 0)
            for (int i = 0; i < count; i++)
                print_term(&terms[i], i, backward);
    }
    return fclose(stdout) == 0 ? 0 : 1;
}
