/* worker/run/libsql.h: the SQL that libSQL adds to SQLite's, and that its drivers send. */
#pragma once
#include "protocol/text/lexer.h"

/* The length of the statement that starts here, with its semicolon, if it is
 * BEGIN [DEFERRED | IMMEDIATE | EXCLUSIVE] [TRANSACTION] READONLY [TRANSACTION]. Otherwise 0. */
size_t libsql_begins_read_only(struct mg_lexer);
/* Whether the statement that starts here is ALTER TABLE t ALTER [COLUMN] c TO .... */
bool libsql_alters_column(struct mg_lexer);
