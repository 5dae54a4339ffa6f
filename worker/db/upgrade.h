/* worker/db/upgrade.h: taking over a database of format 1, or one that Mudguard has not written.
 * One transaction renames Mudguard's tables, and notes in the header whether the tenant's views or
 * triggers need double-quoted strings. That note stays in the file, so a kill cannot lose it before
 * mgd has turned the tenant's setting on, and no query has to wait for that.
 *
 * The header also names the SQLite with which the computed values agree. Under any other they are
 * looked at and mended (worker/db/indexes.h and strict.h). That reads rows and may take long, so it
 * is apart from the change above, which a reconciliation needs. */
#pragma once
#include <jansson.h>

#include "worker/worker.h"

/* Sets worker->outdated. Fails if a newer Mudguard has written the database. */
bool upgrade_look(struct worker *);
/* Inside a write transaction: makes the change, and the state table if it lacks. The views and
 * triggers of a database in the present format are looked at only with "foreign", or if it has the
 * note and the tenant no setting: one that was made with the setting off is merely broken. */
bool upgrade_convert(struct worker *, bool foreign);
/* Outside a transaction: calls "begin", which must begin one and convert, and mends in it. With
 * warnings, which is for an upload, it does not take the header's word. */
bool upgrade_mend(struct worker *, bool (*begin)(struct worker *), json_t *warnings);
/* Before a caller's SQL, even a read: if the database is outdated, takes the turn, commits the
 * change and passes the turn on. If it is stopped, a checkpoint follows and does it again. */
bool upgrade_run(struct worker *);
