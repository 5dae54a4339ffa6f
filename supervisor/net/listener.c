#include "supervisor/net/listener.h"

#include <bsd/stdlib.h>
#include <errno.h>
#include <fcntl.h>
#include <gnutls/abstract.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "supervisor/net/exchange.h"

#define IDLE_TIMEOUT_S 120
#define TICK_MS 1000 /* libmicrohttpd notices timeouts only when it is run */
#define MAX_CONNECTIONS 32768
#define MAKE_WAY_AMONG 64
/* Sixteenths of the descriptor limit. The rest is for workers, spools and cursors. */
#define TCP_SHARE 9
#define UNIX_SHARE 2

void
listener_wake(struct listener *listener)
{
	event_active(&listener->again, EV_TIMEOUT, 0);
}

EVENT_CALLBACK(on_ready, arg)
{
	struct listener *listener = arg;
	MHD_UNSIGNED_LONG_LONG wait_ms;

	loop_begin_round(listener->http->service->engine->loop);
	parking_begin_run(listener);
	listener->queued_reply = false;
	MHD_run(listener->daemon);
	if (listener->queued_reply) /* it sends that only in its next run */
		MHD_run(listener->daemon);
	/* Its sockets are edge-triggered, so it alone knows of input that it has not read yet. A
	 * timer, so that everything else gets its turn first. */
	if (parking_end_run(listener) && MHD_get_timeout(listener->daemon, &wait_ms) == MHD_YES &&
	    wait_ms == 0)
		timer_after_ns(&listener->again, 0);
	if (listener->connections > 0)
		timer_ensure_ms(&listener->tick, TICK_MS);
}

/* If a client's last bytes and its hang-up come as one edge, libmicrohttpd reads the bytes and
 * waits for more. Shutting the reading side makes a new edge, and loses nothing that is still
 * unread. */
EVENT_CALLBACK(on_tick, arg)
{
	struct listener *listener = arg;
	const struct connection *connection;

	TAILQ_FOREACH(connection, &listener->idle, link)
		if (connection->hung_up)
			shutdown(connection->socket, SHUT_RD);
	listener_wake(listener);
}

void
connection_set_idle(struct connection *connection, bool idle)
{
	if (connection->idle)
		TAILQ_REMOVE(&connection->listener->idle, connection, link);
	idle = idle && !connection->dropped;
	if (idle)
		TAILQ_INSERT_TAIL(&connection->listener->idle, connection, link);
	connection->idle = idle;
}

/* Idle and slow connections must not be able to shut out a cancel. Of those that have been so the
 * longest, one goes whose account holds the most. */
static void
make_way(struct listener *listener)
{
	struct connection *chosen = TAILQ_FIRST(&listener->idle), *other = chosen;

	if (chosen == NULL ||
	    listener->connections + listener->held_count < listener->limit - listener->limit / 16)
		return;
	for (int i = 0; i < MAKE_WAY_AMONG && (other = TAILQ_NEXT(other, link)) != NULL; i++)
		if (account_holds_more(other->hold.account, chosen->hold.account, RESOURCE_MEMORY))
			chosen = other;
	connection_drop(chosen);
}

static struct connection *
connection_open(struct listener *listener, struct MHD_Connection *mhd)
{
	struct connection *connection = calloc(1, sizeof *connection);
	struct epoll_event watch = { EPOLLRDHUP | EPOLLONESHOT, { .ptr = connection } };

	if (connection == NULL)
		return NULL;
	connection->listener = listener;
	connection->mhd = mhd;
	connection->socket =
	    MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	if (epoll_ctl(listener->http->hangups, EPOLL_CTL_ADD, connection->socket, &watch) == -1) {
		free(connection);
		return NULL;
	}
	if (listener->tls.pair != NULL)
		connection->tls = tls_use(listener->tls,
		    MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
	listener->connections++;
	costs_open(connection);
	make_way(listener);
	connection_set_idle(connection, true);
	return connection;
}

void
connection_free(struct connection *connection)
{
	hold_close(&connection->hold);
	tls_free(&connection->tls);
	free(connection);
}

static void
on_connection(
    void *arg, struct MHD_Connection *mhd, void **state, enum MHD_ConnectionNotificationCode what)
{
	struct listener *listener = arg;
	struct connection *connection = *state;

	if (what == MHD_CONNECTION_NOTIFY_STARTED) {
		*state = connection_open(listener, mhd);
	} else if (connection != NULL) {
		epoll_ctl(listener->http->hangups, EPOLL_CTL_DEL, connection->socket, NULL);
		if (connection->linger)
			linger(listener->http, connection->socket);
		connection_set_idle(connection, false);
		listener->connections--;
		accept_resume(listener);
		connection->socket = -1;
		if (connection->mhd != NULL)
			connection_free(connection);
		else
			listener_wake(listener);
	}
}

/* libmicrohttpd does not watch a suspended connection, and libevent 2.1 does not report a reset to
 * EV_CLOSED. Hence an epoll set of our own, which also costs nothing per request. */
EVENT_CALLBACK(on_hangups, arg)
{
	struct http *http = arg;
	struct epoll_event events[64];
	int count = epoll_wait(http->hangups, events, sizeof events / sizeof *events, 0);

	for (int i = 0; i < count; i++) {
		struct connection *connection = events[i].data.ptr;

		connection->hung_up = true;
		if (connection->exchange != NULL)
			exchange_hung_up(connection->exchange);
	}
}

/* libmicrohttpd wants a certificate of its own, and cannot change it. It gets this instead, which
 * only a connection that failed to get the listener's pair comes to. */
static int
no_certificate(gnutls_session_t session, const struct gnutls_cert_retr_st *wanted,
    gnutls_pcert_st **chain, unsigned *length, gnutls_ocsp_data_st **ocsp, unsigned *ocsp_length,
    gnutls_privkey_t *key, unsigned *flags)
{
	(void)session, (void)wanted, (void)chain, (void)ocsp, (void)key;
	*length = *ocsp_length = *flags = 0;
	return -1;
}

static bool
start_daemon(struct listener *listener, unsigned share)
{
	struct event_base *base = listener->http->base;
	unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET;
	struct MHD_OptionItem secure[] = { { MHD_OPTION_HTTPS_CERT_CALLBACK2, 0,
					       __extension__(void *) no_certificate },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES }, { MHD_OPTION_END, 0, NULL } };
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	listener->limit = files.rlim_cur / 16 * share < MAX_CONNECTIONS
	    ? (unsigned)(files.rlim_cur / 16 * share)
	    : MAX_CONNECTIONS;
	if (listener->tls.pair != NULL)
		flags |= MHD_USE_TLS;
	else
		secure[0] = secure[2];
	listener->daemon = MHD_start_daemon(flags, 0, NULL, NULL, exchange_step, listener,
	    MHD_OPTION_CONNECTION_LIMIT, listener->limit, MHD_OPTION_CONNECTION_TIMEOUT,
	    IDLE_TIMEOUT_S, MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_NOTIFY_CONNECTION,
	    on_connection, listener, MHD_OPTION_NOTIFY_COMPLETED, exchange_completed, NULL,
	    MHD_OPTION_URI_LOG_CALLBACK, head_see_target, NULL, MHD_OPTION_ARRAY, secure,
	    MHD_OPTION_END);
	if (listener->daemon == NULL)
		return false;
	event_assign(&listener->ready, base,
	    MHD_get_daemon_info(listener->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
	    EV_READ | EV_PERSIST, on_ready, listener);
	evtimer_assign(&listener->again, base, on_ready, listener);
	evtimer_assign(&listener->parking.timer, base, on_ready, listener);
	evtimer_assign(&listener->tick, base, on_tick, listener);
	accept_init(listener);
	return true;
}

static bool
listen_at(struct listener *listener, const struct sockaddr *address, socklen_t length)
{
	listener->socket =
	    socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	return listener->socket != -1 &&
	    setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
	    bind(listener->socket, address, length) == 0 &&
	    listen(listener->socket, SOMAXCONN) == 0;
}

static bool
open_unix(struct http *http, struct mg_error *error)
{
	/* The working directory is the data directory, so its length does not matter. */
	struct sockaddr_un address = { AF_UNIX, MG_FILE_SOCKET };

	unlink(MG_FILE_SOCKET);
	if (!listen_at(&http->unix_socket, (struct sockaddr *)&address, sizeof address) ||
	    chmod(MG_FILE_SOCKET, 0600) == -1 || !start_daemon(&http->unix_socket, UNIX_SHARE))
		return mg_fail_errno(error, "could not listen on %s", MG_FILE_SOCKET);
	return true;
}

struct addrinfo *
http_resolve(const char *address, struct mg_error *error)
{
	static const struct addrinfo hints = { .ai_socktype = SOCK_STREAM,
		.ai_flags = AI_NUMERICSERV };
	const char *colon = strrchr(address, ':'), *problem = "missing";
	struct addrinfo *found;
	char host[NI_MAXHOST];
	int bracket, failure;

	if (colon != NULL && colon != address)
		strtonum(colon + 1, 0, UINT16_MAX, &problem);
	if (problem != NULL) {
		mg_fail(error, MG_QUERY_FAILED,
		    "--listen takes HOST:PORT, such as 127.0.0.1:8453, not \"%s\"", address);
		return NULL;
	}
	bracket = address[0] == '[' && colon[-1] == ']';
	snprintf(
	    host, sizeof host, "%.*s", (int)(colon - address) - 2 * bracket, address + bracket);
	if ((failure = getaddrinfo(host, colon + 1, &hints, &found)) == 0)
		return found;
	mg_fail(
	    error, MG_QUERY_FAILED, "could not listen on %s: %s", address, gai_strerror(failure));
	return NULL;
}

static void
describe(struct http *http)
{
	struct sockaddr_storage bound = { 0 };
	socklen_t length = sizeof bound;
	char host[INET6_ADDRSTRLEN + 16] = "", port[8] = "";
	bool v6;

	getsockname(http->tcp.socket, (struct sockaddr *)&bound, &length);
	getnameinfo((struct sockaddr *)&bound, length, host, sizeof host, port, sizeof port,
	    NI_NUMERICHOST | NI_NUMERICSERV);
	v6 = bound.ss_family == AF_INET6;
	snprintf(http->url, sizeof http->url, "%s://%s%s%s:%s",
	    http->tcp.tls.pair != NULL ? "https" : "http", v6 ? "[" : "", host, v6 ? "]" : "",
	    port);
}

static bool
open_tcp(struct http *http, const char *address, struct mg_error *error)
{
	struct addrinfo *found = NULL;
	bool ok = tls_load(http->service->config, &http->tcp.tls, error) &&
	    (found = http_resolve(address, error)) != NULL;

	if (ok &&
	    !(listen_at(&http->tcp, found->ai_addr, found->ai_addrlen) &&
		start_daemon(&http->tcp, TCP_SHARE)))
		ok = mg_fail_errno(error, "could not listen on %s", address);
	if (ok)
		describe(http);
	if (found != NULL)
		freeaddrinfo(found);
	return ok;
}

struct http *
http_new(struct service *service, const struct route *const *routes)
{
	struct http *http = calloc(1, sizeof *http);

	if (http == NULL || (http->hangups = epoll_create1(EPOLL_CLOEXEC)) == -1) {
		free(http);
		return NULL;
	}
	http->service = service;
	http->base = service->engine->base;
	http->routes = routes;
	http->strangers =
	    account_of_owner(loop_guests(service->engine->loop), &(struct mg_id){ 0 });
	http->tcp.http = http->unix_socket.http = http;
	http->unix_socket.local = true;
	TAILQ_INIT(&http->tcp.idle);
	TAILQ_INIT(&http->unix_socket.idle);
	event_assign(
	    &http->on_hangups, http->base, http->hangups, EV_READ | EV_PERSIST, on_hangups, http);
	return http;
}

bool
http_bind(struct http *http, const char *address, struct mg_error *error)
{
	return (address == NULL || open_tcp(http, address, error)) && open_unix(http, error);
}

bool
http_load_tls(
    struct http *http, const struct config *config, struct tls *out, struct mg_error *error)
{
	const struct listener *tcp = &http->tcp;

	*out = (struct tls){ 0 };
	if (tcp->daemon == NULL)
		return true;
	if ((config->tls_cert[0] != '\0') != (tcp->tls.pair != NULL))
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
		    "turning TLS %s (tls_cert and tls_key) needs a restart",
		    tcp->tls.pair != NULL ? "off" : "on");
	return tls_load(config, out, error);
}

void
http_set_tls(struct http *http, struct tls tls)
{
	tls_free(&http->tcp.tls);
	http->tcp.tls = tls;
}

static void
serve(struct listener *listener)
{
	event_add(&listener->ready, NULL);
	event_add(&listener->acceptable, NULL);
}

void
http_serve(struct http *http)
{
	event_add(&http->on_hangups, NULL);
	serve(&http->unix_socket);
	if (http->tcp.daemon != NULL)
		serve(&http->tcp);
}

const char *
http_url(const struct http *http)
{
	return http->url;
}

int
http_connections(const struct http *http)
{
	return (int)(http->tcp.connections + http->unix_socket.connections);
}

int
http_room_for_queries(struct http *http)
{
	unsigned limit = http->tcp.daemon != NULL ? http->tcp.limit : http->unix_socket.limit;

	return (int)(limit / 4 * 3);
}

void
http_close(struct http *http)
{
	if (http != NULL && http->unix_socket.daemon != NULL)
		unlink(MG_FILE_SOCKET);
}
