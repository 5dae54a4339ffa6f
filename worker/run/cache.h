/* worker/run/cache.h: planned statements, kept by their text for a worker's later requests. An
 * entry holds nothing of the caller who planned it: its facts are checked against the role at
 * every run, and SQLite plans it again, under the authorizer, after any change of schema. */
#pragma once
#include "worker/run/statement.h"

/* Both go by all that is left of a source, from the statement's first word. A statement that is
 * found or kept is marked as cached, and must be reset, not finalized. */
bool cache_find(struct worker *, struct mg_lexer text, struct statement *);
void cache_keep(struct worker *, struct mg_lexer text, struct statement *);
/* As sql_exec(), for the few statements of Mudguard's own that each write runs. Pass a literal. */
bool cache_exec(struct worker *, const char *sql);
void cache_free(struct worker *);
