/* worker/db/limits.h: max_db_size, max_memory and the disk budget, as they bear on a write. */
#pragma once
#include "worker/worker.h"

/* Bookkeeping is exempt from max_db_size, max_memory and the disk budget: lift them around it.
 * They come back with limits_restore(), and at the end of the transaction or job. */
bool limits_lift(struct worker *);
bool limits_restore(struct worker *);
/* For an operator's work on the whole database, which may need a copy of it: sets max_temp_size
 * aside for the rest of this worker's life, which then ends with the job. */
void limits_lift_temp(struct worker *);

/* Before a connection's first write, and best before it takes the turn. */
bool limits_tune(struct worker *);
/* At a transaction's first write: works out how far the file may grow. */
bool limits_apply(struct worker *, int64_t bookkeeping_bytes);
/* Before the limits are lifted for a commit: makes sure of the disk space for all that it writes.
 * After a failure, the transaction must be rolled back. */
bool limits_cover_commit(struct worker *);
/* Before VACUUM, which max_db_size must not stop, and all of whose writes take new space. */
bool limits_apply_to_copy(struct worker *);
/* Between jobs. A transaction that has written keeps its max_db_size, and the heap stays within
 * what the sandbox set at first. */
void limits_update(struct worker *, const struct mg_open *);
/* When a transaction or job has ended. */
void limits_reset(struct worker *);
/* Sets the error for SQLITE_FULL, naming the setting, and returns false. */
bool limits_fail_full(struct worker *);
