#include "tools/node/addon/bridge/values/outcome.h"

#include "protocol/count.h"
#include "tools/node/addon/bridge/owners/environment.h"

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
	napi_value parts[] = {
		js_word(env, r->query_id),
		r->committed == MGC_COMMITTED_UNKNOWN
		    ? js_null(env)
		    : js_boolean(env, r->committed == MGC_COMMITTED_YES),
		js_counter(env, r->committed_statements),
		r->last_commit_epoch != 0 ? js_unsigned(env, r->last_commit_epoch) : js_null(env),
		js_counter(env, r->first_commit_statement_index),
		js_counter(env, r->last_commit_statement_index),
		js_counter(env, r->completed_statements),
		js_counter(env, r->statement_index),
		js_boolean(env, r->terminal),
		js_boolean(env, r->retryable),
		js_word(env, r->status),
		js_word(env, r->server_state),
		js_word(env, r->cancel_outcome),
		js_word(env, r->cancellation_reason),
	};

	return environment_make(env, MAKE_RECEIPT, parts, MG_COUNT(parts));
}

napi_value
js_outcome(napi_env env, const struct mgc_outcome *outcome)
{
	napi_value parts[] = { js_text(env, mgc_kind_name(outcome->kind)),
		js_text(env, outcome->code), js_text(env, outcome->message),
		js_number(env, outcome->http_status), js_receipt(env, &outcome->receipt) };

	return environment_make(env, MAKE_OUTCOME, parts, MG_COUNT(parts));
}
