/* supervisor/engine/budget/meter.h: charges each worker's CPU time to an account, and keeps an
 * account's workers within its places. A worker is fresh from the start of a job, and cannot be
 * held back until it has computed for some milliseconds. From then on it is long, and is paused
 * whenever there is no place for it. One that sleeps takes no place.
 * It goes by workers and not by queries, so a spare that parses a schema, or a worker that
 * outlives its query, counts as any other. */
#pragma once
#include "supervisor/engine/query/query.h"

struct meters *meters_new(struct engine *);
/* The pool's calls. A new worker is charged to its tenant, until it has had a job. */
bool meter_attach(struct worker *);
void meter_forked(struct worker *);
void meter_charge(struct worker *, int64_t cpu_ns);
/* It will run no job, so it takes no place and is never held. What it uses is still charged. */
void meter_retire(struct worker *);
void meter_detach(struct worker *);

/* For query_move(), once the query has its new stage. */
void meter_moved(struct query *, enum query_stage from);
/* The worker has finished its job. */
void meter_rest(struct worker *);
/* The worker has been told to stop or to exit, and is first in line for a place. */
void meter_rouse(struct worker *);
