/* An Arrow stream: from the worker's pipe to the client, no faster than the client reads. The end
 * marker is added here, and only once the query has succeeded. Readers do not insist on that
 * marker, so a stream that has failed is made to stop inside a message, wherever the worker left
 * off. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/rows/arrow/ipc.h"
#include "supervisor/engine/query/query.h"
#include "supervisor/front/json/call.h"
#include "supervisor/service/spool.h"

struct stream {
	int pipe;
	struct event readable, cutoff;
	enum {
		FLOWING,
		SUCCEEDED,
		FAILED
	} state;
	struct mg_arrow_position position;
	size_t marker_sent;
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
on_read(void *arg, char *block, size_t room)
{
	struct call *call = arg;
	struct stream *stream = call->stream;
	ssize_t got;

	if (stream->state == FAILED) {
		got = (ssize_t)mg_arrow_break(&stream->position, block, room);
		return got > 0 ? got : STREAM_ABORT;
	}
	if (stream->marker_sent == 0 && (got = read(stream->pipe, block, room)) != 0) {
		if (got > 0) {
			mg_arrow_advance(&stream->position, block, (size_t)got);
			return got;
		}
		if (errno != EAGAIN)
			return STREAM_ABORT;
		if (stream->state == FLOWING)
			event_add(&stream->readable, NULL);
	}
	if (stream->state == FLOWING)
		return STREAM_WAIT;
	got = (ssize_t)MIN(room, MG_ARROW_END_MARKER_SIZE - stream->marker_sent);
	memcpy(block, &MG_ARROW_END_MARKER[stream->marker_sent], (size_t)got);
	stream->marker_sent += (size_t)got;
	return got > 0 ? got : STREAM_END;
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
	struct stream *stream = malloc(sizeof *stream);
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
	    &(struct stream_body){
		format_types[MG_FORMAT_ARROW_STREAM], on_read, on_release, call });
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
