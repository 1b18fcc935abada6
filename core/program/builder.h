/* The vocabulary in which an architecture is written. Each call appends ops to a program.
 *
 * A tensor's rows are elements, knots, atoms or edges. Where an op takes two tensors and only one
 * is on elements, that one is first given to the atoms. */
#ifndef MLIP_PROGRAM_BUILDER_H
#define MLIP_PROGRAM_BUILDER_H

#include "program/program.h"

typedef struct {
    int l, parity, channels;
} mlip_irrep;

/* Such as 64x0e + 64x1o. */
typedef struct {
    int count;
    mlip_irrep irrep[MLIP_MAX_BLOCKS];
} mlip_irreps;

/* Blocks of the program, which all have the same rows. Zero is the empty sum. */
typedef struct {
    int count;
    int block[MLIP_MAX_BLOCKS];
} mlip_tensor;

typedef struct {
    mlip_program *program;
    char scope[16]; /* goes before the names of weights, such as "layer0." */
} mlip_builder;

/* ---- Irreps and parts ---- */

mlip_irreps mlip_natural(int channels, int max_l); /* `channels` of each of 0e, 1o, 2e ... */
mlip_irreps mlip_only(int channels, int l);        /* one of those */
mlip_irreps mlip_irreps_of(const mlip_builder *b, mlip_tensor x);
mlip_tensor mlip_part(const mlip_builder *b, mlip_tensor x, int l, int parity); /* may be empty */
mlip_tensor mlip_join(mlip_tensor x, mlip_tensor y);

/* ---- Sources ---- */

mlip_tensor mlip_one_hot(mlip_builder *b);            /* on elements */
mlip_tensor mlip_ones(mlip_builder *b, int channels); /* on elements */
/* On knots, for tables by ordered pair. */
mlip_tensor mlip_one_hot_of_pair(mlip_builder *b, bool of_sender);
mlip_tensor mlip_on_knots(mlip_builder *b, int channels, mlip_function *function, int variant);

/* ---- Within a row ---- */

typedef struct {
    const char *name;   /* each block's weights add its irrep: "up.1o" */
    mlip_irreps irreps; /* an irrep that the input lacks is left out */
    double divisor;     /* besides sqrt(input channels); 0 means 1 */
    bool by_element;    /* also divides by sqrt(elements), as e3nn does */
    bool has_bias;      /* for even scalars, and without `plus`; called "NAME.bias" */
    mlip_tensor plus;   /* the result is added to this, which nothing may have read yet */
} mlip_linear_options;

mlip_tensor mlip_linear(mlip_builder *b, mlip_tensor x, mlip_linear_options options);

/* Multiplies a single scalar by a weight for each element, which starts at 1. */
mlip_tensor mlip_scale_by_element(mlip_builder *b, mlip_tensor scalar, const char *name);

/* A weight for each channel of the block `like`, on each of its rows. */
mlip_tensor mlip_constants(mlip_builder *b, mlip_tensor like, const char *name, bool start_at_one);

/* Blocks of scalars as one, which only a linear map or a table may read. */
mlip_tensor mlip_concatenate(mlip_builder *b, mlip_tensor scalars);

/* These take single blocks. */
/* One scalar: scale * the sum of all of x's squares, added to `plus` as by a linear map. */
mlip_tensor mlip_squares(mlip_builder *b, mlip_tensor x, double scale, mlip_tensor plus);
mlip_tensor mlip_inverse_root(mlip_builder *b, mlip_tensor scalars, double epsilon);
mlip_tensor mlip_activate(mlip_builder *b, mlip_tensor scalars, mlip_activation f, double scale);
mlip_tensor mlip_add(mlip_builder *b, mlip_tensor x, mlip_tensor y); /* either may be empty */
mlip_tensor mlip_subtract(mlip_builder *b, mlip_tensor x, mlip_tensor y);
/* Channel by channel; a single scalar multiplies all channels. */
mlip_tensor mlip_multiply(mlip_builder *b, mlip_tensor x, mlip_tensor scalars);
mlip_tensor mlip_inner(mlip_builder *b, mlip_tensor x, mlip_tensor y); /* the sum over m of x y */

/* MACE's polynomial of a natural tensor, with weights by element, into a natural tensor. */
mlip_tensor mlip_contract(mlip_builder *b, mlip_tensor x, int degree, int max_out_l,
                          const char *name);

/* Adds scale * a single channel to each atom's share of an output. For a vector output, a scalar is
 * a charge at the atom's position. */
void mlip_output(mlip_builder *b, mlip_output_kind output, mlip_tensor x, double scale);

/* Makes at most that many of the even scalars of x features of the atom, for its grade. The
 * program's last output has to come after this. */
void mlip_record(mlip_builder *b, mlip_tensor x, int most);

/* ---- Between rows ---- */

/* Gives each atom its element's row. A tensor that is not on elements is returned as it is. */
mlip_tensor mlip_on_atoms(mlip_builder *b, mlip_tensor x);

/* Lets neighbours read x: by a halo, or with no exchange where x depends only on the element.
 * Tensors that are sent one after another, with no op between, share one wait for the halo. */
mlip_tensor mlip_send(mlip_builder *b, mlip_tensor x);

/* The spline of a block on knots. */
mlip_tensor mlip_tabulate(mlip_builder *b, mlip_tensor samples);

typedef struct {
    int max_l;
    bool harmonics_are_even;  /* whatever their l: the model then ignores parity */
    bool harmonics_are_solid; /* they grow as r to the power l */
    mlip_irreps target;       /* its channels are not read */
    /* The radial functions: a linear map, called `name`, of `radial` on the knots. With no name,
     * `radial` is the table of the only path. */
    mlip_tensor radial;
    const char *name;
    double divisor;
} mlip_convolve_options;

/* Couples each block of `sent` with each harmonic into the irreps of the target, weighs each such
 * path and channel by its own radial function, and sums over neighbours. Paths are sorted by
 * output, then input, then harmonic; an output block has the channels of all its paths. */
mlip_tensor mlip_convolve(mlip_builder *b, mlip_tensor sent, mlip_convolve_options options);

/* Sends x, convolves it with named radial functions, and maps the sums by `mix`. Where x is the
 * same scalars on every atom, as in the first layer of a model of one element, x and the map go
 * into the table, and leave no work on the atoms. */
mlip_tensor mlip_mixed_messages(mlip_builder *b, mlip_tensor x, mlip_convolve_options options,
                                mlip_linear_options mix);

/* On each edge: a table's value at its length. */
mlip_tensor mlip_lookup(mlip_builder *b, mlip_tensor table);
/* On each edge: scale * the sum over m of the sender's block times the harmonic of the same l,
 * plus the receiver's scalars. Either may be empty. With nothing sent, the receiver's block may
 * have any l, and takes the sender's place. */
mlip_tensor mlip_gather(mlip_builder *b, mlip_tensor sent, double scale, mlip_tensor own);
/* On each atom: the sum of the scalars on the edges that it receives. */
mlip_tensor mlip_scatter(mlip_builder *b, mlip_tensor x);

#endif
