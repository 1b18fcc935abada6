/* What the engine hands to each kernel. Every pointer is to the back end's memory, and each void
 * pointer is to the back end's `real`, float or double. */
#ifndef MLIP_KERNELS_ARGUMENTS_H
#define MLIP_KERNELS_ARGUMENTS_H

#include "kernels/op_table.h"

#include <assert.h>

enum {
    MLIP_EDGE_REALS = 32,   /* the size of an edge, in reals */
    MLIP_NORM_CHUNK = 1024, /* reals in a row of square_sum */
    MLIP_PEAK_CHAINS = 12,  /* of multiply_adds; they fill the pipelines */
};

/* One block of a tensor: [row][2 l + 1][plane][width], where dual numbers have two planes. */
typedef struct {
    void *data;                /* NULL for an adjoint that nobody wants, or an input not saved */
    int32_t first_row;         /* the row at `data` */
    int32_t width : 24, l : 8; /* the width is the channels, padded to whole lanes */
} mlip_view;

/* An atom's edges. The next atom's may start further on than they end. */
typedef struct {
    int32_t first, count;
} mlip_edge_span;

/* The adjoints that a backward pass starts from. Without any, it differentiates the energy. */
typedef struct {
    const double *output[MLIP_N_OUTPUTS]; /* [frames][components]: d(loss)/d(output) */
    const double *force, *virial;         /* d(loss)/d(these) */
    const double *atom; /* [atoms]: the forces are those of the sum of these times the energies */
} mlip_seeds;

/* Where an atom stands between its network and the fallback; wall.h has the formulae. */
typedef struct {
    /* Before the network has run. The energies are less the term of `zbl`. */
    double open, share;     /* k, and k l */
    double fallback, floor; /* B, and the element's least energy */
    double lowest, highest; /* the residuals that are left as they are */
    double coordination, crowding;
    /* After it. */
    double residual, held; /* N - B, and hold(N' - B) */
    double say, weight;    /* dU/dN' and dU/dN; both are 1 wherever the data reach */
    double pull;           /* dU/d(grade) / grade */
} mlip_blend;

/* Every op but `linear` takes these. */
typedef struct {
    const mlip_op *op;
    mlip_view in[MLIP_MAX_BLOCKS], in_adjoint[MLIP_MAX_BLOCKS];
    mlip_view out[MLIP_MAX_BLOCKS]; /* backward: the outputs' adjoints */
    const int32_t *element;         /* [atoms and ghosts]; NULL in a fixed segment */

    /* Its parameter, or the table that it reads: [column / lanes][table_rows][lanes]. A record
     * reads the grade's matrices: [element][n_features + 1][feature_width]. */
    const void *weight;
    void *weight_gradient;  /* NULL unless it is being trained */
    const int32_t *is_live; /* [table_rows]: otherwise that row's coefficient is zero */
    int32_t table_rows;
    bool has_many_tables; /* see mlip_tables.are_many */

    bool finds_forces;              /* a backward kernel adds to edge_adjoint */
    bool adds;                      /* otherwise it is the first to write its inputs' adjoints */
    const mlip_edge_span *edges_of; /* [atoms] */
    const void *edge;
    void *edge_adjoint; /* see mlip_graph_args */

    double *atom_output;            /* [atoms][components], of the op's output */
    const double *centred;          /* [atoms][3]: positions from the centre of the frame's atoms */
    const double *seed, *atom_seed; /* of mlip_seeds */
    const int32_t *frame;
    mlip_blend *blend; /* [atoms]; NULL without a fallback */
    void *features;    /* [atoms][feature_width]; see record.h. NULL unless they are needed */
} mlip_op_args;

typedef struct {
    double charge, screening; /* the second is its share of ZBL's inverse length */
} mlip_nucleus;

typedef struct {
    double reference_energy;
    mlip_nucleus nucleus;
    double radius; /* its share of ZBL's reach */
} mlip_species;

typedef struct {
    double scale, share[4], decay[4];
} mlip_screening;

typedef struct {
    int32_t power; /* of its envelope; 0 for no ZBL */
    double longest_reach;
    mlip_screening form;
} mlip_zbl;

typedef struct {
    mlip_nucleus nucleus;
    double usual_energy;
    double binding, usual_coordination, sparse; /* the network's share falls below the last */
    double stiffness, usual_crowding;
    double lowest, highest, floor; /* as in mlip_blend */
    double top;
} mlip_wall_element;

typedef struct {
    double start,
        reach; /* angstrom: the share falls below the first; the repulsion ends at the second */
    double bond_rate; /* 1 / (cutoff - the length from which a neighbour counts whole) */
} mlip_wall_pair;

/* The constants of wall.h. Without a fallback, the arrays are NULL. */
typedef struct {
    const mlip_wall_element *element; /* [n_elements] */
    const mlip_wall_pair *pair;       /* [n_elements][n_elements] */
    double crowded;                   /* the share falls above this crowding */
    int32_t n_elements;
} mlip_wall;

/* Where the radial tables keep each pair's functions. A model may have a table for each pair of
 * elements, and two for either side of a kink. All tables lie in one, and only the rows in use. */
typedef struct {
    double start, step; /* the step is in the logarithm of the length, if is_logarithmic */
    double rate;        /* 1 / step */
    double kink;        /* a longer edge takes the second of two tables; infinite if there is one */
    bool is_logarithmic;
    int32_t intervals, n_sides, n_elements;
    const int32_t *pair_number; /* [n_elements][n_elements]; NULL if all pairs share their tables */
    const int32_t *row;         /* [pair number][side][intervals]: the first coefficient's row */
} mlip_grid;

typedef struct {
    int32_t n_overlaps, atom[2]; /* the atoms of one such pair */
    int32_t n_strays;            /* senders that are neither atoms nor ghosts */
} mlip_faults;

/* The kernels that go between positions and edges take these; mlip_system explains the first. */
typedef struct {
    const double *position, *cell;
    const int32_t *element, *frame, *sender, *shift;
    const int64_t *first_pair;
    const int32_t *image_of; /* as in mlip_extras */
    int32_t n_senders;       /* atoms and ghosts */

    const mlip_species *species; /* [elements] */
    double cutoff;
    mlip_grid grid;
    mlip_zbl zbl;
    mlip_wall wall;
    mlip_blend *blend; /* [atoms]; NULL without a fallback */

    mlip_faults *faults;
    int32_t *kept_pair; /* [pairs]: from each atom's first pair on, those that are its edges */
    int32_t *marks;     /* laid out as grid.row; see mark_intervals */
    mlip_edge_span *edges_of; /* [atoms] */
    void *edge;
    /* [edges][MLIP_N_HARMONICS]: one number for the edge's length, then one for each harmonic with
     * l > 0. A plain run sums their adjoints here, and a dual run reads their tangents. */
    void *edge_adjoint;

    struct {
        double *of_atom;         /* [atoms][size] */
        int32_t size, first_sum; /* the size is 0 if the program lacks this output */
    } output[MLIP_N_OUTPUTS];
    double *atom_virial; /* may be NULL */
    double *force;       /* NULL when only energies are wanted */
    double *frame_sum;   /* [frames][MLIP_FRAME_SUMS] */
    mlip_seeds seeds;
} mlip_graph_args;

typedef struct {
    const int32_t *element;
    const void *features;    /* [atoms][width], mapped */
    const mlip_blend *blend; /* may be NULL */
    double *grade;
    int32_t width;
} mlip_grade_args;

typedef struct {
    const int32_t *frame;
    const double *force, *frame_sum;                                        /* predicted */
    const double *energy_label, *force_label, *virial_label, *dipole_label; /* as in mlip_labels */
    const double *weight, *scale, *atom_weight;
    int32_t form[3]; /* mlip_loss_form, by label */
    double delta[3];
    bool is_dipole; /* the target has three numbers, and so three seeds */
    double *target_seed, *force_seed, *virial_seed;
    double *squared_error;
} mlip_loss_args;

typedef struct {
    void *to;
    const void *from;
    int32_t rows, columns;
    const int32_t *index; /* the rows to gather or scatter */
} mlip_array_args;

/* One row of a matrix of weights, and the column that it becomes. */
typedef struct {
    int64_t from, to;      /* offsets among the weights */
    int32_t rows, columns; /* of the matrix */
} mlip_matrix_row;

typedef struct {
    void *to;
    const void *from;
    const mlip_matrix_row *row;
} mlip_transpose_args;

typedef struct {
    void *weight, *mean, *variance;
    const void *gradient;
    double gradient_scale, beta1, beta2, shrink;
    double step, epsilon; /* with the moments' bias corrections folded in */
} mlip_adam_args;

typedef struct {
    void *average;
    const void *weight;
    double decay;
} mlip_average_args;

/* C[m][n] = scale * A[m][k] B[k][n], or that added to C. Row-major; n is whole lanes. */
typedef struct {
    int64_t m, n, k;
    const void *a, *b;
    void *c;
    int64_t lda, ldb, ldc; /* leading dimensions */
    double scale;
    bool adds;
    bool transpose_a; /* A is stored [k][m]: this is a weight gradient, and it adds */
    /* Unless NULL, the weight matrix (B, or C for a gradient) is a stack with one for each element.
     * Each atom in turn has rows_per_atom rows of A; an absent atom counts as element 0. */
    const int32_t *element;
    int32_t rows_per_atom;
} mlip_gemm;

/* A device does several small GEMMs and clears in one launch, if they are independent. */
enum { MLIP_MAX_JOBS = 7, MLIP_PATCH_ROWS = 8, MLIP_GRADIENT_SPAN = 64, MLIP_CLEAR_WORDS = 1024 };

/* As mlip_gemm. Without an A, it clears n words of four bytes at C. */
typedef struct {
    const void *a, *b;
    void *c;
    const int32_t *element;
    double scale;
    int32_t m, n, k, lda, ldb, ldc;
    int32_t end_item; /* its work items follow the last job's, up to this one */
    int16_t rows_per_atom;
    bool adds, transpose_a;
} mlip_small_job;

typedef struct {
    mlip_small_job job[MLIP_MAX_JOBS];
} mlip_jobs;

/* SOAP works on tiles of weights with at most MLIP_SOAP_SIDE rows and columns. */
enum { MLIP_SOAP_SIDE = 64, MLIP_SOAP_PATCHES = MLIP_SOAP_SIDE / MLIP_PATCH_ROWS };
#define MLIP_SOAP_PADDED(n) (((int64_t)(n) + 31) / 32 * 32) /* whole lanes of any back end */

/* A tile's matrices. The square ones come in pairs: that of the rows, then that of the columns. */
enum {
    MLIP_SOAP_MEAN, /* Adam's two moments */
    MLIP_SOAP_VARIANCE,
    MLIP_SOAP_MOMENT = 2,  /* the running means of G G^T and G^T G */
    MLIP_SOAP_BASIS = 4,   /* its columns are the basis vectors */
    MLIP_SOAP_INVERSE = 6, /* its transpose */
    MLIP_SOAP_TURN = 8,    /* from one basis to the next; this and the rest last only for a step */
    MLIP_SOAP_WORK = 10,
    MLIP_SOAP_N_WORK = 3
};

typedef struct {
    int64_t weight;                /* the offset of its matrix among the weights */
    int64_t first_slot[2];         /* of its rows and of its columns */
    int64_t state[MLIP_SOAP_TURN]; /* the offset of each matrix that lasts */
    int32_t size[2];               /* its rows and columns */
    int32_t parameter, counter;    /* the second is 0, or 1 + the element that owns it */
    double step, epsilon;          /* as in mlip_adam_args */
} mlip_soap_tile;

typedef struct {
    const mlip_soap_tile *tile;
    const int32_t *slot; /* the offset of a row or of a column, within a matrix of weights */
    void *state, *turn, *work;
    void *weight;
    const void *gradient;
    int32_t out, in, other;       /* matrices of each tile */
    int32_t rows, columns, depth; /* the sides, 0 or 1, whose sizes `out` and its sums have */
    bool transposes, whitens, squares;
    double keep, factor, beta1, beta2;
} mlip_soap_args;

/* X(name, arguments). A lane kernel gets a row and a lane's worth of channels at a time; an atom
 * kernel gets an atom and a share of its edges; a scalar kernel gets an index. Only the kernels of
 * ops are built for dual numbers too. */
#define MLIP_KERNELS_IN_ROW(X, name, kernels, ...) kernels(X, name)
#define MLIP_OP_KERNELS(X) MLIP_OPS(MLIP_KERNELS_IN_ROW, X)

#define MLIP_PLAIN_LANE_KERNELS(X)                                                                 \
    X(square_sum, mlip_array_args)                                                                 \
    X(multiply_adds, mlip_array_args)                                                              \
    X(gather_rows, mlip_array_args)                                                                \
    X(scatter_rows, mlip_array_args)                                                               \
    X(soap_product, mlip_soap_args)                                                                \
    X(soap_adam, mlip_soap_args)

#define MLIP_ATOM_KERNELS(X)                                                                       \
    X(check_senders, mlip_graph_args)                                                              \
    X(select_edges, mlip_graph_args)                                                               \
    X(mark_intervals, mlip_graph_args)                                                             \
    X(form_edges, mlip_graph_args)                                                                 \
    X(edge_tangents, mlip_graph_args)                                                              \
    X(collect_atom, mlip_graph_args)

#define MLIP_SCALAR_KERNELS(X)                                                                     \
    X(grade_atom, mlip_grade_args)                                                                 \
    X(frame_loss, mlip_loss_args)                                                                  \
    X(force_loss, mlip_loss_args)                                                                  \
    X(add_reals, mlip_array_args)                                                                  \
    X(add_doubles, mlip_array_args)                                                                \
    X(transpose, mlip_transpose_args)                                                              \
    X(moving_average, mlip_average_args)                                                           \
    X(adam, mlip_adam_args)                                                                        \
    X(soap_gather, mlip_soap_args)                                                                 \
    X(soap_scatter, mlip_soap_args)                                                                \
    X(soap_copy, mlip_soap_args)

#define MLIP_KERNELS(X)                                                                            \
    MLIP_OP_KERNELS(X) MLIP_PLAIN_LANE_KERNELS(X) MLIP_ATOM_KERNELS(X) MLIP_SCALAR_KERNELS(X)

#define MLIP_KERNEL_ID(name, arguments) MLIP_KERNEL_##name,
/* A CPU has a GEMM of its own, so the last kernel is for devices alone. */
typedef enum { MLIP_KERNELS(MLIP_KERNEL_ID) MLIP_KERNEL_do_jobs, MLIP_N_KERNELS } mlip_kernel;

/* Kokkos takes larger arguments through constant memory, and waits for the GPU each time. */
#define MLIP_CHECK_SIZE(name, arguments) static_assert(sizeof(arguments) <= 512, #arguments);
MLIP_KERNELS(MLIP_CHECK_SIZE)
MLIP_CHECK_SIZE(do_jobs, mlip_jobs)

#endif
