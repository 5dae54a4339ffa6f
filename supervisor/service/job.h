/* supervisor/service/job.h: the steps that administrative jobs are made of. A step calls next() on
 * the loop if it succeeds. If it fails, it ends the job with that error. */
#pragma once
#include "supervisor/service/admin.h"
#include "supervisor/service/admission.h"

/* These three return false or NULL once they have ended the job. */
bool job_fail(struct admin_job *, enum mg_code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Every job begins with this. ACCESS_TENANT_ADMIN lets in the admin of its own tenant.
 * "needs" is what its tenant must be allowed, or 0. */
bool job_permit(struct admin_job *, enum access, enum tenant_right needs);
/* Sets job->state to zeroed memory. At the end, release() frees what that holds; it may be NULL. */
void *job_state(struct admin_job *, size_t size, job_step *release);

/* Goes on to next(), unless job->error is set. */
void job_continue(struct admin_job *, job_step *next);
/* Calls done() now, for a job that has more to do afterwards. */
void job_answer(struct admin_job *);
/* Calls done() with job->error, if it has not been called, and frees the job. */
void job_end(struct admin_job *);

/* Runs work() on a thread. It fails by setting job->error. */
void job_offload(struct admin_job *, job_step *work, job_step *next);
/* Makes a change to the catalog. apply() finds its job with job_of(). */
void job_commit(struct admin_job *, bool (*apply)(struct change *, sqlite3 *), job_step *next);
#define job_of(pointer) CONTAINER_OF(pointer, struct admin_job, change)
/* See tenant_close(). */
void job_close_tenant(struct admin_job *, job_step *next);
/* The same for job->scratch, which is then released. */
void job_close_scratch(struct admin_job *, job_step *next);
/* Makes job->staged, a new folder. It blocks. */
bool job_make_staged(struct admin_job *);
/* The same, with an empty database file in it. Returns its descriptor, or -1. */
int job_make_database(struct admin_job *);
/* Has job->kept removed when the job ends. Nobody's budget covers the trash, so what a tenant's own
 * admin sends there does not stay. */
void job_discard_kept(struct admin_job *);
/* Logs the event with the tenant's own settings. */
void job_audit_settings(const struct admin_job *, const char *event, const struct tenant *);
