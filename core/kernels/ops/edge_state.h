/* The ops that give edges scalars of their own, and sum them again. Atom i receives edge ij.
 *
 *   lookup:  e_ij = R(r_ij), from a table
 *   gather:  e_ij = scale sum over m of x[m] Y_lm(r_ij), plus s_i if there is a second input;
 *            x is x_j if it was sent, and otherwise x_i
 *   scatter: y_i = sum over j of e_ij
 *
 * A work item is an edge, but for scatter's, which is an atom. */

KERNEL_INLINE const edge *edge_at(const mlip_op_args *a, int64_t index)
{
    return (const edge *)a->edge + index;
}

KERNEL_INLINE real *edge_adjoint_at(const mlip_op_args *a, int64_t index, int slot)
{
    return (real *)a->edge_adjoint + index * MLIP_N_HARMONICS + slot;
}

KERNEL void lookup_forward(const mlip_op_args *a, work_item item)
{
    const edge *e = edge_at(a, item.row);
    const real tangent = MLIP_DUAL ? *edge_adjoint_at(a, item.row, 0) : 0;
    FOR_CHANNELS (c, item, a->out[0].width) {
        const real *coefficient = (const real *)a->weight + table_index(a->table_rows, c, e->knot);
        num_store(&a->out[0], item.row, 0, c, table_value(coefficient, e, tangent));
    }
}

KERNEL void lookup_backward(const mlip_op_args *a, work_item item)
{
    const edge *e = edge_at(a, item.row);
    const real tangent = MLIP_DUAL ? *edge_adjoint_at(a, item.row, 0) : 0;
    lane length_adjoint = lane_fill(0);
    FOR_CHANNELS (c, item, a->out[0].width) {
        const int64_t at = table_index(a->table_rows, c, e->knot);
        const num adjoint = num_load(&a->out[0], item.row, 0, c);
        if (a->finds_forces)
            length_adjoint +=
                adjoint.value * interpolate((const real *)a->weight + at, e->basis_derivative);
        else
            add_table_gradient((real *)a->weight_gradient + at, e, tangent, adjoint);
    }
    if (a->finds_forces)
        lane_sum_into(edge_adjoint_at(a, item.row, 0), length_adjoint);
}

/* The one harmonic of l = 0 is 1, and its slot holds the length's tangent. */
KERNEL_INLINE num scaled_harmonic_of(const mlip_op_args *a, int64_t index, int slot)
{
    const real tangent = MLIP_DUAL && slot > 0 ? *edge_adjoint_at(a, index, slot) : 0;
    return num_times((real)a->op->scale,
                     num_make(lane_fill(edge_at(a, index)->harmonic[slot]), lane_fill(tangent)));
}

KERNEL void gather_forward(const mlip_op_args *a, work_item item)
{
    const edge *e = edge_at(a, item.row);
    const int l = a->in[0].l, atom = a->op->n_gathered ? e->sender : e->receiver;
    FOR_CHANNELS (c, item, a->out[0].width) {
        num sum = a->op->n_in > 1 ? num_load(&a->in[1], e->receiver, 0, c) : num_zero();
        for (int m = 0; m < 2 * l + 1; m++)
            sum = num_fma(num_load(&a->in[0], atom, m, c),
                          scaled_harmonic_of(a, item.row, l * l + m), sum);
        num_store(&a->out[0], item.row, 0, c, sum);
    }
}

KERNEL void gather_backward(const mlip_op_args *a, work_item item)
{
    const edge *e = edge_at(a, item.row);
    const int l = a->in[0].l, atom = a->op->n_gathered ? e->sender : e->receiver;
    const bool wants_harmonics = a->finds_forces && l > 0;
    for (int m = 0; m < 2 * l + 1; m++) {
        const num y = scaled_harmonic_of(a, item.row, l * l + m);
        lane y_adjoint = lane_fill(0);
        FOR_CHANNELS (c, item, a->out[0].width) {
            const num adjoint = num_load(&a->out[0], item.row, 0, c);
            if (a->in_adjoint[0].data)
                num_accumulate(&a->in_adjoint[0], atom, m, c, num_mul(y, adjoint));
            if (wants_harmonics)
                y_adjoint += adjoint.value * num_load(&a->in[0], atom, m, c).value;
        }
        if (wants_harmonics)
            lane_sum_into(edge_adjoint_at(a, item.row, l * l + m), (real)a->op->scale * y_adjoint);
    }
    if (a->op->n_in > 1 && a->in_adjoint[1].data)
        FOR_CHANNELS (c, item, a->out[0].width)
            num_accumulate(&a->in_adjoint[1], e->receiver, 0, c,
                           num_load(&a->out[0], item.row, 0, c));
}

KERNEL void scatter_forward(const mlip_op_args *a, work_item item)
{
    const mlip_edge_span span = a->edges_of[item.row];
    FOR_CHANNELS (c, item, a->out[0].width) {
        num sum = num_zero();
        for (int64_t k = span.first; k < span.first + span.count; k++)
            sum = num_add(sum, num_load(&a->in[0], k, 0, c));
        num_store(&a->out[0], item.row, 0, c, sum);
    }
}

KERNEL void scatter_backward(const mlip_op_args *a, work_item item)
{
    const mlip_edge_span span = a->edges_of[item.row];
    for (int64_t k = span.first; k < span.first + span.count; k++)
        FOR_CHANNELS (c, item, a->out[0].width)
            num_increase(&a->in_adjoint[0], k, 0, c, num_load(&a->out[0], item.row, 0, c));
}
