/* supervisor/base/counters.h: what mgd counts. */
#pragma once
#include "shm/block.h"

/* The field, which is also the name between "mudguard_" and "_total"; the help text. */
#define COUNTERS(X) \
	X(sql_queries, "Queries registered.") \
	X(sql_errors, "Queries that ended in any error.") \
	X(slow_queries, "Queries that took slow_query_threshold or longer.") \
	X(sql_output_bytes, "Bytes of results.") \
	X(sql_cancel_requests, "Cancels asked for by callers.") \
	X(sql_deadline_exceeded, "Queries stopped by their deadline.") \
	X(sql_stuck_after_cancel, "Workers killed because they outlasted their grace.") \
	X(sql_commits, "Statements that committed.") \
	X(wal_syncs, "Syncs of a WAL, each for all the commits before it.") \
	X(fed_queries, "Queries sent to a kept worker that still had another.") \
	X(recalled_queries, "Those that were taken back, since one in front stalled or stopped.") \
	X(worker_forks, "Workers forked.") \
	X(template_forks, "Templates forked.") \
	X(worker_crashes, "Workers that died during a query that nobody had stopped.") \
	X(fork_server_restarts, "Restarts of the fork server.") \
	X(reconciliations, "Intents settled by reading their markers.") \
	X(reconciliation_failures, "Attempts at that which failed.") \
	X(checkpoints, "Checkpoints that emptied the WAL.") \
	X(checkpoints_blocked, "Checkpoints that failed or gave way to a reader.") \
	X(archive_gaps, "Changes to a database that its history lacks.") \
	X(archive_failures, "Failed attempts to add to a tenant's history.") \
	X(archive_trimmed, "Times that a tenant lost its oldest history to a full disk.") \
	X(auth_failures, "Requests with missing or wrong credentials.")

#define HISTOGRAM_BUCKETS 18

struct histogram {
	uint64_t buckets[HISTOGRAM_BUCKETS], count;
	int64_t sum_ns;
};

enum rejection {
	REJECTED_FULL,
	REJECTED_DRAINING,
	REJECTED_CONFLICT,
	NREJECTIONS
};
enum race_winner {
	WINNER_CANCEL,
	WINNER_COMMIT,
	NWINNERS
};

#define COUNTER_AS_FIELD(name, help) uint64_t name;
struct counters {
	COUNTERS(COUNTER_AS_FIELD)
	uint64_t cancelled[MG_NREASONS], races[NWINNERS], rejections[NREJECTIONS];
	struct histogram query_duration, queue_duration, turn_wait, cancel_latency;
};

extern const int64_t histogram_bounds_us[HISTOGRAM_BUCKETS];

void histogram_observe(struct histogram *, int64_t duration_ns);
