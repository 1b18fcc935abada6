#include "support/output_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static mlip_status cannot_write(const char *path, int cause, mlip_error *err)
{
    return mlip_fail(err, MLIP_ERROR_FILE, "%.900s: cannot write: %s", path, strerror(cause));
}

mlip_status mlip_output_open(mlip_output_file *file, const char *path, mlip_error *err)
{
    *file = (mlip_output_file){0};
    if (strlen(path) >= sizeof file->path)
        return cannot_write(path, ENAMETOOLONG, err);

    /* A rename would replace a link or /dev/null itself, not what it stands for. */
    struct stat info;
    const bool special = stat(path, &info) == 0 && !S_ISREG(info.st_mode);
    if (special || !realpath(path, file->path))
        snprintf(file->path, sizeof file->path, "%s", path);
    if (!special)
        snprintf(file->temporary, sizeof file->temporary, "%s.tmp%ld", file->path, (long)getpid());

    file->stream = fopen(special ? file->path : file->temporary, "wb");
    return file->stream ? MLIP_OK : cannot_write(path, errno, err);
}

mlip_status mlip_output_commit(mlip_output_file *file, mlip_error *err)
{
    const bool renames = file->temporary[0] != '\0';
    bool ok = fflush(file->stream) == 0 && !ferror(file->stream) &&
              (!renames || fsync(fileno(file->stream)) == 0);
    ok = fclose(file->stream) == 0 && ok;
    file->stream = NULL;
    if (ok && (!renames || rename(file->temporary, file->path) == 0))
        return MLIP_OK;

    const int cause = errno;
    if (renames)
        remove(file->temporary);
    return cannot_write(file->path, cause, err);
}

void mlip_output_discard(mlip_output_file *file)
{
    if (!file->stream)
        return;
    fclose(file->stream);
    file->stream = NULL;
    if (file->temporary[0])
        remove(file->temporary);
}
