/* A safetensors file with a checksum, held in memory. docs/model-format.md describes the format. */
#ifndef MLIP_MODEL_SAFETENSORS_H
#define MLIP_MODEL_SAFETENSORS_H

#include "support/array.h"
#include "support/error.h"

#include <jansson.h>

#define mlip_bad_file(err, ...) mlip_fail(err, MLIP_ERROR_FILE, __VA_ARGS__)

typedef struct {
    json_t *header; /* "__metadata__", and an entry for each tensor */
    MLIP_ARRAY(char) data;
    size_t data_bytes;
    const char *damage; /* what is wrong with the checksum of a file that was read, or NULL */
    mlip_status status; /* of the last put that failed, so that many need one check */
    mlip_error cause;
} mlip_safetensors;

void mlip_safetensors_free(mlip_safetensors *file);

/* ---- Reading. The messages do not name the file. ---- */

mlip_status mlip_safetensors_read(const char *path, mlip_safetensors *file, mlip_error *err);
/* Apart from reading, so that a file of another kind is not called damaged. */
mlip_status mlip_safetensors_verify(const mlip_safetensors *file, mlip_error *err);
const char *mlip_safetensors_text(const mlip_safetensors *file, const char *key); /* or "" */
/* Takes over `shape`, a JSON array whose product is `count`. */
mlip_status mlip_safetensors_get(const mlip_safetensors *file, const char *name, json_t *shape,
                                 size_t count, double *values, mlip_error *err);

/* ---- Writing ---- */

mlip_safetensors mlip_safetensors_start(const char *format, int version);
void mlip_safetensors_put_text(mlip_safetensors *file, const char *key, const char *text);
/* The format allows only strings in the metadata, so an object goes in as compact JSON text. */
void mlip_safetensors_put_object(mlip_safetensors *file, const char *key, const char *json);
/* Stores numbers of `size` bytes, floats or doubles. Takes over `shape`. */
void mlip_safetensors_put(mlip_safetensors *file, const char *name, json_t *shape, size_t count,
                          const double *values, size_t size);
/* Likewise, but leaves the numbers to the caller. Their place lasts until the next put; NULL if
 * there is no room. */
char *mlip_safetensors_add(mlip_safetensors *file, const char *name, json_t *shape, size_t count,
                           size_t size);
/* Reports any put that failed, and frees the file. */
mlip_status mlip_safetensors_finish(mlip_safetensors *file, const char *path, mlip_error *err);

/* Writes the checksum into a header that is followed by a NUL. Returns what was wrong with the one
 * that it had, or NULL. */
const char *mlip_checksum_renew(char *header, size_t header_bytes, const void *data,
                                size_t data_bytes);

#endif
