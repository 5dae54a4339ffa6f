/* worker/run/drop.h: with foreign keys on, DROP TABLE first deletes the table's rows, and so runs
 * their ON DELETE actions. A rebuild (copy, drop, rename) would lose its children in silence. */
#pragma once
#include "worker/run/statement.h"

/* Refuses a DROP that would change another table's rows. Call it in the statement's transaction,
 * once that may write. */
bool drop_check(struct worker *, const struct statement *);
/* A query for the names of the tables that go with a virtual one; or NULL. */
sqlite3_stmt *drop_list_shadows(struct worker *, const char *database, const char *table);
