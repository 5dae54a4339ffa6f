/* supervisor/service/move/step.h: taking a tenant from one state of a move to the next.
 * Invariant: the tenant is closed from step_run() until the step ends. So every intent is settled,
 * no worker has its files open, and no other step, restore or drop runs meanwhile. */
#pragma once
#include "supervisor/service/job.h"
#include "supervisor/service/move/jobs.h"
#include "supervisor/service/move/manifest.h"

/* The state of the job. */
struct step {
	struct mg_id move, tenant_id;
	struct move *next; /* at first a copy of the tenant's, or zero */
	const char *event; /* for the log, and the name of the fault point before the commit */
	struct manifest manifest;

	/* Either may be NULL. In the transaction, on the catalog's thread: */
	bool (*prepare)(struct admin_job *, sqlite3 *, struct mg_error *);
	/* On the loop, once that is durable, and before the tenant has its next state: */
	job_step *adopt;
};

/* Returns NULL once it has ended the job. */
struct step *step_new(struct admin_job *, const struct move_args *, const char *event);
/* Whether the tenant is in the step's move, in a state from first to last. Sets job->error. */
bool step_check(struct admin_job *, enum move_state first, enum move_state last);
/* Carries the step out, unless job->error is set, and ends the job. */
void step_run(struct admin_job *);

/* These three are for prepare(). If the catalog is lost, a folder becomes a tenant as its label
 * says, so that of a tenant with a move says "suspended". */
bool step_label(const struct admin_job *, const char *directory, sqlite3 *, struct mg_error *);
/* The same for the tenant's own folder, as far as the disk allows. */
bool step_relabel(struct admin_job *, sqlite3 *, struct mg_error *);
/* Puts the tenant's folder, if it has one, in the trash. */
bool step_discard_folder(struct admin_job *, sqlite3 *, struct mg_error *);
