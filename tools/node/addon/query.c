/* tools/node/addon/query.c: making, running and stopping queries. */
#include "tools/node/addon/bridge/job.h"
#include "tools/node/addon/exports.h"

static const char *const actions[] = { [MGC_RUN] = "run",
	[MGC_RUN_SCRIPT] = "script",
	[MGC_NEXT_PAGE] = "nextPage",
	[MGC_PREPARE] = "prepare",
	[MGC_EXECUTE] = "execute",
	[MGC_DEALLOCATE] = "deallocate",
	[MGC_CREATE_VIEW] = "createView",
	[MGC_REPLACE_VIEW] = "replaceView",
	[MGC_DROP_VIEW] = "dropView",
	[MGC_CREATE_VIRTUAL_TABLE] = "createVirtualTable",
	[MGC_DROP_VIRTUAL_TABLE] = "dropVirtualTable",
	[MGC_POST] = "post",
	[MGC_BEGIN] = "begin",
	[MGC_BEGIN_IMMEDIATE] = "immediate",
	[MGC_BEGIN_DEFERRED] = "deferred",
	[MGC_COMMIT] = "commit",
	[MGC_ROLLBACK] = "rollback",
	NULL };
static const char *const formats[] = { [MGC_ROWS] = "rows",
	[MGC_JSON] = "json",
	[MGC_ARROW] = "arrow",
	[MGC_ARROW_STREAM] = "arrowStream",
	NULL };

static const struct field parameter_item = { .type = FIELD_PARAMETER };

/* src/query/request.ts makes these, with as many names as values. */
#define STRUCT struct mgc_statement
static const struct field statement_fields[] = {
	{ FIELD("sql", TEXT, sql) },
	{ LIST("params", &parameter_item, params, param_count) },
	{ LIST("names", &text_item, param_names, param_count) },
	{ 0 },
};
#undef STRUCT

static const struct field statement_item = { .type = FIELD_OBJECT, .inner = statement_fields };

#define STRUCT struct mgc_request
/* What a method decides. */
static const struct field task_fields[] = {
	{ FIELD("action", CHOICE, action), .choices = actions },
	{ FIELD("format", CHOICE, format), .choices = formats },
	{ LIST("batch", &statement_item, batch, batch_count) },
	{ FIELD("cursor", TEXT, cursor) },
	{ FIELD("name", TEXT, name) },
	{ FIELD("module", TEXT, module) },
	{ LIST("arguments", &text_item, arguments, argument_count) },
	{ 0 },
};

/* What its caller does. */
static const struct field option_fields[] = {
	{ FIELD("queryId", TEXT, query_id) },
	{ FIELD("timeoutMs", POSITIVE, timeout_ms) },
	{ FIELD("transportTimeoutMs", POSITIVE, transport_timeout_ms) },
	{ FIELD("maxRows", POSITIVE, max_rows) },
	{ FIELD("maxBytes", POSITIVE, max_bytes) },
	{ FIELD("idempotencyKey", TEXT, idempotency_key) },
	{ FIELD("readOnly", FLAG, read_only) },
	{ FIELD("atomic", FLAG, atomic) },
	{ FIELD("pageRows", POSITIVE, page_rows) },
	{ FIELD("pageBytes", POSITIVE, page_bytes) },
	{ FIELD("pageTokens", POSITIVE, page_tokens) },
	{ LIST("projection", &text_item, projection, projection_count) },
	{ 0 },
};

static void
interrupt_query(void *query)
{
	if (mgc_query_wait(query, 0) == NULL)
		mgc_query_interrupt(query);
}

static void
free_query(void *query)
{
	mgc_query_free(query);
}

static const struct box_kind query_kind = { .stop = interrupt_query, .free = free_query };

/* (db, options, task, sql, params, names) */
static napi_value
query_new(napi_env env, napi_callback_info info)
{
	struct js_arguments args = js_arguments(env, info);
	struct box *db = box_of(env, args.at[0]);
	struct mgc_request request = { 0 };
	struct arena arena = { 0 };
	napi_value out = NULL;

	/* The options are read first, because no getter may run once a blob is borrowed. */
	if (db != NULL && read_object(env, &arena, args.at[1], option_fields, &request) &&
	    read_object(env, &arena, args.at[2], task_fields, &request) &&
	    read_values(env, &arena, &args.at[3], statement_fields, &request.statement))
		out = box_wrap(env, &query_kind, mgc_query_new(db->pointer, &request), NULL);
	arena_free(&arena);
	return out;
}

static napi_value
query_id(napi_env env, napi_callback_info info)
{
	struct box *box = box_of(env, js_arguments(env, info).at[0]);

	return box != NULL ? js_text(env, mgc_query_id(box->pointer)) : NULL;
}

static void
run_work(struct job *job)
{
	job->outcome = mgc_query_run(job->box->pointer)->outcome;
}

static napi_value
query_run(napi_env env, napi_callback_info info)
{
	static const struct job_kind kind = { .work = run_work };

	return job_run(env, info, &kind);
}

static void
cancel_work(struct job *job)
{
	mgc_query_cancel(job->box->pointer, &job->outcome);
}

static napi_value
query_cancel(napi_env env, napi_callback_info info)
{
	static const struct job_kind kind = { .work = cancel_work };

	return job_run(env, info, &kind);
}

static void
status_work(struct job *job)
{
	mgc_query_status(job->box->pointer, &job->outcome);
}

static napi_value
query_status(napi_env env, napi_callback_info info)
{
	static const struct job_kind kind = { .work = status_work };

	return job_run(env, info, &kind);
}

static napi_value
query_interrupt(napi_env env, napi_callback_info info)
{
	struct box *box = box_of(env, js_arguments(env, info).at[0]);

	if (box != NULL)
		mgc_query_interrupt(box->pointer);
	return NULL;
}

static napi_value
query_stream(napi_env env, napi_callback_info info)
{
	struct box *box = box_of(env, js_arguments(env, info).at[0]);

	return box != NULL ? js_number(env, mgc_query_stream(box->pointer)) : NULL;
}

const struct export query_exports[] = {
	{ "queryNew", query_new },
	{ "queryId", query_id },
	{ "queryRun", query_run },
	{ "queryCancel", query_cancel },
	{ "queryStatus", query_status },
	{ "queryInterrupt", query_interrupt },
	{ "queryStream", query_stream },
	{ 0 },
};
