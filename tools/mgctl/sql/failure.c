#include "tools/mgctl/sql/failure.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/api/error.h"
#include "protocol/text/script.h"
#include "protocol/text/text.h"
#include "tools/mgctl/frame/display.h"
#include "tools/mgctl/frame/outcome.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/sql/reader.h"

#define CONTEXT_BYTES 60 /* of a long line, on each side of the caret */
#define LINE_PHRASE " at line "
#define COLUMN_PHRASE ", column "

static bool
continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static const char *
first_line(const struct script *script)
{
	return script->text + mg_bom_length(script->text, script->length);
}

static struct mg_position
source_position(const struct script *script, const char *at)
{
	struct mg_position from = { 1, 1 };
	const char *start = script->text;

	for (size_t i = 0; i < script->nmarks; i++) {
		const char *marked =
		    script->text + (script->marks[i].offset - script->marks[0].offset);

		if (marked > at)
			break;
		start = marked;
		from = script->marks[i].position;
	}
	return position_add(from, mg_text_position(start, at));
}

static void
add_source(struct mg_buffer *out, const char *text, const char *end)
{
	for (const char *tab; (tab = memchr(text, '\t', (size_t)(end - text))) != NULL;
	     text = tab + 1) {
		mg_text_escape(out, text, (size_t)(tab - text));
		mg_buffer_puts(out, "    ");
	}
	mg_text_escape(out, text, (size_t)(end - text));
}

static void
show_line(const struct script *script, const char *at, size_t number)
{
	const char *top = first_line(script), *bottom = script->text + script->length;
	const char *start = at, *end = at;
	MG_AUTO_BUFFER line = { 0 };
	int gutter, caret;

	while (start > top && start[-1] != '\n' &&
	    (at - start < CONTEXT_BYTES || continues_character(*start)))
		start--;
	while (end < bottom && *end != '\n' && *end != '\r' &&
	    (end - at < CONTEXT_BYTES || continues_character(*end)))
		end++;
	mg_buffer_puts(&line, start > top && start[-1] != '\n' ? "..." : "");
	add_source(&line, start, at);
	caret = (int)display_width(line.data, line.length);
	add_source(&line, at, end);
	mg_buffer_puts(&line, end < bottom && *end != '\n' && *end != '\r' ? "..." : "");
	gutter = fprintf(stderr, " %4zu", number);
	fprintf(stderr, " | %s\n%*s | %*s^\n", line.failed ? "" : line.data, gutter, "", caret, "");
}

void
failure_point(const struct script *script, const char *at, const char *message)
{
	struct mg_position position = source_position(script, at);

	if (script->name != NULL)
		report_note(
		    "%s:%zu:%zu: %s", script->name, position.line, position.column, message);
	else
		report_note("%s", message);
	show_line(script, at, position.line);
}

static const char *
find_position(const struct script *script, struct mg_position position)
{
	const char *at = first_line(script), *end = script->text + script->length;

	for (size_t line = 1; line < position.line; line++, at++)
		if ((at = memchr(at, '\n', (size_t)(end - at))) == NULL)
			return NULL;
	for (size_t column = 1; column < position.column && at < end && *at != '\n'; column++)
		for (at++; at < end && continues_character(*at);)
			at++;
	return at;
}

/* Takes the last "at line L, column C" out of the message: it counts from the request's start,
 * which need not be the file's. */
static const char *
take_position(const struct script *script, char *message)
{
	char *phrase = NULL, *rest;
	struct mg_position position;
	const char *at;

	for (char *found = message; (found = strstr(found, LINE_PHRASE)) != NULL; found++)
		phrase = found;
	if (phrase == NULL)
		return NULL;
	position.line = strtoul(phrase + strlen(LINE_PHRASE), &rest, 10);
	if (strncmp(rest, COLUMN_PHRASE, strlen(COLUMN_PHRASE)) != 0)
		return NULL;
	position.column = strtoul(rest + strlen(COLUMN_PHRASE), &rest, 10);
	if ((at = find_position(script, position)) != NULL)
		memmove(phrase, rest, strlen(rest) + 1);
	return at;
}

static const char *
find_statement(const struct script *script, int64_t index)
{
	struct mg_lexer lexer = { script->text, script->text + script->length };

	mg_lexer_seek_statement(&lexer);
	if (mg_script_timeout_line(lexer.next, &(int64_t){ 0 }))
		while (lexer.next < lexer.end && *lexer.next != '\n')
			lexer.next++;
	while (mg_lexer_seek_statement(&lexer)) {
		if (index-- == 0)
			return lexer.next;
		mg_lexer_skip_statement(&lexer);
	}
	return NULL;
}

struct mg_position
script_statement_position(const struct script *script, int64_t index)
{
	const char *at = find_statement(script, index);

	return source_position(script, at != NULL ? at : script->text);
}

/* SQL that was copied from a page or a document often has these, and they cannot be seen. */
static void
note_unicode_space(const struct script *script, int64_t index)
{
	const char *start = find_statement(script, index);
	struct mg_lexer rest = { start, script->text + script->length }, lexer;
	uint32_t c;

	if (start == NULL)
		return;
	mg_lexer_skip_statement(&rest);
	lexer = (struct mg_lexer){ start, rest.next };
	for (struct mg_token token; (token = mg_lexer_next(&lexer)).kind != MG_TOKEN_END;)
		for (size_t at = 0; token.kind == MG_TOKEN_WORD && at < token.length; at++)
			if (mg_utf8_decode(token.text + at, token.length - at, &c) > 0 &&
			    mg_unicode_blank(c)) {
				report_note(
				    "line %zu has U+%04X, which SQL does not take for a space",
				    source_position(script, token.text).line, (unsigned)c);
				return;
			}
}

void
failure_report(const struct script *script, const struct mgc_outcome *outcome)
{
	char message[MGC_MESSAGE_SIZE + MGC_CODE_SIZE + sizeof " ()"];
	const char *at;

	snprintf(message, sizeof message, *outcome->code != '\0' ? "%s (%s)" : "%s",
	    outcome->message, outcome->code);
	if (outcome->kind == MGC_AUTH || outcome->kind == MGC_USAGE) {
		outcome_report(outcome);
		return;
	}
	at = take_position(script, message);
	/* In the first statement it may as well have failed before it began. */
	if (at == NULL && outcome->receipt.statement_index > 0)
		at = find_statement(script, outcome->receipt.statement_index);
	else if (at == NULL && script->nmarks > 0)
		at = script->text;
	if (at != NULL)
		failure_point(script, at, message);
	else
		report_note("%s", message);
	if (strcmp(outcome->code, mg_codes[MG_SQL_ERROR].name) == 0)
		note_unicode_space(script, outcome->receipt.statement_index);
}
