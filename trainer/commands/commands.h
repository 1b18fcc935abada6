/* The commands of `mlip`. */
#ifndef TRAINER_COMMANDS_COMMANDS_H
#define TRAINER_COMMANDS_COMMANDS_H

#include "commands/options.h"
#include "data/dataset.h"

extern const command bench_command, eval_command, info_command, init_command;

/* What a command that takes MODEL FILE... works with. */
typedef struct {
    const invocation *call;
    mlip_model *model;
    mlip_engine *engine;
    dataset set;
} workbench;

/* Loads all that, calls `work`, and frees it again. */
mlip_status with_model_and_data(const invocation *call,
                                mlip_status (*work)(const workbench *, mlip_error *),
                                mlip_error *err);

void print_json(json_t *value); /* Takes over `value`. */

#endif
