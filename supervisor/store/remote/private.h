/* supervisor/store/remote/private.h: the state behind remote.h, for the files of this folder. */
#pragma once
#include <stdatomic.h>

#include "supervisor/store/remote/index.h"
#include "supervisor/store/remote/remote.h"

#define CARRIERS 8
#define NODE_FILE "archive.node"

/* The newest snapshot and the log after it, as the start found them. */
struct stored_state {
	uint64_t snapshot; /* 0 if there is none */
	size_t snapshot_count;
	struct mg_buffer snapshot_object;
	uint64_t first; /* the number of log[0] */
	struct mg_buffer *log;
	size_t count;
};

/* One of a few threads for long tasks. */
struct carrier {
	struct offload *thread;
	int tasks;
};

struct remote {
	struct remote_uses uses;
	struct objects *objects;
	struct remote_index *index;
	struct remote_log *log;
	struct stored_state state; /* its log is kept for as long as tenants are fetched */
	struct object_head claim;
	_Atomic uint64_t last_stored; /* of the log */
	_Atomic uint64_t snapshots_stored; /* by this run; each counts before its trim */
	_Atomic uint64_t last_part; /* of this run's packs */
	bool lagged; /* the last run may have acknowledged commits that it did not store */
	atomic_bool closing;

	struct mg_buffer fences; /* uint64_t */
	struct mg_buffer batches; /* struct batch; the snapshots' own once the loop runs */
	struct snapshots *snapshots;

	struct carrier shipper, uploaders[CARRIERS],
	    fetchers[2][CARRIERS]; /* the last by urgency */
	TAILQ_HEAD(, shipment) shipments; /* under way, oldest first */
};

/* The carrier with the fewest tasks, which gets one more; NULL if its thread cannot be started. */
struct carrier *carrier_take(struct remote *, struct carrier *, size_t count, const char *name);
/* Runs work() for each index below the count, many at once, until one fails. */
bool each_at_once(
    size_t count, bool (*work)(void *arg, size_t, struct mg_error *), void *arg, struct mg_error *);

/* Reads what is new in the store, and fails at an object that is missing or damaged. */
bool state_read(struct stored_state *, struct objects *, struct mg_error *);
/* The head of the last object; zeroes if there is none. */
struct object_head state_last(const struct stored_state *);
/* Reads all that a recovery needs before it serves, with the log up to that number at least. */
bool state_check(struct remote *, uint64_t last_stored, struct mg_error *);
void state_free(struct stored_state *);
/* The number of the newest snapshot, or 0, and how many there are. */
bool state_find_snapshot(struct objects *, uint64_t *number, size_t *count, struct mg_error *);

/* Takes over the log, and learns what the archive holds. */
bool claim_log(struct remote *, struct mg_error *);
/* Notes in the data directory, durably, that this log object is about to be stored. */
bool claim_note(const struct object_head *, struct mg_error *);
/* Makes the catalog, the receipt files and admin.token. The catalog appears last. */
bool recover_files(struct remote *, struct mg_error *);
void token_add(struct mg_buffer *entries);

bool snapshots_begin(struct remote *, struct catalog *, struct receipts *, struct mg_error *);
void snapshots_note_stored(struct snapshots *, size_t bytes);
void snapshots_take_soon(struct snapshots *);
void snapshots_count(const struct snapshots *, struct remote_figures *);
void snapshots_close(struct snapshots *);
