/* worker/db/space.h: the disk space that a worker may take: what mgd has leased to it
 * (protocol/ipc/space.h), and of temporary files no more than max_temp_size. */
#pragma once
#include "worker/worker.h"

/* These set no error, since SQLite stands between them and their caller. After one of them has
 * returned false, space_fail() says why. */
bool space_reserve(struct worker *, enum mg_space_kind, int64_t bytes);
/* Reserves it, and spends it. */
bool space_take(struct worker *, enum mg_space_kind, int64_t bytes);
/* The same, for a temporary file or a result. The caller counts what it holds. */
bool space_take_temporary(struct worker *, enum mg_space_kind, int64_t bytes);
/* Whether the lease has that much, without asking for more. */
bool space_covers(const struct worker *, enum mg_space_kind, int64_t bytes);
/* Sets the error for the last refusal, which it forgets, and returns false. */
bool space_fail(struct worker *);

void space_accept(struct worker *, const struct mg_lease *);
/* Fills in the report of a message that is about to be sent. */
void space_report(struct worker *, struct mg_message *);
