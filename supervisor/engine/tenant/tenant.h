/* supervisor/engine/tenant/tenant.h: a tenant while mgd runs, and the table of them all.
 * Ownership: counted references. The table holds one, and so does every request, query, worker,
 * session, cursor and intent of the tenant. An idle tenant is this struct and nothing else. */
#pragma once
#include <bsd/sys/tree.h>

#include "protocol/ipc/message.h"
#include "supervisor/base/timer.h"
#include "supervisor/server.h"

TAILQ_HEAD(query_list, query);
TAILQ_HEAD(worker_list, worker);

/* Since mgd started. */
struct usage {
	uint64_t queries, errors, rows, commits;
	int64_t cpu_ns;
};

/* The groups below belong to the modules that they are named for. */
struct tenant_admission {
	struct query_list waiting; /* for a slot */
	int running, queued;
	int64_t request_bytes; /* held for requests that are being read or have not ended */
	bool in_ring;
	TAILQ_ENTRY(tenant) ring;
};

struct tenant_workers {
	struct worker_list spares; /* ready for a job, next one first */
	/* It takes no job and only keeps the database open. Whenever the last worker left before
	 * the next had come, that one would have to rebuild the WAL index. */
	struct worker *anchor;
	struct query_list starting; /* they have a slot, and wait for a worker */
	int count, spare_count, forking, starting_count;
	int wanted_spares;
	uint32_t era; /* a worker of an earlier one has stale settings, and takes no new job */
	int64_t last_used_ns; /* when it was last given more time to stay warm */
	int64_t last_query_ns;
	bool warm;
	TAILQ_ENTRY(tenant) warm_link;
};

struct tenant_turn {
	struct worker *holder;
	int64_t granted_ns;
	struct query_list waiting;
	uint64_t taken_slots; /* of the markers, one bit each */
	LIST_HEAD(, intent) intents; /* whose outcome is not yet synced */
};

struct tenant_settling {
	struct query_list queries; /* while there are any, only reconciliation gets the turn */
	struct event retry;
	int failures; /* in a row; while there are any, the outcomes are unknown */
	int crashes;
};

struct tenant_wal {
	uint32_t pages;
	int failures; /* of checkpoints, in a row */
	int64_t retry_ns;
	bool checkpointing, dirty;
};

struct tenant {
	struct server *server;
	struct mg_id id;
	char name[MG_NAME_SIZE];
	char directory[2 * MG_NAME_SIZE]; /* relative to the data directory */
	json_t *overrides; /* its own settings; may be NULL */
	struct settings settings;
	struct usage usage;
	bool suspended; /* it admits no caller's query or session; upkeep still runs */
	bool scratch; /* a copy or an import in the making: unlisted, and with no receipts */
	bool closed; /* it admits nothing but reconciliation */
	bool listed;
	struct move *move; /* to or from another node; NULL if it is at home here */

	int references;
	struct query_list queries; /* every live one */
	int session_count, cursor_count;
	int64_t prepared_bytes, spool_bytes;
	uint64_t schema_changes;
	struct parsing *last_parsing[NPARSERS]; /* of its requests that wait to be parsed */
	struct tenant_admission admission;
	struct tenant_workers workers;
	struct tenant_turn turn;
	struct tenant_settling settling;
	struct tenant_wal wal;
	uint64_t share_tick; /* the last in which it had a long query */
	struct tenant_closing *closing;
	RB_ENTRY(tenant) by_name, by_id;
};

bool tenants_open(struct server *, struct mg_error *);

/* Lists a tenant whose folder under tenants/ exists. Its database need not: the first worker
 * makes it. The table holds the only reference. */
struct tenant *tenant_add(
    struct server *, const struct mg_id *, const char *name, json_t *overrides, struct mg_error *);
/* A tenant for a folder under staging/. The caller holds the only reference. */
struct tenant *tenant_scratch(
    struct server *, const char *name, const char *directory, json_t *overrides, struct mg_error *);
/* Takes a closed tenant off the table. */
void tenant_unlist(struct tenant *);

int tenants_count(struct server *);
/* These lend the tenant: take a reference to keep it past a return to the loop. */
struct tenant *tenant_find(struct server *, const char *name);
struct tenant *tenant_find_id(struct server *, const struct mg_id *);
/* In order of name; NULL gives the first. */
struct tenant *tenant_next(struct server *, struct tenant *);
struct tenant *tenant_ref(struct tenant *);
void tenant_unref(struct tenant *);

/* Replaces its own settings. Queries that start from now on get them. */
bool tenant_configure(struct tenant *, json_t *overrides, struct mg_error *);
/* Suspending ends its callers' queries with TENANT_SUSPENDED, and their sessions. */
void tenant_suspend(struct tenant *, bool suspended);
/* Makes the tenant's files safe to move or replace. It refuses new work, ends its queries,
 * sessions and cursors, and calls back from the loop when no worker is left and every intent has
 * a synced outcome. The WAL may still hold commits. If an outcome cannot be settled, done() gets
 * the error. Either way the tenant stays closed until tenant_reopen(). Returns false, and does
 * nothing, if it is closed already. */
bool tenant_close(struct tenant *, void (*done)(void *arg, const struct mg_error *), void *arg);
void tenant_reopen(struct tenant *);
/* For the modules above: a worker, query or intent of the tenant has gone. */
void tenant_check_closed(struct tenant *);
