/* supervisor/engine/engine.h: the engine runs jobs on tenants, and knows what each committed.
 * Everything in this folder belongs to the loop's thread. */
#pragma once
#include "protocol/api/id.h"
#include "supervisor/base/counters.h"
#include "supervisor/base/offload.h"
#include "supervisor/base/settings.h"

struct tenant;
struct wal_position;

enum lifecycle {
	LIFECYCLE_OPENING,
	LIFECYCLE_OPEN,
	LIFECYCLE_DRAINING,
	LIFECYCLE_CLOSED
};

struct engine {
	/* What it is handed, before engine_open(). */
	struct event_base *base;
	struct offload *files; /* for short file work: creating, renaming, syncing, closing */
	const struct settings *settings; /* the server's */
	struct counters *counters;
	struct receipts *receipts;
	struct remote *remote; /* NULL without a remote archive */
	/* A worker has found that the tenant's views or triggers need double-quoted strings. */
	void (*needs_strings)(void *arg, struct tenant *);
	/* May be NULL. See commit/durable.h. */
	bool (*wal_synced)(void *arg, struct tenant *, uint64_t mark, const struct wal_position *);
	void *arg;
	enum lifecycle lifecycle;
	bool gone; /* engine_close() has been called: what threads still report is dropped */

	int unread_covers; /* see commit/settle.h */
	struct account *account; /* the sum of all tenants' */

	/* Its parts. The state of each is private to the file that makes it. */
	struct shm_table *table;
	struct pool *pool;
	struct disk *disk;
	struct tenants *tenants;
	struct warm_tenants *warm;
	struct queries *queries;
	struct registry *registry;
	struct scheduler *scheduler;
	struct feeds *feeds;
	struct sessions *sessions;
	struct syncers *syncers;
	struct histories *histories; /* NULL if the archive is off */
	struct absences *absences;
	struct meters *meters;
	struct memory *memory;
	struct loop *loop;
	struct all_insights *insights;
	struct billing *billing; /* opened after the receipts, and closed before them */
};

/* Takes over the lock that workers inherit. Call it only once the last supervisor's workers are
 * gone, and call engine_close() even if it fails. */
bool engine_open(struct engine *, int data_fd, int workers_fd, struct mg_error *);
/* Kills the workers, and removes the shared memory. */
void engine_close(struct engine *);
/* Cancels the queries and closes the sessions that were started with this credential. */
void engine_revoke(struct engine *, const struct mg_id *credential);
