#include "worker/run/libsql.h"

/* Moves past the next token, if it is this word. */
static bool
take(struct mg_lexer *text, const char *word)
{
	struct mg_lexer ahead = *text;

	if (!mg_token_is(mg_lexer_next(&ahead), word))
		return false;
	*text = ahead;
	return true;
}

size_t
libsql_begins_read_only(struct mg_lexer text)
{
	const char *start = text.next;
	enum mg_token_kind last;

	if (!take(&text, "BEGIN"))
		return 0;
	if (!take(&text, "DEFERRED") && !take(&text, "IMMEDIATE"))
		take(&text, "EXCLUSIVE");
	take(&text, "TRANSACTION");
	if (!take(&text, "READONLY"))
		return 0;
	take(&text, "TRANSACTION");
	last = mg_lexer_next(&text).kind;
	return last == MG_TOKEN_END || last == MG_TOKEN_SEMICOLON ? (size_t)(text.next - start) : 0;
}

bool
libsql_alters_column(struct mg_lexer text)
{
	struct mg_lexer ahead;

	if (!take(&text, "ALTER") || !take(&text, "TABLE"))
		return false;
	mg_lexer_next(&text);
	ahead = text;
	if (mg_token_is_symbol(mg_lexer_next(&ahead), ".")) {
		mg_lexer_next(&ahead);
		text = ahead;
	}
	if (!take(&text, "ALTER"))
		return false;
	take(&text, "COLUMN");
	mg_lexer_next(&text);
	return take(&text, "TO");
}
