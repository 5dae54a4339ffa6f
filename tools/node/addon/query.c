/* tools/node/addon/query.c: making, running and stopping queries. */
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
query_new(napi_env env, struct method_call *call)
{
	struct mgc_request request = { 0 };

	/* The options are read first, because no getter may run once a blob is borrowed. */
	if (read_object(env, &call->arena, call->at[1], option_fields, &request) &&
	    read_object(env, &call->arena, call->at[2], task_fields, &request) &&
	    read_values(env, &call->arena, &call->at[3], statement_fields, &request.statement))
		return box_wrap(
		    env, &query_kind, mgc_query_new(call->box->pointer, &request), NULL);
	return NULL;
}

static napi_value
query_id(napi_env env, struct method_call *call)
{
	return js_text(env, mgc_query_id(call->box->pointer));
}

static void
run_work(struct job *job)
{
	job->outcome = mgc_query_run(job->box->pointer)->outcome;
}

static void
cancel_work(struct job *job)
{
	mgc_query_cancel(job->box->pointer, &job->outcome);
}

static void
status_work(struct job *job)
{
	mgc_query_status(job->box->pointer, &job->outcome);
}

static napi_value
query_interrupt(napi_env env, struct method_call *call)
{
	mgc_query_interrupt(call->box->pointer);
	return js_null(env);
}

static napi_value
query_stream(napi_env env, struct method_call *call)
{
	return js_number(env, mgc_query_stream(call->box->pointer));
}

const struct export query_exports[] = {
	{ "queryNew", .method = query_new },
	{ "queryId", .method = query_id },
	{ "queryRun", .job = { .work = run_work } },
	{ "queryCancel", .job = { .work = cancel_work } },
	{ "queryStatus", .job = { .work = status_work } },
	{ "queryInterrupt", .method = query_interrupt },
	{ "queryStream", .method = query_stream },
	{ 0 },
};
