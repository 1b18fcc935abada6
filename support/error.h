/* Reporting errors. The trainer reports its own in the same way. */
#ifndef MLIP_SUPPORT_ERROR_H
#define MLIP_SUPPORT_ERROR_H

#include "mlip/mlip.h"

#include <stdio.h>

/* Fills `err` with a printf-style message; the expression's value is `status`. */
#define mlip_fail(err, status, ...)                                                                \
    ((void)snprintf((err)->message, sizeof(err)->message, __VA_ARGS__), (err)->atom[0] = -1,       \
     (err)->atom[1] = -1, (status))

#define mlip_out_of_memory(err) mlip_fail(err, MLIP_ERROR_MEMORY, "out of memory")

#define MLIP_TRY(call)                                                                             \
    do {                                                                                           \
        const mlip_status tried = (call);                                                          \
        if (tried != MLIP_OK)                                                                      \
            return tried;                                                                          \
    } while (0)

#endif
