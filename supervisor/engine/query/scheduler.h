/* supervisor/engine/query/scheduler.h: who starts next. A query needs a slot, which max_running
 * counts, and a place in its share of the cores. Of the owners that have both, the one that has
 * used the least goes first. A tenant with nothing running always has a slot, whatever the others
 * hold. mgd's own queries, and those of the session that has the write turn, need neither, nor a
 * place in the queue. */
#pragma once
#include "supervisor/engine/query/query.h"

struct scheduler *scheduler_new(struct engine *);
/* No more than this many queries may wait for their answers, whatever the settings allow. */
void scheduler_limit(struct scheduler *, int queries);

/* The error names the setting that is in the way, and who can raise it. */
bool scheduler_has_room(const struct query_spec *, struct mg_error *);
/* Starts the query, or queues it. */
void scheduler_admit(struct query *);
/* Whether a query that waits for the write turn may run again. If not, turn_advance() is called
 * when that may have changed. */
bool scheduler_may_resume(struct query *);
/* For query_move(). */
void scheduler_moved(struct query *, bool had_slot);
/* Starts, from the loop, whatever may start now. */
void scheduler_retry(struct scheduler *);
