/* supervisor/front/admin/watch.h: what the routes that show tenants' work share. */
#pragma once
#include "supervisor/front/admin/common.h"

/* The tenant that ?tenant=, /t/NAME/ or the credential names; NULL for all. If that is none that
 * the caller reaches, this replies and returns false. */
bool request_watched(struct request *, struct tenant **out);
/* That one, or all in turn. NULL gives the first. */
struct tenant *watched_next(struct request *, struct tenant *watched, struct tenant *last);

/* A worker's claim, capped at what JSON holds exactly. */
json_t *json_count(uint64_t);
/* Null for 0. */
json_t *json_fingerprint(uint64_t);
