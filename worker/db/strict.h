/* worker/db/strict.h: keeping readable a STRICT table whose virtual column has a value of another
 * type. SQLite 3.40 stored and read such rows; a current one fails on them, even to delete them.
 * The table loses the word STRICT, and its other columns get a CHECK of their type instead. Giving
 * the column the type ANY would change its values, and how they compare. */
#pragma once
#include <jansson.h>

#include "worker/worker.h"

/* Whether any table may be such a one. Reads only the schema. */
bool strict_any_virtual(struct worker *, bool *out);
/* Adds their names to the array. Call it outside a transaction, as indexes_find_stale(). */
bool strict_find_unreadable(struct worker *, json_t *names);
/* Inside a write transaction. Adds a warning for each. */
bool strict_relax(struct worker *, const json_t *names, json_t *warnings);
