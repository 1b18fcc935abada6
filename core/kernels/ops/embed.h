/* embed: y_i = x[element of i], or zeros for an absent atom. */

/* Rows that are not atoms belong to the model's only element. */
KERNEL_INLINE int32_t element_of_row(const mlip_op_args *a, int64_t row)
{
    return a->element ? a->element[row] : 0;
}

/* The elements' rows stay plain in a dual run. */
KERNEL_INLINE real *element_at(const mlip_view *view, int64_t element, int c)
{
    return (real *)view->data + element * view->width + c;
}

KERNEL void embed_forward(const mlip_op_args *a, work_item item)
{
    const int32_t element = element_of_row(a, item.row);
    FOR_CHANNELS (c, item, a->out[0].width) {
        const lane x = element < 0 ? lane_fill(0) : lane_load(element_at(&a->in[0], element, c));
        num_store(&a->out[0], item.row, 0, c, num_make(x, lane_fill(0)));
    }
}

KERNEL void embed_backward(const mlip_op_args *a, work_item item)
{
    const int32_t element = element_of_row(a, item.row);
    if (element < 0)
        return;
    FOR_CHANNELS (c, item, a->out[0].width)
        lane_accumulate(element_at(&a->in_adjoint[0], element, c),
                        num_gradient(num_load(&a->out[0], item.row, 0, c)));
}
