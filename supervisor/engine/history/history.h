/* supervisor/engine/history/history.h: keeps each tenant's history in the archive's folder. The
 * work is done on threads, in short steps, and a tenant that does not write causes none.
 * Invariant: a WAL is emptied only after its commits are synced there, or have failed to be, which
 * leaves a gap. Nothing goes there before it is on the local disk. */
#pragma once
#include "supervisor/engine/tenant/tenant.h"
#include "supervisor/store/archive/files.h"

/* The folder with each tenant's files, or NULL if the archive is off. A remote archive is a copy of
 * it. */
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

	/* history.c's own. */
	uint64_t step;
	TAILQ_ENTRY(history_waiter) link;
};

/* Call it before a rebuild or a status: recent commits may be in the WAL alone. It does not need
 * the write turn, works for a closed tenant, fetches an absent one, and cannot be called off. */
void history_flush(struct tenant *, struct history_waiter *);

/* Whether the commits that have been captured follow a complete base. They do not while the first
 * is being made, or the one after a restore or a gap. */
bool history_has_base(const struct tenant *);

/* Whether another program has removed or changed its latest files since the last call. */
bool history_take_loss(struct tenant *);
/* Its history has proved damaged. It gets a new base, which later states are rebuilt from. */
void history_renew(struct tenant *);
/* Older files have been put in its folder. */
void history_recount(struct tenant *);

/* The rest is for the engine. Where the archive is off, it does nothing. */

/* Call it before there are tenants. With "survey", each tenant's history is looked at in the
 * background, and otherwise at its first write. False without memory. */
bool histories_open(struct engine *, bool survey);
/* Waits for the steps that are under way, and calls nobody back. */
void histories_close(struct engine *);
/* Whether a drain has nothing to wait for. It gives up on the base of a large database. */
bool histories_quiet(struct engine *);
/* The archive holds more than disk_history_room() allows. */
void histories_make_room(const struct engine *);
/* The server takes work again after a drain. */
void histories_resume(struct engine *);

/* For a tenant that is being listed. False without memory. */
bool history_track(struct tenant *);
void history_untrack(struct tenant *);
/* It was absent. With an error it still is, and the flushes that wait fail. */
void history_fetched(struct tenant *, const struct mg_error *);
/* Its settings may have changed. */
void history_configure(struct tenant *);

/* The turn's holder is about to checkpoint, and every commit is on the disk. Returns false if it
 * may do so at once; otherwise calls back when it may, unless the turn is released first. */
bool history_before_checkpoint(struct tenant *, void (*go)(struct tenant *));
bool history_holds_checkpoint(const struct tenant *);
void history_turn_released(struct tenant *);
/* Whether a checkpoint would have to wait for long, while the whole database is read. */
bool history_is_checking(const struct tenant *);

/* A closed tenant has no worker left. Returns whether its history is complete, so that its files
 * may be moved; otherwise calls tenant_check_closed() when it is. */
bool history_complete(struct tenant *);
/* If its database turns out to be another, that is a restore's doing, and no gap. */
void history_note_replaced(struct tenant *);
/* Its files may have been replaced. */
void history_reopen(struct tenant *);
