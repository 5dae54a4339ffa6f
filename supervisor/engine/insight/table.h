/* supervisor/engine/insight/table.h: each tenant's costliest statements, in bounded memory. A
 * tenant that has too many loses its cheapest; when all together take too much, the tenant that has
 * gone longest without a query loses all of its own. Ownership: an insight is lent until the next
 * call that adds to any table. Its texts came from a worker, and may hold any bytes. */
#pragma once
#include "supervisor/engine/tenant/tenant.h"

struct insight {
	struct mg_cost cost;
	uint64_t stopped; /* calls that timed out, were cancelled, or lost their worker */
	uint64_t turn_wait_ns; /* part of the cost's time */
	int64_t last_ns;
	char *sql; /* NULL until a worker has sent it */
	char *plan, *advice; /* lines; they lie in the same allocation as the sql */
	size_t text_size; /* of that allocation */
	bool planned, outdated; /* the second: the schema has changed since */

	/* table.c's own. */
	uint64_t head_start_ns, planned_cost_ns;
	int64_t planned_ns;
	bool running;
};

struct all_insights *all_insights_new(void);

struct insight *insights_find(const struct tenant *, uint64_t fingerprint);
/* From 0; NULL after the last. */
const struct insight *insights_at(const struct tenant *, size_t place);
/* The lengths in the note have been checked. */
void insights_set_text(struct tenant *, const struct mg_note *, const char *payload);
/* Adds a worker's claim to an insight; and to the tenant's own, which is returned if it has room.
 */
void insight_add(struct insight *, const struct mg_cost *);
struct insight *insights_add(struct tenant *, const struct mg_cost *);
/* Tells a worker which statements are known, and which plans are wanted. */
void insights_offer(struct tenant *, struct mg_tally *, int64_t now_ns);
/* Notes a change of schema, if there has been one. */
void insights_refresh(struct tenant *);
void insights_clear(struct tenant *);

/* Adds a claim to a sum, which stays within what an int64_t holds. */
static inline void
claim_add(uint64_t *sum, uint64_t claim)
{
	*sum = claim < INT64_MAX - *sum ? *sum + claim : INT64_MAX;
}
