/* supervisor/engine/query/idle.h: a transaction that is open between two requests, in shared
 * memory. It has an entry of the index under its session's id, and a block in the lobby, so that
 * mgctl sees it and can poison it as it does a query. Having a pid tells it from a query in the
 * lobby. */
#pragma once
#include "supervisor/engine/query/session.h"

/* Zero while nothing is shown. */
struct idle_entry {
	uint64_t generation;
	uint32_t place;
};

/* If shared memory is full, it is not shown. */
void idle_show(struct idle_entry *, const struct session_view *);
/* Returns whether it had been poisoned: the transaction must then not go on. */
bool idle_hide(struct idle_entry *, struct engine *);
