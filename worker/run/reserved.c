#include "worker/run/reserved.h"

#include <ctype.h>

#include "worker/db/authorizer.h"
#include "worker/db/sql.h"
#include "worker/job.h"

/* The length of the underscore at text and the letters after it. */
static size_t
stem_length(const char *text, const char *end)
{
	size_t length = 1;

	while (text + length < end && isalpha((unsigned char)text[length]))
		length++;
	return length;
}

static bool
mentions_prefix(const char *text, const char *end)
{
	for (; (text = memchr(text, '_', (size_t)(end - text))) != NULL; text++)
		if (authorizer_prefix(text, stem_length(text, end)) != NULL)
			return true;
	return false;
}

static const char *
prefix_of(struct mg_token token)
{
	if (token.kind == MG_TOKEN_WORD)
		return authorizer_prefix(token.text, token.length);
	return (token.kind == MG_TOKEN_NAME || token.kind == MG_TOKEN_STRING) && !token.unclosed
	    ? authorizer_prefix(token.text + 1, token.length - 2)
	    : NULL;
}

static bool
is_reserved(struct mg_token token)
{
	return prefix_of(token) != NULL;
}

static bool
refuse(struct worker *worker, struct mg_token name)
{
	return mg_fail(&worker->error, MG_NOT_AUTHORIZED,
	    "not authorized: %.*s: names that start with %s are reserved",
	    (int)(name.length < MG_NAME_SIZE ? name.length : MG_NAME_SIZE), name.text,
	    prefix_of(name));
}

/* SQLite takes a string for a name wherever only a name can stand. NULL can stand wherever a
 * value can, and nowhere else: so the statement still parses with NULL for each such string
 * exactly if all of them are values. */
static bool
check_strings(struct worker *worker, const struct statement *statement, struct mg_token first)
{
	char *copy = sqlite3_malloc64(statement->length + 1);
	struct mg_lexer lexer = { statement->text, statement->text + statement->length };
	sqlite3_stmt *trial = NULL;
	struct mg_token token;
	int result;

	if (copy == NULL)
		return job_fail_memory(worker);
	memcpy(copy, statement->text, statement->length);
	copy[statement->length] = '\0';
	while ((token = mg_lexer_next(&lexer)).kind != MG_TOKEN_END) {
		char *at = copy + (token.text - statement->text);

		if (is_reserved(token))
			memcpy(memset(at, ' ', token.length), " NULL", sizeof " NULL" - 1);
	}
	result = sqlite3_prepare_v2(worker->db, copy, -1, &trial, NULL);
	sqlite3_finalize(trial);
	sqlite3_free(copy);
	if (result == SQLITE_ERROR)
		return refuse(worker, first);
	return result == SQLITE_OK || sql_fail(worker, worker->db, result);
}

bool
reserved_check(struct worker *worker, const struct statement *statement)
{
	struct mg_lexer lexer = { statement->text, statement->text + statement->length };
	struct mg_token token, string = { .kind = MG_TOKEN_END };
	bool creates = mg_token_is(statement->keyword, "CREATE"), virtual = false;

	/* A pragma that describes a reserved table shows no more than sqlite_schema does. */
	if (statement->facts.kind == STATEMENT_PRAGMA || !mentions_prefix(lexer.next, lexer.end))
		return true;
	for (int place = 0; (token = mg_lexer_next(&lexer)).kind != MG_TOKEN_END; place++) {
		/* A module's arguments are not parsed, so any string there may be a name. */
		virtual |= creates && place == 1 && mg_token_is(token, "VIRTUAL");
		if (!is_reserved(token))
			continue;
		if (token.kind != MG_TOKEN_STRING || virtual)
			return refuse(worker, token);
		if (string.kind == MG_TOKEN_END)
			string = token;
	}
	return string.kind == MG_TOKEN_END || check_strings(worker, statement, string);
}
