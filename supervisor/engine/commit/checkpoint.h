/* supervisor/engine/commit/checkpoint.h: keeps each tenant's WAL short. Checkpoints run under the
 * write turn, because each copies the whole WAL, which no writer may extend meanwhile. */
#pragma once
#include "supervisor/engine/tenant/tenant.h"

/* What is known of a tenant's WAL. Release it with free(). */
struct wal *wal_new(void);
/* Its files may have been replaced. */
void checkpoint_reset(struct tenant *);
/* Takes note of what a worker did, and starts a checkpoint if one is due. */
void checkpoint_report(struct tenant *, const struct mg_report *);
/* One is due when the WAL is long, or takes disk space that its tenant is short of. */
void checkpoint_if_due(struct tenant *);
/* A job that may checkpoint is getting the turn: whether waiting for readers would be in vain. */
bool checkpoint_readers_stay(struct tenant *);
/* A session has ended a transaction that may have been in a checkpoint's way. */
void checkpoint_snapshot_ended(struct tenant *, int64_t taken_ns);
/* The turn's holder has exited without a report. */
void checkpoint_unreported(struct tenant *);
/* The tenant is going cold. Returns whether a checkpoint is under way, to empty its WAL first. */
bool checkpoint_idle(struct tenant *);
