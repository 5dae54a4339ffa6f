/* worker/db/keys.h: idempotency keys, in the tenant's sqlite_mg_keys table. A key is written in the
 * same transaction as its write, so it exists exactly if that write committed. Both functions act
 * on worker->key, inside the transaction of the write. */
#pragma once
#include "worker/db/markers.h"

/* If the key is stored and has not expired, sets *replayed and makes its answer the job's. */
bool keys_replay(struct worker *, bool *replayed);
/* Stores the key with the job's result and this receipt, drops a few that have expired, and
 * updates the totals in the header, which the caller then writes. */
bool keys_record(struct worker *, struct markers *, const struct mg_receipt *);
