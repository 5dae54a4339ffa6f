/* supervisor/engine/query/scheduler.h: slots and bounded queues, shared out round-robin. A slot is
 * the right to run one query. A tenant with nothing running may always start one, whatever the
 * others hold. mgd's own queries, and those of the session that has the write turn, need neither
 * a slot nor a place in the queue. */
#pragma once
#include "supervisor/engine/query/query.h"

struct scheduler *scheduler_new(struct engine *);
/* A tenant's place in the round. Release it with free(). */
struct rotation *rotation_new(struct tenant *);
/* No more than this many queries may wait for their answers, whatever the settings allow. */
void scheduler_limit(struct scheduler *, int queries);

/* The error names the setting that is in the way. */
bool scheduler_has_room(const struct query_spec *, struct mg_error *);
/* Starts the query, or queues it. */
void scheduler_admit(struct query *);
/* For query_move(). */
void scheduler_moved(struct query *, bool had_slot);
/* Starts, from the loop, whatever may start now. */
void scheduler_wake(struct scheduler *);
/* Whether callers have lately sent nothing but a batch's jobs. */
bool scheduler_only_batch(const struct scheduler *);
