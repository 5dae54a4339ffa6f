/* The old node's steps of a move. Each may be repeated. */
#include "supervisor/service/move/step.h"

static void
report_manifest(struct admin_job *job)
{
	if ((job->report = manifest_describe(job->admin->auth, job->tenant)) == NULL)
		mg_fail(&job->error, MG_OUT_OF_MEMORY, "out of memory");
}

void
move_leave(struct admin_job *job, const struct move_args *args)
{
	const struct move *now = job->tenant->move;
	struct step *step = step_new(job, args, "move-leave");

	if (step == NULL)
		return;
	step->prepare = step_relabel;
	step->adopt = report_manifest;
	if (job->tenant->expires_at_ms != 0 || tenant_has_parent(job->tenant)) {
		mg_fail(&job->error, MG_CONSTRAINT_FAILED,
		    "tenant \"%s\" expires or has a parent, and so stays on this node; clone it, and move that",
		    job->tenant->name);
	} else if (now == NULL) {
		step->next->state = MOVE_LEAVING;
		step->next->id = mg_id_random();
	} else if (now->state != MOVE_LEAVING || strcmp(now->peer, args->peer) != 0) {
		move_refuse(now, job->tenant->name, &job->error);
	}
	step_run(job);
}

void
move_commit(struct admin_job *job, const struct move_args *args)
{
	const struct move *now = job->tenant->move;
	struct step *step = step_new(job, args, "move-commit");

	if (step == NULL)
		return;
	step->next->state = MOVE_LEFT;
	step->next->ticket = args->ticket;
	if (step_check(job, MOVE_LEAVING, MOVE_LEFT) && now->state == MOVE_LEFT &&
	    !mg_id_equal(&now->ticket, &args->ticket))
		mg_fail(&job->error, MG_CONSTRAINT_FAILED,
		    "tenant \"%s\" was handed to another node: %s", job->tenant->name, now->peer);
	step_run(job);
}

void
move_finish(struct admin_job *job, const struct move_args *args)
{
	struct step *step = step_new(job, args, "move-finish");

	if (step == NULL)
		return;
	step->prepare = step_discard_folder;
	step->next->state = MOVE_MOVED;
	step_check(job, MOVE_LEFT, MOVE_MOVED);
	step_run(job);
}
