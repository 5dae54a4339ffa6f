/* tools/mgctl/live/budgets.h: the lower part of "top": what the busiest tenants use of their
 * budgets. Only mgd knows that, so it is left out while mgd does not answer, or not to this caller.
 */
#pragma once
#include "tools/mgctl/live/source.h"

/* Zero at first. */
struct budgets {
	json_t *rows; /* may be NULL; the caller releases it */
	int64_t next_ns; /* when to ask again */
};

/* Of that tenant, or with NULL of at most so many. It waits only a moment. */
void budgets_refresh(struct budgets *, struct source *, const char *tenant, size_t most);
