/* The ops that combine two blocks on the same rows, channel by channel.
 *
 *   add:      z_m = x_m + scale y_m
 *   multiply: z_m = x_m y, for scalars y; a single one multiplies every channel
 *   inner:    z = sum over m of x_m y_m */

KERNEL_INLINE void increase_if_wanted(const mlip_view *adjoint, int64_t row, int m, int c, num x)
{
    if (adjoint->data)
        num_increase(adjoint, row, m, c, x);
}

KERNEL void add_forward(const mlip_op_args *a, work_item item)
{
    for (int m = 0; m <= 2 * a->out[0].l; m++)
        FOR_CHANNELS (c, item, a->out[0].width)
            num_store(&a->out[0], item.row, m, c,
                      num_axpy((real)a->op->scale, num_load(&a->in[1], item.row, m, c),
                               num_load(&a->in[0], item.row, m, c)));
}

KERNEL void add_backward(const mlip_op_args *a, work_item item)
{
    for (int m = 0; m <= 2 * a->out[0].l; m++)
        FOR_CHANNELS (c, item, a->out[0].width) {
            const num adjoint = num_load(&a->out[0], item.row, m, c);
            increase_if_wanted(&a->in_adjoint[0], item.row, m, c, adjoint);
            increase_if_wanted(&a->in_adjoint[1], item.row, m, c,
                               num_times((real)a->op->scale, adjoint));
        }
}

KERNEL_INLINE num factor_of(const mlip_op_args *a, int64_t row, int c)
{
    return a->op->channels > 1 ? num_load(&a->in[1], row, 0, c) : num_of_single(&a->in[1], row);
}

KERNEL void multiply_forward(const mlip_op_args *a, work_item item)
{
    FOR_CHANNELS (c, item, a->out[0].width) {
        const num factor = factor_of(a, item.row, c);
        for (int m = 0; m <= 2 * a->out[0].l; m++)
            num_store(&a->out[0], item.row, m, c,
                      num_mul(factor, num_load(&a->in[0], item.row, m, c)));
    }
}

KERNEL void multiply_backward(const mlip_op_args *a, work_item item)
{
    const mlip_view *factor_adjoint = &a->in_adjoint[1];
    num of_all_channels = num_zero();
    FOR_CHANNELS (c, item, a->out[0].width) {
        const num factor = factor_of(a, item.row, c);
        num sum = num_zero();
        for (int m = 0; m <= 2 * a->out[0].l; m++) {
            const num adjoint = num_load(&a->out[0], item.row, m, c);
            increase_if_wanted(&a->in_adjoint[0], item.row, m, c, num_mul(factor, adjoint));
            sum = num_fma(adjoint, num_load(&a->in[0], item.row, m, c), sum);
        }
        if (a->op->channels > 1)
            increase_if_wanted(factor_adjoint, item.row, 0, c, sum);
        of_all_channels = num_add(of_all_channels, sum);
    }
    if (a->op->channels > 1 || !factor_adjoint->data)
        return;
    real *at = view_at(factor_adjoint, item.row, 0, 0);
    lane_sum_into(at, of_all_channels.value);
    if (MLIP_DUAL)
        lane_sum_into(at + factor_adjoint->width, of_all_channels.tangent);
}

KERNEL void inner_forward(const mlip_op_args *a, work_item item)
{
    FOR_CHANNELS (c, item, a->out[0].width) {
        num sum = num_zero();
        for (int m = 0; m <= 2 * a->in[0].l; m++)
            sum = num_fma(num_load(&a->in[0], item.row, m, c), num_load(&a->in[1], item.row, m, c),
                          sum);
        num_store(&a->out[0], item.row, 0, c, sum);
    }
}

KERNEL void inner_backward(const mlip_op_args *a, work_item item)
{
    FOR_CHANNELS (c, item, a->out[0].width) {
        const num adjoint = num_load(&a->out[0], item.row, 0, c);
        for (int m = 0; m <= 2 * a->in[0].l; m++) {
            increase_if_wanted(&a->in_adjoint[0], item.row, m, c,
                               num_mul(adjoint, num_load(&a->in[1], item.row, m, c)));
            increase_if_wanted(&a->in_adjoint[1], item.row, m, c,
                               num_mul(adjoint, num_load(&a->in[0], item.row, m, c)));
        }
    }
}
