/* worker/db/shadows.h: keeping tenants from writing the shadow tables of FTS and R*Tree.
 * Defensive mode refuses that in a tenant's statement. It allows it in the statements that a module
 * runs for itself, and those can fire triggers too: by a foreign key that refers to a shadow table,
 * or by a trigger on one, which an older SQLite let anyone create. */
#pragma once
#include "worker/worker.h"

/* For the authorizer: whether to allow a write to that table, by that trigger or by none (NULL). */
bool shadows_allow(struct worker *, const char *table, const char *trigger);

/* The first reading of a connection's schema. In defensive mode, SQLite calls it malformed if a
 * trigger on a shadow table is stored after the virtual table. Such a schema is read without that
 * mode, and guard.shadow_triggers is set, for worker/db/upgrade.h to change the order. */
bool shadows_read_schema(struct worker *);
/* How many tables are neither virtual nor shadows. A new name for a virtual table must not lower
 * it: the module would take the tenant's table, with whatever is in it, for one of its own. */
bool shadows_count_others(struct worker *, int64_t *out);
