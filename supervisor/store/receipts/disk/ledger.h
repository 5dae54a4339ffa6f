/* supervisor/store/receipts/disk/ledger.h: in memory, all that the receipt file must hold: the open
 * intents, and the backlog of outcomes that have not moved to the history.
 * Ownership: the ledger owns every passage. One in the backlog never changes, but for its links,
 * so another thread may read it until the loop forgets it. */
#pragma once
#include <bsd/sys/tree.h>

#include "supervisor/store/receipts/disk/record.h"

/* An intent, which later becomes its own outcome: so settling needs no memory. */
struct passage {
	struct receipt_record record;
	int64_t stamp; /* 0 while it is open */
	uint64_t ticket; /* says when the outcome is synced; 0 for one read from the file */
	bool unbacked; /* it had no synced intent, from which a restart would rebuild it */
	bool doubtful; /* damage may have taken its outcome, and its marker may be gone */
	RB_ENTRY(passage) node;
	TAILQ_ENTRY(passage) link;
};

TAILQ_HEAD(passage_list, passage);
RB_HEAD(passage_tree, passage);

struct ledger {
	struct passage_list open, backlog; /* oldest first */
	struct passage_tree open_by_intent, backlog_by_id;
	size_t open_count, backlog_count;
	int64_t last_stamp, moved, since; /* as in struct journal_header */
};

void ledger_init(struct ledger *);
void ledger_free(struct ledger *);
int64_t ledger_next_stamp(struct ledger *, int64_t now_us);

/* NULL without memory. */
struct passage *ledger_intend(struct ledger *, const struct receipt_record *);
/* Turns an open passage into the outcome. With a stamp of 0, frees it instead. */
void ledger_settle(struct ledger *, struct passage *, const struct receipt_record *, int64_t stamp);
/* Frees the oldest outcomes, which the history now has. */
void ledger_forget(struct ledger *, size_t count);
/* Shows a search an outcome that is earlier, or later, than all that it has seen. */
void search_consider(struct receipt_search *, const struct receipt_record *, bool earlier);
/* Shows it the backlog, which is later than the history. Returns the ticket that must be synced
 * before the answer is given, or 0. */
uint64_t ledger_search(struct ledger *, struct receipt_search *);

/* Applies a slot of the file. Returns false without memory. */
bool ledger_replay(struct ledger *, const struct slot *);
/* The slot that stands for a passage as it is now. */
struct slot passage_slot(const struct passage *);
