/* supervisor/process/pool.h: gives queries workers, and keeps spares for the tenants in use, so
 * that forking and opening the database are off a request's path. */
#pragma once
#include "supervisor/process/worker.h"

bool pool_open(struct server *, int lock_fd, struct mg_error *);
/* Kills every worker and the fork server, and waits for them. */
void pool_close(struct server *);

/* Starts the tenant's starting queries on its spares, and forks what is missing. */
void pool_supply(struct tenant *);
/* Takes back a worker that has finished a job and may do another. */
void pool_return(struct worker *);
/* No worker that exists now takes another job, except in a session. */
void pool_retire(struct tenant *);
/* Lets tenants that are not in use go cold: their WAL is emptied and their spares exit. While the
 * server drains, that is all of them. Returns whether none is left warm. */
bool pool_cool(struct server *);
/* The tenant has run a query. */
void pool_touch(struct tenant *, const struct query *);
/* How many tenants have done so since then, counting no further than the limit. */
int pool_tenants_since(struct server *, int64_t since_ns, int limit);
void pool_counts(struct server *, int *workers, int *spares);

/* For worker.c and forkserver.c. */
bool pool_wants_unopened(const struct tenant *);
void pool_forked(struct worker *);
void pool_fork_failed(struct worker *, int cause);
void pool_withdraw(struct worker *);
void pool_forget(struct worker *);
/* There may be children that no struct worker knows of. They need reaping. */
void pool_expect_strays(struct pool *);
