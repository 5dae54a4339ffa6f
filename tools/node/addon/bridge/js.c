#include "tools/node/addon/bridge/js.h"

#include <stdarg.h>
#include <stdio.h>

/* The body of a maker: the call's last argument is where the value goes. */
#define RETURN_MADE(call, ...) \
	napi_value made = NULL; \
	if (call(env, ##__VA_ARGS__, &made) != napi_ok) \
		js_no_memory(env); \
	return made

struct js_arguments
js_arguments(napi_env env, napi_callback_info info)
{
	struct js_arguments arguments = { 0 };
	size_t count = JS_MAX_ARGUMENTS;

	napi_get_cb_info(env, info, &count, arguments.at, NULL, NULL);
	return arguments;
}

bool
js_usage(napi_env env, const char *format, ...)
{
	char message[MGC_MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof message, format, args);
	va_end(args);
	napi_throw_type_error(env, NULL, message);
	return false;
}

bool
js_no_memory(napi_env env)
{
	napi_throw_range_error(env, NULL, "out of memory, or a value too large for JavaScript");
	return false;
}

napi_value
js_object(napi_env env)
{
	RETURN_MADE(napi_create_object);
}

napi_value
js_array(napi_env env)
{
	RETURN_MADE(napi_create_array);
}

napi_value
js_boolean(napi_env env, bool value)
{
	RETURN_MADE(napi_get_boolean, value);
}

napi_value
js_number(napi_env env, double value)
{
	RETURN_MADE(napi_create_double, value);
}

napi_value
js_bigint(napi_env env, int64_t value)
{
	RETURN_MADE(napi_create_bigint_int64, value);
}

napi_value
js_buffer(napi_env env, const char *bytes, size_t length)
{
	RETURN_MADE(napi_create_buffer_copy, length, length > 0 ? bytes : "", NULL);
}

napi_value
js_string(napi_env env, const char *bytes, size_t length)
{
	RETURN_MADE(napi_create_string_utf8, bytes, length);
}

static napi_value
js_null(napi_env env)
{
	RETURN_MADE(napi_get_null);
}

static napi_value
js_epoch(napi_env env, uint64_t epoch)
{
	RETURN_MADE(napi_create_bigint_uint64, epoch);
}

napi_value
js_text(napi_env env, const char *text)
{
	return text != NULL ? js_string(env, text, NAPI_AUTO_LENGTH) : js_null(env);
}

void
js_set(napi_env env, napi_value object, const char *name, napi_value value)
{
	napi_set_named_property(env, object, name, value);
}

static napi_value
js_word(napi_env env, const char *word)
{
	return js_text(env, *word != '\0' ? word : NULL);
}

static napi_value
js_counter(napi_env env, int64_t count)
{
	return count >= 0 ? js_number(env, (double)count) : js_null(env);
}

static napi_value
js_receipt(napi_env env, const struct mgc_receipt *r)
{
	napi_value out = js_object(env);

	js_set(env, out, "queryId", js_word(env, r->query_id));
	js_set(env, out, "committed",
	    r->committed == MGC_COMMITTED_UNKNOWN
		? js_null(env)
		: js_boolean(env, r->committed == MGC_COMMITTED_YES));
	js_set(env, out, "committedStatements", js_counter(env, r->committed_statements));
	js_set(env, out, "lastCommitEpoch",
	    r->last_commit_epoch != 0 ? js_epoch(env, r->last_commit_epoch) : js_null(env));
	js_set(env, out, "firstCommitStatementIndex",
	    js_counter(env, r->first_commit_statement_index));
	js_set(
	    env, out, "lastCommitStatementIndex", js_counter(env, r->last_commit_statement_index));
	js_set(env, out, "completedStatements", js_counter(env, r->completed_statements));
	js_set(env, out, "statementIndex", js_counter(env, r->statement_index));
	js_set(env, out, "terminal", js_boolean(env, r->terminal));
	js_set(env, out, "retryable", js_boolean(env, r->retryable));
	js_set(env, out, "status", js_word(env, r->status));
	js_set(env, out, "serverState", js_word(env, r->server_state));
	js_set(env, out, "cancelOutcome", js_word(env, r->cancel_outcome));
	js_set(env, out, "cancellationReason", js_word(env, r->cancellation_reason));
	return out;
}

napi_value
js_outcome(napi_env env, const struct mgc_outcome *outcome)
{
	napi_value out = js_object(env);

	js_set(env, out, "kind", js_text(env, mgc_kind_name(outcome->kind)));
	js_set(env, out, "code", js_text(env, outcome->code));
	js_set(env, out, "message", js_text(env, outcome->message));
	js_set(env, out, "httpStatus", js_number(env, outcome->http_status));
	js_set(env, out, "receipt", js_receipt(env, &outcome->receipt));
	return out;
}
