/* squares: y = scale * the sum of x^2 over a block's components and channels. Like a linear op, it
 * may add to what an earlier one has left. */

/* One lane takes a whole row, since no other may add to it. Several sums spare it the waiting. */
KERNEL_INLINE num sum_of_squares(const mlip_view *in, int64_t row)
{
    real value[LANES] = {0}, tangent[LANES] = {0};
    for (int m = 0; m <= 2 * in->l; m++)
        for (int c = 0; c < in->width; c += LANES) {
            const real *x = view_at(in, row, m, c);
            SIDE_BY_SIDE
            for (int k = 0; k < LANES; k++) {
                value[k] += x[k] * x[k];
                tangent[k] += MLIP_DUAL ? 2 * x[k] * x[in->width + k] : 0;
            }
        }
    for (int k = 1; k < LANES; k++) {
        value[0] += value[k];
        tangent[0] += tangent[k];
    }
    return num_make(lane_fill(value[0]), lane_fill(tangent[0]));
}

KERNEL void squares_forward(const mlip_op_args *a, work_item item)
{
    FOR_CHANNELS (c, item, a->out[0].width) {
        const num sum = c > 0 ? num_zero() : sum_of_squares(&a->in[0], item.row);
        const num before = a->adds ? num_load(&a->out[0], item.row, 0, c) : num_zero();
        num_store(&a->out[0], item.row, 0, c,
                  num_add(num_weigh(lane_first(1 - c, (real)a->op->scale), sum), before));
    }
}

KERNEL void squares_backward(const mlip_op_args *a, work_item item)
{
    const num factor = num_times(2 * (real)a->op->scale, num_of_single(&a->out[0], item.row));
    FOR_CHANNELS (c, item, a->in_adjoint[0].data ? a->in[0].width : 0)
        for (int m = 0; m <= 2 * a->in[0].l; m++)
            num_increase(&a->in_adjoint[0], item.row, m, c,
                         num_mul(factor, num_load(&a->in[0], item.row, m, c)));
}
