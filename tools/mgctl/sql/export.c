#include "tools/mgctl/sql/export.h"

#include <string.h>

#include "protocol/count.h"

bool
export_take(struct mg_lexer *lexer, const char *pattern)
{
	struct mg_lexer ahead = *lexer, wanted = { pattern, pattern + strlen(pattern) };

	for (struct mg_token want; (want = mg_lexer_next(&wanted)).kind != MG_TOKEN_END;) {
		struct mg_token token = mg_lexer_next(&ahead);

		if (token.length != want.length ||
		    strncasecmp(token.text, want.text, want.length) != 0)
			return false;
	}
	*lexer = ahead;
	return true;
}

bool
export_holds(struct mg_lexer lexer, const char *pattern)
{
	while (!export_take(&lexer, pattern))
		if (mg_lexer_next(&lexer).kind == MG_TOKEN_END)
			return false;
	return true;
}

static bool
is_exported(struct mg_lexer statement, enum export kind)
{
	static const char *const starts[] = { "INSERT INTO", "DROP TABLE IF EXISTS",
		"DROP VIEW IF EXISTS", "DROP INDEX IF EXISTS", "DROP TRIGGER IF EXISTS",
		"DELETE FROM sqlite_sequence", "DELETE FROM \"sqlite_sequence\"", "ANALYZE",
		"PRAGMA writable_schema", "COMMIT" };

	for (size_t i = 0; kind != EXPORT_SCHEMA && i < MG_COUNT(starts); i++)
		if (export_take(&statement, starts[i]))
			return true;
	return export_take(&statement, "CREATE") && !export_take(&statement, "TEMP") &&
	    !export_take(&statement, "TEMPORARY");
}

static bool
mentions(struct mg_lexer text, const char *word)
{
	return strcasestr(text.next, word) != NULL;
}

enum export export_kind(struct mg_lexer lexer, bool whole)
{
	enum export kind = EXPORT_SCHEMA;
	bool creates = false, committed = false;

	if (export_take(&lexer, "PRAGMA foreign_keys=OFF; BEGIN TRANSACTION;"))
		return EXPORT_DUMP;
	if (export_take(&lexer, "BEGIN TRANSACTION;"))
		kind = EXPORT_TRANSACTION;
	else if (export_take(&lexer, "PRAGMA defer_foreign_keys=TRUE;"))
		kind = EXPORT_D1;
	if (whole && !mentions(lexer, "sqlite_") && !mentions(lexer, "VIRTUAL") &&
	    (kind == EXPORT_SCHEMA || !mentions(lexer, "REFERENCES")))
		return EXPORT_NONE;
	while (mg_lexer_seek_statement(&lexer)) {
		struct mg_lexer statement = lexer;

		if (!mg_lexer_skip_statement(&lexer) && !whole)
			break;
		if (committed || !is_exported(statement, kind))
			return EXPORT_NONE;
		creates = creates || export_take(&statement, "CREATE");
		committed = export_take(&statement, "COMMIT");
	}
	return creates && (!whole || committed == (kind == EXPORT_TRANSACTION)) ? kind
										: EXPORT_NONE;
}
