/* A stream: from the worker's pipe to the client, no faster than the client reads. Arrow's end
 * marker is added here, and only once the query has succeeded. Readers do not insist on that
 * marker, so a stream that has failed is made to stop inside a message, wherever the worker left
 * off. Lines are passed on whole, so that one more can tell of a failure. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/rows/arrow/ipc.h"
#include "supervisor/engine/query/query.h"
#include "supervisor/front/json/call.h"
#include "supervisor/service/spool.h"

#define LINES_ROOM 65536

struct stream {
	int pipe;
	struct event readable, cutoff;
	enum {
		FLOWING,
		SUCCEEDED,
		FAILED
	} state;
	struct mg_arrow_position position;
	size_t marker_sent, prefix_sent, suffix_sent;
	/* Offsets in the lines: what has been sent, what may be, and what has been read. */
	size_t sent, ready, filled;
	bool inside_line; /* what is ready ends in one that is longer than the room */
	char lines[];
};

EVENT_CALLBACK(on_readable, arg)
{
	stream_wake(((struct call *)arg)->request);
}

EVENT_CALLBACK(on_cutoff, arg)
{
	stream_abort(((struct call *)arg)->request);
}

static ssize_t
send_part(const char *bytes, size_t length, size_t *sent, char *block, size_t room)
{
	size_t count = MIN(room, length - *sent);

	if (count == 0)
		return STREAM_END;
	memcpy(block, bytes + *sent, count);
	*sent += count;
	return (ssize_t)count;
}

/* Gives STREAM_END once the pipe is empty and the query has succeeded. */
static ssize_t
read_pipe(struct stream *stream, char *block, size_t room)
{
	ssize_t got = read(stream->pipe, block, room);

	if (got > 0)
		return got;
	if (got == -1 && errno != EAGAIN)
		return STREAM_ABORT;
	if (got == -1 && stream->state == FLOWING)
		event_add(&stream->readable, NULL);
	return stream->state == FLOWING ? STREAM_WAIT : STREAM_END;
}

static ssize_t
read_lines(void *arg, char *block, size_t room)
{
	struct call *call = arg;
	struct stream *stream = call->stream;
	const struct mg_buffer *prefix = &call->prefix, *suffix = &call->suffix;

	if (prefix->failed)
		return STREAM_ABORT;
	if (stream->prefix_sent < prefix->length)
		return send_part(prefix->data, prefix->length, &stream->prefix_sent, block, room);
	while (stream->sent == stream->ready) {
		const char *end;
		ssize_t got;

		if (stream->state == FAILED)
			return stream->inside_line || suffix->failed
			    ? STREAM_ABORT
			    : send_part(
				  suffix->data, suffix->length, &stream->suffix_sent, block, room);
		stream->filled -= stream->sent;
		memmove(stream->lines, stream->lines + stream->sent, stream->filled);
		stream->sent = stream->ready = 0;
		got =
		    read_pipe(stream, stream->lines + stream->filled, LINES_ROOM - stream->filled);
		if (got <= 0)
			return got;
		end = memrchr(stream->lines + stream->filled, '\n', (size_t)got);
		stream->filled += (size_t)got;
		if (end != NULL || stream->filled == LINES_ROOM) {
			stream->ready =
			    end != NULL ? (size_t)(end + 1 - stream->lines) : LINES_ROOM;
			stream->inside_line = end == NULL;
		}
	}
	return send_part(stream->lines, stream->ready, &stream->sent, block, room);
}

static ssize_t
read_arrow(void *arg, char *block, size_t room)
{
	struct call *call = arg;
	struct stream *stream = call->stream;
	ssize_t got;

	if (stream->state == FAILED) {
		got = (ssize_t)mg_arrow_break(&stream->position, block, room);
		return got > 0 ? got : STREAM_ABORT;
	}
	if (stream->marker_sent == 0 && (got = read_pipe(stream, block, room)) != STREAM_END) {
		if (got > 0)
			mg_arrow_advance(&stream->position, block, (size_t)got);
		return got;
	}
	return send_part(
	    MG_ARROW_END_MARKER, MG_ARROW_END_MARKER_SIZE, &stream->marker_sent, block, room);
}

static void
on_release(void *arg)
{
	struct call *call = arg;
	struct stream *stream = call->stream;

	call->request = NULL;
	event_del(&stream->readable);
	event_del(&stream->cutoff);
	if (call->query != NULL)
		query_cancel(call->query, MG_REASON_DISCONNECT);
	close(stream->pipe);
	call_drop(call);
}

void
stream_begin(struct call *call, int pipe)
{
	struct event_base *base = call->request->service->engine->base;
	struct stream *stream = malloc(sizeof *stream + (call->lines ? LINES_ROOM : 0));
	struct mg_error error;

	if (stream == NULL || fcntl(pipe, F_SETFL, O_NONBLOCK) == -1) {
		mg_fail_errno(&error, "could not begin the stream");
		free(stream);
		close(pipe);
		query_fail(call->query, &error);
		return;
	}
	*stream = (struct stream){ .pipe = pipe };
	event_assign(&stream->readable, base, pipe, EV_READ, on_readable, call);
	evtimer_assign(&stream->cutoff, base, on_cutoff, call);
	call->stream = stream;
	call_hold(call);
	call_headers(call, NULL);
	reply_stream(call->request,
	    &(struct stream_body){ call->lines ? call->type : format_types[MG_FORMAT_ARROW_STREAM],
		call->lines ? read_lines : read_arrow, on_release, call });
}

/* What is left for the client to read is at most the pipe's capacity. */
void
stream_finish(struct call *call, bool succeeded)
{
	struct stream *stream = call->stream;

	stream->state = succeeded ? SUCCEEDED : FAILED;
	if (call->request == NULL)
		return;
	timer_after_ns(&stream->cutoff, spool_deadline_ns(&call->spec) - mg_now_ns());
	stream_wake(call->request);
}
