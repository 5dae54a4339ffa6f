/* supervisor/base/recycle.h: the structs that each request needs, kept for the next one. They are
 * too large for the C library's own cache. Only for the loop's thread. */
#pragma once
#include <stddef.h>

/* As malloc(), and free() may be used on it too. */
void *recycle_take(size_t);
/* The same, zeroed. */
void *recycle_take_zeroed(size_t);
/* In place of free(). */
void recycle_give(void *);
