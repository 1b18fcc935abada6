/* A file that appears whole or not at all: written under a temporary name, then renamed. */
#ifndef MLIP_SUPPORT_OUTPUT_FILE_H
#define MLIP_SUPPORT_OUTPUT_FILE_H

#include "support/error.h"

#include <limits.h>

typedef struct {
    FILE *stream;
    char path[PATH_MAX];
    char temporary[PATH_MAX + 32]; /* empty for a pipe or a device, which is written directly */
} mlip_output_file;

mlip_status mlip_output_open(mlip_output_file *file, const char *path, mlip_error *err);
/* Reports any earlier write that failed, so callers need not check each one. */
mlip_status mlip_output_commit(mlip_output_file *file, mlip_error *err);
void mlip_output_discard(mlip_output_file *file);

#endif
