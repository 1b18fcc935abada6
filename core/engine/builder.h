/* The vocabulary in which an architecture is written. Each call appends ops to a program. */
#ifndef MLIP_ENGINE_BUILDER_H
#define MLIP_ENGINE_BUILDER_H

#include "engine/program.h"

typedef struct {
    int l, parity, channels;
} mlip_irrep;

/* Such as 64x0e + 64x1o. */
typedef struct {
    int count;
    mlip_irrep irrep[MLIP_MAX_BLOCKS];
} mlip_shape;

/* Blocks of the program, which all have the same rows. Zero is the empty sum. */
typedef struct {
    int count;
    int block[MLIP_MAX_BLOCKS];
} mlip_tensor;

typedef struct {
    mlip_program *program;
    char scope[16]; /* goes before the names of weights, such as "layer0." */
} mlip_builder;

typedef struct {
    const char *name; /* each block's weights add its irrep: "up.1o" */
    mlip_shape shape; /* an irrep that the input lacks is left out */
    double divisor;   /* besides sqrt(input channels); 0 means 1 */
    bool by_element;  /* also divides by sqrt(elements), as e3nn does */
    mlip_tensor plus; /* the result is added to this, which nothing may have read yet */
} mlip_linear_options;

/* `channels` of each of 0e, 1o, 2e ... up to max_l. */
mlip_shape mlip_natural(int channels, int max_l);

mlip_tensor mlip_one_hot(mlip_builder *b);                 /* rows are elements */
mlip_tensor mlip_radial_basis(mlip_builder *b, int count); /* rows are knots */

mlip_tensor mlip_linear(mlip_builder *b, mlip_tensor x, mlip_linear_options options);
mlip_tensor mlip_silu(mlip_builder *b, mlip_tensor scalars, double scale);

/* Gives each atom its element's row. A tensor that is on atoms already is returned as it is. */
mlip_tensor mlip_on_atoms(mlip_builder *b, mlip_tensor x);

/* Lets neighbours read x: by a halo, or with no exchange where x depends only on the element. */
mlip_tensor mlip_send(mlip_builder *b, mlip_tensor x);

/* Couples each block of `sent` with each harmonic up to max_l into the irreps of `target`, weighs
 * each such path and channel by its own radial function, and sums over neighbours. The radial
 * functions are a linear map, called `name`, of the tensor `radial` on the knots. Paths are sorted
 * by output, then input, then harmonic; an output block has the channels of all its paths. */
mlip_tensor mlip_convolve(mlip_builder *b, mlip_tensor sent, int max_l, mlip_shape target,
                          mlip_tensor radial, const char *name);

/* MACE's polynomial of a natural tensor, with weights by element, into a natural tensor. */
mlip_tensor mlip_contract(mlip_builder *b, mlip_tensor x, int degree, int max_out_l,
                          const char *name);

/* Adds scale * a single scalar to each atom's energy. */
void mlip_output(mlip_builder *b, mlip_tensor scalar, double scale);

#endif
