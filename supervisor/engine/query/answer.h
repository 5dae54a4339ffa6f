/* supervisor/engine/query/answer.h: what a query id answers, from the registry and the receipts
 * together. Invariant: an id is absent only once the receipts have said so. Clients read an absent
 * id as "not committed", so one that committed must answer, or be too old. */
#pragma once
#include "supervisor/engine/query/registry.h"
#include "supervisor/store/receipts/list.h"

enum finding_kind {
	FOUND_RECORD,
	FOUND_NOTHING, /* with to_cancel, true until the call back returns: it may add a pre-cancel
	                */
	FOUND_TOO_OLD,
	FOUND_SEVERAL, /* in different tenants */
	FOUND_UNSTORED, /* "not committed", which a remote archive must have first; with its error
	                 */
	FOUND_ERROR
};

struct id_answer {
	enum finding_kind kind;
	struct query_record *record; /* lent */
	const struct mg_error *error;
};

typedef void id_answer_fn(void *arg, const struct id_answer *);

/* With to_cancel, a live query is given at once, even if an earlier one may have had its id. May
 * call back before it returns. */
void answer_find(
    struct engine *, const struct id_scope *, bool to_cancel, id_answer_fn *, void *arg);
/* receipts_list(), once the receipts that a power cut took have been rebuilt. If that does not
 * happen soon, a search for one write fails unless it finds it. May call back before it returns. */
void answer_list(struct engine *, const struct receipt_filter *, receipts_listed_fn *, void *arg);
