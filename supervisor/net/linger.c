#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "supervisor/net/exchange.h"

#define MAX_LINGERING 64
#define LINGER_S 5

struct lingering {
	struct http *http;
	int64_t until_ns;
	struct event input;
};

static void
on_input(evutil_socket_t socket, short what, void *arg)
{
	static char discarded[1 << 16];
	struct lingering *lingering = arg;
	ssize_t got = what & EV_READ ? recv(socket, discarded, sizeof discarded, MSG_DONTWAIT) : 0;

	if ((got > 0 || (got == -1 && errno == EAGAIN)) && mg_now_ns() < lingering->until_ns)
		return;
	event_del(&lingering->input);
	close(socket);
	lingering->http->lingering--;
	free(lingering);
}

void
linger(struct http *http, int socket)
{
	struct lingering *lingering;

	if (http->lingering == MAX_LINGERING || (lingering = malloc(sizeof *lingering)) == NULL)
		return;
	if ((socket = fcntl(socket, F_DUPFD_CLOEXEC, 0)) == -1) {
		free(lingering);
		return;
	}
	lingering->http = http;
	lingering->until_ns = mg_now_ns() + LINGER_S * MG_NS_PER_S;
	http->lingering++;
	event_assign(
	    &lingering->input, http->base, socket, EV_READ | EV_PERSIST, on_input, lingering);
	event_add(&lingering->input, &(struct timeval){ .tv_sec = 1 });
}
