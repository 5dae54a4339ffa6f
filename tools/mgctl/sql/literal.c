#include "tools/mgctl/sql/literal.h"

#include <string.h>

#include "protocol/text/hex.h"
#include "protocol/text/text.h"

#define INFINITY_WORD "Inf"

/* A request is UTF-8, but a database's text need not be, and the dump has its bytes as they are. */
static void
add_string(struct mg_buffer *out, struct mg_token string)
{
	MG_AUTO_BUFFER bytes = { 0 };

	if (mg_utf8_valid(string.text, string.length)) {
		mg_buffer_add(out, string.text, string.length);
		return;
	}
	mg_token_unquote(&bytes, string);
	out->failed |= bytes.failed;
	mg_buffer_puts(out, "CAST(x'");
	mg_hex_append(out, bytes.data, bytes.length);
	mg_buffer_puts(out, "' AS TEXT)");
}

static bool
is_word(struct mg_token token, const char *word)
{
	return token.length == strlen(word) && memcmp(token.text, word, token.length) == 0;
}

static bool
mentions(struct mg_lexer text, const char *word)
{
	return memmem(text.next, (size_t)(text.end - text.next), word, strlen(word)) != NULL;
}

bool
literal_respell(struct mg_buffer *out, struct mg_lexer insert)
{
	bool in_values = false;

	if (!mentions(insert, INFINITY_WORD) &&
	    mg_utf8_valid(insert.next, (size_t)(insert.end - insert.next)))
		return false;
	out->length = 0;
	for (struct mg_token token; (token = mg_lexer_raw(&insert)).kind != MG_TOKEN_END;) {
		if (token.kind == MG_TOKEN_STRING && !token.unclosed)
			add_string(out, token);
		else if (in_values && is_word(token, INFINITY_WORD)) /* as quote() may spell it */
			mg_buffer_puts(out, "1e999");
		else
			mg_buffer_add(out, token.text, token.length);
		in_values |= mg_token_is(token, "VALUES");
	}
	return true;
}
