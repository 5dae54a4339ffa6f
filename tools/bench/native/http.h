/* tools/bench/native/http.h: a kept loopback connection that finds where a small answer ends, and
 * no more. The load shares its cores with the server, so a full client would be measuring itself.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define HTTP_ANSWER_SIZE 8192

struct http {
	int socket;
	size_t length;
	char answer[HTTP_ANSWER_SIZE]; /* head and body, with a NUL after them */
};

void http_connect(struct http *, int port);
void http_send(struct http *, const char *request, size_t length);
/* Reads once. Returns whether the answer is now whole. */
bool http_receive(struct http *);
/* Exits unless the answer has this status and holds this text. */
void http_expect(const struct http *, int status, const char *text);
