#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/api/json.h"
#include "protocol/text/text.h"
#include "supervisor/net/exchange.h"

#define FILE_BLOCK (128 << 10)
#define STREAM_BLOCK (16 << 10)
#define REFUSED "REQUEST_REFUSED"
#define TEXT_TYPE "text/plain; charset=utf-8"
#define JSON_TYPE "application/json"

void
reply_header(struct request *request, const char *name, const char *format, ...)
{
	struct exchange *exchange = exchange_of(request);
	int next = exchange->header_count;
	va_list args;

	if (next == MAX_REPLY_HEADERS)
		return;
	exchange->header_count++;
	exchange->headers[next].name = name;
	va_start(args, format);
	vsnprintf(
	    exchange->headers[next].value, sizeof exchange->headers[next].value, format, args);
	va_end(args);
}

/* With no response, for lack of memory, the connection is closed. */
static void
reply(struct exchange *exchange, unsigned status, const char *type, struct MHD_Response *response)
{
	if (response != NULL && type != NULL)
		MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	for (int i = 0; response != NULL && i < exchange->header_count; i++)
		MHD_add_response_header(
		    response, exchange->headers[i].name, exchange->headers[i].value);
	exchange->status = status;
	exchange->response = response;
	exchange->replied = true;
	exchange->awaits_memory = false;
	costs_recount(exchange->connection);
	if (exchange->stream.read == NULL)
		exchange->request.on_hangup = NULL;
	exchange_resume(exchange);
}

void
reply_bytes(
    struct request *request, unsigned status, const char *type, const void *bytes, size_t size)
{
	exchange_of(request)->reply_bytes = (int64_t)size;
	reply(exchange_of(request), status, type,
	    MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_MUST_COPY));
}

void
reply_buffer(struct request *request, unsigned status, const char *type, struct mg_buffer *body)
{
	struct MHD_Response *response =
	    MHD_create_response_from_buffer(body->length, body->data, MHD_RESPMEM_MUST_FREE);

	exchange_of(request)->reply_bytes = (int64_t)body->capacity;
	if (response == NULL)
		mg_buffer_free(body);
	*body = (struct mg_buffer){ 0 };
	reply(exchange_of(request), status, type, response);
}

json_t *
coded_error(const char *code, const char *message)
{
	return json_pack("{sossso}", "message", mg_json_text(message), "code", code, "error",
	    mg_json_text(message));
}

/* Returns false if the route has no such form. */
static bool
reply_coded(struct request *request, unsigned status, const char *code, const char *message)
{
	if (request->route == NULL || request->route->refusal == NULL ||
	    status == MHD_HTTP_INTERNAL_SERVER_ERROR)
		return false;
	reply_json(request, status, request->route->refusal(status, code, message));
	return true;
}

void
reply_text(struct request *request, unsigned status, const char *format, ...)
{
	struct mg_buffer line = { 0 };
	char text[MG_MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	if (reply_coded(request, status, REFUSED, text))
		return;
	mg_text_escape(&line, text, strlen(text));
	mg_buffer_puts(&line, "\n");
	reply_bytes(request, status, TEXT_TYPE, line.data, line.length);
	mg_buffer_free(&line);
}

void
reply_json(struct request *request, unsigned status, json_t *body)
{
	MG_AUTO_BUFFER text = { 0 };

	mg_json_append(&text, body, 0);
	if (!text.failed)
		reply_buffer(request, status, JSON_TYPE, &text);
	else
		reply_text(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "the server is out of memory");
	json_decref(body);
}

void
reply_problem(struct request *request, unsigned status, const char *format, ...)
{
	char text[2 * MG_MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	if (!reply_coded(request, status, REFUSED, text))
		reply_json(request, status, json_pack("{so}", "error", mg_json_text(text)));
}

unsigned
http_status(enum mg_code code)
{
	switch (code) {
	case MG_INVALID:
		return MHD_HTTP_BAD_REQUEST;
	case MG_UNAUTHENTICATED:
		return MHD_HTTP_UNAUTHORIZED;
	case MG_FORBIDDEN:
		return MHD_HTTP_FORBIDDEN;
	case MG_NOT_FOUND:
		return MHD_HTTP_NOT_FOUND;
	case MG_EXISTS:
	case MG_BUSY:
		return MHD_HTTP_CONFLICT;
	default:
		return code < MG_NCODES ? mg_codes[code].http : MHD_HTTP_SERVICE_UNAVAILABLE;
	}
}

void
reply_error(struct request *request, const struct mg_error *error)
{
	reply_problem(request, http_status(error->code), "%s", error->message);
}

void
reply_unauthorized(struct request *request)
{
	request->service->engine->counters->auth_failures++;
	reply_header(request, "WWW-Authenticate", "Bearer, Basic realm=\"mudguard\"");
	reply_bytes(request, MHD_HTTP_UNAUTHORIZED, NULL, NULL, 0);
}

void
reply_denied(struct request *request, const struct mg_error *error)
{
	if (error->code == MG_UNAUTHENTICATED)
		reply_unauthorized(request);
	else
		reply_text(request, http_status(error->code), "%s", error->message);
}

void
reply_short(struct request *request, enum mg_code code, const char *message)
{
	if (reply_coded(request, mg_codes[code].http, mg_codes[code].name, message))
		return;
	reply_json(request, mg_codes[code].http,
	    json_pack("{s{sssosb}}", "error", "code", mg_codes[code].name, "message",
		mg_json_text(message), "retryable", mg_codes[code].retryable));
}

void
reply_envelope(struct request *request, const struct mg_envelope *envelope)
{
	if (!envelope->anonymous)
		reply_header(
		    request, MG_HEADER_QUERY_ID, "%s", mg_id_format(&envelope->status.id).text);
	reply_json(request, mg_envelope_http_status(envelope), mg_envelope_build(envelope));
}

/* Fills the block from the prefix, the file and the suffix in turn, so that a small body leaves in
 * one packet. */
static ssize_t
read_file_body(void *arg, uint64_t position, char *block, size_t room)
{
	struct exchange *exchange = arg;
	const struct file_body *file = &exchange->file;
	uint64_t file_end = exchange->prefix_length + file->size;
	uint64_t end = MIN(position + room, file->size + exchange->frame.length), at = position;

	if (position > 0 && !costs_may_go_on(exchange))
		return 0;
	while (at < end) {
		char *to = block + (at - position);
		ssize_t got;

		if (at >= exchange->prefix_length && at < file_end) {
			got = pread(file->fd, to, MIN(end, file_end) - at,
			    (off_t)(file->offset + at - exchange->prefix_length));
			if (got <= 0)
				return MHD_CONTENT_READER_END_WITH_ERROR;
		} else {
			bool prefix = at < exchange->prefix_length;

			got = (ssize_t)((prefix ? MIN(end, exchange->prefix_length) : end) - at);
			memcpy(to, exchange->frame.data + (prefix ? at : at - file->size),
			    (size_t)got);
		}
		at += (uint64_t)got;
	}
	return (ssize_t)(at - position);
}

EVENT_CALLBACK(on_cutoff, arg)
{
	stream_abort(arg);
}

void
reply_file(struct request *request, const struct file_body *body)
{
	struct exchange *exchange = exchange_of(request);
	struct MHD_Response *response = NULL;
	uint64_t size;

	exchange->file = *body;
	exchange->has_file = true;
	mg_buffer_puts(&exchange->frame, body->prefix != NULL ? body->prefix : "");
	exchange->prefix_length = exchange->frame.length;
	mg_buffer_puts(&exchange->frame, body->suffix != NULL ? body->suffix : "");
	size = body->size + exchange->frame.length;
	exchange->reply_bytes = (int64_t)(MIN(size, FILE_BLOCK) + exchange->frame.capacity);
	evtimer_assign(&exchange->cutoff, request->http->base, on_cutoff, request);
	if (body->deadline_ns != 0)
		timer_after_ns(&exchange->cutoff, body->deadline_ns - mg_now_ns());
	if (!exchange->frame.failed)
		response = MHD_create_response_from_callback(
		    size, MIN(size + 1, FILE_BLOCK), read_file_body, exchange, NULL);
	reply(exchange, MHD_HTTP_OK, body->type, response);
}

static ssize_t
read_stream(void *arg, uint64_t position, char *block, size_t room)
{
	struct exchange *exchange = arg;
	ssize_t got;

	if (position > 0 && !costs_may_go_on(exchange))
		return 0;
	got = exchange->stream.read(exchange->stream.arg, block, room);
	if (got == STREAM_WAIT)
		exchange_suspend(exchange);
	if (got == STREAM_END)
		return MHD_CONTENT_READER_END_OF_STREAM;
	return got == STREAM_ABORT ? MHD_CONTENT_READER_END_WITH_ERROR : got;
}

void
reply_stream(struct request *request, const struct stream_body *body)
{
	struct exchange *exchange = exchange_of(request);

	exchange->stream = *body;
	exchange->reply_bytes = STREAM_BLOCK;
	reply(exchange, MHD_HTTP_OK, body->type,
	    MHD_create_response_from_callback(
		MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream, exchange, NULL));
}

void
stream_wake(struct request *request)
{
	exchange_resume(exchange_of(request));
}

void
stream_abort(struct request *request)
{
	shutdown(exchange_of(request)->connection->socket, SHUT_RDWR);
	stream_wake(request);
}

void
reply_release(struct exchange *exchange)
{
	const struct file_body *file = &exchange->file;

	if (exchange->response != NULL)
		MHD_destroy_response(exchange->response);
	if (exchange->stream.release != NULL)
		exchange->stream.release(exchange->stream.arg);
	if (!exchange->has_file)
		return;
	event_del(&exchange->cutoff);
	mg_buffer_free(&exchange->frame);
	if (file->release != NULL)
		file->release(file->arg);
	else if (file->fd != -1)
		offload_close(exchange->request.service->engine->files, file->fd);
}
