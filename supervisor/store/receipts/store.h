/* supervisor/store/receipts/store.h: the state behind receipts.h. disk/record.h has the rules.
 * Ownership: the loop's, but for what a task that is under way was given. There are four threads,
 * so that a search never waits for a sync, for a batch or for a listing. */
#pragma once
#include "supervisor/store/receipts/disk/replay.h"
#include "supervisor/store/receipts/history/write.h"
#include "supervisor/store/receipts/receipts.h"
#include "supervisor/store/remote/log.h"

/* Outcomes move to the history this many at a time. In test builds a few writes should reach
 * every step of moving outcomes and replacing the file. */
#ifdef MG_FAULT_POINTS
#define BATCH_SIZE ((size_t)64)
#else
#define BATCH_SIZE ((size_t)8192)
#endif

STAILQ_HEAD(entry_list, receipt_entry);

/* A thread with its own connection to the history. */
struct history_thread {
	struct offload *thread;
	struct history history;
};

/* Someone who must not answer before an outcome is synced. */
struct sync_waiter {
	uint64_t sequence;
	void (*done)(struct sync_waiter *, const struct mg_error *);
	STAILQ_ENTRY(sync_waiter) link;
};

/* Intents whose ids a thread looks up in the history. */
struct id_batch {
	struct entry_list entries;
	bool has_history;
	int64_t now_ms;
	struct mg_error error;
};

/* Every append gets the next sequence number, even if its bytes could not be written. */
struct syncer {
	struct offload *thread;
	struct history history;
	struct event *kick, *deadline, *retry;
	uint64_t last_sequence, wanted_sequence, synced_sequence;
	struct entry_list intents; /* waiting for the next sync */
	struct entry_list outcomes; /* in the order of their appends */
	struct entry_list refused; /* settled, with nothing to wait for */
	STAILQ_HEAD(waiter_list, sync_waiter) waiters;
	bool intents_wanted, busy, failing;

	/* The task that is under way. */
	struct task task;
	struct id_batch batch;
	int fd, failure;
	bool installing, must_sync;
	uint64_t sequence, offset; /* what it covers */

	/* Covered intents go to the finder's thread, so as not to wait behind a sync. */
	struct entry_list unchecked;
	struct id_batch checking; /* empty unless that task is under way */
	struct task check;
};

struct mover {
	struct offload *thread;
	struct history history;
	struct event *timer;
	bool busy, failing;
	struct mg_buffer overfull; /* as in struct expired, from the last batch */
	struct mg_buffer lower_limits; /* as in struct expiry, for the next */

	/* The task that is under way. */
	struct task task;
	struct history_batch batch;
	bool saved;
	struct mg_error error;
	const struct ledger_item *outcomes[2 * BATCH_SIZE];
};

struct receipts {
	struct receipts_uses uses;
	bool serving; /* it has been opened */
	struct clock_state *clock;
	int64_t saved_offset_us; /* the clock's, as a restart would find it */
	struct bare *bare;
	struct ledger ledger;
	struct journal journal;
	struct journal successor; /* while a new file is installed, appends go to both */
	bool has_history, closing;
	bool needs_seal; /* false while the file is as a clean stop left it, or there is none */
	LIST_HEAD(, listing) listings; /* under way */
	struct syncer syncer;
	struct mover mover;
	struct history_thread finder, lister;
};

bool syncer_start(struct receipts *);
/* Sees, later in this turn of the loop, whether a sync or a new file is due. */
void syncer_kick(struct receipts *);
/* Appends an outcome that has no intent in this file. */
bool syncer_adopt(struct receipts *, const struct receipt_record *, struct mg_error *);
/* Settles the covers that this mgd began, once every intent is synced. Returns whether any was. */
bool syncer_end_covers(struct receipts *);
/* Calls back once its sequence number is synced or a sync has failed, perhaps before it returns. */
void syncer_await(struct receipts *, struct sync_waiter *);
/* Calls back those whose sequence number is synced, and with an errno all the others too. */
void syncer_wake(struct receipts *, int failure);

bool bare_open(struct receipts *, struct mg_error *);
/* Every outcome that had no intent in this file passes through here. */
void bare_note(struct receipts *, const struct receipt_record *);

bool mover_start(struct receipts *);
/* Moves a batch if there is a full one. */
void mover_kick(struct receipts *);
/* Moves the whole backlog, which is synced, once the loop and the thread have ended. */
void mover_finish(struct receipts *);
/* Whether the backlog may grow. */
bool mover_has_room(const struct receipts *);
/* Whether the record's id is dated ahead, and its tenant has no room for more such ids. */
bool mover_refuses_date(struct receipts *, const struct receipt_record *);
#define DATED_AHEAD_MESSAGE \
	"the date in this query id is ahead of the server's clock, and such ids have filled the " \
	"tenant's receipt_history_size in " HISTORY_PATH "; check both clocks, and use a new id"

/* Reads both files and finds what keeps mgd from starting on them. */
struct survey {
	struct replay replay;
	struct history_state history;
	bool history_lost; /* missing, or older than the receipt file proves it was */
	struct mg_error journal_problem, history_problem; /* MG_OK for none */
};

/* Fails only for what a repair cannot mend. */
bool receipts_survey(struct ledger *, struct history *, struct survey *, struct mg_error *);
