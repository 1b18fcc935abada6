/* The lines of a text file, plain or gzip, with any line ending and any byte-order mark gone. */
#ifndef TRAINER_DATA_LINES_H
#define TRAINER_DATA_LINES_H

#include "base/base.h"

#include <zlib.h>

typedef struct {
    const char *path;
    long number; /* of `text`, from 1 */
    char *text;  /* may be changed in place; NULL after the last line */
    gzFile file;
    MLIP_ARRAY(char) buffer;
} line_reader;

mlip_status lines_open(line_reader *lines, const char *path, mlip_error *err);
void lines_close(line_reader *lines);
mlip_status lines_next(line_reader *lines, mlip_error *err);
mlip_status lines_next_filled(line_reader *lines, mlip_error *err); /* skips blank ones */
/* As lines_next, but the file must not end: `expected` says what was due. */
mlip_status lines_require(line_reader *lines, const char *expected, mlip_error *err);

#define fail_here(lines, err, ...) fail_at(err, (lines)->path, (lines)->number, __VA_ARGS__)

#endif
