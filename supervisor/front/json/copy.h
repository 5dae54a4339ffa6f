/* supervisor/front/json/copy.h: a dry run's copy of a tenant.
 * A worker backs the tenant up, the backup becomes a scratch tenant under staging/, and the
 * caller's session moves there. The copy goes when the session ends, or else with mgd's next start.
 * Invariant: if the copy fails, the session is closed, so what was meant for the copy cannot reach
 * the tenant. */
#pragma once
#include "supervisor/net/http.h"

void copy_start(struct request *);
