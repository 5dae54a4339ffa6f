/* worker/db/shadows.h: keeping triggers from writing the shadow tables of FTS and R*Tree.
 * Defensive mode refuses that in a tenant's statement. It allows it in the statements that a module
 * runs for itself, and those can fire triggers too: by a foreign key that refers to a shadow table,
 * or by a trigger on one, which an older SQLite let anyone create. */
#pragma once
#include "worker/worker.h"

/* For the authorizer: whether to allow a write to that table, by that trigger or by none (NULL). */
bool shadows_allow(struct worker *, const char *table, const char *trigger);
