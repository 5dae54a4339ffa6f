/* supervisor/api/lookup.h: finding a query by its id for a caller, and cancelling it.
 * Invariant: an id is unknown only once the receipt history has said so. Clients read an unknown
 * id as "not committed", so one that committed must answer however long ago that was. */
#pragma once
#include "supervisor/http/http.h"
#include "supervisor/query/registry.h"

/* The envelope is ready to send: a status or a cancel's answer, or else the not-found body or a
 * refusal. The record is NULL unless it is a status. If the history cannot be read, the request is
 * answered with 503, and all three are NULL. */
typedef void lookup_fn(
    struct request *, const struct mg_envelope *, const struct record *, void *arg);

void lookup_status(struct request *, const char *id, lookup_fn *, void *arg);
void lookup_cancel(struct request *, const char *id, lookup_fn *, void *arg);
/* Whether the caller may see this record through this request. */
bool lookup_visible(struct request *, const struct record *);
