#include "tools/libmg/migrate/source/script.h"

#include <stdarg.h>
#include <stdlib.h>

#include "protocol/text/text.h"
#include "tools/libmg/migrate/source/commits.h"
#include "tools/libmg/migrate/source/delimiter.h"
#include "tools/libmg/migrate/source/marker.h"
#include "tools/libmg/migrate/source/placeholder.h"

#define SHOWN_LENGTH 80
/* Goes before one of Atlas's checks, in parentheses, so that it fails unless it is true. */
#define CHECK_PREFIX \
	"CREATE TEMP TABLE IF NOT EXISTS atlas_checks(result CONSTRAINT \"this check is not true\" " \
	"CHECK (result IS TRUE)); INSERT INTO temp.atlas_checks SELECT "

struct parser {
	struct migration_set *set;
	struct migration *migration;
	struct mg_error *error;
	struct placeholders placeholders;
	struct mg_lexer lexer;
	size_t capacity;
	int line;

	enum part wanted, part;
	int sections; /* of the wanted part */
	bool marked; /* a section has begun */
	bool archive, checks;
	bool section_unwrapped, any_unwrapped;
	int first_line; /* of the first statement since a section or the file began; or 0 */
	/* For the next statement. */
	int64_t timeout_ms;
	struct mg_token batch_table;
	int marker_line;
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
refuse(struct parser *parser, int line, const char *why)
{
	return script_refuse(parser->error, parser->migration->name, line, "%s", why);
}

static bool
spells(struct mg_token token, const char *text)
{
	return token.length == strlen(text) && memcmp(token.text, text, token.length) == 0;
}

static bool
has_parameter(const struct parser *parser, const char *name)
{
	struct mg_lexer lexer = { parser->start, parser->end };

	for (struct mg_token token; (token = mg_lexer_next(&lexer)).kind != MG_TOKEN_END;)
		if (spells(token, name))
			return true;
	return false;
}

/* Whether the end stands alone on one side of a comparison that leaves it out. "inward" is the sign
 * in "rowid < :last", and "outward" that in ":last > rowid". */
static bool
leaves_out(const struct parser *parser, const char *end, const char *inward, const char *outward)
{
	struct mg_lexer lexer = { parser->start, parser->end };
	struct mg_token seen[5] = { 0 }; /* the end, with two tokens on each side */

	do {
		memmove(seen, seen + 1, 4 * sizeof *seen);
		seen[4] = mg_lexer_next(&lexer);
		if (spells(seen[2], end) &&
		    ((spells(seen[1], inward) && !mg_token_is_symbol(seen[0], "<>-") &&
			 !mg_token_is_symbol(seen[3], "+-")) ||
			(spells(seen[3], outward) && !mg_token_is_symbol(seen[4], "<>=") &&
			    !mg_token_is_symbol(seen[1], "+-"))))
			return true;
	} while (seen[3].kind != MG_TOKEN_END || seen[4].kind != MG_TOKEN_END);
	return false;
}

static bool
has_ends_swapped(const struct parser *parser)
{
	struct mg_lexer lexer = { parser->start, parser->end };

	for (struct mg_token token; (token = mg_lexer_next(&lexer)).kind != MG_TOKEN_END;)
		if (mg_token_is(token, "BETWEEN") && spells(mg_lexer_next(&lexer), ":last") &&
		    mg_token_is(mg_lexer_next(&lexer), "AND") &&
		    spells(mg_lexer_next(&lexer), ":first"))
			return true;
	return false;
}

static bool
take_batch(struct parser *parser, struct statement *statement)
{
	struct mg_buffer table = { 0 };

	if (!has_parameter(parser, ":first") || !has_parameter(parser, ":last"))
		return refuse(parser, parser->start_line,
		    "a statement after mg:batch runs once for each range, so it needs both :first "
		    "and :last, as in \"WHERE rowid BETWEEN :first AND :last\"");
	if (leaves_out(parser, ":first", ">", "<") || leaves_out(parser, ":last", "<", ">") ||
	    has_ends_swapped(parser))
		return refuse(parser, parser->start_line,
		    "this backfill would skip rows: a range goes from :first to :last and includes "
		    "both, as in \"WHERE rowid BETWEEN :first AND :last\"");
	mg_token_unquote(&table, parser->batch_table);
	statement->batch_table = table.failed ? NULL : json_string(table.data);
	mg_buffer_free(&table);
	parser->batch_table.text = NULL;
	return statement->batch_table != NULL || refuse(parser, parser->line, "memory ran out");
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
	if (parser->part != parser->wanted)
		return true;
	mg_buffer_puts(&sql, parser->checks ? CHECK_PREFIX "(" : "");
	substitute(parser, &sql);
	mg_buffer_puts(&sql, parser->checks ? ")" : "");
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
	if (statement == NULL || statement->sql == NULL)
		return refuse(parser, parser->start_line,
		    "a placeholder's value is not UTF-8, or memory ran out");
	return parser->batch_table.text == NULL || take_batch(parser, statement);
}

static bool
begins_section(enum marker_kind kind)
{
	return kind == MARKER_UP || kind == MARKER_DOWN || kind == MARKER_CHECKS;
}

/* Where the next marker stands that ends a statement, or else the text ends. */
static const char *
find_break(struct mg_lexer lexer, bool in_archive)
{
	struct mg_token token;

	while ((token = mg_lexer_raw(&lexer)).kind != MG_TOKEN_END) {
		enum marker_kind kind = token.kind == MG_TOKEN_COMMENT
		    ? marker_parse(token.text, token.length, in_archive).kind
		    : MARKER_NONE;

		if (begins_section(kind) || kind == MARKER_BREAK)
			return token.text;
	}
	return lexer.end;
}

static void
begin_statement(struct parser *parser, const char *start)
{
	struct mg_lexer ahead = { start, parser->lexer.end };

	if (parser->next_break == NULL || parser->next_break < start)
		parser->next_break = find_break(ahead, parser->archive);
	ahead.end = parser->next_break;
	parser->semicolon = mg_lexer_skip_statement(&ahead) ? ahead.next - 1 : NULL;
	parser->start = start;
	parser->start_line = parser->line;
	parser->in_statement = true;
	if (parser->first_line == 0)
		parser->first_line = parser->line;
}

/* At a section's marker, and at the end of the text. */
static bool
end_section(struct parser *parser)
{
	return end_statement(parser) &&
	    ((parser->timeout_ms == 0 && parser->batch_table.text == NULL) ||
		refuse(parser, parser->marker_line, "no statement follows this marker"));
}

static bool
begin_section(struct parser *parser, struct marker marker)
{
	if (!end_section(parser))
		return false;
	if (!parser->marked && !parser->archive && marker.kind == MARKER_DOWN)
		return refuse(parser, parser->line, "a down section needs an up section before it");
	if (!parser->marked && parser->first_line != 0)
		return refuse(parser, parser->first_line,
		    "this statement stands before the marker of the up section");
	if (marker.kind == MARKER_CHECKS && parser->wanted == PART_UP && parser->sections > 0)
		return refuse(parser, parser->line, "checks must stand before migration.sql");
	parser->marked = true;
	parser->foreign_down_line = parser->first_line = 0;
	parser->part = marker.kind == MARKER_DOWN ? PART_DOWN : PART_UP;
	parser->checks = marker.kind == MARKER_CHECKS;
	if (parser->part != parser->wanted || parser->checks)
		return true;
	parser->sections++;
	parser->migration->dialect = marker.dialect;
	parser->section_unwrapped = marker.no_transaction;
	parser->any_unwrapped |= marker.no_transaction;
	return true;
}

static bool
take_statement_marker(struct parser *parser, struct marker marker)
{
	if (parser->in_statement)
		return refuse(
		    parser, parser->line, "this marker must stand before a statement, not in one");
	if (parser->part != parser->wanted)
		return true;
	parser->marker_line = parser->line;
	if (marker.kind == MARKER_TIMEOUT)
		parser->timeout_ms = marker.timeout_ms;
	else if (parser->batch_table.text != NULL)
		return refuse(parser, parser->line, "a statement takes only one mg:batch");
	else
		parser->batch_table = marker.rest;
	return true;
}

/* Atlas and sqlx pass over these in silence if they stand further down. */
static bool
take_header_marker(struct parser *parser, struct marker marker)
{
	bool first_line_only =
	    marker.kind == MARKER_SQLX_NO_TRANSACTION || marker.kind == MARKER_DELIMITER;

	if (marker.kind == MARKER_SQLX_NO_TRANSACTION && parser->line > 1 && marker.rest.length > 0)
		return true; /* a sentence that begins with those words */
	if (first_line_only ? parser->line > 1 : parser->first_line != 0)
		return refuse(parser, parser->line,
		    first_line_only ? "this marker must be the file's first line"
				    : "this marker must stand before the first statement");
	parser->archive |= marker.kind == MARKER_ARCHIVE;
	parser->migration->checkpoint |= marker.kind == MARKER_CHECKPOINT;
	parser->migration->no_transaction |= parser->part == parser->wanted &&
	    (marker.kind == MARKER_TXMODE_NONE || marker.kind == MARKER_SQLX_NO_TRANSACTION);
	return true;
}

/* While only the up part is wanted, a down section is passed over, and so need not be SQL. */
static bool
skipping(const struct parser *parser)
{
	return parser->part == PART_DOWN && parser->wanted == PART_UP;
}

static bool
take_comment(struct parser *parser, const char *text, size_t length)
{
	struct marker marker = marker_parse(text, length, parser->archive);

	if (begins_section(marker.kind))
		return begin_section(parser, marker);
	/* goose's NO TRANSACTION speaks of the whole file, wherever it stands. */
	if (skipping(parser) && marker.kind != MARKER_NO_TRANSACTION)
		return true;
	switch (marker.kind) {
	case MARKER_BREAK:
		return end_statement(parser);
	case MARKER_NO_TRANSACTION:
		parser->migration->no_transaction = true;
		return true;
	case MARKER_DOUBLE_QUOTED_STRINGS:
		parser->migration->double_quoted_strings = true;
		return true;
	case MARKER_ALLOW_BROKEN:
		parser->migration->allow_broken = true;
		return true;
	case MARKER_TIMEOUT:
	case MARKER_BATCH:
		return take_statement_marker(parser, marker);
	case MARKER_SQLX_NO_TRANSACTION:
	case MARKER_TXMODE_NONE:
	case MARKER_CHECKPOINT:
	case MARKER_DELIMITER:
	case MARKER_ARCHIVE:
		return take_header_marker(parser, marker);
	case MARKER_ENVIRONMENT_ON:
	case MARKER_ENVIRONMENT_OFF:
		/* Statements are substituted whole. */
		parser->placeholders.environment = marker.kind == MARKER_ENVIRONMENT_ON;
		return !parser->in_statement || marker.kind == MARKER_ENVIRONMENT_ON ||
		    refuse(parser, parser->line, "ENVSUB OFF must stand between statements");
	case MARKER_FOREIGN_DOWN:
		if (!parser->migration->undoes && !parser->in_statement &&
		    parser->line > parser->last_line)
			parser->foreign_down_line = parser->line;
		return true;
	case MARKER_INVALID:
		return script_refuse(parser->error, parser->migration->name, parser->line,
		    "\"%.*s\" is not a marker that Mudguard supports, such as \"-- mg:timeout 2h\", "
		    "\"-- mg:no-transaction\" or \"-- +goose Up\"",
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
	if (mg_token_hides_line(token))
		return refuse(parser, parser->line,
		    "this comment would hide what follows its carriage return; save the file with "
		    "one kind of line end");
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

		if (skipping(parser)) {
			if (!skip_line(parser))
				return false;
			continue;
		}
		token = mg_lexer_raw(&parser->lexer);
		if (!take_token(parser, token))
			return false;
		parser->line += count_lines(token.text, token.length);
	}
	if (!end_section(parser))
		return false;
	if (parser->wanted == PART_DOWN && parser->sections == 0)
		return mg_fail(parser->error, MG_MIGRATION_REFUSED,
		    "%s has no down section or down file", parser->migration->name);
	return !parser->archive || parser->sections > 0 ||
	    refuse(parser, 1, "this archive has no line \"-- migration.sql --\"");
}

static bool
apply_delimiter(struct mg_buffer *text)
{
	size_t length = strcspn(text->data, "\n");
	struct marker marker = marker_parse(text->data, length, false);
	struct mg_buffer out = { 0 };
	bool ok;

	if (marker.kind != MARKER_DELIMITER)
		return true;
	ok = delimiter_replace(marker.rest.text, marker.rest.length, text->data + length, &out);
	mg_buffer_free(text);
	*text = out;
	return ok;
}

bool
script_parse(struct migration_set *set, struct migration *migration, struct mg_buffer *text,
    enum part part, const struct mgc_migrate_options *options, struct mg_error *error)
{
	struct parser parser = { .set = set,
		.migration = migration,
		.error = error,
		.placeholders = { .options = options, .file = migration->name },
		.wanted = part,
		.line = 1 };

	if (!script_clean(text, migration->name, error))
		return false;
	if (!apply_delimiter(text))
		return mg_fail_errno(error, "could not read %s", migration->name);
	parser.lexer = (struct mg_lexer){ text->data, text->data + text->length };
	if (!parse(&parser))
		return false;
	for (size_t i = 0; migration->no_transaction && i < migration->count; i++)
		migration->statements[i].atomic_section = 0;
	migration->no_transaction |= parser.any_unwrapped;
	migration->checksum = migration_checksum(migration, migration->count);
	return commits_place(migration, error);
}
