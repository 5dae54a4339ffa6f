/* tools/libmg/transport/exchange.h: one HTTP request and its reply, on the calling thread.
 * Invariant: a request is written at most once, and "sent" is false only if none of it was. */
#pragma once
#include "tools/libmg/transport/server.h"

#define CONTROL_LIMIT ((size_t)1 << 20)
#define RESULT_LIMIT ((size_t)64 << 20)
#define EXCHANGE_MAX_HEADERS 4

enum exchange_end {
	EXCHANGE_COMPLETE,
	EXCHANGE_BROKEN, /* no connection, a lost one, or the deadline */
	EXCHANGE_STOPPED, /* by the tick */
	EXCHANGE_TOO_LARGE,
	EXCHANGE_LOCAL_FAULT, /* memory, or the caller's descriptor */
};

struct exchange {
	/* The request. All of it is borrowed. */
	const char *method;
	const char *prefix, *path;
	const char *headers[EXCHANGE_MAX_HEADERS]; /* whole lines; any may be NULL */
	const char *json;
	size_t json_length;
	enum mgc_transfer transfer;
	int fd;
	size_t limit; /* for the body of a 2xx reply; 0, and any other reply, is CONTROL_LIMIT */
	int64_t deadline_ns;
	int64_t answer_ms; /* if not 0, a further limit that starts once it is connected */
	bool no_revive; /* not worth starting a private mgd for */
	/* Called after every wait, so at least every TICK_MS. False stops the exchange. */
	bool (*tick)(struct exchange *);
	void *arg;
	const int *wake_fd; /* cuts a wait short; the tick must drain it */

	/* What happened, also so far. */
	enum exchange_end end;
	bool sent;
	int status;
	int64_t moved, total; /* bytes of a transfer; the total is -1 if not known */
	struct mg_buffer fields; /* name, NUL, value, NUL, and so on */
	struct mg_buffer body; /* of a download, only the last EXCHANGE_TAIL bytes */
	struct mgc_outcome *outcome;
	struct early_send *early_send;
};

#define EXCHANGE_TAIL 8

/* Writes a request other than a GET now, if a kept connection lets it do so without waiting. If
 * it is then "sent", the exchange must stay where it is until exchange_run(), which must follow, on
 * any thread; otherwise it holds nothing. Returns the socket on which a reply is awaited, or -1. */
int exchange_begin(struct exchange *, struct server *);
/* Once that has sent it: reads what has come, and returns whether exchange_run() would not wait. */
bool exchange_ready(struct exchange *);
/* True if a whole reply came, whatever its status. Sets the outcome's http_status. */
bool exchange_run(struct exchange *, struct server *, struct mgc_outcome *);
void exchange_free(struct exchange *);

static inline bool
exchange_succeeded(const struct exchange *exchange)
{
	return exchange->status / 100 == 2;
}

/* The value of a header that stands exactly once among the fields, which may be NULL. */
const char *fields_find(const char *fields, const char *name);
