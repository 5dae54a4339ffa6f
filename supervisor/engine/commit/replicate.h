/* supervisor/engine/commit/replicate.h: the second stage of the gate, with a remote archive. After
 * each sync, the tenant's commits go into the local archive, from there into the log, and are
 * durable once the log is stored. What fails is tried again until it works. */
#pragma once
#include "supervisor/engine/tenant/tenant.h"
#include "supervisor/store/remote/remote.h"

/* Embed one in the state that waits. */
struct replicate_waiter {
	/* With an error, it is not stored yet, but may be at any time. */
	void (*done)(struct replicate_waiter *, const struct mg_error *);

	/* replicate.c's own. */
	struct log_waiter stored;
	STAILQ_ENTRY(replicate_waiter) link;
};

/* A tenant's. Release it with free(). */
struct replica *replica_new(struct tenant *);
/* As engine->wal_synced(). False without a remote archive. */
bool replicate_synced(struct tenant *, uint64_t mark);
/* The tenant's history has changed without a commit, as when it gets its first base. */
void replicate_soon(struct tenant *);
/* Calls back once the remote archive has all changes to the catalog and, unless it is NULL, the
 * tenant's database as it is now. archive_lag does not apply: no loss may bring back a token that
 * was revoked, or a tenant that has moved. It may call back before it returns. */
void replicate_wait(struct engine *, struct tenant *, struct replicate_waiter *);
/* False while the store fails, and a write must be refused. */
bool replicate_takes_writes(const struct engine *, struct mg_error *);
