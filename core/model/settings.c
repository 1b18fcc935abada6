/* The settings' defaults and limits, and the presets. */
#include "model/settings.h"

#include "mlip/fit.h"

#include <string.h>

#define FIELD(name) #name, offsetof(mlip_settings, name)

/* A stored model names every key, so a default can change without changing any stored model.
 * A key added later needs a default that gives the earlier behaviour. */
const mlip_key mlip_keys[] = {
    {FIELD(architecture), MLIP_KEY_CHOICE, MLIP_MACE, 0, 0, {"mace"}},
    {FIELD(cutoff), MLIP_KEY_REAL, 5, 1, 20, {0}},
    {FIELD(channels), MLIP_KEY_WHOLE, 64, 1, 4096, {0}},
    {FIELD(hidden_l), MLIP_KEY_WHOLE, 1, 0, 2, {0}},
    {FIELD(max_l), MLIP_KEY_WHOLE, 3, 0, 3, {0}},
    {FIELD(correlation), MLIP_KEY_WHOLE, 3, 1, 3, {0}},
    {FIELD(layers), MLIP_KEY_WHOLE, 2, 1, 4, {0}},
    {FIELD(first_block), MLIP_KEY_CHOICE, MLIP_BLOCK_RESIDUAL, 0, 1, {"residual", "plain"}},
    {FIELD(radial_basis), MLIP_KEY_WHOLE, 8, 1, 128, {0}},
    {FIELD(envelope_power), MLIP_KEY_WHOLE, 5, 2, 32, {0}},
    {FIELD(radial_width), MLIP_KEY_WHOLE, 64, 1, 1024, {0}},
    {FIELD(radial_layers), MLIP_KEY_WHOLE, 3, 0, 6, {0}},
    {FIELD(readout_width), MLIP_KEY_WHOLE, 16, 1, 1024, {0}},
    {FIELD(table_start), MLIP_KEY_REAL, 0.3, 0, 0.9, {0}},
    {FIELD(table_intervals), MLIP_KEY_WHOLE, 96, 8, 8192, {0}},
    {FIELD(zbl), MLIP_KEY_FLAG, false, 0, 1, {0}},
    {FIELD(message_norm), MLIP_KEY_REAL, 30, 1e-3, 1e6, {0}},
    {FIELD(energy_scale), MLIP_KEY_REAL, 1, 1e-9, 1e9, {0}},
    {0},
};

static const struct {
    const char *name;
    int channels, hidden_l, radial_basis;
    double cutoff;
} presets[] = {
    {"mace-32", 32, 0, 8, 5},
    {"mace-64", 64, 1, 8, 5},
    {"mace-128", 128, 1, 10, 6},
};
enum { N_PRESETS = sizeof presets / sizeof *presets };

void mlip_settings_set(mlip_settings *settings, const mlip_key *key, double value)
{
    void *field = (char *)settings + key->offset;
    if (key->type == MLIP_KEY_REAL)
        *(double *)field = value;
    else if (key->type == MLIP_KEY_FLAG)
        *(bool *)field = value != 0;
    else
        *(int *)field = (int)value;
}

mlip_settings mlip_default_settings(void)
{
    mlip_settings settings = {0};
    for (const mlip_key *key = mlip_keys; key->name; key++)
        mlip_settings_set(&settings, key, key->fallback);
    return settings;
}

const char *mlip_preset_name(int index)
{
    return index >= 0 && index < N_PRESETS ? presets[index].name : NULL;
}

bool mlip_find_preset(const char *name, mlip_settings *settings)
{
    *settings = mlip_default_settings();
    for (int i = 0; i < N_PRESETS; i++)
        if (strcmp(name, presets[i].name) == 0) {
            settings->channels = presets[i].channels;
            settings->hidden_l = presets[i].hidden_l;
            settings->radial_basis = presets[i].radial_basis;
            settings->cutoff = presets[i].cutoff;
            return true;
        }
    return false;
}
