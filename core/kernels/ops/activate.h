/* activate: y = scale f(x) on scalars, and adj(x) += scale f'(x) adj(y). */

typedef struct {
    lane value, first, second; /* f and its derivatives */
} activation;

KERNEL_INLINE activation make_activation(lane value, lane first, lane second)
{
    const activation f = {value, first, second};
    return f;
}

KERNEL_INLINE activation sigmoid_of(lane x)
{
    const lane s = 1 / (1 + lane_exp_minus(-x, 0)), first = s * (1 - s);
    return make_activation(s, first, first * (1 - 2 * s));
}

KERNEL_INLINE activation tanh_of(lane x)
{
    const lane t = 1 / (1 + 2 / lane_exp_minus(2 * x, 1)); /* holds at 0 and infinity too */
    const lane first = 1 - t * t;
    return make_activation(t, first, -2 * t * first);
}

KERNEL_INLINE activation activation_of(const mlip_op *op, lane x)
{
    const mlip_activation kind = op->activation;
    if (kind == MLIP_SILU) {
        const activation s = sigmoid_of(x);
        return make_activation(x * s.value, s.value + x * s.first, 2 * s.first + x * s.second);
    }
    if (kind == MLIP_SIGMOID)
        return sigmoid_of(x);
    if (kind == MLIP_TANH)
        return tanh_of(x);
    if (kind == MLIP_TANH_OF_SQUARE) {
        const activation t = tanh_of(x * x);
        return make_activation(t.value, 2 * x * t.first, 2 * t.first + 4 * x * x * t.second);
    }
    if (kind == MLIP_INVERSE_OF_1_PLUS) {
        const lane y = 1 / (1 + x);
        return make_activation(y, -y * y, 2 * y * y * y);
    }
    if (kind == MLIP_INVERSE_ROOT) {
        const lane inverse = 1 / (x + (real)op->epsilon), y = lane_sqrt(inverse);
        return make_activation(y, -y * inverse / 2, (real)0.75 * y * inverse * inverse);
    }
    const lane root = lane_sqrt(x + (real)1e-8), first = 1 / (2 * root);
    return make_activation(root, first, -2 * first * first * first);
}

KERNEL void activate_forward(const mlip_op_args *a, work_item item)
{
    FOR_CHANNELS (c, item, a->in[0].width) {
        const num x = num_load(&a->in[0], item.row, 0, c);
        const activation f = activation_of(a->op, x.value);
        /* Padding has to stay zero, or the weights that it meets would learn. */
        const lane scale = lane_first(a->op->channels - c, (real)a->op->scale);
        num_store(&a->out[0], item.row, 0, c,
                  num_weigh(scale, num_make(f.value, f.first * x.tangent)));
    }
}

KERNEL void activate_backward(const mlip_op_args *a, work_item item)
{
    FOR_CHANNELS (c, item, a->in[0].width) {
        const num x = num_load(&a->in[0], item.row, 0, c);
        const activation f = activation_of(a->op, x.value);
        const num derivative =
            num_times((real)a->op->scale, num_make(f.first, f.second * x.tangent));
        num_increase(&a->in_adjoint[0], item.row, 0, c,
                     num_mul(derivative, num_load(&a->out[0], item.row, 0, c)));
    }
}
