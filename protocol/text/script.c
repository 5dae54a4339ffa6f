#include "protocol/text/script.h"

#include <stdlib.h>
#include <string.h>

#define MAX_TIMEOUT_MS 1e15
#define MAX_NUMBER_LENGTH 63

static bool
starts_trigger(struct mg_lexer ahead)
{
	static const char *const before_create[] = { "EXPLAIN", "QUERY", "PLAN", NULL };
	static const char *const before_trigger[] = { "TEMP", "TEMPORARY", NULL };
	struct mg_token token;

	while (mg_token_in(token = mg_lexer_next(&ahead), before_create))
		continue;
	if (!mg_token_is(token, "CREATE"))
		return false;
	while (mg_token_in(token = mg_lexer_next(&ahead), before_trigger))
		continue;
	return mg_token_is(token, "TRIGGER");
}

/* No statement in a trigger's body starts with END, so "; END" is not the end of a CASE. */
bool
mg_script_skip_statement(struct mg_lexer *lexer)
{
	bool in_trigger = starts_trigger(*lexer), after_semicolon = false;

	for (struct mg_token token; (token = mg_lexer_next(lexer)).kind != MG_TOKEN_END;) {
		if (after_semicolon && mg_token_is(token, "END"))
			in_trigger = false;
		after_semicolon = token.kind == MG_TOKEN_SEMICOLON;
		if (after_semicolon && !in_trigger)
			return true;
	}
	return false;
}

bool
mg_script_timeout_line(const char *line, size_t length, int64_t *timeout_ms)
{
	static const char word[] = ":timeout";
	struct mg_lexer lexer = { line, line + length };
	struct mg_token name = mg_lexer_next(&lexer), number = mg_lexer_next(&lexer);
	char digits[MAX_NUMBER_LENGTH + 1] = "", *end;
	double ms;

	if (name.length != strlen(word) || memcmp(name.text, word, name.length) != 0 ||
	    number.kind != MG_TOKEN_NUMBER || number.length > MAX_NUMBER_LENGTH ||
	    mg_lexer_next(&lexer).kind != MG_TOKEN_END)
		return false;
	memcpy(digits, number.text, number.length);
	ms = strtod(digits, &end) * 1000;
	if (*end != '\0' || ms <= 0)
		return false;
	*timeout_ms = ms > MAX_TIMEOUT_MS ? INT64_MAX : ms < 1 ? 1 : (int64_t)(ms + 0.5);
	return true;
}
