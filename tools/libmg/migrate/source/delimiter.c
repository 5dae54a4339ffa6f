#include "tools/libmg/migrate/source/delimiter.h"

#include <string.h>

#include "protocol/text/lexer.h"

static void
unescape(const char *spelled, size_t length, struct mg_buffer *out)
{
	for (size_t i = 0; i < length; i++) {
		bool escape = spelled[i] == '\\' && i + 1 < length && strchr("nrt", spelled[i + 1]);

		if (!escape)
			mg_buffer_add(out, &spelled[i], 1);
		else if (spelled[++i] != 'r') /* the text has lost its carriage returns */
			mg_buffer_puts(out, spelled[i] == 'n' ? "\n" : "\t");
	}
}

/* Where the delimiter begins in the token, or NULL. A quote or a comment hides it. */
static const char *
find_in(struct mg_token token, const struct mg_buffer *delimiter)
{
	bool hides = token.kind == MG_TOKEN_STRING || token.kind == MG_TOKEN_NAME ||
	    token.kind == MG_TOKEN_COMMENT;

	for (size_t i = 0; delimiter->length > 0 && i < (hides ? 1 : token.length); i++)
		if (strncmp(token.text + i, delimiter->data, delimiter->length) == 0)
			return token.text + i;
	return NULL;
}

bool
delimiter_replace(const char *spelled, size_t length, const char *text, struct mg_buffer *out)
{
	struct mg_lexer lexer = { text, text + strlen(text) };
	struct mg_buffer delimiter = { 0 };
	struct mg_token token;
	int depth = 0;
	bool ok;

	unescape(spelled, length, &delimiter);
	mg_buffer_puts(out, "");
	while ((token = mg_lexer_raw(&lexer)).kind != MG_TOKEN_END) {
		const char *found = depth == 0 ? find_in(token, &delimiter) : NULL;

		mg_buffer_add(
		    out, token.text, found != NULL ? (size_t)(found - token.text) : token.length);
		if (found == NULL) {
			depth += mg_token_is_symbol(token, "(") - mg_token_is_symbol(token, ")");
			continue;
		}
		for (lexer.next = found; lexer.next < found + delimiter.length; lexer.next++)
			if (*lexer.next == '\n')
				mg_buffer_puts(out, "\n");
		mg_buffer_puts(out, ";");
	}
	ok = !delimiter.failed && !out->failed;
	mg_buffer_free(&delimiter);
	return ok;
}
