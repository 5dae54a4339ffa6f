/* supervisor/engine/budget/share.h: divides the cores among the tenants that are at work, and each
 * tenant's part among its owners. The result is a number of places for each account: how many of
 * its workers may compute at once. meter.c measures and enforces. docs/budgets.md has the rules. */
#pragma once
#include <bsd/sys/queue.h>
#include <stdbool.h>
#include <stdint.h>

struct account;

/* Part of each account. */
struct share {
	bool limited; /* its new work waits for a place */
	int fresh, long_running; /* the workers that take a place now; meter.c counts them */

	/* share.c's own. */
	bool active;
	int places; /* for long workers; if it is limited, for all */
	/* In every other division, new queries go first, and these places are kept for them. */
	bool fresh_first;
	int kept_places;
	TAILQ_HEAD(, account) members; /* the active accounts within it */
	TAILQ_ENTRY(account) link;
	double cores, load, demand;
	int64_t credit_ns, counted_ns; /* what it may still use; its cpu_ns at the last division */
	int64_t seen_ns, placed_ns; /* when it was last at work, and last had a place */
	bool in_debt;
	int64_t unpaused_ns; /* when it last had a worker that may not be paused */
	bool refused; /* a query could not start */
	int starts, longs, most_queries; /* since the last division */
};

/* It is at work. */
void share_touch(struct account *);
/* One of its queries starts. */
void share_note_start(struct account *);
/* One of its long workers wants a core. */
void share_note_long(struct account *);
/* Divides the server's cores anew. Returns whether any account is still active. */
bool share_divide(struct account *server, int64_t cores, int64_t elapsed_ns);
/* Whether it has a place for one more query. */
bool share_may_start(struct account *);
/* Whether it has a place for one more long worker. */
bool share_may_run_long(const struct account *);
/* Whether its writers must wait, until it has made up for what it used beyond its share. */
bool share_in_debt(const struct account *);
