/* supervisor/service/tenants/upkeep.h: the steps of a job that run on a worker. See job.h. */
#pragma once
#include "supervisor/engine/query/submit.h"
#include "supervisor/service/job.h"

/* Fills in the job and the items of a query that does this upkeep. */
void upkeep_describe(struct query_spec *, const struct mg_upkeep *);
/* Runs job->upkeep on the job's tenant. */
void upkeep_run(struct admin_job *, job_step *next);
/* Empties job->backup, of job->size bytes, into a new job->staged. It blocks, and stops early if
 * the job is abandoned. */
void upkeep_move_backup(struct admin_job *);
/* Runs job->upkeep on a folder that no other worker uses, and waits until the worker has exited. */
void upkeep_run_in(struct admin_job *, const char *directory, job_step *next);
/* Moves the file into job->staged, where a worker checks it as job->upkeep says. The name is that
 * of the tenant that it is for, and is lent until then. Sets job->facts and job->warnings. */
void upkeep_stage(
    struct admin_job *, const char *name, const struct database_file *, job_step *next);
