/* supervisor/engine/query/result.h: what a worker reports at the end of a job, on its way to the
 * caller.
 * Invariant: no result or error passes while a commit that its job may have seen is not durable,
 * and a query's record counts only durable commits. */
#pragma once
#include "supervisor/engine/query/query.h"

/* The error that comes with a DONE. */
struct mg_error result_error(const struct mg_done *, const struct mg_parcel *);
/* Ends the query, which has left its worker, now or once that is safe. If it committed, the DONE
 * has its receipt. May take over the parcel's descriptor. */
void result_take(struct query *, const struct mg_done *, struct mg_parcel *, bool committed);
/* The query is ending in another way, so any result that waits is thrown away. */
void result_drop(struct query *);
