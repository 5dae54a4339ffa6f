/* protocol/ipc/message.h: what mgd, the fork server, a template and a worker say to each other.
 * A message is one SOCK_SEQPACKET datagram: the struct, then any payload, with any descriptors.
 * Both programs come from one build, so structs travel as they lie in memory. mgd checks
 * every field that a worker sends, and kills a worker that sends an unexpected message.
 *
 *   mgd to the fork server   SPAWN, answered in order by SPAWNED
 *   mgd to a template        OPEN, answered by READY after any WANT_HEAP; then SPAWN
 *   mgd to a worker          OPEN once, unless a template forked it; then RUN for each job; GRANT;
 *                            DURABLE; SPACE; STOP
 *                            FEED and BLOCK at any time, if it is kept: see feed.h
 *   a worker to mgd          during a job WANT_TURN, RELEASE, WANT_DURABLE, WANT_SPACE, BUDGET,
 *                            STREAM, NOTE; DONE to end it; STOPPED once for each STOP
 *                            WANT_HEAP and STALE at any time
 *
 * A worker outside a session is stopped by poison and by closing its socket. A session's gets STOP
 * after every job that ended by poison; it may cross that job's DONE. STOP also aborts an idle
 * transaction. A worker that gets it ends its job, if it has one,
 * with DONE; rolls back any transaction, which leaves a session aborted; and answers STOPPED,
 * which gives up the turn. mgd sends no RUN in between. An answer that crossed DONE is ignored.
 * A worker exits when its socket closes, or after a DONE that says so. */
#pragma once
#include <sys/types.h>

#include "protocol/api/envelope.h"
#include "protocol/ipc/heap.h"
#include "protocol/ipc/job.h"
#include "protocol/ipc/note.h"
#include "protocol/ipc/space.h"
#include "shm/index.h"

/* A longer payload travels in a file: a sealed memfd with RUN, a spool with DONE. */
#define MG_INLINE_MAX 65536
#define MG_MESSAGE_FDS 2
/* A row of markers fits in one 4 KiB page. With one of the first row, a commit writes one page more
 * than its own, and otherwise two. */
#define MG_ROW_MARKERS 35
#define MG_MARKERS (8 * MG_ROW_MARKERS)

/* The fork server starts in the data directory, with its socket and the workers' lock (see
 * protocol/system/datadir.h) on these descriptors. It and every worker keep that lock open. */
#define MG_FD_SOCKET 3
#define MG_FD_LOCK 4

enum mg_message_type {
	MG_MSG_SPAWN, /* descriptors: the worker's socket, its block */
	MG_MSG_SPAWNED,
	MG_MSG_OPEN,
	MG_MSG_RUN, /* payload: the job's items; or descriptor: a memfd with them */
	MG_MSG_WANT_TURN,
	MG_MSG_GRANT,
	MG_MSG_RELEASE, /* the turn is given up, and the job goes on */
	MG_MSG_BUDGET,
	MG_MSG_STREAM, /* descriptor: the pipe to which the worker will write its result */
	MG_MSG_DONE, /* payload: the error's text, or the result; or descriptor: the result */
	MG_MSG_STOP,
	MG_MSG_STOPPED,
	MG_MSG_WANT_SPACE,
	MG_MSG_SPACE,
	MG_MSG_WANT_HEAP,
	MG_MSG_FEED,
	MG_MSG_BLOCK, /* descriptor: the block */
	MG_MSG_READY, /* want_heap says what the template holds */
	MG_MSG_STALE, /* the template should be replaced */
	MG_MSG_WANT_DURABLE, /* answer once every commit that it can have seen is durable */
	MG_MSG_DURABLE,
	MG_MSG_NOTE, /* payload: see protocol/ipc/note.h */
	MG_NMESSAGE_TYPES
};

struct mg_spawned {
	pid_t pid;
	int error; /* errno, or 0 */
};

/* The worker enters its sandbox, opens the database and reads its schema, with no answer. If any
 * of that fails, its first job fails with the cause. Sent again between a session's jobs, it only
 * changes the limits and double_quoted_strings. */
struct mg_open {
	char directory[2 * MG_NAME_SIZE]; /* relative to the data directory */
	int64_t max_memory, max_temp_size, max_db_size; /* bytes; 0 for no max_db_size */
	int64_t min_free_space;
	int64_t idempotency_retention_ms;
	bool foreign_keys;
	bool double_quoted_strings;
	bool strings_undecided; /* the tenant has no value of its own for that */
	/* The database may not exist yet, or is not ours yet: leave opening it to the job. */
	bool unopened;
	bool template; /* become one, or else exit */
};

/* Also sent by a worker that holds the turn and now needs more. */
struct mg_want_turn {
	bool intent; /* answer only once this request's intent is safe */
	bool checkpoint; /* answer only once the whole WAL is durable */
};

/* Whose a commit is: enough to rebuild a lost intent from its marker. */
struct mg_writer {
	struct mg_id intent, query_id, owner;
	struct mg_id key; /* the hash of its idempotency key, or zero */
};

struct mg_grant {
	bool readers_stay; /* so a checkpoint must not wait for them */
	struct mg_writer writer; /* if an intent was asked for; the same for the whole request */
	uint32_t marker; /* the number of the marker that the request may write */
};

struct mg_run {
	struct mg_job job;
	bool granted; /* the job begins with the turn and its intent, as if it had asked */
	struct mg_grant grant;
};

/* What happened to the database since the last report. */
struct mg_report {
	uint32_t wal_pages; /* WAL frames after the last commit or checkpoint */
	bool wrote; /* wal_pages is set */
	bool unrecorded; /* a commit that has no receipt, and that the worker synced itself */
	bool schema_changed;
	bool needs_strings; /* it came with views or triggers that need double_quoted_strings */
};

/* A migration's time for its next statement. mgd moves the deadline, within the job's own. */
struct mg_budget {
	int64_t timeout_ms;
};

/* The receipt is in the block. After poison, mgd ignores the code and the result. */
struct mg_done {
	uint32_t code; /* enum mg_code */
	struct mg_report report;
	uint64_t result_size; /* of a result in a descriptor */
	uint64_t rows;
	bool exiting; /* the worker takes no further job */
	bool keeps_lease; /* for a fed job that may follow */
	bool in_transaction; /* a session's is open, and not aborted */
	bool aborted; /* the session accepts only ROLLBACK */
	bool holds_snapshot; /* that transaction has read, and not written */
	bool holds_turn; /* only with in_transaction; otherwise DONE gives up the turn */
	bool in_doubt; /* COMMIT failed: only reconciliation can tell what it did */
	bool had_errors; /* HRANA: the job succeeded, and some of its statements did not */
	bool stateless; /* HRANA: a new worker would do as well, given "aborted" and the counters */
	struct mg_counters counters; /* HRANA */
	struct mg_replay replay; /* for a keyed write that succeeded */
	/* If it ends inside the fence, with its last commit, which the block does not show. If it
	 * was replayed, the one stored with the key. */
	struct mg_receipt receipt;
};

/* The result of MG_OP_RECONCILE is MG_MARKERS of these. An unused one has a zero intent. */
struct mg_marker {
	struct mg_writer writer;
	struct mg_receipt receipt; /* the request's, as of that commit */
	uint64_t fingerprint;
	bool final; /* it was the request's last statement */
};

struct mg_message {
	uint32_t type;
	union {
		struct mg_spawned spawned;
		struct mg_open open;
		struct mg_run run;
		uint32_t block; /* its number */
		struct mg_want_turn want_turn;
		struct mg_grant grant;
		struct mg_report release;
		struct mg_budget budget;
		struct mg_want_space want_space;
		struct mg_done done;
		struct mg_want_heap want_heap;
		struct mg_note note;
	};
	union {
		struct mg_lease lease; /* with RUN, GRANT and SPACE */
		struct mg_space_report space; /* from a worker */
	};
};

/* All zero but the type, padding too, so that no stray bytes of mgd's reach a worker. */
static inline void
mg_message_init(struct mg_message *message, enum mg_message_type type)
{
	memset(message, 0, sizeof *message);
	message->type = type;
}

/* Whether a worker that sends it has given up the rest of its lease. */
static inline bool
mg_message_ends_lease(const struct mg_message *message)
{
	if (message->type == MG_MSG_DONE)
		return !message->done.keeps_lease;
	return message->type != MG_MSG_RELEASE && message->type != MG_MSG_BUDGET &&
	    message->type != MG_MSG_STREAM && message->type != MG_MSG_NOTE &&
	    message->type != MG_MSG_WANT_DURABLE;
}

/* Makes a flag that a worker sent 0 or 1, whatever byte it held. */
static inline void
mg_flag_clean(bool *flag)
{
	*flag = *(const unsigned char *)flag != 0;
}

/* Does that to every flag of a worker's message. */
void mg_message_clean(struct mg_message *);

/* What travels beside the struct. */
struct mg_parcel {
	void *payload;
	size_t length;
	int fds[MG_MESSAGE_FDS];
	int nfds;
};

/* The parcel may be NULL; the caller keeps its descriptors. Fails with errno set. */
bool mg_message_send(int socket, const struct mg_message *, const struct mg_parcel *, int flags);
/* On entry, the parcel has the room for a payload. Returns 1 with a message, whose descriptors
 * the caller then owns; 0 if the peer has gone; -1 with errno set, EPROTO for a malformed one. */
int mg_message_receive(int socket, struct mg_message *, struct mg_parcel *, int flags);
/* Closes the descriptors, except those that the caller took and set to -1. */
void mg_parcel_close(struct mg_parcel *);
