/* supervisor/engine/commit/settle.h: reconciliation: learning what became of a commit that nobody
 * saw end. A fresh worker takes the turn before anyone else, commits a real change, and only then
 * reads the markers. That write decides: without it, frames that a killed commit left in the WAL
 * would look absent now and come back at the next recovery. */
#pragma once
#include "supervisor/engine/query/query.h"

/* A tenant's. Release it with free(). */
struct settling *settling_new(struct tenant *);
/* The query's worker has exited while it may have been committing, or its sync has failed. Call
 * this before the turn is released. */
void settle_query(struct query *);
/* Takes up the intents that the last supervisor left without an outcome. */
bool settle_recover(struct engine *, struct mg_error *);
/* Whether the tenant may have commits that no receipt knows of yet: the last mgd left a cover open,
 * and its markers have not been read. */
bool settle_cover_unread(const struct tenant *);
/* Such a tenant within the scope, or NULL. */
const struct tenant *settle_find_unread(struct engine *, const struct id_scope *);
/* Tells the query's caller that its outcome is unknown for now. */
void settle_report_unknown(struct query *, const char *cause);
/* Does that for every write that waits to be durable, and fails those that wait for the turn. */
void settle_give_up(struct tenant *, const char *cause);
/* Whether the tenant has an outcome that has been tried and is still unknown. */
bool settle_stuck(const struct tenant *);
/* How many queries have an outcome that is unknown for now. */
int settle_unknown(const struct engine *);
