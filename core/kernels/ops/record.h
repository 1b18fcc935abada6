/* record: takes the first channels of a block of scalars as features of the atom, for its grade.
 *
 *   row_i = [features_i, 1] M(element of i), summed over the program's records
 *
 * The grade is the length of that row. Without a matrix, the row gets the features themselves.
 * Only the wall's floor depends on the grade, so few atoms have anything to send backward. */

KERNEL_INLINE real *features_of(const mlip_op_args *a, int64_t atom)
{
    return (real *)a->features + atom * a->op->feature_width;
}

KERNEL_INLINE const real *grade_map_row(const mlip_op_args *a, int64_t atom, int feature)
{
    const int64_t row = (int64_t)a->element[atom] * (a->op->n_features + 1) + feature;
    return (const real *)a->weight + row * a->op->feature_width;
}

/* The sum of x[k] times row k, in four parts that do not wait for one another. */
KERNEL_INLINE lane weighted_rows(const real *x, const real *rows, int count, int64_t width)
{
    lane part[4] = {lane_fill(0), lane_fill(0), lane_fill(0), lane_fill(0)};
    int k = 0;
    for (; k + 4 <= count; k += 4) {
        UNROLL
        for (int i = 0; i < 4; i++)
            part[i] += x[k + i] * lane_load(rows + (k + i) * width);
    }
    for (; k < count; k++)
        part[0] += x[k] * lane_load(rows + k * width);
    return (part[0] + part[1]) + (part[2] + part[3]);
}

KERNEL void record_forward(const mlip_op_args *a, work_item item)
{
    const int first = a->op->first_feature, width = a->op->feature_width;
    const real *x = view_at(&a->in[0], item.row, 0, 0);
    real *row = features_of(a, item.row);
    if (!a->weight && is_first_lane(item))
        for (int k = 0; k < a->op->channels; k++)
            row[first + k] = x[k];
    if (!a->weight || a->element[item.row] < 0)
        return;
    const real *map = grade_map_row(a, item.row, first);
    const real *so_far = first ? row : grade_map_row(a, item.row, a->op->n_features);
    FOR_CHANNELS (c, item, width)
        lane_store(row + c,
                   lane_load(so_far + c) + weighted_rows(x, map + c, a->op->channels, width));
}

KERNEL void record_backward(const mlip_op_args *a, work_item item)
{
    if (!is_first_lane(item) || a->element[item.row] < 0 || a->blend[item.row].pull == 0)
        return;
    const double seed = (a->atom_seed ? a->atom_seed[item.row] : 1) * a->blend[item.row].pull;
    const real *row = features_of(a, item.row);
    real *adjoint = view_at(&a->in_adjoint[0], item.row, 0, 0);
    for (int k = 0; k < a->op->channels; k++) {
        const real *map = grade_map_row(a, item.row, a->op->first_feature + k);
        adjoint[k] += (real)(seed * row_product(map, row, a->op->feature_width));
    }
}
