/* supervisor/engine/commit/settle.h: reconciliation: learning what became of a commit that nobody
 * saw end. A fresh worker takes the turn before anyone else, commits a real change, and only then
 * reads the markers. That write decides: without it, frames that a killed commit left in the WAL
 * would look absent now and come back at the next recovery. */
#pragma once
#include "supervisor/engine/query/query.h"

/* A tenant's. Release it with free(). */
struct settling *settling_new(struct tenant *);
/* The query's worker has exited, holding the turn. Call this before the turn is released. */
void settle_query(struct query *);
/* Takes up the intents that the last supervisor left without an outcome. */
bool settle_recover(struct engine *, struct mg_error *);
/* Whether the tenant has an outcome that has been tried and is still unknown. */
bool settle_stuck(const struct tenant *);
/* How many queries have an outcome that is unknown for now. */
int settle_unknown(const struct engine *);
