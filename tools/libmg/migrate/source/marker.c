#include "tools/libmg/migrate/source/marker.h"

#include <ctype.h>
#include <fnmatch.h>

#include "protocol/count.h"
#include "protocol/text/units.h"

#define MARKER_SIZE 128

/* Words are in lower case, with one space between them. The first row that fits wins. */
static const struct {
	const char *words;
	bool prefix;
	struct marker marker;
} markers[] = {
	{ "+goose up", false, { .kind = MARKER_UP, .dialect = DIALECT_GOOSE } },
	{ "+goose down", false, { .kind = MARKER_DOWN } },
	{ "+goose statementbegin", false, { .kind = MARKER_BREAK } },
	{ "+goose statementend", false, { .kind = MARKER_BREAK } },
	{ "+goose no transaction", false, { .kind = MARKER_NO_TRANSACTION } },
	{ "+goose envsub on", false, { .kind = MARKER_ENVIRONMENT_ON } },
	{ "+goose envsub off", false, { .kind = MARKER_ENVIRONMENT_OFF } },
	{ "+goose", true, { .kind = MARKER_INVALID } },
	{ "migrate:up", true, { .kind = MARKER_UP, .dialect = DIALECT_DBMATE } },
	{ "migrate:down", true, { .kind = MARKER_DOWN } },
	/* sql-migrate's. Taken for plain comments, they would let a down section run. */
	{ "+migrate up notransaction", false,
	    { .kind = MARKER_UP, .dialect = DIALECT_SQL_MIGRATE, .no_transaction = true } },
	{ "+migrate up", false, { .kind = MARKER_UP, .dialect = DIALECT_SQL_MIGRATE } },
	{ "+migrate down", true, { .kind = MARKER_DOWN } },
	{ "+migrate statementbegin", false, { .kind = MARKER_NONE } },
	{ "+migrate statementend", false, { .kind = MARKER_NONE } },
	{ "> statement-breakpoint", false, { .kind = MARKER_BREAK } },
	{ "mg:no-transaction", false, { .kind = MARKER_NO_TRANSACTION } },
	{ "mg:double-quoted-strings", false, { .kind = MARKER_DOUBLE_QUOTED_STRINGS } },
	{ "mg:timeout", true, { .kind = MARKER_TIMEOUT } },
};

/* Shell patterns for comments that fit no row above, yet are meant as markers. */
static const char *const misspellings[] = { "mg:*", "+migrate *", "migrate:[! ]*" };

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
		if (text[i] == ' ' || text[i] == '\t' || text[i] == '\r') {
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

static enum marker_kind
lookalike_kind(char *words)
{
	for (size_t i = 0; i < MG_COUNT(misspellings); i++)
		if (fnmatch(misspellings[i], words, 0) == 0)
			return MARKER_INVALID;
	drop_punctuation(words);
	for (size_t i = 0; i < MG_COUNT(foreign_downs); i++)
		if (strcmp(words, foreign_downs[i]) == 0)
			return MARKER_FOREIGN_DOWN;
	return MARKER_NONE;
}

struct marker
marker_parse(const char *comment, size_t length)
{
	char words[MARKER_SIZE];

	if (length < 2 || comment[0] != '-' || comment[1] != '-')
		return (struct marker){ .kind = MARKER_NONE };
	normalize(comment + 2, length - 2, words);
	for (size_t i = 0; i < MG_COUNT(markers); i++) {
		struct marker marker = markers[i].marker;
		const char *rest = words + strlen(markers[i].words);

		if (strncmp(words, markers[i].words, strlen(markers[i].words)) != 0 ||
		    (*rest != '\0' && (*rest != ' ' || !markers[i].prefix)))
			continue;
		if (marker.dialect == DIALECT_DBMATE)
			marker.no_transaction = strstr(rest, " transaction:false") != NULL;
		if (marker.kind == MARKER_TIMEOUT &&
		    (*rest == '\0' || !mg_duration_parse(rest + 1, &marker.timeout_ms) ||
			marker.timeout_ms == 0))
			marker.kind = MARKER_INVALID;
		return marker;
	}
	return (struct marker){ .kind = lookalike_kind(words) };
}
