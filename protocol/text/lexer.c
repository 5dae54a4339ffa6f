#include "protocol/text/lexer.h"

#include <string.h>

#include "protocol/text/text.h"

static bool
is_space(char c)
{
	return c == ' ' || c == '\n' || c == '\t' || c == '\r' || c == '\f';
}

/* SQLite takes a vertical tab for space only after other space. */
static bool
is_more_space(char c)
{
	return is_space(c) || c == '\v';
}

static bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool
is_word(char c)
{
	return ((c | ' ') >= 'a' && (c | ' ') <= 'z') || is_digit(c) || c == '_' || c == '$' ||
	    (c & 0x80) != 0;
}

static inline const char *
span(const char *at, const char *end, bool (*belongs)(char))
{
	while (at < end && belongs(*at))
		at++;
	return at;
}

/* These return the token's end, or NULL if it is not closed. */
static const char *
quote_end(const char *at, const char *end)
{
	int closer = *at == '[' ? ']' : *at;

	for (at++; (at = memchr(at, closer, (size_t)(end - at))) != NULL; at += 2)
		if (closer == ']' || at + 1 == end || at[1] != closer)
			return at + 1;
	return NULL;
}

static const char *
comment_end(const char *at, const char *end)
{
	const char *found;

	if (*at == '-') {
		found = memchr(at, '\n', (size_t)(end - at));
		return found != NULL ? found : end;
	}
	for (at += 2; end - at >= 2; at++)
		if (at[0] == '*' && at[1] == '/')
			return at + 2;
	return NULL;
}

static const char *
number_end(const char *at, const char *end)
{
	at = span(at, end, is_digit);
	if (at < end && *at == '.')
		at = span(at + 1, end, is_digit);
	if (end - at > 2 && (*at | ' ') == 'e' && (at[1] == '+' || at[1] == '-') && is_digit(at[2]))
		at += 2;
	return span(at, end, is_word);
}

/* As in Tcl, a name may hold "::" and end in "(suffix)". */
static const char *
parameter_end(const char *at, const char *end)
{
	if (*at == '?')
		return span(at + 1, end, is_digit);
	at = span(at + 1, end, is_word);
	while (end - at >= 2 && at[0] == ':' && at[1] == ':')
		at = span(at + 2, end, is_word);
	if (at == end || *at != '(')
		return at;
	while (at < end && *at != ')' && !is_more_space(*at))
		at++;
	return at + (at < end && *at == ')');
}

static enum mg_token_kind
scan(const char *at, const char *end, const char **stop)
{
	char first = *at, second = (char)(at + 1 < end ? at[1] : '\0');
	size_t mark = mg_bom_length(at, (size_t)(end - at));

	if (is_space(first) || mark > 0) {
		*stop = is_space(first) ? span(at, end, is_more_space) : at + mark;
		return MG_TOKEN_SPACE;
	}
	if (is_digit(first) || (first == '.' && is_digit(second))) {
		*stop = number_end(at, end);
		return MG_TOKEN_NUMBER;
	}
	if ((first | ' ') == 'x' && second == '\'') {
		*stop = memchr(at + 2, '\'', (size_t)(end - at - 2));
		if (*stop != NULL)
			++*stop;
		return MG_TOKEN_BLOB;
	}
	if (first != '$' && is_word(first)) {
		*stop = span(at, end, is_word);
		return MG_TOKEN_WORD;
	}
	if (first == '\'' || first == '"' || first == '`' || first == '[') {
		*stop = quote_end(at, end);
		return first == '\'' ? MG_TOKEN_STRING : MG_TOKEN_NAME;
	}
	if ((first == '-' && second == '-') || (first == '/' && second == '*')) {
		*stop = comment_end(at, end);
		return MG_TOKEN_COMMENT;
	}
	if (first == '?' ||
	    ((first == '$' || first == ':' || first == '@' || first == '#') && is_word(second))) {
		*stop = parameter_end(at, end);
		return MG_TOKEN_PARAMETER;
	}
	*stop = at + 1;
	return first == ';' ? MG_TOKEN_SEMICOLON : MG_TOKEN_SYMBOL;
}

struct mg_token
mg_lexer_raw(struct mg_lexer *lexer)
{
	struct mg_token token = { .kind = MG_TOKEN_END, .text = lexer->next };
	const char *stop;

	if (lexer->next == lexer->end)
		return token;
	token.kind = scan(lexer->next, lexer->end, &stop);
	token.unclosed = stop == NULL;
	lexer->next = token.unclosed ? lexer->end : stop;
	token.length = (size_t)(lexer->next - token.text);
	return token;
}

struct mg_token
mg_lexer_next(struct mg_lexer *lexer)
{
	struct mg_token token;

	do
		token = mg_lexer_raw(lexer);
	while (token.kind == MG_TOKEN_SPACE || token.kind == MG_TOKEN_COMMENT);
	return token;
}

bool
mg_lexer_seek_statement(struct mg_lexer *lexer)
{
	struct mg_token token;

	do
		token = mg_lexer_next(lexer);
	while (token.kind == MG_TOKEN_SEMICOLON);
	lexer->next = token.text;
	return token.kind != MG_TOKEN_END;
}

static bool
starts_trigger(struct mg_lexer lexer)
{
	static const char *const explain[] = { "EXPLAIN", "QUERY", "PLAN", NULL };
	static const char *const temp[] = { "TEMP", "TEMPORARY", NULL };
	struct mg_token token;

	do
		token = mg_lexer_next(&lexer);
	while (mg_token_in(token, explain));
	if (!mg_token_is(token, "CREATE"))
		return false;
	do
		token = mg_lexer_next(&lexer);
	while (mg_token_in(token, temp));
	return mg_token_is(token, "TRIGGER");
}

/* A trigger ends with "; END ;", which the END of a CASE never does. */
bool
mg_lexer_skip_statement(struct mg_lexer *lexer)
{
	bool trigger = starts_trigger(*lexer), after_semicolon = false, after_body = false;
	struct mg_token token;

	while ((token = mg_lexer_next(lexer)).kind != MG_TOKEN_END) {
		if (token.kind == MG_TOKEN_SEMICOLON && (!trigger || after_body))
			return true;
		after_body = after_semicolon && mg_token_is(token, "END");
		after_semicolon = token.kind == MG_TOKEN_SEMICOLON;
	}
	return false;
}

bool
mg_token_is(struct mg_token token, const char *word)
{
	if (token.kind != MG_TOKEN_WORD)
		return false;
	for (size_t i = 0; i < token.length; i++) {
		int c = (unsigned char)token.text[i];

		if ((c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c) != (unsigned char)word[i])
			return false;
	}
	return word[token.length] == '\0';
}

bool
mg_token_in(struct mg_token token, const char *const words[])
{
	while (*words != NULL && !mg_token_is(token, *words))
		words++;
	return *words != NULL;
}

bool
mg_token_is_symbol(struct mg_token token, const char *any_of)
{
	return token.kind == MG_TOKEN_SYMBOL && *token.text != '\0' &&
	    strchr(any_of, *token.text) != NULL;
}

bool
mg_token_hides_line(struct mg_token token)
{
	bool returned = false;

	for (size_t i = 0; token.kind == MG_TOKEN_COMMENT && *token.text == '-' && i < token.length;
	     i++) {
		if (token.text[i] == '\r')
			returned = true;
		else if (returned && token.text[i] != ' ' && token.text[i] != '\t')
			return true;
	}
	return false;
}

struct mg_token
mg_token_unquoted(struct mg_token token)
{
	if ((token.kind == MG_TOKEN_NAME || token.kind == MG_TOKEN_STRING) && token.length >= 2)
		return (struct mg_token){ MG_TOKEN_WORD, token.text + 1, token.length - 2, false };
	return token;
}

void
mg_token_unquote(struct mg_buffer *out, struct mg_token token)
{
	struct mg_token inside = token.unclosed ? token : mg_token_unquoted(token);
	bool doubles = inside.text != token.text && *token.text != '[';

	mg_buffer_puts(out, "");
	for (size_t i = 0; i < inside.length; i++) {
		mg_buffer_add(out, &inside.text[i], 1);
		i += doubles && inside.text[i] == *token.text;
	}
}

struct mg_position
mg_text_position(const char *text, const char *at)
{
	struct mg_position position = { 1, 1 };

	for (text += mg_bom_length(text, (size_t)(at - text)); text < at; text++)
		if (*text == '\n')
			position = (struct mg_position){ position.line + 1, 1 };
		else if ((*text & 0xc0) != 0x80)
			position.column++;
	return position;
}
