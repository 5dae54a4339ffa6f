/* tools/node/addon/call.c: the routes that are not queries. */
#include <stdlib.h>

#include "tools/node/addon/exports.h"

/* The pool and the loop share it. Its box's parent is the database. */
struct exchange {
	atomic_bool stopped;
	_Atomic int64_t bytes, total;
	struct mgc_reply reply;
};

static const char *const transfers[] = {
	[MGC_NO_TRANSFER] = "none", [MGC_UPLOAD] = "upload", [MGC_DOWNLOAD] = "download", NULL
};

#define STRUCT struct mgc_call
static const struct field call_fields[] = {
	{ FIELD("method", TEXT, method) },
	{ FIELD("path", TEXT, path) },
	{ FIELD("json", TEXT, json) },
	{ FIELD("timeoutMs", POSITIVE, timeout_ms) },
	{ FIELD("transfer", CHOICE, transfer), .choices = transfers },
	{ FIELD("fd", DESCRIPTOR, fd) },
	{ 0 },
};

static void
stop_exchange(void *exchange)
{
	((struct exchange *)exchange)->stopped = true;
}

static void
free_exchange(void *exchange)
{
	mgc_reply_free(&((struct exchange *)exchange)->reply);
	free(exchange);
}

static napi_value
call_new(napi_env env, struct method_call *call)
{
	static const struct box_kind kind = { .stop = stop_exchange, .free = free_exchange };
	struct exchange *exchange = calloc(1, sizeof *exchange);

	if (exchange == NULL) {
		js_no_memory(env);
		return NULL;
	}
	exchange->total = -1;
	return box_wrap(env, &kind, exchange, call->box);
}

static bool
note_progress(void *arg, int64_t bytes, int64_t total)
{
	struct exchange *exchange = arg;

	exchange->bytes = bytes;
	exchange->total = total;
	return !exchange->stopped;
}

static void
call_work(struct job *job)
{
	struct exchange *exchange = job->box->pointer;
	struct mgc_call *call = job->input;

	call->progress = note_progress;
	call->arg = exchange;
	mgc_call(job->box->parent->pointer, call, &exchange->reply, &job->outcome);
}

static napi_value
call_value(napi_env env, struct job *job)
{
	const struct mgc_reply *reply = &((struct exchange *)job->box->pointer)->reply;

	return js_buffer(env, reply->body, reply->body_length);
}

static napi_value
call_stop(napi_env env, struct method_call *call)
{
	stop_exchange(call->box->pointer);
	return js_null(env);
}

static napi_value
call_progress(napi_env env, struct method_call *call)
{
	napi_value out = js_object(env);
	const struct exchange *exchange = call->box->pointer;

	js_set(env, out, "bytes", js_number(env, (double)exchange->bytes));
	js_set(env, out, "total", js_number(env, (double)exchange->total));
	return out;
}

/* Only once the call has ended. */
static napi_value
call_header(napi_env env, struct method_call *call)
{
	const char *name;

	if (read_text(env, &call->arena, call->at[1], "a header's name", &name))
		return js_text(
		    env, mgc_reply_header(&((struct exchange *)call->box->pointer)->reply, name));
	return NULL;
}

const struct export call_exports[] = {
	{ "callNew", .method = call_new },
	{ "callRun",
	    .job = { .work = call_work,
		.value = call_value,
		.fields = call_fields,
		.input_size = sizeof(struct mgc_call) } },
	{ "callStop", .method = call_stop },
	{ "callProgress", .method = call_progress },
	{ "callHeader", .method = call_header },
	{ 0 },
};
