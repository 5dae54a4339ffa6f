/* supervisor/engine/query/feed.h: keeps a busy tenant's kept worker at work. Such a worker has a
 * line of queries, all of one owner. The first is its job, and the others are in STAGE_FED.
 * protocol/ipc/feed.h says how they travel.
 *
 * A line holds either reads or writes. Reads join it while it is likely to be over very soon.
 * Writes join it while the worker has the turn, and bring their grants along. Until then they are
 * in STAGE_FOLLOWING, and need no worker.
 *
 * Invariant: a query that its worker has not begun can always be taken back, and is, as soon as the
 * one in front stalls, stops or loses its worker. One that has been begun shows that the worker has
 * finished all before it, although mgd may have yet to read that. So a worker is never dismissed
 * for the sake of one query while its line holds another. */
#pragma once
#include "supervisor/engine/query/query.h"
#include "supervisor/process/worker.h"

struct feeds *feeds_new(struct engine *);

/* For a query that may start. Returns false if it needs a worker of its own. */
bool feed_join(struct query *);
/* The worker is about to be sent this job. If others may join it, this starts a line, and a write
 * may get its grant. */
void feed_begin(struct query *, struct mg_run *);
/* For query_move(). */
void feed_moved(struct query *, enum query_stage from);
/* A write that follows may be able to go on. */
void feed_retry(struct engine *);

/* Takes back all that the worker has not begun, but for the first. Nothing more joins this line.
 * Returns whether any is left behind the first. */
bool feed_recall(struct worker *);
/* The same for a line of reads, whose first wants the turn and may wait long. */
void feed_recall_reads(struct worker *);
/* The query has ended before its DONE, and its block is closed. Returns whether the worker has
 * other queries, and must be left alone. */
bool feed_abandon(struct worker *, const struct query *);
/* Whether its line holds a query that has not ended. */
bool feed_has_query(const struct worker *);
/* Whether the worker's next messages, up to a DONE, are for a query that has ended. */
bool feed_is_behind(const struct worker *);
/* The first of the line is over. Returns whether the worker has another. */
bool feed_next(struct worker *);
/* Notes how long a query kept its worker. */
void feed_measure(const struct query *);
/* The worker has been reaped, and its line is empty. */
void feed_free(struct worker *);
