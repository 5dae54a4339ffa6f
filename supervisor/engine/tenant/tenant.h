/* supervisor/engine/tenant/tenant.h: a tenant while mgd runs, and the table of them all.
 * Ownership: counted references. The table holds one, and so does every request, query, worker,
 * session, cursor and intent of the tenant. An idle tenant has no process or descriptor. */
#pragma once
#include <bsd/sys/tree.h>

#include "protocol/ipc/message.h"
#include "supervisor/base/timer.h"
#include "supervisor/engine/budget/account.h"
#include "supervisor/engine/budget/disk.h"
#include "supervisor/engine/engine.h"
#include "supervisor/engine/query/stage.h"
#include "supervisor/engine/tenant/rights.h"
#include "supervisor/store/catalog/move.h"

/* Since mgd started. */
struct usage {
	uint64_t queries, errors, rows, commits;
	uint64_t rows_read, rows_written;
};

/* How much of that, and of its account's CPU time, has gone to the usage file. */
struct billed {
	uint64_t queries, rows_read, rows_written;
	int64_t cpu_us;
};

/* What is kept for a tenant outside its queries. Whoever keeps it counts it. */
struct holdings {
	int sessions, cursors;
	int64_t prepared_bytes, spool_bytes;
};

struct tenant {
	struct engine *engine;
	struct mg_id id;
	char name[MG_NAME_SIZE];
	char directory[2 * MG_NAME_SIZE]; /* relative to the data directory */
	json_t *overrides; /* its own settings; may be NULL */
	struct settings settings;
	struct account
	    *account; /* a scratch copy shares its original's, and a clone its parent's */
	struct usage usage;
	struct billed billed;
	struct holdings holds;
	struct tenant_disk disk;
	uint64_t schema_changes;
	int64_t expires_at_ms; /* of a clone; 0 for never */
	struct mg_id parent; /* the tenant whose own admin made this clone, or zero */

	/* Its states. What they allow is in rights.c. */
	bool suspended; /* by an admin */
	bool closed; /* so that its files can be moved or replaced */
	bool scratch; /* a copy or an import in the making: unlisted, and with no receipts */
	bool absent; /* its folder is still to be fetched from the remote archive */
	struct move *move; /* to or from another node; NULL if it is at home here */

	/* Each of these is private to the file that makes it. */
	struct queries *queries;
	struct workers *workers;
	struct warmth *warmth;
	struct turn *turn;
	struct intents *intents;
	struct covers *covers;
	struct durable *durable;
	struct replica *replica;
	struct settling *settling;
	struct wal *wal;
	struct tenant_history *history; /* NULL for a scratch copy, or if the archive is off */
	struct closing *closing;
	struct insights *insights;

	int references;
	RB_ENTRY(tenant) by_name, by_id;
};

struct tenants *tenants_new(void);

/* Lists a tenant whose folder under tenants/ exists. Its database need not: the first worker
 * makes it. The table holds the only reference. */
struct tenant *tenant_add(
    struct engine *, const struct mg_id *, const char *name, json_t *overrides, struct mg_error *);
/* A tenant for a folder under staging/. The caller holds the only reference. */
struct tenant *tenant_scratch(
    struct engine *, const char *name, const char *directory, json_t *overrides, struct mg_error *);
/* Takes a closed tenant off the table. */
void tenant_unlist(struct tenant *);

int tenants_count(struct engine *);
/* These lend the tenant: take a reference to keep it past a return to the loop. */
struct tenant *tenant_find(struct engine *, const char *name);
struct tenant *tenant_find_id(struct engine *, const struct mg_id *);
/* In order of name; NULL gives the first. */
struct tenant *tenant_next(struct engine *, struct tenant *);
struct tenant *tenant_ref(struct tenant *);
void tenant_unref(struct tenant *);

/* For a tenant that has just been added. Its parent, if that is listed, pays for it from now on. */
void tenant_set_parent(struct tenant *, const struct mg_id *parent);
/* As account_of_owner(). An owner's line of queries is for one tenant, so it has another account
 * for each clone. */
struct account *tenant_owner_account(const struct tenant *, const struct mg_id *owner);
/* Since mgd started. What a clone uses counts as its parent's. */
int64_t tenant_cpu_ns(const struct tenant *);
/* NULL if it has none, or that has been dropped. */
struct tenant *tenant_parent(const struct tenant *);
/* NULL gives the first. */
struct tenant *tenant_next_clone(const struct tenant *parent, struct tenant *);

static inline bool
tenant_has_parent(const struct tenant *tenant)
{
	return !mg_id_is_zero(&tenant->parent);
}

static inline bool
tenant_expired(const struct tenant *tenant)
{
	return tenant->expires_at_ms != 0 && tenant->expires_at_ms <= mg_unix_ms();
}

static inline enum move_state
tenant_move_state(const struct tenant *tenant)
{
	return tenant->move != NULL ? tenant->move->state : MOVE_NONE;
}

/* Its state in a move, or else "active" or "suspended". */
const char *tenant_state_name(const struct tenant *);

/* Replaces its own settings. Queries that start from now on get them. */
bool tenant_configure(struct tenant *, json_t *overrides, struct mg_error *);
