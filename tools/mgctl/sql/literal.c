#include "tools/mgctl/sql/literal.h"

#include <string.h>

#include "protocol/text/hex.h"
#include "protocol/text/text.h"

#define ESCAPE_FUNCTION "unistr"
#define CONTROL_ESCAPE "\\u00"
#define INFINITY_WORD "Inf"
#define SIZE(literal) (sizeof(literal) - 1)

void
literal_unquote(struct mg_buffer *out, struct mg_token token)
{
	if ((token.kind != MG_TOKEN_STRING && token.kind != MG_TOKEN_NAME) || token.unclosed) {
		mg_buffer_add(out, token.text, token.length);
		return;
	}
	mg_buffer_puts(out, "");
	for (size_t i = 1; i + 1 < token.length; i++) {
		mg_buffer_add(out, &token.text[i], 1);
		i += token.text[i] == *token.text && *token.text != '[';
	}
}

/* A request is UTF-8, but a database's text need not be, and the dump has its bytes as they are. */
static void
add_string(struct mg_buffer *out, struct mg_token string)
{
	struct mg_buffer bytes = { 0 };

	if (mg_utf8_valid(string.text, string.length)) {
		mg_buffer_add(out, string.text, string.length);
		return;
	}
	literal_unquote(&bytes, string);
	out->failed |= bytes.failed;
	mg_buffer_puts(out, "CAST(x'");
	mg_hex_append(out, bytes.data, bytes.length);
	mg_buffer_puts(out, "' AS TEXT)");
	mg_buffer_free(&bytes);
}

/* The control character that an escape stands for, or 0. */
static char
control_at(const char *at, const char *end)
{
	static const char digits[] = "0123456789abcdef";
	const char *high = at + SIZE(CONTROL_ESCAPE), *low;

	if (end - at < (ptrdiff_t)SIZE(CONTROL_ESCAPE) + 2 ||
	    memcmp(at, CONTROL_ESCAPE, SIZE(CONTROL_ESCAPE)) != 0 ||
	    (*high != '0' && *high != '1') || (low = memchr(digits, high[1], SIZE(digits))) == NULL)
		return 0;
	return (char)((*high - '0') << 4 | (low - digits));
}

/* False for an escape that no dump has. */
static bool
unescape(struct mg_buffer *out, struct mg_token string)
{
	const char *at = string.text, *end = at + string.length;

	for (const char *escape; (escape = memchr(at, '\\', (size_t)(end - at))) != NULL;) {
		char c = (char)(escape[1] == '\\' ? '\\' : control_at(escape, end));

		if (c == 0)
			return false;
		mg_buffer_add(out, at, (size_t)(escape - at));
		mg_buffer_add(out, &c, 1);
		at = escape + (c == '\\' ? 2 : SIZE(CONTROL_ESCAPE) + 2);
	}
	mg_buffer_add(out, at, (size_t)(end - at));
	return true;
}

/* Newer shells write text with control characters as unistr('a\u000ab'), a function that an older
 * SQLite lacks. The lexer stands after its name, and moves on if this returns true. */
static bool
add_unescaped(struct mg_buffer *out, struct mg_lexer *lexer)
{
	struct mg_lexer ahead = *lexer;
	struct mg_token open = mg_lexer_next(&ahead), string = mg_lexer_next(&ahead);
	struct mg_buffer plain = { 0 };
	bool known = mg_token_is_symbol(open, "(") && string.kind == MG_TOKEN_STRING &&
	    mg_token_is_symbol(mg_lexer_next(&ahead), ")") && unescape(&plain, string);

	out->failed |= plain.failed;
	if (known && !plain.failed) {
		add_string(
		    out, (struct mg_token){ MG_TOKEN_STRING, plain.data, plain.length, false });
		*lexer = ahead;
	}
	mg_buffer_free(&plain);
	return known;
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

	if (!mentions(insert, ESCAPE_FUNCTION) && !mentions(insert, INFINITY_WORD) &&
	    mg_utf8_valid(insert.next, (size_t)(insert.end - insert.next)))
		return false;
	out->length = 0;
	for (struct mg_token token; (token = mg_lexer_raw(&insert)).kind != MG_TOKEN_END;) {
		if (token.kind == MG_TOKEN_STRING && !token.unclosed)
			add_string(out, token);
		else if (in_values && is_word(token, INFINITY_WORD)) /* as quote() may spell it */
			mg_buffer_puts(out, "1e999");
		else if (!is_word(token, ESCAPE_FUNCTION) || !add_unescaped(out, &insert))
			mg_buffer_add(out, token.text, token.length);
		in_values |= mg_token_is(token, "VALUES");
	}
	return true;
}
