/* supervisor/engine/history/history.h: keeps each tenant's history in the archive's folder. The
 * work is done on threads, in short steps, and a tenant that does not write causes none.
 * Invariant: a WAL is emptied only after its commits are synced there, or have failed to be, which
 * leaves a gap. Nothing goes there before it is on the local disk. */
#pragma once
#include "supervisor/engine/tenant/tenant.h"
#include "supervisor/store/archive/files.h"

/* The folder with each tenant's files, or NULL if the archive is off. It lasts as the engine does.
 * For an archive in an object store it is DATA/archive. */
const char *history_root(const struct engine *);

enum history_need {
	HISTORY_COMMITS, /* every commit so far is in a segment, though perhaps not synced */
	HISTORY_WHOLE, /* and there is a base that they follow, so that they can be rebuilt */
};

/* Embed one in the state that waits. */
struct history_waiter {
	enum history_need need;
	/* On the loop, and never from within history_flush(). The error is NULL for success. */
	void (*done)(struct history_waiter *, const struct mg_error *);
	TAILQ_ENTRY(history_waiter) link;
};

/* Call it before a rebuild or a status: recent commits may be in the WAL alone. It does not need
 * the write turn, works for a closed tenant, and cannot be called off. */
void history_flush(struct tenant *, struct history_waiter *);

/* For whoever keeps a copy of the archive elsewhere. Each is called on the loop, in the order of
 * events, and before the waiters that they satisfy. */
struct history_tap {
	/* As engine->wal_synced(). A flush from now on covers that mark. */
	bool (*synced)(void *arg, struct tenant *, uint64_t mark);
	/* The segment has got these bytes at this offset. Writing them there again restores it. */
	void (*appended)(void *arg, struct tenant *, const struct archive_file *, int64_t offset,
	    const void *bytes, size_t length);
	/* A base is complete. */
	void (*based)(void *arg, struct tenant *, const struct archive_file *);
	void *arg;
};

void history_set_tap(struct engine *, const struct history_tap *);
/* Whether the commits that have been captured follow a complete base. They do not while the first
 * is being made, or the one after a restore or a gap. */
bool history_has_base(const struct tenant *);
