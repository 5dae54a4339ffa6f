/* pester PORT CONNECTIONS DEPTH FILE: each connection sends the HTTP request in FILE, DEPTH times
 * at once, and again as soon as all are answered, whatever the answers say. One that is closed is
 * opened again. It prints a line when the first answer has come, and runs until it is killed. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/bench/native/http.h"
#include "tools/bench/native/measure.h"

#define HEAD_END "\r\n\r\n"
#define LENGTH_HEADER "\r\ncontent-length:"
#define MAX_EVENTS 64

struct client {
	struct http http; /* its answer holds the head that is being read */
	size_t sent, body_left;
	int answers_due;
};

struct pestering {
	int port, poller, depth;
	char *requests;
	size_t size;
	bool answered;
};

static void
reconnect(struct client *client, const struct pestering *run)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLOUT | EPOLLET, .data.ptr = client };

	if (client->http.socket > 0) {
		setsockopt(client->http.socket, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
		    sizeof(struct linger));
		close(client->http.socket);
	}
	*client = (struct client){ .answers_due = run->depth };
	http_connect(&client->http, run->port);
	if (epoll_ctl(run->poller, EPOLL_CTL_ADD, client->http.socket, &event) == -1)
		err(EXIT_FAILURE, "epoll");
}

/* Uses up bytes of the answers, and returns how many. */
static size_t
take(struct client *client, struct pestering *run, const char *bytes, size_t count)
{
	struct http *http = &client->http;
	const char *end, *length;

	if (client->body_left > 0) {
		count = MIN(count, client->body_left);
		client->body_left -= count;
	} else {
		count = MIN(count, sizeof http->answer - 1 - http->length);
		*(char *)mempcpy(http->answer + http->length, bytes, count) = '\0';
		if ((end = strstr(http->answer, HEAD_END)) == NULL) {
			http->length += count;
			return count;
		}
		if ((length = strcasestr(http->answer, LENGTH_HEADER)) == NULL || length > end)
			errx(EXIT_FAILURE, "an answer has no length:\n%s", http->answer);
		client->body_left = strtoul(length + strlen(LENGTH_HEADER), NULL, 10);
		count = (size_t)(end - http->answer) + strlen(HEAD_END) - http->length;
		http->length = 0;
		if (!run->answered)
			dprintf(STDOUT_FILENO, "answered\n");
		run->answered = true;
	}
	if (client->body_left == 0 && --client->answers_due == 0) {
		client->answers_due = run->depth;
		client->sent = 0;
	}
	return count;
}

static void
serve(struct client *client, struct pestering *run)
{
	static char room[1 << 18];
	int socket = client->http.socket;
	ssize_t count;

	while ((count = recv(socket, room, sizeof room, MSG_DONTWAIT)) > 0)
		for (size_t used = 0; used < (size_t)count;)
			used += take(client, run, room + used, (size_t)count - used);
	if (count == 0 || errno != EAGAIN) {
		reconnect(client, run);
		return;
	}
	while (client->sent < run->size &&
	    (count = send(socket, run->requests + client->sent, run->size - client->sent,
		 MSG_DONTWAIT | MSG_NOSIGNAL)) > 0)
		client->sent += (size_t)count;
}

static void
read_requests(struct pestering *run, const char *path)
{
	int fd = open(path, O_RDONLY);
	struct stat file;

	if (fd == -1 || fstat(fd, &file) == -1 ||
	    (run->requests = malloc((size_t)(file.st_size * run->depth))) == NULL)
		err(EXIT_FAILURE, "%s", path);
	for (int i = 0; i < run->depth; i++, run->size += (size_t)file.st_size)
		if (pread(fd, run->requests + run->size, (size_t)file.st_size, 0) != file.st_size)
			err(EXIT_FAILURE, "%s", path);
	close(fd);
}

int
main(int argc, char **argv)
{
	static struct pestering run;
	struct epoll_event events[MAX_EVENTS];

	if (argc != 5)
		errx(2, "usage: pester PORT CONNECTIONS DEPTH FILE");
	run = (struct pestering){ .port = (int)parse_number(argv[1]),
		.poller = epoll_create1(0),
		.depth = (int)parse_number(argv[3]) };
	read_requests(&run, argv[4]);
	for (long left = (long)parse_number(argv[2]); left > 0; left--) {
		struct client *client = calloc(1, sizeof *client);

		if (client == NULL)
			err(EXIT_FAILURE, "clients");
		reconnect(client, &run);
	}
	for (;;)
		for (int i = epoll_wait(run.poller, events, MAX_EVENTS, -1); i-- > 0;)
			serve(events[i].data.ptr, &run);
}
