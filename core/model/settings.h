/* A model's hyperparameters and constants: all that it is, but for the weights.
 * docs/model-format.md explains each key. */
#ifndef MLIP_MODEL_SETTINGS_H
#define MLIP_MODEL_SETTINGS_H

#include "mlip/mlip.h"

#include <jansson.h>

enum { MLIP_MACE };
enum { MLIP_BLOCK_RESIDUAL, MLIP_BLOCK_PLAIN };

typedef struct {
    int architecture;
    double cutoff; /* angstrom */
    int channels, hidden_l, max_l, correlation, layers, first_block;
    int radial_basis, envelope_power, radial_width, radial_layers, readout_width;
    double table_start; /* angstrom */
    int table_intervals;
    bool zbl;
    double message_norm; /* divides each sum over neighbours */
    double energy_scale; /* eV; multiplies the network's output */

    int n_elements;
    int atomic_number[MLIP_MAX_ATOMIC_NUMBER];
    double reference_energy[MLIP_MAX_ATOMIC_NUMBER]; /* eV */
} mlip_settings;

/* Checks every key; one that is absent takes its default. */
mlip_status mlip_settings_from_json(json_t *object, mlip_settings *settings, mlip_error *err);
json_t *mlip_settings_to_json(const mlip_settings *settings);

/* The distance between the radial tables' knots, in angstrom. */
static inline double mlip_table_step(const mlip_settings *settings)
{
    return (settings->cutoff - settings->table_start) / settings->table_intervals;
}

#endif
