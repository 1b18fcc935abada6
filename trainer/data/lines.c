#include "data/lines.h"

#include "base/text.h"

#include <errno.h>

enum { MAX_LINE_BYTES = 16 << 20 };

mlip_status lines_open(line_reader *lines, const char *path, mlip_error *err)
{
    *lines = (line_reader){.path = path, .file = gzopen(path, "rb")};
    if (!lines->file)
        return fail(err, "%s: cannot open: %s", path, strerror(errno));
    gzbuffer(lines->file, 1 << 17);
    return MLIP_OK;
}

void lines_close(line_reader *lines)
{
    if (lines->file)
        gzclose(lines->file);
    free(lines->buffer.at);
}

/* After the input has run out: was that its proper end? */
static mlip_status check_end(const line_reader *lines, mlip_error *err)
{
    int code;
    gzerror(lines->file, &code);
    if (code == Z_OK)
        return MLIP_OK;
    if (code == Z_ERRNO)
        return fail(err, "%s: cannot read: %s", lines->path, strerror(errno));
    return fail_here(lines, err, "the gzip stream is %s",
                     code == Z_BUF_ERROR ? "truncated" : "damaged");
}

mlip_status lines_next(line_reader *lines, mlip_error *err)
{
    lines->number++;
    size_t length = 0;
    int c;
    while ((c = gzgetc(lines->file)) > 0 && c != '\n' && c != '\r' && length < MAX_LINE_BYTES) {
        grow(&lines->buffer, length + 2);
        lines->buffer.at[length++] = (char)c;
    }
    if (c == 0)
        return fail_here(lines, err, "a NUL byte: this is a binary or UTF-16 file, not plain text");
    if (length == MAX_LINE_BYTES)
        return fail_here(lines, err, "the line is longer than %d MiB", MAX_LINE_BYTES >> 20);
    if (c == '\r' && (c = gzgetc(lines->file)) != '\n' && c >= 0)
        gzungetc(c, lines->file);
    if (c < 0)
        MLIP_TRY(check_end(lines, err));

    grow(&lines->buffer, length + 1);
    lines->buffer.at[length] = '\0';
    lines->text = c < 0 && length == 0 ? NULL : lines->buffer.at;
    /* Not only on the first line: joining files leaves marks in the middle. */
    if (length >= 3 && memcmp(lines->text, "\xef\xbb\xbf", 3) == 0)
        lines->text += 3;
    return MLIP_OK;
}

mlip_status lines_next_filled(line_reader *lines, mlip_error *err)
{
    do
        MLIP_TRY(lines_next(lines, err));
    while (lines->text && is_blank(lines->text));
    return MLIP_OK;
}

mlip_status lines_require(line_reader *lines, const char *expected, mlip_error *err)
{
    MLIP_TRY(lines_next(lines, err));
    if (!lines->text)
        return fail_here(lines, err, "the file is truncated: it ends where %s should be", expected);
    return MLIP_OK;
}
