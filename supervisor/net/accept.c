/* Accepting connections. This is not left to libmicrohttpd: out of descriptors, it stops accepting
 * until one of its connections closes, and spins if it has none.
 * The kernel's backlog is first come, first served, and a query takes far longer to refuse than to
 * accept. So in a burst, connections that bring new work are held here, and a status or a cancel
 * goes ahead of them. A cancel that overtakes its own query becomes a pre-cancel. */
#include <errno.h>
#include <stdlib.h>

#include "supervisor/net/exchange.h"

#define SERVED_AT_ONCE 16
#define ACCEPTS_AT_ONCE 256
#define REST_MS 20
#define PEEK_BYTES 128 /* reaches past the longest tenant name */

struct held {
	int socket;
	socklen_t length;
	struct sockaddr_storage peer;
	STAILQ_ENTRY(held) link;
};

static void
serve(struct listener *listener, const struct held *accepted)
{
	MHD_add_connection(listener->daemon, accepted->socket,
	    (const struct sockaddr *)&accepted->peer, accepted->length);
}

/* False also if it has sent nothing yet, or speaks TLS. */
static bool
brings_work(int socket)
{
	char start[PEEK_BYTES + 1] = "";

	return recv(socket, start, PEEK_BYTES, MSG_PEEK) > 0 && strncmp(start, "POST ", 5) == 0 &&
	    strstr(start, "/queries/") == NULL;
}

static bool
hold(struct listener *listener, const struct held *accepted)
{
	struct held *held = malloc(sizeof *held);

	if (held == NULL)
		return false;
	*held = *accepted;
	STAILQ_INSERT_TAIL(&listener->held, held, link);
	listener->held_count++;
	timer_ensure_ms(&listener->feed, 0);
	return true;
}

EVENT_CALLBACK(on_feed, arg)
{
	struct listener *listener = arg;
	struct held *held;

	for (int i = 0; i < SERVED_AT_ONCE && (held = STAILQ_FIRST(&listener->held)) != NULL; i++) {
		STAILQ_REMOVE_HEAD(&listener->held, link);
		listener->held_count--;
		serve(listener, held);
		free(held);
	}
	if (listener->held_count > 0)
		timer_after_ms(&listener->feed, 0);
	listener_wake(listener);
}

static bool
has_room(const struct listener *listener)
{
	return listener->connections + listener->held_count < listener->limit;
}

/* False if there is no room for a connection. */
static bool
accept_some(struct listener *listener)
{
	for (int i = 0; i < ACCEPTS_AT_ONCE && has_room(listener); i++) {
		struct held accepted = { .length = sizeof accepted.peer };
		bool burst = i >= SERVED_AT_ONCE || listener->held_count > 0;

		accepted.socket = accept4(listener->socket, (struct sockaddr *)&accepted.peer,
		    &accepted.length, SOCK_CLOEXEC | SOCK_NONBLOCK);
		if (accepted.socket == -1)
			return errno == EAGAIN || errno == ECONNABORTED;
		if (!burst || !brings_work(accepted.socket) || !hold(listener, &accepted))
			serve(listener, &accepted);
	}
	return has_room(listener);
}

EVENT_CALLBACK(on_acceptable, arg)
{
	struct listener *listener = arg;

	if (!accept_some(listener)) {
		event_del(&listener->acceptable);
		timer_after_ms(&listener->rest, REST_MS);
	}
	listener_wake(listener);
}

EVENT_CALLBACK(on_rested, arg)
{
	struct listener *listener = arg;

	event_add(&listener->acceptable, NULL);
}

void
accept_init(struct listener *listener)
{
	struct event_base *base = listener->http->base;

	STAILQ_INIT(&listener->held);
	event_assign(&listener->acceptable, base, listener->socket, EV_READ | EV_PERSIST,
	    on_acceptable, listener);
	evtimer_assign(&listener->rest, base, on_rested, listener);
	evtimer_assign(&listener->feed, base, on_feed, listener);
}

void
accept_resume(struct listener *listener)
{
	if (evtimer_pending(&listener->rest, NULL))
		timer_after_ms(&listener->rest, 0);
}
