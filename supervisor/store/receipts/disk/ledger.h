/* supervisor/store/receipts/disk/ledger.h: in memory, all that the receipt file must hold: the open
 * intents, and the backlog of outcomes that have not moved to the history.
 * Ownership: the ledger owns every item. One in the backlog never changes, but for its links,
 * so another thread may read it until ledger_forget() frees it. */
#pragma once
#include <bsd/sys/tree.h>

#include "supervisor/store/receipts/disk/record.h"

/* An intent, which later becomes its own outcome: so settling needs no memory. */
struct ledger_item {
	struct receipt_record record;
	int64_t stamp; /* 0 while it is open */
	uint64_t sequence; /* the number of its append; 0 for one read from the file */
	bool intent_unsynced; /* it had no synced intent, from which a restart would rebuild it */
	bool doubtful; /* damage may have taken its outcome, and its marker may be gone */
	RB_ENTRY(ledger_item) node;
	TAILQ_ENTRY(ledger_item) link;
};

TAILQ_HEAD(ledger_list, ledger_item);
RB_HEAD(ledger_tree, ledger_item);

struct ledger {
	struct ledger_list open, backlog; /* oldest first */
	struct ledger_tree open_by_intent, backlog_by_id;
	size_t open_count, backlog_count;
	int64_t last_stamp, moved, since; /* as in struct journal_header */
};

void ledger_init(struct ledger *);
void ledger_free(struct ledger *);
int64_t ledger_next_stamp(struct ledger *, int64_t now_us);

/* NULL without memory. */
struct ledger_item *ledger_intend(struct ledger *, const struct receipt_record *);
/* Turns an open item into the outcome. With a stamp of 0, frees it instead. */
void ledger_settle(
    struct ledger *, struct ledger_item *, const struct receipt_record *, int64_t stamp);
/* Frees the oldest outcomes, which the history now has. */
void ledger_forget(struct ledger *, size_t count);
/* Updates a search with an outcome that is earlier, or later, than all that it has had. */
void search_consider(struct receipt_search *, const struct receipt_record *, bool earlier);
/* Does so with the backlog, which is later than the history. Returns the number of the append that
 * must be synced before the answer is given, or 0. */
uint64_t ledger_search(struct ledger *, struct receipt_search *);

/* Applies a record of the file. Returns false without memory. */
bool ledger_replay(struct ledger *, const struct journal_record *);
/* The record that stands for an item as it is now. */
struct journal_record ledger_item_record(const struct ledger_item *);
