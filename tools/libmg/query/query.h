/* tools/libmg/query/query.h: one query, from its request to its result.
 * Ownership: the caller holds one reference, and a thread started for the query another. Only the
 * thread that runs it touches the run and the result; others may read the result once the phase is
 * DONE. */
#pragma once
#include "tools/libmg/handle/handle.h"
#include "tools/libmg/query/request.h"
#include "tools/libmg/reply/rows.h"

enum phase {
	PHASE_NEW,
	PHASE_SENDING, /* from here on, only the server can say what a cancel did */
	PHASE_DONE,
};

struct mgc_query {
	struct mgc_db *db;
	struct request request;
	char id[MGC_ID_SIZE];
	bool id_given;
	int64_t skew_ms; /* the family's, when the id was made */
	bool (*interrupted)(void *arg);
	void (*done)(void *arg);
	void *arg;

	atomic_uint references;
	atomic_bool cancel_wanted;
	int wake_fd; /* an eventfd, written after cancel_wanted is set */
	int stream_fd; /* our end of the caller's socket, or -1 */

	pthread_mutex_t
	    claim_lock; /* held while an event loop works on it; taken before the lock */
	bool claimed; /* some thread runs it to its end */

	pthread_mutex_t lock;
	pthread_cond_t finished;
	enum phase phase;
	char sent_id[MGC_ID_SIZE]; /* differs from id if that was misdated, or after a resend */
	int done_fd; /* -1 until it is asked for */

	bool admitted; /* it is inside its handle, until it is done */
	struct run *ahead; /* what query_send_ahead() sent or settled, or NULL */
	struct mgc_result result;
	int64_t deadline_ns; /* the one that the reply was read under */
	/* What the result points into. */
	struct mg_buffer body;
	struct rows rows;
	json_t *control;
};

/* Enters PHASE_SENDING under this id, unless a cancel came first. */
bool query_begin_sending(struct mgc_query *, const char *id);
/* Undoes a query_send_ahead() that sent nothing, so that a cancel can still prevent the sending. */
void query_undo_sending(struct mgc_query *);
/* These two do what they can of query_execute() without waiting. The first returns as
 * mgc_query_send() does; the second, whether what is left needs no waiting either. */
int query_send_ahead(struct mgc_query *);
bool query_settle_ahead(struct mgc_query *);
/* These do all the work, and fill in the result: the second for a step of a transaction. The
 * caller is inside the query's handle. */
void query_execute(struct mgc_query *);
void query_execute_step(struct mgc_query *);
