#include "data/sources.h"

#include "formats/vasp.h"

#include <glob.h>
#include <sys/stat.h>

typedef struct {
    json_t *paths;
    size_t n_ignored;
    file_path first_ignored;
} collector;

double file_bytes(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) ? (double)info.st_size : 0;
}

static mlip_status add_file(collector *c, const char *path, mlip_error *err)
{
    if (ends_with(path, "lmdb-lock")) /* LMDB leaves one beside each database */
        return MLIP_OK;
    if (json_array_append_new(c->paths, json_string(path)) != 0)
        return fail(err, "%.900s: the name is not UTF-8 text", path);
    return MLIP_OK;
}

/* NAME.tmp12345 is what a command had written of NAME when it was killed. */
static bool is_leftover(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && strncmp(dot, ".tmp", 4) == 0 && dot[4] && !dot[4 + strspn(dot + 4, "0123456789")];
}

static void pass_over(collector *c, const char *path)
{
    if (c->n_ignored++ == 0)
        c->first_ignored = path_from("%s", path);
}

/* Links to folders are not followed, since they may lead round in a circle. */
static mlip_status add_folder(collector *c, const char *folder, mlip_error *err)
{
    json_auto_t *names = list_folder(folder);
    if (!names)
        return fail_to(err, "open", folder);
    const file_path start = path_from("%s%s", folder, ends_with(folder, "/") ? "" : "/");
    json_auto_t *doubles = find_vasp_doubles(start.text, names);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = string_at(names, i);
        const file_path path = path_from("%s%s", start.text, name);
        struct stat own, linked;
        if (lstat(path.text, &own) != 0 || stat(path.text, &linked) != 0)
            return fail_to(err, "open", path.text);
        if (S_ISDIR(own.st_mode))
            MLIP_TRY(add_folder(c, path.text, err));
        else if (S_ISREG(linked.st_mode) && !json_object_get(doubles, name) && !is_leftover(name) &&
                 looks_like_data(path.text))
            MLIP_TRY(add_file(c, path.text, err));
        else
            pass_over(c, path.text);
    }
    return MLIP_OK;
}

static mlip_status add_path(collector *c, const char *path, mlip_error *err)
{
    return is_folder(path) ? add_folder(c, path, err) : add_file(c, path, err);
}

static mlip_status add_name(collector *c, const char *name, mlip_error *err)
{
    const size_t before = json_array_size(c->paths);
    if (path_exists(name) || !strpbrk(name, "*?[")) {
        MLIP_TRY(add_path(c, name, err));
    } else {
        glob_t found = {0};
        mlip_status status = MLIP_OK;
        const size_t count = glob(name, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
        for (size_t i = 0; i < count && status == MLIP_OK; i++)
            if (is_leftover(found.gl_pathv[i]) && !is_folder(found.gl_pathv[i]))
                pass_over(c, found.gl_pathv[i]);
            else
                status = add_path(c, found.gl_pathv[i], err);
        globfree(&found);
        MLIP_TRY(status);
    }
    if (json_array_size(c->paths) == before && !ends_with(name, "lmdb-lock"))
        return fail(err, "%s: %s", name,
                    is_folder(name) ? "the folder holds no data that mlip reads; mlip-convert "
                                      "reads more, such as DeePMD's"
                                    : "no file matches");
    return MLIP_OK;
}

/* The time of change catches an edit that puts the time of modification back. */
static uint64_t stamp_of(uint64_t hash, const struct stat *info)
{
    const int64_t facts[] = {info->st_size, info->st_mtim.tv_sec, info->st_mtim.tv_nsec,
                             info->st_ctim.tv_sec, info->st_ctim.tv_nsec};
    return hash_bytes(hash, facts, sizeof facts);
}

mlip_status find_sources(const json_t *names, const read_rules *rules, source_list *sources,
                         mlip_error *err)
{
    *sources = (source_list){.paths = json_array()};
    collector c = {.paths = sources->paths};
    for (size_t i = 0; i < json_array_size(names); i++)
        MLIP_TRY(add_name(&c, string_at(names, i), err));
    if (c.n_ignored > 0)
        say("passing over %zu file%s in folders, such as %s", c.n_ignored,
            c.n_ignored == 1 ? "" : "s", c.first_ignored.text);
    for (size_t i = 0; i < json_array_size(c.paths); i++) {
        const char *path = string_at(c.paths, i);
        struct stat info;
        if (stat(path, &info) != 0)
            return fail_to(err, "open", path);
        const file_path absolute = absolute_path(path);
        sources->has_pipe |= !S_ISREG(info.st_mode);
        sources->bytes += file_bytes(path);
        sources->identity = hash_bytes(sources->identity, absolute.text, strlen(absolute.text));
        sources->stamp = stamp_of(sources->stamp, &info);
        if (*rules->log && stat(log_path_for(rules, path).text, &info) == 0)
            sources->stamp = stamp_of(sources->stamp, &info);
    }
    return MLIP_OK;
}
