#include "tools/libmg/migrate/source/script.h"

#include <stdarg.h>
#include <stdlib.h>

#include "protocol/text/text.h"
#include "tools/libmg/migrate/source/commits.h"
#include "tools/libmg/migrate/source/marker.h"
#include "tools/libmg/migrate/source/placeholder.h"

#define SHOWN_LENGTH 80

struct parser {
	struct migration_set *set;
	struct migration *migration;
	struct mg_error *error;
	struct placeholders placeholders;
	struct mg_lexer lexer;
	size_t capacity;
	int line;

	int sections;
	bool down, section_unwrapped, any_unwrapped;
	int64_t timeout_ms; /* for the next statement */
	int timeout_line;
	int foreign_down_line; /* of a comment that seems to begin a down section; or 0 */
	int last_line; /* on which the last token of SQL began */

	const char *next_break;
	bool in_statement;
	const char *semicolon; /* that ends the statement, if one does */
	const char *start, *end; /* of the statement's tokens so far */
	int start_line;
};

bool
script_refuse(struct mg_error *error, const char *name, int line, const char *format, ...)
{
	char message[MG_MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof message, format, args);
	va_end(args);
	return mg_fail(error, MG_MIGRATION_REFUSED, "%s:%d: %s", name, line, message);
}

bool
script_clean(struct mg_buffer *text, const char *name, struct mg_error *error)
{
	size_t from = mg_bom_length(text->data, text->length), to = 0, size;
	bool has_newline = memchr(text->data, '\n', text->length) != NULL;
	uint32_t code_point;
	int line = 1;

	for (; from < text->length; from += size) {
		size = mg_utf8_decode(text->data + from, text->length - from, &code_point);
		if (size == 0 || code_point == 0)
			return script_refuse(error, name, line, "%s; save the file as UTF-8 text",
			    size == 0 ? "this is not UTF-8" : "this line holds a NUL byte");
		if (code_point == '\r' && !has_newline)
			text->data[from] = '\n';
		else if (code_point == '\r' && text->data[from + 1] == '\n')
			continue;
		line += text->data[from] == '\n';
		memmove(text->data + to, text->data + from, size);
		to += size;
	}
	text->data[text->length = to] = '\0';
	return true;
}

static int
count_lines(const char *text, size_t length)
{
	int lines = 0;

	for (size_t i = 0; i < length; i++)
		lines += text[i] == '\n';
	return lines;
}

/* Goes by tokens, so that reformatting a statement is no change. */
static bool
chain(struct mg_id *checksum, const char *text, size_t length)
{
	struct mg_lexer lexer = { text, text + length };
	struct mg_buffer tokens = { 0 };
	struct mg_token token;
	bool ok;

	mg_buffer_add(&tokens, checksum, sizeof *checksum);
	while ((token = mg_lexer_next(&lexer)).kind != MG_TOKEN_END) {
		mg_buffer_add(&tokens, token.text, token.length);
		mg_buffer_add(&tokens, "", 1);
	}
	if ((ok = !tokens.failed))
		*checksum = mg_id_hash(tokens.data, tokens.length);
	mg_buffer_free(&tokens);
	return ok;
}

static void
substitute(struct parser *parser, struct mg_buffer *sql)
{
	size_t length = (size_t)(parser->end - parser->start), unset_length;
	const char *unset;

	if (!parser->migration->placeholders && !parser->placeholders.environment) {
		mg_buffer_add(sql, parser->start, length);
		return;
	}
	unset =
	    placeholders_replace(&parser->placeholders, parser->start, length, sql, &unset_length);
	if (unset != NULL && parser->set->unset.code == MG_OK)
		script_refuse(&parser->set->unset, parser->migration->name,
		    parser->start_line +
			count_lines(parser->start, (size_t)(unset - parser->start)),
		    "the placeholder %.*s has no value; give it one with --placeholder NAME=VALUE",
		    (int)unset_length, unset);
}

static struct statement *
add_statement(struct parser *parser)
{
	struct migration *migration = parser->migration;

	if (migration->count == parser->capacity) {
		size_t capacity = 2 * parser->capacity + 8;
		struct statement *more =
		    reallocarray(migration->statements, capacity, sizeof *more);

		if (more == NULL)
			return NULL;
		migration->statements = more;
		parser->capacity = capacity;
	}
	return &migration->statements[migration->count++];
}

static bool
end_statement(struct parser *parser)
{
	struct migration *migration = parser->migration;
	struct mg_id checksum = migration_checksum(migration, migration->count);
	struct statement *statement = NULL;
	struct mg_buffer sql = { 0 };
	bool hashed;

	if (!parser->in_statement)
		return true;
	parser->in_statement = false;
	substitute(parser, &sql);
	/* Only a repeatable migration runs again for a placeholder's new value. */
	hashed = !sql.failed &&
	    (migration->version == NULL
		    ? chain(&checksum, sql.data, sql.length)
		    : chain(&checksum, parser->start, (size_t)(parser->end - parser->start)));
	if (hashed && (statement = add_statement(parser)) != NULL)
		*statement = (struct statement){ .sql = json_stringn(sql.data, sql.length),
			.checksum = checksum,
			.timeout_ms = parser->timeout_ms,
			.line = parser->start_line,
			.atomic_section = parser->section_unwrapped ? 0 : parser->sections };
	parser->timeout_ms = 0;
	mg_buffer_free(&sql);
	return (statement != NULL && statement->sql != NULL) ||
	    script_refuse(parser->error, migration->name, parser->start_line,
		"a placeholder's value is not UTF-8, or memory ran out");
}

/* Where the next marker stands that ends a statement, or else the text ends. */
static const char *
find_break(struct mg_lexer lexer)
{
	struct mg_token token;

	while ((token = mg_lexer_raw(&lexer)).kind != MG_TOKEN_END) {
		enum marker_kind kind = token.kind == MG_TOKEN_COMMENT
		    ? marker_parse(token.text, token.length).kind
		    : MARKER_NONE;

		if (kind == MARKER_UP || kind == MARKER_DOWN || kind == MARKER_BREAK)
			return token.text;
	}
	return lexer.end;
}

static void
begin_statement(struct parser *parser, const char *start)
{
	struct mg_lexer ahead = { start, parser->lexer.end };

	if (parser->next_break == NULL || parser->next_break < start)
		parser->next_break = find_break(ahead);
	ahead.end = parser->next_break;
	parser->semicolon = mg_lexer_skip_statement(&ahead) ? ahead.next - 1 : NULL;
	parser->start = start;
	parser->start_line = parser->line;
	parser->in_statement = true;
}

static bool
refuse(struct parser *parser, int line, const char *why)
{
	return script_refuse(parser->error, parser->migration->name, line, "%s", why);
}

/* At a section's marker, and at the end of the text. */
static bool
end_section(struct parser *parser)
{
	return end_statement(parser) &&
	    (parser->timeout_ms == 0 ||
		refuse(parser, parser->timeout_line, "no statement follows this mg:timeout"));
}

static bool
begin_section(struct parser *parser, struct marker marker)
{
	if (!end_section(parser))
		return false;
	if (parser->sections == 0 && marker.kind == MARKER_DOWN)
		return refuse(parser, parser->line, "a down section needs an up section before it");
	if (parser->sections == 0 && parser->migration->count > 0)
		return refuse(parser, parser->migration->statements[0].line,
		    "this statement stands before the marker of the up section");
	parser->foreign_down_line = 0;
	parser->down = marker.kind == MARKER_DOWN;
	if (parser->down)
		return true;
	parser->sections++;
	parser->migration->dialect = marker.dialect;
	parser->section_unwrapped = marker.no_transaction;
	parser->any_unwrapped |= marker.no_transaction;
	return true;
}

static bool
take_comment(struct parser *parser, const char *text, size_t length)
{
	struct marker marker = marker_parse(text, length);

	/* goose's NO TRANSACTION speaks of the whole file, wherever it stands. */
	if (parser->down && marker.kind != MARKER_UP && marker.kind != MARKER_NO_TRANSACTION)
		return true;
	switch (marker.kind) {
	case MARKER_UP:
	case MARKER_DOWN:
		return begin_section(parser, marker);
	case MARKER_BREAK:
		return end_statement(parser);
	case MARKER_NO_TRANSACTION:
		parser->migration->no_transaction = true;
		return true;
	case MARKER_DOUBLE_QUOTED_STRINGS:
		parser->migration->double_quoted_strings = true;
		return true;
	case MARKER_TIMEOUT:
		parser->timeout_ms = marker.timeout_ms;
		parser->timeout_line = parser->line;
		return !parser->in_statement ||
		    refuse(parser, parser->line,
			"mg:timeout must stand before a statement, not in one");
	case MARKER_ENVIRONMENT_ON:
	case MARKER_ENVIRONMENT_OFF:
		/* Statements are substituted whole. */
		parser->placeholders.environment = marker.kind == MARKER_ENVIRONMENT_ON;
		return !parser->in_statement || marker.kind == MARKER_ENVIRONMENT_ON ||
		    refuse(parser, parser->line, "ENVSUB OFF must stand between statements");
	case MARKER_FOREIGN_DOWN:
		if (!parser->in_statement && parser->line > parser->last_line)
			parser->foreign_down_line = parser->line;
		return true;
	case MARKER_INVALID:
		return script_refuse(parser->error, parser->migration->name, parser->line,
		    "\"%.*s\" is not a marker such as \"-- mg:timeout 2h\", \"-- mg:no-transaction\" "
		    "or \"-- +goose Up\"",
		    length < SHOWN_LENGTH ? (int)length : SHOWN_LENGTH, text);
	default:
		return true;
	}
}

static bool
take_token(struct parser *parser, struct mg_token token)
{
	if (token.unclosed)
		return refuse(parser, parser->line,
		    token.kind == MG_TOKEN_COMMENT ? "this comment is never closed"
						   : "this quote is never closed");
	if (token.kind == MG_TOKEN_SPACE)
		return true;
	if (token.kind == MG_TOKEN_COMMENT)
		return take_comment(parser, token.text, token.length);
	if (parser->foreign_down_line != 0)
		return refuse(parser, parser->foreign_down_line,
		    "this comment seems to begin a down section, which would be run; use markers such "
		    "as \"-- migrate:up\" and \"-- migrate:down\", or reword the comment");
	parser->last_line = parser->line;
	if (token.kind == MG_TOKEN_SEMICOLON &&
	    (!parser->in_statement || token.text == parser->semicolon))
		return end_statement(parser);
	if (!parser->in_statement)
		begin_statement(parser, token.text);
	parser->end = token.text + token.length;
	return true;
}

/* A down section is never run, and so need not be SQL. */
static bool
skip_line(struct parser *parser)
{
	const char *text = parser->lexer.next + strspn(parser->lexer.next, " \t");
	size_t length = strcspn(text, "\n");
	bool ok = take_comment(parser, text, length);

	parser->lexer.next = text + length + (text[length] == '\n');
	parser->line++;
	return ok;
}

static bool
parse(struct parser *parser)
{
	while (parser->lexer.next < parser->lexer.end) {
		struct mg_token token;

		if (parser->down) {
			if (!skip_line(parser))
				return false;
			continue;
		}
		token = mg_lexer_raw(&parser->lexer);
		if (!take_token(parser, token))
			return false;
		parser->line += count_lines(token.text, token.length);
	}
	return end_section(parser);
}

bool
script_parse(struct migration_set *set, struct migration *migration, struct mg_buffer *text,
    const struct mgc_migrate_options *options, struct mg_error *error)
{
	struct parser parser = { .set = set,
		.migration = migration,
		.error = error,
		.placeholders = { .options = options, .file = migration->name },
		.line = 1 };

	if (!script_clean(text, migration->name, error))
		return false;
	parser.lexer = (struct mg_lexer){ text->data, text->data + text->length };
	if (!parse(&parser))
		return false;
	for (size_t i = 0; migration->no_transaction && i < migration->count; i++)
		migration->statements[i].atomic_section = 0;
	migration->no_transaction |= parser.any_unwrapped;
	migration->checksum = migration_checksum(migration, migration->count);
	return commits_place(migration, error);
}
