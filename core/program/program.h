/* A model as a list of ops on blocks. builder.h makes one, and plan.h orders its work. */
#ifndef MLIP_PROGRAM_PROGRAM_H
#define MLIP_PROGRAM_PROGRAM_H

#include "kernels/arguments.h"
#include "settings/settings.h"

#include <stddef.h>

/* An op reads rows other than its own only from earlier segments. So the rows of one segment can go
 * through all of its ops in any order, a tile at a time. */
enum {
    MLIP_SEGMENT_ELEMENTS, /* a row for each element */
    MLIP_SEGMENT_SAMPLES,  /* a row for each knot: the radial networks */
    MLIP_SEGMENT_TABLES,   /* likewise: their splines */
    MLIP_SEGMENT_SENDERS,  /* atoms and ghosts: what depends on the element alone */
    MLIP_SEGMENT_ATOMS,    /* atoms and their edges; each halo starts a further segment of them */
};

/* Whether a segment's values depend on the weights alone. */
static inline bool mlip_segment_is_fixed(int segment)
{
    return segment < MLIP_SEGMENT_SENDERS;
}

/* Where a row of the radial tables is sampled. */
typedef struct {
    double r;       /* angstrom; may lie a little beyond the cutoff */
    int element[2]; /* the receiver's and the sender's, where the model has a table for each pair */
    bool is_past_kink; /* which side's formula holds; see mlip_table_layout */
} mlip_sample;

/* Fills one row of a block that has no weights. `variant` tells a function's blocks apart. */
typedef void mlip_function(const mlip_settings *settings, const mlip_sample *sample, int variant,
                           double *row);

typedef enum {
    MLIP_COMPUTED,
    MLIP_ONE_HOT, /* on knots, of the element that the block's variant names */
    MLIP_ONES,
    MLIP_SAMPLED,
    MLIP_POWERS
} mlip_block_source;

/* The channels of one l and parity. They come in parts, each padded to whole lanes: a convolution
 * gives a part for each path. Padding holds zeros or meets zero weights. */
typedef struct {
    int l, parity; /* parity is 1 or -1 */
    int channels, width;
    int n_parts, part_channels[MLIP_MAX_PATHS];
    int segment;   /* where it is made */
    bool on_edges; /* it has a row for each edge, not each atom */
    mlip_block_source source;
    mlip_function *function; /* MLIP_SAMPLED */
    int variant;
    uint8_t part_power[MLIP_MAX_PATHS]; /* MLIP_POWERS: of the length, in each part */
    bool has_halo;                      /* ghosts get copies of their owners' rows */
} mlip_block;

/* A named tensor of weights, [stack][rows][columns] in the model. In the engine the columns are
 * padded as its op's output is, and a linear op's rows as its input is. */
typedef struct mlip_parameter {
    char name[64];
    bool by_element;               /* otherwise the stack is 1 */
    bool has_row_for_each_element; /* it maps a one-hot element */
    bool is_scale;                 /* starts as the identity, not at random */
    bool is_frozen;
    int stack, rows, columns;
    int padded_rows, padded_columns;
    size_t offset; /* in the program's padded array of all weights */
    int op;        /* the one that reads it */
} mlip_parameter;

/* A row of kernels/op_table.h. */
typedef struct {
    const char *name;
    mlip_saved saved;
    int n_kernels; /* none for a GEMM */
    mlip_kernel forward, backward, gradient;
} mlip_op_row;

extern const mlip_op_row mlip_op_rows[MLIP_N_OP_KINDS];

#define MLIP_OUTPUT_ROW(name, size) {size, MLIP_SUM_##name},
static const struct {
    int size, first_sum;
} mlip_output_rows[] = {MLIP_OUTPUTS(MLIP_OUTPUT_ROW)};

/* What the engine needs to know of the radial functions, to lay out their tables. */
typedef struct {
    mlip_grid grid;  /* without its arrays */
    double kink;     /* angstrom: where they change their formula; infinite if they do not */
    bool is_by_pair; /* they depend on the pair's elements */
    bool is_ordered; /* and on which of them receives */
    bool fades;      /* the spline itself is made to end at the cutoff */
} mlip_table_layout;

/* The limits on the settings keep every model within these. */
enum { MLIP_MAX_OPS = 1024, MLIP_MAX_PROGRAM_BLOCKS = 1024 };

typedef struct {
    int lanes, n_elements;
    int n_segments, n_blocks, n_ops, n_parameters;
    size_t n_weights, n_real_weights; /* with the padding, and without */
    size_t halo_numbers, halo_width;  /* the most in one row that is sent: bare, and padded */
    int n_features;                   /* that the grade reads */
    mlip_output_kind target;          /* the output that it is trained on */
    bool has_output[MLIP_N_OUTPUTS];
    bool has_forces;  /* its target is an energy */
    bool has_moments; /* some output reads the atoms' positions */
    mlip_table_layout tables;
    mlip_zbl zbl; /* the constants of kernels/zbl.h */
    mlip_species species[MLIP_MAX_ATOMIC_NUMBER];
    mlip_block block[MLIP_MAX_PROGRAM_BLOCKS];
    mlip_op op[MLIP_MAX_OPS];
    mlip_parameter parameter[MLIP_MAX_OPS]; /* in the order of their offsets, with no gaps */
} mlip_program;

static inline size_t mlip_parameter_size(const mlip_parameter *p)
{
    return (size_t)p->stack * (size_t)p->rows * (size_t)p->columns;
}

static inline size_t mlip_parameter_padded_size(const mlip_parameter *p)
{
    return (size_t)p->stack * (size_t)p->padded_rows * (size_t)p->padded_columns;
}

static inline bool mlip_op_learns(const mlip_op *op)
{
    return op->parameter && !op->parameter->is_frozen;
}

static inline int mlip_padded(const mlip_program *program, int channels)
{
    return (channels + program->lanes - 1) / program->lanes * program->lanes;
}

/* Where a channel lies within the block's width. */
int mlip_channel_slot(const mlip_program *program, const mlip_block *block, int channel);
/* Likewise for a parameter's row and column, within its padded matrix. */
int mlip_row_slot(const mlip_program *program, const mlip_parameter *p, int row);
int mlip_column_slot(const mlip_program *program, const mlip_parameter *p, int column);

/* A bit for each term of the contraction basis that stays within these limits. */
uint64_t mlip_contraction_terms(int max_out_l, int max_degree, int max_in_l);
/* The multiply-adds that a contraction's terms and their weights take, in one channel. */
int mlip_products(const mlip_op *contraction);

/* The standard deviation with which an op's weight number `index` is drawn. */
double mlip_initial_spread(const mlip_op *op, size_t index);

#endif
