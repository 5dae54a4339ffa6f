#include "supervisor/service/move/step.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "protocol/system/fault.h"
#include "supervisor/store/catalog/trash.h"

static void
release(struct admin_job *job)
{
	struct step *step = job->state;

	manifest_free(&step->manifest);
	free(step->next);
}

struct step *
step_new(struct admin_job *job, const struct move_args *args, const char *event)
{
	const struct tenant *tenant = job->tenant;
	struct step *step;

	if (!job_permit(job, ACCESS_SERVER_ADMIN, 0) ||
	    (step = job_state(job, sizeof *step, release)) == NULL)
		return NULL;
	if ((step->next = calloc(1, sizeof *step->next)) == NULL) {
		job_fail(job, MG_OUT_OF_MEMORY, "out of memory");
		return NULL;
	}
	step->event = event;
	step->move = args->move;
	if (tenant != NULL)
		step->tenant_id = tenant->id;
	if (tenant != NULL && tenant->move != NULL)
		*step->next = *tenant->move;
	if (args->peer != NULL)
		strlcpy(step->next->peer, args->peer, sizeof step->next->peer);
	return step;
}

bool
step_check(struct admin_job *job, enum move_state first, enum move_state last)
{
	const struct step *step = job->state;
	const struct tenant *tenant = job->tenant;

	if (tenant->move == NULL || !mg_id_equal(&tenant->move->id, &step->move))
		return mg_fail(&job->error, MG_CONSTRAINT_FAILED,
		    "that move of tenant \"%s\" is over, or was called off", tenant->name);
	return (tenant->move->state >= first && tenant->move->state <= last) ||
	    mg_fail(&job->error, MG_CONSTRAINT_FAILED,
		"the move of tenant \"%s\" is in state \"%s\", and cannot take this step",
		tenant->name, tenant_state_name(tenant));
}

bool
step_label(const struct admin_job *job, const char *directory, sqlite3 *db, struct mg_error *error)
{
	const struct step *step = job->state;

	return row_copy_to_label(
	    &step->tenant_id, directory, step->next->state != MOVE_NONE, db, error);
}

/* The label is only a spare copy, and a full disk is a reason to move a tenant away. */
bool
step_relabel(struct admin_job *job, sqlite3 *db, struct mg_error *error)
{
	struct mg_error ignored;

	(void)error;
	step_label(job, job->tenant->directory, db, &ignored);
	return true;
}

bool
step_discard_folder(struct admin_job *job, sqlite3 *db, struct mg_error *error)
{
	const struct tenant *tenant = job->tenant;

	(void)db;
	return !folder_exists(tenant->directory) ||
	    trash_put(tenant->name, trash_for_replaced(tenant->name).text, error);
}

static bool
apply(struct change *change, sqlite3 *db)
{
	const struct step *step = job_of(change)->state;

	if (step->prepare != NULL && !step->prepare(job_of(change), db, &change->error))
		return false;
	if (mg_fault(step->event))
		return mg_fail(&change->error, MG_QUERY_FAILED, "could not use " CATALOG_FILE);
	return move_save(step->next, &step->tenant_id, db, &change->error);
}

static void
applied(struct admin_job *job)
{
	struct step *step = job->state;
	struct tenant *tenant;

	if (step->adopt != NULL)
		step->adopt(job);
	if ((tenant = job->tenant) != NULL) {
		audit(&job->caller, step->event, "tenant=%s move=%s peer=%s", tenant->name,
		    mg_id_format(&step->next->id).text, step->next->peer);
		free(tenant->move);
		tenant->move = NULL;
		if (step->next->state != MOVE_NONE) {
			tenant->move = step->next;
			step->next = NULL;
		}
	}
	job_end(job);
}

static void
commit(struct admin_job *job)
{
	job_commit(job, apply, applied);
}

void
step_run(struct admin_job *job)
{
	if (job->error.code == MG_OK && job->tenant != NULL)
		job_close_tenant(job, commit);
	else
		job_continue(job, commit);
}
