/* Arrays that grow. */
#ifndef MLIP_SUPPORT_ARRAY_H
#define MLIP_SUPPORT_ARRAY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Makes room for `count` items in the array that `pointer` points to, keeping its contents.
 * Returns false, with nothing changed, if memory runs out. */
static inline bool mlip_grow_bytes(void *pointer, size_t *capacity, size_t count, size_t item_size)
{
    void *array;
    memcpy(&array, pointer, sizeof array);
    if (array && count <= *capacity)
        return true;
    if (count > SIZE_MAX / 4 / item_size)
        return false;
    const size_t larger = count + count / 2 + 8;
    array = realloc(array, larger * item_size);
    if (!array)
        return false;
    memcpy(pointer, &array, sizeof array);
    *capacity = larger;
    return true;
}

#define MLIP_ARRAY(type)                                                                           \
    struct {                                                                                       \
        type *at; /* NOLINT(bugprone-macro-parentheses): a type */                                 \
        size_t capacity;                                                                           \
    }

#define mlip_grow(array, count)                                                                    \
    mlip_grow_bytes(&(array)->at, &(array)->capacity, count, sizeof *(array)->at)

#endif
