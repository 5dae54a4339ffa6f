#include "tools/libmg/transport/transfer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/libmg/clock.h"
#include "tools/libmg/outcome.h"

#define MAX_FIELDS_SIZE ((size_t)64 << 10)

static bool
end_with(struct exchange *x, enum exchange_end end)
{
	x->end = end;
	return false;
}

static bool
keep(struct exchange *x, struct mg_buffer *buffer, const char *bytes, size_t length)
{
	if (mg_buffer_add(buffer, bytes, length))
		return true;
	outcome_no_memory(x->outcome);
	return end_with(x, EXCHANGE_LOCAL_FAULT);
}

bool
transfer_may_go_on(struct exchange *x)
{
	if (x->tick != NULL && !x->tick(x)) {
		outcome_fail(x->outcome, MGC_CANCELLED, "INTERRUPTED", "the call was interrupted");
		return end_with(x, EXCHANGE_STOPPED);
	}
	if (deadline_passed(x->deadline_ns)) {
		outcome_fail(x->outcome, MGC_TRANSPORT, "TRANSPORT_TIMEOUT",
		    "the server did not answer in time");
		return end_with(x, EXCHANGE_BROKEN);
	}
	return true;
}

const char *
fields_find(const char *fields, const char *name)
{
	const char *found = NULL;

	while (fields != NULL && *fields != '\0') {
		const char *value = fields + strlen(fields) + 1;

		if (strcasecmp(fields, name) == 0) {
			if (found != NULL)
				return NULL;
			found = value;
		}
		fields = value + strlen(value) + 1;
	}
	return found;
}

static bool
keep_field(struct exchange *x, const char *start, const char *end)
{
	while (start < end && (*start == ' ' || *start == '\t'))
		start++;
	while (start < end && (unsigned char)end[-1] <= ' ')
		end--;
	return keep(x, &x->fields, start, (size_t)(end - start)) && keep(x, &x->fields, "", 1);
}

/* libcurl has checked the form of the status line, and refuses a NUL in a header. */
size_t
transfer_header(char *line, size_t one, size_t length, void *arg)
{
	struct exchange *x = arg;
	const char *colon = memchr(line, ':', length), *space = memchr(line, ' ', length);

	(void)one;
	if (space != NULL && strncmp(line, "HTTP/", strlen("HTTP/")) == 0) {
		x->status = (int)strtol(space, NULL, 10);
		mg_buffer_free(&x->fields);
		return length;
	}
	if (x->fields.length + length > MAX_FIELDS_SIZE)
		return 0;
	if (colon == NULL || (unsigned char)*line <= ' ' || colon == line)
		return length;
	return keep_field(x, line, colon) && keep_field(x, colon + 1, line + length) ? length : 0;
}

static bool
await_descriptor(struct exchange *x, short events)
{
	struct pollfd fds[] = { { .fd = x->fd, .events = events },
		{ .fd = x->wake_fd != NULL ? *x->wake_fd : -1, .events = POLLIN } };

	while (poll(fds, 2, TICK_MS) <= 0 || fds[0].revents == 0)
		if (!transfer_may_go_on(x))
			return false;
	return true;
}

/* A write to a pipe has no MSG_NOSIGNAL, so its SIGPIPE is held back and taken here. */
static ssize_t
write_quietly(int fd, const char *bytes, size_t length)
{
	sigset_t sigpipe, before, pending;
	ssize_t written;
	int cause;

	sigemptyset(&sigpipe);
	sigaddset(&sigpipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
	sigpending(&pending);
	written = write(fd, bytes, length);
	cause = errno;
	if (written != (ssize_t)length && !sigismember(&pending, SIGPIPE))
		sigtimedwait(&sigpipe, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = cause;
	return written;
}

static bool
keep_tail(struct exchange *x, const char *bytes, size_t length)
{
	size_t fresh = length < EXCHANGE_TAIL ? length : EXCHANGE_TAIL;
	struct mg_buffer *tail = &x->body;

	if (!keep(x, tail, bytes + length - fresh, fresh))
		return false;
	if (tail->length > EXCHANGE_TAIL) {
		memmove(tail->data, tail->data + tail->length - EXCHANGE_TAIL, EXCHANGE_TAIL + 1);
		tail->length = EXCHANGE_TAIL;
	}
	return true;
}

static bool
download(struct exchange *x, const char *bytes, size_t length)
{
	const char *total = x->moved == 0 ? fields_find(x->fields.data, "Content-Length") : NULL;

	if (total != NULL)
		x->total = strtoll(total, NULL, 10);
	for (size_t at = 0; at < length;) {
		ssize_t written;

		if (!await_descriptor(x, POLLOUT))
			return false;
		written = write_quietly(x->fd, bytes + at, length - at);
		if (written == -1 && errno != EINTR && errno != EAGAIN) {
			outcome_errno(x->outcome, "could not write the reply");
			return end_with(x, EXCHANGE_LOCAL_FAULT);
		}
		if (written > 0) {
			at += (size_t)written;
			x->moved += written;
		}
	}
	return keep_tail(x, bytes, length);
}

size_t
transfer_receive(char *bytes, size_t one, size_t length, void *arg)
{
	struct exchange *x = arg;
	bool success = exchange_succeeded(x), passed_on = success && x->transfer == MGC_DOWNLOAD;
	size_t limit = success && x->limit != 0 ? x->limit : CONTROL_LIMIT;

	(void)one;
	if (length > limit - (passed_on ? (size_t)x->moved : x->body.length)) {
		outcome_fail(x->outcome, MGC_TRANSPORT, "INVALID_REPLY",
		    "the reply is longer than %zu bytes", limit);
		return end_with(x, EXCHANGE_TOO_LARGE);
	}
	return (passed_on ? download(x, bytes, length) : keep(x, &x->body, bytes, length)) ? length
											   : 0;
}

int64_t
transfer_size(int fd)
{
	off_t at = lseek(fd, 0, SEEK_CUR);
	struct stat info;

	if (at == -1 || fstat(fd, &info) == -1 || !S_ISREG(info.st_mode))
		return -1;
	return info.st_size > at ? info.st_size - at : 0;
}

size_t
transfer_send(char *room, size_t one, size_t size, void *arg)
{
	struct exchange *x = arg;
	ssize_t length;

	(void)one;
	do {
		if (!await_descriptor(x, POLLIN))
			return CURL_READFUNC_ABORT;
		length = read(x->fd, room, size);
	} while (length == -1 && (errno == EINTR || errno == EAGAIN));
	if (length == 0 && x->moved < x->total) {
		errno = ENODATA;
		length = -1;
	}
	if (length == -1) {
		outcome_errno(x->outcome, "could not read what is to be sent");
		x->end = EXCHANGE_LOCAL_FAULT;
		return CURL_READFUNC_ABORT;
	}
	x->moved += length;
	return (size_t)length;
}
