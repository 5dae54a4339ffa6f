/* supervisor/engine/budget/heap.h: holds each worker's memory, from before its fork until it has
 * been reaped, and answers it when it wants more (protocol/ipc/heap.h). */
#pragma once
#include "supervisor/engine/query/query.h"

/* For a worker that is about to be forked, for this query or with NULL as a spare. */
bool heap_attach(struct worker *, const struct query *, struct mg_error *);
/* A template has this much, and asks for no more. Returns what it is charged. */
int64_t heap_freeze(struct worker *, int64_t heap_bytes);
void heap_detach(struct worker *);
/* From now on it is held for this query's owner. */
void heap_assign(struct worker *, const struct query *);
/* The worker's socket is closed. */
void heap_leave(struct worker *);
/* Its job is over, and its socket still open. */
void heap_stay(struct worker *);
/* Returns false if the message makes no sense. */
bool heap_hear(struct worker *, const struct mg_want_heap *);
