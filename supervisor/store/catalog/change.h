/* supervisor/store/catalog/change.h: reading and changing the catalog.
 * Ownership: once the loop runs, the connection belongs to the writer thread. Changes are applied,
 * and called back, in the order in which they were submitted; those that wait together share one
 * transaction and its syncs. */
#pragma once
#include <sqlite3.h>

#include "protocol/api/error.h"
#include "protocol/api/id.h"
#include "protocol/text/buffer.h"
#include "supervisor/base/offload.h"

#define CATALOG_FILE "catalog.sqlite"
/* Version 2 has the tables of version 1. It keeps an mgd that knows only format 1 of a tenant's
 * database away from those of format 2, in which it would find no markers, keys or ledger. */
#define CATALOG_VERSION 3

struct change {
	/* On the writer thread. If it fails, it leaves the folders as they were; its SQL is rolled
	 * back for it. */
	bool (*apply)(struct change *, sqlite3 *);
	/* There too, if apply() succeeded and the commit did not. May be NULL. */
	void (*undo)(struct change *);
	/* On the loop. The change is durable if the error's code is MG_OK. */
	void (*done)(struct change *);
	bool adds_folder; /* to tenants/, which is then synced before the commit */
	bool from_staging; /* that folder has left staging/, which is then synced too */
	const struct mg_id *fills; /* a tenant that gets a database from elsewhere, or NULL */
	/* If set, this gets an ENTRY_CATALOG after the commit, and apply() may be NULL. */
	struct mg_buffer *copy;
	struct mg_error error;
	bool applied;
	TAILQ_ENTRY(change) link;
};

struct catalog;

void catalog_submit(struct catalog *, struct change *);
/* Runs a task that may take long, such as measuring or removing files. */
void catalog_sweep(struct catalog *, struct task *);
/* For reading before the loop runs. */
sqlite3 *catalog_connection(struct catalog *);
/* At shutdown: completes what was submitted, and ends the threads. It may be called again. */
void catalog_finish(struct catalog *);

/* Statements are formatted by sqlite3_mprintf: text goes in as %Q. A broken constraint is
 * MG_CONSTRAINT_FAILED. catalog_each runs one statement, and stops if row() fails. */
bool catalog_exec(sqlite3 *, struct mg_error *, const char *format, ...);
bool catalog_each(sqlite3 *, bool (*row)(void *arg, sqlite3_stmt *, struct mg_error *), void *arg,
    struct mg_error *, const char *format, ...);
/* NULL reads as the empty text, and as the zero id. */
const char *catalog_text(sqlite3_stmt *, int column);
struct mg_id catalog_id(sqlite3_stmt *, int column);
