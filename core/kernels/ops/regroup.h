/* regroup: the inputs' scalars, laid end to end, are the outputs'. One side has a single block. */

/* Visits each block of the side that has several, with where it starts in the other side's. */
#define FOR_PIECES(i, start, a)                                                                    \
    for (int i = 0, start = 0; (i) < (a)->op->n_in + (a)->op->n_out - 1; /* NOLINT */              \
         (start) += piece_width(a, (i)++))

KERNEL_INLINE int piece_width(const mlip_op_args *a, int i)
{
    return a->op->n_in > 1 ? a->in[i].width : a->out[i].width;
}

KERNEL void regroup_forward(const mlip_op_args *a, work_item item)
{
    const bool joins = a->op->n_in > 1;
    FOR_PIECES (i, start, a)
        FOR_CHANNELS (c, item, piece_width(a, i))
            num_store(&a->out[joins ? 0 : i], item.row, 0, joins ? start + c : c,
                      num_load(&a->in[joins ? i : 0], item.row, 0, joins ? c : start + c));
}

KERNEL void regroup_backward(const mlip_op_args *a, work_item item)
{
    const bool joins = a->op->n_in > 1;
    FOR_PIECES (i, start, a)
        FOR_CHANNELS (c, item, a->in_adjoint[joins ? i : 0].data ? piece_width(a, i) : 0)
            num_increase(&a->in_adjoint[joins ? i : 0], item.row, 0, joins ? c : start + c,
                         num_load(&a->out[joins ? 0 : i], item.row, 0, joins ? start + c : c));
}

#undef FOR_PIECES
