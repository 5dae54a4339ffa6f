/* supervisor/engine/commit/intent.h: a request's entry in the receipt file, and its marker.
 * Ownership: an intent outlives its query, until its outcome is synced. Only then is its marker
 * free: until that moment the marker is what a restart would rebuild the outcome from. */
#pragma once
#include "supervisor/engine/query/query.h"
#include "supervisor/store/receipts/receipts.h"
#include "supervisor/store/remote/log.h"

#define NO_MARKER (-1)

struct intent {
	struct receipt_entry entry;
	struct log_waiter stored;
	struct tenant *tenant;
	struct query *query; /* NULL once that has ended */
	int marker; /* its number, from its first turn on */
	bool hurried;
	bool synced; /* or covered; and its id is checked */
	bool granted; /* so it may have made a commit that mgd has not heard of */
	LIST_ENTRY(intent) link; /* among those */
};

/* What the receipts keep of the query, apart from its outcome. */
struct receipt_record intent_record(const struct query *);
/* A tenant's. Release it with free(). */
struct intents *intents_new(void);
/* How many have no synced outcome yet. */
int intents_open(const struct tenant *);

/* Gives the query an intent for this record, which is in the file already. */
struct intent *intent_adopt(struct query *, const struct receipt_record *);
/* Gives the query a new intent, and appends it. Unless it is "synced" at once, the turn is
 * advanced when it is. */
bool intent_begin(struct query *);
bool intent_marker_free(const struct tenant *);
/* Takes this marker, or with NO_MARKER any free one. */
void intent_take_marker(struct intent *, int marker);
/* Its query gets the turn, and with it a marker if it has none. */
void intent_grant(struct intent *, struct mg_grant *out);
/* It may have made a commit that mgd has not heard of; and mgd has now heard of them all. */
void intent_suspect(struct intent *);
void intent_hear(struct intent *);
/* Whether a reader may have seen a commit that mgd has not heard of. */
bool intents_hide_commit(const struct tenant *);
/* Appends the outcome. The query lets go of the intent. */
void intent_settle(struct query *, const struct mg_status *);
/* Appends a replay's outcome, and ends the query with query->replay once that is synced. A replay
 * leaves no marker, so nothing else could rebuild its answer. */
void intent_settle_replay(struct query *);
