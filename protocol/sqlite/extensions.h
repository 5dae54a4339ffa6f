/* protocol/sqlite/extensions.h: what the extensions of tools/sqlite/ cannot report for themselves.
 */
#pragma once
#include <stdbool.h>

/* Whether regexp or decimal has been refused memory since the last call. regexp then reports a
 * match, and decimal's collation finds all values equal, so the statement's result cannot be
 * trusted. */
bool mg_sqlite_was_starved(void);
