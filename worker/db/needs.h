/* worker/db/needs.h: what a tenant's schema needs in order to work. SQLite looks up the functions,
 * collations and columns of a stored definition only when it is used, so these plan a read and each
 * kind of write of every table and view. Nothing is written. */
#pragma once
#include <jansson.h>

#include "worker/worker.h"

/* Whether a view or trigger relies on double-quoted strings. The findings may be NULL. */
bool needs_strings(struct worker *, json_t *findings, bool *out);
/* Names the functions, collations, modules and tokenizers that this server lacks. */
bool needs_missing(struct worker *, json_t *findings);
/* An UPDATE to plan, for sqlite3_free(). It sets every column, for the sake of UPDATE OF. A view
 * that cannot be read shows none, and its UPDATE is then a syntax error. */
char *needs_update_of(struct worker *, const char *name);
