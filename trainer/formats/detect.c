/* Tells the formats apart by their first bytes. */
#include "formats/reader.h"

#include <ctype.h>
#include <unistd.h>

typedef enum { OTHER, DUMP, VASPRUN, OUTCAR, ASE_TRAJ, ASE_LMDB, ASE_SQLITE, JSON, NUMPY } format;

static const char *after_blanks(const char *text)
{
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return text + strspn(text, BLANKS "\r\n");
}

static bool starts_with_count(const char *text)
{
    const size_t digits = strspn(text, "0123456789");
    return digits > 0 && strchr("\r\n", text[digits + strspn(text + digits, BLANKS)]);
}

static format format_of(line_reader *lines)
{
    size_t count;
    const char *bytes = lines_peek(lines, &count), *text = after_blanks(bytes);
    if (count > 20 && memcmp(bytes + 16, "\xde\xc0\xef\xbe", 4) == 0)
        return ASE_LMDB;
    if (starts_with(bytes, "- of Ulm") || starts_with(bytes, "AFFormat"))
        return ASE_TRAJ;
    if (starts_with(bytes, "SQLite format"))
        return ASE_SQLITE;
    if (starts_with(bytes, "\x93NUMPY"))
        return NUMPY;
    if (starts_with(text, "ITEM:"))
        return DUMP;
    if (*text == '<')
        return VASPRUN;
    if (*text == '{' || *text == '[')
        return JSON;
    /* Some builds of VASP print no banner, and a launcher's messages may come before it. */
    const bool lists_potcars = strncmp(text, "POTCAR:", 7) == 0 || strstr(text, "\n POTCAR: ") ||
                               strstr(text, "\r POTCAR: ");
    return starts_with(text, "vasp.") || (lists_potcars && !starts_with_count(text)) ? OUTCAR
                                                                                     : OTHER;
}

static mlip_status copy_unpacked(line_reader *lines, int file, const char *path, mlip_error *err)
{
    grow(&lines->buffer, 1 << 17);
    for (size_t count = lines->end; count > 0;
         count = stream_read(lines->stream, lines->buffer.at, 1 << 17))
        if (!write_fully(file, lines->buffer.at, count))
            return fail_to(err, "write (see TMPDIR)", path);
    if (stream_fault(lines->stream))
        return mlip_fail(err, MLIP_ERROR_FILE, "%s: %s", lines->path, stream_fault(lines->stream));
    return MLIP_OK;
}

static mlip_status read_binary(file_reader *r,
                               mlip_status (*read)(file_reader *, const char *, mlip_error *),
                               mlip_error *err)
{
    if (stream_is_plain_file(r->lines.stream))
        return read(r, r->lines.path, err);
    file_path copy;
    int file;
    MLIP_TRY(create_scratch_file(&copy, &file, err));
    mlip_status status = copy_unpacked(&r->lines, file, copy.text, err);
    close(file);
    if (status == MLIP_OK)
        status = read(r, copy.text, err);
    remove(copy.text);
    return status;
}

static mlip_status read_as(file_reader *r, format kind, mlip_error *err)
{
    if (kind == OTHER || kind == DUMP)
        return kind == DUMP ? read_dump(r, err) : read_extxyz(r, err);
    if (kind == JSON || kind == ASE_SQLITE)
        return fail_at(err, r->lines.path, 1,
                       "this is %s; turn it into extended XYZ with mlip-convert",
                       kind == JSON ? "JSON" : "an SQLite database");
    if (kind == NUMPY)
        return fail_at(err, r->lines.path, 1,
                       "this is an array of NumPy; give DeePMD's folder to mlip-convert");
    if (r->wants && !r->wants(r, 0))
        return MLIP_OK;
    if (kind == ASE_TRAJ || kind == ASE_LMDB)
        return read_binary(r, kind == ASE_TRAJ ? read_ase_traj : read_ase_lmdb, err);
    return kind == VASPRUN ? read_vasprun(r, err) : read_outcar(r, err);
}

mlip_status read_frames(file_reader *r, const char *path, mlip_error *err)
{
    mlip_status status = lines_open(&r->lines, path, err);
    if (status == MLIP_OK)
        status = read_as(r, format_of(&r->lines), err);
    lines_close(&r->lines);
    return status;
}

file_path without_compression(const char *path)
{
    static const char *const suffixes[] = {".gz", ".xz", ".zst", ".zstd", ".bz2"};
    file_path plain = path_from("%s", path);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (ends_with(plain.text, suffixes[i]))
            plain.text[strlen(plain.text) - strlen(suffixes[i])] = '\0';
    return plain;
}

/* Many of VASP's other files start with a number too. */
static bool starts_like_extxyz(const char *text)
{
    text = after_blanks(text);
    if (!isdigit((unsigned char)*text))
        return false;
    text += strspn(text, "0123456789" BLANKS "\r\n");
    for (; *text && *text != '\n'; text++)
        if (starts_with(text, "Properties") || starts_with(text, "Lattice"))
            return true;
    return false;
}

/* The name comes first, so that a damaged shard is an error and not passed over. */
bool looks_like_data(const char *path)
{
    static const char *const endings[] = {"xyz",  ".dump",       ".lammpstrj", ".traj",
                                          "lmdb", "vasprun.xml", "OUTCAR"};
    const file_path plain = without_compression(path);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (ends_with(plain.text, endings[i]))
            return true;
    line_reader lines;
    mlip_error ignored;
    bool is_data = false;
    if (lines_open(&lines, path, &ignored) == MLIP_OK) {
        const format kind = format_of(&lines);
        if (kind == VASPRUN || kind == OTHER)
            is_data = strstr(lines.buffer.at, "<modeling>") || starts_like_extxyz(lines.buffer.at);
        else
            is_data = kind != JSON && kind != ASE_SQLITE && kind != NUMPY;
    }
    lines_close(&lines);
    return is_data;
}

file_path log_path_for(const read_rules *rules, const char *dump)
{
    const char *mark = strchr(rules->log, '%');
    if (!mark)
        return path_from("%s", rules->log);
    file_path stem = without_compression(dump);
    char *dot = strrchr(name_of(stem.text), '.');
    if (dot)
        *dot = '\0';
    return path_from("%.*s%s%s", (int)(mark - rules->log), rules->log, stem.text, mark + 1);
}
