#include "base/base.h"

#include <stdarg.h>
#include <time.h>

void describe_at(mlip_error *err, const char *path, long line, const char *format, ...)
{
    /* The arguments may quote the message that this one replaces. */
    char cause[600];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const size_t room = 380, length = strlen(path);
    (void)fail(err, "%s%.380s:%ld: %s", length > room ? "..." : "",
               path + (length > room ? length - room : 0), line, cause);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

void die_out_of_memory(void)
{
    say("error: out of memory");
    exit(1);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        die_out_of_memory();
    return memory;
}

char *copy_text(const char *text)
{
    const size_t size = strlen(text) + 1;
    return memcpy(allocate(size, 1), text, size);
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
