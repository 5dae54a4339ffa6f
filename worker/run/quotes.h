/* worker/run/quotes.h: double-quoted strings where SQLite's switch does not reach. It never checks
 * them in ADD COLUMN, and in a view or trigger only each time that is used. */
#pragma once
#include "worker/run/statement.h"

/* Refuses a planned ALTER TABLE that adds a column with one in its CHECK or AS, unless allowed. */
bool quotes_check_column(struct worker *, const struct statement *);
/* Rewrites the schema's with single quotes. Call it in a write transaction, while they are allowed.
 * Like any renaming of a column, it fails if a view or trigger is broken. */
bool quotes_respell(struct worker *);
