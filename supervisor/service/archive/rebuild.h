/* supervisor/service/archive/rebuild.h: the steps that put a state of a tenant's database into
 * job->staged. See service/job.h. The tenant's account pays for the time and the space. */
#pragma once
#include "supervisor/service/archive/jobs.h"
#include "supervisor/store/archive/files.h"

struct rebuilds *rebuilds_new(void);
/* At shutdown: fails those that are under way, and ends the threads. NULL is ignored. */
void rebuilds_close(struct rebuilds *);

/* Each lets in the tenant's own admin, for one such job at a time. The file is synced, and
 * job->facts describes it. */
void rebuild_stage(struct admin_job *, const struct moment *, job_step *next);
/* The latest state, after a check of every file of the history. */
void rebuild_trial(struct admin_job *, job_step *next);

/* For job.c. NULL is ignored. */
void rebuild_stop(struct rebuild *);
void rebuild_free(struct rebuild *);

/* How far the tenant's oldest rebuild has got. False if it has none. */
bool rebuild_progress(const struct admin *, const struct tenant *, int64_t *done, int64_t *total);
/* Fails if the archive is off. */
bool rebuild_possible(const struct engine *, struct mg_error *);
struct archive_source rebuild_source(const struct tenant *);
