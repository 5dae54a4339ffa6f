/* worker/job.h: the running job's side of the control block, its waits, and its result. */
#pragma once
#include "worker/worker.h"

/* Whether the job may go on. Call it in every loop that runs no SQL. */
bool job_check(struct worker *);
/* Moves to a phase, and charges the time so far to the one before. */
bool job_phase(struct worker *, enum mg_state);
/* Sleeps a little, longer as attempts (from 0) go up, and checks. */
bool job_pause(struct worker *, int attempt);
/* Waits until the descriptor is ready for these poll events, checking as it does. */
bool job_wait(struct worker *, int fd, short events);
/* Waits until every commit that this worker can have seen is durable. */
bool job_await_durable(struct worker *);
/* Shows the fingerprint, and the leading letters of the operation in capitals. */
void job_describe(struct worker *, uint64_t fingerprint, const char *operation, size_t length);
/* Publishes that the statement with this index has started; and that it has succeeded. A commit
 * is recorded at the index last started, and completes that statement. Indexes only go up, and
 * each has at most one commit. */
void job_start_statement(struct worker *, uint32_t index);
void job_complete_statement(struct worker *);
/* Asks mgd to move the deadline to this long from now, within the job's own. */
bool job_budget(struct worker *, int64_t timeout_ms);

/* A new unlinked file in the tenant's directory, or -1. */
int job_spool_open(struct worker *);
/* Counts this many more bytes of spool against max_temp_size and the disk budget. */
bool job_spool_grow(struct worker *, size_t bytes);
/* Sets the result to a copy of these bytes, of any length. Inside the fence it is too late to
 * fail, so call it before the final commit. A later call replaces the result. */
bool job_return(struct worker *, const void *bytes, size_t length);
/* Sets the result to the first size bytes of a file. Takes over the descriptor. */
void job_return_file(struct worker *, int fd, uint64_t size);

/* Waits for the tenant's write turn and, with intent, until this request's intent is synced.
 * Returns at once if the worker has what it asks for. */
bool turn_take(struct worker *, bool intent);
/* Waits for the turn, and then until the whole WAL is durable. */
bool turn_take_for_checkpoint(struct worker *);
/* Passes the turn on, if it is held. There is no need at the end of a job. */
void turn_release(struct worker *);

/* The rest is not for ops. */

/* If mgd has gone, these exit. */
void job_send(struct worker *, struct mg_message *, const struct mg_parcel *);
/* Sends the message and waits for its answer, which takes its place and brings a new lease. */
bool job_ask(struct worker *, struct mg_message *, enum mg_message_type answer);
void job_receive(struct worker *, struct mg_message *, struct mg_parcel *);
/* Charges the time since the last call to the current phase. */
void job_account(struct worker *);
void job_drop_result(struct worker *);
/* Sets the error for a failed allocation, and returns false. */
bool job_fail_memory(struct worker *);
