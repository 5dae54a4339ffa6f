/* tools/node/addon/call.c: the routes that are not queries. */
#include <stdlib.h>

#include "tools/node/addon/bridge/job.h"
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
call_new(napi_env env, napi_callback_info info)
{
	static const struct box_kind kind = { .stop = stop_exchange, .free = free_exchange };
	struct box *db = box_of(env, js_arguments(env, info).at[0]);
	struct exchange *exchange = db != NULL ? calloc(1, sizeof *exchange) : NULL;

	if (exchange == NULL) {
		js_no_memory(env);
		return NULL;
	}
	exchange->total = -1;
	return box_wrap(env, &kind, exchange, db);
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
call_run(napi_env env, napi_callback_info info)
{
	static const struct job_kind kind = {
		.work = call_work, .value = call_value, .input_size = sizeof(struct mgc_call)
	};
	struct js_arguments args = js_arguments(env, info);
	struct job *job = job_new(env, &kind, args.at[0]);

	return job_submit(env, job,
	    job != NULL && read_object(env, &job->arena, args.at[1], call_fields, job->input));
}

static napi_value
call_stop(napi_env env, napi_callback_info info)
{
	struct box *box = box_of(env, js_arguments(env, info).at[0]);

	if (box != NULL)
		stop_exchange(box->pointer);
	return NULL;
}

static napi_value
call_progress(napi_env env, napi_callback_info info)
{
	struct box *box = box_of(env, js_arguments(env, info).at[0]);
	napi_value out = js_object(env);
	struct exchange *exchange;

	if (box == NULL)
		return NULL;
	exchange = box->pointer;
	js_set(env, out, "bytes", js_number(env, (double)exchange->bytes));
	js_set(env, out, "total", js_number(env, (double)exchange->total));
	return out;
}

/* Only once the call has ended. */
static napi_value
call_header(napi_env env, napi_callback_info info)
{
	struct js_arguments args = js_arguments(env, info);
	struct box *box = box_of(env, args.at[0]);
	struct arena arena = { 0 };
	napi_value out = NULL;
	const char *name;

	if (box != NULL && read_text(env, &arena, args.at[1], "a header's name", &name))
		out =
		    js_text(env, mgc_reply_header(&((struct exchange *)box->pointer)->reply, name));
	arena_free(&arena);
	return out;
}

const struct export call_exports[] = {
	{ "callNew", call_new },
	{ "callRun", call_run },
	{ "callStop", call_stop },
	{ "callProgress", call_progress },
	{ "callHeader", call_header },
	{ 0 },
};
