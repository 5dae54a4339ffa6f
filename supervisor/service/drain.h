/* supervisor/service/drain.h: bringing all work to an end, for an operator or for mgd's exit.
 * In order: no new SQL or sessions; after a grace, cancel what is left; wait for commits inside the
 * fence; empty the WALs; wait for the last worker. Health, status and cancel answer throughout. */
#pragma once
#include "supervisor/service/cursor.h"

struct drain_waiter {
	/* Called once, from the loop: when the server is closed, or at the waiter's deadline. */
	void (*done)(struct drain_waiter *);
	int64_t deadline_ns;
	LIST_ENTRY(drain_waiter) link;
};

/* An exit waits briefly for the count of unanswered requests to reach 0. */
struct drain *drain_new(struct engine *, struct cursors *, const int *unanswered);
/* May be called again, which can only shorten the grace. The waiter may be NULL. */
void drain_begin(struct drain *, int64_t grace_ms, struct drain_waiter *);
/* The same, and then the loop ends. A second call also ends the wait for a remote archive. */
void drain_and_exit(struct drain *, int64_t grace_ms);
/* Returns false if mgd is on its way out. */
bool drain_undo(struct drain *);
