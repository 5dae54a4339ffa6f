/* supervisor/engine/query/scheduler.h: running slots and bounded queues, shared out round-robin. A
 * tenant with nothing running may always start one query, whatever the others hold. mgd's own
 * queries, and those of the session that has the write turn, need neither a slot nor a place. */
#pragma once
#include "supervisor/engine/query/query.h"

struct scheduler {
	struct server *server;
	int running, queued; /* callers' queries */
	int working; /* those of them that are no migration */
	int64_t worked_ns; /* when one of those last changed its stage */
	int live; /* all that have not ended, mgd's own included */
	TAILQ_HEAD(, tenant) ring; /* the tenants that have a query waiting for a slot */
	struct query_list all; /* oldest first */
	struct query_list executing; /* STAGE_RUNNING */
	struct query_list ended;
	struct event sweep;
};

bool scheduler_open(struct server *, struct mg_error *);
/* The error names the setting that is in the way. */
bool scheduler_has_room(const struct query_spec *, struct mg_error *);
/* Starts the query, or queues it. */
void scheduler_admit(struct query *);
/* The only way to change a query's stage, and with it its list and the counts. */
void scheduler_move(struct query *, enum stage);
/* How many queries have an outcome that is unknown for now. */
int scheduler_unknown(const struct scheduler *);
/* Whether callers have lately sent nothing but migrations. */
bool scheduler_only_migrates(const struct scheduler *);
/* Starts, from the loop, whatever may start now. */
void scheduler_wake(struct scheduler *);
