/* supervisor/engine/history/private.h: what the files of this folder share. */
#pragma once
#include "supervisor/engine/history/history.h"
#include "supervisor/store/archive/capture.h"

#define LANES 4

/* A thread, which does one step at a time. */
struct lane {
	struct task task;
	struct offload *thread;
	struct capture_room *room;
	struct tenant_history *history; /* NULL while it is free */
	bool background;

	bool finds_end; /* in place of a step */
	struct capture_order order;
	struct capture_result result;
	int64_t cpu_ns;
};

TAILQ_HEAD(history_line, tenant_history);

struct histories {
	struct engine *engine;
	bool survey, closed;

	/* lanes.c */
	struct lane lanes[LANES];
	struct history_line urgent, background;
	struct event dispatch;

	/* expiry.c */
	struct event expire, shed;
	int64_t due_us; /* when "expire" fires, or 0 */
	int64_t holders_weight; /* of the tenants that have any history */
	struct tenant_history *shedding;
};

enum checkpoint_stage {
	CHECKPOINT_NONE,
	CHECKPOINT_WAITS,
	CHECKPOINT_RUNS, /* so no step does */
};

struct tenant_history {
	struct histories *all;
	struct tenant *tenant; /* referenced while it is in a line or a lane, or "retry" is set */
	struct capture *capture; /* its lane's, while it has one */

	/* lanes.c */
	struct lane *lane;
	struct history_line *line;
	TAILQ_ENTRY(tenant_history) link;

	/* history.c */
	struct capture_order next; /* what has come up since the last step began */
	bool end_known, wanted;
	struct wal_place taken; /* the end at the last step that caught up */
	uint64_t steps; /* begun so far */
	TAILQ_HEAD(, history_waiter) waiters;
	enum checkpoint_stage checkpoint;
	uint64_t checkpoint_step; /* the first that counts for it */
	void (*checkpoint_go)(struct tenant *);
	struct history_waiter closing;
	enum {
		HISTORY_OPEN,
		HISTORY_CLOSING,
		HISTORY_CLOSED
	} state;
	bool was_away; /* when it was closed */
	bool caught_up, has_base, checking, lost;
	int64_t unread;
	int64_t failing_us; /* since when its steps have failed, or 0 */
	int64_t no_room_until_us;
	struct event retry;

	/* expiry.c */
	int64_t bytes, weight, due_us;
	bool least; /* it has nothing to give up */
};

/* Puts it in line for a step, or moves it to the urgent line. */
void lanes_queue(struct tenant_history *, bool urgent);
void lanes_start(struct histories *);
/* Fills in the lane's order. False if there is nothing to do after all. */
bool history_begin_step(struct tenant_history *, struct lane *);
void history_end_step(struct tenant_history *, const struct lane *);
/* Asks for a step that also prunes. */
void history_want_prune(struct tenant_history *, bool shed);

void expiry_start(struct histories *);
/* Charges its history to the tenant, and notes when it must next be pruned. */
void expiry_note(struct tenant_history *, int64_t bytes, int64_t due_us);
/* How large a database it may make a base of. */
int64_t expiry_room(const struct tenant_history *);
