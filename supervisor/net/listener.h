/* supervisor/net/listener.h: the sockets that mgd listens on, driven from its loop. */
#pragma once
#include <netdb.h>

#include "supervisor/net/http.h"
#include "supervisor/net/tls.h"

/* The list of route tables ends with NULL. Gives NULL with errno set. */
struct http *http_new(struct service *, const struct route *const *routes);
/* Binds the Unix socket and, unless the address is NULL, HOST:PORT. Clients wait in the backlog
 * until http_serve(). */
bool http_bind(struct http *, const char *address, struct mg_error *);
void http_serve(struct http *);
/* A reload's two steps. The first reads the TLS files, and holds none if no port speaks TLS. The
 * second takes that hold, for the connections to come. */
bool http_load_tls(struct http *, const struct config *, struct tls *out, struct mg_error *);
void http_set_tls(struct http *, struct tls);
/* Reads HOST:PORT. The caller frees the result with freeaddrinfo(). */
struct addrinfo *http_resolve(const char *address, struct mg_error *);
/* Such as "http://127.0.0.1:8453"; empty with no TCP port. */
const char *http_url(const struct http *);
int http_connections(const struct http *);
/* How many queries may wait for their answers and still leave connections for a cancel. */
int http_room_for_queries(struct http *);
/* Removes the Unix socket's name. */
void http_close(struct http *);
