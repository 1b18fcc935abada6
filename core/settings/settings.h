/* A model's hyperparameters and constants: all that it is, but for the weights. settings.c explains
 * each key. */
#ifndef MLIP_SETTINGS_SETTINGS_H
#define MLIP_SETTINGS_SETTINGS_H

#include "mlip/fit.h"

enum { MLIP_MACE, MLIP_NEQUIP, MLIP_PAINN, MLIP_M3GNET };
enum { MLIP_BLOCK_RESIDUAL, MLIP_BLOCK_PLAIN };
enum { MLIP_SKIP_BY_ELEMENT, MLIP_SKIP_SHARED, MLIP_SKIP_NONE };
enum { MLIP_BASIS_BESSEL, MLIP_BASIS_GAUSSIAN, MLIP_BASIS_SPHERICAL, MLIP_BASIS_SMOOTH };
enum { MLIP_ENVELOPE_POLYNOMIAL, MLIP_ENVELOPE_COSINE, MLIP_ENVELOPE_XPLOR };
enum { MLIP_TRANSFORM_NONE, MLIP_TRANSFORM_AGNESI, MLIP_TRANSFORM_SOFT };
enum { MLIP_SPACING_UNIFORM, MLIP_SPACING_LOGARITHMIC };
enum { MLIP_REACH_BOND, MLIP_REACH_RADII, MLIP_REACH_CUTOFF };

enum { MLIP_MAX_LIST = 128, MLIP_TEXT_BYTES = 64, MLIP_ZBL_CONSTANTS = 11 };

/* An empty list stands for the usual values. */
typedef struct {
    int count;
    double at[MLIP_MAX_LIST];
} mlip_list;

/* Lengths are in angstrom, and energies in eV. */
typedef struct {
    int architecture, target;
    char target_name[MLIP_TEXT_BYTES], target_unit[MLIP_TEXT_BYTES];
    double cutoff;
    int channels, layers, hidden_l, max_l, readout_width;

    int correlation, first_block; /* MACE */
    bool density, envelope_after, nonlinear;
    mlip_list edge_channels;

    mlip_list channels_by_l; /* NequIP */
    int embedding_channels, self_connection;
    bool parity, odd_paths, up_by_element, solid_harmonics, biases, rms_norm;

    int hidden_width; /* M3GNet */
    double triplet_cutoff;
    bool centre_receives;

    int radial_type, radial_basis, radial_width, radial_layers;
    mlip_list frequencies, centres, widths;
    int envelope, envelope_power;
    double envelope_start;
    int transform;
    mlip_list transform_constants, covalent_radii;

    double table_start;
    int table_intervals, double_intervals, table_spacing;
    bool smooth_tables;

    bool wall, zbl;
    int zbl_power, zbl_reach;
    mlip_list zbl_constants;

    double message_norm; /* divides each sum over neighbours */
    double energy_scale; /* multiplies the network's output */

    int n_elements;
    int atomic_number[MLIP_MAX_ATOMIC_NUMBER];
    double reference_energy[MLIP_MAX_ATOMIC_NUMBER];
} mlip_settings;

typedef enum {
    MLIP_KEY_INTEGER,
    MLIP_KEY_REAL,
    MLIP_KEY_FLAG,
    MLIP_KEY_CHOICE,
    MLIP_KEY_LIST, /* of numbers within the limits; empty by default */
    MLIP_KEY_TEXT, /* empty by default */
} mlip_key_type;

/* Each setting but the elements and their energies. */
typedef struct {
    const char *name;
    size_t offset;
    unsigned architectures; /* a bit for each that has it */
    mlip_key_type type;
    double default_value, min, max;
    const char *choices[5]; /* up to a NULL; stored as an index, and the first is the default */
    const char *help;
} mlip_key;

extern const mlip_key mlip_keys[]; /* the architecture first; ends with one that has no name */

static inline bool mlip_key_applies(const mlip_key *key, const mlip_settings *settings)
{
    return key->architectures >> settings->architecture & 1;
}

mlip_setting mlip_key_describe(const mlip_key *key);
void mlip_settings_set(mlip_settings *settings, const mlip_key *key, double value);
mlip_settings mlip_default_settings(int architecture); /* with no elements */
bool mlip_find_preset(const char *name, mlip_settings *settings);

/* The rules that bind several keys. A message starts with the key at fault. */
mlip_status mlip_settings_agree(const mlip_settings *settings, mlip_error *err);

double mlip_element_radius(const mlip_settings *settings, int element);

#endif
