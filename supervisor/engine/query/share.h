/* supervisor/engine/query/share.h: holds back a tenant's long queries beyond its share of the
 * cores, so that short queries keep their latency. Its oldest and the turn's holder are never held.
 * Of the rest, those that have had the least CPU time run first, and none stands still for long. */
#pragma once
#include "supervisor/engine/query/query.h"

/* A tenant that ran a query this lately has a share. */
#define SHARE_ACTIVE_NS (200 * MG_NS_PER_MS)

struct shares *shares_new(struct engine *);
/* The query comes to STAGE_RUNNING, or leaves it. */
void share_enter(struct query *);
void share_leave(struct query *);
