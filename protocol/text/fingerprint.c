#include "protocol/text/fingerprint.h"

/* FNV-1a. A fingerprint only groups queries for people to read, so nothing rests on collisions
 * being hard to make, and every query pays for it. */
#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)
#define DEEPEST_LIST 6
#define KINDS_OF_ITEM 8

/* How much of the shape there was at some point, to go back to. */
struct mark {
	uint64_t hash;
	size_t length;
};

/* The items of IN (...) or VALUES, or the WHEN parts of a CASE. One that is like an earlier one is
 * taken out of the shape again. */
struct list {
	int depth; /* of brackets, at its items */
	bool of_cases;
	struct mark start; /* before the present item and its comma */
	uint64_t item; /* the present item's own hash */
	uint64_t seen[KINDS_OF_ITEM]; /* the first different items' */
	int nseen;
};

struct shaper {
	const struct mg_shape *options;
	struct mg_lexer rest;
	uint64_t hash;
	struct mg_token last; /* as it was added */
	bool spaced, pragma;
	int depth, nlists;
	struct list *lists; /* that are open, the innermost last */
};

static uint64_t
add_bytes(uint64_t hash, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		unsigned c = (unsigned char)text[i];

		hash = (hash ^ (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c)) * FNV_PRIME;
	}
	return (hash ^ ' ') * FNV_PRIME;
}

static bool
is_symbol(struct mg_token token, char symbol)
{
	return token.kind == MG_TOKEN_SYMBOL && *token.text == symbol;
}

/* Most words are none of those that matter here, which their length and first letter show. */
#define IS_WORD(token, word) \
	((token).length == sizeof(word) - 1 && (*(token).text & ~' ') == *(word) && \
	    mg_token_is(token, word))

static struct mg_token
peek(const struct shaper *shaper)
{
	struct mg_lexer rest = shaper->rest;

	return mg_lexer_next(&rest);
}

static struct mark
mark(const struct shaper *shaper)
{
	const struct mg_buffer *text = shaper->options->text;

	return (struct mark){ shaper->hash, text != NULL ? text->length : 0 };
}

static void
add(struct shaper *shaper, const struct mg_token *token)
{
	struct mg_buffer *text = shaper->options->text;
	size_t limit = shaper->options->limit;

	shaper->hash = add_bytes(shaper->hash, token->text, token->length);
	for (struct list *list = shaper->lists; list < shaper->lists + shaper->nlists; list++)
		list->item = add_bytes(list->item, token->text, token->length);
	if (text != NULL && text->length <= limit) {
		if (shaper->spaced && text->length > 0 && !is_symbol(shaper->last, '(') &&
		    !mg_token_is_symbol(*token, "),;"))
			mg_buffer_puts(text, " ");
		mg_buffer_add(
		    text, token->text, token->length <= limit ? token->length : limit + 1);
	}
	shaper->last = *token;
}

static void
start_item(struct list *list, struct mark start)
{
	list->start = start;
	list->item = FNV_BASIS;
}

static void
open_list(struct shaper *shaper, bool of_cases)
{
	if (shaper->nlists == DEEPEST_LIST)
		return;
	shaper->lists[shaper->nlists] = (struct list){ shaper->depth, .of_cases = of_cases };
	start_item(&shaper->lists[shaper->nlists++], mark(shaper));
}

static void
end_item(struct shaper *shaper, struct list *list)
{
	struct mg_buffer *text = shaper->options->text;

	for (int i = 0; i < list->nseen; i++) {
		if (list->seen[i] != list->item)
			continue;
		shaper->hash = list->start.hash;
		if (text != NULL && text->data != NULL)
			text->data[text->length = list->start.length] = '\0';
		return;
	}
	if (list->nseen < KINDS_OF_ITEM)
		list->seen[list->nseen++] = list->item;
}

static bool
ends_list(const struct shaper *shaper, const struct list *list, const struct mg_token *token)
{
	if (token->kind == MG_TOKEN_END || token->kind == MG_TOKEN_SEMICOLON)
		return true;
	if (list->depth != shaper->depth)
		return false;
	if (is_symbol(*token, ')'))
		return true;
	if (list->of_cases)
		return IS_WORD(*token, "ELSE") || IS_WORD(*token, "END");
	/* The rows of VALUES have no bracket around them all, and a word ends them. */
	return token->kind == MG_TOKEN_WORD && is_symbol(shaper->last, ')');
}

/* Adds a token, and follows the lists that it opens, divides or ends. */
static void
follow(struct shaper *shaper, const struct mg_token *token)
{
	static const char *const queries[] = { "SELECT", "WITH", "VALUES", NULL };
	struct list *list = shaper->lists + shaper->nlists;
	bool after_in = IS_WORD(shaper->last, "IN"), divides;
	struct mark before;

	for (; shaper->nlists > 0 && ends_list(shaper, list - 1, token); shaper->nlists--) {
		end_item(shaper, --list);
		if (list->of_cases && token->kind == MG_TOKEN_WORD) {
			shaper->nlists--; /* that word ends no CASE around this one */
			break;
		}
	}
	if (token->kind == MG_TOKEN_END || token->kind == MG_TOKEN_SEMICOLON)
		return;
	divides = shaper->nlists > 0 && list[-1].depth == shaper->depth &&
	    (list[-1].of_cases ? IS_WORD(*token, "WHEN") : is_symbol(*token, ','));
	if (divides)
		end_item(shaper, list - 1);
	before = mark(shaper);
	add(shaper, token);
	if (divides)
		start_item(list - 1, before);
	shaper->depth += is_symbol(*token, '(') - is_symbol(*token, ')');
	if (IS_WORD(*token, "CASE") || IS_WORD(*token, "VALUES") ||
	    (after_in && is_symbol(*token, '(') && !mg_token_in(peek(shaper), queries)))
		open_list(shaper, IS_WORD(*token, "CASE"));
}

/* SQLite takes any name for a string after DEFAULT, and in the arguments of a pragma. */
static bool
is_value(const struct shaper *shaper, const struct mg_token *token)
{
	static const char *const defaults[] = { "VALUES", "CURRENT_TIME", "CURRENT_DATE",
		"CURRENT_TIMESTAMP", "ON", NULL };
	const struct mg_shape *options = shaper->options;
	struct mg_token last = shaper->last;

	if (token->kind != MG_TOKEN_WORD && token->kind != MG_TOKEN_NAME)
		return token->kind == MG_TOKEN_STRING || token->kind == MG_TOKEN_BLOB ||
		    token->kind == MG_TOKEN_NUMBER || token->kind == MG_TOKEN_PARAMETER;
	if (IS_WORD(last, "DEFAULT") || (shaper->pragma && mg_token_is_symbol(last, "=(")))
		return !mg_token_in(*token, defaults);
	if (IS_WORD(*token, "NULL") || IS_WORD(*token, "TRUE") || IS_WORD(*token, "FALSE"))
		return !IS_WORD(last, "IS") && !IS_WORD(last, "NOT") && !IS_WORD(last, "SET");
	return *token->text == '"' && options->is_name != NULL && !is_symbol(last, '.') &&
	    !IS_WORD(last, "AS") && !is_symbol(peek(shaper), '.') &&
	    !options->is_name(options->arg, *token);
}

/* As in "= -1", and not in "a - 1". */
static bool
is_sign(const struct shaper *shaper, const struct mg_token *token)
{
	static const char *const before_value[] = { "AND", "OR", "BETWEEN", "SELECT", "WHEN",
		"THEN", "ELSE", "LIMIT", "OFFSET", "DEFAULT", NULL };
	struct mg_token last = shaper->last;

	return (is_symbol(*token, '-') || is_symbol(*token, '+')) &&
	    peek(shaper).kind == MG_TOKEN_NUMBER &&
	    ((last.kind == MG_TOKEN_SYMBOL && !is_symbol(last, ')')) ||
		mg_token_in(last, before_value));
}

static void
shape_statement(struct shaper *shaper)
{
	static const struct mg_token value = { MG_TOKEN_PARAMETER, "?", 1, false };
	struct mg_token token;

	shaper->pragma = false;
	shaper->depth = 0;
	do {
		const char *from = shaper->rest.next;

		token = mg_lexer_next(&shaper->rest);
		shaper->spaced = token.text != from || shaper->last.kind == MG_TOKEN_SEMICOLON;
		shaper->pragma |= IS_WORD(token, "PRAGMA");
		if (is_sign(shaper, &token))
			token = mg_lexer_next(&shaper->rest);
		follow(shaper, is_value(shaper, &token) ? &value : &token);
	} while (token.kind != MG_TOKEN_END && token.kind != MG_TOKEN_SEMICOLON);
}

uint64_t
mg_fingerprint_shape(
    uint64_t before, const char *sql, size_t length, const struct mg_shape *options)
{
	static const struct mg_token end = { MG_TOKEN_SEMICOLON, ";", 1, false };
	struct list lists[DEEPEST_LIST];
	struct shaper shaper = { options, { sql, sql + length },
		.hash = before != 0 ? before : FNV_BASIS, .lists = lists };

	for (bool more = mg_lexer_seek_statement(&shaper.rest); more;) {
		shape_statement(&shaper);
		if ((more = mg_lexer_seek_statement(&shaper.rest)))
			add(&shaper, &end);
		else
			shaper.hash = add_bytes(shaper.hash, end.text, end.length);
	}
	return shaper.hash != 0 ? shaper.hash : FNV_BASIS;
}

uint64_t
mg_fingerprint(uint64_t before, const char *sql, size_t length)
{
	return mg_fingerprint_shape(before, sql, length, &(struct mg_shape){ 0 });
}
