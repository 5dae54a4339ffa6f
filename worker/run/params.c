#include "worker/run/params.h"

#include <stdlib.h>

#include "worker/db/sql.h"
#include "worker/job.h"

#define FIRST_CAPACITY 8
#define LONGEST_SHOWN 64
#define MOST_DIGITS 9
#define SIGILS "?:@$#"

struct param {
	const char *name;
	size_t name_length;
	struct mg_value value;
	const char *seen_in; /* the last statement that it was bound to */
	unsigned spellings; /* a bit for each spelling of it that was bound there */
	bool used;
};

/* What a statement has used so far. */
struct numbering {
	size_t highest;
	bool question_mark, dollar;
};

static int
compare_names(const void *left, const void *right)
{
	const struct param *a = left, *b = right;

	if (a->name_length != b->name_length)
		return a->name_length < b->name_length ? -1 : 1;
	return memcmp(a->name, b->name, a->name_length);
}

static bool
append(struct params *params, struct param param)
{
	if (params->count == params->capacity) {
		size_t capacity = params->capacity > 0 ? 2 * params->capacity : FIRST_CAPACITY;
		struct param *list = sqlite3_realloc64(params->list, capacity * sizeof *list);

		if (list == NULL)
			return false;
		params->list = list;
		params->capacity = capacity;
	}
	params->list[params->count++] = param;
	return true;
}

bool
params_take(struct worker *worker, struct params *params, struct mg_items *items)
{
	params->count = 0;
	params->named = false;
	for (;;) {
		struct mg_value name = { .bytes = "" }, value;

		params->named |= mg_items_take(items, MG_ITEM_NAME, &name);
		if (!mg_items_take(items, MG_ITEM_PARAM, &value))
			break;
		if (!append(params,
			(struct param){
			    .name = name.bytes, .name_length = name.length, .value = value }))
			return job_fail_memory(worker);
	}
	if (params->named)
		qsort(params->list, params->count, sizeof *params->list, compare_names);
	return true;
}

/* The N of ?N or $N; 0 for any other spelling. */
static size_t
written_position(const char *text, size_t length)
{
	size_t position = 0;

	if (*text != '?' && *text != '$')
		return 0;
	for (size_t i = 1; i < length; i++) {
		if (text[i] < '0' || text[i] > '9' || i > MOST_DIGITS)
			return 0;
		position = 10 * position + (size_t)(text[i] - '0');
	}
	return position;
}

/* bare_position is what a lone ? stands for. */
static struct param *
find(const struct params *params, const char *text, size_t length, size_t bare_position)
{
	size_t position = length == 1 ? bare_position : written_position(text, length);
	struct param wanted = { .name = text + 1, .name_length = length - 1 };

	if (!params->named)
		return position >= 1 && position <= params->count ? &params->list[position - 1]
								  : NULL;
	if (*text == '?')
		return NULL;
	return bsearch(&wanted, params->list, params->count, sizeof wanted, compare_names);
}

static enum mg_code
mismatch(const struct worker *worker)
{
	return worker->job.prepared ? MG_PREPARED_PARAMETER_MISMATCH : MG_SQL_ERROR;
}

static int
shown(size_t length)
{
	return (int)(length < LONGEST_SHOWN ? length : LONGEST_SHOWN);
}

static bool
fail_missing(
    struct worker *worker, const struct params *params, struct mg_token token, const char *origin)
{
	struct mg_position at = mg_text_position(origin, token.text);
	bool by_position = *token.text == '?' || written_position(token.text, token.length) > 0;
	const char *advice = "";

	if (params->count > 0 && params->named == by_position)
		advice = by_position ? "; give the values as an array"
				     : "; give the values as an object";
	return mg_fail(&worker->error, mismatch(worker),
	    "no value for parameter %.*s at line %zu, column %zu (%zu given)%s",
	    shown(token.length), token.text, at.line, at.column, params->count, advice);
}

static bool
check_all_used(struct worker *worker, const struct params *params)
{
	for (size_t i = 0; i < params->count; i++) {
		const struct param *param = &params->list[i];

		if (!param->used && params->named)
			return mg_fail(&worker->error, mismatch(worker),
			    "the SQL does not use parameter \"%.*s\"", shown(param->name_length),
			    param->name);
		if (!param->used)
			return mg_fail(&worker->error, mismatch(worker),
			    "the SQL does not use parameter %zu (%zu given)", i + 1, params->count);
	}
	return true;
}

bool
params_check(struct worker *worker, struct params *params, struct mg_lexer text)
{
	struct numbering numbering = { 0 };
	const char *origin = text.next;
	struct mg_token token;

	if (params->count == 0 && strpbrk(origin, SIGILS) == NULL)
		return true;
	while ((token = mg_lexer_next(&text)).kind != MG_TOKEN_END) {
		struct param *param;

		if (token.kind == MG_TOKEN_SEMICOLON)
			numbering = (struct numbering){ 0 };
		if (token.kind != MG_TOKEN_PARAMETER)
			continue;
		if ((param = find(params, token.text, token.length, numbering.highest + 1)) == NULL)
			return fail_missing(worker, params, token, origin);
		param->used = true;
		if ((size_t)(param - params->list) >= numbering.highest)
			numbering.highest = (size_t)(param - params->list) + 1;
		/* To SQLite $2 is a name, which may get index 1 and share it with ?1. */
		numbering.question_mark |= *token.text == '?';
		numbering.dollar |= *token.text == '$';
		if (numbering.question_mark && numbering.dollar)
			return mg_fail(&worker->error, MG_SQL_ERROR,
			    "one statement cannot have parameters of both forms, ? and $N");
	}
	return check_all_used(worker, params);
}

int
params_bind_value(sqlite3_stmt *statement, int index, const struct mg_value *value)
{
	switch (value->type) {
	case MG_INTEGER:
		return sqlite3_bind_int64(statement, index, value->integer);
	case MG_REAL:
		return sqlite3_bind_double(statement, index, value->real);
	case MG_TEXT:
		return sqlite3_bind_text64(
		    statement, index, value->bytes, value->length, SQLITE_STATIC, SQLITE_UTF8);
	case MG_BLOB:
		return sqlite3_bind_blob64(
		    statement, index, value->bytes, value->length, SQLITE_STATIC);
	default:
		return sqlite3_bind_null(statement, index);
	}
}

static bool
next_parameter(struct mg_lexer *text, struct mg_token *token)
{
	do
		*token = mg_lexer_next(text);
	while (token->kind != MG_TOKEN_END && token->kind != MG_TOKEN_PARAMETER);
	return token->kind != MG_TOKEN_END;
}

/* One value's spellings differ in their sigil (:x, @x) or else in their zeros ($1, $01). */
static bool
is_new_spelling(const struct params *params, struct param *param, struct mg_token token,
    const struct statement *statement)
{
	unsigned bit =
	    1U << (params->named ? (size_t)(strchr(SIGILS, *token.text) - SIGILS) : token.length);

	if (param->seen_in != statement->text)
		param->spellings = 0;
	param->seen_in = statement->text;
	if ((param->spellings & bit) != 0)
		return false;
	param->spellings |= bit;
	return true;
}

/* Asking SQLite for a parameter's name searches all the names, so the indexes are counted here as
 * it counts them: ? and ?N stand for their position, and each new name takes the next index. */
bool
params_bind(struct worker *worker, struct params *params, const struct statement *statement)
{
	struct mg_lexer text = { statement->text, statement->text + statement->length };
	int count = sqlite3_bind_parameter_count(statement->handle), index = 0, result = SQLITE_OK;
	struct mg_token token = { .text = "" };

	while (result == SQLITE_OK && index < count) {
		struct param *param = NULL;

		if (*token.text == '?' || next_parameter(&text, &token))
			param = find(params, token.text, *token.text == '?' ? 1 : token.length,
			    (size_t)index + 1);
		if (param == NULL)
			return mg_fail(&worker->error, mismatch(worker),
			    "no value for parameter %d", index + 1);
		if (*token.text == '?' || is_new_spelling(params, param, token, statement))
			result = params_bind_value(statement->handle, ++index, &param->value);
	}
	return result == SQLITE_OK || sql_fail(worker, worker->db, result);
}

size_t
params_needed(const struct statement *statement)
{
	struct mg_lexer text = { statement->text, statement->text + statement->length };
	size_t needed = (size_t)sqlite3_bind_parameter_count(statement->handle);
	struct mg_token token;

	while (next_parameter(&text, &token)) {
		size_t position = written_position(token.text, token.length);

		needed = position > needed ? position : needed;
	}
	return needed;
}

void
params_hash(const struct params *params, crypto_generichash_state *hash)
{
	uint64_t count = params->count;

	crypto_generichash_update(hash, (const void *)&count, sizeof count);
	for (size_t i = 0; i < params->count; i++) {
		const struct param *param = &params->list[i];
		const struct mg_value *value = &param->value;
		bool has_bytes = value->type == MG_TEXT || value->type == MG_BLOB;
		uint64_t head[] = { param->name_length, value->type,
			has_bytes ? value->length : (uint64_t)value->integer };

		crypto_generichash_update(hash, (const void *)head, sizeof head);
		crypto_generichash_update(hash, (const void *)param->name, param->name_length);
		if (has_bytes)
			crypto_generichash_update(hash, (const void *)value->bytes, value->length);
	}
}

void
params_free(struct params *params)
{
	sqlite3_free(params->list);
	*params = (struct params){ 0 };
}
