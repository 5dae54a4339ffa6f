/* supervisor/front/json/call.h: a request that runs as a query, from its parsed body to its reply.
 * Ownership: a call frees itself once its query has ended and its reply is out of its hands. */
#pragma once
#include "supervisor/engine/query/submit.h"
#include "supervisor/front/json/options.h"

/* The keys that options_read() reads, and those that call_read() reads too. */
#define QUERY_KEYS "query_id", "timeout_ms", "timeout"
#define OUTPUT_KEYS "format", "max_output_rows", "max_output_bytes"

struct call {
	struct request *request;
	struct options options;
	/* The reader fills in job, payload, key and workerless, and may choose the tenant. */
	struct query_spec spec;
	struct query *query;
	bool hung_up;
	/* For call_start(): its session's id, which the reader may change, and its run(). */
	const char *session_id;
	void (*run)(struct call *, struct session *);

	/* For a query that succeeded; it must answer the request, now or later. Without it, the
	 * answer is the result in the job's format. */
	void (*answer)(struct call *, struct query_result *);
	/* With answer(), it may still fail a query that succeeded. */
	bool (*accept)(struct call *, struct query_result *, struct mg_error *);
	/* If set, it answers for a query that failed, in place of the envelope. */
	void (*fail)(struct call *, const struct query_result *);
	/* If set, it sees every end first. */
	void (*observe)(struct call *, const struct query_result *);
	/* If set, it frees the struct that the call is part of. */
	void (*destroy)(struct call *);

	/* How the result is to be framed. */
	const char *type; /* if it is not the format's */
	/* It may stream as lines, after the prefix. Only a failure adds the suffix. */
	bool lines;
	json_t *projection;
	struct mg_buffer prefix, suffix;
	struct spool *spool;
	uint64_t spool_offset, spool_size; /* the part of it to send */
	struct stream *stream;
	int holds;
};

/* Zeroed memory of this size, which begins with the call. The deadline runs from here. Without
 * memory, it answers the request and gives NULL. */
struct call *call_new(struct request *, size_t size);
/* Makes such a call, and has read() fill it in from the body, as request_parse() does. If
 * options_admit() passes it, run() must submit or drop it. Its session is that of the path, or
 * else of the header. */
void call_start(struct request *, size_t size, void (*read)(void *call, const json_t *body),
    void (*run)(struct call *, struct session *));
/* Reads the id, the timeouts, "format" and the output limits. */
void call_read(struct call *, const json_t *body, const char *id_key);
/* Call once the job's items are complete. */
void call_seal(struct call *);
/* Hands the job to admit(), once options_admit() has passed it. The session may be NULL. */
void call_submit(struct call *, struct session *);
/* Ends a call that was not submitted, and whose request has been answered; or undoes a hold. */
void call_drop(struct call *);
void call_hold(struct call *);
/* The headers of any 200 about a query. The status is NULL while it is not known. */
void call_headers(struct call *, const struct mg_status *);

/* params.c: append to the job's items, noting what is wrong in the options. The SQL's copy is lent
 * until the next addition. */
char *call_add_sql(struct call *, const json_t *text);
void call_add_key(struct call *, const char *key, size_t length); /* before any other item */
void call_add_params(struct call *, const json_t *params);

/* results/result.c: checks a result against the limits, and sends it. */
bool result_accept(struct call *, struct query_result *, struct mg_error *);
/* Its second half, for a call that has set its own prefix and suffix. */
bool result_keep(struct call *, struct query_result *, struct mg_error *);
void result_reply(struct call *, struct query_result *);
/* What stands before and after the members of a typed result. */
void typed_prefix(struct mg_buffer *, const struct mg_status *);
void typed_suffix(struct mg_buffer *, const struct mg_status *);

/* results/stream.c */
void stream_begin(struct call *, int pipe);
void stream_finish(struct call *, bool succeeded);

/* results/pages.c */
void pages_read(struct call *, const json_t *pagination);
bool pages_accept(struct call *, struct query_result *, struct mg_error *);

extern const char *const format_types[MG_NFORMATS];
