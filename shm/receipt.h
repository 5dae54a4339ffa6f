/* shm/receipt.h: what a query has made durable, and how far it has got. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Statement indexes start at 0. With no commit, the first four fields are 0. A marker in a tenant's
 * database stores all but the last, in this order. */
struct mg_receipt {
	uint64_t epoch; /* of the last commit */
	uint32_t committed_statements;
	uint32_t first_commit_index, last_commit_index;
	uint32_t completed_statements;
	uint32_t statement_index; /* the statement running, or the last one started */
	/* One more than the rows that its commits changed, up to UINT32_MAX; 0 if that is not
	 * known. */
	uint32_t changed;
};

/* Whether the fields agree with each other in the ways that clients check. */
static inline bool
mg_receipt_valid(const struct mg_receipt *r)
{
	if (r->completed_statements < r->statement_index ||
	    r->completed_statements - r->statement_index > 1)
		return false;
	if (r->committed_statements == 0)
		return r->epoch == 0 && r->first_commit_index == 0 && r->last_commit_index == 0;
	return r->epoch != 0 && r->first_commit_index <= r->last_commit_index &&
	    r->last_commit_index <= r->statement_index &&
	    r->committed_statements - 1 <= r->last_commit_index - r->first_commit_index;
}
