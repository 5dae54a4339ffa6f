/* worker/process/nursery.h: where a worker's first small allocations lie.
 * The heap that a worker inherits is full of holes, and each hole that it used would cost it the
 * copy of a page. So malloc() first takes from a few fresh pages, in which a short query's memory
 * fits. The linker puts these functions in the place of the C library's, to which they pass all
 * else. */
#pragma once
#include <stddef.h>

/* In a worker, which forks no more. Until then the nursery is not used. */
void nursery_open(void);

void *nursery_malloc(size_t);
void *nursery_calloc(size_t count, size_t size);
void *nursery_realloc(void *, size_t);
void nursery_free(void *);
size_t nursery_malloc_usable_size(void *);
