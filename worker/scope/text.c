/* Finding things in the text of a statement or a definition, which SQLite has accepted. */
#include "worker/scope/private.h"

bool
token_names(struct mg_token token, const char *name)
{
	struct mg_token word = mg_token_unquoted(token);
	bool quoted = token.kind == MG_TOKEN_NAME || token.kind == MG_TOKEN_STRING;

	if (!quoted && token.kind != MG_TOKEN_WORD)
		return false;
	for (size_t at = 0; at < word.length; at++, name++) {
		if (*name == '\0' || sqlite3_strnicmp(word.text + at, name, 1) != 0)
			return false;
		at += quoted && *name == token.text[0] && *name != '[';
	}
	return *name == '\0';
}

bool
text_mentions(struct mg_lexer text, const char *name)
{
	struct mg_token token;

	while ((token = mg_lexer_next(&text)).kind != MG_TOKEN_END)
		if (token_names(token, name))
			return true;
	return false;
}

bool
text_seek_word(struct mg_lexer *text, const char *word)
{
	struct mg_token token;

	for (int depth = 0; (token = mg_lexer_next(text)).kind != MG_TOKEN_END;) {
		depth += mg_token_is_symbol(token, "(") - mg_token_is_symbol(token, ")");
		if (depth == 0 && mg_token_is(token, word))
			return true;
	}
	return false;
}

void
text_skip_to(struct mg_lexer *text, const char *symbols)
{
	struct mg_token token;

	for (int depth = 0; (token = mg_lexer_next(text)).kind != MG_TOKEN_END &&
	     (depth > 0 || !mg_token_is_symbol(token, symbols));)
		depth += mg_token_is_symbol(token, "(") - mg_token_is_symbol(token, ")");
}

bool
text_has_star(struct mg_lexer text)
{
	static const char *const starts[] = { "SELECT", "DISTINCT", "ALL", NULL };
	struct mg_token token, before = { MG_TOKEN_SYMBOL, ",", 1, false };

	for (; (token = mg_lexer_next(&text)).kind != MG_TOKEN_END; before = token)
		if (mg_token_is_symbol(token, "*") &&
		    (mg_token_is_symbol(before, ",.") || mg_token_in(before, starts)))
			return true;
	return false;
}

bool
text_seek_inserted(struct mg_lexer *text)
{
	struct mg_lexer ahead;
	struct mg_token token;

	for (;; *text = ahead) {
		mg_lexer_next(text);
		ahead = *text;
		token = mg_lexer_next(&ahead);
		if (!mg_token_is_symbol(token, ".") && !mg_token_is(token, "AS"))
			break;
	}
	if (mg_token_is_symbol(token, "("))
		*text = ahead;
	return mg_token_is_symbol(token, "(");
}
