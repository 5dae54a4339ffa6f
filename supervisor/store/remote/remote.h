/* supervisor/store/remote/remote.h: an archive outside the data directory, from which another node
 * can take this one's place. It holds the catalog, the receipts, and a copy of each tenant's files
 * in DATA/archive. entry.h names its objects, and docs/formats.md describes them.
 * Invariant: each run of mgd first claims the log's next number, and then stores a snapshot. So
 * what a killed mgd had not yet logged is there before anything that depends on it.
 * Ownership: the loop's. */
#pragma once
#include <stdatomic.h>

#include "supervisor/store/catalog/row.h"
#include "supervisor/store/remote/log.h"

struct remote;
struct receipts;

struct remote_uses {
	struct event_base *base;
	const struct settings *settings;
	const char *location;
	bool recover; /* an empty data directory becomes the archive's node */
	bool embedded;
	/* As in struct remote_log_uses. */
	void (*stop)(void *arg, const char *event, const struct mg_error *);
	/* Whether the tenant lives on this node. */
	bool (*is_here)(void *arg, const struct mg_id *tenant);
	void *arg;
};

/* Whether the setting "archive" names a bucket, or a folder outside the data directory. */
bool remote_is_named(const char *location);
/* For a start without one. Fails if the setting names anything but DATA/archive, or if the data
 * directory is that of a remote archive's node. */
bool remote_check_none(const char *location, struct mg_error *);

/* The start has two steps, which block. The first checks the store, claims the log and, to recover,
 * makes the catalog and the receipt files. Call remote_close() even if it fails. The second follows
 * once those are open. */
bool remote_open(struct remote **, const struct remote_uses *, struct mg_error *);
bool remote_begin(struct remote *, struct catalog *, struct receipts *, struct mg_error *);
/* Call it before the catalog and the receipts close. These three ignore NULL. */
void remote_close(struct remote *);
struct remote_log *remote_log_of(struct remote *);
/* Logs the hash of admin.token, which may have changed. */
void remote_note_token(struct remote *);

/* A tenant's folder has older files, which shipments leave out. A snapshot soon stores them.
 * It ignores NULL. */
void remote_note_older_files(struct remote *);
/* For an exit, which calls it until it is true: stores now what was left to a snapshot soon. It
 * gives up if the store fails, and ignores NULL. */
bool remote_catch_up(struct remote *);

bool remote_has_files(struct remote *, const struct mg_id *tenant);
/* The size of those files. */
int64_t remote_history_bytes(struct remote *, const struct mg_id *tenant);
/* Whether the archive knows that the tenant has data, and has none of it. */
bool remote_is_unstored(struct remote *, const struct mg_id *tenant);
int remote_count_unstored(struct remote *);
/* Makes it so. Until the tenant's next shipment, a recovery undoes its arrival, or else takes it as
 * missing. It never takes it as empty. */
void remote_mark_unstored(struct remote *, const struct mg_id *tenant, bool arriving);
/* Before remote_begin(): the tenant has data here, and no files there. */
void remote_note_found(struct remote *, const struct mg_id *tenant, bool moved_here);

/* The caller owns these two, fills in the first members, and keeps them until done(). */
struct shipment {
	struct mg_id tenant;
	const char *folder; /* the tenant's own */
	void (*done)(struct shipment *, const struct mg_error *);

	struct task task;
	struct remote *remote;
	struct carrier *carrier;
	uint64_t first_part; /* its packs have this one or later ones */
	struct mg_buffer entries;
	bool ok, large, left_older;
	struct mg_error error;
	struct mg_error damage; /* to local bytes that the store has whole; done() may read it */
	TAILQ_ENTRY(shipment) link;
};

struct fetch {
	struct tenant_row row;
	bool urgent; /* somebody waits for it */
	void (*done)(struct fetch *, const struct mg_error *);

	struct task task;
	struct remote *remote;
	struct carrier *carrier;
	bool ok;
	struct mg_error error;
};

/* Adds to the log what the archive lacks to rebuild the latest state in the tenant's files. It is
 * stored once the log is. One at a time for each tenant. It may call back before it returns. */
void remote_ship(struct remote *, struct shipment *);
/* Makes the folders of a tenant that has none: its history, and its database as of the latest
 * commit. After a crash, the second is there whole or not at all. False if it has no thread. */
bool remote_fetch(struct remote *, struct fetch *);
/* No fetch is under way or expected, so what was kept in memory for them can go. */
void remote_fetched_all(struct remote *);

/* Copies the tenant's files from the store, and from nowhere else, into ROOT/TENANT_ID. It fails at
 * an object that is lost (object_is_lost()), and once "stop" is set. It blocks, and may run on any
 * thread. */
bool remote_download(struct remote *, const struct mg_id *tenant, const char *root,
    const atomic_bool *stop, struct mg_error *);

/* The store has lost or damaged some of the tenant's files. A snapshot soon stores them again. */
void remote_mend(struct remote *, const struct mg_id *tenant);

/* The caller owns it, fills in done(), and keeps it until then. */
struct remote_check {
	void (*done)(struct remote_check *, const struct mg_error *);

	struct task task;
	struct remote *remote;
	bool ok;
	struct mg_error error;
};

/* Reads what a recovery needs besides the tenants' files: the snapshot, the log and the batches. If
 * one is missing or damaged it fails, and a snapshot soon takes the place of them all. */
void remote_check(struct remote *, struct remote_check *);

struct remote_figures {
	struct remote_log_figures log;
	struct objects_counts store;
	uint64_t snapshots, snapshot_failures;
};
struct remote_figures remote_figures(struct remote *);
