#include "model/safetensors.h"

#include "support/output_file.h"

#include <errno.h>
#include <math.h>
#include <zlib.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "safetensors files are little-endian, and numbers are copied as they lie"
#endif

enum { MAX_HEADER_BYTES = 16 << 20, CHECKSUM_DIGITS = 8 };

/* The CRC-32 of the header, with zeros in the digits' place, and of the data. Quotes within any
 * other value are escaped, so the pattern cannot turn up there. */
const char *mlip_checksum_renew(char *header, size_t header_bytes, const void *data,
                                size_t data_bytes)
{
    static const char pattern[] = "\"checksum\":\"crc32:";
    char *found = strstr(header, pattern);
    if (!found || (size_t)(found - header) + sizeof pattern + CHECKSUM_DIGITS > header_bytes)
        return "is missing: the file was altered";
    char *digits = found + strlen(pattern), stored[CHECKSUM_DIGITS];
    memcpy(stored, digits, sizeof stored);
    memset(digits, '0', sizeof stored);
    const uLong crc = crc32_z(crc32_z(0, (const Bytef *)header, header_bytes), data, data_bytes);
    for (int i = 0; i < CHECKSUM_DIGITS; i++)
        digits[i] = "0123456789abcdef"[crc >> 4 * (CHECKSUM_DIGITS - 1 - i) & 15];
    const bool matches = memcmp(stored, digits, sizeof stored) == 0;
    return matches ? NULL : "does not match: the file was altered or damaged";
}

void mlip_safetensors_free(mlip_safetensors *file)
{
    json_decref(file->header);
    free(file->data.at);
}

static mlip_status read_stream(FILE *stream, mlip_safetensors *file, char **text, mlip_error *err)
{
    struct stat info;
    if (fstat(fileno(stream), &info) != 0 || !S_ISREG(info.st_mode))
        return mlip_bad_file(err, "not an mlip model: it is not an ordinary file");
    uint64_t length;
    if (fread(&length, sizeof length, 1, stream) != 1)
        return mlip_bad_file(err, "the file is empty or truncated");
    if (length < 2 || length > MAX_HEADER_BYTES)
        return mlip_bad_file(err, "not an mlip model: it does not start with a safetensors header");
    if (sizeof length + length > (uint64_t)info.st_size)
        return mlip_bad_file(err, "the file is truncated within its header");

    file->data_bytes = (size_t)info.st_size - sizeof length - length;
    *text = calloc(length + 1, 1);
    if (!*text || !mlip_grow(&file->data, file->data_bytes))
        return mlip_out_of_memory(err);
    if (fread(*text, 1, length, stream) != length ||
        fread(file->data.at, 1, file->data_bytes, stream) != file->data_bytes)
        return mlip_bad_file(err, "cannot read it to the end");
    file->header = json_loadb(*text, length, JSON_REJECT_DUPLICATES, NULL);
    if (!file->header)
        return mlip_bad_file(err, "the header is damaged: it is not valid JSON");
    file->damage = mlip_checksum_renew(*text, length, file->data.at, file->data_bytes);
    return MLIP_OK;
}

mlip_status mlip_safetensors_read(const char *path, mlip_safetensors *file, mlip_error *err)
{
    *file = (mlip_safetensors){0};
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return mlip_bad_file(err, "cannot open: %s", strerror(errno));
    char *text = NULL;
    const mlip_status status = read_stream(stream, file, &text, err);
    free(text);
    fclose(stream);
    return status;
}

static json_int_t data_offset(const json_t *entry, size_t which)
{
    return json_integer_value(json_array_get(json_object_get(entry, "data_offsets"), which));
}

mlip_status mlip_safetensors_verify(const mlip_safetensors *file, mlip_error *err)
{
    const char *name;
    json_t *entry;
    json_object_foreach (file->header, name, entry)
        if (data_offset(entry, 1) > (json_int_t)file->data_bytes)
            return mlip_bad_file(err, "the file is truncated: '%.80s' ends after it does", name);
    return file->damage ? mlip_bad_file(err, "the checksum %s", file->damage) : MLIP_OK;
}

static json_t *metadata_of(const mlip_safetensors *file)
{
    return json_object_get(file->header, "__metadata__");
}

const char *mlip_safetensors_text(const mlip_safetensors *file, const char *key)
{
    const char *value = json_string_value(json_object_get(metadata_of(file), key));
    return value ? value : "";
}

mlip_status mlip_safetensors_get(const mlip_safetensors *file, const char *name, json_t *shape,
                                 size_t count, double *values, mlip_error *err)
{
    const json_t *entry = json_object_get(file->header, name);
    const bool shape_fits = json_equal(shape, json_object_get(entry, "shape"));
    json_decref(shape);
    const char *type = json_string_value(json_object_get(entry, "dtype"));
    if (!type || (strcmp(type, "F32") != 0 && strcmp(type, "F64") != 0))
        return mlip_bad_file(err, "tensor '%s' is missing, or is neither F32 nor F64", name);
    const size_t size = strcmp(type, "F32") == 0 ? sizeof(float) : sizeof(double);
    const json_int_t begin = data_offset(entry, 0), end = data_offset(entry, 1);
    if (!shape_fits || begin < 0 || end < begin || (size_t)(end - begin) != count * size)
        return mlip_bad_file(err, "tensor '%s' has the wrong shape or size", name);

    for (size_t i = 0; i < count; i++) {
        float narrow = 0;
        memcpy(size == sizeof narrow ? (void *)&narrow : &values[i],
               file->data.at + begin + i * size, size);
        if (size == sizeof narrow)
            values[i] = narrow;
        if (!isfinite(values[i]))
            return mlip_bad_file(err, "tensor '%s' holds a number that is not finite", name);
    }
    return MLIP_OK;
}

mlip_safetensors mlip_safetensors_start(const char *format, int version)
{
    return (mlip_safetensors){.header =
                                  json_pack("{s{ss so ss ss}}", "__metadata__", "format", format,
                                            "format_version", json_sprintf("%d", version),
                                            "checksum", "crc32:00000000", "units", "eV angstrom")};
}

void mlip_safetensors_put_text(mlip_safetensors *file, const char *key, const char *text)
{
    if (json_object_set_new(metadata_of(file), key, json_string(text)) != 0)
        file->status = mlip_out_of_memory(&file->cause);
}

void mlip_safetensors_put_object(mlip_safetensors *file, const char *key, const char *json)
{
    json_auto_t *object = json_loads(json, 0, NULL);
    char *text = json_dumps(object, JSON_COMPACT);
    mlip_safetensors_put_text(file, key, text);
    free(text);
    if (!json_is_object(object))
        file->status =
            mlip_fail(&file->cause, MLIP_ERROR_INPUT, "the %s is not a JSON object", key);
}

char *mlip_safetensors_add(mlip_safetensors *file, const char *name, json_t *shape, size_t count,
                           size_t size)
{
    const size_t begin = file->data_bytes, end = begin + count * size;
    json_t *entry = json_pack("{ss so s[II]}", "dtype", size == sizeof(float) ? "F32" : "F64",
                              "shape", shape, "data_offsets", (json_int_t)begin, (json_int_t)end);
    if (json_object_set_new(file->header, name, entry) != 0 || !mlip_grow(&file->data, end)) {
        file->status = mlip_out_of_memory(&file->cause);
        return NULL;
    }
    file->data_bytes = end;
    return file->data.at + begin;
}

void mlip_safetensors_put(mlip_safetensors *file, const char *name, json_t *shape, size_t count,
                          const double *values, size_t size)
{
    char *bytes = mlip_safetensors_add(file, name, shape, count, size);
    if (!bytes)
        return;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            file->status = mlip_fail(&file->cause, MLIP_ERROR_NOT_FINITE, "a weight is not finite");
        const float narrow = (float)values[i];
        memcpy(bytes + i * size, size == sizeof narrow ? (const void *)&narrow : &values[i], size);
    }
}

/* The header is padded with spaces to whole doubles, so that a reader may map the data. */
static mlip_status write_file(const mlip_safetensors *file, const char *path, mlip_error *err)
{
    if (file->status != MLIP_OK)
        return mlip_fail(err, file->status, "%s: not written: %.400s", path, file->cause.message);
    const uint64_t length = (json_dumpb(file->header, NULL, 0, JSON_COMPACT) + 7) / 8 * 8;
    char *text = calloc(length + 1, 1);
    if (!text)
        return mlip_out_of_memory(err);
    memset(text, ' ', length);
    json_dumpb(file->header, text, length, JSON_COMPACT);
    mlip_checksum_renew(text, length, file->data.at, file->data_bytes);

    mlip_output_file output;
    mlip_status status = mlip_output_open(&output, path, err);
    if (status == MLIP_OK) {
        fwrite(&length, sizeof length, 1, output.stream);
        fwrite(text, 1, length, output.stream);
        fwrite(file->data.at, 1, file->data_bytes, output.stream);
        status = mlip_output_commit(&output, err);
    }
    free(text);
    return status;
}

mlip_status mlip_safetensors_finish(mlip_safetensors *file, const char *path, mlip_error *err)
{
    const mlip_status status = write_file(file, path, err);
    mlip_safetensors_free(file);
    return status;
}
