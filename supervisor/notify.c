/* One datagram each, without libsystemd, whose own libraries would slow every start of mgd. */
#include "supervisor/notify.h"

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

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

void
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
