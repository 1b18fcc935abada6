/* What the builder's two files share: making blocks, and the ops that write them. */
#ifndef MLIP_PROGRAM_BLOCKS_H
#define MLIP_PROGRAM_BLOCKS_H

#include "program/builder.h"

/* The rows of a block. */
typedef struct {
    int segment;
    bool on_edges;
} mlip_row_kind;

static inline mlip_block *block_of(const mlip_builder *b, mlip_tensor x, int index)
{
    return &b->program->block[x.block[index]];
}

static inline mlip_row_kind atoms_now(const mlip_builder *b)
{
    return (mlip_row_kind){b->program->n_segments - 1, false};
}

static inline mlip_row_kind edges_now(const mlip_builder *b)
{
    return (mlip_row_kind){b->program->n_segments - 1, true};
}

/* With no channels, its parts are added later. */
mlip_tensor mlip_new_block(mlip_builder *b, mlip_row_kind where, mlip_irrep irrep);
mlip_tensor mlip_new_scalars(mlip_builder *b, mlip_row_kind where, int channels);
void mlip_add_part(const mlip_builder *b, mlip_block *block, int channels);

mlip_op *mlip_add_op(mlip_builder *b, mlip_op_kind kind, mlip_tensor in, mlip_tensor out);
/* The weights are named after `irrep`. */
mlip_op *mlip_add_linear(mlip_builder *b, mlip_tensor in, mlip_tensor out, mlip_irrep irrep,
                         const mlip_linear_options *options);

#endif
