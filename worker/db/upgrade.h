/* worker/db/upgrade.h: taking over a database of format 1, or one that Mudguard has not written.
 * One transaction renames Mudguard's tables, and notes in the header whether the tenant's views or
 * triggers need double-quoted strings. That note stays in the file, so a kill cannot lose it before
 * mgd has turned the tenant's setting on, and no query has to wait for that. */
#pragma once
#include "worker/worker.h"

/* Sets worker->outdated. Fails if a newer Mudguard has written the database. */
bool upgrade_look(struct worker *);
/* Inside a write transaction: makes the change, and the state table if it lacks. The views and
 * triggers of a database in the present format are looked at only with "foreign", or if it has the
 * note and the tenant no setting: one that was made with the setting off is merely broken. */
bool upgrade_convert(struct worker *, bool foreign);
/* Before a caller's SQL, even a read: if the database is outdated, takes the turn, commits the
 * change and passes the turn on. */
bool upgrade_run(struct worker *);
