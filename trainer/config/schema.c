#include "config/schema.h"

/* The compiler says how a field is stored, so a row cannot disagree with it. */
// clang-format off
#define AT(member)                                                                                 \
    _Generic(((config *)0)->member, double: AS_DOUBLE, long: AS_LONG, int: AS_INT,                 \
             unsigned: AS_INT, bool: AS_BOOL, const char *: AS_TEXT, json_t *: AS_JSON),           \
    .offset = offsetof(config, member)
#define GIVEN(member) .given_offset = offsetof(config, train.member)
#define CHOSEN(member) GIVEN(given.member), .is_chosen = true
#define FORMS .choices = {"squared", "absolute", "huber", "norm"} /* as in mlip_loss_form */

#define LABEL_KEYS(label, index, quantity)                                                         \
    {"data." label "_key", KEY_TEXT, AT(train.read.rule[index].key), "auto",                       \
     "The key or column of the " label ", which then has to occur; `none` ignores the label."},    \
    {"data." label "_unit", KEY_UNIT, AT(train.read.rule[index].unit), "auto",                     \
     "The unit of the " label ", which overrides the file's.", .choices = {quantity}},             \
    {"data." label "_sign", KEY_SIGN, AT(train.read.rule[index].sign), "1",                        \
     "-1 turns the " label " round, for files with the opposite convention."}

#define LOSS_KEYS(label, index, weight, huber_delta)                                               \
    {"loss." label, KEY_REAL, AT(train.schedule.first_weights.of[index]), weight,                  \
     "The weight of the " label "; 0 switches the label off.", .max = 1e12, CHOSEN(weight_of[index])}, \
    {"loss." label "_form", KEY_CHOICE, AT(train.loss.form[index]), "squared",                     \
     "What the loss makes of an error in the " label ".", FORMS, CHOSEN(form_of[index])},          \
    {"loss." label "_delta", KEY_REAL, AT(train.loss.delta[index]), huber_delta,                   \
     "The error at which the form `huber` turns from squared to linear.", 1e-12, 1e12}

const config_key config_keys[] = {
    {"preset", KEY_TEXT, AT(preset), "auto", "The shape of a new model: mace-16, mace-32, "
     "mace-64, mace-128, nequip, painn or m3gnet. With `auto`, the trainer suits a MACE to the frames and the time.",
     .option = "--preset", "NAME", .is_chosen = true},
    {"from", KEY_TEXT, AT(train.from), "", "A model to fine-tune, in the place of a preset.",
     .option = "--from", "MODEL", .is_path = true, .may_change = true},
    {"out", KEY_TEXT, AT(out), "", "The folder for model.bin and the run's records.",
     .option = "--out", "DIR", .may_change = true},

    {"data.train", KEY_FILES, AT(train.files[SPLIT_TRAIN]), "[]", "Files, folders or patterns to "
     "train on.", .option = "--train", "FILE...", .is_path = true, .may_change = true},
    {"data.valid", KEY_FILES, AT(train.files[SPLIT_VALID]), "[]", "Frames that choose the best epoch. "
     "Without them, some training frames are set aside.", .option = "--valid", "FILE...",
     .is_path = true, .may_change = true},
    {"data.test", KEY_FILES, AT(train.files[SPLIT_TEST]), "[]", "Frames that are only reported on, at "
     "the end.", .option = "--test", "FILE...", .is_path = true, .may_change = true},
    {"data.replay", KEY_FILES, AT(train.files[SPLIT_REPLAY]), "[]", "Frames to mix into a fine-tuning, "
     "so that the model does not forget.", .option = "--replay", "FILE...", .is_path = true,
     .may_change = true},
    {"data.replay_labels", KEY_CHOICE, AT(train.model_labels_replay), "file", "`model` replaces the "
     "replay frames' labels by the starting model's predictions.", .choices = {"file", "model"}},
    {"data.valid_fraction", KEY_REAL, AT(train.split.fraction), "0.05", "The share of the training "
     "frames to set aside for validation. With 0, the last model is kept.", .max = 0.9},
    {"data.most_valid", KEY_INTEGER, AT(train.split.max_frames), "2000",
     "No further group of frames is set aside once there are this many.", .max = 1e15},
    {"data.split_by", KEY_TEXT, AT(train.split.by), "auto", "`auto` sets frames aside within "
     "each `config_type`, and by block where successive ones are nearly alike. Otherwise they go at "
     "`random`, by `block`, or in groups that share a key such as `system`.", .is_chosen = true},
    {"data.block_frames", KEY_INTEGER, AT(train.split.block_frames), "0",
     "The length of a block; 0 is a quarter of the validation frames.", .max = 1e15},
    {"data.filter", KEY_NAMES, AT(train.choice.filters), "[]",
     "Tests that a frame has to pass, such as `config_type=Mo*,step>=10`."},
    {"data.range", KEY_TEXT, AT(train.choice.range), ":",
     "A slice of the frames that pass, as in Python: `100:2000` or `-500:`."},
    {"data.stride", KEY_INTEGER, AT(train.choice.stride), "1",
     "Of that slice, one frame in this many is kept.", 1, 1e15},
    {"data.skip_bad", KEY_FLAG, AT(train.read.skips_bad), "false",
     "A frame that cannot be read is listed and left out, and does not stop the run."},
    {"data.outliers", KEY_CHOICE, AT(train.keeps_outliers), "leave_out", "`keep` trains on absurd and "
     "contradictory labels too.", .choices = {"leave_out", "keep"}},
    {"data.cache", KEY_TEXT, AT(train.cache), "auto",
     "The folder for the cache of parsed frames, or `none`.", .may_change = true},
    {"data.log", KEY_TEXT, AT(train.read.log), "", "The LAMMPS log with a dump's totals. A `%` stands "
     "for each dump's path without its suffixes.", .is_path = true, .may_change = true},
    LABEL_KEYS("energy", LABEL_ENERGY, "energy"),
    LABEL_KEYS("forces", LABEL_FORCES, "force"),
    LABEL_KEYS("stress", LABEL_STRESS, "stress"),
    LABEL_KEYS("virial", LABEL_VIRIAL, "energy"),
    {"data.pressure_offset", KEY_REAL, AT(train.read.pressure_offset), "0", "GPa to add to the pressure "
     "of each stress label, as for the Pulay stress of a small basis.", -1000, 1000},
    {"data.fit_pressure_offset", KEY_FLAG, AT(train.fits_pressure_offset), "true", "Such an offset is "
     "fitted, where the stresses contradict the energies and data.pressure_offset is 0.", .is_chosen = true},
    {"data.target_key", KEY_TEXT, AT(train.read.target_key), "auto",
     "The key of another target, where it is not the target's name."},
    {"data.length_unit", KEY_UNIT, AT(train.read.length_unit_name), "auto",
     "The unit of the positions and cells, and of nothing else.", .choices = {"length"}},
    {"data.dump_units", KEY_CHOICE, AT(train.read.dumps_are_real), "metal", "The units of a dump that "
     "states none.", .choices = {"metal", "real"}, GIVEN(read.has_dump_units)},
    {"data.net_force", KEY_CHOICE, AT(train.read.allows_net_force), "refuse",
     "What becomes of a dump whose forces do not cancel.", .choices = {"refuse", "allow"}},
    {"data.elements", KEY_ELEMENTS, AT(train.read.elements), "[]", "The elements of a new model, or of "
     "each atom type in a dump.", .option = "--elements", "Si,O"},

    {"model.reference_energies", KEY_ENERGIES, AT(train.reference_energies), "auto",
     "Each element's constant energy: `auto`, `fit`, `keep`, `isolated`, a number, or a map to eV.",
     .is_chosen = true},

    LOSS_KEYS("energy", MLIP_ENERGY, "0.3", "0.01"),
    LOSS_KEYS("forces", MLIP_FORCE, "1", "0.1"),
    LOSS_KEYS("stress", MLIP_VIRIAL, "3", "0.01"),
    {"loss.config_type_weights", KEY_WEIGHTS, AT(train.loss.type_weights), "{}",
     "Factors on the weights of frames by their `config_type`, such as `{surface: 5}`."},
    {"loss.tag_weights", KEY_WEIGHTS, AT(train.loss.tag_weights), "{}",
     "Factors on the weights of forces by the atoms' `tags`, such as `{0: 0.1, 2: 5}`."},
    {"loss.free_atoms_only", KEY_FLAG, AT(train.loss.free_atoms_only), "false",
     "The forces on atoms that are fixed along any axis are left out."},

    {"train.epochs", KEY_INTEGER, AT(train.schedule.epochs), "0", "Passes over the training frames. "
     "With no time either, 0 chooses enough for 20,000 steps, but from 20 to 1,000.", .max = 1e9,
     .option = "--epochs", "N", .may_change = true},
    {"train.max_time", KEY_DURATION, AT(train.max_time), "0", "The time that the whole run may take, "
     "such as 90s, 10m or 2h. It includes the reading and the final errors; 0 is no limit.", .max = 1e9,
     .option = "--max-time", "TIME", .may_change = true},
    {"train.batch_atoms", KEY_INTEGER, AT(train.batch.atoms), "0", "The most atoms in a batch, over all "
     "ranks; a larger frame goes alone. With no limit at all, it is 1/500 of the atoms, from 64 to "
     "1,024, and on a GPU up to 512 if that is more.", .max = 1e8},
    {"train.batch_frames", KEY_INTEGER, AT(train.batch.frames), "0",
     "The most frames in a batch; 0 is no limit.", .max = 1e8},
    {"train.batch_edges", KEY_INTEGER, AT(train.batch.edges), "0",
     "The most edges in a batch; 0 is no limit.", .max = 1e9},
    {"train.accumulate", KEY_INTEGER, AT(train.batch.accumulate), "1",
     "The batches in a step, whose gradients are summed.", 1, 1000},
    {"train.optimizer", KEY_CHOICE, AT(train.optimiser), "soap", "SOAP learns far more from each step; "
     "AdamW needs less memory.", .choices = {"soap", "adamw"}, .is_chosen = true},
    {"train.patience", KEY_INTEGER, AT(train.schedule.patience), "0", "Unless it is 0, the run stops "
     "after this many validations with no new best, the warm-up's aside.", .max = 1e9, .may_change = true},
    {"train.valid_steps", KEY_INTEGER, AT(train.valid_steps), "0", "The steps between validations, "
     "beside those after each epoch; 0 adds none.", .max = 1e15, .may_change = true},
    {"train.checkpoint_steps", KEY_INTEGER, AT(train.checkpoint_steps), "0",
     "The steps between checkpoints; 0 adds none.", .max = 1e15, .may_change = true},
    {"train.checkpoint_time", KEY_DURATION, AT(train.checkpoint_time), "1m",
     "The time between checkpoints; 0 adds none.", .max = 1e9, .may_change = true},
    {"train.freeze", KEY_NAMES, AT(train.freeze), "[]",
     "Weights to hold still, by the start of their names, such as `embedding,layer0`."},
    {"train.replay_ratio", KEY_REAL, AT(train.replay_ratio), "2",
     "The replay frames for each training frame in an epoch.", .max = 1000},
    {"train.own_replay", KEY_FLAG, AT(train.makes_replay), "true", "Without data.replay, a model that "
     "has elements that your frames lack makes its own replay frames.", .is_chosen = true},
    {"train.keep_elements", KEY_CHOICE, AT(train.drops_other_elements), "all", "With `data`, a "
     "fine-tuned model has only the frames' elements, and a smaller file.", .choices = {"all", "data"}},
    {"train.seed", KEY_INTEGER, AT(train.seed), "1", "The seed of the weights, the split and the "
     "order.", .max = 9e15, .option = "--seed", "N"},

    {"run.threads", KEY_INTEGER, AT(train.engine.threads), "0", "The threads of each rank; 0 takes "
     "OMP_NUM_THREADS or every core. Training then takes at most one for every 8 atoms of a batch.",
     .max = 1024, .option = "--threads", "N", .may_change = true},
    {"run.device", KEY_CHOICE, AT(train.engine.device), "auto", "Where the model runs; auto takes a "
     "GPU if there is one.", .choices = {"auto", "cpu", "cuda", "kokkos"}, "--device", "NAME",
     .may_change = true},
    {"run.precision", KEY_CHOICE, AT(train.engine.precision), "mixed", "Features are floats in mixed "
     "precision.", .choices = {"mixed", "double"}, "--precision", "NAME", .may_change = true},

    {"train.learning_rate", KEY_REAL, AT(train.schedule.peak.rate), "0.04",
     "The learning rate at its peak. The default is lower where atoms have many neighbours.", .max = 1e30, CHOSEN(rate)},
    {"train.rate_steps", KEY_INTEGER, AT(train.schedule.rate_steps), "5625", "A longer run, of n steps, "
     "multiplies the rate by √(this / n). 0, the default once you set the rate, leaves it as it is.",
     .max = 1e15, CHOSEN(rate_steps)},
    {"train.warmup", KEY_REAL, AT(train.schedule.warmup), "0.03",
     "The share of the run over which the rate rises.", .max = 0.9},
    {"train.schedule", KEY_CHOICE, AT(train.schedule.shape), "linear", "The rate then falls to zero "
     "along a line or a cosine, or is cut at each plateau.", .choices = {"linear", "cosine", "plateau"}},
    {"train.plateau_patience", KEY_INTEGER, AT(train.schedule.plateau_patience), "10",
     "This many validations with no new best are a plateau.", 1, 1e9},
    {"train.plateau_factor", KEY_REAL, AT(train.schedule.plateau_factor), "0.5",
     "Each plateau multiplies the rate by this.", 0.01, 1},
    {"train.beta1", KEY_REAL, AT(train.schedule.peak.beta1), "0.93",
     "The decay of the running mean of the gradient.", .max = 0.9999, CHOSEN(beta1)},
    {"train.beta2", KEY_REAL, AT(train.schedule.peak.beta2), "0.9",
     "The decay of the running mean of its square.", .max = 0.999999, CHOSEN(beta2)},
    {"train.ridge", KEY_REAL, AT(train.schedule.ridge), "1.2", "The strength with which SOAP "
     "pulls the weights to zero once the validation error exceeds the training error.",
     .max = 1e6, CHOSEN(ridge)},
    {"train.weight_decay", KEY_REAL, AT(train.schedule.peak.weight_decay), "0",
     "Each step shrinks the weights by this times the rate.", .max = 10, CHOSEN(weight_decay)},
    {"train.decay_epochs", KEY_REAL, AT(train.schedule.decay_epochs), "50",
     "The weight decay grows from zero over this many epochs.", .max = 1e9},
    {"train.decay_error", KEY_REAL, AT(train.schedule.decay_error), "0.05", "Once the validation force "
     "RMSE is below this share of the RMS force, the weight decay shrinks with it.", .max = 1e6},
    {"train.gradient_clip", KEY_REAL, AT(train.schedule.gradient_clip), "2", "The gradient is shortened "
     "to this times the running mean of its length; 0 leaves it as it is.", .max = 1e6},
    {"train.average_decay", KEY_REAL, AT(train.schedule.peak.average_decay), "0.99",
     "The decay, in each step, of the averaged weights that are validated and saved.", .max = 0.999999},
    {"train.settle_energies", KEY_FLAG, AT(train.settles_energies), "true", "The run ends with least "
     "squares on the energies, for the readouts and any fitted reference energies.", .is_chosen = true},
    {"loss.energy_growth", KEY_REAL, AT(train.schedule.energy_growth), "300", "The energy's weight is "
     "multiplied by this to the power of the progress cubed.", 1e-6, 1e6, CHOSEN(energy_growth)},
    {"loss.late_stage", KEY_REAL, AT(train.schedule.late_stage), "0",
     "Unless it is 0, the whole growth comes at once, at this progress.", .max = 1},
    {"loss.balance", KEY_REAL, AT(train.loss.balance), "1", "A `config_type`, or else a file, with n "
     "times fewer frames than the mean has its energies weighted by n to this power.", .max = 1,
     .is_chosen = true},

    {"--resume", KEY_FLAG, AT(resumes), "false", "Go on from the last checkpoint, if there is one."},
    {"--overwrite", KEY_FLAG, AT(overwrites), "false", "Replace a run that is already in the folder."},
    {"--models", KEY_FILES, AT(models), "[]",
     "A committee of models, trained alike from different seeds.", .value_name = "MODEL..."},
    {"--energy-threshold", KEY_REAL, AT(train.thresholds.energy), "0.02",
     "Count the frames whose energy is within this.", .max = 1e9, .value_name = "EV"},
    {"--force-threshold", KEY_REAL, AT(train.thresholds.force), "0.03",
     "Count the frames whose forces are within this.", .max = 1e9, .value_name = "EV/A"},
    {"--fmax", KEY_REAL, AT(relax.fmax), "0.05", "Stop once no force is larger.", 1e-9, 1e9,
     .value_name = "EV/A"},
    {"--steps", KEY_INTEGER, AT(relax.max_steps), "500", "The most steps for one structure.",
     .max = 1e9, .value_name = "N"},
    {"--cell", KEY_FLAG, AT(relax.frees_cell), "false", "Relax the cell too, along its periodic vectors."},
    {"--reference", KEY_FILES, AT(references), "[]",
     "Relaxed structures in the same order, to compare with.", .value_name = "FILE..."},
    {"--count", KEY_INTEGER, AT(select_count), "1", "The frames to pick.", 1, 1e6, .value_name = "N"},
    {"--max-deviation", KEY_REAL, AT(max_deviation), "1e9", "Leave out frames whose forces deviate "
     "more, as unphysical.", .max = 1e9, .value_name = "EV/A"},
    {"--output", KEY_TEXT, AT(output), "", "The file to write.", .value_name = "FILE"},
    {"--profile", KEY_FLAG, AT(profiles), "false", "Also give each op's time and share of the peak rate."},
    {"--json", KEY_FLAG, AT(prints_json), "false", "Print the result as JSON."},
    {"--set", KEY_FILES, AT(assignments), "[]", "Set any key that mlip-train --keys lists; it may be "
     "repeated.", .value_name = "SECTION.KEY=VALUE"},
    {0},
};
// clang-format on

static void print_key_row(FILE *stream, const config_key *key)
{
    fprintf(stream, "| `%s` | ", key->name);
    fprintf(stream, *key->default_text ? "`%s` | %s" : "%snone | %s", key->default_text, key->help);
    if (key->type == KEY_CHOICE || key->type == KEY_UNIT) {
        scoped_text choices = {0};
        list_choices(key, &choices);
        fprintf(stream, " It is one of `%s`.", text_of(&choices));
    }
    fprintf(stream, key->option ? " Its option is `%s`. |\n" : " |\n", key->option);
}

void list_choices(const config_key *key, text_buffer *text)
{
    if (key->type == KEY_UNIT) {
        list_units(key->choices[0], text);
        return;
    }
    for (int i = 0; key->choices[i]; i++)
        text_append(text, i ? " %s" : "%s", key->choices[i]);
}

/* The default that is shown is that of the first preset that has the setting. */
static void print_model_rows(FILE *stream)
{
    json_auto_t *defaults = json_object();
    for (int i = 0; mlip_preset_name(i); i++) {
        scoped_char *text = mlip_preset_settings(mlip_preset_name(i));
        json_object_update_missing_new(defaults, json_loads(text, 0, NULL));
    }
    mlip_setting s;
    for (int i = 0; mlip_setting_at(i, &s); i++) {
        scoped_char *value =
            json_dumps(json_object_get(defaults, s.name), JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
        fprintf(stream, "| `model.%s` | `%s` | %s", s.name, value, s.help);
        fprintf(stream, *s.limits ? " It takes %s." : "%s", s.limits);
        fprintf(stream, *s.architectures ? " It applies to %s. |\n" : "%s |\n", s.architectures);
    }
}

void print_key_tables(FILE *stream)
{
    static const char *const headings[][2] = {{"preset", "General"},
                                              {"data.train", "Data"},
                                              {"model.reference_energies", "Model"},
                                              {"loss.energy", "Loss"},
                                              {"train.epochs", "Training"},
                                              {"run.threads", "Run"},
                                              {"train.learning_rate", "Seldom needed"}};
    for (const config_key *key = config_keys; !is_only_option(key); key++) {
        for (size_t i = 0; i < COUNT_OF(headings); i++)
            if (strcmp(key->name, headings[i][0]) == 0)
                fprintf(stream, "%s## %s\n\n| key | default | meaning |\n|---|---|---|\n",
                        i ? "\n" : "", headings[i][1]);
        print_key_row(stream, key);
        if (key->type == KEY_ENERGIES)
            print_model_rows(stream);
    }
}
