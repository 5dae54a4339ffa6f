/* supervisor/service/lookup.h: finding a caller's queries, and cancelling them. */
#pragma once
#include "supervisor/engine/query/query.h"
#include "supervisor/service/admission.h"

struct question {
	struct scope scope; /* its caller and tenant must last until the answer */
	const char *id, *session; /* as the caller wrote them; the session may be NULL */
	bool cancel;
	bool unique; /* among all tenants, the default one does not go first */
};

/* The envelope is a status, a cancel's answer, the not-found body or a refusal. The record is NULL
 * unless it is a status. If this node cannot say what became of the query, there is only the error.
 */
typedef void lookup_fn(
    void *arg, const struct mg_envelope *, const struct query_record *, const struct mg_error *);

/* Calls done() once, now or later. */
void lookup_ask(struct question, lookup_fn *done, void *arg);
/* The next live query that the caller may see, brought up to date. NULL gives the first. */
const struct query *lookup_next_live(const struct scope *, const struct query *);
