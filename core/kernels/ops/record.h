/* record: copies the first channels of a block of scalars to the atom's features, which its grade
 * is found from. They have no part in the energy, so nothing goes backward. */

KERNEL void record_forward(const mlip_op_args *a, work_item item)
{
    if (!is_first_lane(item))
        return;
    const real *x = view_at(&a->in[0], item.row, 0, 0);
    real *row = (real *)a->features + item.row * a->op->feature_width + a->op->first_feature;
    for (int c = 0; c < a->op->channels; c++)
        row[c] = x[c];
}
