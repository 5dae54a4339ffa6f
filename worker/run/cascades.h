/* worker/run/cascades.h: PRAGMA foreign_keys = OFF does nothing inside a transaction. Tools send it
 * there all the same, so it is not refused. What is refused is a later statement that changes rows
 * through a foreign key's action, which the pragma was meant to prevent. */
#pragma once
#include "worker/run/statement.h"

/* For each PRAGMA that is run. */
void cascades_note_pragma(struct worker *, const struct statement *);
/* After such a pragma, for a statement that has changed more rows than its own. A failure aborts
 * the transaction. */
bool cascades_check(struct worker *, const struct statement *);
