#include "worker/run/survey.h"

#include "worker/insight/shape.h"
#include "worker/job.h"
#include "worker/run/plan.h"
#include "worker/run/pragmas.h"
#include "worker/scope/scope.h"

struct survey {
	size_t statements; /* counted only if the shape matters */
	bool may_write;
	uint64_t fingerprint;
	struct mg_token first;
	struct pragmas pragmas;
};

bool
survey_fail_key(struct worker *worker)
{
	if (worker->job.effects)
		return mg_fail(&worker->error, MG_IDEMPOTENCY_REQUIRES_SINGLE_WRITE,
		    "a change has only INSERT, UPDATE, DELETE, CREATE, ALTER and DROP statements, and "
		    "not only on temporary tables; it is one transaction without BEGIN and COMMIT, and "
		    "a SELECT goes to query");
	return mg_fail(&worker->error, MG_IDEMPOTENCY_REQUIRES_SINGLE_WRITE,
	    "an idempotency key goes with one INSERT, UPDATE, DELETE or DDL statement on the tenant's "
	    "database, without RETURNING; with atomic, with several");
}

bool
survey_fail_pages(struct worker *worker)
{
	return mg_fail(&worker->error, MG_PAGINATION_REQUIRES_SINGLE_READ_QUERY,
	    "%s exactly one query that only reads",
	    worker->job.page_has_columns ? "the SQL must be" : "pagination goes with");
}

static bool
is_query(struct mg_token keyword)
{
	static const char *const words[] = { "SELECT", "VALUES", "WITH", "EXPLAIN", NULL };

	return mg_token_in(keyword, words);
}

bool
survey_only_reads(struct mg_token keyword, struct mg_lexer statement)
{
	static const char *const writes[] = { "INTO", "UPDATE", "DELETE", "OPTIMIZE", NULL };
	struct mg_token token;

	if (!is_query(keyword))
		return false;
	do
		token = mg_lexer_next(&statement);
	while (token.kind != MG_TOKEN_END && !mg_token_in(token, writes));
	return token.kind == MG_TOKEN_END;
}

static bool
only_changes(const struct worker *worker)
{
	return worker->key.text.type != MG_NULL || worker->job.effects;
}

static bool
check_shape(struct worker *worker, struct survey *survey, struct mg_lexer text)
{
	bool keyed = only_changes(worker), paged = worker->job.page_rows > 0;
	bool single = worker->job.batch || worker->job.op == MG_OP_PREPARE;
	size_t before = survey->statements;

	if (!keyed && !paged && !single && !worker->job.atomic)
		return true;
	while (mg_lexer_seek_statement(&text)) {
		struct mg_lexer statement = text;
		struct mg_token keyword = mg_lexer_next(&statement);

		mg_lexer_skip_statement(&text);
		statement.end = text.next;
		survey->statements++;
		survey->may_write = survey->may_write || !survey_only_reads(keyword, statement);
		if (keyed && !plan_changes_rows(keyword) && !plan_changes_schema(keyword))
			return survey_fail_key(worker);
		if (paged && !is_query(keyword))
			return survey_fail_pages(worker);
	}
	if (single && survey->statements != before + 1)
		return mg_fail(&worker->error, MG_SQL_ERROR,
		    "%s must be exactly one statement, not %zu",
		    worker->job.batch ? "each entry of a batch" : "a prepared statement",
		    survey->statements - before);
	return true;
}

static bool
check_count(struct worker *worker, const struct survey *survey)
{
	if (worker->job.page_rows > 0 && survey->statements != 1)
		return survey_fail_pages(worker);
	if (only_changes(worker) &&
	    (!survey->may_write || (survey->statements > 1 && !worker->job.atomic)))
		return survey_fail_key(worker);
	return true;
}

static void
describe(struct worker *worker, struct survey *survey, struct mg_lexer text)
{
	survey->fingerprint = shape_of_request(
	    worker, survey->fingerprint, text.next, (size_t)(text.end - text.next));
	if (survey->first.kind == MG_TOKEN_END && mg_lexer_seek_statement(&text))
		survey->first = mg_lexer_next(&text);
}

/* A batch's answer has another form, so it is another request even if its one statement is not. */
static bool
bind_key(struct worker *worker, struct mg_items items, struct params *params)
{
	struct mg_id *binding = &worker->key.binding;
	uint8_t batch = worker->job.batch;
	crypto_generichash_state hash;
	struct mg_value sql;

	crypto_generichash_init(&hash, NULL, 0, sizeof binding->bytes);
	crypto_generichash_update(&hash, &batch, sizeof batch);
	while (mg_items_take(&items, MG_ITEM_SQL, &sql)) {
		if (!params_take(worker, params, &items))
			return false;
		crypto_generichash_update(&hash, (const void *)sql.bytes, sql.length + 1);
		params_hash(params, &hash);
	}
	crypto_generichash_final(&hash, binding->bytes, sizeof binding->bytes);
	scope_bind(worker, binding);
	return true;
}

bool
survey_request(struct worker *worker, struct mg_items items, struct params *params, bool *may_write)
{
	struct survey survey = { 0 };
	struct mg_items next = items;
	struct mg_value sql;
	bool ok = true;

	while (ok && mg_items_take(&next, MG_ITEM_SQL, &sql)) {
		struct mg_lexer text = { sql.bytes, sql.bytes + sql.length };

		describe(worker, &survey, text);
		pragmas_follow(worker, &survey.pragmas, text);
		ok = job_check(worker) && check_shape(worker, &survey, text) &&
		    params_take(worker, params, &next) &&
		    (worker->job.op == MG_OP_PREPARE || params_check(worker, params, text));
	}
	job_describe(worker, survey.fingerprint, survey.first.text,
	    survey.first.kind == MG_TOKEN_WORD ? survey.first.length : 0);
	*may_write = survey.may_write;
	return ok && check_count(worker, &survey) && pragmas_check(worker, &survey.pragmas) &&
	    (worker->key.text.type == MG_NULL || bind_key(worker, items, params));
}
