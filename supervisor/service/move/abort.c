/* Calling a move off, on either node. The new node cannot know whether the old one has committed,
 * so its caller must have seen that the move is over there. */
#include "supervisor/service/move/step.h"

static bool
forget_rows(struct admin_job *job, sqlite3 *db, struct mg_error *error)
{
	return step_discard_folder(job, db, error) && row_delete(&job->tenant->id, db, error);
}

/* Requests that still hold the tenant must find it closed, and on the other node. */
static void
unlist(struct admin_job *job)
{
	struct step *step = job->state;

	job->reopen = false;
	step->next->state = MOVE_MOVED;
	auth_revoke_tenant(job->admin->auth, &job->tenant->id);
	tenant_unlist(job->tenant);
	if ((job->report = json_pack("{s:s}", "state", "absent")) == NULL)
		mg_fail(&job->error, MG_OUT_OF_MEMORY, "out of memory");
}

void
move_abort(struct admin_job *job, const struct move_args *args)
{
	struct step *step = step_new(job, args, "move-abort");

	if (step == NULL)
		return;
	step->next->state = step->next->returning ? MOVE_MOVED : MOVE_NONE;
	if (tenant_move_state(job->tenant) < MOVE_EXPECTED) {
		step_check(job, MOVE_LEAVING, MOVE_LEAVING);
		step->prepare = step_relabel;
	} else {
		step_check(job, MOVE_EXPECTED, MOVE_ARRIVED);
		step->prepare = step->next->returning ? step_discard_folder : forget_rows;
		step->adopt = step->next->returning ? NULL : unlist;
	}
	step_run(job);
}
