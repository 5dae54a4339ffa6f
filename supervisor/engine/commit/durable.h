/* supervisor/engine/commit/durable.h: the gate between "committed" and "durable". A worker commits
 * to the WAL without a sync. Threads of mgd sync the file, each time for all commits so far, and
 * whatever depends on a commit waits here.
 * A tenant's commits are counted in marks, which only grow. A mark passes two stages, in order: the
 * sync, and then engine->wal_synced(), if that holds it back.
 * Invariant: the WAL is open here from before a commit is written until it is synced. Linux tells
 * of a failed write only those who had the file open by then, or else just the first who asks. */
#pragma once
#include "supervisor/engine/tenant/tenant.h"

/* How far a WAL's commits reach, as its index said. Workers write that: it may be a lie. */
struct wal_position {
	uint64_t salt; /* bytes 16 to 23 of the WAL, as they lie; new whenever it starts over */
	uint32_t frames, page_size; /* no frames if the WAL is empty */
};

struct durable_waiter {
	/* With an error, a sync has failed, and what was not durable may be lost. */
	void (*done)(struct durable_waiter *, const struct mg_error *);

	/* durable.c's own. Zero at first. */
	uint64_t mark;
	TAILQ_ENTRY(durable_waiter) link;
};

struct syncers *syncers_new(void);
/* Waits for the syncs that are under way, and calls nobody back. */
void syncers_close(struct syncers *);
/* A tenant's. Release it with free(). */
struct durable *durable_new(struct tenant *);

/* Returns false if all that anyone can have seen of the tenant is durable. Otherwise calls back
 * once it is: from the loop, and in the order of these calls. */
bool durable_wait(struct tenant *, struct durable_waiter *);
/* Does nothing unless it waits. */
void durable_cancel(struct tenant *, struct durable_waiter *);

static inline bool
durable_waiting(const struct durable_waiter *waiter)
{
	return waiter->mark != 0;
}

/* Around the time in which a request may commit. */
void durable_enter(struct tenant *);
void durable_leave(struct tenant *);
/* Within that time, before each grant of the turn. */
bool durable_open(struct tenant *, struct mg_error *);
/* The WAL has, or may have, a new commit. A sync follows, even if nobody waits. */
void durable_note_commit(struct tenant *);
/* Whether it has nothing under way, and no file open. */
bool durable_idle(const struct tenant *);

/* A sync may have failed unseen, before this mgd started. Has the same effect as one that fails
 * now: the tenant's workers are killed, and the next one writes the WAL again and recovers it. */
void durable_doubt(struct tenant *);
/* Until then, nobody may have the turn, and no worker may start. */
bool durable_failing(const struct tenant *);

/* The second stage. After each sync, in order, the loop calls
 *   bool engine->wal_synced(engine->arg, tenant, mark, position)
 * if that is set. The WAL is then on the disk up to the position, which may be that of the last
 * call. If it returns true, the mark is durable only at durable_pass(), which covers all before it.
 * A WAL that a worker synced itself, as at its recovery, shows at the next sync. */
void durable_pass(struct tenant *, uint64_t mark);
/* The second stage holds a mark, and cannot go on for now. The writes that wait answer "unknown"
 * with this cause, and still end by themselves. New ones are refused until the next durable_pass().
 */
void durable_stall(struct tenant *, const char *cause);
/* That cause, or NULL. */
const char *durable_stalled(const struct tenant *);
