/* A model's hyperparameters and constants: all that it is, but for the weights.
 * docs/model-format.md explains each key. */
#ifndef MLIP_MODEL_SETTINGS_H
#define MLIP_MODEL_SETTINGS_H

#include "mlip/mlip.h"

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

typedef enum { MLIP_KEY_WHOLE, MLIP_KEY_REAL, MLIP_KEY_FLAG, MLIP_KEY_CHOICE } mlip_key_type;

/* One of the settings that are a single value. */
typedef struct {
    const char *name;
    size_t offset;
    mlip_key_type type;
    double fallback, least, most;
    const char *choices[2]; /* a choice is stored as an index into these, up to `most` */
} mlip_key;

extern const mlip_key mlip_keys[]; /* ends with one that has no name */

void mlip_settings_set(mlip_settings *settings, const mlip_key *key, double value);
mlip_settings mlip_default_settings(void); /* with no elements */
bool mlip_find_preset(const char *name, mlip_settings *settings);

/* The distance between the radial tables' knots, in angstrom. */
static inline double mlip_table_step(const mlip_settings *settings)
{
    return (settings->cutoff - settings->table_start) / settings->table_intervals;
}

#endif
