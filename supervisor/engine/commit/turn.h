/* supervisor/engine/commit/turn.h: a tenant's write turn. Its owners get it for equal times,
 * and each owner's writers in the order in which they came.
 * Invariant: it belongs to a worker, not a query, and passes on only when that worker gives it up
 * or has exited. While a commit is unsettled, it goes to nobody but reconciliation. */
#pragma once
#include "supervisor/engine/query/query.h"

/* Release it with free(). */
struct turn *turn_new(void);
/* NULL while it is free. */
struct worker *turn_holder(const struct tenant *);
/* Whether a writer could have it at once. */
bool turn_is_free(const struct tenant *);
bool turn_held_by(const struct worker *);
/* Whether a caller waits for its holder to give it up. */
bool turn_is_awaited(const struct tenant *);
/* The same for anyone, mgd's own jobs too. */
bool turn_has_waiters(const struct tenant *);
/* How long the last holder has had it. */
int64_t turn_held_ns(const struct tenant *);

/* The query's worker has asked for the turn, or, holding it, for its intent or a checkpoint. */
void turn_request(struct query *, const struct mg_want_turn *);
/* Gives an intent to a write that has yet to ask for the turn. Returns false if that has failed it.
 */
bool turn_intend(struct query *);
/* Gives the turn to such a write and its worker, unless its intent or a marker is not ready. The
 * turn must be free, or that worker's. */
bool turn_grant_ahead(struct query *, struct worker *, struct mg_grant *);
/* Does nothing unless the worker holds it. */
void turn_release(struct worker *);
/* Grants the turn if someone may have it now. It ends no query. */
void turn_advance(struct tenant *);
/* Fails the writers that are waiting, because reconciliation has failed. */
void turn_refuse_writers(struct tenant *);
