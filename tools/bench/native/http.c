#include "tools/bench/native/http.h"

#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#define HEAD_END "\r\n\r\n"
#define LENGTH_HEADER "\r\ncontent-length:"
#define LAST_CHUNK "\r\n0\r\n\r\n"
#define PATIENCE_S 60

void
http_connect(struct http *http, int port)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
		.sin_port = htons((uint16_t)port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct timeval patience = { .tv_sec = PATIENCE_S };

	if ((http->socket = socket(AF_INET, SOCK_STREAM, 0)) == -1 ||
	    setsockopt(http->socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) == -1 ||
	    setsockopt(http->socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == -1 ||
	    connect(http->socket, (struct sockaddr *)&address, sizeof address) == -1)
		err(EXIT_FAILURE, "could not connect to port %d", port);
}

void
http_send(struct http *http, const char *request, size_t length)
{
	http->length = 0;
	if (send(http->socket, request, length, MSG_NOSIGNAL) != (ssize_t)length)
		err(EXIT_FAILURE, "could not send a request");
}

bool
http_receive(struct http *http)
{
	ssize_t count = recv(
	    http->socket, http->answer + http->length, sizeof http->answer - 1 - http->length, 0);
	const char *head_end, *header;

	if (count == -1)
		err(EXIT_FAILURE, "could not read an answer");
	if (count == 0)
		errx(EXIT_FAILURE, "the connection closed, or an answer is too long");
	http->length += (size_t)count;
	http->answer[http->length] = '\0';
	if ((head_end = strstr(http->answer, HEAD_END)) == NULL)
		return false;
	if ((header = strcasestr(http->answer, LENGTH_HEADER)) == NULL)
		return strstr(head_end, LAST_CHUNK) != NULL;
	return strlen(head_end + strlen(HEAD_END)) >=
	    strtoul(header + strlen(LENGTH_HEADER), NULL, 10);
}

void
http_expect(const struct http *http, int status, const char *text)
{
	if (strtol(http->answer + strlen("HTTP/1.1"), NULL, 10) != status ||
	    strstr(http->answer, text) == NULL)
		errx(EXIT_FAILURE, "expected %d with %s, but got:\n%s", status, text, http->answer);
}
