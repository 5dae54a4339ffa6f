/* worker/db/counters.h: changes(), total_changes() and last_insert_rowid() as plain SQLite would
 * give them, with no trace of bookkeeping or of a kept worker's earlier requests. SQLite cannot set
 * the first two, so the SQL functions are replaced with ones that correct them. */
#pragma once
#include "worker/worker.h"

/* Returns SQLite's result code. */
int counters_install(struct worker *);
/* What the tenant would see now, and making it see that again. */
struct mg_counters counters_read(const struct worker *);
void counters_write(struct worker *, struct mg_counters);
/* For the next request, outside any transaction. False if changes() could not be cleared. */
bool counters_zero(struct worker *);

/* Around a tenant's INSERT, UPDATE or DELETE. The second says whether it set last_insert_rowid().
 */
void counters_before_rows(struct worker *);
bool counters_after_rows(struct worker *);
