/* supervisor/engine/query/stage.h: where mgd has each query. stage.c lists every move that one can
 * make. The phase in a query's block is another thing: it says what its worker is doing.
 * Ownership: an ended query is freed later, from the loop, and stays on the lists of all queries
 * until then. So those may be walked while queries are being ended. */
#pragma once
#include <bsd/sys/queue.h>
#include <stdbool.h>
#include <stdint.h>

struct query;
TAILQ_HEAD(query_list, query);

enum query_stage {
	STAGE_NEW,
	STAGE_IN_SESSION, /* behind an earlier request of its session */
	STAGE_QUEUED, /* for a slot, or for its share of the cores */
	STAGE_FOLLOWING, /* a write that waits to join its owner's others on one kept worker */
	STAGE_FED, /* sent to a kept worker, behind another */
	STAGE_STARTING, /* it has a slot, and waits for a worker */
	STAGE_RUNNING,
	STAGE_AWAITING_TURN, /* or its intent's sync */
	STAGE_HELD, /* its result waits until the commits that it may have seen are durable */
	/* From here on it is too late for a cancel. */
	STAGE_SETTLING, /* its worker has gone, and it waits for reconciliation */
	STAGE_SYNCING, /* it has made its last commit, and waits until that is durable */
	STAGE_REPLAYING, /* a replayed receipt, waiting for its outcome to be synced */
	STAGE_ENDED,
	NSTAGES
};

struct query_counts {
	int running, queued; /* callers' queries */
	int starting, live; /* these two include mgd's own */
	int tenants; /* the engine's: how many tenants' accounts have a caller's query */
};

/* Callers' queries in one account. */
struct line {
	int running, queued, awaiting_turn; /* the last are also among the queued */
	/* The rest is for an owner. */
	struct query_list waiting; /* in STAGE_QUEUED */
	bool listed; /* by the scheduler, as long as any is */
	TAILQ_ENTRY(account) link;
	int64_t turn_ns; /* how long it has had the write turn, on the turn's own clock */
	/* feed.c's own. */
	struct query_list following; /* in STAGE_FOLLOWING */
	LIST_ENTRY(account) of_feeds; /* as long as any is */
	LIST_HEAD(, feed) feeds;
	int leaders;
	int64_t mean_ns; /* for which its reads have lately kept a worker */
};

/* The queries of one tenant, or of all. Release it with free(). */
struct queries *queries_new(void);
const struct query_counts *queries_counts(const struct queries *);
/* Oldest first. A tenant's are linked by of_tenant, the engine's by of_engine. */
const struct query_list *queries_all(const struct queries *);
/* In order of coming to that stage, linked by "link". The engine has the running and the ended
 * ones, a session those that are in it, an owner's line the queued and the following, and the
 * tenant the rest. */
const struct query_list *queries_in(const struct queries *, enum query_stage);

/* Puts a query in STAGE_NEW on the lists, and takes an ended one off them. */
void query_list(struct query *);
void query_unlist(struct query *);
/* The only way to change a query's stage, and with it its list and the counts. */
void query_move(struct query *, enum query_stage);
