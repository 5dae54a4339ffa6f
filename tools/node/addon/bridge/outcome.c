#include "tools/node/addon/bridge/outcome.h"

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

napi_value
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
	    r->last_commit_epoch != 0 ? js_unsigned(env, r->last_commit_epoch) : js_null(env));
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
