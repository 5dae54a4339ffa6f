/* supervisor/engine/query/submit.h: running a job on a tenant. Callers' SQL, migrations, upkeep and
 * mgd's own checkpoints all come this way, and so get an id, a deadline, a worker and the write
 * turn. */
#pragma once
#include "supervisor/engine/principal.h"
#include "supervisor/engine/tenant/tenant.h"

struct query;
struct session;

/* A job's items, ready to send: in memory, or if they are long in a sealed memfd. */
struct payload {
	struct mg_buffer items;
	size_t size;
	bool in_file;
	int fd;
};

/* Call once the items are complete. Any thread may. */
bool payload_seal(struct payload *, struct mg_error *);
void payload_free(struct payload *);

struct query_result {
	/* MG_BODY_ERROR, ready to send, unless status.code is MG_OK. */
	struct mg_envelope envelope;
	/* Why it failed, if that is one of the causes that stay inside mgd; otherwise MG_OK. Such
	 * a query has no status, and the envelope says only QUERY_REGISTRY_FULL. */
	enum mg_code cause;
	/* After success, what the worker sent, unchecked: size bytes, in memory, or if fd is not -1
	 * in that file. To keep the descriptor, set fd to -1. */
	const char *bytes;
	int fd;
	uint64_t size, rows;
};

struct query_spec {
	struct tenant *tenant;
	const struct principal *caller; /* NULL for mgd's own, which nobody sees or can cancel */
	struct session *session;
	struct mg_id for_session; /* if it runs outside a session, but is known by that one's id */
	struct mg_id id;
	bool id_given; /* by the caller, so it may have been used before */
	int64_t timeout_ms; /* the effective one */
	const char *timeout_source; /* the setting to name when it passes, if any */
	int64_t received_ns; /* when the deadline starts to run; 0 for now */
	struct mg_job job; /* its generation, query_id, session and keep are filled in later */
	struct payload payload; /* taken over, whatever happens */
	struct mg_id key; /* mg_id_hash() of the idempotency key, or zero */
	bool unopened; /* see struct mg_open; only for a scratch tenant */
	const struct mg_error *refusal; /* register the query, then fail it; lent until done() */
	bool workerless; /* mgd answers it itself: it needs no slot, and succeeds at once */

	/* Called exactly once, perhaps before query_submit() returns, and when the query's status
	 * is already terminal. The query must not be used after that. */
	void (*done)(void *arg, struct query_result *);
	/* May be NULL. The last say on a successful result: returning false fails the query. */
	bool (*accept)(void *arg, struct query_result *, struct mg_error *);
	/* For a job that may stream: the rows begin. Takes over the pipe. */
	void (*stream)(void *arg, int pipe);
	void *arg;
};

/* Returns the query, or NULL if done() has been called already. A front end calls admit(). */
struct query *query_submit(struct query_spec *);
/* Calls done() with this error, in place of submitting. The query never has a status. */
void query_refuse(struct query_spec *, const struct mg_error *);
/* Poisons it. Unless it is inside the fence, done() is called before this returns. */
enum mg_cancel query_cancel(struct query *, enum mg_reason);
/* The receipts have gained outcomes of this tenant from another node, which may overrule what is
 * remembered here of its ended queries. */
void query_doubt_ids(struct tenant *);
