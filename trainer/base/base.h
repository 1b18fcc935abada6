/* What every part of the programs needs. Errors go back to main as a status; only running out of
 * memory ends the program on the spot. */
#ifndef TRAINER_BASE_H
#define TRAINER_BASE_H

#include "support/array.h"
#include "support/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* A message that starts with "path:line: ". The expression's value is the status. */
#define fail_at(err, path, line, ...) (describe_at(err, path, line, __VA_ARGS__), MLIP_ERROR_INPUT)
#define fail(err, ...) mlip_fail(err, MLIP_ERROR_INPUT, __VA_ARGS__)
PRINTF_LIKE(4)
void describe_at(mlip_error *err, const char *path, long line, const char *format, ...);

/* A line on standard error. */
PRINTF_LIKE(1) void say(const char *format, ...);

_Noreturn void die_out_of_memory(void);
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size); /* zeroed */
__attribute__((returns_nonnull)) char *copy_text(const char *text);

#define grow(array, count) (mlip_grow(array, count) ? (void)0 : die_out_of_memory())

double seconds_now(void); /* from an arbitrary start */

#endif
