/* tools/libmg/transport/server.h: where requests go, as whom, and the connections kept for them.
 * Ownership: a connection is in the pool, or belongs to one exchange. */
#pragma once
#include <pthread.h>

#include "protocol/text/buffer.h"
#include "tools/libmg/transport/curl.h"
#include "tools/libmg/transport/embedded.h"

/* The multi handle keeps the socket between exchanges. */
struct connection {
	CURLM *multi;
	CURL *easy;
	curl_socket_t socket; /* that which the last exchange left open, or CURL_SOCKET_BAD */
	struct connection *next;
};

struct server {
	struct mg_buffer url; /* without a final slash */
	struct mg_buffer authorization; /* the whole header, or empty */
	struct mg_buffer ca_file;
	bool local, tls;
	struct embedded embedded; /* if local */

	pthread_mutex_t pool_lock;
	struct connection *pool;
	unsigned pooled;
};

/* Takes a zeroed struct. Close it, once, even after a failure, when no exchange is under way. */
bool server_open(
    struct server *, const char *target, const struct mgc_options *, struct mgc_outcome *);
void server_close(struct server *);

/* A kept connection, or else a new one. NULL without memory or descriptors. */
struct connection *server_take(struct server *);
void server_give_back(struct server *, struct connection *);
