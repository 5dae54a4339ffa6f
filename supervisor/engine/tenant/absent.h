/* supervisor/engine/tenant/absent.h: with a remote archive, a tenant that has no folder, as after a
 * recovery, is absent. It is fetched at its first use, or else in the background. */
#pragma once
#include "supervisor/engine/tenant/tenant.h"

/* Embed one in the state that waits. */
struct absent_waiter {
	/* From the loop. With an error, the tenant is still absent. */
	void (*done)(struct absent_waiter *, const struct mg_error *);
	STAILQ_ENTRY(absent_waiter) link;
};

/* Once the catalog is loaded: finds them, and those that the archive lacks. Does nothing without a
 * remote archive. */
bool absent_open(struct engine *, struct mg_error *);
/* For struct remote_uses. */
bool absent_lives_here(void *engine, const struct mg_id *tenant);

/* Has an absent tenant fetched: at once if a caller waits, and otherwise next in the background.
 * The waiter may be NULL; every fetch also ends in history_fetched(). False without memory. */
bool absent_wait(struct tenant *, struct absent_waiter *, bool urgent);
/* The tenant may have got a folder in another way, or no longer needs one. */
void absent_check(struct tenant *);

struct absent_counts {
	int absent, unstored;
};
struct absent_counts absent_counts(const struct engine *);
