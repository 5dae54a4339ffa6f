#include "tools/libmg/migrate/source/marker.h"

#include <ctype.h>
#include <fnmatch.h>

#include "protocol/count.h"
#include "protocol/text/units.h"

#define MARKER_SIZE 128
#define NO_BREAK_SPACE "\xc2\xa0" /* as text that was copied from a web page may have */

/* Shell patterns for a comment's words, in lower case and with one space between them. The first
 * row that fits wins. */
struct row {
	const char *pattern;
	struct marker marker;
};

static const struct row markers[] = {
	{ "mg:no-transaction", { .kind = MARKER_NO_TRANSACTION } },
	{ "mg:double-quoted-strings", { .kind = MARKER_DOUBLE_QUOTED_STRINGS } },
	{ "mg:allow-broken-schema", { .kind = MARKER_ALLOW_BROKEN } },
	{ "mg:timeout *", { .kind = MARKER_TIMEOUT } },
	{ "mg:batch *", { .kind = MARKER_BATCH } },
	{ "mg:*", { .kind = MARKER_INVALID } },

	{ "+goose up", { .kind = MARKER_UP, .dialect = DIALECT_GOOSE } },
	{ "+goose down", { .kind = MARKER_DOWN } },
	{ "+goose statement@(begin|end)", { .kind = MARKER_BREAK } },
	{ "+goose no transaction", { .kind = MARKER_NO_TRANSACTION } },
	{ "+goose envsub on", { .kind = MARKER_ENVIRONMENT_ON } },
	{ "+goose envsub off", { .kind = MARKER_ENVIRONMENT_OFF } },
	{ "+goose*", { .kind = MARKER_INVALID } },

	{ "migrate:up?( transaction:true)", { .kind = MARKER_UP, .dialect = DIALECT_DBMATE } },
	{ "migrate:up transaction:false",
	    { .kind = MARKER_UP, .dialect = DIALECT_DBMATE, .no_transaction = true } },
	{ "migrate:down?( transaction:true)", { .kind = MARKER_DOWN } },
	{ "migrate:down transaction:false", { .kind = MARKER_DOWN, .no_transaction = true } },
	/* Words without a colon are not options. */
	{ "migrate:up !(*:*)", { .kind = MARKER_UP, .dialect = DIALECT_DBMATE } },
	{ "migrate:down !(*:*)", { .kind = MARKER_DOWN } },
	{ "migrate:[! ]*", { .kind = MARKER_INVALID } },

	{ "+migrate up", { .kind = MARKER_UP, .dialect = DIALECT_SQL_MIGRATE } },
	{ "+migrate up notransaction",
	    { .kind = MARKER_UP, .dialect = DIALECT_SQL_MIGRATE, .no_transaction = true } },
	{ "+migrate down", { .kind = MARKER_DOWN } },
	{ "+migrate down notransaction", { .kind = MARKER_DOWN, .no_transaction = true } },
	{ "+migrate statementbegin", { .kind = MARKER_NONE } },
	{ "+migrate statementend", { .kind = MARKER_BREAK } },
	{ "+migrate*", { .kind = MARKER_INVALID } },

	{ "> statement-breakpoint", { .kind = MARKER_BREAK } },
	{ "no-transaction*", { .kind = MARKER_SQLX_NO_TRANSACTION } },

	{ "atlas:txmode none", { .kind = MARKER_TXMODE_NONE } },
	{ "atlas:checkpoint?( *)", { .kind = MARKER_CHECKPOINT } },
	{ "atlas:delimiter *", { .kind = MARKER_DELIMITER } },
	{ "atlas:txtar", { .kind = MARKER_ARCHIVE } },
	{ "atlas:assert *oneof*", { .kind = MARKER_INVALID } },
	/* The default, and what only Atlas's linter and its atlas.sum heed. */
	{ "atlas:@(txmode file|sum ignore|nolint|assert)?( *)", { .kind = MARKER_NONE } },
	{ "atlas:[! ]*", { .kind = MARKER_INVALID } },

	{ NULL },
};

static const struct row archive_markers[] = {
	{ "migration.sql --", { .kind = MARKER_UP } },
	{ "down.sql --", { .kind = MARKER_DOWN } },
	{ "checks?(/*).sql --", { .kind = MARKER_CHECKS } },
	{ "[!-]* --", { .kind = MARKER_INVALID } },
	{ NULL },
};

/* What is left of mistyped down markers, and other tools', without their punctuation. */
static const char *const foreign_downs[] = { "down", "downs", "down migration", "migration down",
	"migrate down", "goose down", "micrate down", "@undo", "create above drop below" };

/* The start of the comment's text, in the form of the table above. */
static void
normalize(const char *text, size_t length, char words[MARKER_SIZE])
{
	size_t used = 0;
	bool gap = false;

	for (size_t i = 0; i < length && used + 2 < MARKER_SIZE; i++) {
		bool no_break = i + 1 < length && memcmp(&text[i], NO_BREAK_SPACE, 2) == 0;

		if (text[i] == ' ' || text[i] == '\t' || text[i] == '\r' || no_break) {
			i += no_break;
			gap = used > 0;
			continue;
		}
		if (gap)
			words[used++] = ' ';
		words[used++] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] | 0x20 : text[i]);
		gap = false;
	}
	words[used] = '\0';
}

/* Keeps the runs of letters, digits and at signs, with one space between them. */
static void
drop_punctuation(char *words)
{
	size_t used = 0;
	bool gap = false;

	for (const char *at = words; *at != '\0'; at++) {
		if ((unsigned char)*at < 0x80 && !isalnum((unsigned char)*at) && *at != '@') {
			gap = used > 0;
			continue;
		}
		if (gap)
			words[used++] = ' ';
		words[used++] = *at;
		gap = false;
	}
	words[used] = '\0';
}

static bool
is_foreign_down(char *words)
{
	drop_punctuation(words);
	for (size_t i = 0; i < MG_COUNT(foreign_downs); i++)
		if (strcmp(words, foreign_downs[i]) == 0)
			return true;
	return false;
}

static const struct row *
find_row(const struct row *row, const char *words)
{
	for (; row->pattern != NULL; row++)
		if (fnmatch(row->pattern, words, FNM_EXTMATCH) == 0)
			return row;
	return NULL;
}

static struct mg_token
after_first_word(const char *at, const char *end)
{
	while (at < end && isblank((unsigned char)*at))
		at++;
	while (at < end && !isblank((unsigned char)*at))
		at++;
	while (at < end && isblank((unsigned char)*at))
		at++;
	while (at < end && isblank((unsigned char)end[-1]))
		end--;
	return (struct mg_token){ .text = at, .length = (size_t)(end - at) };
}

static bool
read_table(struct mg_token *rest)
{
	struct mg_lexer lexer = { rest->text, rest->text + rest->length };

	*rest = mg_lexer_next(&lexer);
	return (rest->kind == MG_TOKEN_WORD || rest->kind == MG_TOKEN_NAME) && !rest->unclosed &&
	    mg_lexer_next(&lexer).kind == MG_TOKEN_END;
}

struct marker
marker_parse(const char *comment, size_t length, bool in_archive)
{
	const struct row *row = NULL;
	char words[MARKER_SIZE];
	struct marker marker;

	if (length < 2 || comment[0] != '-' || comment[1] != '-')
		return (struct marker){ .kind = MARKER_NONE };
	normalize(comment + 2, length - 2, words);
	if ((!in_archive || (row = find_row(archive_markers, words)) == NULL) &&
	    (row = find_row(markers, words)) == NULL)
		return (struct marker){ .kind = is_foreign_down(words) ? MARKER_FOREIGN_DOWN
								       : MARKER_NONE };
	marker = row->marker;
	marker.rest = after_first_word(comment + 2, comment + length);
	if ((marker.kind == MARKER_BATCH && !read_table(&marker.rest)) ||
	    (marker.kind == MARKER_TIMEOUT &&
		(!mg_duration_parse(strchr(words, ' ') + 1, &marker.timeout_ms) ||
		    marker.timeout_ms == 0)))
		marker.kind = MARKER_INVALID;
	return marker;
}
