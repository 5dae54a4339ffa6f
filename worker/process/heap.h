/* worker/process/heap.h: keeps the worker's heap and stack within what mgd has allowed it, which
 * is how max_total_memory reaches it. SQLite, jansson and buffers allocate by way of this. */
#pragma once
#include "worker/worker.h"

/* In the fork server, before SQLite is set up. */
bool heap_install(struct worker *);
/* Between jobs. If no message comes for a second, gives back its caches and all that is free. */
void heap_rest(struct worker *);
/* In a template, before it forks: gives back what its workers will not need. Returns what is left.
 */
int64_t heap_settle(struct worker *);
/* Why mgd has refused this job memory, or NULL. */
const char *heap_refusal(const struct worker *);
