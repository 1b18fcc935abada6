/* The settings' defaults and limits, and the presets. */
#include "settings/settings.h"

#include "mlip/ranges.h"
#include "support/error.h"

#include <math.h>
#include <string.h>

#define FIELD(key) #key, offsetof(mlip_settings, key)
#define KEY(key, owners, kind, sentence, ...)                                                      \
    {                                                                                              \
        FIELD(key), owners, MLIP_KEY_##kind, __VA_ARGS__, .help = (sentence)                       \
    }
#define INTEGER(key, owners, usual, min, max, help) KEY(key, owners, INTEGER, help, usual, min, max)
#define REAL(key, owners, usual, min, max, help) KEY(key, owners, REAL, help, usual, min, max)
#define LIST(key, owners, min, max, help) KEY(key, owners, LIST, help, 0, min, max)
#define FLAG(key, owners, usual, help) KEY(key, owners, FLAG, help, usual)
#define TEXT(key, help) KEY(key, ALL, TEXT, help, 0)
#define CHOICE(key, owners, help, ...) KEY(key, owners, CHOICE, help, .choices = {__VA_ARGS__})

enum {
    MACE = 1 << MLIP_MACE,
    NEQUIP = 1 << MLIP_NEQUIP,
    PAINN = 1 << MLIP_PAINN,
    M3GNET = 1 << MLIP_M3GNET,
    ALL = MACE | NEQUIP | PAINN | M3GNET
};

/* A stored model names every key, so a default can change without changing any stored model.
 * A key added later needs a default that gives the earlier behaviour. */
const mlip_key mlip_keys[] = {
    CHOICE(architecture, ALL, "The kind of network.", "mace", "nequip", "painn", "m3gnet"),
    CHOICE(target, ALL, "What the model gives for a frame.", "energy", "sum", "mean", "dipole"),
    TEXT(target_name, "The key of the label, for a target other than the energy."),
    TEXT(target_unit, "The unit of that label."),
    REAL(cutoff, ALL, 5, 1, 20, "The cutoff radius, in angstrom."),
    INTEGER(channels, ALL, 64, 1, 4096, "The number of channels of each feature."),
    INTEGER(layers, ALL, 2, 1, 12,
            "The number of message-passing layers: at most 6, but in a NequIP without rms_norm."),
    INTEGER(hidden_l, MACE | NEQUIP, 1, 0, 3,
            "The highest l of the features between layers: at most max_l, and in MACE at most 2."),
    INTEGER(max_l, MACE | NEQUIP | M3GNET, 3, 0, 3,
            "The highest l of the spherical harmonics, or of M3GNet's triplets."),
    INTEGER(readout_width, ALL, 16, 0, 1024,
            "The hidden units of the last readout, or 0 for a linear one."),

    INTEGER(correlation, MACE, 3, 1, 3, "The degree of the polynomial in each layer."),
    CHOICE(first_block, MACE, "Whether the first layer has a skip connection.", "residual",
           "plain"),
    FLAG(density, MACE, false, "Divides messages by one plus a learnt count of the neighbours."),
    FLAG(envelope_after, MACE, false,
         "Applies the envelope to the radial network's output, not to its input."),
    FLAG(nonlinear, MACE, false,
         "Gates the messages, and shows the radial networks both elements, as MACE-MH-1 does."),
    LIST(edge_channels, MACE, 1, 4096,
         "With nonlinear, the channels that each layer sends, if they differ."),

    LIST(channels_by_l, NEQUIP, 1, 4096, "The channels for each l up to hidden_l, if they differ."),
    INTEGER(embedding_channels, NEQUIP, 0, 0, 4096,
            "The channels before the first layer, or 0 for as many as after it."),
    CHOICE(self_connection, NEQUIP, "The weights of the skip connection.", "by_element", "shared",
           "none"),
    FLAG(parity, NEQUIP, false, "Keeps features of both parities for each l."),
    FLAG(odd_paths, NEQUIP, false, "Ignores parity altogether, as SevenNet does."),
    FLAG(up_by_element, NEQUIP, false, "Gives each element its own map before the convolution."),
    FLAG(solid_harmonics, NEQUIP, false, "Multiplies each spherical harmonic by r to the power l."),
    FLAG(biases, NEQUIP, false, "Gives biases to the maps on either side of the convolution."),
    FLAG(rms_norm, NEQUIP, false, "Normalises the features before each gate, as Nequix does."),

    INTEGER(hidden_width, M3GNET, 64, 1, 4096, "The hidden units of the gated networks."),
    REAL(triplet_cutoff, M3GNET, 4, 1, 20, "The cutoff radius of the triplets, in angstrom."),
    FLAG(centre_receives, M3GNET, false,
         "Sends an edge's message to the centre of its triplets, as matgl does from 3.0 on."),

    CHOICE(radial_type, ALL, "The radial basis; the last two are M3GNet's.", "bessel", "gaussian",
           "spherical", "smooth"),
    INTEGER(radial_basis, ALL, 8, 1, MLIP_MAX_LIST, "The number of radial basis functions."),
    LIST(frequencies, MACE | NEQUIP | PAINN, -1e3, 1e3,
         "The frequency of each Bessel function, if they are not evenly spaced."),
    LIST(centres, MACE | NEQUIP | PAINN, -1e3, 1e3,
         "The centre of each Gaussian, if they are not evenly spaced."),
    LIST(widths, MACE | NEQUIP | PAINN, 1e-3, 1e3, "The width of each Gaussian."),
    INTEGER(radial_width, MACE | NEQUIP, 64, 1, 1024, "The units in each hidden radial layer."),
    INTEGER(radial_layers, MACE | NEQUIP, 3, 0, 6, "The hidden layers of the radial network."),
    CHOICE(envelope, NEQUIP | PAINN, "The function that falls to zero at the cutoff.", "polynomial",
           "cosine", "xplor"),
    INTEGER(envelope_power, ALL, 5, 2, 32, "The power p of the polynomial envelope."),
    REAL(envelope_start, NEQUIP | PAINN, 0, 0, 20, "Where the xplor envelope starts, in angstrom."),
    CHOICE(transform, MACE,
           "Gives the radial basis a function of r and of the pair's covalent radii.", "none",
           "agnesi", "soft"),
    LIST(transform_constants, MACE, 1e-3, 1e3, "The constants of an imported model's transform."),
    LIST(covalent_radii, ALL, 0.01, 10, "Each element's radius in angstrom, if it is not ASE's."),

    REAL(table_start, ALL, 0.3, 0, 0.9, "The first knot of the radial splines, in angstrom."),
    INTEGER(table_intervals, ALL, 96, 8, 8192, "The intervals of the splines, up to the cutoff."),
    INTEGER(double_intervals, ALL, 0, 0, 8192,
            "If set, the intervals in double precision, in which all tables are then filled."),
    CHOICE(table_spacing, ALL, "The spacing of the knots.", "uniform", "logarithmic"),
    FLAG(smooth_tables, ALL, true, "Fades the splines out at the cutoff."),

    FLAG(wall, ALL, false,
         "Hands atoms that are closer or more crowded than in the data over to a repulsion. The "
         "trainer turns it on for a new potential."),
    FLAG(zbl, ALL, false, "Adds the Ziegler-Biersack-Littmark repulsion of the cores."),
    INTEGER(zbl_power, ALL, 0, 0, 32, "The power of its envelope, or 0 for envelope_power."),
    CHOICE(zbl_reach, ALL,
           "Where it ends: at the nearer of the covalent radii's sum and the cutoff, or at either.",
           "bond", "radii", "cutoff"),
    LIST(zbl_constants, ALL, 1e-9, 1e9, "The constants of an imported model's repulsion."),

    REAL(message_norm, ALL, 30, 1e-3, 1e6, "The number that divides each sum over neighbours."),
    REAL(energy_scale, ALL, 1, 1e-9, 1e9, "The factor on the network's output, in eV."),
    {0},
};

/* What a preset changes. The first presets are each architecture's defaults, in their order. */
static const struct {
    const char *name;
    int architecture;
    struct {
        const char *key;
        double value;
    } change[8];
} presets[] = {
    {"mace-64", MLIP_MACE, {{0}}},
    {"nequip",
     MLIP_NEQUIP,
     {{"channels", 32},
      {"layers", 4},
      {"hidden_l", 2},
      {"max_l", 2},
      {"radial_layers", 2},
      {"readout_width", 0}}},
    {"painn",
     MLIP_PAINN,
     {{"channels", 128},
      {"layers", 3},
      {"radial_type", MLIP_BASIS_GAUSSIAN},
      {"radial_basis", 20},
      {"readout_width", 64}}},
    {"m3gnet",
     MLIP_M3GNET,
     {{"layers", 3},
      {"max_l", 2},
      /* The smooth basis would leave each l > 0 only functions that oscillate fast. */
      {"radial_type", MLIP_BASIS_SPHERICAL},
      {"radial_basis", 3},
      {"envelope_power", 3},
      {"readout_width", 64}}},
    {"mace-16", MLIP_MACE, {{"channels", 16}, {"hidden_l", 0}, {"layers", 1}}},
    {"mace-32", MLIP_MACE, {{"channels", 32}, {"hidden_l", 0}}},
    {"mace-128", MLIP_MACE, {{"channels", 128}, {"radial_basis", 10}, {"cutoff", 6}}},
};
enum { N_PRESETS = sizeof presets / sizeof *presets };

static void append(char *list, size_t size, const char *separator, const char *word)
{
    const size_t length = strlen(list);
    snprintf(list + length, size - length, "%s%s", length ? separator : "", word);
}

mlip_setting mlip_key_describe(const mlip_key *key)
{
    static const char *const types[] = {"integer", "real", "flag", "choice", "list", "text"};
    mlip_setting s = {.name = key->name, .type = types[key->type], .help = key->help};
    for (int i = 0; mlip_keys[0].choices[i]; i++)
        if (key->architectures != ALL && key->architectures >> i & 1)
            append(s.architectures, sizeof s.architectures, ", ", mlip_keys[0].choices[i]);
    for (int i = 0; key->choices[i]; i++)
        append(s.limits, sizeof s.limits, key->choices[i + 1] ? ", " : " or ", key->choices[i]);
    if (key->min < key->max)
        snprintf(s.limits, sizeof s.limits, "from %g to %g", key->min, key->max);
    return s;
}

bool mlip_setting_at(int index, mlip_setting *setting)
{
    if (index < 0 || index >= (int)(sizeof mlip_keys / sizeof *mlip_keys) - 1)
        return false;
    *setting = mlip_key_describe(&mlip_keys[index]);
    return true;
}

void mlip_settings_set(mlip_settings *settings, const mlip_key *key, double value)
{
    void *field = (char *)settings + key->offset;
    if (key->type == MLIP_KEY_REAL)
        *(double *)field = value;
    else if (key->type == MLIP_KEY_FLAG)
        *(bool *)field = value != 0;
    else if (key->type == MLIP_KEY_INTEGER || key->type == MLIP_KEY_CHOICE)
        *(int *)field = (int)value;
}

static mlip_settings preset_settings(int index)
{
    mlip_settings settings = {0};
    for (const mlip_key *key = mlip_keys; key->name; key++) {
        mlip_settings_set(&settings, key, key->default_value);
        for (int i = 0; presets[index].change[i].key; i++)
            if (strcmp(key->name, presets[index].change[i].key) == 0)
                mlip_settings_set(&settings, key, presets[index].change[i].value);
    }
    settings.architecture = presets[index].architecture;
    return settings;
}

mlip_settings mlip_default_settings(int architecture)
{
    return preset_settings(architecture);
}

const char *mlip_preset_name(int index)
{
    return index >= 0 && index < N_PRESETS ? presets[index].name : NULL;
}

bool mlip_find_preset(const char *name, mlip_settings *settings)
{
    for (int i = 0; i < N_PRESETS; i++)
        if (strcmp(name, presets[i].name) == 0) {
            *settings = preset_settings(i);
            return true;
        }
    return false;
}

#define require(holds, ...)                                                                        \
    MLIP_TRY((holds) ? MLIP_OK : mlip_fail(err, MLIP_ERROR_INPUT, __VA_ARGS__))

static mlip_status check_lists(const mlip_settings *s, mlip_error *err)
{
    static const int n_transform_constants[] = {0, 3, 1};
    const int n_bessels = s->radial_type == MLIP_BASIS_BESSEL ? s->radial_basis : 0;
    const int n_gaussians = s->radial_type == MLIP_BASIS_GAUSSIAN ? s->radial_basis : 0;
    const struct {
        const char *name;
        int count, wanted;
    } lists[] = {
        {"channels_by_l", s->channels_by_l.count, s->hidden_l + 1},
        {"edge_channels", s->edge_channels.count, s->nonlinear ? s->layers : 0},
        {"frequencies", s->frequencies.count, n_bessels},
        {"centres", s->centres.count, n_gaussians},
        {"widths", s->widths.count, n_gaussians},
        {"transform_constants", s->transform_constants.count, n_transform_constants[s->transform]},
        {"covalent_radii", s->covalent_radii.count, s->n_elements},
        {"zbl_constants", s->zbl_constants.count, MLIP_ZBL_CONSTANTS},
    };
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        require(lists[i].count == 0 || lists[i].count == lists[i].wanted,
                "%s has %d numbers, but the other settings call for %d", lists[i].name,
                lists[i].count, lists[i].wanted);
    for (int l = 0; l < s->channels_by_l.count; l++)
        require(s->channels_by_l.at[l] == floor(s->channels_by_l.at[l]),
                "channels_by_l must be whole numbers");
    for (int i = 0; i < s->edge_channels.count; i++)
        require(s->edge_channels.at[i] == floor(s->edge_channels.at[i]),
                "edge_channels must be whole numbers");
    return MLIP_OK;
}

mlip_status mlip_settings_agree(const mlip_settings *s, mlip_error *err)
{
    const bool is_mace = s->architecture == MLIP_MACE, is_m3gnet = s->architecture == MLIP_M3GNET;
    const bool is_energy = s->target == MLIP_TARGET_ENERGY;
    require(!(is_mace || s->architecture == MLIP_NEQUIP) || s->hidden_l <= s->max_l,
            "hidden_l (%d) must not exceed max_l (%d)", s->hidden_l, s->max_l);
    require(!is_mace || s->hidden_l <= 2, "hidden_l of MACE must not exceed 2");
    require(s->layers <= 6 || (s->architecture == MLIP_NEQUIP && !s->rms_norm),
            "layers must be at most 6, but in a NequIP without rms_norm");
    require(!s->nonlinear ||
                (s->first_block == MLIP_BLOCK_RESIDUAL && s->density && s->radial_layers > 0),
            "nonlinear needs density, a residual first_block and radial_layers");
    require(!(s->parity && s->odd_paths), "odd_paths needs parity to be false");
    require(is_m3gnet == (s->radial_type >= MLIP_BASIS_SPHERICAL), "radial_type must be %s",
            is_m3gnet ? "spherical or smooth" : "bessel or gaussian");
    require(!is_m3gnet || s->triplet_cutoff <= s->cutoff,
            "triplet_cutoff (%g) must not exceed the cutoff (%g)", s->triplet_cutoff, s->cutoff);
    require(s->envelope_start < s->cutoff, "envelope_start must be below the cutoff");
    require(s->table_spacing == MLIP_SPACING_UNIFORM || s->table_start >= 0.01,
            "table_start must be at least 0.01 with logarithmic spacing");
    require(s->double_intervals == 0 || s->double_intervals >= s->table_intervals,
            "double_intervals must be 0, or at least table_intervals");
    require(is_energy || s->target_name[0], "target needs target_name, the key of its label");
    require(!is_energy || !s->target_name[0], "target_name needs a target: sum, mean or dipole");
    require(!is_energy || !s->target_unit[0], "target_unit needs a target: sum, mean or dipole");
    require(is_energy || !s->zbl, "zbl is an energy, so it does not suit another target");
    require(is_energy || !s->wall, "wall is an energy, so it does not suit another target");
    return check_lists(s, err);
}

double mlip_element_radius(const mlip_settings *settings, int element)
{
    return settings->covalent_radii.count ? settings->covalent_radii.at[element]
                                          : mlip_covalent_radius(settings->atomic_number[element]);
}
