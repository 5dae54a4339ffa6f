/* supervisor/net/exchange.h: what the files of this folder share. An exchange is one request and
 * its reply; libmicrohttpd's "completed" callback frees it. While mgd owes a reply the connection
 * is suspended, so that callback cannot come early; but see park.c. */
#pragma once
#include <microhttpd.h>

#include "supervisor/engine/budget/memory.h"
#include "supervisor/net/routes.h"
#include "supervisor/net/tls.h"

#define MAX_REPLY_HEADERS 8

/* park.c's own. */
struct parking {
	int count;
	int active; /* other exchanges that have moved in this run of libmicrohttpd */
	uint64_t run;
	int64_t run_ns;
	struct event timer; /* runs it again */
	LIST_HEAD(, exchange) closed;
};

struct listener {
	struct http *http;
	bool local;
	bool queued_reply; /* in this run of libmicrohttpd */
	int socket;
	struct MHD_Daemon *daemon;
	struct tls tls; /* for new connections */
	struct event ready, again, tick;
	struct event acceptable, rest; /* one of the two is pending */
	unsigned connections, limit;
	/* Accepted in a burst, and not yet given to libmicrohttpd. */
	STAILQ_HEAD(, held) held;
	unsigned held_count;
	struct event feed;
	struct parking parking;
	/* Those that mgd is doing nothing for, longest so first. They make way for new ones. */
	TAILQ_HEAD(, connection) idle;
};

struct http {
	struct service *service;
	struct event_base *base;
	const struct route *const *routes;
	struct listener tcp, unix_socket;
	char url[128];
	int hangups; /* an epoll set of every connection, for EPOLLRDHUP alone */
	struct event on_hangups;
	int lingering;
	struct account *strangers; /* pays for what is asked without a credential */
};

struct connection {
	struct listener *listener;
	struct MHD_Connection *mhd; /* NULL once it has closed under a parked exchange */
	int socket; /* and then -1 */
	struct tls tls;
	/* Of the latest request's URL, as it was before libmicrohttpd decoded it. */
	const char *target_flaw, *target_end;
	struct exchange *exchange;
	struct hold hold; /* with its request and reply, in the account of its last caller */
	bool idle, hung_up, linger, dropped;
	TAILQ_ENTRY(connection) link;
};

enum exchange_step {
	STEP_CHECKING, /* the headers are in, and the credential is being checked */
	STEP_CHECKED, /* libmicrohttpd has yet to hear that */
	STEP_READING,
	STEP_HANDLING,
	STEP_QUEUED, /* the reply is libmicrohttpd's */
};

struct exchange {
	struct request request;
	struct connection *connection;
	struct route_match match;
	enum exchange_step step;
	bool suspended, parked, replied;
	uint64_t run; /* in which it last moved */
	LIST_ENTRY(exchange) link;
	uint64_t declared_size, received, dropped;
	int64_t body_bytes, reply_bytes; /* the memory that is held for each */
	bool awaits_memory, has_turn;
	unsigned parts; /* of the body */
	struct loop_waiter waiter;
	struct upload *upload;

	struct {
		const char *name;
		char value[48];
	} headers[MAX_REPLY_HEADERS];
	int header_count;
	unsigned status;
	struct MHD_Response *response; /* until it is queued; NULL after a reply without memory */
	struct file_body file;
	bool has_file;
	struct mg_buffer frame; /* a file body's prefix, then its suffix */
	size_t prefix_length;
	struct event cutoff;
	struct stream_body stream;
	char path[];
};

static inline struct exchange *
exchange_of(struct request *request)
{
	return CONTAINER_OF(request, struct exchange, request);
}

/* NULL if there was no memory for it. */
static inline struct connection *
connection_of(struct MHD_Connection *mhd)
{
	return MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* accept.c */
void accept_init(struct listener *);
/* A connection has closed, so there may be room for another. */
void accept_resume(struct listener *);

/* listener.c */
void listener_wake(struct listener *);
void connection_free(struct connection *);
void connection_set_idle(struct connection *, bool idle);

/* costs.c: what a connection takes of mgd's memory and loop. */
void costs_open(struct connection *);
/* From here on, the caller pays; or with NULL, the strangers. */
void costs_assign(struct exchange *, const struct principal *);
void costs_recount(struct connection *);
/* Finds memory for a body of this size. If the exchange must wait for it, it is suspended; if there
 * is none, it is replied to. */
void costs_reserve_body(struct exchange *, uint64_t size);
/* Whether the exchange may use the loop now. If not, it is suspended until go() is called. */
bool costs_take_turn(struct exchange *, void (*go)(struct loop_waiter *));
/* A go() that resumes it. */
void costs_go_on(struct loop_waiter *);
/* The same as costs_take_turn(), for a callback that is then made again. */
bool costs_may_go_on(struct exchange *);
/* Closes a connection for which no handler is at work. */
void connection_drop(struct connection *);

/* exchange.c: libmicrohttpd's callbacks, and pausing them. */
enum MHD_Result exchange_step(void *, struct MHD_Connection *, const char *url, const char *method,
    const char *version, const char *data, size_t *size, void **state);
void exchange_completed(void *, struct MHD_Connection *, void **, enum MHD_RequestTerminationCode);
void exchange_free(struct exchange *);
void exchange_suspend(struct exchange *);
void exchange_resume(struct exchange *);
void exchange_hung_up(struct exchange *);

/* park.c. The first is for libmicrohttpd's callback, and returns false if it must be suspended. */
bool park(struct exchange *);
void unpark(struct exchange *);
/* The exchange has moved on, and libmicrohttpd may have more to do for it. */
void park_note_step(struct exchange *);
/* For each call of exchange_step(). Returns whether there is nothing to do. */
bool park_holds(struct exchange *);
/* For exchange_completed(). Returns whether the exchange must stay. */
bool park_outlives(struct exchange *);
/* Around each run of libmicrohttpd. The second returns whether to believe that it has more to do.
 */
void parking_begin_run(struct listener *);
bool parking_end_run(struct listener *);

/* head.c: libmicrohttpd's callback for a URL that is not yet decoded. */
void *head_see_target(void *, const char *target, struct MHD_Connection *);
/* Why the request is ambiguous, or NULL. The strings must be libmicrohttpd's own, not copies. */
const char *head_flaw(struct exchange *, const char *method, const char *url, const char *version);
/* Whether a browser sent it for a page of another origin. */
bool head_is_cross_site(struct request *);

/* reply.c: lets go of whatever the reply held. */
void reply_release(struct exchange *);

/* upload.c: writes the body so far to the request's file, off the loop. The exchange is suspended
 * meanwhile, and has been replied to if that failed. */
void upload_flush(struct exchange *);
void upload_release(struct exchange *);

/* linger.c: keeps reading from a socket that is about to be closed with input still arriving.
 * Otherwise the kernel answers with a reset, and the client may never see why it was refused. */
void linger(struct http *, int socket);
