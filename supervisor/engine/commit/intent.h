/* supervisor/engine/commit/intent.h: a request's entry in the receipt file, and its marker slot.
 * Ownership: an intent outlives its query, until its outcome is synced. Only then is its slot free:
 * until that moment the marker is what a restart would rebuild the outcome from. */
#pragma once
#include "supervisor/engine/query/query.h"
#include "supervisor/store/receipts/receipts.h"

#define NO_MARKER (-1)

struct intent {
	struct receipt_entry entry;
	struct tenant *tenant;
	LIST_ENTRY(intent) link;
	struct query *query; /* NULL once that has ended */
	int marker; /* its slot, from its first turn on */
	bool hurried, synced;
};

/* What the receipts keep of the query, apart from its outcome. */
struct receipt_record intent_record(const struct query *);
/* Gives the query an intent for this record, which is in the file already. */
struct intent *intent_adopt(struct query *, const struct receipt_record *);
/* Gives the query a new intent, and appends it. The turn is advanced when it is synced. */
bool intent_begin(struct query *);
bool intent_slot_free(const struct tenant *);
/* Takes this marker slot, or with NO_MARKER any free one. */
void intent_take_slot(struct intent *, int marker);
/* Appends the outcome. The query lets go of the intent. */
void intent_settle(struct query *, const struct mg_status *);
/* Appends a replay's outcome, and ends the query with query->replay once that is synced. A replay
 * leaves no marker, so nothing else could rebuild its answer. */
void intent_settle_replay(struct query *);
