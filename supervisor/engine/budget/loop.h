/* supervisor/engine/budget/loop.h: shares out mgd's own time, on its loop and its threads. All of
 * it is charged to the account that was last named. Work that a caller can ask for again and again
 * comes through loop_enter(), where it waits if its account has had its part of this round of the
 * loop, or has lately crowded others out. docs/budgets.md has the rules. */
#pragma once
#include <bsd/sys/queue.h>
#include <stdbool.h>
#include <stdint.h>

struct account;
struct engine;

struct loop_waiter {
	void (*go)(struct loop_waiter *); /* called from the loop, in its turn */
	bool urgent; /* a status or a cancel */

	/* loop.c's own. */
	struct account *account; /* NULL unless it waits */
	TAILQ_ENTRY(loop_waiter) link;
};

/* Part of each account, and loop.c's own. */
struct loop_use {
	double load, weighted; /* as at load_ns; the second sums its members' times their weights */
	int64_t load_ns, urgent_ns;
	uint64_t round; /* the last in which it was served */
	TAILQ_HEAD(loop_line, loop_waiter) lines[2]; /* ordinary, urgent */
	int waiters, urgent_in_a_row;
	LIST_ENTRY(account) link;
};

struct loop *loop_new(struct engine *);
/* Lends the account, beside the tenants', of all that is done for none of them. Callers without a
 * credential are its owner with the zero id. */
struct account *loop_guests(struct loop *);

/* From here on, the loop works for this account. */
void loop_work_for(struct loop *, struct account *);
/* The connections are about to be served once more. */
void loop_begin_round(struct loop *);
/* Returns whether the work may be done at once. Otherwise the waiter, which keeps its account
 * alive, is called later. */
bool loop_enter(struct loop *, struct account *, struct loop_waiter *);
/* Takes a waiter out of its line, and returns whether it was in one. */
bool loop_withdraw(struct loop_waiter *);
