/* supervisor/service/lookup.h: finding a query by its id for a caller, and cancelling it. */
#pragma once
#include "supervisor/engine/query/registry.h"
#include "supervisor/net/http.h"

/* The envelope is ready to send: a status or a cancel's answer, or else the not-found body or a
 * refusal. The record is NULL unless it is a status. If the request has been answered in another
 * way, as when the receipts cannot be read, all three are NULL. */
typedef void lookup_fn(
    struct request *, const struct mg_envelope *, const struct query_record *, void *arg);

void lookup_status(struct request *, const char *id, lookup_fn *, void *arg);
void lookup_cancel(struct request *, const char *id, lookup_fn *, void *arg);
/* Whether the caller may see this record through this request. */
bool lookup_visible(struct request *, const struct query_record *);
