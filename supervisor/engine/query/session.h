/* supervisor/engine/query/session.h: a session keeps one worker, from its first request until it
 * closes, and so carries a transaction across requests. Its requests run one at a time, in order.
 * Ownership: counted references, held by the table and by each of its queries. */
#pragma once
#include "supervisor/engine/query/query.h"

enum transaction {
	TRANSACTION_NONE,
	TRANSACTION_OPEN,
	TRANSACTION_ABORTED,
	TRANSACTION_UNSURE
};

/* What service/prepared.c keeps in a session. It is freed with the session. */
struct statements {
	json_t *by_name;
	int64_t bytes, last_id;
};

/* What a session that serves a Hrana stream knows of it. */
struct stream_state {
	uint64_t requests; /* counted by its front end */
	/* As the last job left them: see struct mg_done. */
	bool stateless;
	struct mg_counters counters;
};

/* What an operator is shown of a session. It is lent, and its times are monotonic. */
struct session_view {
	const struct mg_id *id;
	const struct principal *owner;
	const struct tenant *tenant;
	const char *kind;
	const struct query *current; /* NULL between requests */
	enum transaction transaction;
	bool holds_turn;
	int pid; /* 0 while it has no worker */
	uint64_t statement; /* the fingerprint of the one that it runs, or ran last */
	int64_t opened_ns, idle_ns;
	int64_t transaction_ns; /* 0 unless one is open */
	int64_t expires_ns; /* when it, or its transaction, will have been idle for too long */
};

enum transaction_ending {
	ENDED_NOTHING,
	ENDED_ROLLED_BACK,
	ENDED_TOO_LATE, /* a commit had begun, and is left to finish */
};

struct sessions *sessions_new(void);
int sessions_count(struct sessions *);
/* Lends each in turn. NULL gives the first. */
struct session *sessions_next(struct sessions *, struct session *);
struct session_view session_view(const struct session *);
/* For an admin: cancels the request that is running, and aborts the transaction. */
enum transaction_ending session_end_transaction(struct session *);
/* Closes those of a tenant, or of a credential, or with neither all. */
void sessions_close(
    struct sessions *, const struct tenant *, const struct mg_id *credential, enum mg_reason);

/* Whether one of the tenant's has a snapshot from before the first time, or has been idle with one
 * since before the second. */
bool sessions_keep_snapshot(const struct tenant *, int64_t taken_ns, int64_t idle_ns);

struct session *session_open(struct tenant *, const struct principal *, struct mg_error *);
/* Lends the session of that id, whoever owns it, or gives NULL. */
struct session *session_find(struct sessions *, const struct mg_id *);
bool session_belongs_to(const struct session *, const struct principal *);
enum transaction session_transaction(const struct session *);
struct statements *session_statements(struct session *);
struct stream_state *session_stream(struct session *);
/* Whether its statements may take this much more memory; and after their bytes have changed. */
bool session_make_room(struct session *, int64_t more, struct mg_error *);
void session_recount(struct session *);
/* Notes a request of this kind, and returns whether the session has had a migration. */
bool session_migrates(struct session *, enum mg_op);
/* Cancels its requests. Its worker exits, which rolls back, once any commit is over. */
void session_close(struct session *, enum mg_reason);
const struct mg_id *session_id(const struct session *);
struct tenant *session_tenant(const struct session *);
/* Whether it is open and has never had a request. It may be NULL. */
bool session_is_new(const struct session *);
/* Keeps a new session from being closed as idle, until it is moved. */
void session_keep_open(struct session *);
/* Hands a new session to another tenant. closed() is called when the session is closed, for
 * whatever reason; its worker may then still be there. */
void session_hand_over(struct session *, struct tenant *, void (*closed)(void *arg), void *arg);
/* Aborts the transaction that is open once the running request, if any, has ended. */
void session_ask_abort(struct session *);
struct session *session_ref(struct session *);
void session_unref(struct session *);
bool session_busy(const struct session *);
bool session_holds_turn(const struct session *);

/* For the life of its queries and its worker. */
struct query_list *session_waiting(struct session *);
/* NULL if there is no session, or it has no worker. */
struct worker *session_worker(const struct session *);
void session_enqueue(struct query *);
void session_attach(struct session *, struct worker *);
void session_job_done(struct session *, const struct mg_done *);
/* Whether the query may be a late copy of a request that ran inside one of its session's
 * transactions. Such a one must not commit. */
bool session_may_repeat(const struct query *);
void session_query_ended(struct query *, const struct mg_status *);
/* It holds the turn, and a writer waits: its transaction is aborted if that is still so when it has
 * lasted its owner's max_timeout. */
void session_limit_turn(struct session *);
/* If that is why its transaction is aborted, puts it in the error. */
void session_explain_abort(const struct session *, struct mg_error *);
/* Has the worker end what it is doing and roll back. */
void session_abort(struct session *);
/* Whether its worker has yet to answer that; and its answer. */
bool session_stopping(const struct session *);
void session_stopped(struct session *);
void session_lose(struct session *);
/* Its worker is about to be killed for its memory. */
void session_evict(struct session *);
