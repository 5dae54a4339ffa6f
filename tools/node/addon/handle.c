/* tools/node/addon/handle.c: databases, tenants and sessions. */
#include "tools/node/addon/exports.h"

static void
close_db(void *db)
{
	mgc_close(db);
}

static void
free_db(void *db)
{
	mgc_free(db);
}

static const struct box_kind db_kind = { .stop = close_db, .free = free_db, .blocks = true };

struct opening {
	const char *target;
	struct mgc_options options;
};

#define STRUCT struct opening
static const struct field open_fields[] = {
	{ FIELD("target", TEXT, target) },
	{ FIELD("tenant", TEXT, options.tenant) },
	{ FIELD("bearerToken", TEXT, options.token) },
	{ FIELD("username", TEXT, options.user) },
	{ FIELD("password", TEXT, options.password) },
	{ FIELD("caFile", TEXT, options.ca_file) },
	{ FIELD("mgdPath", TEXT, options.mgd_path) },
	{ FIELD("defaultTimeoutMs", POSITIVE, options.default_timeout_ms) },
	{ FIELD("transportTimeoutMs", POSITIVE, options.transport_timeout_ms) },
	{ FIELD("create", FLAG, options.create) },
	{ FIELD("noStart", FLAG, options.no_start) },
	{ 0 },
};

static void
open_work(struct job *job)
{
	const struct opening *in = job->input;

	job->made = mgc_open(in->target, &in->options, &job->outcome);
}

/* What a job would have answered. */
static napi_value
made_at_once(napi_env env, struct mgc_db *db, const struct mgc_outcome *outcome)
{
	napi_value answer = js_object(env);

	js_set(env, answer, "outcome", js_outcome(env, outcome));
	if (db != NULL)
		js_set(env, answer, "value", box_wrap(env, &db_kind, db, NULL));
	return answer;
}

static napi_value
open_url(napi_env env, napi_callback_info info)
{
	struct mgc_outcome outcome;
	struct opening in = { 0 };
	struct arena arena = { 0 };
	napi_value answer = NULL;

	if (read_object(env, &arena, js_arguments(env, info).at[0], open_fields, &in) &&
	    ((in.target != NULL && mgc_is_url(in.target)) ||
		js_usage(env, "a remote database needs an http(s):// URL")))
		answer = made_at_once(env, mgc_open(in.target, &in.options, &outcome), &outcome);
	arena_free(&arena);
	return answer;
}

static napi_value
tenant(napi_env env, struct method_call *call)
{
	struct mgc_outcome outcome;
	const char *name;

	if (read_text(env, &call->arena, call->at[1], "a tenant's name", &name))
		return made_at_once(env, mgc_tenant(call->box->pointer, name, &outcome), &outcome);
	return NULL;
}

static void
session_work(struct job *job)
{
	job->made = mgc_session(job->box->pointer, &job->outcome);
}

static void
close_work(struct job *job)
{
	mgc_close(job->box->pointer);
}

/* A collection can free thousands of closed sessions at once, and none of them needs a thread. */
static napi_value
close_value(napi_env env, struct job *job)
{
	static const struct box_kind closed_kind = { .free = free_db };

	job->box->kind = &closed_kind;
	return js_null(env);
}

static void
capabilities_work(struct job *job)
{
	mgc_capabilities(job->box->pointer, job->input, &job->outcome);
}

static napi_value
capabilities_value(napi_env env, struct job *job)
{
	const struct mgc_features *features = job->input;
	napi_value out = js_object(env);

	js_set(env, out, "cancellation", js_boolean(env, features->cancellation));
	js_set(env, out, "idempotency", js_boolean(env, features->idempotency));
	js_set(env, out, "pagination", js_boolean(env, features->pagination));
	return out;
}

static void
status_work(struct job *job)
{
	mgc_status(job->box->pointer, *(const char **)job->input, &job->outcome);
}

static void
cancel_work(struct job *job)
{
	mgc_cancel(job->box->pointer, *(const char **)job->input, &job->outcome);
}

static napi_value
describe(napi_env env, struct method_call *call)
{
	static const char *const states[] = { [MGC_TRANSACTION_NONE] = "none",
		[MGC_TRANSACTION_OPEN] = "open",
		[MGC_TRANSACTION_FAILED] = "aborted",
		[MGC_TRANSACTION_UNKNOWN] = "unknown" };
	napi_value out = js_object(env);

	js_set(env, out, "created", js_boolean(env, mgc_created(call->box->pointer)));
	js_set(env, out, "sessionId", js_text(env, mgc_session_id(call->box->pointer)));
	js_set(env, out, "transaction",
	    js_text(env, states[mgc_transaction_state(call->box->pointer)]));
	js_set(env, out, "defaultTimeoutMs",
	    js_number(env, (double)mgc_default_timeout(call->box->pointer)));
	return out;
}

static napi_value
set_default_timeout(napi_env env, struct method_call *call)
{
	int64_t timeout_ms = 0;
	bool none = false;

	napi_strict_equals(env, call->at[1], js_null(env), &none);
	if (none || read_positive(env, call->at[1], "a timeout", &timeout_ms))
		mgc_set_default_timeout(call->box->pointer, timeout_ms);
	return NULL;
}

const struct export handle_exports[] = {
	{ "open",
	    .job = { .work = open_work,
		.makes = &db_kind,
		.alone = true,
		.fields = open_fields,
		.input_size = sizeof(struct opening) } },
	{ "openUrl", .function = open_url },
	{ "tenant", .method = tenant },
	{ "session", .job = { .work = session_work, .makes = &db_kind } },
	{ "close", .job = { .work = close_work, .value = close_value, .value_only = true } },
	{ "capabilities",
	    .job = { .work = capabilities_work,
		.value = capabilities_value,
		.input_size = sizeof(struct mgc_features) } },
	{ "status",
	    .job = { .work = status_work,
		.texts = { "a query id" },
		.input_size = sizeof(char *) } },
	{ "cancel",
	    .job = { .work = cancel_work,
		.texts = { "a query id" },
		.input_size = sizeof(char *) } },
	{ "describe", .method = describe },
	{ "setDefaultTimeout", .method = set_default_timeout },
	{ 0 },
};
