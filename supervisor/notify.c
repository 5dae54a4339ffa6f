/* One datagram each, without libsystemd, whose own libraries would slow every start of mgd. */
#include "supervisor/notify.h"

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "shm/clock.h"
#include "supervisor/base/log.h"

/* A manager whose queue is full gets this long, since a lost READY fails the service. */
#define PATIENCE_US 250000

static bool
send_datagram(int out, const char *path, const char *text)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct timeval patience = { .tv_usec = PATIENCE_US };
	size_t length = strnlen(path, sizeof address.sun_path);

	if (length == sizeof address.sun_path) {
		errno = ENAMETOOLONG;
		return false;
	}
	memcpy(address.sun_path, path, length);
	if (path[0] == '@') /* the abstract namespace */
		address.sun_path[0] = '\0';
	return setsockopt(out, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
	    sendto(out, text, strlen(text), 0, (struct sockaddr *)&address,
		(socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) != -1;
}

static void
notify(const char *text)
{
	const char *path = getenv("NOTIFY_SOCKET");
	int out;

	if (path == NULL || path[0] == '\0')
		return;
	out = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (out == -1 || !send_datagram(out, path, text))
		log_event("notify-failed", "socket=%s %s", path, strerror(errno));
	if (out != -1)
		close(out);
}

void
notify_ready(void)
{
	notify("READY=1");
}

void
notify_reloading(void)
{
	char text[64];

	snprintf(
	    text, sizeof text, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, mg_now_ns() / MG_NS_PER_US);
	notify(text);
}

void
notify_stopping(void)
{
	notify("STOPPING=1");
}
