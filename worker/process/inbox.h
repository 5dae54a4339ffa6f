/* worker/process/inbox.h: the jobs that have been fed to this worker: see protocol/ipc/feed.h. */
#pragma once
#include "protocol/ipc/feed.h"
#include "worker/worker.h"

/* Keeps a FEED or a BLOCK. Returns false for any other message. */
bool inbox_store(const struct mg_message *, struct mg_parcel *);
/* Takes the next job. Its items last until the next call. Its block is NULL for the worker's own.
 */
bool inbox_take(struct mg_run *, struct mg_block **, struct mg_parcel *items);
