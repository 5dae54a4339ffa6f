/* tools/mgctl/sql/export.h: tells which tool's export a script is, by the part that has been read.
 * Only sqlite3 marks its own. Another's is known by doing nothing but make tables and fill them. */
#pragma once
#include "protocol/text/lexer.h"

enum export {
	EXPORT_NONE,
	EXPORT_DUMP, /* sqlite3's .dump: one transaction, with foreign keys off */
	EXPORT_TRANSACTION, /* DB Browser's, Python's iterdump(): the same, silent on foreign keys
	                     */
	EXPORT_D1, /* it defers foreign keys, and leaves the transaction to whoever loads it */
	EXPORT_SCHEMA, /* sqlite3's .schema */
};

/* If the text is whole, an export that runs as it is counts as none. */
enum export export_kind(struct mg_lexer, bool whole);

static inline bool export_needs_keys_off(enum export kind)
{
	return kind == EXPORT_TRANSACTION || kind == EXPORT_D1;
}

/* Moves past the tokens of the pattern, if they come next. */
bool export_take(struct mg_lexer *, const char *pattern);
bool export_holds(struct mg_lexer, const char *pattern);
