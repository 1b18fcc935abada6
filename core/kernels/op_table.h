/* The kinds of op, and the outputs that a program may have. Kernel ids, each back end's dispatch,
 * the plans and the profile all follow from these rows.
 *
 * A new op is a file in ops/ with its kernels, a row here, and a call in program/builder.c. The
 * build includes each file of ops/ once, after table.h. */
#ifndef MLIP_KERNELS_OP_TABLE_H
#define MLIP_KERNELS_OP_TABLE_H

#include <stdbool.h>
#include <stdint.h>

/* ROW(X, name, kernels, saved inputs, FLOP). Of the FLOP, n is the first output's rows times its
 * channels, m is 2 l + 1 of the first input, `edges` counts the tile's, and `passes` is 1 forward
 * and 2 backward. */
#define MLIP_OPS(ROW, X)                                                                           \
    ROW(X, linear, MLIP_GEMM, MLIP_SAVES_FOR_WEIGHTS, 2 * n * m * op->channels)                    \
    ROW(X, bias, MLIP_BOTH_WAYS, MLIP_SAVES_NOTHING, 0)                                            \
    ROW(X, embed, MLIP_BOTH_WAYS, MLIP_SAVES_NOTHING, 0)                                           \
    ROW(X, activate, MLIP_BOTH_WAYS, MLIP_SAVES_INPUTS, (n * ACTIVATION_FLOP))                     \
    ROW(X, add, MLIP_BOTH_WAYS, MLIP_SAVES_NOTHING, (passes * n * m))                              \
    ROW(X, multiply, MLIP_BOTH_WAYS, MLIP_SAVES_INPUTS, (passes * n * m))                          \
    ROW(X, inner, MLIP_BOTH_WAYS, MLIP_SAVES_INPUTS, 2 * passes * n * m)                           \
    ROW(X, squares, MLIP_BOTH_WAYS, MLIP_SAVES_INPUTS, 2 * n * m * op->channels)                   \
    ROW(X, regroup, MLIP_BOTH_WAYS, MLIP_SAVES_NOTHING, 0)                                         \
    ROW(X, spline, MLIP_BOTH_WAYS, MLIP_SAVES_NOTHING, 0)                                          \
    ROW(X, convolve, MLIP_THREE_WAYS, MLIP_SAVES_INPUTS, convolve_flop(tile, op, passes))          \
    ROW(X, contract, MLIP_BOTH_WAYS, MLIP_STORES_INPUTS, 2 * passes * n * mlip_products(op))       \
    ROW(X, lookup, MLIP_BOTH_WAYS, MLIP_SAVES_INPUTS, (n * SPLINE_FLOP))                           \
    ROW(X, gather, MLIP_BOTH_WAYS, MLIP_SAVES_FOR_EDGES, 2 * passes * n * m)                       \
    ROW(X, scatter, MLIP_BOTH_WAYS, MLIP_SAVES_NOTHING, (edges * op->channels))                    \
    ROW(X, output, MLIP_BOTH_WAYS, MLIP_SAVES_NOTHING, 0)                                          \
    ROW(X, record, MLIP_BOTH_WAYS, MLIP_SAVES_NOTHING, 0)

/* An op's kernels. A third, if there is one, goes backward in the runs that train. */
#define MLIP_GEMM(X, op) /* the back end's own */
#define MLIP_BOTH_WAYS(X, op) X(op##_forward, mlip_op_args) X(op##_backward, mlip_op_args)
#define MLIP_THREE_WAYS(X, op) MLIP_BOTH_WAYS(X, op) X(op##_gradient, mlip_op_args)

/* Whether an op reads its inputs' values going backward. If not, it is given NULL for them. */
typedef enum {
    MLIP_SAVES_NOTHING,
    MLIP_SAVES_FOR_WEIGHTS, /* only in a run that trains its parameter */
    MLIP_SAVES_FOR_EDGES,   /* only if it reads_edges */
    MLIP_SAVES_INPUTS,      /* always; the backward pass computes them again on each tile */
    MLIP_STORES_INPUTS,     /* always; they are dear, so the forward pass stores them */
} mlip_saved;

#define MLIP_OP_KIND(X, name, ...) MLIP_OP_##name,
typedef enum { MLIP_OPS(MLIP_OP_KIND, ) MLIP_N_OP_KINDS } mlip_op_kind;

/* X(name, components). Each is a sum over atoms. Any scalar target takes the energy's place. */
#define MLIP_OUTPUTS(X) X(ENERGY, 1) X(DIPOLE, 3)

#define MLIP_OUTPUT_KIND(name, size) MLIP_OUTPUT_##name,
typedef enum { MLIP_OUTPUTS(MLIP_OUTPUT_KIND) MLIP_N_OUTPUTS } mlip_output_kind;

/* A frame's sums: each output from MLIP_SUM_name on, then the virial, and the number of edges. */
#define MLIP_SUM(name, size) MLIP_SUM_##name, MLIP_LAST_OF_##name = MLIP_SUM_##name + (size)-1,
enum {
    MLIP_OUTPUTS(MLIP_SUM) MLIP_SUM_VIRIAL,
    MLIP_SUM_EDGES = MLIP_SUM_VIRIAL + 6,
    MLIP_FRAME_SUMS
};

enum {
    MLIP_MAX_L = 3,
    MLIP_N_HARMONICS = (MLIP_MAX_L + 1) * (MLIP_MAX_L + 1),
    MLIP_MAX_BLOCKS = 2 * (MLIP_MAX_L + 1), /* in a tensor: each l with each parity */
    MLIP_MAX_PATHS = 68,                    /* 34 triples (l1, l2, l3), from either parity */
};

typedef enum {
    MLIP_SILU,
    MLIP_SIGMOID,
    MLIP_TANH,
    MLIP_TANH_OF_SQUARE,
    MLIP_INVERSE_OF_1_PLUS, /* 1 / (1 + x) */
    MLIP_SOFT_ROOT,         /* sqrt(x + 1e-8) */
    MLIP_INVERSE_ROOT,      /* 1 / sqrt(x + epsilon) */
} mlip_activation;

/* A path of the tensor product: block `in` with harmonic l2, into block `out` from `out_channel`
 * on. Its radial functions start at `column` of the table. */
typedef struct {
    uint8_t in, out, l1, l2, l3;
    uint8_t n_joined; /* of the next paths: they take the same scalars to each higher l2 in turn */
    int32_t out_channel, column;
} mlip_path;

/* One op of a program. Its kernels read it too, so a new kind's constants need only a field. */
typedef struct {
    mlip_op_kind kind;
    mlip_saved saved; /* as in its row */
    int segment;
    int n_in, in[MLIP_MAX_BLOCKS + 1];
    int n_out, out[MLIP_MAX_BLOCKS];
    int n_gathered;   /* this many inputs, the first, are read at other rows than the op's own */
    int channels;     /* of its last input, without padding */
    bool reads_table; /* its last input is one */
    bool reads_edges; /* its result moves with the atoms, whatever its inputs do */
    double scale;
    const struct mlip_parameter *parameter; /* on the host; NULL if it has no weights */

    mlip_activation activation;    /* activate */
    double epsilon;                /* activate */
    mlip_output_kind output;       /* output */
    bool is_moment;                /* its scalars are charges, and its output their dipole moment */
    bool is_last;                  /* of the program's outputs, so the wall has its turn there */
    int first_feature;             /* record; it takes `channels` of them */
    int n_features, feature_width; /* the program's, bare and padded */
    uint64_t terms;                /* contract: a bit for each term of the basis that is in use */
    int n_terms;
    int n_paths, widest; /* convolve; the second is of its inputs */
    bool reads_elements; /* convolve: one loop to l = 2 or 3, on features that go by element */
    int n_harmonics;     /* its paths reach this many, from the first on */
    mlip_path path[MLIP_MAX_PATHS];
} mlip_op;

#endif
