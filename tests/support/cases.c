#include "support/cases.h"

/* Channel counts lie around the widths of the lanes, where padding goes wrong. */
static const char *const bare_shapes[] = {
    "'channels': 16, 'reference_energies': [-1.5, -0.4, 0.3]",
    "'channels': 17, 'hidden_l': 0, 'zbl': true, 'readout_width': 5",
    "'channels': 7, 'hidden_l': 2, 'layers': 3, 'first_block': 'plain', 'message_norm': 5",
    "'channels': 33, 'layers': 1, 'radial_layers': 1, 'envelope_power': 6",
    "'channels': 1, 'layers': 4, 'max_l': 2, 'correlation': 2, 'radial_basis': 3",
    "'channels': 9, 'hidden_l': 2, 'max_l': 2, 'correlation': 1, 'layers': 3, 'radial_layers': 0",
    "'channels': 4, 'hidden_l': 0, 'max_l': 0, 'first_block': 'plain', 'zbl': true, 'cutoff': 2.1",
    "'channels': 8, 'max_l': 1, 'layers': 4, 'cutoff': 5.6, 'message_norm': 8",
    "'channels': 5, 'first_block': 'plain', 'density': true, 'transform': 'agnesi', 'zbl': true, "
    "'table_spacing': 'logarithmic'",
    "'channels': 3, 'hidden_l': 0, 'max_l': 1, 'density': true, 'transform': 'soft', "
    "'envelope_after': true, 'radial_type': 'gaussian', 'radial_layers': 1",
    "'channels': 5, 'nonlinear': true, 'density': true, 'edge_channels': [3, 9], 'max_l': 2, "
    "'envelope_after': true, 'radial_layers': 2, 'transform': 'agnesi'",

    "'architecture': 'nequip', 'channels_by_l': [9, 3, 2], 'layers': 3, 'radial_layers': 0, "
    "'rms_norm': true, 'biases': true, 'self_connection': 'shared'",
    "'architecture': 'nequip', 'channels': 9, 'layers': 3, 'radial_layers': 1",
    "'architecture': 'nequip', 'parity': true, 'hidden_l': 3, 'max_l': 3, 'channels_by_l': [3, 2, "
    "2, 1], 'layers': 5, 'radial_layers': 0, 'embedding_channels': 4, 'readout_width': 3, 'zbl': "
    "true",
    "'architecture': 'nequip', 'odd_paths': true, 'hidden_l': 1, 'max_l': 1, 'channels': 2, "
    "'layers': 6, 'self_connection': 'shared', 'up_by_element': true, 'solid_harmonics': true, "
    "'envelope': 'xplor', "
    "'envelope_start': 3, 'radial_layers': 0",

    "'architecture': 'painn', 'channels': 17, 'radial_basis': 8, 'readout_width': 5, 'envelope': "
    "'cosine'",
    "'architecture': 'painn', 'channels': 1, 'layers': 1, 'radial_type': 'bessel', 'radial_basis': "
    "3, 'readout_width': 0",

    "'architecture': 'm3gnet', 'channels': 9, 'hidden_width': 5, 'layers': 2, 'radial_basis': 3, "
    "'radial_type': 'smooth', 'readout_width': 4, 'triplet_cutoff': 3.2",
    "'architecture': 'm3gnet', 'channels': 3, 'hidden_width': 17, 'layers': 1, 'max_l': 3, "
    "'radial_type': 'spherical', 'radial_basis': 2, 'readout_width': 0, 'triplet_cutoff': 3.4",
    "'architecture': 'm3gnet', 'channels': 5, 'hidden_width': 3, 'layers': 2, 'radial_basis': 2, "
    "'radial_type': 'smooth', 'readout_width': 0, 'triplet_cutoff': 3.2, 'centre_receives': true",
};

static const char *const walled_shapes[] = {
    "'channels': 5, 'wall': true, 'zbl': true, 'transform': 'agnesi', 'energy_scale': 3, "
    "'reference_energies': [-1.5, -0.4, 0.3]",
    "'architecture': 'nequip', 'channels': 3, 'layers': 2, 'radial_layers': 1, 'wall': true",
    "'architecture': 'painn', 'channels': 3, 'layers': 2, 'radial_basis': 5, 'readout_width': 3, "
    "'wall': true",
    "'architecture': 'm3gnet', 'channels': 3, 'hidden_width': 3, 'layers': 1, 'radial_basis': 2, "
    "'readout_width': 0, 'triplet_cutoff': 3.2, 'wall': true",
};

/* A model of one element has its first mix in the table, and with few knots a CPU sums the edges on
 * them. The widest has more lanes of doubles than that takes at once. */
static const char *const shortcut_shapes[] = {
    "'elements': ['Si'], 'channels': 17, 'hidden_l': 0",
    ("'elements': ['Si'], 'channels': 5, 'max_l': 2, 'first_block': 'plain', 'density': true, "
     "'transform': 'agnesi', 'table_intervals': 9"),
    "'elements': ['Si'], 'channels': 3, 'hidden_l': 0, 'max_l': 0",
    "'channels': 33, 'layers': 1, 'radial_layers': 0, 'table_intervals': 8",
    "'architecture': 'nequip', 'channels': 3, 'layers': 2, 'table_intervals': 8",
};

static int run_on(const char *const *shapes, size_t n_shapes, const struct CMUnitTest *tests,
                  size_t count)
{
    int failed = 0;
    struct CMUnitTest *group = calloc(count, sizeof *group);
    for (size_t i = 0; i < n_shapes; i++) {
        mlip_model *model = make_model(shapes[i], 11 + i);
        for (size_t k = 0; k < count; k++) {
            group[k] = tests[k];
            group[k].initial_state = model;
        }
        printf("model: %s\n", shapes[i]);
        failed += _cmocka_run_group_tests(shapes[i], group, count, NULL, NULL);
        mlip_model_destroy(&model);
    }
    free(group);
    return failed;
}

int run_on_each_model(const struct CMUnitTest *tests, size_t count)
{
    return run_on(bare_shapes, LENGTH(bare_shapes), tests, count);
}

int run_on_shortcuts(const struct CMUnitTest *tests, size_t count)
{
    return run_on(shortcut_shapes, LENGTH(shortcut_shapes), tests, count);
}

int run_on_walled_models(const struct CMUnitTest *tests, size_t count)
{
    return run_on(walled_shapes, LENGTH(walled_shapes), tests, count);
}
