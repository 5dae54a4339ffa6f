/* tools/libmg/migrate/source/commits.h: where a migration commits.
 * The server opens and commits every transaction, so that each commit carries its ledger row. A
 * file's own BEGIN and COMMIT are therefore not sent. They only say, in a file that is marked to
 * run without a transaction, which statements belong together. */
#pragma once
#include "tools/libmg/migrate/source/set.h"

/* Sets each statement's "commits" and "setting", and takes the SQL from those that are not sent.
 * Refuses a statement that cannot run where it stands. */
bool commits_place(struct migration *, struct mg_error *);
