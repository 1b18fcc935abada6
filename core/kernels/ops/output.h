/* output: adds channel 0 of a block to an atom's share of one of the program's outputs.
 *
 *   out_i[m] += scale x_i[m]
 *   out_i[m] += scale x_i (r_i - centre)[m], for scalar charges and a vector output
 *
 * Backward, adj(out_i) is the seed. A dual run is seeded with 1 + epsilon seed. */

KERNEL_INLINE double output_factor(const mlip_op_args *a, int64_t atom, int m)
{
    return a->op->scale * (a->op->is_moment ? a->centred[3 * atom + m] : 1);
}

KERNEL_INLINE int output_size(const mlip_op_args *a)
{
    return a->op->is_moment ? 3 : 2 * a->in[0].l + 1;
}

KERNEL void output_forward(const mlip_op_args *a, work_item item)
{
    if (!is_first_lane(item) || a->element[item.row] < 0)
        return;
    const int size = output_size(a);
    for (int m = 0; m < size; m++) {
        const real x = *view_at(&a->in[0], item.row, a->op->is_moment ? 0 : m, 0);
        a->atom_output[size * item.row + m] += output_factor(a, item.row, m) * (double)x;
    }
    if (a->blend && a->op->is_last) {
        mlip_blend *blend = &a->blend[item.row];
        const double output = a->atom_output[item.row];
        const bool needs_grade = a->features && output < blend->floor;
        finish_blend(blend, output,
                     needs_grade ? feature_distance(a->features, item.row, a->op->feature_width)
                                 : 0);
    }
}

KERNEL void output_backward(const mlip_op_args *a, work_item item)
{
    for (int m = 0; m <= 2 * a->in[0].l && !a->adds; m++)
        FOR_CHANNELS (c, item, a->in[0].width)
            num_store(&a->in_adjoint[0], item.row, m, c, num_make(lane_fill(0), lane_fill(0)));
    if (!is_first_lane(item) || a->element[item.row] < 0)
        return;
    const int size = output_size(a);
    const int64_t frame = a->frame ? a->frame[item.row] : 0;
    double atom_seed = a->atom_seed ? a->atom_seed[item.row] : 1;
    if (a->blend) /* all of the atom's outputs have gone forward before any goes backward */
        atom_seed *= a->blend[item.row].weight;
    for (int m = 0; m < size; m++) {
        const double factor = output_factor(a, item.row, m);
        const double seed = a->seed ? a->seed[size * frame + m] : atom_seed;
        real *adjoint = view_at(&a->in_adjoint[0], item.row, a->op->is_moment ? 0 : m, 0);
        adjoint[0] += (real)(MLIP_DUAL ? factor : factor * seed);
        if (MLIP_DUAL)
            adjoint[a->in_adjoint[0].width] += (real)(factor * seed);
    }
}
