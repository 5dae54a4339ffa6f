/* worker/scope/scope.h: holding a job to the tables and columns that its credential may use.
 * Invariant: what a read answers does not depend on denied data. So each statement is checked just
 * before it runs, against the schema that it runs on, and SQLite plans it without the indexes that
 * denied data orders. worker->scope is NULL for a job without rules, which pays for none of this.
 * docs/security.md has the reasons. */
#pragma once
#include "worker/run/statement.h"

/* Registers mg_may_read(). Returns SQLite's result code. */
int scope_install(struct worker *);
/* At the start of each job, with its rules or NULL. */
bool scope_enter(struct worker *, const char *rules);
/* Makes an idempotency key's stored answer one that only the same rules can replay. */
void scope_bind(const struct worker *, struct mg_id *binding);

/* The rest is only for a job that has rules. */

/* Whether the statement may run. The schema then stays as it is until scope_release(). */
bool scope_admit(struct worker *, const struct statement *);
void scope_release(struct worker *);
/* Reads the schema again, so that a statement is planned as it will be once it is admitted. */
bool scope_refresh(struct worker *);
/* After that: hides the same indexes in a connection that has a copy of the schema. */
void scope_hide_in_copy(const struct worker *, sqlite3 *);
/* The authorizer's first question. Returns whether it has set the answer. */
bool scope_authorize(struct worker *, int action, const char *first, const char *second,
    const char *database, const char *within, int *answer);
